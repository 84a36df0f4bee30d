// A vector reduction needs enough accumulators (LLVM has four) not to wait for the adder.
#include "kernels/kernel.h"

HOT float total(const float *x, int n) {
    float s = 0;
    for (int i = 0; i < n; i++) s += x[i];
    return s;
}

enum { N = 2048 };
_Alignas(64) float a[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = next_random() >> 21;
    unsigned long sum = 0;
    for (int rep = 0; rep < 1100000; rep++) {
        a[0] = rep & 1;
        sum += (long)total(a, size);
    }
    printf("%lu\n", sum);
}
