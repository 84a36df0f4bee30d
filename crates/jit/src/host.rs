//! The process's own symbols, and the registries of its C library and unwinder.

use std::ffi::{CStr, CString, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

unsafe extern "C" {
    fn __cxa_atexit(handler: extern "C" fn(*mut c_void), argument: *mut c_void, handle: *mut c_void) -> c_int;
    pub(crate) fn __cxa_finalize(handle: *mut c_void);
    pub(crate) fn __register_frame(table: *const u8);
    pub(crate) fn __deregister_frame(table: *const u8);
}

pub(crate) fn exit_registrar() -> usize {
    __cxa_atexit as *const () as usize
}

/// A shared library. It is never closed, since code may keep its addresses.
#[derive(Clone, Copy)]
pub struct Library(pub(crate) usize);

/// Generated code may call these without the program having asked for it.
const SUPPORT_LIBRARIES: [&CStr; 3] = [c"libm.so.6", c"libgcc_s.so.1", c"libatomic.so.1"];

impl Library {
    /// Loads a library, and makes its symbols those of the process.
    ///
    /// # Safety
    ///
    /// Its constructors run.
    pub unsafe fn load(path: &Path) -> io::Result<Library> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: The caller vouches for the library. After a failure, `dlerror` gives a string.
        unsafe {
            match libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) as usize {
                0 => Err(io::Error::other(CStr::from_ptr(libc::dlerror()).to_string_lossy())),
                handle => Ok(Library(handle)),
            }
        }
    }

    fn find(self, name: &CStr) -> Option<(Library, usize)> {
        // SAFETY: The handle is `RTLD_DEFAULT`, or an open library.
        Some((self, unsafe { libc::dlsym(self.0 as *mut _, name.as_ptr()) } as usize)).filter(|found| found.1 != 0)
    }
}

pub(crate) fn find(name: &CStr) -> Option<(Library, usize)> {
    let process = Library(libc::RTLD_DEFAULT as usize);
    // These are linked statically into each program, so the C library doesn't export them.
    let unexported = || (name == c"pthread_atfork").then_some((process, libc::pthread_atfork as *const () as usize));
    process.find(name).or_else(unexported).or_else(|| {
        let is_cpp = ["_Z", "__cxa_", "__gxx_", "__dynamic_cast"]
            .iter()
            .any(|prefix| name.to_bytes().starts_with(prefix.as_bytes()));
        is_cpp.then_some(c"libstdc++.so.6").into_iter().chain(SUPPORT_LIBRARIES).find_map(|library| {
            // SAFETY: The system's support libraries are harmless to load.
            let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) } as usize;
            (handle != 0).then(|| Library(handle).find(name))?
        })
    })
}
