// A sum kept in memory that may alias the inputs must be vectorized: check for overlap, then sink the store.
#include "kernels/kernel.h"

HOT void matvec(double *y, const double *m, const double *x, int n) {
    for (int i = 0; i < 16; i++) {
        y[i] = 0;
        for (int j = 0; j < n; j++) y[i] += m[i * n + j] * x[j];
    }
}

enum { N = 2048 };
double a[N], b[N], c[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        b[i] = next_random() >> 21;
        c[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 240000; rep++) matvec(a, b, c, size / 16);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)a[i];
    printf("%lu\n", sum);
}
