// A dependence at a distance of one vector must be carried in a register, not through a store and a load.
#include "kernels/kernel.h"

HOT void comb(unsigned *restrict a, const unsigned *b, int n) {
    for (int i = 4; i < n; i++) a[i] = a[i - 4] + b[i];
}

enum { N = 2048 };
unsigned a[N], b[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        a[i] = next_random() >> 21;
        b[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 440000; rep++) comb(a, b, size);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + a[i];
    printf("%lu\n", sum);
}
