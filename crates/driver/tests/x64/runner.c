// Reads a function's name, a size and that many bytes, calls the function on the bytes, and writes them back.
#include <dlfcn.h>
#include <stdio.h>

static _Alignas(64) unsigned char buffer[1 << 16];

int main(void) {
    char name[64];
    size_t size;
    while (scanf("%63s %zu", name, &size) == 2 && getchar() == '\n' && size <= sizeof buffer) {
        void (*function)(unsigned char *) = dlsym(RTLD_DEFAULT, name);
        if (!function || fread(buffer, 1, size, stdin) != size) return 1;
        function(buffer);
        fwrite(buffer, 1, size, stdout);
        fflush(stdout);
    }
}
