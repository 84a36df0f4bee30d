// Inline assembly for x86-64. Prints the line of each check that fails.
#include <cpuid.h>
#include <immintrin.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) ((condition) ? 0 : printf("line %d\n", __LINE__))
#define APART __attribute__((noinline))

long table[4] = {10, 20, 30, 40};
__attribute__((used)) static long spelled_out = 77;
__attribute__((used)) static long twice(long x) { return 2 * x; }

static long sum(long a, long b) {
  asm("add %1, %0" : "+r"(a) : "rme"(b) : "cc");
  return a;
}

APART void registers(long a, long b) {
  CHECK(sum(a, b) == 8 && sum(a, 7) == 10 && sum(a, 1L << 40) == (1L << 40) + 3 && a == 3);
  long early, x, y;
  asm("mov $100, %0; add %1, %0; add %2, %0" : "=&r"(early) : "r"(a), "r"(b));
  CHECK(early == 108);
  asm("shl $4, %0; add %1, %0" : "=r"(x), "=r"(y) : "1"(a), "0"(b));
  CHECK(x == 83 && y == 3);
  asm("inc %0; add %2, %1" : "=&r"(x), "=&r"(y) : "r"(a), "0"(a), "1"(a));
  CHECK(x == 4 && y == 6);
  unsigned long low, high;
  asm("mulq %3" : "=a"(low), "=d"(high) : "0"(-a), "rm"(b) : "cc");
  CHECK(low == -15ul && high == 4);
  register long named asm("r12") = b;
  asm("lea 1(%%r12), %0" : "=D"(x) : "r"(named));
  CHECK(x == 6);
  unsigned parts = 0x100 * a + b;
  asm("xchg %b0, %h0; rol $8, %w0; bswap %k0" : "+Q"(parts));
  CHECK(parts == 0x05030000);
  _Bool is_below;
  asm("cmp %2, %1" : "=@ccb"(is_below) : "r"(a), "r"(b));
  CHECK(is_below);
}

APART long clobbers(long a, long b, double c) {
  asm volatile(".irp r, rax,rbx,rcx,rdx,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n mov $-1, %%\\r\n.endr\n xorps %%xmm0, %%xmm0"
               ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0");
  return a * b + (long)c;
}

APART void memory(long index) {
  long local[2] = {1, 2}, x;
  asm("addq $5, %0" : "+m"(table[index]));
  asm("mov %H1, %0" : "=r"(x) : "m"(local));
  CHECK(table[1] == 25 && x == 2);
  asm("mov %1, %0" : "=r"(x) : "m"(table[3]));
  CHECK(x == 40);
  asm("movq $9, %0" : "=rm"(x));
  CHECK(x == 9);
  char bytes[8] = "abcdefg", *to = bytes;
  long count = index + 2;
  asm volatile("rep stosb" : "+D"(to), "+c"(count) : "a"('x') : "memory");
  CHECK(!strcmp(bytes, "xxxdefg") && to == bytes + 3 && count == 0);
}

APART void constants_and_names(void) {
  long x;
  asm("mov %1, %0; lea %c2(%0), %0; add $%n2, %0" : "=r"(x) : "n"(-5), "I"(30));
  CHECK(x == -5);
  asm("mov %c1(%%rip), %0" : "=r"(x) : "i"(&table[2]));
  CHECK(x == 30);
  asm("mov spelled_out(%%rip), %0" : "=r"(x));
  CHECK(x == 77);
  long argument = x;
  asm volatile("sub $128, %%rsp; call twice; add $128, %%rsp"
               : "=a"(x), "+D"(argument) :: "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "memory");
  CHECK(x == 154);
}

static long count_down(long n) {
  long steps = 0;
  asm("1: inc %0; dec %1; jnz 1b; jmp over%=; .fill 200, 1, 0xcc; over%=:" : "+r"(steps), "+r"(n));
  return steps;
}

APART void labels_and_alignment(long n) {
  long total = 0;
  for (long i = 1; i <= n; i++) total += count_down(i) + count_down(2);
  CHECK(total == 12);
  char *here;
  asm volatile("nop; .p2align 6; 1: lea 1b(%%rip), %0" : "=r"(here));
  CHECK((long)here % 64 == 0);
  asm volatile(".p2align 5");
  asm(".intel_syntax noprefix; mov rax, 4" : "=a"(total));
  asm("add{q $1, %0| %0, 1}" : "+r"(total));
  CHECK(total == 5);
}

APART void floats(double a, float b, long double c) {
  asm("addsd %1, %0" : "+x"(a) : "xm"(a));
  int bits;
  asm("mov %1, %0" : "=r"(bits) : "r"(b));
  CHECK(a == 3 && bits == 0x40000000);
  __m128i p = _mm_set1_epi32(bits), q = _mm_set1_epi32(1);
  for (int i = 0; i < a; i++) asm("paddd %1, %0" : "=x"(p), "=x"(q) : "1"(p), "0"(q));
  CHECK(_mm_cvtsi128_si32(p) == (int)0xc0000002);
  long double root, scaled;
  asm("fsqrt" : "=t"(root) : "0"(c));
  asm("fscale" : "=t"(scaled) : "0"(root), "u"(root));
  asm("fmulp" : "=t"(a) : "0"(a), "u"(scaled) : "st(1)");
  CHECK(root == 4 && scaled == 64 && a == 192);
}

__attribute__((target("avx512bw"))) APART void masks(unsigned long a, unsigned long b) {
  asm("kandnq %1, %0, %0" : "+k"(a) : "k"(b));
  __m512i v = _mm512_set1_epi8(1);
  asm("vpaddb %0, %0, %0%{%1%}%{z%}" : "+v"(v) : "Yk"(a));
  CHECK(_mm512_cmpeq_epi8_mask(v, _mm512_set1_epi8(2)) == 1ul << 40);
}

APART void narrow_output(long wide) {
  short pair[2] = {1, 2};
  asm("" : "=g"(pair[0]) : "0"(wide));
  CHECK(pair[0] == 5 && pair[1] == 2);
}

int main(void) {
  narrow_output(0x70005);
  registers(3, 5);
  CHECK(clobbers(3, 5, 2.0) == 17);
  memory(1);
  constants_and_names();
  labels_and_alignment(3);
  for (int round = 0; round < 10; round++) floats(1.5, 2, 16);
  unsigned a, b, c, d;
  CHECK(__get_cpuid(1, &a, &b, &c, &d) && d & bit_SSE2);
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX512BW) masks(3, 1ul << 40 | 1);
  puts("done");
}
