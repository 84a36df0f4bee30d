// `asm goto`. The exit status is the number of the first check that fails.

#ifdef __x86_64__
#define JUMP "jmp "
#define JUMP_IF(value, number) "cmp $" #number ", " value "; je "
#define SET(output, number) "mov $" #number ", " output ";"
#define ALL_BUT_FEW "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13"
#else
#define JUMP "b "
#define JUMP_IF(value, number) "cmp " value ", #" #number "; b.eq "
#define SET(output, number) "mov " output ", #" #number ";"
#define ALL_BUT_FEW "x0", "x1", "x2", "x3", "x4", "x5", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26"
#endif
#define APART __attribute__((noinline))

static volatile long numbers[] = {0, 1, 2, 3};
static long total;

APART static void add(long amount) { total += amount; }

// The optimizer makes arithmetic of these branches.
static inline long is_one(long x) {
  asm goto(JUMP_IF("%0", 1) "%l1" : : "r"(x) : "cc" : yes);
  return 0;
yes:
  return 1;
}

APART static long three_ways(long x) {
  asm goto(JUMP_IF("%0", 1) "%l[one];" JUMP_IF("%0", 2) "%l[two]" : : "r"(x) : "cc" : one, two);
  add(100);
  return 10;
one:
  add(200);
  x = 5;
two:
  return 10 * x;
}

// Outputs hold on every edge, even those that must be spilled or stored.
APART static long outputs(long x) {
  long first, second = 5, in_memory;
  asm goto(SET("%0", 7) SET("%2", 9) JUMP_IF("%3", 1) "%l[out];" SET("%1", 6)
           : "=&r"(first), "+&r"(second), "=&r"(in_memory) : "r"(x) : "cc" : out);
  asm volatile("" : : "m"(in_memory) : ALL_BUT_FEW);
  return first + 10 * second + 100 * in_memory;
out:
  asm volatile("" : : : ALL_BUT_FEW);
  return -(first + 10 * second + 100 * in_memory);
}

APART static long flag_output(long x) {
  int is_equal;
#ifdef __x86_64__
  asm goto("cmp $2, %1; jge %l2" : "=@cce"(is_equal) : "r"(x) : : large);
#else
  asm goto("cmp %1, #2; b.ge %l2" : "=@cceq"(is_equal) : "r"(x) : : large);
#endif
  return is_equal;
large:
  return 10 + is_equal;
}

APART static long backwards(void) {
  long count = 0, sum = 0;
again:
  sum += ++count;
  asm goto(JUMP_IF("%0", 1) "%l1;" JUMP_IF("%0", 2) "%l1" : : "r"(count) : "cc" : again);
  return sum;
}

// Unrolling copies the statement.
APART static long copied(void) {
  long sum = 0;
  for (long i = 0; i < 4; i++)
    if (is_one(numbers[i])) add(sum += 10); else sum += i;
  return sum;
}

APART static long same_place(void) {
  asm goto(JUMP "%l1" : : : : first, second);
first:
second:
  return 3;
}

#ifndef IN_MEMORY
// As the kernel's static keys, which record their label for patching.
extern const int __start_keys[];
APART static long recorded(void) {
  asm goto("1: nop; .pushsection keys, \"aw\"; .balign 4; .long 1b - ., %l0 - .; .popsection" : : : : patched);
  return 1;
patched:
  add(1);
  return 2;
}

// The directive makes the statement stay text until the whole object is assembled.
APART static long in_place(long x) {
  asm goto(".ifndef never_defined;" JUMP_IF("%0", 1) "%l1; .endif" : : "r"(x) : "cc" : yes);
  return 4;
yes:
  add(1);
  return 5;
}
#endif

int main(void) {
  if (is_one(numbers[1]) + 2 * is_one(numbers[2]) != 1) return 1;
  if (three_ways(numbers[0]) != 10 || three_ways(numbers[1]) != 50 || three_ways(numbers[2]) != 20) return 2;
  if (total != 300) return 3;
  if (outputs(numbers[0]) != 967 || outputs(numbers[1]) != -957) return 4;
  if (flag_output(numbers[1]) != 0 || flag_output(numbers[2]) != 11 || flag_output(numbers[3]) != 10) return 5;
  if (backwards() != 6) return 6;
  if (copied() != 15) return 7;
  if (same_place() != 3) return 8;
#ifndef IN_MEMORY
  if (recorded() != 1) return 9;
  long distance = 4 + __start_keys[1] - __start_keys[0];
  if (distance == 0 || distance > 200 || distance < -200) return 10;
  if (in_place(numbers[0]) != 4 || in_place(numbers[1]) != 5) return 11;
#endif
}
