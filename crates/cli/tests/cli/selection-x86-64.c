void g(int), h(int);
_Noreturn void fail(void);

//= mov ret
long scaled_index(long *p, long i) { return p[i + 3]; }
//= lea ret
long three_way_sum(long a, long b) { return a + b * 4 + 7; }
//= lea ret
int times_nine(int a) { return a * 9; }
//= addsd ret
double folded_load(double a, double *p) { return a + *p; }
//= add ret
void update_in_place(int *p, int a) { *p += a; }
//= mov ret
void store_constant(short *p) { *p = 5; }
//= movsx ret
long widening_load(signed char *p) { return *p; }
//= lea ret
unsigned long free_extension(unsigned a, unsigned b) { return a + b; }
//= cmp cmovge mov ret
int smaller(int a, int b) { return a < b ? a : b; }
//= minsd ret
double smaller_float(double a, double b) { return a < b ? a : b; }
//= rol mov ret
unsigned rotate(unsigned a) { return a << 5 | a >> 27; }
//= mov bswap ret
unsigned big_endian(unsigned char *p) { return p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3]; }
//= mov mov mov or shr jne xor div jmp cqo idiv mov mov ret
void one_division(long a, long b, long *out) { out[0] = a / b; out[1] = a % b; }
//= test je mov jmp ret
void bit_in_memory(int *p) { if (*p & 8) g(1); }
//= add jo mov ret push call ud2
int checked_sum(int a, int b) { int c; if (__builtin_add_overflow(a, b, &c)) fail(); return c; }
//= inc jmp
void sibling_call(int a) { g(a + 1); }
//= test je push mov call mov add jmp ret
void early_exit_without_a_frame(int a) { if (a) { g(a); h(a); } }
//= movups mov movups mov ret
void small_copy(char *a, char *b) { __builtin_memcpy(a, b, 24); }
//= lock add ret
void count(_Atomic int *p) { ++*p; }
