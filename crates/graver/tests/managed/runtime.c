// A runtime for objects: the heap of `heap.rs` and the interpreter of `machine.rs`, over `.llvm_stackmaps`,
// `.llvm_faultmaps` and the system's unwinder. It prints each program's result, and then what it has seen.

#define _GNU_SOURCE
#include <assert.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#ifdef __x86_64__
#define STACK_POINTER 7
#define PROGRAM_COUNTER gregs[REG_RIP]
#else
#define STACK_POINTER 31
#define PROGRAM_COUNTER pc
#endif

typedef uint64_t Word;
typedef struct {
  enum { End, Set, Mix, AddToFloat, Move, New, GetField, SetField, CopyFields, GetElement, SetElement, Walk, Box, Unbox,
         Call, Poll, Invalidate, SkipIfOdd, Checkpoint, Loop } code;
  Word a, b, c;
} Op;
typedef struct { uint32_t (*entry)(void *); int is_stressed; const Op *methods[4]; } Program;

#include "programs.h"

static const Program *program;
static int collections, exits, rebuilt_objects, faults;

// The tables

typedef struct { uint8_t kind, zero; uint16_t size, reg, padding; int32_t offset; } Location;
typedef struct { Word id; uint32_t offset; uint16_t flags, count; Location locations[]; } Record;
typedef struct { uint32_t version, functions, constants, records; struct { Word address, frame, records; } rows[]; } Maps;
typedef struct __attribute__((packed)) {
  Word address;
  uint32_t count, zero;
  struct { uint32_t kind, access, handler; } sites[];
} Faults;
enum { REGISTER = 1, MEMORY = 3, CONSTANT, CONSTANT_INDEX };

// The linker has joined the tables of all objects.
static struct { char *start, *end; } stack_maps, fault_maps;

static void find_tables(void) {
  int file = open("/proc/self/exe", O_RDONLY);
  char *bytes = mmap(0, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
  Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
  Elf64_Shdr *sections = (Elf64_Shdr *)(bytes + header->e_shoff);
  for (Elf64_Shdr *it = sections; it < sections + header->e_shnum; it++) {
    char *name = bytes + sections[header->e_shstrndx].sh_offset + it->sh_name, *start = (char *)it->sh_addr;
    if (!strcmp(name, ".llvm_stackmaps")) stack_maps = (typeof(stack_maps)){start, start + it->sh_size};
    if (!strcmp(name, ".llvm_faultmaps")) fault_maps = (typeof(fault_maps)){start, start + it->sh_size};
  }
}

static char *align(void *address) { return (char *)(((Word)address + 7) & -8); }

static Record *find_record(Word return_address, Word **constants) {
  for (char *at = stack_maps.start; at < stack_maps.end;) {
    Maps *maps = (Maps *)at;
    assert(maps->version == 3);
    *constants = (Word *)(maps->rows + maps->functions);
    at = (char *)(*constants + maps->constants);
    for (uint32_t row = 0; row < maps->functions; row++)
      for (Word left = maps->rows[row].records; left; left--) {
        Record *record = (Record *)at;
        if (maps->rows[row].address + record->offset == return_address) return record;
        at = align(record->locations + record->count) + 8;
      }
  }
  return 0;
}

static void on_fault(int number, siginfo_t *info, void *context) {
  Word *pc = (Word *)&((ucontext_t *)context)->uc_mcontext.PROGRAM_COUNTER;
  for (char *at = fault_maps.start; at < fault_maps.end; at = align(at)) {
    uint32_t functions = ((uint32_t *)at)[1];
    for (at += 8; functions--; at = (char *)(((Faults *)at)->sites + ((Faults *)at)->count))
      for (uint32_t site = 0; site < ((Faults *)at)->count; site++) {
        Faults *function = (Faults *)at;
        if (function->address + function->sites[site].access != *pc) continue;
        assert((Word)info->si_addr < 4096);
        *pc = function->address + function->sites[site].handler;
        faults++;
        return;
      }
  }
  signal(number, SIG_DFL);
}

typedef struct { struct _Unwind_Context *context; Word *constants; } Frame;

static Word *address_of(Frame frame, Location at) {
  assert(at.kind == MEMORY);
  Word base = at.reg == STACK_POINTER ? _Unwind_GetCFA(frame.context) : _Unwind_GetGR(frame.context, at.reg);
  return (Word *)(base + at.offset);
}

static Word get(Frame frame, Location at) {
  if (at.kind == CONSTANT) return (int64_t)at.offset;
  if (at.kind == CONSTANT_INDEX) return frame.constants[at.offset];
  return at.kind == REGISTER ? _Unwind_GetGR(frame.context, at.reg) : *address_of(frame, at);
}

// The heap

enum { LINK = 1, DYNAMIC, INTEGERS, SPACE_WORDS = 1 << 16 };
static const Word INT_TAG = 0xfffeull << 48, FLOAT_OFFSET = 1ull << 49;
static Word spaces[2][SPACE_WORDS];
struct { Word *top, *limit, is_stressed; } heap;

static Word allocate(Word words) {
  *heap.top = words << 1;
  heap.top += words;
  return (Word)(heap.top - words);
}

static Word forward(Word value) {
  Word *object = (Word *)value, *old_space = spaces[~collections & 1];
  if (!value || value >> 48) return value;
  assert(object >= old_space && object < old_space + SPACE_WORDS);
  if (!(*object & 1)) *object = (Word)memcpy((Word *)allocate(*object >> 1), object, *object * 4) | 1;
  return *object - 1;
}

static _Unwind_Reason_Code update_roots(struct _Unwind_Context *context, void *unused) {
  Frame frame = {context};
  Record *record = find_record(_Unwind_GetIP(context), &frame.constants);
  if (!record) return _URC_NO_REASON;
  Location *at = record->locations;
  Word moved[record->count];
  int first = 3 + at[2].offset;
  for (int i = first; i < record->count; i += 2)
    moved[i] = forward(get(frame, at[i])) + (get(frame, at[i + 1]) - get(frame, at[i]));
  for (int i = first; i < record->count; i += 2)
    if (at[i + 1].kind == REGISTER) _Unwind_SetGR(context, at[i + 1].reg, moved[i]);
    else *address_of(frame, at[i + 1]) = moved[i];
  return _URC_NO_REASON;
}

void invalidate(void) {
  Word *old_space = spaces[collections & 1], used = heap.top - old_space;
  collections++;
  Word *scan = heap.top = spaces[collections & 1] + collections % 7;
  _Unwind_Backtrace(update_roots, 0);
  for (; scan < heap.top; scan += *scan >> 1) scan[LINK] = forward(scan[LINK]), scan[DYNAMIC] = forward(scan[DYNAMIC]);
  memset(old_space, 0, 8 * used);
  heap.limit = heap.is_stressed ? 0 : heap.top + 128;
}

__attribute__((preserve_most)) void collect(void) { invalidate(); }

Word allocate_slowly(Word words) { return invalidate(), allocate(words); }

static _Unwind_Reason_Code go_on() { return _URC_NO_REASON; }

void collect_and_throw(void) {
  static struct _Unwind_Exception exception;
  invalidate();
  _Unwind_ForcedUnwind(&exception, (_Unwind_Stop_Fn)go_on, 0);
}

// The interpreter

enum { FIRST_REF = 7, FLOAT = 17, REGISTERS };
static const int PASSED[] = {0, 1, FLOAT, 15, 7, 8, 9, 10, 11, 12, 13};

static Word mix(Word a, Word b) { return (uint32_t)(3 * a + b); }
static Word length(Word object) { return object ? (*(Word *)object >> 1) - INTEGERS : 0; }

static Word interpret(Word method, Word position, Word *r) {
  for (;;) {
    Op op = program->methods[method][position++];
    Word a = op.a, b = op.b, c = op.c, own[REGISTERS] = {0};
    double *number = (double *)&r[FLOAT];
    switch (op.code) {
    case End: return mix(r[0], *number);
    case Set: r[a] = b; break;
    case Mix: r[a] = mix(r[a], r[b]); break;
    case AddToFloat: *number += r[a]; break;
    case Move: r[a] = r[b]; break;
    case New: r[a] = allocate(INTEGERS + b); break;
    case GetField: if (r[b]) r[a] = *(Word *)(r[b] + c); break;
    case SetField: if (r[a]) *(Word *)(r[a] + b) = r[c]; break;
    case CopyFields: if (r[a] && r[b]) memmove((Word *)r[a] + LINK, (Word *)r[b] + LINK, c); break;
    case GetElement: if (r[c] < length(r[b])) r[a] = ((Word *)r[b])[INTEGERS + r[c]]; break;
    case SetElement: if (r[c] < length(r[b])) ((Word *)r[b])[INTEGERS + r[c]] = r[a]; break;
    case Walk: for (Word i = 0; i < length(r[b]); i++) r[a] = mix(r[a], ((Word *)r[b])[INTEGERS + i]); break;
    case Box: r[a] = r[b] + (b == FLOAT ? FLOAT_OFFSET : b < FIRST_REF ? INT_TAG : 0); break;
    case Unbox: if (a < FIRST_REF ? r[b] >= INT_TAG : !(r[b] >> 48)) r[a] = r[b] & ~INT_TAG; break;
    case Call:
      for (int i = 0; i < sizeof PASSED / sizeof *PASSED; i++) own[PASSED[i]] = r[PASSED[i]];
      r[a] = interpret(b, 0, own);
      break;
    case SkipIfOdd: if (r[a] & 1) position = b; break;
    case Loop: if (++r[a] < b) position = c; break;
    case Poll: case Invalidate: case Checkpoint: break;
    }
  }
}

// Deoptimization

enum { FRAME = 1, OBJECT, VIRTUAL_OBJECT_TYPE = 203 };

// `at` is a type, and then a location.
static Word typed(Frame frame, Location *at, Word *objects) {
  Word value = get(frame, at[1]);
  return at->offset == VIRTUAL_OBJECT_TYPE ? objects[value] : at->offset == 32 ? (uint32_t)value : value;
}

static _Unwind_Reason_Code finish_frame(struct _Unwind_Context *context, void *result) {
  Frame frame = {context};
  Record *record = find_record(_Unwind_GetIP(context), &frame.constants);
  if (!record) return _URC_NO_REASON;
  Location *start = record->locations + 3, *end = start + start[-1].offset, *frames[record->count];
  Word objects[record->count], made = 0, filled = 0, depth = 0;
  for (Location *bundle = start; bundle < end; bundle += 2 + 2 * bundle[1].offset)
    if (bundle->offset == OBJECT) objects[made++] = allocate(typed(frame, bundle + 4, 0));
    else frames[depth++] = bundle + 2;
  for (Location *bundle = start; bundle < end; bundle += 2 + 2 * bundle[1].offset) {
    for (int i = 2; bundle->offset == OBJECT && i < bundle[1].offset; i += 2)
      *(Word *)(objects[filled] + typed(frame, bundle + 2 + 2 * i, 0)) = typed(frame, bundle + 4 + 2 * i, objects);
    filled += bundle->offset == OBJECT;
  }
  for (int is_in_call = 0; depth--; is_in_call = 1) {
    Word values[2 + REGISTERS], *r = values + 2;
    for (int i = 0; i < 2 + REGISTERS; i++) values[i] = typed(frame, frames[depth] + 2 * i, objects);
    if (is_in_call) r[program->methods[values[0]][values[1]].a] = *(Word *)result;
    *(Word *)result = interpret(values[0], values[1] + is_in_call, r);
  }
  exits++, rebuilt_objects += made;
  return _URC_END_OF_STACK;
}

uint32_t __llvm_deoptimize(void) {
  Word result;
  _Unwind_Backtrace(finish_frame, &result);
  return result;
}

int main(void) {
  find_tables();
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, 0);
  for (program = PROGRAMS; program->entry; program++) {
    memset(spaces, 0, sizeof spaces);
    heap = (typeof(heap)){spaces[collections & 1], 0, program->is_stressed};
    printf("%u\n", program->entry(&heap));
    fflush(stdout);
  }
  printf("%d\n%d\n%d\n%d\n", collections, exits, rebuilt_objects, faults);
}
