// Two passes over an array that is larger than the cache must be fused, so that it is read only once.
#include "kernels/kernel.h"

HOT unsigned shift_and_total(unsigned *a, long n, unsigned offset) {
    for (long i = 0; i < n; i++) a[i] += offset;
    unsigned total = 0;
    for (long i = 0; i < n; i++) total += a[i] >> 2;
    return total;
}

enum { N = 1 << 22 };
unsigned a[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = i % 1021;
    unsigned long sum = 0;
    for (int rep = 0; rep < 35; rep++) sum = sum * 31 + shift_and_total(a, size, rep);
    printf("%lu\n", sum);
}
