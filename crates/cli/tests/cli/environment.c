// Prints the result and the exceptions of many operations, in each rounding mode.
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>

#pragma STDC FENV_ACCESS ON

typedef float three __attribute__((ext_vector_type(3)));

#define SHOW(format, expression)                                  \
    do {                                                          \
        feclearexcept(FE_ALL_EXCEPT);                             \
        __typeof__(expression) result = (expression);             \
        int raised = fetestexcept(FE_ALL_EXCEPT);                 \
        printf(#expression " = " format " %x\n", result, raised); \
    } while (0)

static void of_floats(double x) {
    SHOW("%a", x / 3);
    SHOW("%a", x - x);
    SHOW("%a", (float)x);
    SHOW("%a", (double)(_Float16)x);
    if (x > -1e30 && x < 1e30) SHOW("%ld", (long)((__int128)x >> 8));
    SHOW("%La", (long double)x * x * x);
    SHOW("%a", __builtin_rint(x));
    SHOW("%a", __builtin_floor(x));
    SHOW("%a", __builtin_fma(x, x, 1));
    SHOW("%d", x < 1);
    SHOW("%d", x == 1);
    if (x >= 0 && x < 0x1p64) SHOW("%lu", (uint64_t)x);
    if (x > -1e9 && x < 1e9) SHOW("%d", (int)x);
    if (x > -1e9 && x < 1e9) SHOW("%ld", __builtin_lrint(x));
}

static void of_integers(uint64_t n) {
    SHOW("%a", (double)n);
    SHOW("%a", (float)n);
    SHOW("%a", (double)(_Float16)n);
    SHOW("%a", (float)(uint32_t)n);
    SHOW("%a", (double)(int64_t)n);
    SHOW("%a", (double)((unsigned __int128)n << 64 | 1));
    SHOW("%a", (float)-((__int128)n << 40 | 1));
}

int main(void) {
    const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
    const double floats[] = {0, 0.1, -2.5, 1e300, 0x1p63, 0x1.8p63, 1e-320, NAN, INFINITY};
    const uint64_t integers[] = {0, 7, 0xffffffff, 0x8000000000000001, 0x8000008000000001, UINT64_MAX};
    for (int mode = 0; mode < 4; mode++) {
        fesetround(modes[mode]);
        for (int i = 0; i < 9; i++) of_floats(floats[i]);
        for (int i = 0; i < 6; i++) of_integers(integers[i]);
        SHOW("%a", 1.0 / 10.0);
        SHOW("%a", ((three){1, 2, 3} / (three){3, 3, 3}).y);
    }
}
