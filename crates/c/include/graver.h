/* graver: an optimizing compiler back end. LLVM IR goes in; an object, or code to call, comes out.
 *
 * Errors. A function that can fail returns a graver_error, or null if it succeeds. The caller frees the error. A null
 * argument, a handle of another type and a spent module are errors. After a failure, an output handle is null.
 *
 * Ownership. The caller frees each handle that it is given, once, with the function for its type, which also takes null.
 * Handles may be freed in any order. graver copies the strings and the bytes that it is given. A string that it returns
 * belongs to the handle that it came from. Strings end in a zero, and are UTF-8.
 *
 * Threads. Any thread may use any handle. Threads may share one as a const argument; any other use needs it alone.
 *
 * This file is generated from the library's source, by cbindgen. */

#ifndef GRAVER_H
#define GRAVER_H

#include <stdbool.h>
#include <stddef.h>

/*
 What sort of thing went wrong. Later versions may add kinds.
 */
typedef enum graver_error_kind {
    /*
     The IR or an option is malformed, or this API was misused.
     */
    GRAVER_ERROR_KIND_INVALID = 1,
    /*
     The IR is valid, but graver can't compile it.
     */
    GRAVER_ERROR_KIND_UNSUPPORTED = 2,
    /*
     A symbol is missing, or is defined twice.
     */
    GRAVER_ERROR_KIND_LINK = 3,
    /*
     The operating system, or a program that graver needs, failed.
     */
    GRAVER_ERROR_KIND_SYSTEM = 4,
    /*
     A bug in graver.
     */
    GRAVER_ERROR_KIND_INTERNAL = 5,
} graver_error_kind;

/*
 Bytes that graver has made.
 */
typedef struct graver_buffer graver_buffer;

/*
 A module in memory. Its addresses are valid until it is freed.
 */
typedef struct graver_code graver_code;

/*
 Why a function failed.
 */
typedef struct graver_error graver_error;

/*
 Compiles modules into this process's memory, and links them.

 A name that a module only declares is looked for in the newest graver_code that has it, then among those of
 graver_jit_define, then by the resolver, and then in the process's shared libraries.
 */
typedef struct graver_jit graver_jit;

/*
 Functions and variables that are compiled together.

 A function that "spends" a module takes its contents, even if it then fails. The module can only be freed after that.
 */
typedef struct graver_module graver_module;

/*
 Settings for compiling, and the working memory that makes small compilations quick.
 */
typedef struct graver_options graver_options;

/*
 What a graver_error says. Later versions may add fields at the end.
 */
typedef struct graver_error_details {
    enum graver_error_kind kind;
    /*
     One line, without the place.
     */
    const char *message;
    /*
     As a compiler would print it, with the line of IR.
     */
    const char *text;
    /*
     The function of the module in which it went wrong, or null.
     */
    const char *function;
    /*
     The name of the module whose text has the fault, or null.
     */
    const char *file;
    /*
     Counted from 1, or 0 if the file is null.
     */
    size_t line;
    size_t column;
} graver_error_details;

/*
 Gives the address of a name, or null if it has none. It runs on the thread that is compiling, and must return.
 */
typedef const void *(*graver_resolver)(void *context, const char *name);

/*
 A function or a variable of a module.
 */
typedef struct graver_symbol {
    const char *name;
    /*
     It is a function or an alias of one, not a variable.
     */
    bool is_function;
    /*
     The module has its definition.
     */
    bool is_defined;
    /*
     Only its own module sees it.
     */
    bool is_internal;
} graver_symbol;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/*
 The library's version, such as "0.1.0". The string is static.
 */
const char *graver_version(void);

/*
 Compiles a module to a position-independent object. It spends the module.
 */
struct graver_error *graver_emit_object(const struct graver_options *options,
                                        struct graver_module *module,
                                        struct graver_buffer **object);

/*
 The bytes, which belong to the buffer. Null if it is no buffer.
 */
const void *graver_buffer_data(const struct graver_buffer *buffer);

/*
 Zero if it is no buffer.
 */
size_t graver_buffer_size(const struct graver_buffer *buffer);

void graver_buffer_free(struct graver_buffer *buffer);

/*
 The details, which belong to the error. Null if it is no error.
 */
const struct graver_error_details *graver_error_inspect(const struct graver_error *error);

void graver_error_free(struct graver_error *error);

/*
 Makes a JIT with a copy of the options. The resolver may be null. It may be called, with `context`, until the JIT
 and all its code are freed. With one, no declared function is taken for the C library's, so none is optimized away.
 */
struct graver_error *graver_jit_new(const struct graver_options *options,
                                    graver_resolver resolver,
                                    void *context,
                                    struct graver_jit **jit);

/*
 Gives the modules that are added from now on a function or a variable of the host's.
 */
struct graver_error *graver_jit_define(const struct graver_jit *jit, const char *name, const void *address);

/*
 Compiles and links a module, and spends it. None of its code runs.
 */
struct graver_error *graver_jit_add(const struct graver_jit *jit,
                                    struct graver_module *module,
                                    struct graver_code **code);

/*
 Compiles a module for graver_jit_load, in this process or a later one, and spends it.
 */
struct graver_error *graver_jit_precompile(const struct graver_jit *jit,
                                           struct graver_module *module,
                                           struct graver_buffer **stored);

/*
 Links stored code. It is an error if that is damaged, or is for another processor. Nobody may have forged it.
 */
struct graver_error *graver_jit_load(const struct graver_jit *jit,
                                     const void *bytes,
                                     size_t size,
                                     struct graver_code **code);

/*
 Its code stays until that is freed too.
 */
void graver_jit_free(struct graver_jit *jit);

/*
 Finds a function or a variable that the module defines, and that is neither internal nor thread-local.
 */
struct graver_error *graver_code_lookup(const struct graver_code *code, const char *name, void **address);

/*
 Runs the module's constructors, unless they have run. Its destructors will then run when it is freed.
 */
struct graver_error *graver_code_construct(const struct graver_code *code);

/*
 No call of the code may be under way. Its memory is released once no other code refers to it.
 */
void graver_code_free(struct graver_code *code);

/*
 Reads and verifies LLVM IR, as text or bitcode. Errors call it `name`.
 */
struct graver_error *graver_module_parse(const char *name,
                                         const void *bytes,
                                         size_t size,
                                         struct graver_module **module);

/*
 Makes a copy, which is quicker than reading the module again.
 */
struct graver_error *graver_module_clone(const struct graver_module *module, struct graver_module **copy);

/*
 Adds `other` to `module` by a linker's rules, so that functions can be inlined between them. It spends `other`, and
 if they can't be linked, `module` too.
 */
struct graver_error *graver_module_link(struct graver_module *module, struct graver_module *other);

/*
 Makes every definition internal but these, so that what they don't use is never compiled.
 */
struct graver_error *graver_module_export_only(struct graver_module *module, const char *const *names, size_t count);

/*
 Lists the named symbols. The array belongs to the module, and lasts until that is changed or freed.
 */
struct graver_error *graver_module_symbols(const struct graver_module *module,
                                           const struct graver_symbol **symbols,
                                           size_t *count);

void graver_module_free(struct graver_module *module);

/*
 The defaults: -O2, on the calling thread, for the baseline processor of the module's triple or else the host's.
 */
struct graver_options *graver_options_new(void);

/*
 Sets one of these. A wrong target, processor or feature is an error only when compiling.

   opt-level  "0", "1", "2", "3", "s" or "z"
   target     a triple, such as "aarch64-unknown-linux-gnu"
   cpu        such as "x86-64-v3" or "native"
   features   such as "+avx2,+bmi"
   threads    how many compile one module
   gdb        "true" to tell gdb of code in memory
   perf-map   "true" to list that code's functions in /tmp/perf-PID.map
   jitdump    the folder in which to describe that code for `perf inject --jit`
 */
struct graver_error *graver_options_set(struct graver_options *options, const char *name, const char *value);

void graver_options_free(struct graver_options *options);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GRAVER_H */
