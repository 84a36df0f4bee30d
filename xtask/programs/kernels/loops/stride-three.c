// Loads of stride three that together cover the array (RGB to grey) must be vectorized as a group.
#include "kernels/kernel.h"

HOT void grey(unsigned char *restrict a, const unsigned char *p, int n) {
    for (int i = 0; i < n; i++) a[i] = (77 * p[3 * i] + 150 * p[3 * i + 1] + 29 * p[3 * i + 2]) >> 8;
}

enum { N = 6144 };
unsigned char a[N], b[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) b[i] = next_random() >> 16;
    for (int rep = 0; rep < 230000; rep++) grey(a, b, size / 3);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + a[i];
    printf("%lu\n", sum);
}
