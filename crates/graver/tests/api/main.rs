//! The library, used as an embedder would use it.

#![expect(unsafe_code, reason = "calling generated code is unsafe")]

mod builder;
mod c_signatures;
mod compiler;
mod conveniences;
mod jit;
mod lazy;
mod lines;
mod linking;
mod merging;
mod misuse;
mod objects;
mod results;
mod stack_misuse;
mod stored;
mod unloading;

use graver::{Builder, Code, Compiler, Jit, Module, Signature, Type};

/// A module with one function, `f`.
fn build(params: &[Type], results: &[Type], body: impl FnOnce(&mut Builder)) -> Result<Module, graver::Error> {
    let mut module = Module::new();
    let function = module.declare_function("f", &Signature::new(params, results))?;
    let mut builder = module.define(function);
    body(&mut builder);
    builder.finish().map(|()| module)
}

fn new_jit() -> Jit {
    Jit::new(Compiler::new().verify_each(true))
}

fn parse(text: &str) -> Module {
    Module::parse("test.ll", text).unwrap()
}

/// Calls a function from `i64` to `i64`.
fn call(code: &Code, name: &str, argument: i64) -> i64 {
    // SAFETY: The tests call only their own functions of this type.
    unsafe { code.function::<extern "C-unwind" fn(i64) -> i64>(name) }.unwrap()(argument)
}
