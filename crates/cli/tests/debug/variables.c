#include <stdint.h>

enum colour { RED, GREEN = -3 };
typedef struct node {
    struct node *next;
    unsigned low : 3, high : 9;
    union { float real; int32_t whole; };
    enum colour colour;
} node;
struct big { long words[2][2]; };

const char *greeting = "hello";
_Thread_local short per_thread = 11;

static inline __attribute__((always_inline)) int scaled(int factor) {
    int product = factor * 3;
    return product; // STOP
}

static int visit(node *list, struct big copy, double weight, int (*callback)(const char *, ...)) {
    static int calls = 40;
    _Alignas(64) char aligned[4] = "abc";
    char dynamic[list->low];
    int shadowed = 1;
    calls += dynamic[0] = 1;
    {
        int shadowed = 2;
        return scaled(shadowed + copy.words[0][0]) + aligned[0] + per_thread;
    }
}

int main(void) {
    node last = {0, 1, 2, {.whole = 0}, RED}, first = {&last, 5, 300, {1.5f}, GREEN};
    return !visit(&first, (struct big){{{1, 2}, {3, 4}}}, 0.25, 0);
}

// (gdb) info locals
// product = 9
// (gdb) up
// visit (list=0x
// copy=..., weight=0.25, callback=0x0) at
// (gdb) print *list
// low = 5, high = 300, {real = 1.5, whole = 1069547520}, colour = GREEN}
// (gdb) print list->next->colour
// = RED
// (gdb) print copy
// {words = {{1, 2}, {3, 4}}}
// (gdb) info locals
// shadowed = 2
// aligned = "abc"
// shadowed = 1
// calls = 41
// (gdb) print dynamic[0] + sizeof dynamic
// = 6
// (gdb) whatis callback
// int (*)(const char *, ...)
// (gdb) print greeting
// "hello"
// (gdb) print per_thread
// = 11
// (gdb) up
// (gdb) print first.high
// = 300
