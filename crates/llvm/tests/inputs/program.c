// What C front ends emit beyond the everyday: read by each version of clang, as text and as bitcode.
#include <emmintrin.h>
#include <stdarg.h>
#include <stdatomic.h>

typedef unsigned char byte;
enum colour { RED, GREEN = -2 };
struct node { struct node *next; const char *name; unsigned flag : 1, count : 9; union { float f; byte b[4]; }; };
struct large { long items[5]; };
_Thread_local int depth;
static struct node ring[2] = {{&ring[1], "one", 1, 2}, {ring, &"two"[1]}};
extern int printf(const char *, ...);

static inline int twice(int x) { return __builtin_expect(x > 0, 1) ? 2 * x : __builtin_clz(x | 1); }

long double sum(int count, ...) {
    va_list list;
    va_start(list, count);
    long double total = 0.1L;
    for (int i = 0; i < count; i++) total += va_arg(list, double);
    va_end(list);
    return total;
}

struct large fill(struct large from, _Complex double z, __int128 wide, enum colour colour) {
    char scratch[depth + 1];
    __builtin_memset(scratch, colour, sizeof scratch);
    if (__builtin_mul_overflow(from.items[0], twice(z * z), &from.items[1])) __builtin_trap();
    printf("%s %d\n", ring[wide % 2].name, ring->count + __builtin_isnan(__real__ z));
    return from;
}

int interpret(const byte *code, atomic_int *counter, __m128i lanes) {
    static void *const table[] = {&&add, &&stop};
    void *leave = &&done;
    goto *table[*code++];
add:
    atomic_fetch_add(counter, _mm_movemask_epi8(_mm_adds_epu8(lanes, lanes)));
    __asm__ volatile("" : "+r"(code) : "m"(depth) : "memory");
    goto *table[*code++];
stop:
    goto *leave;
done:
    return atomic_compare_exchange_strong(counter, &depth, 1);
}
