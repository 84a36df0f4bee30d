// A static struct that is never written must become a constant, even though its address goes to a local function.
#include "kernels/kernel.h"

struct shape { int rows, columns, taps, divisor; };
static struct shape shape = {16, 32, 4, 10};

static HOT void convolve(const struct shape *s, int *out, const int *in, const int *w) {
    for (int y = 0; y < s->rows; y++)
        for (int x = 0; x < s->columns; x++) {
            int t = 0;
            for (int k = 0; k < s->taps; k++) t += in[(y + k) * s->columns + x] * w[k];
            out[y * s->columns + x] = t / s->divisor;
        }
}

enum { N = 1024 };
int a[N], b[N], c[N];

int main(void) {
    for (int i = 0; i < N; i++) {
        b[i] = next_random() >> 21;
        c[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 87000; rep++) convolve(&shape, a, b, c);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + a[i];
    printf("%lu\n", sum);
}
