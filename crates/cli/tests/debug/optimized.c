struct pair { long first, second; };
volatile long sink;
char name[] = "label";

__attribute__((noinline)) void leaf(long value) {
    sink = value; // STOP
}

static void inlined(struct pair pair, const char *label) {
    long sum = pair.first + pair.second;
    leaf(sum);
    sink = pair.second + sum;
}

__attribute__((noinline)) void middle(long dead, long kept) {
    int constant = 42;
    long salvaged = kept * 3 + 1;
    int array[3] = {1, 2, 3};
    __asm__ volatile("" : : "r"(array) : "memory");
    inlined((struct pair){dead + 1, kept}, name);
    sink = kept;
}

int main(int argc, char **argv) {
    middle(10, argc + 4);
    return 0;
}

// (gdb) backtrace
// leaf (value=
// 16)
// inlined (pair=..., label=0x
// "label")
// middle (dead=
// 10, kept=
// 5)
// (gdb) up
// (gdb) print pair.second
// = 5
// (gdb) print sum
// = 16
// (gdb) up
// (gdb) print constant
// = 42
// (gdb) print salvaged
// = 16
// (gdb) print array
// = {1, 2, 3}
