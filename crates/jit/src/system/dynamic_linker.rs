//! Loads libraries, on Linux and macOS.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Loads a library, and makes its symbols those of the process. It is never closed, since code may keep its addresses.
///
/// # Safety
///
/// Its constructors run.
pub unsafe fn load_library(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: The caller vouches for the library. After a failure, `dlerror` gives a string.
    unsafe {
        if libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL).is_null() {
            return Err(io::Error::other(CStr::from_ptr(libc::dlerror()).to_string_lossy()));
        }
    }
    Ok(())
}
