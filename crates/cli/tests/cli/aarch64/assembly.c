// Every kind of operand of inline assembly. The output must be that of LLVM's build.
#include <stdio.h>

typedef float four __attribute__((vector_size(16)));
#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
#define APART __attribute__((noinline))

long table[3] = {10, 20, 30};
APART long twice(long x) { return 2 * x; }

APART long tied_crosswise(long a, long b) {
  long x, y;
  asm("sub %0, %0, %1\n add %1, %1, %1" : "=r"(x), "=r"(y) : "0"(b), "1"(a));
  return 1000 * x + y + a;
}

APART int early(int a, int b) {
  int sum;
  asm("mov %w0, #1\n add %w0, %w0, %w1\n add %w0, %w0, %w2" : "=&r"(sum) : "r"(a), "r"(b));
  return sum;
}

APART long constants(long x) {
  asm("add %0, %0, %1\n sub %0, %0, %n2\n and %0, %0, %3\n add %0, %0, %x4" : "+r"(x) : "I"(4095), "J"(-7), "L"(0xfff0), "rZ"(0));
  return x;
}

APART long memory(long *p) {
  long old, own = 5;
  asm volatile("ldr %0, %1\n str %3, %1\n str %0, %2" : "=&r"(old), "+Q"(p[1]), "=m"(own) : "r"(77L));
  return old + own + p[1];
}

APART long symbol(void) {
  long value;
  asm("adrp %0, %1\n ldr %0, [%0, :lo12:%1]" : "=r"(value) : "S"(&table[2]));
  return value;
}

APART double floats(double d, float f, four v) {
  long bits;
  asm("fadd %d0, %d0, %d0" : "+w"(d));
  asm("fmul %0.4s, %0.4s, %1.s[0]" : "+w"(v) : "x"((four){f}));
  asm("lsr %0, %1, #52" : "=r"(bits) : "r"(d));
  asm("add %d0, %d0, %d0" : "+w"(bits));
  return d + v[3] + bits;
}

APART int flags(long a, long b) {
  int is_less, carries;
  asm("cmp %2, %3" : "=@cclt"(is_less), "=@cccs"(carries) : "r"(a), "r"(b));
  return 2 * is_less + carries;
}

APART long named_registers(const char *text) {
  register long x0 asm("x0") = 1, x2 asm("x2") = 8, x8 asm("x8") = 64;
  register const char *x1 asm("x1") = text;
  fflush(stdout);
  x0 = 1, x1 = text, x2 = 8, x8 = 64;
  asm volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
  return x0;
}

APART long clobbers(long a, long b, double d) {
  long result;
  asm volatile("mov x19, #0\n movi d8, #0\n mov x0, %1\n bl twice\n mov %0, x0"
               : "=r"(result)
               : "r"(a)
               : "x0", "x1", "x2", "x3", "x8", "x9", "x16", "x17", "x19", "lr", "v0", "v8", "cc");
  return result + a + b + d;
}

APART int labels(int n) {
  int sum = 0;
  asm("again%=: add %w0, %w0, %w1\n subs %w1, %w1, #1\n b.ne again%=" : "+r"(sum), "+r"(n) : : "cc");
  return sum;
}

int counted = 7;

// clang makes an output that may be in memory indirect.
APART long anywhere(long a, double d) {
  asm("add %w0, %w0, #2" : "+g"(counted));
  asm("add %0, %0, %1" : "+rm"(a) : "r"(a + 1));
  asm("" : "+rm"(d));
  return counted + a + d;
}

APART void narrow_output(long wide) {
  short pair[2] = {1, 2};
  asm("" : "=g"(pair[0]) : "0"(wide));
  SHOW(pair[0] + 100 * pair[1]);
}

long neighbours[2];

// Two stores that could be paired, were their address not a symbol's.
APART long adjacent_outputs(long a, long b) {
  asm("" : "=g"(neighbours[0]), "=g"(neighbours[1]) : "0"(a), "1"(b));
  return neighbours[0] + 10 * neighbours[1];
}

int main(void) {
  SHOW(adjacent_outputs(1, 2));
  narrow_output(0x70005);
  SHOW(anywhere(40, 500));
  SHOW(tied_crosswise(3, 50));
  SHOW(early(20, 300));
  SHOW(constants(1000));
  SHOW(memory(table));
  SHOW(symbol());
  SHOW(floats(1.5, 3, (four){1, 2, 3, 4}));
  SHOW(flags(-1, 1));
  SHOW(flags(1, 2));
  SHOW(named_registers("syscall\n"));
  SHOW(clobbers(4, 50, 600));
  SHOW(labels(10));
  puts("done");
}
