// The conventions that C has attributes for. One compiler builds this with -DCALLEES, and another without. The exit
// status is the number of the first check that fails.

#define MS __attribute__((ms_abi))
#define ALL __attribute__((preserve_all))
#define SWIFT __attribute__((swiftcall))

typedef float floats __attribute__((vector_size(16)));
struct odd { char bytes[3]; };
struct large { long words[9]; };
struct four { long a, b, c, d; };

MS double mixed(int a, double b, long c, float d, char e, double f);
MS struct large copies(struct odd o, floats v, struct large l, long double x, floats w);
MS double sum(int pairs, ...);
MS double after_named(double a, long b, long c, long d, long e, ...);
MS long ms_calls_back(long n, void (*back)(void));
ALL long all_calls_back(long n, void (*back)(void));
ALL double all_leaf(double x, long n);
SWIFT struct four swift_four(long x, long *__attribute__((swift_context)) self);
SWIFT void swift_indirect(struct large *__attribute__((swift_indirect_result)) out, long x);

#ifdef CALLEES
MS double mixed(int a, double b, long c, float d, char e, double f) { return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f; }

MS struct large copies(struct odd o, floats v, struct large l, long double x, floats w) {
  l.words[0] += o.bytes[2] + v[3] + w[1] + (long)x;
  return l;
}

MS double sum(int pairs, ...) {
  __builtin_ms_va_list list;
  __builtin_ms_va_start(list, pairs);
  double total = 0;
  while (pairs--) {
    total += __builtin_va_arg(list, double);
    total *= __builtin_va_arg(list, int);
  }
  __builtin_ms_va_end(list);
  return total;
}

MS double after_named(double a, long b, long c, long d, long e, ...) {
  __builtin_ms_va_list list;
  __builtin_ms_va_start(list, e);
  return a + b + c + d + e + __builtin_va_arg(list, double);
}

#define CALLS_BACK \
  _Alignas(64) volatile long aligned = n; \
  volatile char variable[n]; \
  variable[0] = 1; \
  back(); \
  return aligned + variable[0];
MS long ms_calls_back(long n, void (*back)(void)) { CALLS_BACK }
ALL long all_calls_back(long n, void (*back)(void)) { CALLS_BACK }

ALL double all_leaf(double x, long n) {
#ifdef __x86_64__
  asm volatile("xorps %%xmm1, %%xmm1; xorps %%xmm9, %%xmm9; xor %%esi, %%esi" : : : "xmm1", "xmm9", "rsi");
#else
  asm volatile("movi v8.2d, #0; movi v17.2d, #0; mov x9, #0" : : : "v8", "v17", "x9");
#endif
  return x * n + 1;
}

SWIFT struct four swift_four(long x, long *__attribute__((swift_context)) self) {
  return (struct four){x, *self, x + *self, x * *self};
}

SWIFT void swift_indirect(struct large *__attribute__((swift_indirect_result)) out, long x) { out->words[8] = x; }
#else
static void overwrite_registers(void) {
#ifdef __x86_64__
  asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; pcmpeqd %xmm\\n, %xmm\\n; .endr\n"
               ".irp r,rcx,rdx,rsi,rdi,r8,r9,r10; mov $-1, %\\r; .endr");
#else
  asm volatile(".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31; movi v\\n\\().16b, #1; .endr\n"
               ".irp n,8,9,10,11,12,13,14,15; mov v\\n\\().d[1], xzr; mov x\\n, #-1; .endr");
#endif
}

static volatile floats lanes = {1, 2, 3, 4};
static volatile long two = 2;

// Keeps many values in registers across a call, and tells whether all have survived.
#define EACH(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11)
#define LOAD(n) floats v##n = lanes; long w##n = two;
#define CHECK(n) && v##n[0] == 1 && v##n[3] == 4 && w##n == 2
#define SURVIVES(name, condition) \
  __attribute__((noinline)) static int name(void) { EACH(LOAD) return (condition) EACH(CHECK); }
SURVIVES(across_ms, ms_calls_back(two, overwrite_registers) == 3)
SURVIVES(across_all, all_calls_back(two, overwrite_registers) == 3)
SURVIVES(across_leaf, all_leaf(1.5, two) == 4)

int main(void) {
  if (mixed(1, 2, 3, 4, 5, 6) != 91) return 1;
  struct large l = {{100, [8] = 7}};
  struct large changed = copies((struct odd){{0, 0, 10}}, lanes, l, 20, lanes);
  if (changed.words[0] != 136 || changed.words[8] != 7 || l.words[0] != 100) return 2;
  if (sum(5, 1., 2, 1., 2, 1., 2, 1., 2, 1., 2) != 62 || sum(0) != 0) return 3;
  if (after_named(0.5, 1, 2, 3, 4, 0.25) != 10.75) return 4;
  if (!across_ms()) return 5;
  if (!across_all()) return 6;
  if (!across_leaf()) return 7;
  long self = 3;
  struct four four = swift_four(5, &self);
  if (four.a != 5 || four.b != 3 || four.c != 8 || four.d != 15) return 8;
  swift_indirect(&l, 9);
  if (l.words[8] != 9) return 9;
}
#endif
