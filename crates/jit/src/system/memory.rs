//! Pages, on Linux and macOS.
//!
//! macOS gets no `MAP_JIT`. Such pages are all writable or all executable for a thread, and keep their protection,
//! whereas an image's code and variables must lie side by side. A hardened program needs the entitlement
//! `com.apple.security.cs.allow-unsigned-executable-memory` instead.

use std::io;
use std::ops::Range;

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// New pages that are private, zero, writable and not resident.
pub fn map(size: usize) -> io::Result<usize> {
    // SAFETY: Without `MAP_FIXED`, nothing is replaced.
    unsafe { map_at(0..size, 0) }
}

/// Makes pages as [`map`] gave them.
///
/// # Safety
///
/// The caller owns them, and nothing refers to them.
pub unsafe fn refresh(pages: Range<usize>) -> io::Result<()> {
    // SAFETY: By this function's contract.
    unsafe { map_at(pages, libc::MAP_FIXED) }.map(drop)
}

/// # Safety
///
/// With `MAP_FIXED`, as for [`refresh`].
unsafe fn map_at(pages: Range<usize>, flags: libc::c_int) -> io::Result<usize> {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: By this function's contract, no memory in use is replaced.
    let start = unsafe { libc::mmap(pages.start as *mut _, pages.len(), protection, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // A huge page would make megabytes resident for one small function.
    #[cfg(target_os = "linux")]
    // SAFETY: This advice changes no contents.
    unsafe {
        libc::madvise(start, pages.len(), libc::MADV_NOHUGEPAGE)
    };
    Ok(start as usize)
}

/// # Safety
///
/// One call of [`map`] gave the pages, and nothing refers to them.
pub unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: By this function's contract.
    unsafe { libc::munmap(pages.start as *mut _, pages.len()) };
}

/// Makes pages read-only, and executable if they hold code.
///
/// # Safety
///
/// The caller owns them, and nothing writes to them any more.
pub unsafe fn seal(pages: Range<usize>, is_code: bool) -> io::Result<()> {
    let protection = if is_code { libc::PROT_READ | libc::PROT_EXEC } else { libc::PROT_READ };
    // SAFETY: By this function's contract.
    if unsafe { libc::mprotect(pages.start as *mut _, pages.len(), protection) } != 0 {
        return Err(io::Error::last_os_error());
    }
    if is_code && cfg!(target_arch = "aarch64") {
        publish_code(pages);
    }
    Ok(())
}

/// Makes every core see new code, and forget what it had fetched from the same addresses.
#[cfg(target_os = "linux")]
fn publish_code(code: Range<usize>) {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: The range is mapped, and none of these calls changes memory.
    unsafe {
        __clear_cache(code.start, code.end);
        let barrier = |command: libc::c_int| libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0;
        // A process, even a forked one, must register first.
        if !barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
            && barrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)
        {
            barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
        }
    }
}

#[cfg(target_os = "macos")]
fn publish_code(code: Range<usize>) {
    unsafe extern "C" {
        fn sys_icache_invalidate(start: usize, size: usize);
    }
    // SAFETY: The range is mapped, and the call changes no memory.
    unsafe { sys_icache_invalidate(code.start, code.len()) };
}
