// With the argument N, writes N bytes to an object of 8 in the way that the second argument names.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char text[] = "0123456789abcdef";

static void fill(char *p, size_t count) { memset(p, 1, count); }

int main(int three, char **args) {
    size_t count = atoi(args[1]);
    char small[8], tiny[4], array[three + 5], *p;
    switch (args[2][0]) {
    case 'h': memcpy(p = malloc(8), text, count); break;
    case 'i': fill(p = calloc(2, 4), count); break;
    case 's': strcpy(p = three > 3 ? tiny : small, text + sizeof text - count); break;
    case 'd': memmove(p = malloc(three + 5), text, count); break;
    case 'v': p = array; snprintf(p, count, "%s", text); break;
    case 'o': memcpy(p = (char *)malloc(11) + three, text, count); break;
    default: return 2;
    }
    return fwrite(p, 1, 1, stdout) != 1;
}
