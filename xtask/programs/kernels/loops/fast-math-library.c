// With -ffast-math, pow(x, -0.5) must become a square root and a division, and sin and cos of one value one call.
#include <math.h>
#include "kernels/kernel.h"

HOT long series(int n) {
    long s = 0;
    for (int i = 1; i <= n; i++) s += (long)(1000 * (pow(i, -0.5) + sin(i) * cos(i)));
    return s;
}

volatile int size = 4700000;

int main(void) { printf("%ld\n", series(size)); }
