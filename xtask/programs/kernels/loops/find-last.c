// A select reduction ("the last index where") must be vectorized.
#include "kernels/kernel.h"

HOT int last_below(const int *p, int limit, int n) {
    int at = -1;
    for (int i = 0; i < n; i++)
        if (p[i] < limit) at = i;
    return at;
}

enum { N = 2048 };
int a[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = next_random() >> 12;
    unsigned long sum = 0;
    for (int rep = 0; rep < 880000; rep++) sum += last_below(a, rep & 63, size);
    printf("%lu\n", sum);
}
