/* Builds a function with LLVM's library, and has graver compile its bitcode in the same process. */

#include <graver.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <string.h>

int main(void) {
    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef built = LLVMModuleCreateWithNameInContext("built", context);
    LLVMTypeRef i32 = LLVMInt32TypeInContext(context);
    LLVMValueRef function = LLVMAddFunction(built, "f", LLVMFunctionType(i32, NULL, 0, 0));
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, ""));
    LLVMBuildRet(builder, LLVMConstInt(i32, 42, 0));
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(built);

    graver_options *options = graver_options_new();
    graver_module *module;
    graver_jit *jit;
    graver_code *code;
    void *address;
    if (graver_module_parse("built", LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode), &module) ||
        graver_options_set(options, "gdb", "true") || graver_jit_new(options, NULL, NULL, &jit) ||
        graver_jit_add(jit, module, &code) || graver_code_lookup(code, "f", &address)) {
        return 1;
    }
    int (*f)(void);
    memcpy((void *)&f, (const void *)&address, sizeof f);
    return f() != 42;
}
