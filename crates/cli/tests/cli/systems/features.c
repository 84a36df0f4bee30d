// What a program needs of its object format and its system. It prints the same whoever compiles it.
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

extern _Thread_local int shared_counter;
extern int shared_table[];
int replaced(void);
extern int absent(void) __attribute__((weak));
extern int absent_variable __attribute__((weak));

__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((weak)) int kept(void) { return 3; }
__attribute__((weak)) int kept_table[3] = {4, 5, 6};
__attribute__((common, aligned(32))) char tentative[40];
__attribute__((aligned(256))) const short aligned[2] = {7, 8};
int *const pointers[] = {&shared_table[2], &kept_table[1]};

static char order[8];
__attribute__((constructor)) static void third(void) { order[strlen(order)] = 'c'; }
__attribute__((constructor)) static void fourth(void) { order[strlen(order)] = 'd'; }
__attribute__((constructor(300))) static void second(void) { order[strlen(order)] = 'b'; }
__attribute__((constructor(200))) static void first(void) { order[strlen(order)] = 'a'; }
__attribute__((destructor)) static void last(void) { puts("last"); }

static _Thread_local long long zeros[3];
_Thread_local const char *word = "initial";

static void *in_thread(void *argument) {
    zeros[2] += ++shared_counter;
    printf("%s %lld\n", word, zeros[2]);
    word = argument;
    return NULL;
}

APART static int touch(volatile char *bytes, size_t size) {
    bytes[0] = 1;
    bytes[size - 1] = 2;
    return bytes[0] + bytes[size - 1];
}

APART static int large_frames(size_t size) {
    _Alignas(128) char fixed[300000];
    char grown[size];
    return touch(grown, size) + touch(fixed, sizeof fixed) + (int)((size_t)fixed % 128);
}

struct pair {
    float first, second;
};

APART static double sum(int count, ...) {
    va_list list, copy;
    va_start(list, count);
    double total = 0;
    for (int i = 0; i < count; i++) total += va_arg(list, int) * va_arg(list, double);
    va_copy(copy, list);
    total += va_arg(list, struct pair).second + va_arg(copy, struct pair).first;
    total += (double)(va_arg(list, __int128) >> 100);
    va_end(copy);
    va_end(list);
    return total;
}

static jmp_buf target;

APART static double descend(int depth, double x) {
    if (depth == 0) longjmp(target, 5);
    return x * descend(depth - 1, x + 1) + x;
}

APART static int dispatch(int code) {
    static void *const labels[] = {&&even, &&odd};
    switch (code) {
    case 0: return kept();
    case 1: return touch(tentative, 3);
    case 2: return puts("two") < 0;
    case 3: return replaced();
    case 4: return shared_table[1];
    default: goto *labels[code & 1];
    }
even:
    return 20;
odd:
    return 21;
}

int main(int argc, char **argv) {
    printf("%s %d %d\n", order, absent ? absent() : -1, &absent_variable != NULL);
    printf("%d %d %d\n", *pointers[argc - 1], *pointers[argc], (int)((size_t)aligned % 256 + (size_t)tentative % 32));
    in_thread("changed");
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, argv[0]);
    pthread_join(thread, NULL);
    in_thread(NULL);
    printf("%d\n", large_frames(200000 * (size_t)argc));
    printf("%g\n", sum(3, 1, 2.0, 3, 4.0, 5, 6.0, (struct pair){0.5f, 0.25f}, (__int128)9 << 100));
    volatile __int128 wide = (__int128)1000 << 70;
    volatile long double real = 2.5;
    printf("%d %g %g\n", (int)(wide / ((__int128)7 << 70)), (double)wide, (double)__builtin_fmodl(real * 3, real + 2));
    if (setjmp(target) == 0) descend(4, argc);
    for (int code = 0; code < 7; code++) printf("%d\n", dispatch(code));
    return 0;
}
