//! Code that was compiled earlier.

use graver::managed::{FrameState, Slot};
use graver::{Attribute, Code, Compiler, Error, ErrorKind, IntCmp, Jit, Module, Signature, Type};

use crate::{call, new_jit, parse};

const TEXT: &str = "@scale = global i64 0
    @calls = thread_local global i64 0
    @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
    declare i64 @host(i64)
    define internal void @start() { store i64 3, ptr @scale\n ret void }
    define i64 @f(i64 %x) {
      %calls = atomicrmw add ptr @calls, i64 1 monotonic
      %scale = load i64, ptr @scale
      %product = mul i64 %x, %scale
      %sum = add i64 %product, %calls
      %r = call i64 @host(i64 %sum)
      ret i64 %r
    }";

/// [`TEXT`], and a managed function `halve` that deoptimizes for an odd number.
fn sample() -> Module {
    let mut module = parse(TEXT);
    let halve = module.declare_function("halve", &Signature::new(&[Type::I64], &[Type::I64])).unwrap();
    module.add_attribute(halve, Attribute::Managed).unwrap();
    let mut b = module.define(halve);
    b.set_line("halve.java", 7, 1);
    let low_bit = b.and(b.param(0), b.int(Type::I64, 1));
    let is_even = b.icmp(IntCmp::Eq, low_bit, b.int(Type::I64, 0));
    b.guard(is_even, &[], &FrameState::new(7, 0, [Some(b.param(0))]));
    let half = b.ashr(b.param(0), b.int(Type::I64, 1));
    b.ret(&[half]);
    b.finish().unwrap();
    module
}

fn load(jit: &Jit, bytes: &[u8]) -> Result<Code, Error> {
    // SAFETY: The bytes are graver's own, or damaged.
    unsafe { jit.load(bytes) }
}

fn check_sample(bytes: &[u8]) {
    extern "C" fn negate(value: i64) -> i64 {
        -value
    }
    let jit = new_jit();
    assert_eq!(load(&jit, bytes).unwrap_err().kind(), ErrorKind::Link);
    let exit = jit.runtime_call(|stack| {
        let state = stack.top().and_then(|frame| frame.state()).unwrap();
        let Slot::Int { value, .. } = state.frames[0].registers[0] else { unreachable!() };
        // SAFETY: The function returns an integer.
        unsafe { stack.set_result(3 * value + 1) };
    });
    jit.define(graver::managed::DEOPTIMIZE, exit.unwrap().address());
    jit.define("host", negate as *const u8);
    let code = load(&jit, bytes).unwrap();
    // SAFETY: The constructor only sets a variable.
    unsafe { code.construct() };
    assert_eq!([call(&code, "f", 10), call(&code, "f", 10)], [-30, -31]);
    assert_eq!([call(&code, "halve", 10), call(&code, "halve", 5)], [5, 16]);
    assert_eq!(jit.frames_at(code.address("halve").unwrap())[0].line, 7);
}

#[test]
fn stored_code_runs() {
    check_sample(&Compiler::new().precompile(sample()).unwrap());
}

/// These files were made from [`sample`], and must never be made anew.
#[test]
fn the_first_version_of_the_format_is_read() {
    let x86_64 = &include_bytes!("stored/version-1-x86_64.bin")[..];
    let aarch64 = &include_bytes!("stored/version-1-aarch64.bin")[..];
    let (own, other) = if cfg!(target_arch = "x86_64") { (x86_64, aarch64) } else { (aarch64, x86_64) };
    check_sample(own);
    let error = load(&new_jit(), other).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.message().contains("x86_64"), "{error}");
}

#[test]
fn any_damage_is_refused() {
    let (jit, bytes) = (new_jit(), Compiler::new().precompile(parse("define void @f() { ret void }")).unwrap());
    load(&jit, &bytes).unwrap();
    for index in 0..bytes.len() {
        assert_eq!(load(&jit, &bytes[..index]).unwrap_err().kind(), ErrorKind::Invalid);
        let mut damaged = bytes.clone();
        damaged[index] ^= 1 << (index % 8);
        let is_version = (8..12).contains(&index);
        let expected = if is_version { ErrorKind::Unsupported } else { ErrorKind::Invalid };
        assert_eq!(load(&jit, &damaged).unwrap_err().kind(), expected);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn code_for_a_richer_processor_is_refused() {
    let stored = |compiler: Compiler, text: &str| compiler.precompile(parse(text)).unwrap();
    let plain = "define void @f() { ret void }";
    // No processor has both AMD's and Intel's own extensions.
    let features = "+sse4a,+sm4,+avx512fp16";
    let rich = format!("define void @g() \"target-features\"=\"{features}\" {{ ret void }}");
    for bytes in [stored(Compiler::new().features(features), plain), stored(Compiler::new(), &rich)] {
        assert!(load(&new_jit(), &bytes).unwrap_err().message().contains("which this one lacks"));
    }
    load(&new_jit(), &stored(Compiler::new().cpu("native"), plain)).unwrap();
    // A module may choose among its functions by what the processor has.
    load(&new_jit(), &stored(Compiler::new(), &format!("{plain}\n{rich}"))).unwrap();
}

#[test]
fn implicit_null_checks_need_a_handler() {
    let mut module = Module::new();
    let f = module.declare_function("f", &Signature::new(&[Type::PTR], &[Type::I64])).unwrap();
    module.add_attribute(f, Attribute::Managed).unwrap();
    let mut b = module.define(f);
    let (if_null, otherwise) = (b.block(), b.block());
    b.branch_if_null(b.param(0), if_null, otherwise);
    b.switch_to(if_null);
    b.ret(&[b.int(Type::I64, -1)]);
    b.switch_to(otherwise);
    let value = b.load(Type::I64, b.param(0));
    b.ret(&[value]);
    b.finish().unwrap();

    let implicit = Compiler::new().precompile(module.clone()).unwrap();
    assert_eq!(load(&new_jit(), &implicit).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(call(&load(&new_jit().catch_null_faults().unwrap(), &implicit).unwrap(), "f", 0), -1);
    assert_eq!(call(&load(&new_jit(), &new_jit().precompile(module).unwrap()).unwrap(), "f", 0), -1);
}
