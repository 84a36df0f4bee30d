//! What the JIT does on every system. It also runs on Windows, under Wine.

#![expect(unsafe_code, reason = "calling generated code is unsafe")]

use graver::{Code, Compiler, Jit, Module, OptLevel};

fn at_each_level(text: &str, prepare: impl Fn(Jit) -> Jit, check: impl Fn(&Code)) {
    for level in [OptLevel::O0, OptLevel::O2] {
        let jit = prepare(Jit::new(Compiler::new().opt_level(level).verify_each(true)));
        check(&jit.add(Module::parse("test.ll", text).unwrap()).unwrap());
    }
}

fn function<F: Copy>(code: &Code, name: &str) -> F {
    // SAFETY: The tests give each function its own type.
    unsafe { code.function(name) }.unwrap()
}

#[test]
fn code_calls_the_host_and_the_c_library() {
    extern "C" fn weigh(a: i32, b: f64, c: i64, d: f32, e: i8, f: f64) -> f64 {
        f64::from(a) + 2.0 * b + 3.0 * c as f64 + 4.0 * f64::from(d) + 5.0 * f64::from(e) + 6.0 * f
    }
    let text = r#"
        @format = constant [6 x i8] c"%d %g\00"
        @count = global i32 0
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @start, ptr null}]
        declare double @weigh(i32, double, i64, float, i8 signext, double)
        declare i32 @sprintf(ptr, ptr, ...)
        define internal void @start() { store i32 7, ptr @count ret void }
        define i32 @describe(ptr %text, double %x) {
          %rest = frem double %x, 4.0
          %weight = call double @weigh(i32 1, double %rest, i64 3, float 4.0, i8 signext -5, double %x)
          %count = load i32, ptr @count
          %length = call i32 (ptr, ptr, ...) @sprintf(ptr %text, ptr @format, i32 %count, double %weight)
          ret i32 %length
        }"#;
    let prepare = |jit: Jit| {
        jit.define("weigh", weigh as *const u8);
        jit
    };
    at_each_level(text, prepare, |code| {
        // SAFETY: The constructor only stores.
        unsafe { code.construct() };
        let mut buffer = [0; 16];
        let length = function::<extern "C" fn(&mut [u8; 16], f64) -> i32>(code, "describe")(&mut buffer, 6.5);
        assert_eq!(&buffer[..length as usize], b"7 45");
    });
}

#[test]
fn wide_integers_divide() {
    let text = "define i64 @f(i64 %a, i64 %b) {
          %wide = zext i64 %a to i128
          %dividend = shl i128 %wide, 60
          %divisor = sext i64 %b to i128
          %quotient = sdiv i128 %dividend, %divisor
          %narrow = trunc i128 %quotient to i64
          ret i64 %narrow
        }";
    at_each_level(
        text,
        |jit| jit,
        |code| assert_eq!(function::<extern "C" fn(i64, i64) -> i64>(code, "f")(600, -3 << 58), -800),
    );
}

#[test]
fn a_panic_unwinds_through_generated_frames() {
    extern "C-unwind" fn fail(_: *mut u8) {
        std::panic::resume_unwind(Box::new(42));
    }
    let text = "declare void @fail(ptr)
        define void @grown(i64 %size) noinline { %room = alloca i8, i64 %size call void @fail(ptr %room) ret void }
        define double @f(double %x) { %room = alloca [9000 x i8] store volatile i8 1, ptr %room call void @grown(i64 50000) ret double %x }";
    let prepare = |jit: Jit| {
        jit.define("fail", fail as *const u8);
        jit
    };
    at_each_level(text, prepare, |code| {
        let f = function::<extern "C-unwind" fn(f64) -> f64>(code, "f");
        assert_eq!(std::panic::catch_unwind(|| f(1.0)).unwrap_err().downcast_ref(), Some(&42));
    });
}

#[test]
fn a_fault_takes_the_place_of_a_null_check() {
    let text = r#"define i64 @load(ptr addrspace(1) %object) gc "graver" {
          %is_null = icmp eq ptr addrspace(1) %object, null
          br i1 %is_null, label %null, label %go, !make.implicit !{}
        go:
          %value = load i64, ptr addrspace(1) %object
          ret i64 %value
        null:
          ret i64 7
        }"#;
    let code =
        Jit::new(Compiler::new()).catch_null_faults().unwrap().add(Module::parse("test.ll", text).unwrap()).unwrap();
    assert_eq!(code.managed_counts().implicit_null_checks, 1);
    let load = function::<extern "C" fn(Option<&u64>) -> u64>(&code, "load");
    assert_eq!([load(Some(&5)), load(None)], [5, 7]);
}

#[test]
fn freed_pages_come_back_empty() {
    let jit = Jit::new(Compiler::new());
    for round in 0..50 {
        let text = format!(
            "@zeros = global [5000000 x i32] zeroinitializer
            define i32 @swap() {{ %old = atomicrmw xchg ptr @zeros, i32 1 seq_cst %sum = add i32 %old, {round} ret i32 %sum }}"
        );
        let modules = [(); 4].map(|()| jit.add(Module::parse("test.ll", text.as_str()).unwrap()).unwrap());
        assert_eq!(modules.each_ref().map(|code| function::<extern "C" fn() -> i32>(code, "swap")()), [round; 4]);
    }
}

#[test]
fn code_for_another_system_is_refused() {
    let triple = if cfg!(windows) { "x86_64-linux-gnu" } else { "x86_64-pc-windows-gnu" };
    let error = Jit::new(Compiler::new().target(triple)).add(Module::new()).map(drop).unwrap_err();
    assert!(error.message().contains("code for"), "{error}");
}

#[cfg(not(target_os = "linux"))]
#[test]
fn what_only_linux_has_is_refused_by_name() {
    let module = |text: &str| Module::parse("test.ll", text).unwrap();
    let jit = || Jit::new(Compiler::new());
    let at_exit = "declare i32 @atexit(ptr) define void @f() { call i32 @atexit(ptr @f) ret void }";
    let with_frame = "define void @f(ptr %g) { call void %g() call void %g() ret void }";
    for (outcome, expected) in [
        (jit().add(module("@v = thread_local global i32 0")).map(drop), "a thread-local variable"),
        (jit().add(module(at_exit)).map(drop), "`atexit`"),
        (jit().add_lazy(module("")).map(drop), "compiling lazily"),
        (jit().runtime_call(|_| {}).map(drop), "a runtime call"),
        (jit().precompile(module("")).map(drop), "stored code"),
        (jit().perf_map(true).add(module("")).map(drop), "`perf`"),
        (jit().register_with_gdb(true).add(module(with_frame)).map(drop), "GDB"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}
