// A loop nest that is called with constant sizes must be inlined, and then unrolled.
#include "kernels/kernel.h"

void multiply(int n, int **out, int **x, int **y) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int t = 0;
            for (int k = 0; k < n; k++) t += x[i][k] * y[k][j];
            out[i][j] = t;
        }
}

HOT void square6(int **out, int **x) { multiply(6, out, x, x); }

int cells[12][6], *rows[12];

int main(void) {
    for (int i = 0; i < 12; i++) rows[i] = cells[i];
    long sum = 0;
    for (int rep = 0; rep < 1800000; rep++) {
        cells[rep % 6][rep / 6 % 6] = rep & 255;
        square6(rows + 6, rows);
        sum += cells[8][3];
    }
    printf("%ld\n", sum);
}
