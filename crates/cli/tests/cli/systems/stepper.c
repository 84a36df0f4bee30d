// Runs `subject` one instruction at a time, and has Windows' unwinder find its caller's registers from each.
#include <stdio.h>
#include <string.h>
#include <windows.h>

double subject(int rounds);

enum { TRAP_FLAG = 0x100, SAVED_VECTOR_BYTES = 10 * 16 };

#define EACH_SAVED(apply) apply(Rbx) apply(Rbp) apply(Rsi) apply(Rdi) apply(R12) apply(R13) apply(R14) apply(R15)

static CONTEXT original, marked;
static int steps, faults;

static void copy_saved(CONTEXT *to, const CONTEXT *from) {
#define COPY(name) to->name = from->name;
    EACH_SAVED(COPY)
    memcpy(&to->Xmm6, &from->Xmm6, SAVED_VECTOR_BYTES);
}

static void mark(CONTEXT *context) {
    original = *context;
    for (size_t i = 0; i < sizeof marked; i++) ((unsigned char *)&marked)[i] = i * 7 + i / 256;
    copy_saved(context, &marked);
}

static int unwinds(CONTEXT context) {
    for (int frames = 0; context.Rsp <= original.Rsp && frames < 100; frames++) {
        DWORD64 base, frame;
        void *data;
        RUNTIME_FUNCTION *entry = RtlLookupFunctionEntry(context.Rip, &base, NULL);
        if (entry) {
            RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, entry, &context, &data, &frame, NULL);
        } else {
            memcpy(&context.Rip, (const void *)context.Rsp, 8);
            context.Rsp += 8;
        }
    }
#define IS_MARKED(name) &&context.name == marked.name
    return context.Rsp == original.Rsp + 8 && memcmp(&context.Rip, (const void *)original.Rsp, 8) == 0 EACH_SAVED(IS_MARKED) &&
           memcmp((char *)&context.Xmm6, (char *)&marked.Xmm6, SAVED_VECTOR_BYTES) == 0;
}

static LONG on_step(EXCEPTION_POINTERS *exception) {
    CONTEXT *context = exception->ContextRecord;
    if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP) return EXCEPTION_CONTINUE_SEARCH;
    if (context->Rip == (DWORD64)subject) mark(context);
    if (original.Rsp && context->Rsp > original.Rsp) {
        copy_saved(context, &original);
        return EXCEPTION_CONTINUE_EXECUTION;
    }
    if (original.Rsp) {
        steps++;
        if (!unwinds(*context) && faults++ < 10) printf("lost at subject%+lld\n", context->Rip - (DWORD64)subject);
    }
    context->EFlags |= TRAP_FLAG;
    return EXCEPTION_CONTINUE_EXECUTION;
}

int main(void) {
    AddVectoredExceptionHandler(1, on_step);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    double result = subject(3);
    printf("%g, %s\n", result, steps > 1000 && !faults ? "found from every instruction" : "lost");
    return 0;
}
