//! A vectored exception handler, which turns the fault of an implicit null check into its jump.

use std::io;
use std::sync::LazyLock;

use windows_sys::Win32::Foundation::EXCEPTION_ACCESS_VIOLATION;
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_EXECUTION, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
};

use crate::managed::fault_sites;

/// Installs the handler, unless that has been done. It stays for the life of the process.
pub fn install_fault_handler() -> io::Result<()> {
    const FIRST: u32 = 1;
    // SAFETY: The handler has the right type.
    static IS_INSTALLED: LazyLock<bool> =
        LazyLock::new(|| !unsafe { AddVectoredExceptionHandler(FIRST, Some(on_exception)) }.is_null());
    if *IS_INSTALLED { Ok(()) } else { Err(io::ErrorKind::OutOfMemory.into()) }
}

/// # Safety
///
/// Only the system may call this.
unsafe extern "system" fn on_exception(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: By this function's contract, all three pointers are valid.
    let (record, context) = unsafe { (&*(*exception).ExceptionRecord, &mut *(*exception).ContextRecord) };
    let accessed = record.ExceptionInformation[1];
    if record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION
        // SAFETY: The thread is running the code at that address.
        && let Some(continuation) = unsafe { fault_sites::continuation(context.Rip as usize, accessed) }
    {
        context.Rip = continuation as u64;
        return EXCEPTION_CONTINUE_EXECUTION;
    }
    EXCEPTION_CONTINUE_SEARCH
}
