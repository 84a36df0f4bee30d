// A 64-bit division needs a fast path for operands that fit 32 bits. It matters on Intel before Ice Lake.
#include "kernels/kernel.h"

HOT long spread(const long *p, long buckets, int n) {
    long s = 0;
    for (int i = 0; i < n; i++) s += p[i] % buckets;
    return s;
}

enum { N = 1024 };
long a[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = next_random() << 4;
    unsigned long sum = 0;
    for (int rep = 0; rep < 49000; rep++) sum += spread(a, 1000 + rep, size);
    printf("%lu\n", sum);
}
