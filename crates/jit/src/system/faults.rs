//! The process's handler of `SIGSEGV`, which turns the fault of an implicit null check into its jump.
//!
//! Any other signal goes to the previous handler, as if the kernel had called that. Ours is installed with that one's
//! mask and flags, so only `SA_RESETHAND` is left to imitate. The handler takes no lock and allocates nothing.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use crate::managed::fault_sites;

/// `SEGV_MAPERR` and `SEGV_ACCERR`. With any other code, the address that the kernel reports is not the access's.
const PAGE_FAULT_CODES: [c_int; 2] = [1, 2];

static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();
/// The previous handler was for one signal only, and has had it.
static IS_PREVIOUS_SPENT: AtomicBool = AtomicBool::new(false);

/// Installs the handler, unless that has been done. It stays for the life of the process.
pub fn install_fault_handler() -> io::Result<()> {
    static IS_INSTALLED: Mutex<bool> = Mutex::new(false);
    let mut is_installed = crate::lock(&IS_INSTALLED);
    if *is_installed {
        return Ok(());
    }
    // SAFETY: All zeros are a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: This only asks.
    if unsafe { libc::sigaction(libc::SIGSEGV, std::ptr::null(), &raw mut action) } != 0 {
        return Err(io::Error::last_os_error());
    }
    PREVIOUS.get_or_init(|| action);
    let inherited_flags = match action.sa_sigaction {
        libc::SIG_DFL | libc::SIG_IGN => libc::SA_ONSTACK | libc::SA_RESTART,
        _ => action.sa_flags & (libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART),
    };
    action.sa_flags = libc::SA_SIGINFO | inherited_flags;
    action.sa_sigaction = on_fault as *const () as usize;
    // SAFETY: The handler has the type that its flags say.
    if unsafe { libc::sigaction(libc::SIGSEGV, &raw const action, std::ptr::null_mut()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    *is_installed = true;
    Ok(())
}

/// # Safety
///
/// The kernel has made the context.
unsafe fn program_counter(context: &mut libc::ucontext_t) -> *mut usize {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    return (&raw mut context.uc_mcontext.gregs[libc::REG_RIP as usize]).cast();
    #[cfg(all(target_os = "linux", target_arch = "aarch64"))]
    return (&raw mut context.uc_mcontext.pc).cast();
    #[cfg(all(target_os = "macos", target_arch = "x86_64"))]
    // SAFETY: By this function's contract.
    return unsafe { &raw mut (*context.uc_mcontext).__ss.__rip }.cast();
    #[cfg(all(target_os = "macos", target_arch = "aarch64"))]
    // SAFETY: By this function's contract.
    return unsafe { &raw mut (*context.uc_mcontext).__ss.__pc }.cast();
}

/// The previous handler may leave by an exception.
///
/// # Safety
///
/// Only the kernel, or a later handler that passes on what the kernel gave it, may call this.
unsafe extern "C-unwind" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: By this function's contract, both pointers are valid, and the context is this thread's.
    unsafe {
        let pc = program_counter(&mut *context.cast());
        if PAGE_FAULT_CODES.contains(&(*info).si_code)
            && let Some(continuation) = fault_sites::continuation(*pc, (*info).si_addr().addr())
        {
            return pc.write(continuation);
        }
        pass_on(signal, info, context);
    }
}

/// # Safety
///
/// As for [`on_fault`].
unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type PlainHandler = unsafe extern "C-unwind" fn(c_int);
    type FullHandler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let previous = PREVIOUS.get().expect("it is set before the handler is installed");
    let is_one_shot = previous.sa_flags & libc::SA_RESETHAND != 0 && previous.sa_sigaction != libc::SIG_IGN;
    let is_spent = is_one_shot && IS_PREVIOUS_SPENT.swap(true, Ordering::Relaxed);
    // SAFETY: By this function's contract. The previous handler has the type that its flags say.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        let handler = if is_spent { libc::SIG_DFL } else { previous.sa_sigaction };
        match handler {
            libc::SIG_IGN if was_sent => {}
            // The signal ends the process, at the latest when we return.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, FullHandler>(handler)(signal, info, context);
            }
            handler => std::mem::transmute::<usize, PlainHandler>(handler)(signal),
        }
    }
}
