//! Pages. The functions promise and require what those for Linux do.

use std::io;
use std::ops::Range;
use std::ptr::null;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_EXECUTE_READ, PAGE_READONLY, PAGE_READWRITE, VirtualAlloc,
    VirtualFree, VirtualProtect,
};

pub fn page_size() -> usize {
    4096
}

pub fn map(size: usize) -> io::Result<usize> {
    // No call may span two allocations, so a spare page keeps them from being taken for neighbours.
    // SAFETY: Without an address, nothing is replaced.
    let start = unsafe { VirtualAlloc(null(), size + page_size(), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
    succeeded(!start.is_null()).map(|()| start as usize)
}

/// # Safety
///
/// The caller owns the pages, and nothing refers to them.
pub unsafe fn refresh(pages: Range<usize>) -> io::Result<()> {
    // SAFETY: By this function's contract.
    unsafe {
        succeeded(VirtualFree(pages.start as *mut _, pages.len(), MEM_DECOMMIT) != 0)?;
        succeeded(!VirtualAlloc(pages.start as *const _, pages.len(), MEM_COMMIT, PAGE_READWRITE).is_null())
    }
}

/// # Safety
///
/// One call of [`map`] gave the pages, and nothing refers to them.
pub unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: By this function's contract.
    unsafe { VirtualFree(pages.start as *mut _, 0, MEM_RELEASE) };
}

/// # Safety
///
/// The caller owns the pages, and nothing writes to them any more.
pub unsafe fn seal(pages: Range<usize>, is_code: bool) -> io::Result<()> {
    let protection = if is_code { PAGE_EXECUTE_READ } else { PAGE_READONLY };
    // SAFETY: By this function's contract.
    succeeded(unsafe { VirtualProtect(pages.start as *const _, pages.len(), protection, &mut 0) } != 0)
}

fn succeeded(has_succeeded: bool) -> io::Result<()> {
    if has_succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}
