// Stores of stride two that together fill the array must be vectorized as a group.
#include "kernels/kernel.h"

HOT void mix(float *restrict a, const float *b, const float *c, int n) {
    for (int i = 0; i < n; i++) {
        a[2 * i] = b[i] * c[i] + b[i];
        a[2 * i + 1] = b[i] * b[i] - c[i];
    }
}

enum { N = 2048 };
float a[N], b[N], c[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        b[i] = next_random() >> 21;
        c[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 230000; rep++) mix(a, b, c, size / 2);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)a[i];
    printf("%lu\n", sum);
}
