// A conditional floating-point sum must be vectorized under -ffast-math, with the select off the carried chain.
#include "kernels/kernel.h"

HOT float positives(const float *x, int n) {
    float s = 0;
    for (int i = 0; i < n; i++)
        if (x[i] > 0) s += x[i];
    return s;
}

enum { N = 2048 };
float a[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = (int)(next_random() >> 20) - 8;
    unsigned long sum = 0;
    for (int rep = 0; rep < 1000000; rep++) {
        a[9] = rep & 15;
        sum += (long)positives(a, size);
    }
    printf("%lu\n", sum);
}
