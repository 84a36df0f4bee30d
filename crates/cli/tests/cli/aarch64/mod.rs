//! AArch64 code, run under qemu.

use xtask::{QEMU, matching, programs};

use crate::{Scratch, assert_contains, objects};

const TARGET: &str = "--target=aarch64-linux-gnu";
const LEVELS: [&str; 2] = ["-O0", "-O2"];
/// These cases test the x86-64 convention.
const FOREIGN_CASES: [&str; 2] = ["i128-arguments-and-alignment.ll", "varargs-with-floats.ll"];

impl Scratch {
    /// Links `a.o`, and returns what it prints.
    #[track_caller]
    fn link_and_emulate(&self, arguments: &str) -> String {
        self.run(&format!(
            "clang++-22 {TARGET} --ld-path=ld.lld-22 -Wl,--as-needed a.o -lm -latomic; {QEMU} ./a.out {arguments}"
        ))
    }

    /// `a.ll` prints what LLVM's build of it does, which is returned.
    fn agrees_with_llvm(&self, flags: &str, arguments: &str) -> String {
        self.run(&format!("clang-22 {TARGET} {flags} -w -c a.ll"));
        let expected = self.link_and_emulate(arguments);
        for level in LEVELS {
            self.run(&format!("graver compile {level} --verify-each a.ll"));
            assert_eq!(self.link_and_emulate(arguments), expected, "{level}");
        }
        self.check_spelling();
        expected
    }

    /// An independent decoder reads every instruction, and the assembler makes the same program of its text.
    fn check_spelling(&self) {
        self.run(&format!("graver compile {TARGET} a.ll -o direct.o; graver compile {TARGET} --emit asm a.ll"));
        assert!(!String::from_utf8_lossy(&self.read("a.s")).contains("(unknown)"));
        self.run("aarch64-linux-gnu-as a.s -o spelled.o");
        self.run("for o in direct spelled; do llvm-objcopy-22 -O binary -j .text $o.o $o.code; done");
        let words = |name| self.read(name).chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect();
        let (direct, spelled): (Vec<u32>, Vec<u32>) = (words("direct.code"), words("spelled.code"));
        assert_eq!(direct.len(), spelled.len());
        for (direct, spelled) in direct.into_iter().zip(spelled) {
            // The assembler resolves a call within its section, where graver leaves that to the linker.
            let is_resolved_call = direct << 1 == 0x2800_0000 && spelled >> 26 == direct >> 26;
            assert!(direct == spelled || is_resolved_call, "{direct:#010x} came back as {spelled:#010x}");
        }
    }
}

fn from_c(source: &str, flags: &str) -> Scratch {
    let scratch = Scratch::new().with("a.c", source);
    scratch.run(&format!("clang-22 {TARGET} {flags} {} -S a.c", programs::UNOPTIMIZED_IR.join(" ")));
    scratch
}

fn check_program(name: &str) {
    let program = programs::named(name).unwrap();
    let text = programs::named("zlib").unwrap().folder().unwrap().join("deflate.c");
    let module = program.module_for(Some("aarch64-linux-gnu")).unwrap();
    Scratch::new().with_link("a.ll", module).with_link("text", program.argument(&text)).agrees_with_llvm("", "text");
}

#[test]
fn zlib() {
    check_program("zlib");
}

#[test]
fn cpp() {
    check_program("stl");
}

#[test]
fn edge_cases() {
    let mut cases = matching(env!("CARGO_MANIFEST_DIR").as_ref(), "tests/cases/*.ll");
    cases.retain(|case| !FOREIGN_CASES.iter().any(|name| case.ends_with(name)));
    assert!(cases.len() >= 18);
    for case in cases {
        let name = case.file_name().unwrap().to_str().unwrap();
        let scratch = Scratch::new().with_link(name, &case);
        for level in LEVELS {
            scratch.run(&format!("grep -v '^target' {name} | graver compile {TARGET} {level} --verify-each - -o a.o"));
            scratch.link_and_emulate(name);
        }
    }
}

#[test]
fn random_programs() {
    for seed in 0..30 {
        let text = graver_random::program(seed);
        let scratch = Scratch::new().with("a.ll", &text);
        if text.contains("x86_fp80") {
            assert_contains(&scratch.fail(1, &format!("graver compile {TARGET} -O0 a.ll")), "x86_fp80");
            continue;
        }
        for flags in ["-O0 --cpu neoverse-n1", "-O2"] {
            scratch.run(&format!("graver compile {TARGET} {flags} --verify-each a.ll"));
            scratch.link_and_emulate(&format!("seed {seed}"));
        }
        scratch.check_spelling();
    }
}

#[test]
fn a_far_offset_is_spelled_as_it_is_encoded() {
    let text = "@g = external global i8
        define ptr @f() {
          ret ptr getelementptr (i8, ptr @g, i64 100000001)
        }";
    Scratch::new().with("a.ll", text).check_spelling();
}

/// With exceptions, and thread-local variables of every model.
#[test]
fn every_kind_of_symbol_links() {
    for level in LEVELS {
        let scratch = Scratch::new().with("library.cpp", objects::LIBRARY).with("main.cpp", objects::MAIN);
        scratch
            .run(&format!("graver c++ {TARGET} {level} -fPIC -c library.cpp; graver c++ {TARGET} {level} -c main.cpp"));
        for linker in ["-fuse-ld=bfd", "--ld-path=ld.lld-22"] {
            let link = format!("clang++-22 {TARGET} {linker} -Wl,--gc-sections,--fatal-warnings");
            let shared = format!("{link} -shared -Wl,-z,text library.o -o library.so; {link} main.o ./library.so");
            for script in [format!("{link} main.o library.o"), format!("{link} -static main.o library.o"), shared] {
                assert_eq!(
                    scratch.run(&format!("{script}; {QEMU} ./a.out")),
                    "11111 3 3 1 unwound thrown\n",
                    "{script}"
                );
            }
        }
    }
}

/// `tbz` reaches 32 KiB, and other conditional branches 1 MiB.
#[test]
fn branches_go_beyond_their_range() {
    let source = r#"int main(int n, char **arguments) {
        long x = n;
        do {
            if (x & 4) { asm volatile(".rept 9000\n nop\n .endr"); x += 3; }
            if (x > 20) { asm volatile(".rept 270000\n nop\n .endr"); x -= 17; }
            x += 5;
        } while (++n < 13);
        __builtin_printf("%ld", x);
    }"#;
    let step = |x: i64| match x + 3 * (x >> 2 & 1) {
        x @ 21.. => x - 12,
        x => x + 5,
    };
    let scratch = from_c(source, "");
    scratch.run("graver compile a.ll");
    assert_eq!(scratch.link_and_emulate(""), (1..13).fold(1, |x, _| step(x)).to_string());
}

#[test]
fn frames_conventions_and_atomics() {
    for flags in
        ["-mno-outline-atomics", "-march=armv8.1-a -fstack-protector-all -fstack-clash-protection -fomit-frame-pointer"]
    {
        assert_contains(&from_c(include_str!("machine.c"), flags).agrees_with_llvm(flags, ""), "done");
    }
}

#[test]
fn neon_intrinsics() {
    assert_contains(&from_c(include_str!("neon.c"), "-march=armv8-a+crc").agrees_with_llvm("", ""), "done");
}

#[test]
fn inline_assembly() {
    assert_contains(&from_c(include_str!("assembly.c"), "").agrees_with_llvm("", ""), "done");
    for text in [include_str!("unallocated-registers.ll"), include_str!("values-in-memory.ll")] {
        Scratch::new().with("a.ll", text).agrees_with_llvm("", "");
    }
    for (call, reason) in [
        (r#""frobnicate", ""()"#, "doesn't assemble"),
        (r#""neg $1, $1", "r"(i64 %x)"#, "without its operand 1"),
        (r#""neg ${0:q}", "r"(i64 %x)"#, "modifier `q`"),
        (r#""", "I"(i64 4097)"#, "the constraint `I`"),
        (r#""", "{x29}"(i64 %x)"#, "the constraint `{x29}`"),
        (r#""", "{x0},{w0}"(i64 %x, i32 1)"#, "two values in one register"),
        (r#""", "~{fp}"()"#, "frame needs"),
        (r#""", "~{za}"()"#, "overwrites `za`"),
    ] {
        let text = format!(
            "define void @f(i64 %x) \"frame-pointer\"=\"all\" {{\n  call void asm sideeffect {call}\n  ret void\n}}"
        );
        let printed = Scratch::new().with("a.ll", text).fail(1, &format!("graver compile {TARGET} a.ll"));
        assert_contains(&printed, reason);
        assert_contains(&printed, "a.ll:2:");
    }
}

/// qemu orders memory as its host does, so only the instructions can show this.
#[test]
fn orderings_choose_their_instructions() {
    let exchange = |orderings| format!("cmpxchg ptr %p, i64 %x, i64 %y {orderings}");
    let rows = [
        ("load atomic i64, ptr %p monotonic, align 8".into(), "ldr", "ldr"),
        ("load atomic i8, ptr %p acquire, align 1".into(), "ldarb", "ldarb"),
        ("load atomic double, ptr %p seq_cst, align 8".into(), "ldar", "ldar"),
        ("store atomic i64 %x, ptr %p monotonic, align 8".into(), "str", "str"),
        ("store atomic i16 0, ptr %p release, align 2".into(), "stlrh", "stlrh"),
        ("store atomic i64 %x, ptr %p seq_cst, align 8".into(), "stlr", "stlr"),
        ("atomicrmw add ptr %p, i64 %x monotonic".into(), "ldxr stxr", "ldadd"),
        ("atomicrmw or ptr %p, i64 %x acquire".into(), "ldaxr stxr", "ldseta"),
        ("atomicrmw xchg ptr %p, i64 %x release".into(), "ldxr stlxr", "swpl"),
        ("atomicrmw and ptr %p, i64 %x acq_rel".into(), "ldaxr stlxr", "ldclral"),
        ("atomicrmw umax ptr %p, i8 3 seq_cst".into(), "ldaxrb stlxrb", "ldumaxalb"),
        ("atomicrmw nand ptr %p, i64 %x seq_cst".into(), "ldaxr stlxr", "ldaxr stlxr"),
        (exchange("monotonic monotonic"), "ldxr stxr", "cas"),
        (exchange("monotonic acquire"), "ldaxr stxr", "casa"),
        (exchange("release monotonic"), "ldxr stlxr", "casl"),
        (exchange("release acquire"), "ldaxr stlxr", "casal"),
        (exchange("seq_cst seq_cst"), "ldaxr stlxr", "casal"),
        ("fence acquire".into(), "ishld", "ishld"),
        ("fence release".into(), "ish", "ish"),
        ("fence seq_cst".into(), "ish", "ish"),
        ("fence syncscope(\"singlethread\") seq_cst".into(), "", ""),
    ];
    let function = |(number, row): (usize, &(String, _, _))| {
        format!("define void @f{number}(ptr %p, i64 %x, i64 %y) {{\n{}\nret void }}\n", row.0)
    };
    let scratch = Scratch::new().with("a.ll", rows.iter().enumerate().map(function).collect::<String>());
    for features in ["-lse", "+lse"] {
        let listing =
            scratch.run(&format!("graver compile {TARGET} --features={features} a.ll; llvm-objdump-22 -d a.o"));
        let functions: Vec<&str> = listing.split(">:\n").skip(1).collect();
        assert_eq!(functions.len(), rows.len());
        for (function, (operation, plain, with_lse)) in functions.into_iter().zip(&rows) {
            let accesses = function.lines().filter_map(|line| match line.split('\t').collect::<Vec<_>>()[..] {
                [_, "dmb", kind] => Some(kind),
                [_, mnemonic, operands] if operands.contains('[') => Some(mnemonic),
                _ => None,
            });
            assert_eq!(
                accesses.collect::<Vec<_>>().join(" "),
                *if features == "+lse" { with_lse } else { plain },
                "{operation}"
            );
        }
    }
}
