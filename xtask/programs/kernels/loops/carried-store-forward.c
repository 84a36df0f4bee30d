// In an in-place stencil, the value stored one iteration before must stay in a register and not be loaded again,
// also when the outer loop carries the row pointer (`below` becomes the next `row`).
#include "kernels/kernel.h"

HOT void relax(double **g, int rows, int n, double near, double self, int sweeps) {
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int y = 1; y < rows - 1; y++) {
            double *row = g[y], *above = g[y - 1], *below = g[y + 1];
            for (int x = 1; x < n - 1; x++)
                row[x] = near * (above[x] + below[x] + row[x + 1] + row[x - 1]) + self * row[x];
        }
}

enum { N = 512 };
double a[N], b[N], c[N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N; i++) {
        a[i] = next_random() >> 21;
        b[i] = next_random() >> 21;
        c[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 7500; rep++) relax((double *[]){c, a, b}, 3, size, 0.2, 0.2, 10);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)(a[i] * 1024);
    printf("%lu\n", sum);
}
