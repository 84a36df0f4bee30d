//! Wrong rules must be caught, and each one's corrected form must not be.

use std::time::Duration;

use graver_ir::{Function, Loc, Module, Op, Value};
use graver_opt::Rewrite;
use graver_prove::exhaustive::Tables;
use graver_prove::{Prover, Solver, Verdict};

use crate::TIME_LIMIT;

/// The instructions that a rule meets, a wrong replacement of the last one, and a right one. `;` ends an instruction.
#[rustfmt::skip]
const RULES: &[[&str; 3]] = &[
    // A wrong constant.
    ["%a = xor T %x, -1; add T %a, 1", "sub T 1, %x", "sub T 0, %x"],
    // A flag that is kept without reason.
    ["%a = add nsw T %x, 5; add nsw T %a, 4", "add nsw T %x, 9", "add T %x, 9"],
    ["sub nuw T %x, 1", "add nuw T %x, -1", "add T %x, -1"],
    ["%a = shl T %x, 1; lshr exact T %a, 1", "or disjoint T %x, 0", "and T %x, MAX"],
    // The sign is forgotten.
    ["sdiv T %x, 2", "ashr T %x, 1", "sdiv T %x, 2"],
    ["%a = add T %x, 1; icmp sgt T %a, %x", "icmp eq T %x, %x", "icmp ne T %x, MAX"],
    // Poison escapes from behind a select, or a freeze.
    ["select i1 %b, i1 %c, i1 false", "and i1 %b, %c", "%z = freeze i1 %c; and i1 %b, %z"],
    ["freeze T %x", "add T %x, 0", "freeze T %x"],
    // `undef` is taken for poison.
    ["or T %x, undef", "add T poison, 0", "add T -1, 0"],
    // New undefined behaviour.
    ["%a = udiv T %x, 3; udiv T %a, 1", "%d = udiv T %x, %y; udiv T %x, 3", "udiv T %x, 3"],
    // A shift by the whole width.
    ["call T @llvm.fshl.T(T %x, T %x, T %y)", "%s = sub T BITS, %y; %l = shl T %x, %y; %r = lshr T %x, %s; or T %l, %r",
        "%s = sub T 0, %y; call T @llvm.fshr.T(T %x, T %x, T %s)"],
];

/// These have no form at four bits.
#[rustfmt::skip]
const OTHER_RULES: &[[&str; 3]] = &[
    ["fadd half %f, 0.0", "fmul half %f, 1.0", "fsub half %f, -0.0"],
    ["fsub half %f, %f", "fadd half 0.0, 0.0", "fsub half %f, %f"],
    ["fadd nnan half %f, -0.0", "fmul nsz half %f, 1.0", "fmul nnan half %f, 1.0"],
    ["%a = getelementptr i8, ptr %p, i64 8; getelementptr inbounds i8, ptr %a, i64 -4",
        "getelementptr inbounds i8, ptr %p, i64 4", "getelementptr i8, ptr %p, i64 4"],
    ["%a = load i32, ptr %p; %s = lshr i32 %a, 8; trunc i32 %s to i8",
        "%q = getelementptr i8, ptr %p, i64 2; load i8, ptr %q", "%q = getelementptr i8, ptr %p, i64 1; load i8, ptr %q"],
    ["%a = load i8, ptr %p; add i8 %a, 0",
        "%w = load i16, ptr %p, !graver.bytewise !{}; trunc i16 %w to i8", "load i8, ptr %p"],
    ["%w = load i16, ptr %p, !graver.bytewise !{}; trunc i16 %w to i8",
        "load i8, ptr %p", "%l = load i8, ptr %p; freeze i8 %l"],
    ["shufflevector <2 x i8> %v, <2 x i8> %v, <2 x i32> <i32 1, i32 2>",
        "shufflevector <2 x i8> %v, <2 x i8> poison, <2 x i32> <i32 1, i32 2>",
        "shufflevector <2 x i8> %v, <2 x i8> poison, <2 x i32> <i32 1, i32 0>"],
];

/// A function with these instructions, which returns nothing; and the last of them.
fn read(instructions: &str, bits: u32) -> (Module, Function, Value) {
    let text = format!(
        "define void @f(T %x, T %y, i1 %b, i1 %c, half %f, ptr %p, <2 x i8> %v) {{\n{}\nret void\n}}",
        instructions.replace("; ", "\n")
    );
    let text = text.replace("BITS", &bits.to_string()).replace("MAX", &(u64::MAX >> (65 - bits)).to_string());
    let (module, bodies) = graver_llvm::read(text.replace('T', &format!("i{bits}")).as_bytes()).unwrap();
    let f = *bodies.values().flatten().next().unwrap().clone();
    let last = f.prev(f.terminator(Function::ENTRY)).unwrap();
    (module, f, last)
}

fn verdict(prover: &mut Prover, old: &str, new: &str, bits: u32) -> Verdict {
    let (module, before, node) = read(old, bits);
    // With a further instruction in the place of the return, both functions number their values alike.
    let (_, after, replacement) = read(&format!("{old}; fence seq_cst; {new}"), bits);
    let replaced = &[(node, replacement)];
    let rewrite = Rewrite {
        rule: "planted",
        module: &module,
        before: &before,
        after: &after,
        node,
        replaced,
        known_bits: &[],
        assumed: &[],
    };
    prover.prove(&rewrite).unwrap().0
}

fn prover(limit: Duration) -> Prover {
    Prover { solver: Solver::new(limit).unwrap(), trusts_analyses: false }
}

#[test]
fn the_solver_refutes_each_wrong_rule() {
    let mut prover = prover(TIME_LIMIT);
    for &[old, wrong, right] in RULES.iter().chain(OTHER_RULES) {
        // A constant of the second rule overflows only at four bits.
        let bits = if old.contains("nsw") { 4 } else { 32 };
        assert!(matches!(verdict(&mut prover, old, wrong, bits), Verdict::Refuted(_)), "{old} => {wrong}");
        assert_eq!(verdict(&mut prover, old, right, bits), Verdict::Proved, "{old} => {right}");
    }
}

#[test]
fn trying_every_input_refutes_each_wrong_rule() {
    let mut tables = Tables::default();
    let mut behaviour = |instructions: &str| {
        let (_, mut f, last) = read(instructions, 4);
        let narrow = graver_ir::Signature { params: f.signature.params[..4].to_vec(), ..f.signature.clone() };
        let old_params = f.params().to_vec();
        f.replace_signature(&narrow);
        for (old, new) in old_params.into_iter().zip(f.params().to_vec()) {
            f.replace_uses(old, new);
        }
        f.remove(f.terminator(Function::ENTRY));
        f.at_end(Function::ENTRY, Loc::UNKNOWN).terminate(Op::Return, &[last], &[]);
        tables.behaviour(&f).unwrap()
    };
    let leaves_no_choice =
        |rule: &&[&str; 3]| !rule.iter().any(|text| text.contains("freeze") || text.contains("undef"));
    for &[old, wrong, right] in RULES.iter().filter(leaves_no_choice) {
        assert!(!behaviour(old).is_refined_by(&behaviour(wrong)), "{old} => {wrong}");
        assert!(behaviour(old).is_refined_by(&behaviour(right)), "{old} => {right}");
    }
}

#[test]
fn a_time_out_proves_nothing() {
    let old = "%a = and T %x, %y; %o = or T %x, %y; %l = mul T %a, %o; %m = xor T %x, %a; %n = xor T %y, %a; \
               %r = mul T %m, %n; add T %l, %r";
    assert_eq!(verdict(&mut prover(TIME_LIMIT), old, "mul T %x, %y", 4), Verdict::Proved);
    assert_eq!(verdict(&mut prover(Duration::from_millis(200)), old, "mul T %x, %y", 64), Verdict::timed_out());
}
