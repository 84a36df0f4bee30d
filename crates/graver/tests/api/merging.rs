//! The modules of one `Jit` are linked as the objects of one program are.

use std::sync::Barrier;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

use graver::{Code, ErrorKind, Jit};

use crate::{call, new_jit, parse};

/// A module whose `f` adds to `count`, which is defined so.
fn counter(jit: &Jit, definition: &str) -> Code {
    let text = format!(
        "$count = comdat any
        @count = {definition}
        define i64 @f(i64 %x) {{
          %old = atomicrmw add ptr @count, i64 %x seq_cst
          %new = add i64 %old, %x
          ret i64 %new
        }}"
    );
    jit.add(parse(&text)).unwrap()
}

#[test]
fn weak_variables_are_merged_for_as_long_as_any_module_has_them() {
    for definition in [
        "weak global i64 0",
        "linkonce_odr dso_local global i64 0, comdat",
        "weak_odr hidden global i64 0",
        "common global i64 0",
        "linkonce_odr thread_local global i64 0, comdat",
    ] {
        let jit = new_jit();
        let first = counter(&jit, definition);
        let second = counter(&jit, definition);
        assert_eq!([call(&first, "f", 1), call(&second, "f", 1)], [1, 2], "{definition}");
        assert_eq!(first.address("count").ok(), second.address("count").ok());
        drop(first);
        let third = counter(&jit, definition);
        assert_eq!([call(&second, "f", 1), call(&third, "f", 1)], [3, 4], "{definition}");
        drop((second, third));
        assert_eq!(call(&counter(&jit, definition), "f", 1), 1, "{definition}");
    }
}

#[test]
fn modules_that_are_added_at_once_are_merged() {
    for _ in 0..20 {
        let jit = new_jit();
        let barrier = Barrier::new(4);
        let add = || {
            barrier.wait();
            counter(&jit, "weak global i64 0")
        };
        let codes = thread::scope(|scope| [(); 4].map(|()| scope.spawn(add)).map(|thread| thread.join().unwrap()));
        assert_eq!(codes.each_ref().map(|code| call(code, "f", 1)), [1, 2, 3, 4]);
    }
}

#[test]
fn a_weak_function_yields_to_an_earlier_one() {
    extern "C" fn hosts(_: i64) -> i64 {
        9
    }
    let module = |linkage: &str, result: i64| {
        parse(&format!(
            "define {linkage} i64 @g(i64 %x) {{ ret i64 {result} }}
            define i64 @f(i64 %x) {{ %r = call i64 @g(i64 %x)\n ret i64 %r }}"
        ))
    };
    let jit = new_jit();
    let codes = [("weak", 1), ("weak", 2), ("", 3), ("weak", 4)].map(|it| jit.add(module(it.0, it.1)).unwrap());
    assert_eq!(codes.each_ref().map(|code| call(code, "f", 0)), [1, 1, 3, 3]);
    drop(codes);
    jit.define("g", hosts as *const u8);
    assert_eq!(call(&jit.add(module("weak", 5)).unwrap(), "f", 0), 9);
}

#[test]
fn a_common_variable_cannot_grow() {
    let jit = new_jit();
    let _small = counter(&jit, "common global i64 0");
    let error = jit.add(parse("@count = common global [2 x i64] zeroinitializer, align 8")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_merged_variable_is_constructed_once() {
    let text = "$count = comdat any
        @count = linkonce_odr global i64 0, comdat
        define internal void @init() comdat($count) { atomicrmw add ptr @count, i64 1 seq_cst\n ret void }
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @init, ptr @count }]
        define i64 @f(i64 %x) { %r = load i64, ptr @count\n ret i64 %r }";
    let jit = new_jit();
    let codes = [(); 2].map(|()| jit.add(parse(text)).unwrap());
    for code in &codes {
        // SAFETY: The constructor only counts.
        unsafe { code.construct() };
        assert_eq!(call(code, "f", 0), 1);
    }
}

#[test]
fn a_shared_static_object_outlives_the_module_that_constructed_it() {
    static DESTROYED: AtomicI64 = AtomicI64::new(0);
    let text = "@_ZGV6object = linkonce_odr global i8 0
        @destroyed = external global i64
        declare i32 @atexit(ptr)
        define internal void @destroy() { atomicrmw add ptr @destroyed, i64 1 seq_cst\n ret void }
        define i64 @f(i64 %x) {
          %was_made = atomicrmw xchg ptr @_ZGV6object, i8 1 seq_cst
          %is_new = icmp eq i8 %was_made, 0
          br i1 %is_new, label %make, label %done
        make:
          call i32 @atexit(ptr @destroy)
          br label %done
        done:
          %r = load atomic i64, ptr @destroyed seq_cst, align 8
          ret i64 %r
        }";
    let jit = new_jit();
    jit.define("destroyed", DESTROYED.as_ptr().cast());
    let first = jit.add(parse(text)).unwrap();
    assert_eq!(call(&jit.add(parse(text)).unwrap(), "f", 0), 0);
    drop(jit);
    assert_eq!(call(&first, "f", 0), 0);
    drop(first);
    assert_eq!(DESTROYED.load(SeqCst), 1);
}

#[test]
fn a_library_function_that_is_given_is_not_folded() {
    extern "C" fn sqrt(x: f64) -> f64 {
        x + 1.0
    }
    let text = "declare double @sqrt(double)\ndeclare double @llvm.sqrt.f64(double)
        define i64 @f(i64 %x) { %root = call double @sqrt(double 16.0)\n %r = fptosi double %root to i64\n ret i64 %r }";
    let defining = new_jit();
    defining.define("sqrt", sqrt as *const u8);
    let resolving = new_jit().resolver(|name| (name == "sqrt").then_some(sqrt as *const u8));
    let exporting = new_jit();
    let _export = exporting.add(parse("define double @sqrt(double %x) { ret double 17.0 }")).unwrap();
    let results = [defining, resolving, exporting, new_jit()].map(|jit| call(&jit.add(parse(text)).unwrap(), "f", 0));
    assert_eq!(results, [17, 17, 17, 4]);
}

#[test]
fn an_export_captures_calls_by_name_but_no_instructions() {
    let jit = new_jit();
    let exports = "define ptr @memset(ptr %p, i32 %byte, i64 %size) { store i8 7, ptr %p\n ret ptr %p }
        define double @fmod(double %x, double %y) { ret double 0.0 }";
    let _exports = jit.add(parse(exports)).unwrap();
    let text = "declare ptr @memset(ptr, i32, i64)
        @bytes = global i64 0
        define i64 @fill(i64 %size) {
          call void @llvm.memset.p0.i64(ptr @bytes, i8 1, i64 %size, i1 false)
          call ptr @memset(ptr @bytes, i32 0, i64 1)
          %r = load i64, ptr @bytes
          ret i64 %r
        }
        define i64 @remainder(i64 %x) {
          %float = sitofp i64 %x to double
          %rest = frem double %float, 5.0
          %r = fptosi double %rest to i64
          ret i64 %r
        }";
    let code = jit.add(parse(text)).unwrap();
    assert_eq!([call(&code, "fill", 3), call(&code, "remainder", 8)], [0x01_01_07, 3]);
}
