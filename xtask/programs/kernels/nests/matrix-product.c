// An i-j-k matrix product must run in i-k-j order, which vectorizes and keeps the order of each element's sum.
#include "kernels/kernel.h"

HOT void multiply(float *restrict c, const float *restrict a, const float *restrict b, long n) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) {
            float t = 0;
            for (long k = 0; k < n; k++) t += a[i * n + k] * b[k * n + j];
            c[i * n + j] = t;
        }
}

enum { N = 200 };
float a[N * N], b[N * N], c[N * N];
volatile int size = N;

int main(void) {
    for (int i = 0; i < N * N; i++) {
        a[i] = i % 7;
        b[i] = i % 11 - 4;
    }
    unsigned long sum = 0;
    for (int rep = 0; rep < 16; rep++) {
        a[rep] = rep % 5;
        multiply(c, a, b, size);
        sum += (long)c[rep];
    }
    for (int i = 0; i < N * N; i++) sum = sum * 31 + (long)c[i];
    printf("%lu\n", sum);
}
