// Short loops need a vector epilogue: what the widest loop leaves over must not run one element at a time.
#include "kernels/kernel.h"

HOT void add(unsigned char *restrict a, const unsigned char *b, int n) {
    for (int i = 0; i < n; i++) a[i] += b[i] >> 1;
}

enum { N = 128 };
unsigned char a[N], b[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) b[i] = next_random() >> 16;
    for (int rep = 0; rep < 6500000; rep++) add(a, b, size - 4 - (rep & 1) * 64);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + a[i];
    printf("%lu\n", sum);
}
