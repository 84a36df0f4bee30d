// A loop with an unknown stride needs a vectorized version for when the stride is 1 at run time.
#include "kernels/kernel.h"

HOT void axpy(float *y, const float *x, float k, int n, int step) {
    for (int i = 0; i < n; i++) y[i * step] += k * x[i * step];
}

enum { N = 2048 };
float a[N], b[N];
volatile int one = 1;
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        a[i] = next_random() >> 21;
        b[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 260000; rep++) axpy(a, b, 1, size, one);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)a[i];
    printf("%lu\n", sum);
}
