//! The handler of null faults passes other signals on as the kernel would. Each case has a process to itself.

#![expect(unsafe_code, reason = "signal handlers and generated code are unsafe")]

use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::ptr::{null, null_mut};

use graver::{Compiler, Jit, Module};

const SOURCE: &str = r#"
define i64 @load(ptr addrspace(1) %object) gc "graver" {
  %is_null = icmp eq ptr addrspace(1) %object, null
  br i1 %is_null, label %null, label %go, !make.implicit !{}
go:
  %value = load i64, ptr addrspace(1) %object
  ret i64 %value
null:
  ret i64 7
}"#;

/// Prints whether `SIGSEGV` and `SIGUSR1` are blocked, and whether it runs on the alternate stack.
extern "C" fn report(_: c_int) {
    // SAFETY: These calls only ask and write, which a handler may do.
    unsafe {
        let mut mask = std::mem::zeroed();
        let mut stack: libc::stack_t = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &raw mut mask);
        libc::sigaltstack(null(), &raw mut stack);
        let is_blocked = |signal| libc::sigismember(&raw const mask, signal) == 1;
        let facts = [is_blocked(libc::SIGSEGV), is_blocked(libc::SIGUSR1), stack.ss_flags & libc::SS_ONSTACK != 0];
        let [first, second, third] = facts.map(|fact| b'0' + u8::from(fact));
        libc::write(2, [first, second, third, b' '].as_ptr().cast(), 4);
    }
}

/// Installs `report` with `flags`, and then sends two signals, each after a null check.
fn child(flags: c_int, catches_faults: bool) {
    // SAFETY: The handler has the type that its flags say.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = report as *const () as usize;
        action.sa_flags = flags;
        libc::sigaddset(&raw mut action.sa_mask, libc::SIGUSR1);
        libc::sigaction(libc::SIGSEGV, &raw const action, null_mut());
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    let jit = Jit::new(Compiler::new());
    let jit = if catches_faults { jit.catch_null_faults().unwrap() } else { jit };
    let code = jit.add(Module::parse("load.ll", SOURCE).unwrap()).unwrap();
    assert_eq!(code.managed_counts().implicit_null_checks, usize::from(catches_faults));
    // SAFETY: The type is the function's.
    let load: extern "C" fn(Option<&u64>) -> u64 = unsafe { code.function("load") }.unwrap();
    for _ in 0..2 {
        eprint!("{} ", load(None));
        // SAFETY: The handler returns, or the process is meant to die.
        unsafe { libc::raise(libc::SIGSEGV) };
    }
}

#[test]
fn the_previous_handler_keeps_its_mask_and_flags() {
    if let Ok(flags) = std::env::var("GRAVER_FLAGS") {
        return child(flags.parse().unwrap(), std::env::var("GRAVER_CATCHES").unwrap() == "true");
    }
    let run = |flags: c_int, catches_faults: bool| {
        let mut again = xtask::this_executable();
        again.arg("--nocapture").env("GRAVER_FLAGS", flags.to_string());
        let output = again.env("GRAVER_CATCHES", catches_faults.to_string()).output().unwrap();
        let mut printed = String::from_utf8(output.stderr).unwrap();
        // An emulator adds a last word of its own.
        printed.truncate(printed.find("qemu:").unwrap_or(printed.len()));
        (output.status.signal(), printed)
    };
    for flags in [0, libc::SA_NODEFER, libc::SA_ONSTACK, libc::SA_RESETHAND, libc::SA_RESETHAND | libc::SA_NODEFER] {
        assert_eq!(run(flags, true), run(flags, false), "flags {flags:#x}");
    }
    assert_eq!(run(libc::SA_RESETHAND, true), (Some(libc::SIGSEGV), "7 110 7 ".into()));
}
