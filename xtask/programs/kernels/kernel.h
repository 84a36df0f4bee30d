// What the kernels share.
#include <stdio.h>

// Keeps a kernel apart from its driver, which knows the sizes.
#define HOT __attribute__((noinline))

static inline unsigned next_random(void) {
    static unsigned state = 1;
    state = state * 1664525 + 1013904223;
    return state >> 8;
}
