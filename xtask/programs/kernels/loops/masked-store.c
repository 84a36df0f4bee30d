// A loop with a conditional store must be vectorized with masked loads and stores.
#include "kernels/kernel.h"

HOT void update(float *restrict a, const float *b, const float *c, int n) {
    for (int i = 0; i < n; i++)
        if (b[i] > 0) a[i] += b[i] * c[i];
}

enum { N = 2048 };
float a[N], b[N], c[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        b[i] = i / 64 % 8;
        c[i] = next_random() >> 23;
    }
    for (int rep = 0; rep < 490000; rep++) update(a, b, c, size);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)a[i];
    printf("%lu\n", sum);
}
