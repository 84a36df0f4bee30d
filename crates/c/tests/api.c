/* Every function of the header, used rightly and wrongly. It writes the object `answer.o`. */

#undef NDEBUG
#include <assert.h>
#include <graver.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static void ok(graver_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", graver_error_inspect(error)->text);
    }
    assert(!error);
}

static void fails(graver_error *error, graver_error_kind kind, const char *part) {
    const graver_error_details *details = graver_error_inspect(error);
    assert(details);
    if (details->kind != kind || !strstr(details->message, part)) {
        fprintf(stderr, "expected `%s`, not: %s\n", part, details->text);
        assert(0);
    }
    graver_error_free(error);
}

static graver_module *parse(const char *name, const char *text) {
    graver_module *module;
    ok(graver_module_parse(name, text, strlen(text), &module));
    return module;
}

static int call(const graver_code *code, const char *name) {
    void *address;
    int (*function)(void);
    ok(graver_code_lookup(code, name, &address));
    memcpy((void *)&function, (const void *)&address, sizeof function);
    return function();
}

static const char ANSWER[] = "define i32 @answer() { ret i32 42 }";

static void errors_have_places(void) {
    const char text[] = "define i32 @f() {\n  ret i32 %x\n}";
    graver_module *module = (graver_module *)text;
    graver_error *error = graver_module_parse("bad.ll", text, strlen(text), &module);
    const graver_error_details *details = graver_error_inspect(error);
    assert(!module && !strcmp(details->file, "bad.ll") && details->line == 2 && details->column == 11);
    assert(!strcmp(details->function, "f") && strstr(details->text, "ret i32 %x"));
    graver_error_free(error);
}

static void misuse_is_an_error(const graver_options *options, const graver_jit *jit) {
    const graver_error_kind invalid = GRAVER_ERROR_KIND_INVALID;
    graver_module *module = parse("a.ll", ANSWER), *other;
    graver_code *code;
    graver_buffer *buffer;
    fails(graver_module_parse(NULL, "", 0, &other), invalid, "null");
    fails(graver_module_parse("\xff", "", 0, &other), invalid, "UTF-8");
    fails(graver_module_parse("a", NULL, 1, &other), invalid, "null");
    fails(graver_module_parse("a", "", 0, NULL), invalid, "null");
    fails(graver_module_link(module, module), invalid, "itself");
    fails(graver_module_link(NULL, NULL), invalid, "null");
    fails(graver_module_export_only(module, NULL, 1), invalid, "null");
    fails(graver_jit_add((const graver_jit *)options, module, &code), invalid, "not a `graver_jit`");
    fails(graver_jit_define(jit, "f", NULL), invalid, "null");
    fails(graver_jit_load(jit, "rubbish", 7, &code), invalid, "");
    fails(graver_code_construct(NULL), invalid, "null");
    ok(graver_jit_add(jit, module, &code));
    fails(graver_emit_object(options, module, &buffer), invalid, "spent");
    fails(graver_module_clone(module, &other), invalid, "spent");
    assert(!graver_error_inspect(NULL) && !graver_buffer_data(NULL) && !graver_buffer_size(NULL));
    graver_buffer_free((graver_buffer *)code);
    graver_code_free(code);
    graver_code_free(NULL);
    graver_module_free(module);
}

static void modules_link(const graver_options *options) {
    graver_module *module = parse("a.ll", "@x = external global i32\ndeclare i32 @answer()\n"
                                          "define i32 @f() { %r = call i32 @answer()\n ret i32 %r }");
    graver_module *other = parse("b.ll", ANSWER), *copy;
    const char *exported[] = {"f"};
    const graver_symbol *symbols;
    size_t count;
    ok(graver_module_link(module, other));
    ok(graver_module_clone(module, &copy));
    ok(graver_module_export_only(module, exported, 1));
    ok(graver_module_symbols(module, &symbols, &count));
    assert(count == 3 && !strcmp(symbols[0].name, "x") && !symbols[0].is_function && !symbols[0].is_defined);
    assert(!strcmp(symbols[1].name, "answer") && symbols[1].is_defined && symbols[1].is_internal);

    graver_buffer *object;
    ok(graver_emit_object(options, module, &object));
    FILE *file = fopen("answer.o", "wb");
    assert(file);
    size_t written = fwrite(graver_buffer_data(object), graver_buffer_size(object), 1, file);
    fclose(file);
    assert(written == 1);
    graver_buffer_free(object);

    graver_module *rival = parse("c.ll", ANSWER);
    fails(graver_module_link(copy, rival), GRAVER_ERROR_KIND_LINK, "both `b.ll` and `c.ll`");
    graver_module_free(rival);
    graver_module_free(copy);
    graver_module_free(other);
    graver_module_free(module);
}

static const void *resolve(void *context, const char *name) { return strcmp(name, "resolved") ? NULL : context; }

static void names_are_found(const graver_options *options) {
    int defined = 40, resolved = 2;
    graver_jit *jit;
    graver_code *code;
    graver_buffer *stored;
    void *address;
    ok(graver_jit_new(options, resolve, &resolved, &jit));
    graver_module *module = parse("a.ll", "@defined = external global i32\n@resolved = external global i32\n"
                                          "define i32 @f() { %a = load i32, ptr @defined\n"
                                          "%b = load i32, ptr @resolved\n%r = add i32 %a, %b\nret i32 %r }");
    ok(graver_jit_precompile(jit, module, &stored));
    const void *bytes = graver_buffer_data(stored);
    fails(graver_jit_load(jit, bytes, graver_buffer_size(stored), &code), GRAVER_ERROR_KIND_LINK, "defined");
    ok(graver_jit_define(jit, "defined", &defined));
    ok(graver_jit_load(jit, bytes, graver_buffer_size(stored), &code));
    graver_buffer_free(stored);
    graver_jit_free(jit);
    ok(graver_code_construct(code));
    assert(call(code, "f") == 42);
    fails(graver_code_lookup(code, "g", &address), GRAVER_ERROR_KIND_LINK, "`g`");
    graver_code_free(code);
    graver_module_free(module);
}

static void *add_some(void *jit) {
    for (int round = 0; round < 5; round++) {
        graver_module *module = parse("a.ll", ANSWER);
        graver_code *code;
        ok(graver_jit_add(jit, module, &code));
        assert(call(code, "answer") == 42);
        graver_code_free(code);
        graver_module_free(module);
    }
    return NULL;
}

int main(void) {
    graver_options *options = graver_options_new();
    graver_jit *jit;
    assert(strchr(graver_version(), '.'));
    fails(graver_options_set(options, "opt-level", "9"), GRAVER_ERROR_KIND_INVALID, "`9`");
    fails(graver_options_set(options, "speed", "1"), GRAVER_ERROR_KIND_INVALID, "no option");
    ok(graver_options_set(options, "opt-level", "3"));
    ok(graver_options_set(options, "gdb", "true"));
    ok(graver_jit_new(options, NULL, NULL, &jit));

    errors_have_places();
    misuse_is_an_error(options, jit);
    modules_link(options);
    names_are_found(options);
    pthread_t thread;
    int status = pthread_create(&thread, NULL, add_some, jit);
    assert(status == 0);
    add_some(jit);
    pthread_join(thread, NULL);

    graver_jit_free(jit);
    graver_options_free(options);
    return 0;
}
