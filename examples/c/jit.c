/* Compiles a file of LLVM IR in memory, and exits with what its `main` returns.
 *
 *     cc jit.c $(pkg-config --cflags --libs graver) -o jit && ./jit program.ll arguments...
 */

#include <graver.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(graver_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", graver_error_inspect(error)->text);
        graver_error_free(error);
        exit(EXIT_FAILURE);
    }
}

static graver_module *read_module(const char *path) {
    FILE *file = fopen(path, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    char *bytes = size >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size + 1) : NULL;
    if (!bytes || fread(bytes, 1, (size_t)size, file) != (size_t)size) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    fclose(file);
    graver_module *module;
    graver_error *error = graver_module_parse(path, bytes, (size_t)size, &module);
    free(bytes);
    check(error);
    return module;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "usage: %s FILE [ARGUMENT...]\n", argv[0]);
        return EXIT_FAILURE;
    }
    graver_module *module = read_module(argv[1]);
    graver_options *options = graver_options_new();
    graver_jit *jit;
    graver_code *code;
    void *address;
    check(graver_options_set(options, "cpu", "native"));
    check(graver_jit_new(options, NULL, NULL, &jit));
    check(graver_jit_add(jit, module, &code));
    check(graver_code_lookup(code, "main", &address));
    check(graver_code_construct(code));

    int (*program)(int, char **);
    memcpy((void *)&program, (const void *)&address, sizeof program);
    int status = program(argc - 1, argv + 1);

    graver_code_free(code);
    graver_jit_free(jit);
    graver_options_free(options);
    graver_module_free(module);
    return status;
}
