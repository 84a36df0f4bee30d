// A function must be inlined or specialized for a constant function pointer, so that no comparison is a call.
#include "kernels/kernel.h"

typedef struct { int key, id; } Item;

void merge(Item *to, const Item *x, int nx, const Item *y, int ny, int (*before)(Item, Item)) {
    const Item *x_end = x + nx, *y_end = y + ny;
    if (nx && ny && before(x_end[-1], *y)) {
        __builtin_memcpy(to, x, nx * sizeof *x);
        __builtin_memcpy(to + nx, y, ny * sizeof *y);
        return;
    }
    while (x < x_end && y < y_end) {
        while (x < x_end && !before(*y, *x)) *to++ = *x++;
        if (x == x_end) break;
        while (y < y_end && before(*y, *x)) *to++ = *y++;
    }
    __builtin_memcpy(to, x, (x_end - x) * sizeof *x);
    __builtin_memcpy(to + (x_end - x), y, (y_end - y) * sizeof *y);
}

int by_key(Item x, Item y) { return x.key < y.key; }

HOT void join(Item *to, const Item *from, int n) { merge(to, from, n, from + n, n, by_key); }

Item in[1024], out[1024];
volatile int size = 512;

int main(void) {
    for (int i = 0; i < 1024; i++) in[i] = (Item){i % 512 / 16 * 2 + i / 512, i};
    long sum = 0;
    for (int rep = 0; rep < 270000; rep++) {
        join(out, in, size);
        sum += out[rep % 1024].id;
    }
    printf("%ld\n", sum);
}
