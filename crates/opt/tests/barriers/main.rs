//! Publication barriers after the whole optimizer: enough of them, and few.

mod checker;
mod program;
#[path = "../support/mod.rs"]
mod support;

use graver_interp::Program;
use graver_ir::{Bodies, Module, Op, Value};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::program::Statement::{self, *};
use crate::support::Remat;

const A: usize = 0;
const B: usize = 1;
const C: usize = 2;
const D: usize = 3;
/// No case assigns this.
const OLD: usize = 4;

fn compile(remat: &str, statements: &[Statement]) -> (Module, Bodies) {
    let source = program::module(statements);
    let (module, bodies) = graver_llvm::read(source.as_bytes()).unwrap_or_else(|error| panic!("{error:?}\n{source}"));
    Remat::parse(remat).apply(module, bodies)
}

/// How many barriers run on each of some paths.
fn run((module, bodies): &(Module, Bodies)) -> Result<Vec<usize>, Value> {
    let program = Program::new(module, bodies);
    let mut random = SmallRng::seed_from_u64(0);
    [0, u64::MAX].into_iter().chain((0..10).map(|_| random.random())).map(|it| checker::run(&program, it)).collect()
}

#[track_caller]
fn check(remat: &str, statements: &[Statement]) -> Vec<usize> {
    let code = compile(remat, statements);
    let text = || graver_llvm::print_module(&code.0, &code.1);
    run(&code).unwrap_or_else(|node| panic!("{node} shares an unfenced object in {statements:?}\n{}", text()))
}

/// The most barriers that run on any path.
#[track_caller]
fn barriers(statements: &[Statement]) -> usize {
    check("; level: O2", statements).into_iter().max().unwrap()
}

/// Each of these shares an object in a way that is easy to miss, before an allocation whose barrier would come too late.
#[test]
fn hidden_escapes_are_fenced() {
    let cases: &[&[Statement]] = &[
        &[New(A), StorePair(None, OLD, A)],
        &[New(A), StorePair(None, A, OLD)],
        &[New(A), StorePair(Some(OLD), OLD, A)],
        &[New(A), Cast(C, A), Share(C)],
        &[New(A), CheckNull(A), Link(OLD, A)],
        &[New(A), Select(C, A, OLD), Share(C)],
        &[New(C), If(vec![New(A)], vec![Cast(A, C)]), Share(A)],
        &[New(A), New(C), Link(C, A), Share(C)],
        &[New(C), Share(C), New(A), Link(C, A)],
        &[New(C), Fence("release"), New(A), Link(C, A), Loop(vec![Follow(C, C)]), Share(C)],
        &[Construct(OLD), Share(OLD)],
        &[Construct(OLD), Follow(A, B), Share(A)],
        &[Construct(OLD), CallWithNothing],
        &[New(A), Exchange(A)],
        &[New(A), Guard(A)],
        &[New(A), NewWithState(C, A), Share(C)],
        &[New(A), Launch(C, A), Share(C)],
        &[New(A), Fence("acquire"), Share(A)],
        &[New(A), Fence("syncscope(\"singlethread\") release"), Share(A)],
        &[New(A), If(vec![Return(A)], vec![])],
        &[Loop(vec![Share(A), New(A)])],
    ];
    for case in cases {
        let statements = [case, &[New(B), Share(B)][..]].concat();
        assert!(barriers(&statements) > 0);

        // The checker must miss the barriers, even if the last one stays.
        let mut code = compile("; level: O2", &statements);
        let f = code.0.symbols.iter().find(|symbol| *symbol.1.name == *b"f").unwrap().0;
        let f = code.1[f].as_deref_mut().unwrap();
        let guards_last_store = |node| {
            let mut rest = std::iter::successors(f.next(node), |&it| f.next(it)).map(|it| f.op(it));
            rest.by_ref().take(2).eq([Op::Store, Op::Return])
        };
        let early: Vec<Value> = f.values().filter(|&it| f.op(it) == Op::Publish && !guards_last_store(it)).collect();
        early.into_iter().for_each(|barrier| f.remove(barrier));
        assert!(run(&code).is_err(), "{case:?}");
    }
}

#[test]
fn one_barrier_serves_many_objects() {
    assert_eq!(barriers(&[New(A), New(B), CallWithNothing, New(C), Call(A, B), Return(C)]), 1);
    assert_eq!(barriers(&[New(A), Construct(A), New(B), Construct(B), Call(A, B)]), 1);
}

#[test]
fn uses_that_share_nothing_need_none() {
    assert_eq!(barriers(&[New(A), New(B), Link(B, A), New(C), Call(B, C)]), 1);
    assert_eq!(barriers(&[New(A), Select(D, A, OLD), New(B), Call(D, B)]), 1);
    assert_eq!(barriers(&[New(A), Select(D, A, OLD), CheckNull(D), New(B), Call(D, B)]), 1);
    assert_eq!(barriers(&[New(A), StorePair(Some(A), OLD, OLD), New(B), Call(A, B)]), 1);
    assert_eq!(barriers(&[New(A), Guard(A), New(B), Call(A, B)]), 1);
}

#[test]
fn an_object_that_never_escapes_needs_none() {
    assert_eq!(barriers(&[New(A), New(B), Select(C, A, B), Construct(A), Link(C, OLD), Follow(D, A), Share(OLD)]), 0);
}

#[test]
fn barriers_merge_across_blocks() {
    assert_eq!(barriers(&[New(A), If(vec![CallWithNothing], vec![Share(OLD)]), New(B), Call(A, B)]), 1);
    assert_eq!(barriers(&[New(A), If(vec![New(B)], vec![CallWithNothing, New(B)]), Call(A, B)]), 1);
    assert_eq!(barriers(&[New(A), If(vec![New(B)], vec![CallWithNothing]), Call(A, B)]), 1);
}

#[test]
fn barriers_leave_loops() {
    assert_eq!(barriers(&[Loop(vec![New(B), Link(B, A), Cast(A, B)]), Return(A)]), 1);
}

#[test]
fn fences_are_reused() {
    assert_eq!(barriers(&[New(A), Fence("release"), Share(A)]), 0);
    assert_eq!(barriers(&[New(A), If(vec![Fence("seq_cst")], vec![Fence("release")]), Share(A)]), 0);
}

#[test]
fn random_programs_keep_the_rule() {
    let mut written = 0;
    let mut left = 0;
    for seed in 0..200 * xtask::effort() {
        let statements = program::generate(seed);
        written += check("; level: O0", &statements).iter().sum::<usize>();
        left += check("; level: O2", &statements).iter().sum::<usize>();
    }
    assert!(left > 0 && 2 * left < written, "{left} barriers ran, of {written}");
}
