// Each row's sum waits for the adder; the outer loop must be unrolled and jammed, so that several rows overlap.
#include "kernels/kernel.h"

HOT void matvec(double *restrict y, const double *restrict m, const double *restrict x, long rows, long columns) {
    for (long i = 0; i < rows; i++) {
        double t = 0;
        for (long j = 0; j < columns; j++) t += m[i * columns + j] * x[j];
        y[i] = t;
    }
}

enum { ROWS = 64, COLUMNS = 600 };
double m[ROWS * COLUMNS], x[COLUMNS], y[ROWS];
volatile int rows = ROWS, columns = COLUMNS;

int main(void) {
    for (int i = 0; i < ROWS * COLUMNS; i++) m[i] = i % 13;
    unsigned long sum = 0;
    for (int rep = 0; rep < 2400; rep++) {
        x[rep % COLUMNS] = rep % 7;
        matvec(y, m, x, rows, columns);
        sum = sum * 31 + (long)y[rep % ROWS];
    }
    printf("%lu\n", sum);
}
