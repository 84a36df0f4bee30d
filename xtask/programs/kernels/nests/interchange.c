// The loops walk a row-major array in column order; they must be interchanged, and then vectorized.
#include "kernels/kernel.h"

enum { N = 600 };
int total[N][N], frame[N][N];

HOT void accumulate(int weight) {
    for (int x = 0; x < N; x++)
        for (int y = 0; y < N; y++) total[y][x] += frame[y][x] + weight;
}

int main(void) {
    for (int i = 0; i < N * N; i++) frame[i / N][i % N] = i % 13;
    for (int rep = 0; rep < 230; rep++) accumulate(rep);
    unsigned long sum = 0;
    for (int i = 0; i < N * N; i++) sum = sum * 31 + total[i / N][i % N];
    printf("%lu\n", sum);
}
