// A search loop with an early exit, over an array of known size, must be vectorized.
#include "kernels/kernel.h"

int table[2048];

HOT int find(int key) {
    for (int i = 0; i < 2048; i++)
        if (table[i] == key) return i;
    return -1;
}

int main(void) {
    for (int i = 0; i < 2048; i++) table[i] = i * 3;
    long sum = 0;
    for (int rep = 0; rep < 820000; rep++) sum += find(rep % 2048 * 3);
    printf("%ld\n", sum);
}
