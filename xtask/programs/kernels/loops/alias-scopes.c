// What `restrict` promises must survive inlining, so that both results stay in registers and the loop is vectorized.
#include "kernels/kernel.h"

static inline void accumulate(int *restrict total, int *restrict most, const int *restrict x, int n) {
    for (int i = 0; i < n; i++) {
        *total += x[i];
        if (x[i] > *most) *most = x[i];
    }
}

HOT void both(int *t, int *m, const int *x, int n) {
    *t = 0;
    accumulate(t, m, x, n);
}

enum { N = 2048 };
int a[N], total, most;
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = next_random() >> 12;
    unsigned long sum = 0;
    for (int rep = 0; rep < 83000; rep++) {
        both(&total, &most, a, size);
        sum += total + most;
    }
    printf("%lu\n", sum);
}
