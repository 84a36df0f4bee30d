// A floating-point maximum must be vectorized under -ffast-math.
#include "kernels/kernel.h"

HOT float peak(const float *x, int n) {
    float m = 0;
    for (int i = 0; i < n; i++)
        if (x[i] > m) m = x[i];
    return m;
}

enum { N = 2048 };
float a[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = next_random() >> 21;
    unsigned long sum = 0;
    for (int rep = 0; rep < 1300000; rep++) {
        a[9] = rep & 15;
        sum += (long)peak(a, size);
    }
    printf("%lu\n", sum);
}
