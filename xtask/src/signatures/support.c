#include <stdio.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/wait.h>
#include <unistd.h>
#endif

void call_all(void);

volatile long long kept_integers[] = {100, 101, 102, 103, 104, 105, 106, 107, 108, 109};
volatile double kept_doubles[] = {100, 101, 102, 103, 104, 105, 106, 107, 108, 109};

#ifdef _WIN32
void check(int is_wrong) {
    if (is_wrong) ExitThread(1);
}

static LONG on_crash(EXCEPTION_POINTERS *exception) { ExitThread(exception->ExceptionRecord->ExceptionCode); }

static DWORD start(void *caller) {
    ((void (*)(void))caller)();
    return 0;
}

// In a thread of its own, so that one signature's crash hides no other's.
void try_call(int number, void (*caller)(void)) {
    void *handler = AddVectoredExceptionHandler(1, on_crash);
    HANDLE thread = CreateThread(NULL, 0, start, (void *)caller, 0, NULL);
    DWORD status;
    WaitForSingleObject(thread, INFINITE);
    if (!GetExitCodeThread(thread, &status) || status != 0) printf("%d\n", number);
    RemoveVectoredExceptionHandler(handler);
}
#else
void check(int is_wrong) {
    if (is_wrong) _exit(1);
}

// In a process of its own, so that one signature's crash hides no other's.
void try_call(int number, void (*caller)(void)) {
    if (fork() == 0) {
        close(2);
        caller();
        _exit(0);
    }
    int status;
    if (wait(&status) < 0 || status != 0) printf("%d\n", number);
}
#endif

#define QUOTE(text) #text
#define EXPAND_AND_QUOTE(text) QUOTE(text)
#define SCRAMBLE EXPAND_AND_QUOTE(__USER_LABEL_PREFIX__) "scramble"

// Overwrites the registers that a C function may, so that a callee's failure to keep one shows.
__asm__(".text\n.p2align 2\n.globl " SCRAMBLE "\n" SCRAMBLE ":\n"
#ifdef _WIN32
        ".irp r, rax, rcx, rdx, r8, r9, r10, r11\nmov $-1, %\\r\n.endr\n"
        ".irp n, 0, 1, 2, 3, 4, 5\npcmpeqd %xmm\\n, %xmm\\n\n.endr\n"
#elif defined __x86_64__
        ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\nmov $-1, %\\r\n.endr\n"
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\npcmpeqd %xmm\\n, %xmm\\n\n.endr\n"
#else
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\nmov x\\n, -1\n.endr\n"
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23\nmovi v\\n\\().16b, 255\n.endr\n"
#endif
        "ret");

int main(void) {
    call_all();
    puts("done");
}
