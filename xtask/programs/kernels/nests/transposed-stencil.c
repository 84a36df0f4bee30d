// A stencil runs down the columns and needs the row above; interchanged, which is legal, its inner loop vectorizes.
#include "kernels/kernel.h"

enum { N = 500 };
float in[N][N], out[N][N];

HOT void sweep(void) {
    for (int x = 1; x < N - 1; x++)
        for (int y = 1; y < N - 1; y++)
            out[y][x] = out[y - 1][x] + in[y][x - 1] + in[y][x + 1] + in[y + 1][x] - 2 * in[y][x];
}

int main(void) {
    for (int i = 0; i < N * N; i++) in[i / N][i % N] = i % 13;
    unsigned long sum = 0;
    for (int rep = 0; rep < 78; rep++) {
        in[rep % N][7] = rep % 5;
        sweep();
        sum += (long)out[N - 2][7];
    }
    for (int i = 0; i < N * N; i++) sum = sum * 31 + (long)out[i / N][i % N];
    printf("%lu\n", sum);
}
