// Prints what the rarer builtins give, to be compared with clang's build.
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static void rounding(void) {
  static const int modes[] = {FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
  for (int i = 0; i < 4; i++) {
    fesetround(modes[i]);
    printf("%d ", FLT_ROUNDS);
  }
  for (volatile int mode = 0; mode < 5; mode++) {
    volatile float one = 1, minus_three = -3, three = 3;
    __builtin_set_flt_rounds(mode == 4 ? 1 : mode);
    printf("%d %a %a\n", fegetround(), one / three, one / minus_three);
  }
}

static void *thread_pointer(void *unused) { return __builtin_thread_pointer(); }

// The ninth integer is the first on the stack on AArch64, and the seventh on x86-64.
__attribute__((noinline)) long first_on_stack(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
  long first = *(volatile long *)__builtin_dwarf_cfa();
  return a + b + c + d + e + f + g + h + i == 45 ? first : 0;
}

__attribute__((noinline)) long with_registers_saved(long value) {
  __builtin_unwind_init();
  return value + 1;
}

static void fixed_point(void) {
  static volatile _Accum accums[] = {0.0k, 1.5k, -2.25k, 0.001k, -0.37k, 200.0k};
  static volatile _Sat _Fract fracts[] = {-1.0r, -0.3r, 0.01r, 0.9r};
  static volatile _Sat unsigned long _Accum wides[] = {0.3ulk, 7.0ulk, 4000000000.0ulk};
#define SHOW(value) do { __auto_type it = (value); long bits = 0; memcpy(&bits, &it, sizeof it); printf("%lx ", bits); } while (0)
#define PAIRS(list) for (int i = 0; i < sizeof list / sizeof *list; i++) for (int j = 0; j < sizeof list / sizeof *list; j++)
  PAIRS(accums) { SHOW(accums[i] * accums[j]); if (j == 1 || j == 2 || j == 4) SHOW(accums[i] / accums[j]); }
  PAIRS(fracts) { SHOW(fracts[i] * fracts[j]); SHOW(fracts[i] / fracts[j]); }
  PAIRS(wides) { SHOW(wides[i] * wides[j]); SHOW(wides[i] / wides[j]); }
  puts("");
}

static void matrices(void) {
  static float in[20], out[20];
  volatile int stride = 4;
  for (int i = 0; i < 20; i++) in[i] = i * i % 7;
  __auto_type left = __builtin_matrix_column_major_load(in, 2, 3, stride);
  __auto_type right = __builtin_matrix_column_major_load(in + 1, 3, 4, 5);
  __builtin_matrix_column_major_store(__builtin_matrix_transpose(left * right), out, stride + 1);
  for (int i = 0; i < 20; i++) printf("%g ", out[i]);
}

int main(int count, char **arguments) {
  rounding();
  fixed_point();
  matrices();
  pthread_t thread;
  void *other;
  pthread_create(&thread, 0, thread_pointer, 0);
  pthread_join(thread, &other);
  printf("%d %d\n", thread_pointer(0) == other, thread_pointer(0) == __builtin_thread_pointer());
  volatile char local;
  printf("%d\n", (unsigned long)&local - (unsigned long)__builtin_stack_address() + 256 < 4096);
  printf("%d %ld\n", __builtin_readcyclecounter() != 0, with_registers_saved(1));
  // On AArch64, clang gives the frame pointer instead.
  long first = first_on_stack(1, 2, 3, 4, 5, 6, 7, 8, 9);
#ifdef __x86_64__
  return count > 1 && first != 7;
#else
  return count > 1 && first != 9;
#endif
}
