// x * p * q * r * s must be regrouped, so that the invariant factors are multiplied outside the loop.
#include "kernels/kernel.h"

HOT unsigned scale(const unsigned *x, int n, unsigned p, unsigned q, unsigned r, unsigned s) {
    unsigned sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * p * q * r * s;
    return sum;
}

enum { N = 2048 };
unsigned a[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = next_random() >> 21;
    unsigned long sum = 0;
    for (int rep = 0; rep < 160000; rep++) sum += scale(a, size, rep, 3, 5, 7);
    printf("%lu\n", sum);
}
