// A straight-line 4x4 product must be packed into vectors, with each row loaded once and nothing spilled.
#include "kernels/kernel.h"

#define DOT(i, j) (x[4 * i] * y[j] + x[4 * i + 1] * y[4 + j] + x[4 * i + 2] * y[8 + j] + x[4 * i + 3] * y[12 + j])
#define ROW(i) DOT(i, 0), DOT(i, 1), DOT(i, 2), DOT(i, 3)
HOT void product(float *out, const float *x, const float *y) {
    float t[16] = {ROW(0), ROW(1), ROW(2), ROW(3)};
    for (int i = 0; i < 16; i++) out[i] = t[i];
}

enum { N = 256 };
float a[N], b[N], c[N];

int main(void) {
    for (int i = 0; i < N; i++) {
        b[i] = next_random() >> 21;
        c[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 11000000; rep++) product(a + (rep & 15) * 16, b + (rep & 7) * 16, c);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)a[i];
    printf("%lu\n", sum);
}
