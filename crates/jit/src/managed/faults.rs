//! The process's handler of `SIGSEGV`, which turns the fault of an implicit null check into its jump.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::io;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};

use super::machine;

/// No guard size is larger, so a fault above this is no null pointer's.
const MAX_GUARD_BYTES: usize = 1 << 24;

/// For each access that may fault, where to go on.
static SITES: RwLock<BTreeMap<usize, usize>> = RwLock::new(BTreeMap::new());
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

thread_local! {
    /// The handler must not wait for a lock that its own thread holds. Such a thread isn't in generated code.
    static IS_CHANGING_SITES: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn change_sites(change: impl FnOnce(&mut BTreeMap<usize, usize>)) {
    IS_CHANGING_SITES.set(true);
    change(&mut SITES.write().unwrap_or_else(PoisonError::into_inner));
    IS_CHANGING_SITES.set(false);
}

/// Installs the handler, unless that has been done. It stays for the life of the process.
pub fn install_fault_handler() -> io::Result<()> {
    static IS_INSTALLED: Mutex<bool> = Mutex::new(false);
    let mut is_installed = crate::lock(&IS_INSTALLED);
    // SAFETY: All zeros are a valid `sigaction`, and the handler has the type that its flags say.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        if !*is_installed && libc::sigaction(libc::SIGSEGV, std::ptr::null(), &raw mut previous) == 0 {
            PREVIOUS.get_or_init(|| previous);
            *is_installed = libc::sigaction(libc::SIGSEGV, &raw const action, std::ptr::null_mut()) == 0;
        }
    }
    if *is_installed { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// # Safety
///
/// Only the kernel, or a later handler that passes on what the kernel gave it, may call this.
unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: By this function's contract, both pointers are valid. The previous handler has the type that its flags
    // say.
    unsafe {
        let (pc, is_fault) = (machine::program_counter(&mut *context.cast()), (*info).si_code > 0);
        if is_fault && (*info).si_addr().addr() < MAX_GUARD_BYTES && !IS_CHANGING_SITES.get() {
            let handler = SITES.read().unwrap_or_else(PoisonError::into_inner).get(&*pc).copied();
            if let Some(handler) = handler {
                return pc.write(handler);
            }
        }
        let previous = PREVIOUS.get().expect("it is set before the handler is installed");
        match previous.sa_sigaction {
            libc::SIG_IGN if !is_fault => {}
            // The signal is blocked until we return, and then ends the process.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
                std::mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => std::mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
