//! Functions that are compiled when they are first called.

use std::sync::Barrier;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use graver::{Code, Compiler, ErrorKind, Jit, OptLevel};

use crate::{call, new_jit, parse};

fn compiled(code: &Code) -> Vec<String> {
    let mut names: Vec<String> = code.symbols().into_iter().filter(|it| it.is_function).map(|it| it.name).collect();
    names.sort();
    names
}

#[test]
fn only_what_is_called_is_compiled_and_local_names_stay_local() {
    let text = "@count = internal global i64 0
        @table = internal constant [1 x ptr] [ptr @0]
        @own = internal thread_local global i64 100
        define internal i64 @strlen(i64 %x) noinline {
          %old = atomicrmw add ptr @count, i64 %x monotonic
          %base = load i64, ptr @own
          %r = add i64 %old, %base
          ret i64 %r
        }
        define private i64 @0(i64 %x) { %r = call i64 @strlen(i64 %x)\n ret i64 %r }
        define i64 @f(i64 %x) { %g = load volatile ptr, ptr @table\n %r = call i64 %g(i64 %x)\n ret i64 %r }
        define i64 @own_address(i64 %x) { ret i64 ptrtoint (ptr @own_address to i64) }
        define i64 @unused(i64 %x) { ret i64 0 }";
    let jit = new_jit();
    let (first, second) = (jit.add_lazy(parse(text)).unwrap(), jit.add_lazy(parse(text)).unwrap());
    assert_eq!(compiled(&first), [""; 0]);
    assert_eq!([call(&first, "f", 5), call(&first, "f", 1), call(&second, "f", 1)], [100, 105, 100]);
    assert_eq!(compiled(&first).len(), 3);
    assert!(first.address("strlen").is_err() && first.address("count").is_err());
    assert_eq!(call(&first, "own_address", 0), first.address("own_address").unwrap().addr() as i64);
}

#[test]
fn modules_refer_to_each_other_in_any_order() {
    let parity = |own: &str, other: &str, at_zero: i64| {
        parse(&format!(
            "@{own}_at_zero = global i64 {at_zero}\n@{other}_at_zero = external global i64\ndeclare i64 @{other}(i64)
            define i64 @{own}(i64 %n) {{
              %is_zero = icmp eq i64 %n, 0
              br i1 %is_zero, label %zero, label %more
            zero:
              %opposite = load i64, ptr @{other}_at_zero
              %answer = xor i64 %opposite, 1
              ret i64 %answer
            more:
              %less = sub i64 %n, 1
              %r = call i64 @{other}(i64 %less)
              ret i64 %r
            }}"
        ))
    };
    let jit = new_jit();
    let even = jit.add_lazy(parity("even", "odd", 1)).unwrap();
    assert_eq!(even.prepare("even").unwrap_err().kind(), ErrorKind::Link);
    let odd = jit.add_lazy(parity("odd", "even", 0)).unwrap();
    drop(jit);
    assert_eq!([call(&even, "even", 10), call(&even, "even", 7), call(&odd, "odd", 7)], [1, 0, 1]);
}

#[test]
fn the_first_call_keeps_every_argument() {
    for convention in ["ccc", "tailcc", "preserve_nonecc", "preserve_mostcc"] {
        let (mut params, mut args, mut sums) = (Vec::new(), Vec::new(), String::new());
        for index in 1..=26 {
            params.push(format!("i64 %i{index}, <2 x double> %v{index}"));
            args.push(format!("i64 {index}, <2 x double> <double 0.0, double {index}.0>"));
            let before = index - 1;
            sums += &format!(
                "%d{index} = extractelement <2 x double> %v{index}, i32 1\n%n{index} = fptosi double %d{index} to i64
                %p{index} = mul i64 %i{index}, %n{index}\n%s{index} = add i64 %s{before}, %p{index}\n"
            );
        }
        let (params, args) = (params.join(", "), args.join(", "));
        let text = format!(
            "define {convention} i64 @g({params}) noinline {{ %s0 = add i64 0, 0\n{sums} ret i64 %s26 }}
            define i64 @f(i64 %x) {{ %r = call {convention} i64 @g({args})\n %s = add i64 %r, %x\n ret i64 %s }}"
        );
        let code = new_jit().add_lazy(parse(&text)).unwrap();
        assert_eq!(call(&code, "f", 1), 1 + (1..=26).map(|n| n * n).sum::<i64>(), "{convention}");
    }
}

#[test]
fn threads_race_to_the_first_call() {
    let function = |n| format!("define i64 @f{n}(i64 %x) {{ %r = add i64 %x, {n}\n ret i64 %r }}\n");
    let code = new_jit().add_lazy(parse(&(0..50).map(function).collect::<String>())).unwrap();
    let start = Barrier::new(4);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                start.wait();
                (0..50).for_each(|n| assert_eq!(call(&code, &format!("f{n}"), 1), n + 1));
            });
        }
    });
    assert_eq!(compiled(&code).len(), 50);
}

#[test]
fn a_failure_goes_to_the_handler() {
    extern "C-unwind" fn give_up(_: i64) -> i64 {
        std::panic::resume_unwind(Box::new(()))
    }
    let jit = new_jit().on_lazy_error(|error| {
        assert_eq!((error.function(), error.location().map(|it| it.1)), (Some("f"), Some(1)), "{error}");
        Some(give_up as *const u8)
    });
    let text = "declare i64 @later(i64)\ndefine i64 @f(i64 %x) { %r = call i64 @later(i64 %x)\n ret i64 %r }";
    let code = jit.add_lazy(parse(text)).unwrap();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call(&code, "f", 1))).is_err());
    let _later = jit.add(parse("define i64 @later(i64 %x) { ret i64 %x }")).unwrap();
    assert_eq!(call(&code, "f", 1), 1);
}

#[test]
fn lazy_constructors_and_exit_handlers_run() {
    static LOG: AtomicI64 = AtomicI64::new(0);
    extern "C" fn note(digit: i64) {
        LOG.store(10 * LOG.load(SeqCst) + digit, SeqCst);
    }
    let text = "declare void @note(i64)\ndeclare i32 @atexit(ptr)
        define internal void @first() { call void @note(i64 1)\n call i32 @atexit(ptr @handler)\n ret void }
        define internal void @handler() { call void @note(i64 2)\n ret void }
        define internal void @last() { call void @note(i64 3)\n ret void }
        %entry = type { i32, ptr, ptr }
        @llvm.global_ctors = appending global [1 x %entry] [%entry { i32 65535, ptr @first, ptr null }]
        @llvm.global_dtors = appending global [1 x %entry] [%entry { i32 65535, ptr @last, ptr null }]";
    let jit = new_jit();
    jit.define("note", note as *const u8);
    let code = jit.add_lazy(parse(text)).unwrap();
    // SAFETY: They only call `note`.
    unsafe { code.construct() };
    drop((jit, code));
    assert_eq!(LOG.load(SeqCst), 123);
}

#[test]
fn labels_aliases_sections_and_shared_functions_work() {
    let text = "@targets = internal constant [2 x ptr] [ptr blockaddress(@pick, %zero), ptr blockaddress(@pick, %one)]
        @listed = global i64 7, section \"list\"
        @__start_list = external global i64
        @other_name = alias i64 (i64), ptr @aliased
        define i64 @aliased(i64 %x) { ret i64 100 }
        define linkonce_odr i64 @shared(i64 %x) { ret i64 ptrtoint (ptr @shared to i64) }
        define i64 @first_listed(i64 %x) { %r = load i64, ptr @__start_list\n ret i64 %r }
        define i64 @pick(i64 %x) {
          %slot = getelementptr ptr, ptr @targets, i64 %x
          %target = load ptr, ptr %slot
          indirectbr ptr %target, [label %zero, label %one]
        zero:
          ret i64 10
        one:
          ret i64 11
        }";
    let jit = new_jit();
    let (first, second) = (jit.add_lazy(parse(text)).unwrap(), jit.add_lazy(parse(text)).unwrap());
    assert_eq!(["pick", "other_name", "first_listed"].map(|name| call(&first, name, 1)), [11, 100, 7]);
    assert_eq!(call(&second, "shared", 0), first.address("shared").unwrap().addr() as i64);
}

#[test]
fn a_long_chain_of_lazy_modules_is_freed() {
    let jit = Jit::new(Compiler::new().opt_level(OptLevel::O0));
    let mut newest = jit.add_lazy(parse("define i64 @f0(i64 %x) { ret i64 %x }")).unwrap();
    for n in 1..300 {
        let before = n - 1;
        let text = format!("declare i64 @f{before}(i64)\ndefine ptr @f{n}() {{ ret ptr @f{before} }}");
        let code = jit.add_lazy(parse(&text)).unwrap();
        code.prepare(&format!("f{n}")).unwrap();
        newest = code;
    }
    let address = newest.symbols()[0].address as *const u8;
    assert_eq!(jit.frames_at(address)[0].function, "f299");
    std::thread::Builder::new().stack_size(32 << 10).spawn(|| drop(newest)).unwrap().join().unwrap();
    assert_eq!(jit.frames_at(address), []);
}
