// Statements that do more than add instructions where they stand.
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline)) static
#define CHECK(condition) if (!(condition)) return printf("line %d\n", __LINE__)
#ifdef __x86_64__
#define PICK(x86, arm) x86
#else
#define PICK(x86, arm) arm
#endif

#ifdef WITH_MODULE_ASSEMBLY
asm(PICK(".intel_syntax\nseven: mov eax, 7\nret", ".arch armv8-a\nseven: ldr x0, =7\nret"));
__attribute__((visibility("hidden"))) long seven(void);
#else
static long seven(void) { return 7; }
#endif

volatile long one = 1;

// Adds 100 out of line if `fast` is zero. Falling into that code would add it again.
#define SLOW_PATH(enter, leave) \
  PICK("test %1, %1; jz 2f", "cbz %1, 2f") "\n1:\n" enter "\n2: " \
  PICK("add $100, %0; cmp $1000, %0; jl 1b", "add %0, %0, 100; cmp %0, 1000; b.lt 1b") "\n" leave

APART long out_of_line(long fast) {
  long sum = 0;
  asm volatile(SLOW_PATH(".subsection 1", ".previous") : "+r"(sum) : "r"(fast) : "cc");
  asm volatile(SLOW_PATH(".subsection 2", ".subsection 0") : "+r"(sum) : "r"(fast) : "cc");
  asm volatile(SLOW_PATH(".pushsection .text.cold,\"ax\"", ".popsection") : "+r"(sum) : "r"(fast) : "cc");
  return sum;
}

APART const char *string(void) {
  const char *text;
  asm(".section .rodata.str1.1,\"aMS\",%%progbits,1\n.asciz \"first\"\n1: .asciz \"second\"\n.previous\n"
      PICK("lea 1b(%%rip), %0", "adrp %0, 1b; add %0, %0, :lo12:1b") : "=r"(text));
  return text;
}

APART long literal(void) {
  long value;
  asm(PICK("mov $0x123400005678, %0", "ldr %0, =0x123400005678") : "=r"(value));
  return value;
}

// The slot must hold the label's address, not that of the function or its section.
APART int label_in_table(void) {
  void *direct, *loaded;
  asm volatile("nop\nslotted%=:\n" PICK("lea slotted%=(%%rip), %0; pushq slotted%=@GOTPCREL(%%rip); pop %1",
                   "adr %0, slotted%=; adrp %1, :got:slotted%=; ldr %1, [%1, :got_lo12:slotted%=]")
               : "=r"(direct), "=r"(loaded));
  return direct == loaded;
}

// Modes, variables, macros and register names end with their statement.
APART long modes(void) {
  long first, second, third;
  asm volatile(".set k, 3\n.macro put to\n" PICK("mov $k, \\to", "mov \\to, k") "\n.endm\nput %0\n.purgem put" : "=r"(first));
  asm volatile(PICK(".code32\nnop", "own .req x9\n.arch armv8-a") :::);
  asm volatile(".set k, 4\n" PICK("mov $k, %0", "own .req %0\nmov own, k") : "=r"(second));
  asm volatile(PICK("mov $5, %0", "mov %0, 5") : "=r"(third));
  return 100 * first + 10 * second + third;
}

APART int aligned(void) {
  char *before, *after;
  asm volatile(PICK("lea 1f(%%rip), %0; lea 2f(%%rip), %1; jmp 2f", "adr %0, 1f; adr %1, 2f; b 2f")
               "\n.balign 64\n1: .long 9\n.org 1b + 16\n2:" : "=r"(before), "=r"(after));
  return (long)before % 64 == 0 && after - before == 16 && *(int *)before == 9;
}

// Unrolling copies the statement and its label.
APART long copied(void) {
  long count = 0;
  for (int i = 0; i < 2; i++)
    asm volatile(PICK("jmp over; ud2; over: inc %0", "b over; udf 0; over: add %0, %0, 1") : "+r"(count) :: "cc");
  return count;
}

extern char exported[], absent[];
char *volatile absent_address = absent;

APART int declared(void) {
  char *here;
  asm volatile(".weak absent");
  asm volatile("nop\n.globl exported\n.hidden exported\nexported: " PICK("lea exported(%%rip), %0", "adr %0, exported")
               : "=r"(here));
  char *volatile named = exported;
  return named == here && !absent_address;
}

#ifndef IN_MEMORY
extern const int __start_marks[], __stop_marks[];
#define MARK(n) asm volatile("1: nop\n.pushsection marks,\"a\"\n.balign 4\n.long 1b - ., " #n "\n.popsection")

APART int marked(void) {
  MARK(7);
  MARK(9);
  const int *marks = __start_marks;
  long distance = (char *)&marks[2] + marks[2] - ((char *)marks + marks[0]);
  return __stop_marks - marks == 4 && marks[1] == 7 && marks[3] == 9 && distance == PICK(1, 4);
}
#endif

int main(void) {
  CHECK(seven() == 7);
  CHECK(out_of_line(one) == 0 && out_of_line(one - 1) == 300);
  CHECK(!strcmp(string(), "second"));
  CHECK(literal() == 0x123400005678);
#if defined(__x86_64__) || !defined(FOR_GNU_TOOLS) // On AArch64 they lose a local label's offset.
  CHECK(label_in_table());
#endif
  CHECK(modes() == 345);
  CHECK(aligned());
  CHECK(declared());
  CHECK(copied() == 2);
#ifndef IN_MEMORY
  CHECK(marked());
#endif
  puts("done");
}
