//! Atomic operations call libatomic exactly where LLVM's do, and what the library can't do is never left to it.

use std::fmt::Write;

use crate::{LEVELS, Scratch, assert_contains};

/// Each target with a processor, and how to run its programs.
const TARGETS: [(&str, &str, &str); 5] = [
    ("x86_64-linux-gnu", "x86-64", ""),
    ("x86_64-linux-gnu", "x86-64-v2", ""),
    ("x86_64-linux-gnu", "native", ""),
    ("aarch64-linux-gnu", "generic", xtask::QEMU),
    ("aarch64-linux-gnu", "neoverse-n1", xtask::QEMU),
];

/// A program that exits with 0 if each kind of access works on an integer with this alignment. If that is less than its
/// size, the integer straddles 16 bytes.
fn program(bits: u32, align: u32) -> String {
    let offset = if 8 * align < bits { 16 - align } else { 0 };
    let ty = format!("i{bits}");
    let mut text = format!(
        "@memory = global [64 x i8] zeroinitializer, align 64
        define i32 @main() {{
          %p = getelementptr i8, ptr @memory, i64 {offset}
          %status = call i32 @test(ptr %p)
          ret i32 %status
        }}
        define i32 @test(ptr %p) noinline {{
          store atomic {ty} -1, ptr %p seq_cst, align {align}
          %v0 = atomicrmw add ptr %p, {ty} 6 monotonic, align {align}
          %v1 = atomicrmw sub ptr %p, {ty} 7 acquire, align {align}
          %v2 = atomicrmw xchg ptr %p, {ty} -9 release, align {align}
          %failed = cmpxchg ptr %p, {ty} 9, {ty} 1 seq_cst acquire, align {align}
          %v3 = extractvalue {{{ty}, i1}} %failed, 0
          %v4 = extractvalue {{{ty}, i1}} %failed, 1
          %done = cmpxchg ptr %p, {ty} -9, {ty} -4 acq_rel monotonic, align {align}
          %v5 = extractvalue {{{ty}, i1}} %done, 1
          %v6 = load atomic {ty}, ptr %p seq_cst, align {align}
          store atomic {ty} 3, ptr %p unordered, align {align}
          %v7 = load atomic {ty}, ptr %p unordered, align {align}
          %s0 = add i32 0, 0\n"
    );
    for (index, expected) in [-1, 5, -2, -9, 0, 1, -4, 3].into_iter().enumerate() {
        let ty = if matches!(index, 4 | 5) { "i1" } else { &ty };
        writeln!(text, "%w{index} = icmp ne {ty} %v{index}, {expected}").unwrap();
        writeln!(text, "%s{0} = select i1 %w{index}, i32 {0}, i32 %s{index}", index + 1).unwrap();
    }
    text + "ret i32 %s8\n}\n"
}

#[test]
fn size_and_alignment_decide_between_instructions_and_the_library() {
    for (bits, align) in [(16, 1), (64, 4), (64, 8), (128, 8), (128, 16), (256, 32)] {
        let scratch = Scratch::new().with("a.ll", program(bits, align));
        for (target, cpu, runner) in TARGETS {
            let theirs =
                format!("llc-22 -mtriple={target} -mcpu={cpu} -filetype=obj a.ll -o llvm.o; llvm-nm-22 llvm.o");
            let calls_library = scratch.run(&theirs).contains("__atomic_");
            for level in ["-O0", "-O2"] {
                let compile = format!("graver compile --verify-each --target {target} --cpu {cpu} {level} a.ll");
                let symbols = scratch.run(&format!("{compile}; llvm-nm-22 a.o"));
                assert_eq!(symbols.contains("__atomic_"), calls_library, "i{bits} aligned to {align} on {cpu}");
                scratch.run(&format!("{target}-gcc a.o -latomic; {runner} ./a.out"));
            }
        }
    }
}

#[test]
fn sixteen_bytes_keep_their_orderings() {
    let module = "define i128 @f(ptr %p, i128 %x) {
          %pair = cmpxchg ptr %p, i128 1, i128 %x release acquire
          %old = extractvalue {i128, i1} %pair, 0
          store atomic i128 %old, ptr %p seq_cst, align 16
          ret i128 %old
        }";
    let scratch = Scratch::new().with("a.ll", module);
    for (flags, expected) in [
        ("--target aarch64-linux-gnu", &["ldaxp", "stlxp"][..]),
        ("--target aarch64-linux-gnu --cpu neoverse-n1", &["caspal"]),
        ("--target x86_64-linux-gnu --cpu x86-64-v3", &["lock", "cmpxchg16b", "vmovaps", "mfence"]),
    ] {
        let code = scratch.run(&format!("graver compile {flags} a.ll; llvm-objdump-22 -d --mattr=+all a.o"));
        expected.iter().for_each(|instruction| assert_contains(&code, instruction));
    }
}

#[test]
fn long_copies_and_fills_stay_in_their_segment() {
    let module = "
        define void @copy(ptr %to, ptr addrspace(257) %from, i64 %n) {
          call void @llvm.memcpy.p0.p257.i64(ptr %to, ptr addrspace(257) %from, i64 %n, i1 false)
          ret void
        }
        define void @move(ptr addrspace(257) %to, ptr addrspace(257) %from, i64 %n) {
          call void @llvm.memmove.p257.p257.i64(ptr addrspace(257) %to, ptr addrspace(257) %from, i64 %n, i1 false)
          ret void
        }
        define void @fill(ptr addrspace(257) %to, i8 %byte, i64 %n) {
          call void @llvm.memset.p257.i64(ptr addrspace(257) %to, i8 %byte, i64 %n, i1 false)
          ret void
        }";
    let main = "
        #include <string.h>
        void copy(char *, long, long), move(long, long, long), fill(long, char, long);
        char ours[128], theirs[128];
        int main(void) {
            long start = ours - (char *)__builtin_thread_pointer();
            for (int n = 0; n < 40; n++) {
                for (int i = 0; i < 128; i++) ours[i] = theirs[i] = i;
                copy(ours + 64, start + 1, n), memcpy(theirs + 64, theirs + 1, n);
                move(start + 3, start, n), memmove(theirs + 3, theirs, n);
                move(start + 60, start + 65, n), memmove(theirs + 60, theirs + 65, n);
                fill(start + 85, -n, n), memset(theirs + 85, -n, n);
                if (memcmp(ours, theirs, 128)) return 1;
            }
        }";
    let scratch = Scratch::new().with("a.ll", module).with("main.c", main);
    for level in LEVELS {
        scratch.run(&format!("graver compile --verify-each {level} a.ll; gcc main.c a.o; ./a.out"));
    }
}

#[test]
fn a_library_call_for_a_segment_is_refused() {
    for access in [
        "load atomic i64, ptr addrspace(256) %p acquire, align 4",
        "atomicrmw add ptr addrspace(256) %p, i128 1 seq_cst",
        "call void @llvm.memmove.p0.p256.i64(ptr %q, ptr addrspace(256) %p, i64 %n, i1 false)",
    ] {
        let module = format!("define void @f(ptr addrspace(256) %p, ptr %q, i64 %n) {{\n{access}\nret void\n}}");
        assert_contains(&Scratch::new().with("a.ll", module).fail(1, "graver compile a.ll"), "in a segment");
    }
}
