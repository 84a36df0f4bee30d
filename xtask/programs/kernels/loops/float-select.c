// A floating-point select on an unpredictable integer condition must use masks, not a branch.
#include "kernels/kernel.h"

HOT double signs(const double *x, const double *y, const int *h, int n) {
    double s = 0;
    for (int i = 0; i < n; i++) s += (h[i] & 1 ? -x[i] : x[i]) + (h[i] & 2 ? -y[i] : y[i]);
    return s;
}

enum { N = 16384 };
double a[N], b[N];
int hash[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        a[i] = next_random() >> 21;
        b[i] = next_random() >> 21;
        hash[i] = next_random() >> 8;
    }
    unsigned long sum = 0;
    for (int rep = 0; rep < 2200; rep++) {
        a[0] = rep;
        sum += (long)signs(a, b, hash, size);
    }
    printf("%lu\n", sum);
}
