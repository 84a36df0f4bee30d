// Each case is true if the optimizer has respected lifetimes, poison, types and `setjmp`. Those that fail are printed.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) || puts(#condition))

static volatile int zero;
static jmp_buf back;

APART static void jump_if(int condition) {
    if (condition) longjmp(back, 1);
}

// Lifetimes. The two arrays of each function share a slot.

APART static int store_in_next_lifetime(int at) {
    int carried = 10;
    for (int turn = 0; turn < 2; turn++) {
        {
            int first[8];
            first[at] = carried;
            first[zero]++;
            carried = first[at];
        }
        {
            int second[8] = {0};
            second[zero] = 1;
            zero = second[zero] - 1;
        }
    }
    return carried;
}

APART static int store_that_never_runs(int count, int limit, int step) {
    int *stale;
    {
        int first[8] = {0};
        first[step] = 1;
        zero = first[zero];
        stale = first;
    }
    int second[8] = {0};
    for (int i = 0; i < count; i++) {
        second[i * step & 7]++;
        if (i > limit) *stale += i;
    }
    return second[zero];
}

// Types.

APART static float store_of_other_type_never_runs(int count, const int *flags) {
    union { int whole; float parts[8]; } either;
    int *whole = &either.whole;
    float *parts = either.parts;
    for (int i = 0; i < 8; i++) parts[i] = 0;
    for (int i = 0; i < count; i++) {
        if (flags[i]) *whole += i;
        else parts[i & 7] = 0.5f + i;
    }
    return parts[zero];
}

APART void restore_type(int *as_int, float *as_float) {
    int saved = *as_int;
    *as_float = 1;
    *as_int = saved;
}

// Poison lanes.

typedef short shorts __attribute__((vector_size(8)));
typedef int ints __attribute__((vector_size(8), may_alias));
#define HALF_DEFINED __builtin_shufflevector((shorts){1, 2, 3, 4}, (shorts){0}, 3, 2, 1, -1)

APART int byte_of_stored_vector(shorts *room) {
    *room = HALF_DEFINED;
    return ((unsigned char *)room)[2];
}

APART int byte_of_copied_vector(shorts *room, unsigned char *restrict copy) {
    *room = HALF_DEFINED;
    memcpy(copy, room, 8);
    return copy[2];
}

APART static int unaligned_part_of_variable(void) {
    shorts vector = HALF_DEFINED;
    short part;
    memcpy(&part, (char *)&vector + 1, 2);
    return part;
}

APART int lane_beside_wider_store(int value) {
    shorts vector = HALF_DEFINED;
    *(int __attribute__((may_alias)) *)&vector = value;
    return vector[2];
}

// Calls that return twice.

APART static int heap_after_jump(void) {
    int *stage = malloc(sizeof *stage);
    *stage = 1;
    if (setjmp(back)) return *stage;
    *stage = 2;
    jump_if(1);
    return 0;
}

APART int restricted_after_jump(int *restrict stage) {
    *stage = 1;
    if (setjmp(back)) return *stage;
    *stage = 2;
    jump_if(1);
    return 0;
}

struct record { long fields[10]; };

APART static struct record half_made(void) {
    struct record made;
    for (int i = 0; i < 10; i++) {
        made.fields[i] = 50 + i;
        jump_if(i == 3 + zero);
    }
    return made;
}

APART static long unassigned_after_jump(void) {
    struct record kept = {{7}};
    if (!setjmp(back)) kept = half_made();
    return kept.fields[zero];
}

// Puts all values in the frame, which `longjmp` does not restore.
#define SPILL() __asm__ volatile("" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", \
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15")

APART static int copy_of_counter_after_jump(int when) {
    int saved;
    for (int i = 0;; i += 1 + zero) {
        if (i + zero == when) {
            saved = i;
            SPILL();
            if (setjmp(back)) return saved;
        }
        jump_if(i == when + 3);
        SPILL();
    }
}

// Invariants in narrow lanes.

#define CLAMP(name, element, bound) \
    APART void name(element *values, int count, bound least) { \
        for (int i = 0; i < count; i++) values[i] = values[i] > least ? values[i] : least; \
    }
CLAMP(raise_to_unsigned_byte, short, unsigned char)
CLAMP(raise_to_signed_byte, short, signed char)
CLAMP(raise_to_unsigned_short, int, unsigned short)

int main(void) {
    static int flags[8], words[64];
    static short halves[64];
    shorts room;
    unsigned char copy[8];
    int stage;
    int *allocated = calloc(1, sizeof(int));
    void *volatile hidden = allocated;

    CHECK(store_in_next_lifetime(zero) == 12);
    CHECK(store_that_never_runs(24 + zero, 99 + zero, 1 + zero) == 3);
    CHECK(store_of_other_type_never_runs(8 + zero, flags + zero) == 0.5f);
    restore_type(allocated, hidden);
    CHECK(*allocated == 0);
    CHECK(byte_of_stored_vector(&room) == 3);
    CHECK(byte_of_copied_vector(&room, copy) == 3);
    CHECK(unaligned_part_of_variable() == 0x300);
    CHECK(lane_beside_wider_store(zero) == 2);
    CHECK(heap_after_jump() == 2);
    CHECK(restricted_after_jump(&stage) == 2);
    CHECK(unassigned_after_jump() == 7);
    CHECK(copy_of_counter_after_jump(2 + zero) == 2);
    raise_to_signed_byte(halves, 64, -100);
    CHECK(halves[0] == 0);
    raise_to_unsigned_byte(halves, 64, 250);
    CHECK(halves[0] == 250);
    raise_to_unsigned_short(words, 64, 60000);
    CHECK(words[0] == 60000);
}
