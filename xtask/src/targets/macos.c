// Linked into each program for macOS: what Apple's libraries have and glibc lacks, or takes in another way.
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

double sin(double), cos(double), exp10(double);
float sinf(float), cosf(float), exp10f(float);
void *memset(void *, int, size_t);

const uintptr_t __stack_chk_guard = 0x595e9fbd94fda766;

void __bzero(void *start, size_t size) { memset(start, 0, size); }
double __exp10(double x) { return exp10(x); }
float __exp10f(float x) { return exp10f(x); }
_Complex double __sincos_stret(double x) { return __builtin_complex(sin(x), cos(x)); }
_Complex float __sincosf_stret(float x) { return __builtin_complex(sinf(x), cosf(x)); }

void memset_pattern16(unsigned char *start, const unsigned char *pattern, size_t size) {
    for (size_t i = 0; i < size; i++) start[i] = pattern[i % 16];
}

#ifdef __aarch64__
// Linux's `va_list`. With its offsets at zero, all arguments are on the stack, as Apple's are.
struct linux_list {
    va_list stack;
    void *tops[2];
    int offsets[2];
};

int vprintf(const char *, struct linux_list *);
int vfprintf(void *, const char *, struct linux_list *);
int vsprintf(char *, const char *, struct linux_list *);
int vsnprintf(char *, size_t, const char *, struct linux_list *);

#define FORWARD(function, ...)                  \
    struct linux_list list = {0};               \
    va_start(list.stack, format);               \
    int written = function(__VA_ARGS__, &list); \
    va_end(list.stack);                         \
    return written

int printf(const char *format, ...) { FORWARD(vprintf, format); }
int fprintf(void *file, const char *format, ...) { FORWARD(vfprintf, file, format); }
int sprintf(char *text, const char *format, ...) { FORWARD(vsprintf, text, format); }
int snprintf(char *text, size_t size, const char *format, ...) { FORWARD(vsnprintf, text, size, format); }
#endif
