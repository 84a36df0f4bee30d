// A store gives allocated memory its own type, so stores of different types keep their order in loops.
#include <assert.h>
#include <stdlib.h>

#define APART __attribute__((noinline))
enum { COUNT = 100 };
volatile int count = COUNT, zero;

APART void fixed_places(float *first, int *second, int n) {
    for (int i = 0; i < n; i++) {
        *first = i;
        *second = 7;
    }
}

APART void fixed_then_moving(float *first, int *second, int n) {
    for (int i = 0; i < n; i++) {
        *first = i;
        second[i] = i;
    }
}

APART void moving_places(float *first, int *second, int n) {
    for (int i = 0; i < n; i++) {
        first[i] = i;
        second[i] = i;
    }
}

APART void moving_then_fill(float *first, int *second, int n) {
    for (int i = 0; i < n; i++) {
        first[i] = i + 1;
        second[i] = 0;
    }
}

APART int read_then_fill(int *first, float *second, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        sum += first[i];
        second[i] = 0;
    }
    return sum;
}

int main(void) {
    void *memory = malloc((COUNT + 1) * sizeof(int));
    int *ints = (int *)memory + zero;
    float *floats = (float *)memory + zero;

    fixed_places(floats, ints, count);
    assert(ints[zero] == 7);

    fixed_then_moving(floats + COUNT - 1, ints, count);
    assert(ints[COUNT - 1 + zero] == COUNT - 1);

    moving_places(floats, ints + 1, count);
    for (int i = 0; i < count; i++) assert(floats[i] == i);

    moving_then_fill(floats, ints, count);
    for (int i = 0; i < count; i++) assert(ints[i] == 0);

    for (int i = 0; i < count; i++) ints[i] = 1;
    assert(read_then_fill(ints, floats, count) == COUNT);
}
