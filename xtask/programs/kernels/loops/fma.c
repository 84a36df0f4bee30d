// Under -ffast-math, vector multiplies and adds must be fused.
#include "kernels/kernel.h"

HOT void horner(float *restrict a, const float *x, int n) {
    for (int i = 0; i < n; i++) {
        float t = x[i];
        a[i] = (((((0.5f * t + 3) * t + 5) * t + 7) * t + 9) * t + 11) * t + 13;
    }
}

enum { N = 2048 };
_Alignas(64) float a[N], b[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) b[i] = next_random() >> 21;
    for (int rep = 0; rep < 470000; rep++) horner(a, b, size);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)(2 * a[i]);
    printf("%lu\n", sum);
}
