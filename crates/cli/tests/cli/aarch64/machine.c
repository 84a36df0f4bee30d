// What only this machine makes hard: far slots, conventions and atomic loops.
// The output must be that of LLVM's build.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
#define APART __attribute__((noinline))
#define KEEP(pointer) asm volatile("" : : "r"(pointer) : "memory")

#define FRAME(name, bytes, alignment, dynamic) \
  APART long name(int n, long a, long b, long c, long d, long e, long f, long g, long on_stack) { \
    _Alignas(alignment) char far[bytes]; \
    char *more = dynamic ? __builtin_alloca(n) : far; \
    long pair[2] = {a, on_stack}; \
    far[bytes - 1] = 7, more[n - 1] = 9; \
    KEEP(far); KEEP(more); KEEP(pair); \
    return far[bytes - 1] + more[n - 1] + pair[0] + pair[1] + (long)far % alignment + sum(9, a, b, c, d, e, f, g, a, b); \
  }

APART long sum(int count, ...) {
  va_list list;
  va_start(list, count);
  long total = 0;
  while (count--) total = 3 * total + va_arg(list, long);
  return total;
}

FRAME(small, 400, 8, 0)
FRAME(paged, 5000, 16, 0)
FRAME(huge, 3000001, 16, 0)
FRAME(aligned, 70000, 256, 0)
FRAME(growing, 5000, 16, 1)
FRAME(both, 70000, 4096, 1)

APART long last(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { return 10 * i + j + a; }
APART long swapped(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  __attribute__((musttail)) return last(b, a, c, d, e, f, g, h, j, i);
}

APART __attribute__((preserve_most)) long most(long x) { return sum(2, x, x); }
APART __attribute__((preserve_none)) long none(long x, long y) { return sum(2, x, y); }
APART long conventions(long a, long b) { return most(a) + a * none(b, a) + b; }

APART void *caller(void) { return __builtin_return_address(0); }
APART int is_called_from_here(void) { return (unsigned long)((char *)caller() - (char *)is_called_from_here) < 200; }

#define STEP(operation, value) total = 31 * total + __atomic_##operation(&cell, value, __ATOMIC_SEQ_CST)
#define ATOMICS(name, type) \
  APART long name(long wide) { \
    static type cell = 100; \
    type x = wide, expected = x; \
    unsigned long total = 0; \
    STEP(fetch_add, x), STEP(fetch_sub, 3), STEP(fetch_and, x), STEP(fetch_or, 5), STEP(fetch_xor, x); \
    STEP(fetch_nand, x), STEP(fetch_max, x), STEP(fetch_min, 9), STEP(fetch_min, x), STEP(exchange_n, x); \
    for (int round = 0; round < 3; round++) \
      if (__atomic_compare_exchange_n(&cell, &expected, round - x, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) total *= 7; \
    return total + expected + __atomic_load_n(&cell, __ATOMIC_ACQUIRE); \
  }

ATOMICS(chars, signed char)
ATOMICS(bytes, unsigned char)
ATOMICS(shorts, short)
ATOMICS(words, unsigned)
ATOMICS(longs, long)

int main(void) {
  long (*frames[])(int, long, long, long, long, long, long, long, long) = {small, paged, huge, aligned, growing, both};
  for (int i = 0; i < 6; i++) SHOW(frames[i](i < 4 ? 100 : 9000, 1, 2, 3, 4, 5, 6, 7, 80));
  SHOW(swapped(1, 200, 3, 4, 5, 6, 7, 8, 9, 1));
  SHOW(conventions(3, 4));
  SHOW(is_called_from_here());
  long (*atomics[])(long) = {chars, bytes, shorts, words, longs};
  for (int i = 0; i < 10; i++) SHOW(atomics[i / 2](i % 2 ? 0x12345678abcdef93 : -0x7654321f00ee));
  puts("done");
}
