//! The libraries that a module names in `!llvm.dependent-libraries`.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::shared_objects;
use crate::LinkError;

/// The names after `-l` of the libraries whose symbols [`super::host::find`] knows in any case.
const STANDARD_LIBRARIES: [&str; 10] = ["c", "m", "dl", "rt", "pthread", "util", "gcc", "gcc_s", "atomic", "stdc++"];

/// The file to load for one of a module's dependent libraries, unless that is a standard one.
pub fn dependent_library_file(name: &[u8]) -> Option<PathBuf> {
    if STANDARD_LIBRARIES.iter().any(|standard| standard.as_bytes() == name) {
        return None;
    }
    let is_file_name = name.ends_with(b".a") || name.windows(3).any(|part| part == b".so");
    let file = if is_file_name { name.to_vec() } else { [b"lib", name, b".so"].concat() };
    Some(OsStr::from_bytes(&file).into())
}

/// Loading a library runs its code, so linking only checks that it has been done.
pub(crate) fn require_loaded(name: &[u8]) -> Result<(), LinkError> {
    let Some(file) = dependent_library_file(name) else { return Ok(()) };
    // A library is known by the name that it was loaded by, or else by the file that the dynamic linker finds.
    let mut is_loaded = false;
    shared_objects::for_each(&mut |object| is_loaded |= object.file_name() == file.as_os_str().as_bytes());
    if !is_loaded && let Ok(file) = CString::new(file.as_os_str().as_bytes()) {
        // SAFETY: With `RTLD_NOLOAD`, no code runs.
        is_loaded = !unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null();
    }
    if is_loaded {
        Ok(())
    } else {
        Err(LinkError::Unsupported(format!("loading the dependent library `{}`", name.escape_ascii())))
    }
}
