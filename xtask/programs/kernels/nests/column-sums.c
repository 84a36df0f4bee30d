// Each column's sum must keep its order, so the outer loop must be vectorized: several columns at a time.
#include "kernels/kernel.h"

HOT void column_sums(float *restrict sums, const float *restrict m, long rows, long columns) {
    for (long x = 0; x < columns; x++) {
        float t = 0;
        for (long y = 0; y < rows; y++) t += m[y * columns + x];
        sums[x] = t;
    }
}

enum { ROWS = 150, COLUMNS = 240 };
float m[ROWS * COLUMNS], sums[COLUMNS];
volatile int rows = ROWS, columns = COLUMNS;

int main(void) {
    for (int i = 0; i < ROWS * COLUMNS; i++) m[i] = i % 13;
    unsigned long sum = 0;
    for (int rep = 0; rep < 3800; rep++) {
        m[rep % (ROWS * COLUMNS)] = rep % 5;
        column_sums(sums, m, rows, columns);
        sum = sum * 31 + (long)sums[rep % COLUMNS];
    }
    printf("%lu\n", sum);
}
