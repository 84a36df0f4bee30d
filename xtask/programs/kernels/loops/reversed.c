// A downward loop must not reverse the lanes after each load and again before each store: the shuffles cancel.
#include "kernels/kernel.h"

HOT void add_down(unsigned short *restrict a, const unsigned short *b, int n) {
    for (int i = n - 1; i >= 0; i--) a[i] += b[i];
}

enum { N = 2048 };
unsigned short a[N], b[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        a[i] = next_random() >> 21;
        b[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 720000; rep++) add_down(a, b, size);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + a[i];
    printf("%lu\n", sum);
}
