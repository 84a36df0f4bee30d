// Prints, for each form of pointer, its name, the bytes that it truly has left, and the compiler's four answers: the
// upper and the lower limit, first static and then dynamic.
#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ANSWERS(p) __builtin_object_size(p, 0), __builtin_object_size(p, 2), \
    __builtin_dynamic_object_size(p, 0), __builtin_dynamic_object_size(p, 2)
#define SHOW(name, truth, p) printf("%s %zu %zu %zu %zu %zu\n", name, (size_t)(truth), ANSWERS(p))
#define FORM(name, truth, ...) \
    __attribute__((constructor)) static void name(void) { \
        int one = unknown; char *p; __VA_ARGS__; SHOW(#name, truth, p); \
    }

char global[40], other[24];
static char own[12];
__attribute__((weak)) char replaceable[20];
extern char second_name[40] __attribute__((alias("global")));
__thread char per_thread[28];
volatile int effect, unknown = 1;

__attribute__((alloc_size(2), noinline)) void *reserve(int tag, unsigned bytes) { return malloc(bytes); }
__attribute__((alloc_size(1, 2), noinline)) void *reserve_many(size_t count, size_t each) { return calloc(count, each); }
__attribute__((alloc_size(1))) void *(*volatile allocator)(size_t) = malloc;
static char *skip(char *p, int bytes) { return p + bytes; }
static char *obtain(size_t bytes) { return malloc(bytes); }

FORM(variable, 16, char a[16]; p = a)
FORM(variable_at_offset, 11, char a[16]; p = a + 5)
FORM(at_the_end, 0, char a[16]; p = a + 16)
FORM(past_the_end, 0, char a[16]; p = a; p += 20)
FORM(before_the_start, 0, char a[16]; p = a; p -= 2)
FORM(out_and_back, 12, char a[16]; p = a + 14; p -= 10)
FORM(unknown_offset, 15, char a[16]; p = a + one)
FORM(unknown_offset_back, 9, char a[16]; p = a + 8; p -= one)
FORM(unknown_offset_outside, 0, char a[16]; p = a - one)
FORM(chosen_offset, 12, char a[16]; p = a + (one > 0 ? 4 : 9))
FORM(neighbouring_offsets, 11, char a[16]; p = a + (one > 0 ? 5 : 4))
FORM(scaled_offset, 24, int a[8]; p = (char *)&a[one > 0 ? 2 : 6])
FORM(global_variable, 37, p = global + 3)
FORM(static_variable, 12, p = own)
FORM(weak_variable, 20, p = replaceable)
FORM(aliased_variable, 36, p = second_name + 4)
FORM(thread_variable, 28, p = per_thread)
FORM(literal, 6, p = "hello")
FORM(selected, 24, p = one > 1 ? global : other)
FORM(selected_then_moved, 20, p = one > 1 ? global : other; p += 4)
FORM(selected_alike, 24, p = one > 1 ? global + 16 : other)
FORM(selected_then_back, 30, p = one > 0 ? global + 20 : other + 12; p -= 10)
FORM(joined, 9, if (one > 0) { effect++; p = malloc(9); } else p = other)
FORM(switched, 24, switch (one) { case 0: p = global; break; case 1: p = other; break; case 2: p = own; break; default: p = global + 1; })
FORM(perhaps_null, 24, p = one > 0 ? other : 0)
FORM(walked, 37, p = global; for (int i = 0; i < 3 * one; i++) effect = *p++)
FORM(allocated, 33, p = malloc(33))
FORM(allocated_at_run_time, 8, p = malloc(one + 7))
FORM(allocated_either, 10, p = malloc(one > 0 ? 10 : 50))
FORM(allocated_and_moved, 5, p = malloc(one + 7); p += one + 2)
FORM(cleared, 21, p = calloc(3, 7))
FORM(cleared_at_run_time, 14, p = calloc(one + 1, 7))
FORM(reallocated, 70, p = realloc(malloc(4), 70))
FORM(reallocated_array, 15, p = reallocarray(0, 3 * one, 5))
FORM(aligned, 64, p = aligned_alloc(32, 64))
FORM(aligned_old, 48, p = memalign(16, 48))
FORM(aligned_posix, 96, void *q; if (posix_memalign(&q, 32, 96)) return; p = q)
FORM(duplicated, 4, p = strdup("abc"))
FORM(duplicated_in_part, 3, p = strndup("abcdef", 2))
FORM(own_allocator, 19, p = reserve(0, 19))
FORM(own_allocator_at_run_time, 6, p = reserve(0, one + 5))
FORM(own_allocator_of_arrays, 12, p = reserve_many(one + 2, 4))
FORM(allocator_by_pointer, 17, p = allocator(17))
FORM(variable_array, 20, int a[one + 4]; p = (char *)a)
FORM(variable_array_at_offset, 12, int a[one + 4]; p = (char *)&a[one + 1])
FORM(on_the_stack, 9, p = __builtin_alloca(one + 8))
FORM(on_the_stack_either, 8, p = __builtin_alloca(one > 0 ? 8 : 32))
FORM(through_inlining, 22, p = skip(obtain(25), 3))
FORM(through_memory, 40, struct { char *inner; } box = {global}, *at = &box; p = at->inner)
FORM(through_a_copy, 40, p = strcpy(global, (char *)&effect))
FORM(partly_used, 56, struct { long a, b[7]; } s; s.a = one; effect = s.a; p = (char *)s.b)

struct large { char bytes[48]; };
__attribute__((noinline)) void by_value(struct large copy) { char *p = copy.bytes + 8; SHOW("by_value", 40, p); }

int main(void) { by_value((struct large){0}); }
