// Straight-line vectorization must start from a sum of like terms too, not only from stores.
#include "kernels/kernel.h"

HOT int distance(const unsigned char *x, const unsigned char *y) {
    int s = 0;
    for (int i = 0; i < 16; i++) s += __builtin_abs(x[i] - y[i]);
    return s;
}

enum { N = 2048 };
unsigned char a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++) {
        a[i] = next_random() >> 16;
        b[i] = next_random() >> 16;
    }
    unsigned long sum = 0;
    for (int rep = 0; rep < 38000000; rep++) sum += distance(a + (rep & 1023), b);
    printf("%lu\n", sum);
}
