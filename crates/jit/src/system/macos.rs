//! The process's own symbols, on macOS.

use std::ffi::CString;

pub use super::dynamic_linker::load_library;
use super::elsewhere::OUTLIVING;

pub(crate) fn find(name: &[u8], _is_weak: bool) -> Option<usize> {
    let name = CString::new(name).ok().filter(|_| !OUTLIVING.contains(&name))?;
    // SAFETY: The name is a string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address as usize)
}
