//! What stored code and lazy compilation save, and what many modules cost. `cargo xtask bench embedding` runs it.

#![expect(unsafe_code, reason = "calling generated code is unsafe")]

use std::time::Instant;

use graver::{Code, Compiler, IntCmp, Jit, Module, Signature, Type};

type Function = extern "C-unwind" fn(i64) -> i64;

fn milliseconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (1e3 * start.elapsed().as_secs_f64(), result)
}

/// Functions `f0` and so on, each a loop of about 30 instructions.
fn functions(count: usize) -> Module {
    let mut module = Module::new();
    for number in 0..count {
        let function = module.declare_function(&format!("f{number}"), &Signature::new(&[Type::I64], &[Type::I64]));
        let mut b = module.define(function.unwrap());
        let (index, state) = (b.variable(Type::I64), b.variable(Type::I64));
        let (body, done) = (b.block(), b.block());
        b.jump(body);
        b.switch_to(body);
        let mut value = b.get(state);
        for round in 1..8 {
            let product = b.mul(value, b.int(Type::I64, number as i64 * 2 + 3));
            let shifted = b.lshr(product, b.int(Type::I64, round));
            value = b.xor(shifted, b.param(0));
        }
        b.set(state, value);
        let old = b.get(index);
        let next = b.add(old, b.int(Type::I64, 1));
        b.set(index, next);
        let goes_on = b.icmp(IntCmp::Slt, next, b.param(0));
        b.branch(goes_on, body, done);
        b.switch_to(done);
        b.ret(&[value]);
        b.finish().unwrap();
    }
    module
}

fn function(code: &Code, name: &str) -> Function {
    // SAFETY: All the functions here have this type, and their code outlives the calls.
    unsafe { code.function(name) }.unwrap()
}

fn stored_code() {
    let text = std::fs::read(xtask::programs::named("sqlite").unwrap().module().unwrap()).unwrap();
    let module = Module::parse("sqlite.ll", text).unwrap();
    let jit = Jit::new(Compiler::new());
    let stored = jit.precompile(module.clone()).unwrap();
    let (compiling, _) = milliseconds(|| jit.add(module).unwrap());
    // SAFETY: The bytes are graver's own.
    let (loading, _) = milliseconds(|| unsafe { jit.load(&stored) }.unwrap());
    println!("| SQLite: compiling; loading stored code | {compiling:.0} ms | {loading:.1} ms |");
}

fn lazy_functions() {
    let module = functions(100_000);
    let call_some = |code: Code| {
        let results: Vec<i64> = (0..100).map(|step| function(&code, &format!("f{}", step * 1000))(5)).collect();
        (results, code)
    };
    let copy = module.clone();
    let (eager, (expected, _code)) = milliseconds(|| call_some(Jit::new(Compiler::new()).add(copy).unwrap()));
    let (lazy, (results, _code)) = milliseconds(|| call_some(Jit::new(Compiler::new()).add_lazy(module).unwrap()));
    assert_eq!(results, expected);
    println!("| 100,000 functions, 100 called: eager; lazy | {eager:.0} ms | {lazy:.0} ms |");
}

fn many_modules() {
    const ROUNDS: usize = 200;
    let jit = Jit::new(Compiler::new());
    let small = functions(1);
    let panic = || assert!(std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err());
    let mut live = Vec::new();
    let [few, many] = [10, 10_000].map(|count| {
        live.resize_with(count, || jit.add(small.clone()).unwrap());
        let (first, ()) = milliseconds(panic);
        let (later, ()) = milliseconds(|| (0..ROUNDS).for_each(|_| panic()));
        let (replacing, ()) = milliseconds(|| {
            for round in 0..ROUNDS {
                live[round * 37 % count] = jit.add(small.clone()).unwrap();
            }
        });
        [first, later / ROUNDS as f64, replacing / ROUNDS as f64]
    });
    for (index, what) in ["The first panic", "A later panic", "Adding a module and freeing one"].iter().enumerate() {
        println!("| {what}, with 10 modules; with 10,000 | {:.3} ms | {:.3} ms |", few[index], many[index]);
    }
}

fn main() {
    println!("\n| The library | | |\n|---|--:|--:|");
    stored_code();
    lazy_functions();
    many_modules();
}
