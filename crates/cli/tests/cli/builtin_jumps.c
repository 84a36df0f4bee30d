// What a function keeps across __builtin_setjmp survives a jump from code that has used every register.
#include <stdio.h>

static void *buffer[5];
static volatile long seed = 3;

__attribute__((noinline)) static void leave(int depth) {
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r13d, %%r13d; xor %%r14d, %%r14d; xor %%r15d, %%r15d"
                     ::: "rbx", "r12", "r13", "r14", "r15");
    if (depth == 0) __builtin_longjmp(buffer, 1);
    leave(depth - 1);
    seed++;
}

__attribute__((noinline)) static long attempt(int length) {
    _Alignas(64) volatile long aligned = seed;
    volatile char bytes[length];
    long a = seed * 5, b = seed * 7, c = seed * 11;
    double half = seed / 2.0;
    bytes[length - 1] = 1;
    if (__builtin_setjmp(buffer) == 0) {
        leave(length);
        return 0;
    }
    return aligned + a + b + c + (long)(4 * half) + bytes[length - 1];
}

int main(void) {
    long total = 0;
    for (int length = 1; length <= seed; length++) total += length * attempt(length);
    printf("%ld\n", total);
}
