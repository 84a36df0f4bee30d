typedef unsigned long u64;
typedef int ints __attribute__((vector_size(16)));
typedef short shorts __attribute__((vector_size(8)));
struct pair { long first; char *second; };
void other(void);

//= and ret
u64 logical_immediate(u64 x) { return x & 0x00ff00ff00ff00ff; }
//= add ret
long shifted_immediate(long x) { return x + 0x123000; }
//= mov movk ret
u64 two_chunks(void) { return 0x1234ffffffff5678; }
//= eor ret
u64 shifted_operand(u64 x, u64 y) { return x ^ y >> 7; }
//= add ret
long extended_operand(long x, int y) { return x + 4L * y; }
//= bic ret
u64 inverted_operand(u64 x, u64 y) { return x & ~y; }
//= ubfx ret
unsigned field(unsigned x) { return x >> 5 & 63; }
//= bfi ret
unsigned insertion(unsigned x, unsigned y) { return x & ~0xff0u | (y & 0xff) << 4; }
//= madd ret
long product_and_sum(long x, long y, long z) { return x * y + z; }
//= smull ret
long long_product(int x, int y) { return (long)x * y; }
//= cmp csel ret
long choice(long a, long b, long x, long y) { return a < b ? x : y; }
//= cmp cinc ret
long count(long a, long b, long n) { return n + (a == b); }
//= cmp ccmp cset ret
int both(int a, int b, int c) { return (a < b) & (c == 3); }
//= cbz b ret
void if_any(long x) { if (__builtin_expect(x != 0, 1)) other(); }
//= tbz b ret
void if_bit(long x) { if (__builtin_expect((x & 64) != 0, 1)) other(); }
//= ldrsh ret
long indexed(short *p, int i) { return p[i]; }
//= ldur ret
long below(long *p) { return p[-1]; }
//= str ret
long *stepping(long *p, long x) { *p++ = x; return p; }
//= ldp add ret
char *load_pair(struct pair *p) { return p->second + p->first; }
//= stp ret
void store_pair(struct pair *p, char *text) { p->second = text, p->first = 0; }
//= fmsub ret
double fused(double x, double y, double z) { return z - x * y; }
//= fcvtms ret
long floored(double x) { return __builtin_floor(x); }
//= smlal ret
ints accumulated(ints sum, shorts a, shorts b) { return sum + __builtin_convertvector(a, ints) * __builtin_convertvector(b, ints); }
//= zip1 ret
ints interleaved(ints a, ints b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); }
//= isb dmb yield ret
void barriers(void) { __builtin_arm_isb(15), __builtin_arm_dmb(11), __builtin_arm_yield(); }
