// A local object that points into itself must be split into registers, and its transpose done with shuffles.
#include "kernels/kernel.h"

typedef float Row __attribute__((vector_size(16), may_alias));

struct Product {
    const float *data;
    union { Row rows[4]; float cells[16]; };
    Product(const Row *x, const Row *y) : data(nullptr) {
        data = cells;
        for (int i = 0; i < 4; i++) rows[i] = x[i] * y[i] + y[3 - i];
    }
    float at(int row, int column) const { return data[4 * row + column]; }
};

HOT void transposed(float *out, const Row *x, const Row *y) {
    Product p(x, y);
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) out[4 * i + j] = p.at(j, i);
}

enum { N = 256 };
alignas(16) float a[N], b[N], c[N];

int main(void) {
    for (int i = 0; i < N; i++) {
        b[i] = next_random() >> 21;
        c[i] = next_random() >> 21;
    }
    for (int rep = 0; rep < 21000000; rep++) transposed(a + (rep & 15) * 16, (Row *)b + (rep & 7), (Row *)c);
    unsigned long sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + (long)a[i];
    printf("%lu\n", sum);
}
