//! Bad and unsupported input gets a message that says what and where.

use graver_ir::{Function, Op, Type};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::formats::{assemble, input};

/// `‸` marks the place that the message must give.
fn check_refusal(marked: &str, message: &str) {
    let text = marked.replace('‸', "");
    let Err(error) = graver_llvm::read(text.as_bytes()) else { panic!("accepted: {text}") };
    assert!(error.message().contains(message), "{marked}: {error}");
    assert_eq!(error.loc().offset(), marked.find('‸'), "{marked}: {error}");
}

fn function(body: &str) -> String {
    format!("define i8 @f(i8 %x, ptr %p, i1 %c) {{\n{body}\n}}")
}

#[test]
fn malformed_modules() {
    for (text, message) in [
        ("‸int main() {}", "expected a definition"),
        ("@g = global i8 0 ‸@g = global i8 1", "`@g` is defined twice"),
        ("@g = global ptr ‸@h", "`@h` is not defined"),
        ("‸@g = global [2 x i8] c\"abc\"", "doesn't fit the type `[2 x i8]`"),
        ("@g = global float ‸0.1", "holds exactly"),
        ("%t = type { %t } ‸@g = global %t zeroinitializer", "has no size"),
        ("‸@a = alias i8, ptr @a", "must not lead back to itself"),
        ("declare void @f() ‸#3", "`#3` is not defined"),
        ("@g = global i8 0, align ‸3", "a power of two"),
        ("@g = global ‸i4097 0", "more than 4096 bits is not supported"),
        ("@g = external global ‸<4097 x i8>", "more than 4096 lanes is not supported"),
        ("source_filename = ‸\"open", "no closing quote"),
        ("define void @f() ‸{ ret void", "never closed"),
    ] {
        check_refusal(text, message);
    }
}

#[test]
fn malformed_bodies() {
    for (body, message) in [
        ("ret i8 ‸%y", "`%y` is not defined"),
        ("%y = add i16 ‸%x, 1 ret i8 0", "`%x` has type `i8`, not `i16`"),
        ("‸%x = add i8 1, 1 ret i8 0", "defined twice"),
        ("%y = add i8 1, 1 ‸b: ret i8 0", "no terminator"),
        ("‸ret i16 0", "the type that the function returns"),
        ("‸%y = add i8 %y, 1 ret i8 0", "does not dominate"),
        ("br i1 %c, label %a, label %b a: %y = add i8 1, 1 br label %b b: ‸ret i8 %y", "does not dominate"),
        ("br i1 %c, label %a, label %b a: br label %b b: ‸%y = phi i8 [0, %a] ret i8 0", "each of the 2 edges"),
        ("e: ‸br label %e", "the entry block"),
        ("‸switch i8 %x, label %a [i8 1, label %a i8 1, label %a] a: ret i8 0", "the same case twice"),
        ("‸%y = fadd i8 %x, %x ret i8 0", "can't work on `i8`"),
        ("‸%y = xor nsw i8 %x, %x ret i8 0", "can't have these flags"),
        ("‸%y = zext i8 %x to i8 ret i8 0", "but wider"),
        ("‸%y = load atomic i8, ptr %p release, align 1 ret i8 0", "this ordering"),
        ("‸%y = getelementptr {i8}, ptr %p, i8 0, i32 1 ret i8 0", "doesn't name a field"),
        ("‸%y = call i8 @llvm.smax.i8(i8 %x) ret i8 0", "must have 2 operands"),
        ("‸indirectbr ptr addrspace(1) null, []", "a plain `ptr`"),
        ("‸call void (i8) %p() ret i8 0", "asks for 1 arguments"),
        ("‸%y = call float @llvm.experimental.constrained.ldexp(float 1.0, i8 %x) ret i8 0", "an exponent of `i8`"),
    ] {
        check_refusal(&function(body), message);
    }
}

#[test]
fn unsupported_constructs_are_named_in_both_forms() {
    for (text, construct) in [
        (function("%y = call i64 ‸@llvm.vscale.i64() ret i8 0"), "the intrinsic `llvm.vscale.i64`"),
        (function("call void %p() [‸\"ptrauth\"(i32 0, i64 0)] ret i8 0"), "the operand bundle `ptrauth`"),
        ("declare void @f(<‸vscale x 1 x i8>)".into(), "a scalable vector"),
        ("declare void @f(‸ppc_fp128)".into(), "the type `ppc_fp128`"),
        ("declare ‸x86_regcallcc void @f()".into(), "the calling convention"),
        ("declare void @f(i8 ‸inreg)".into(), "the attribute `inreg`"),
        ("define void @f() gc ‸\"erlang\" { ret void }".into(), "`gc \"erlang\"`"),
        ("@g = addrspace‸(1) global i8 0".into(), "address space 1"),
        ("define void @f(ptr addrspace(1) %p) { call addrspace‸(1) void %p() ret void }".into(), "address space 1"),
        ("declare ‸aarch64_vector_pcs void @f()".into(), "the calling convention"),
        ("define void ‸@f() \"ptrauth-returns\" { ret void }".into(), "the attribute `ptrauth-returns`"),
        ("declare void ‸@f() naked \"no_callee_saved_registers\"".into(), "`no_callee_saved_registers`"),
        (function("call void @llvm.trap() ‸\"trap-func-name\"=\"f\" ret i8 0"), "the attribute `trap-func-name`"),
        (function("‸store i8 0, ptr %p, !pcsections !{!\"a\"} ret i8 0"), "`!pcsections`"),
        ("‸!llvm.module.flags = !{!0} !0 = !{i32 1, !\"Code Model\", i32 4}".into(), "the module flag `Code Model`"),
        ("@p = global ptr addrspace(1) ‸@g @g = addrspace(1) global i8 0".into(), "address space 1"),
        ("target datalayout = ‸\"e-p3:32:32\"".into(), "a data layout with `p3:32:32`"),
        ("target datalayout = ‸\"e-v256:128\"".into(), "a data layout with `v256:128`"),
        ("target datalayout = ‸\"e-a:64\"".into(), "a data layout with `a:64`"),
        ("target datalayout = ‸\"E\"".into(), "a data layout with `E`"),
        ("@g = external global i8, ‸!absolute_symbol !0 !0 = !{i64 0, i64 9}".into(), "`!absolute_symbol`"),
    ] {
        check_refusal(&text, construct);
        let error = graver_llvm::read(&assemble(text.replace('‸', ""))).expect_err(&text);
        assert!(error.message().contains(construct), "{text}: {error}");
    }
}

#[test]
fn no_pass_may_make_a_vector_that_a_reader_refuses() {
    let (module, mut bodies) = crate::read("define void @f() { ret void }");
    let f = bodies.values_mut().flatten().next().unwrap();
    let long = f.undef(Type::I8.vector(Type::MAX_LANES + 1));
    let end = f.terminator(Function::ENTRY);
    f.before(end).op(Op::Freeze, &[long]);
    let error = graver_ir::Verifier::default().check_all(&module, f).unwrap_err();
    assert!(error.message().contains("too many lanes"), "{error}");
}

#[test]
fn deep_nesting_is_refused() {
    let nest = |open: &str, core: &str, close: &str| format!("{}{core}{}", open.repeat(100_000), close.repeat(100_000));
    let chain: String = (0..100_000).map(|i| format!("%t{i} = type {{ %t{} }}\n", i + 1)).collect();
    for text in [
        format!("@g = external global {}", nest("[1 x ", "i8", "]")),
        format!("@g = global ptr {}", nest("getelementptr (i8, ptr ", "@g", ", i64 1)")),
        format!("!0 = {}", nest("!{", "", "}")),
        format!("{chain} %t100000 = type {{ i8 }} @g = global %t0 zeroinitializer"),
    ] {
        let error = graver_llvm::read(text.as_bytes()).expect_err("too deep");
        assert!(error.is_unsupported() && error.message().contains("more than 256 deep"), "{error}");
    }
    let aliases: String = (0..300).map(|i| format!("@a{} = alias i8, ptr @a{i}\n", i + 1)).collect();
    let error = graver_llvm::read(format!("{aliases} @a0 = global i8 0").as_bytes()).expect_err("too long");
    assert!(error.is_unsupported(), "{error}");
    // The shallow end of a long chain has a size, in whatever order the types come.
    graver_llvm::read(format!("{chain} %t100000 = type {{ i8 }} @g = global %t99990 zeroinitializer").as_bytes())
        .unwrap();
}

#[test]
fn bitcode_of_another_version_names_its_producer() {
    // The producer's name is the first record, in characters of six bits: try each bit until one changes the version.
    let bitcode = assemble("");
    let errors = (0..8 * 32).filter_map(|bit| {
        let mut changed = bitcode.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        graver_llvm::read(&changed).err()
    });
    assert!(errors.map(|error| error.to_string()).any(|message| message.starts_with("bitcode from LLVM23.")));
}

/// A quick relative of the fuzz targets.
#[test]
fn damaged_input_never_panics() {
    let text = std::fs::read(input("syntax.ll")).unwrap();
    let mut rng = SmallRng::seed_from_u64(1);
    for original in [assemble(&text), text, std::fs::read(input("program-14.bc")).unwrap()] {
        let mut refused = 0;
        for _ in 0..2000 {
            let mut damaged = original.clone();
            let at = rng.random_range(0..original.len() - 16);
            let from = rng.random_range(0..original.len() - 16);
            match rng.random_range(0..8) {
                0 => damaged.truncate(at),
                1 => drop(damaged.drain(at..at + rng.random_range(1..16))),
                2 | 3 => damaged.copy_within(from..from + rng.random_range(1..16), at),
                _ => damaged[at] ^= 1 << rng.random_range(0..8),
            }
            match graver_llvm::read(&damaged) {
                Ok((module, bodies)) => {
                    let mut verifier = graver_ir::Verifier::default();
                    bodies.values().flatten().for_each(|f| verifier.check_all(&module, f).unwrap());
                }
                Err(_) => refused += 1,
            }
        }
        assert!((200..2000).contains(&refused), "{refused}");
    }
}
