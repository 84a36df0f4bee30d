// Assembly that takes a hand in its function's frame. The exit status is the number of the first check that fails.

#include <unwind.h>

#define APART __attribute__((noinline))

static volatile long one = 1;
static int depth;

static _Unwind_Reason_Code count(struct _Unwind_Context *context, void *unused) {
  depth++;
  return _URC_NO_REASON;
}

APART __attribute__((used)) void measure_depth(void) {
  depth = 0;
  _Unwind_Backtrace(count, 0);
}

APART static void plain_caller(void) {
  measure_depth();
  asm volatile("");
}

#ifdef __x86_64__
#define CALL_CLOBBERS "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory"
register unsigned long stack_pointer asm("rsp");

__attribute__((naked)) static long difference(long a, long b) { asm("mov %rdi, %rax; sub %rsi, %rax; ret"); }

__attribute__((naked)) static void naked_caller(void) {
  asm("push %rbx; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %rbx, 0");
  asm("call measure_depth; pop %rbx; .cfi_adjust_cfa_offset -8; .cfi_restore %rbx; ret");
}

APART static void outermost(void) {
  asm volatile(".cfi_remember_state; .cfi_undefined %%rip; call measure_depth; .cfi_restore_state" : : : CALL_CLOBBERS);
  plain_caller();
  asm volatile(".cfi_undefined %%rip; call measure_depth; .cfi_restore %%rip" : : : CALL_CLOBBERS);
}

#define TAKE_FIRST_BASES(p, q) asm volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d" : : "r"(p), "r"(q) : "rbx", "r12", "memory")

// There are registers for only some of the operands.
APART static long crowded(long a, long b, long c, long d, long e) {
  asm("mov %1, %%rax; add %2, %%rax; add %3, %%rax; add %4, %%rax; add %%rax, %0"
      : "+&rm"(e) : "g"(a), "rm"(b), "g"(c), "rm"(d)
      : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "cc");
  return e;
}
#else
#define CALL_CLOBBERS "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", \
                      "x15", "x16", "x17", "x18", "x30", "memory"
register unsigned long stack_pointer asm("sp");

__attribute__((naked)) static long difference(long a, long b) { asm("sub x0, x0, x1; ret"); }

__attribute__((naked)) static void naked_caller(void) {
  asm("str x30, [sp, #-16]!; .cfi_adjust_cfa_offset 16; .cfi_rel_offset x30, 0");
  asm("bl measure_depth; ldr x30, [sp], #16; .cfi_adjust_cfa_offset -16; .cfi_restore x30; ret");
}

APART static void outermost(void) {
  asm volatile(".cfi_remember_state; .cfi_undefined x30; bl measure_depth; .cfi_restore_state" : : : CALL_CLOBBERS);
}

#define TAKE_FIRST_BASES(p, q) asm volatile("mov x19, #0; mov x20, #0" : : "r"(p), "r"(q) : "x19", "x20", "memory")
#endif

// Its frame needs a base register.
APART static long with_base(long n) {
  _Alignas(64) long aligned[8];
  long variable[n];
  aligned[0] = 3;
  variable[0] = 4;
  TAKE_FIRST_BASES(aligned, variable);
  return aligned[0] + variable[0];
}

int main(void) {
  if (difference(10, 3) != 7) return 1;
  plain_caller();
  int usual = depth;
  naked_caller();
  if (depth != usual) return 2;
  outermost();
  if (depth >= usual) return 3;
  volatile char local;
  if ((unsigned long)&local - stack_pointer + 128 > 1024) return 4;
#ifndef BY_CLANG
  if (with_base(one) != 7) return 5;
#endif
#ifdef __x86_64__
  if (crowded(one, one + 1, one + 2, one + 3, one + 4) != 15) return 6;
#else
  if (__builtin_arm_rsr64("tpidr_el0") != __builtin_arm_rsr64("3:3:13:0:2")) return 6;
  __builtin_arm_wsr64("fpsr", 1);
  if (__builtin_arm_rsr("fpsr") != 1) return 7;
#endif
}
