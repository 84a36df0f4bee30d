// A bitwise CRC loop must become a table look-up.
#include "kernels/kernel.h"

HOT unsigned crc(const unsigned char *p, int n, unsigned state) {
    for (int i = 0; i < n; i++) {
        state ^= p[i];
        for (int bit = 0; bit < 8; bit++) state = state & 1 ? (state >> 1) ^ 0xEDB88320 : state >> 1;
    }
    return state;
}

enum { N = 2048 };
unsigned char a[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) a[i] = next_random() >> 16;
    unsigned long sum = 0;
    for (int rep = 0; rep < 29000; rep++) sum = sum * 31 + crc(a, size, rep);
    printf("%lu\n", sum);
}
