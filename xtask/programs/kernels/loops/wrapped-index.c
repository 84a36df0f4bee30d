// A negative index counts from the end, as in Python; a second counter ends the loop, and additions may wrap.
// The compiler must see that the index is never negative, drop the select and vectorize.
#include "kernels/kernel.h"

HOT void increment(double *a, long length, long n) {
    long i = 0;
    for (long left = n > 0 ? n : 0; left > 0; left--) {
        long index = i < 0 ? i + length : i;
        a[index] += 1;
        i++;
    }
}

enum { N = 2048 };
_Alignas(64) double a[N];
volatile long size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = i % 7;
    for (int rep = 0; rep < 510000; rep++) increment(a, size, size - rep % 2 * 16);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)a[i];
    printf("%lu\n", sum);
}
