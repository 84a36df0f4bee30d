//! What the builder does so that a front end needn't.

use std::os::unix::process::ExitStatusExt;

use graver::{Builder, Compiler, ErrorKind, Module, Signature, Type, Value};

use crate::{build, call, new_jit};

/// The value of a function from `i64` to `i64`.
fn value_at(argument: i64, body: impl FnOnce(&mut Builder, Value) -> Value) -> i64 {
    let module = build(&[Type::I64], &[Type::I64], |b| {
        let x = b.param(0);
        let result = body(b, x);
        let result = b.sext(result, Type::I64);
        b.ret(&[result]);
    });
    call(&new_jit().add(module.unwrap()).unwrap(), "f", argument)
}

fn intrinsic(b: &mut Builder, name: &str, args: &[Value], results: &[Type]) -> Vec<Value> {
    let params: Vec<Type> = args.iter().map(|&arg| b.type_of(arg)).collect();
    b.intrinsic(name, &Signature::new(&params, results), args)
}

#[test]
fn constants_are_written_among_arguments() {
    assert_eq!(value_at(5, |b, _| b.mul(b.param(0), b.int(Type::I64, -3))), -15);
    let high_half = |b: &mut Builder, _| {
        let shifted = b.lshr(b.int(Type::I128, -2), b.int(Type::I8, 64));
        b.trunc(shifted, Type::I64)
    };
    assert_eq!(value_at(0, high_half), -1);
    let error = build(&[], &[], |b| {
        assert_eq!(b.int(Type::I8, -1), b.int(Type::I8, 255));
        b.int(Type::F32, 1);
        b.ret(&[b.param(3)]);
    });
    assert_eq!(error.unwrap_err().location().map(|(_, line, _)| line), Some(line!() as usize - 3));
}

#[test]
fn indices_and_amounts_have_any_width() {
    let indexed = |b: &mut Builder, x| {
        let index = b.trunc(x, Type::I8);
        let address = b.index(b.int(Type::PTR, 1000), index, 8);
        b.ptrtoint(address, Type::I64)
    };
    assert_eq!(value_at(-2, indexed), 984);
    assert_eq!(value_at(4, |b, x| b.shl(b.int(Type::I16, 3), x)), 48);
    let odd = Type::int(7).unwrap();
    assert_eq!(value_at(7 * 100 + 2, |b, x| b.fshl(b.int(odd, 1), b.int(odd, 1), x)), 4);
}

#[test]
fn intrinsics_are_built_by_name() {
    let power = |b: &mut Builder, x| {
        let exponent = b.sitofp(x, Type::F64);
        let by_name = intrinsic(b, "llvm.exp2.f64", &[exponent], &[Type::F64])[0];
        let by_method = b.exp2(exponent);
        b.prefetch(b.int(Type::PTR, 0), false, 3);
        let sum = b.fadd(by_name, by_method);
        b.fptosi(sum, Type::I64)
    };
    assert_eq!(value_at(10, power), 2048);
    let fixed = |b: &mut Builder, x| {
        let args = [x, b.int(Type::I64, 0x18), b.int(Type::I32, 4)];
        intrinsic(b, "llvm.smul.fix", &args, &[Type::I64])[0]
    };
    assert_eq!(value_at(0x20, fixed), 0x30);
    let overflows = |b: &mut Builder, x| intrinsic(b, "llvm.umul.with.overflow", &[x, x], &[Type::I64, Type::BOOL])[1];
    assert_eq!([value_at(1 << 31, overflows), value_at(1 << 32, overflows)], [0, -1]);
    let fenced_later = |b: &mut Builder, x| {
        let number = b.sadd_or_trap(x, x);
        let float = b.sitofp(number, Type::F64);
        let fenced = intrinsic(b, "llvm.arithmetic.fence", &[float], &[Type::F64])[0];
        b.fptosi(fenced, Type::I64)
    };
    assert_eq!(value_at(4, fenced_later), 8);
    assert_eq!(value_at(0, |b, _| intrinsic(b, "llvm.get.rounding", &[], &[Type::I32])[0]), 1);

    for name in ["llvm.no.such.thing", "llvm.ctpop", "puts", "llvm.trap()\n}"] {
        let error = build(&[], &[], |b| {
            intrinsic(b, name, &[], &[]);
            b.ret(&[]);
        });
        assert_eq!(error.unwrap_err().location().map(|(file, _, _)| file), Some(file!()), "{name}");
    }
}

#[test]
fn overflow_traps() {
    let module = build(&[Type::I64], &[Type::I64], |b| {
        let square = b.smul_or_trap(b.param(0), b.param(0));
        b.ret(&[square]);
    });
    let code = new_jit().add(module.unwrap()).unwrap();
    assert_eq!(call(&code, "f", -3_000_000_000), 9_000_000_000_000_000_000);
    let mut status = 0;
    // SAFETY: The child only runs the function, and ends.
    unsafe {
        let f = code.function::<extern "C" fn(i64) -> i64>("f").unwrap();
        match libc::fork() {
            0 => {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                libc::_exit(f(4_000_000_000) as i32)
            }
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert!(matches!(std::process::ExitStatus::from_raw(status).signal(), Some(libc::SIGILL | libc::SIGTRAP)));
}

#[test]
fn a_dropped_builder_is_an_error() {
    let mut module = Module::new();
    let f = module.declare_function("getpid", &Signature::new(&[], &[])).unwrap();
    let (mut b, line) = (module.define(f), line!());
    b.ret(&[]);
    let error = new_jit().add(module.clone()).unwrap_err();
    assert!(error.message().contains("without `finish`"), "{error}");
    assert_eq!(error.location().map(|(_, line, _)| line), Some(line as usize));

    let mut b = module.define(f);
    b.ret(&[]);
    b.finish().unwrap();
    assert!(new_jit().add(module).unwrap().address("getpid").is_ok());
}

#[test]
fn an_unknown_feature_is_an_error_with_the_nearest_name() {
    let cases = [("x86_64", "+avx2,+bmi1", "bmi"), ("x86_64", "-SSE4_2", "sse4.2"), ("aarch64", "+dotrpod", "dotprod")];
    for (triple, list, nearest) in cases {
        let error = Compiler::new().target(triple).features(list).object(Module::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains(&format!("did you mean `{nearest}`?")), "{error}");
    }
}

#[test]
fn one_access_serves_for_loads_and_stores() {
    let length = graver::Access::new().non_negative();
    let module = build(&[Type::PTR], &[], |b| {
        let old = b.load_with(Type::I32, b.param(0), length);
        b.store_with(b.param(0), old, length);
        b.ret(&[]);
    });
    let text = module.unwrap().to_string();
    let has_range = |op: &str| text.lines().any(|line| line.contains(op) && line.contains("!range"));
    assert!(has_range("load") && !has_range("store"), "{text}");
}

#[test]
fn an_intrinsic_means_what_it_does_on_the_modules_target() {
    const WINDOWS: &str = "x86_64-pc-windows-gnu";
    let build_for = |triple: &str| {
        let mut module = Module::for_target(triple).unwrap();
        let f = module.declare_function("f", &Signature::new(&[], &[Type::PTR])).unwrap();
        let mut b = module.define(f);
        let slot = intrinsic(&mut b, "llvm.addressofreturnaddress", &[], &[Type::PTR])[0];
        b.ret(&[slot]);
        b.finish().map(|()| module)
    };
    let error = build_for(WINDOWS).unwrap_err();
    assert!(error.message().contains("on Windows"), "{error}");
    let error = Compiler::new().target(WINDOWS).object(build_for("x86_64-linux-gnu").unwrap()).unwrap_err();
    assert!(error.message().contains("was built for"), "{error}");
}
