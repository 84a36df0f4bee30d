// A load with a large constant stride must not block vectorization: its lanes can be loaded one by one.
#include "kernels/kernel.h"

enum { N = 60 };

HOT void gram(double (*o)[N], double (*x)[N], double scale, int n) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) o[i][j] += scale * x[i][k] * x[j][k];
}

double m[N][N], out[N][N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N * N; i++) m[i / N][i % N] = i % 7;
    for (int rep = 0; rep < 1200; rep++) gram(out, m, 0.5, size);
    unsigned long sum = 0;
    for (int i = 0; i < N * N; i++) sum = sum * 31 + (long)(2 * out[i / N][i % N]);
    printf("%lu\n", sum);
}
