//! What a module registers with the process, and what becomes of that when the module goes.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

use graver::ErrorKind;

use crate::{call, new_jit, parse};

#[test]
fn a_variable_in_the_unwinders_section_is_only_a_variable() {
    extern "C-unwind" fn fail(_: i64) -> i64 {
        std::panic::resume_unwind(Box::new(()))
    }
    let jit = new_jit();
    jit.define("fail", fail as *const u8);
    let junk = "@junk = global [2 x i32] [i32 2000000000, i32 2000000000], section \".eh_frame\"";
    let _alone = jit.add(parse(junk)).unwrap();
    let function = "declare i64 @fail(i64)
        define i64 @f(i64 %x) { %r = call i64 @fail(i64 %x)\n store i64 %r, ptr @junk\n ret i64 %r }";
    let code = jit.add(parse(&format!("{junk}\n{function}"))).unwrap();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call(&code, "f", 0))).is_err());
}

#[test]
fn fork_handlers_go_with_their_module() {
    static FORKS: AtomicI64 = AtomicI64::new(0);
    let jit = new_jit();
    jit.define("forks", FORKS.as_ptr().cast());
    let registering = "@forks = external global i64\ndeclare i32 @pthread_atfork(ptr, ptr, ptr)
        define internal void @count() { atomicrmw add ptr @forks, i64 1 seq_cst\n ret void }
        define i64 @f(i64 %x) { call i32 @pthread_atfork(ptr @count, ptr null, ptr null)\n ret i64 0 }";
    let code = jit.add(parse(registering)).unwrap();
    // SAFETY: The child only exits.
    let fork = || unsafe {
        match libc::fork() {
            0 => libc::_exit(0),
            child => libc::waitpid(child, std::ptr::null_mut(), 0),
        }
    };
    call(&code, "f", 0);
    fork();
    drop(code);
    fork();
    assert_eq!(FORKS.load(SeqCst), 1);
}

#[test]
fn a_thread_locals_destructor_keeps_its_module() {
    static SEEN: AtomicI64 = AtomicI64::new(0);
    let text = "@seen = external global i64\n@__dso_handle = external hidden global i8
        @own = internal thread_local global i64 0
        declare i32 @__cxa_thread_atexit(ptr, ptr, ptr)
        define internal void @destroy(ptr %object) { %value = load i64, ptr %object\n store i64 %value, ptr @seen\n ret void }
        define i64 @f(i64 %x) {
          %object = call ptr @llvm.threadlocal.address(ptr @own)
          store i64 %x, ptr %object
          call i32 @__cxa_thread_atexit(ptr @destroy, ptr %object, ptr @__dso_handle)
          ret i64 0
        }";
    let jit = new_jit();
    jit.define("seen", SEEN.as_ptr().cast());
    thread::spawn(move || call(&jit.add(parse(text)).unwrap(), "f", 5)).join().unwrap();
    assert_eq!(SEEN.load(SeqCst), 5);
}

#[test]
fn adding_a_module_loads_no_library() {
    let module = |name| parse(&format!("!llvm.dependent-libraries = !{{!0}}\n!0 = !{{!\"{name}\"}}"));
    new_jit().add(module("m")).unwrap();
    let error = new_jit().add(module("z")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("library `z`"), "{error}");
}
