volatile int sink;

static void store(int value) {
    sink = value; // STOP
}

static void twice(int value) {
    store(value * 2);
}

__attribute__((noinline)) void outer(int value) {
    sink = 0;
    twice(value + 1);
    sink = 1;
}

int main(int argc, char **argv) {
    outer(argc);
    return 0;
}

// (gdb) backtrace
// #0  store (
// inlined.c:4
// #1  twice (
// inlined.c:8
// #2  outer (
// inlined.c:13
// in main (
// inlined.c:18
// (gdb) info frame
// inlined into frame 1
// (gdb) print sink
// = 0
