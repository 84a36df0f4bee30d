// Array broadcasting: an operand's index moves only if its length is above 1.
// The loop must be unswitched on that invariant condition, and vectorized. LLVM does so only at -O3.
#include "kernels/kernel.h"

HOT void square(double *out, const double *a, unsigned long length, long n) {
    for (long i = 0; i < n; i++) {
        long index = i * (length > 1);
        out[i] = a[index] * a[index];
    }
}

enum { N = 1024 };
_Alignas(64) double a[N], out[N];
volatile long size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = i % 7 + 2;
    unsigned long sum = 0;
    for (int rep = 0; rep < 380000; rep++) {
        square(out, a, rep % 61 ? size : 1, size);
        sum += (long)out[rep % N];
    }
    printf("%lu\n", sum);
}
