// Statements that depend on assembly outside themselves, or that reach beyond their own parts. The exit status is the
// number of the first check that fails.

#ifdef __x86_64__
#define SET(output, value) "mov $" value ", " output "\n"
#define ADDRESS(output, label) "lea " label "(%%rip), " output "\n"
#define RETURN_SEVEN "mov $7, %eax // as LLVM has comments\nret\n"
#else
#define SET(output, value) "mov " output ", #" value "\n"
#define ADDRESS(output, label) "adrp " output ", " label "; add " output ", " output ", :lo12:" label "\n"
#define RETURN_SEVEN "mov w0, #7 // as LLVM has comments\nret\n"
#endif
#define APART __attribute__((noinline))

asm(".set ANSWER, 42\n"
    ".macro answer into\n" SET("\\into", "ANSWER") ".endm\n"
    ".macro note value\n.pushsection notes, \"a\"\n.byte \\value\n.popsection\n.endm\n");
extern const char __start_notes[], __stop_notes[];

APART long module_macro(void) { long r; asm volatile("answer %0; note 3" : "=r"(r)); return r; }

APART long module_constant(void) {
  long r;
  asm(".if ANSWER == 42\n" SET("%0", "ANSWER + 1") ".else\n.error \"unknown\"\n.endif" : "=r"(r));
  return r;
}

APART void definitions(void) {
  asm volatile(".set STEP, 5");
  asm volatile(".macro step into\n" SET("\\into", "STEP") ".endm");
}

APART long other_statements_macro(void) { long r; asm("step %0" : "=r"(r)); return r; }

APART long alternate_macros(void) {
  long r;
  asm(".altmacro\n.macro named n\n.set value_\\n, \\n\n.endm\nnamed %%(2 * 4)\n.purgem named\n.noaltmacro\n"
      SET("%0", "value_8") : "=r"(r));
  return r;
}

APART long shared_labels(void) {
  char *named, *numbered;
  asm volatile("landmark: 7: nop");
  asm volatile(ADDRESS("%0", "landmark") : "=r"(named));
  asm volatile(ADDRESS("%0", "7b") : "=r"(numbered));
  return named == numbered && named >= (char *)shared_labels && named < (char *)shared_labels + 64;
}

// However often this is copied, there is one such variable.
extern long once;
static inline __attribute__((always_inline)) void define_once(void) {
  asm volatile(".ifndef once\n.pushsection .data.once, \"awG\", @progbits, once, comdat\n"
               ".weak once\n.hidden once\n.balign 8\nonce: .quad 11\n.popsection\n.endif");
}

APART long back_to_text(void) {
  long *p;
  asm(".data\n.balign 8\n1: .quad 12\n.text\n" ADDRESS("%0", "1b") : "=r"(p));
  return *p;
}

int seven(void);
APART void own_function(void) {
  asm(".pushsection .text.seven, \"ax\"\n.globl seven\n.type seven, @function\n.balign 4\n"
      "seven: .cfi_startproc\n" RETURN_SEVEN ".cfi_endproc\n.popsection");
}

extern long common_word;

int main(void) {
  if (module_macro() != 42 || __stop_notes - __start_notes != 1 || __start_notes[0] != 3) return 1;
  if (module_constant() != 43) return 2;
  if (other_statements_macro() != 5) return 3;
  if (alternate_macros() != 8) return 4;
  if (!shared_labels()) return 5;
  define_once();
  define_once();
  if (once != 11) return 6;
  if (back_to_text() != 12) return 7;
  if (seven() != 7) return 8;
  asm volatile(".comm common_word, 8, 8");
  if (common_word != 0) return 9;
}
