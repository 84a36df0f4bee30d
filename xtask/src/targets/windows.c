// Linked into each program for Windows: as much of POSIX's mapping as the tests use to put data beside a hole.
#include <windows.h>

void *mmap(void *, size_t size, int, int, int, long long) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

int munmap(void *start, size_t size) { return VirtualFree(start, size, MEM_DECOMMIT) ? 0 : -1; }

// It can only take all access away.
int mprotect(void *start, size_t size, int access) { return access ? -1 : munmap(start, size); }
