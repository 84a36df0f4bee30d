//! No use of a runtime call's safe methods corrupts memory.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use graver::managed::{RuntimeCall, Stack};
use graver::{Code, Jit};

use crate::{call, new_jit, parse};

const SOURCE: &str = r#"
declare i64 @runtime(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64)

define i32 @personality() {
  ret i32 0
}

define i64 @unmanaged(i64 %x) {
  %r = call i64 @runtime(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 %x)
  %sum = add i64 %r, 1
  ret i64 %sum
}

define i64 @inner(i64 %x) noinline gc "graver" {
  %r = call i64 @runtime(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 %x) [ "deopt"(i64 %x) ]
  %sum = add i64 %r, 10
  ret i64 %sum
}

define i64 @outer(i64 %x) gc "graver" personality ptr @personality {
  %r = invoke i64 @inner(i64 %x) [ "deopt"(i64 %x) ] to label %done unwind label %caught
done:
  %sum = add i64 %r, 100
  ret i64 %sum
caught:
  landingpad { ptr, i32 } catch ptr null
  ret i64 %x
}

define tailcc i64 @popping(i64 %x) noinline gc "graver" {
  %r = call i64 @runtime(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 %x)
  %sum = add i64 %r, 10
  ret i64 %sum
}

define i64 @calls_popping(i64 %x) {
  %r = call tailcc i64 @popping(i64 %x)
  %sum = add i64 %r, 100
  ret i64 %sum
}
"#;

/// The runtime call is dropped at once, and so is the `Jit`.
fn compile(jit: Jit, body: impl Fn(&mut Stack) + Send + Sync + 'static) -> Code {
    jit.define("runtime", jit.runtime_call(body).unwrap().address());
    jit.add(parse(SOURCE)).unwrap()
}

fn give(stack: &Stack, result: u64) {
    // SAFETY: Every result here is an integer.
    unsafe { stack.set_result(result) }
}

#[test]
fn arguments_end_with_the_callers_frame() {
    let code = compile(new_jit(), |stack| {
        let mut arguments = stack.arguments();
        give(stack, (0..10).map(|_| arguments.integer()).sum());
        assert!(catch_unwind(AssertUnwindSafe(|| (0..100).map(|_| arguments.integer()).max())).is_err());
        assert!(catch_unwind(AssertUnwindSafe(|| (0..100).map(|_| arguments.float()).max())).is_err());
    });
    assert_eq!([call(&code, "inner", 1000), call(&code, "unmanaged", 1000)], [1055, 1046]);
}

#[test]
fn a_result_that_is_not_set_is_zero() {
    assert_eq!(call(&compile(new_jit(), |_| {}), "outer", 7), 110);
    let leaving = compile(new_jit(), |stack| assert!(stack.top().unwrap().return_to_caller()));
    assert_eq!(call(&leaving, "outer", 7), 100);
}

#[test]
fn an_invalidated_frame_keeps_its_call() {
    let jit = new_jit();
    let witness = Arc::new(1000);
    let captured = witness.clone();
    let on_return = Mutex::new(jit.runtime_call(move |stack| give(stack, *captured)).ok());
    let code = compile(jit, move |stack| {
        let on_return = on_return.lock().unwrap().take().unwrap();
        assert!(stack.top().unwrap().invalidate(&on_return));
    });
    assert_eq!(call(&code, "outer", 0), 1110);
    assert_eq!(Arc::strong_count(&witness), 1, "the closure is freed afterwards");
}

#[test]
fn a_closure_may_drop_its_own_call() {
    static OWN: Mutex<Option<RuntimeCall>> = Mutex::new(None);
    static HOLDERS: AtomicI64 = AtomicI64::new(0);
    let witness = Arc::new(());
    let weak = Arc::downgrade(&witness);
    let own = new_jit().runtime_call(move |_| {
        let _captured = &witness;
        let weak = weak.clone();
        OWN.lock().unwrap().take();
        HOLDERS.store(weak.strong_count() as i64, SeqCst);
    });
    let address = OWN.lock().unwrap().insert(own.unwrap()).address();
    // SAFETY: A runtime call takes any scalars, and this one lives when it is called.
    unsafe { std::mem::transmute::<*const u8, extern "C" fn()>(address)() };
    assert_eq!(HOLDERS.load(SeqCst), 1);
}

#[test]
fn abandoning_frames_makes_them_stale() {
    let jit = new_jit();
    let on_return = jit.runtime_call(|_| unreachable!()).unwrap();
    let code = compile(jit, move |stack| {
        let frames: Vec<_> = stack.frames().collect();
        give(stack, 5);
        assert!(frames[0].return_to_caller());
        for frame in &frames {
            assert!(frame.state().is_none() && frame.caller().is_none());
            assert!(!frame.return_to_caller() && !frame.unwind_to_handler() && !frame.invalidate(&on_return));
        }
        assert_eq!(stack.frames().map(|frame| frame.function()).collect::<Vec<_>>(), [frames[1].function()]);
    });
    assert_eq!(call(&code, "outer", 0), 105);
}

#[test]
fn a_frame_that_is_about_to_catch_is_still_walked() {
    let jit = new_jit();
    let on_return = jit.runtime_call(|_| unreachable!()).unwrap();
    let code = compile(jit, move |stack| {
        let outer = stack.frames().last().unwrap();
        assert!(outer.invalidate(&on_return) && outer.unwind_to_handler());
        let top = stack.top().unwrap();
        assert_eq!(top.state().unwrap().frames[0].registers[0].bits(), 7);
        assert!(top.function() == outer.function() && !top.is_invalidated() && !top.invalidate(&on_return));
    });
    assert_eq!(call(&code, "outer", 7), 7);
}

#[test]
fn the_return_of_a_function_that_pops_its_arguments_is_left_alone() {
    let code = compile(new_jit(), |stack| assert!(!stack.top().unwrap().return_to_caller()));
    assert_eq!(call(&code, "calls_popping", 0), 110);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_abandoned_frame_preserves_the_register_that_has_no_result() {
    for (ty, returned) in [("void", "void"), ("double", "double %d")] {
        let text = format!(
            r#"declare double @runtime()
            define preserve_mostcc {ty} @slow() noinline gc "graver" {{
              %d = call double @runtime()
              ret {returned}
            }}
            define i64 @f(i64 %x) gc "graver" {{
              %kept = call i64 asm sideeffect "mov $1, $0", "={{rax}},r"(i64 %x)
              call preserve_mostcc {ty} @slow()
              ret i64 %kept
            }}"#
        );
        let jit = new_jit();
        let leave = jit.runtime_call(|stack| {
            give(stack, 5);
            assert!(stack.top().unwrap().return_to_caller());
        });
        jit.define("runtime", leave.unwrap().address());
        assert_eq!(call(&jit.add(parse(&text)).unwrap(), "f", 77), 77, "{ty}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_float_from_the_runtime_displaces_no_integer() {
    let text = r#"declare preserve_mostcc double @runtime()
        define i64 @f(i64 %x) gc "graver" {
          %kept = call i64 asm sideeffect "mov $1, $0", "={rax},r"(i64 %x)
          call preserve_mostcc double @runtime()
          ret i64 %kept
        }"#;
    let jit = new_jit();
    jit.define("runtime", jit.runtime_call(|stack| give(stack, 5)).unwrap().address());
    assert_eq!(call(&jit.add(parse(text)).unwrap(), "f", 77), 77);
}
