// Runs a Mach-O executable on Linux: `loader PROGRAM ARGUMENT...`.
//
// It maps the segments, follows the chained fixups, binds each import to the loader's own libraries, and gives each
// thread its thread-local variables. Whatever else it meets ends the program with a message.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "loader: line %d: %s\n", __LINE__, #condition), exit(125)

// Where the program's header has been mapped, and the bytes from there to its end.
static char *image;
static size_t image_size;
static const uint32_t *unwind_info;
static const char *eh_frame;

#include "compact_unwind.h"

enum { HEADER_BYTES = 32, LC_SEGMENT_64 = 0x19, LC_MAIN = 0x28, LC_DYLD_EXPORTS_TRIE = 0x33 };
enum { LC_DYLD_CHAINED_FIXUPS = 0x34 };
enum { S_THREAD_LOCAL_REGULAR = 0x11, S_THREAD_LOCAL_ZEROFILL = 0x12, S_INIT_FUNC_OFFSETS = 0x16 };
enum { S_MOD_TERM_FUNC_POINTERS = 0xa, DYLD_CHAINED_PTR_64 = 2, NO_CHAIN = 0xffff };
// What lies below an executable's header.
static const uint64_t PAGE_ZERO = 1ULL << 32;

struct segment {
    uint32_t command, command_size;
    char name[16];
    uint64_t address, size, offset, file_size;
    uint32_t most_access, access, section_count, flags;
};

struct section {
    char name[16], segment[16];
    uint64_t address, size;
    uint32_t offset, align, relocations, relocation_count, flags, reserved[3];
};

struct fixups {
    uint32_t version, starts, imports, names, import_count, import_format, name_format;
};

struct chain_starts {
    uint32_t size;
    uint16_t page_size, format;
    uint64_t segment_offset;
    uint32_t greatest_pointer;
    uint16_t page_count, first[];
};

static char *thread_start, *thread_end;
static const struct section *constructors, *destructors;

static char *start_of(const struct section *section) { return image + (section->address - PAGE_ZERO); }

__attribute__((used)) static char *find_variable(const uintptr_t *descriptor) {
    static __thread char *block;
    if (!block) {
        size_t size = thread_end - thread_start;
        block = (char *)aligned_alloc(4096, (size + 8191) & -4096) + ((uintptr_t)thread_start & 4095);
        memcpy(block, thread_start, size);
    }
    return block + descriptor[2];
}

// A descriptor's routine keeps every register but its result's.
void tlv_bootstrap(void);
__asm__(".text\ntlv_bootstrap:\n"
#ifdef __x86_64__
        ".irp r, rcx, rdx, rsi, r8, r9, r10, r11\npush %\\r\n.endr\n"
        "call find_variable\n"
        ".irp r, r11, r10, r9, r8, rsi, rdx, rcx\npop %\\r\n.endr\n"
#else
        "sub sp, sp, 768\n"
        ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,30\nstr x\\n, [sp, 8 * \\n]\n.endr\n"
        ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\nstr q\\n, [sp, 256 + 16 * \\n]\n.endr\n"
        "bl find_variable\n"
        ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,30\nldr x\\n, [sp, 8 * \\n]\n.endr\n"
        ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\nldr q\\n, [sp, 256 + 16 * \\n]\n.endr\n"
        "add sp, sp, 768\n"
#endif
        "ret");

static void note_section(const struct section *section) {
    unsigned type = section->flags & 0xff;
    if (type == S_THREAD_LOCAL_REGULAR || type == S_THREAD_LOCAL_ZEROFILL) {
        if (!thread_start) thread_start = start_of(section);
        thread_end = start_of(section) + section->size;
    }
    if (type == S_INIT_FUNC_OFFSETS) constructors = section;
    if (type == S_MOD_TERM_FUNC_POINTERS) destructors = section;
    if (strcmp(section->name, "__unwind_info") == 0) unwind_info = (const uint32_t *)start_of(section);
    if (strcmp(section->name, "__eh_frame") == 0) eh_frame = start_of(section);
}

static void map_segment(const char *file, const struct segment *segment) {
    if (segment->address < PAGE_ZERO) return;
    char *start = image + (segment->address - PAGE_ZERO);
    REQUIRE(mprotect(start, segment->size, PROT_READ | PROT_WRITE) == 0);
    memcpy(start, file + segment->offset, segment->file_size);
    REQUIRE(mprotect(start, segment->size, (int)segment->access) == 0);
    image_size = start + segment->size - image;
    for (uint32_t i = 0; i < segment->section_count; i++) note_section((const struct section *)(segment + 1) + i);
}

// The program's own definition, from its trie of exports, which a reference to a weak one asks for by name.
static const uint8_t *exports;

static uint64_t read_number(const uint8_t **cursor) {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*cursor)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
}

static char *find_export(const uint8_t *node, const char *name) {
    uint64_t size = read_number(&node);
    if (size && !*name) {
        read_number(&node);
        return image + read_number(&node);
    }
    node += size;
    for (int edges = *node++; edges > 0; edges--) {
        const char *label = (const char *)node;
        size_t length = strlen(label);
        node += length + 1;
        uint64_t child = read_number(&node);
        if (strncmp(label, name, length) == 0) return find_export(exports + child, name + length);
    }
    return NULL;
}

static char *find_import(const struct fixups *fixups, uint32_t number) {
    const uint32_t *entry = (const uint32_t *)((const char *)fixups + fixups->imports);
    int64_t addend = 0;
    // The second format follows each entry by an addend.
    REQUIRE(fixups->import_format == 1 || fixups->import_format == 2);
    entry += (size_t)number * fixups->import_format;
    if (fixups->import_format == 2) addend = (int32_t)entry[1];
    const char *name = (const char *)fixups + fixups->names + (*entry >> 9);
    if (strcmp(name, "__tlv_bootstrap") == 0) return (char *)tlv_bootstrap;
    char *address = exports ? find_export(exports, name) : NULL;
    if (!address) address = dlsym(RTLD_DEFAULT, name + 1);
    int is_weak = (*entry & 0x100) != 0;
    if (!address && !is_weak) fprintf(stderr, "loader: `%s` is undefined\n", name), exit(125);
    return address ? address + addend : NULL;
}

static void follow_chain(const struct fixups *fixups, char *link) {
    for (uint64_t step = 1; step; link += 4 * step) {
        uint64_t word;
        memcpy(&word, link, 8);
        step = word >> 51 & 0xfff;
        char *address = word >> 63 ? find_import(fixups, word & 0xffffff) + (word >> 24 & 0xff)
                                   : image + ((word & 0xfffffffff) - PAGE_ZERO) + ((word >> 36 & 0xff) << 56);
        memcpy(link, (const void *)&address, 8);
    }
}

static void apply_fixups(const struct fixups *fixups) {
    const uint32_t *segments = (const uint32_t *)((const char *)fixups + fixups->starts);
    for (uint32_t i = 1; i <= segments[0]; i++) {
        if (!segments[i]) continue;
        const struct chain_starts *starts = (const struct chain_starts *)((const char *)segments + segments[i]);
        REQUIRE(starts->format == DYLD_CHAINED_PTR_64);
        for (size_t page = 0; page < starts->page_count; page++) {
            char *start = image + starts->segment_offset + page * starts->page_size;
            if (starts->first[page] != NO_CHAIN) follow_chain(fixups, start + starts->first[page]);
        }
    }
}

static void run_destructors(void) {
    for (size_t i = destructors ? destructors->size / 8 : 0; i > 0; i--) ((void (**)(void))start_of(destructors))[i - 1]();
}

int main(int argc, char **argv) {
    REQUIRE(argc > 1);
    int descriptor = open(argv[1], O_RDONLY);
    struct stat status;
    REQUIRE(descriptor >= 0 && fstat(descriptor, &status) == 0);
    const char *file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    char *room = mmap(NULL, PAGE_ZERO, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(file != MAP_FAILED && room != MAP_FAILED && *(const uint32_t *)file == 0xfeedfacf);
    image = room + (-(uintptr_t)room & 0x3fff);

    const struct fixups *fixups = NULL;
    uint32_t entry = 0;
    const uint32_t *command = (const uint32_t *)(file + HEADER_BYTES);
    for (uint32_t left = ((const uint32_t *)file)[4]; left > 0; left--, command += command[1] / 4) {
        // The highest bit says that a loader must know the command.
        uint32_t kind = command[0] & INT32_MAX;
        if (kind == LC_SEGMENT_64) map_segment(file, (const struct segment *)command);
        if (kind == LC_MAIN) entry = command[2];
        if (kind == LC_DYLD_CHAINED_FIXUPS) fixups = (const struct fixups *)(file + command[2]);
        if (kind == LC_DYLD_EXPORTS_TRIE && command[3]) exports = (const uint8_t *)file + command[2];
    }
    REQUIRE(fixups && entry);
    apply_fixups(fixups);
    REQUIRE(atexit(run_destructors) == 0);
    for (size_t i = 0; constructors && i < constructors->size / 4; i++) {
        ((void (*)(void))(image + ((const uint32_t *)start_of(constructors))[i]))();
    }
    return ((int (*)(int, char **))(image + entry))(argc - 1, argv + 1);
}
