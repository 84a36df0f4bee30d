//! What the random programs don't do: throwing, calling back, collecting from another thread, and foreign faults.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use graver::managed::{RuntimeCall, Slot, Stack};
use graver::{Code, Compiler, Jit, Module};

const SOURCE: &str = r#"
declare void @outer()
declare void @inner(i64, double)
declare void @throw(i64) noreturn

define i32 @personality() {
  ret i32 0
}

define i64 @load(ptr addrspace(1) %object) noinline gc "graver" {
  %is_null = icmp eq ptr addrspace(1) %object, null
  br i1 %is_null, label %null, label %go, !make.implicit !{}
go:
  %value = load i64, ptr addrspace(1) %object
  ret i64 %value
null:
  call void @throw(i64 1000)
  unreachable
}

define i64 @catch(ptr addrspace(1) %object, i64 %kept) gc "graver" personality ptr @personality {
  %value = invoke i64 @load(ptr addrspace(1) %object) to label %done unwind label %caught
done:
  ret i64 %value
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %pad, 0
  %number = ptrtoint ptr %exception to i64
  %sum = add i64 %number, %kept
  ret i64 %sum
}

define ptr addrspace(1) @call_outer(ptr addrspace(1) %object) gc "graver" {
  call void @outer() [ "graver.frame"(i64 1, i64 0) ]
  ret ptr addrspace(1) %object
}

define ptr addrspace(1) @call_inner(ptr addrspace(1) %object, float %x, i8 %y) gc "graver" {
  call void @inner(i64 5, double 2.5) [ "graver.frame"(i64 2, i64 3, float %x, i8 %y, i1 true, i64 poison) ]
  ret ptr addrspace(1) %object
}
"#;

fn compile(jit: &Jit, [outer, inner, throw]: [fn(&mut Stack); 3]) -> (Code, [RuntimeCall; 3]) {
    let calls = [("outer", outer), ("inner", inner), ("throw", throw)]
        .map(|(name, body)| jit.runtime_call(body).inspect(|call| jit.define(name, call.address())).unwrap());
    (jit.add(Module::parse("calls.ll", SOURCE).unwrap()).unwrap(), calls)
}

fn unused(_: &mut Stack) {
    unreachable!()
}

fn throw(stack: &mut Stack) {
    // SAFETY: The handler takes the exception as a number.
    unsafe { stack.set_result(stack.arguments().integer()) };
    assert!(stack.frames().find(|frame| frame.has_handler()).unwrap().unwind_to_handler());
}

#[test]
fn a_null_check_throws_to_a_callers_handler() {
    for is_implicit in [false, true] {
        let jit = Jit::new(Compiler::new());
        let jit = if is_implicit { jit.catch_null_faults().unwrap() } else { jit };
        let (code, _calls) = compile(&jit, [unused, unused, throw]);
        assert_eq!(code.managed_counts().implicit_null_checks, usize::from(is_implicit));
        // SAFETY: The type is the function's.
        let catch: extern "C" fn(Option<&u64>, u64) -> u64 = unsafe { code.function("catch").unwrap() };
        assert_eq!([catch(Some(&7), 1), catch(None, 2), catch(None, 3)], [7, 1002, 1003]);
    }
}

#[test]
fn another_thread_moves_the_roots_of_nested_calls() {
    type CallInner = extern "C" fn(u64, f32, i8) -> u64;
    static CALL_INNER: AtomicUsize = AtomicUsize::new(0);
    fn outer(_: &mut Stack) {
        // SAFETY: The test has stored the address of a function of this type.
        let call_inner = unsafe { std::mem::transmute::<usize, CallInner>(CALL_INNER.load(Ordering::Relaxed)) };
        assert_eq!(call_inner(0x2000, 1.5, -1), 0x2008);
    }
    fn inner(stack: &mut Stack) {
        let mut arguments = stack.arguments();
        assert_eq!([arguments.integer(), arguments.float()], [5, 2.5f64.to_bits()]);
        let frames: Vec<_> = stack.frames().flat_map(|frame| frame.state().unwrap().frames).collect();
        assert_eq!(frames.iter().map(|frame| (frame.method, frame.position)).collect::<Vec<_>>(), [(2, 3), (1, 0)]);
        let integers = [Slot::Int { bits: 8, value: 255 }, Slot::Int { bits: 1, value: 1 }];
        assert_eq!(frames[0].registers, [Slot::F32(1.5), integers[0], integers[1], Slot::Dead]);
        assert!(!stack.frames().last().unwrap().return_to_caller(), "a frame of the runtime's is in the way");
        // SAFETY: The code never looks at its objects.
        std::thread::scope(|scope| _ = scope.spawn(move || unsafe { stack.update_roots(|_, address| address + 8) }));
    }
    let (code, _calls) = compile(&Jit::new(Compiler::new()), [outer, inner, unused]);
    // SAFETY: The types are those of the functions, which never look at their objects.
    let (call_outer, call_inner): (extern "C" fn(u64) -> u64, CallInner) =
        unsafe { (code.function("call_outer").unwrap(), code.function("call_inner").unwrap()) };
    CALL_INNER.store(call_inner as usize, Ordering::Relaxed);
    assert_eq!(call_outer(0x1000), 0x1008);
}

/// It runs again as a process of its own. Rust's handler, which is the one before ours, reports a stack overflow.
#[test]
fn other_faults_go_to_the_previous_handler() {
    fn overflow(depth: u64) -> u64 {
        std::hint::black_box(overflow as fn(u64) -> u64)(depth + 1) ^ std::hint::black_box(depth)
    }
    if let Ok(fault) = std::env::var("GRAVER_FAULT") {
        let (code, _calls) = compile(&Jit::new(Compiler::new()).catch_null_faults().unwrap(), [unused; 3]);
        // SAFETY: The type is the function's, and the process is meant to die at its load.
        let load: extern "C" fn(u64) -> u64 = unsafe { code.function("load").unwrap() };
        panic!("{}", if fault == "overflow" { overflow(0) } else { load(1 << 46) });
    }
    let run = |fault| {
        let mut again = xtask::this_executable();
        again.arg("other_faults_go").env("GRAVER_FAULT", fault).output().unwrap()
    };
    const SIGSEGV: i32 = 11;
    assert_eq!(run("wild").status.signal(), Some(SIGSEGV));
    assert!(String::from_utf8_lossy(&run("overflow").stderr).contains("has overflowed its stack"));
}
