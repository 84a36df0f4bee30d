// Each function works on a buffer of random bytes, and must leave it as LLVM's code does.
#include <immintrin.h>

#define EACH(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18) X(19) \
    X(20) X(21) X(22) X(23) X(24) X(25)
#define LOAD(n) T v##n = p[n];
#define STEP(n) v##n = step(v##n, last, n), last = v##n;
#define STORE(n) p[n] = v##n;

// 26 values of one type live through a loop.
#define PRESSURE(name, type, expression) \
    static inline type step_##name(type a, type b, int n) { return expression; } \
    void name(char *buffer) { \
        typedef type T; \
        T (*const step)(T, T, int) = step_##name; \
        T *p = (T *)buffer, last = p[26]; \
        EACH(LOAD) \
        for (int round = buffer[0] & 7; round >= 0; round--) { EACH(STEP) } \
        EACH(STORE) \
    }

typedef int Pair __attribute__((vector_size(8)));
static const int table[64] = {3, 1, 4, 1, 5, 9, 2, 6};

__attribute__((noinline)) static __m256i mix(__m256i a, __m256i b) { return _mm256_sub_epi16(a, b); }

static inline __m128i with_assembly(__m128i a, __m128i b, int n) {
    if (n % 8 == 0) __asm__("vpcmpgtb %1, %0, %0" : "+x"(a) : "x"(b));
    if (n % 8 == 1) __asm__("vpaddw %1, %0, %0" : "+v"(a) : "v"(b));
    if (n % 8 == 2) __asm__ volatile("vpxord %%xmm17, %%xmm17, %%xmm17" : : : "xmm17");
    register __m128i unread __asm__("xmm18");
    if (n % 8 == 3) __asm__ volatile("vpxord %%xmm18, %%xmm18, %%xmm18" : "=v"(unread));
    return _mm_add_epi8(a, b);
}

PRESSURE(unspilled_64, __m512i, _mm512_ternarylogic_epi32(_mm512_rol_epi32(a, 7), b, _mm512_add_epi64(a, b), 0x96))
PRESSURE(unspilled_32, __m256i, _mm256_xor_si256(_mm256_srli_epi64(a, 3), _mm256_shuffle_epi8(b, a)) + a)
PRESSURE(unspilled_16, __m128i, n % 5 ? _mm_aesenc_si128(a, b) : _mm_sign_epi8(_mm_add_epi8(a, b), b))
PRESSURE(short_vectors, Pair, (a ^ b) + (a >> 3))
PRESSURE(without_evex, __m256i, n % 2 ? _mm256_blendv_epi8(a, b, _mm256_hadd_epi16(a, b)) : ~a + b)
PRESSURE(gathers, __m512i, a + _mm512_i32gather_epi32(_mm512_srli_epi32(b, 29), table, 4))
PRESSURE(masked, __m512i, _mm512_mask_sub_epi8(a, _mm512_cmplt_epi8_mask(a, b), b, _mm512_set1_epi8(n)))
PRESSURE(calls, __m256i, n == 9 ? mix(a, b) : a + b)
PRESSURE(assembly, __m128i, with_assembly(a, b, n))

// Calls that differ only in an immediate must not be merged.
void immediates(char *buffer) {
    __m128i *p = (__m128i *)buffer, a = p[1];
    for (int i = 0; i < 16; i++) {
        if (buffer[i] & 1) a = _mm_clmulepi64_si128(a, p[2], 0);
        else a = _mm_clmulepi64_si128(a, p[2], 17);
    }
    p[3] = a;
}

// An intrinsic reads what was stored before it, and a load sees what it stored.
void memory(char *buffer) {
    int local[16] = {0}, *p = (int *)buffer;
    __m512i *vectors = (__m512i *)buffer;
    for (int i = 0; i < 4; i++) {
        __m512i indices = _mm512_srli_epi32(vectors[1], 28);
        local[i] = p[i];
        vectors[2 + i] = _mm512_i32gather_epi32(indices, local, 4);
        _mm512_i32scatter_epi32(local, indices, vectors[6], 4);
        p[i] = local[i];
    }
}

// A product of complex halves may not overwrite a factor. It is only compiled.
__attribute__((target("avx512fp16"))) __m128h square(__m128h a) { return _mm_fmadd_pch(a, a, a); }
