// An if/else whose arms load and compute must be converted to selects and vectorized.
#include "kernels/kernel.h"

HOT void blend(float *restrict a, const float *b, const float *c, int n) {
    for (int i = 0; i < n; i++) {
        if (c[i] > 3) a[i] = b[i] * c[i] + 1;
        else a[i] = b[i] * b[i] - c[i];
    }
}

enum { N = 2048 };
float a[N], b[N], c[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        b[i] = next_random() >> 21;
        c[i] = i / 64 % 8;
    }
    for (int rep = 0; rep < 150000; rep++) blend(a, b, c, size);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)a[i];
    printf("%lu\n", sum);
}
