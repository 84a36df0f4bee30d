//! The process's own symbols and libraries.

use std::ffi::{CStr, CString, c_char, c_void};

pub use crate::system::dynamic_linker::load_library;

/// A compiler's driver links these into every program.
const SUPPORT_LIBRARIES: [&CStr; 3] = [c"libm.so.6", c"libgcc_s.so.1", c"libatomic.so.1"];
const CPP_LIBRARY: &CStr = c"libstdc++.so.6";

/// The address of a symbol; of a thread-local one, the running thread's.
pub(crate) fn find(name: &[u8], is_weak: bool) -> Option<usize> {
    if let Some(address) = find_unexported(name) {
        return Some(address as usize);
    }
    let is_cpp = ["_Z", "__cxa_", "__gxx_", "__dynamic_cast"].iter().any(|prefix| name.starts_with(prefix.as_bytes()));
    let name = CString::new(name).ok()?;
    let find_in = |library: *mut c_void| {
        // SAFETY: The handle is `RTLD_DEFAULT`, or an open library.
        let address = unsafe { libc::dlsym(library, name.as_ptr()) };
        (!address.is_null()).then_some(address as usize)
    };
    if let Some(address) = find_in(libc::RTLD_DEFAULT) {
        return Some(address);
    }
    // The C++ library has plain names too. It is slow to load, and is unlikely to define a weak reference.
    let first = is_cpp.then_some(CPP_LIBRARY);
    let last = (!is_cpp && !is_weak).then_some(CPP_LIBRARY);
    for file in first.into_iter().chain(SUPPORT_LIBRARIES).chain(last) {
        // SAFETY: The system's support libraries are harmless to load.
        let library = unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_LAZY) };
        if !library.is_null()
            && let Some(address) = find_in(library)
        {
            return Some(address);
        }
    }
    None
}

/// What a program doesn't get from a shared library, or not in a form that code in memory can use.
fn find_unexported(name: &[u8]) -> Option<*const ()> {
    // Only their addresses are used.
    unsafe extern "C" {
        fn __stack_chk_fail();
        #[cfg(target_arch = "x86_64")]
        fn __cpu_indicator_init();
        #[cfg(target_arch = "x86_64")]
        static __cpu_model: u32;
        #[cfg(target_arch = "x86_64")]
        static __cpu_features2: u32;
    }
    Some(match name {
        b"__stack_chk_fail_local" => __stack_chk_fail as _,
        // From `libgcc.a`, for `__builtin_cpu_supports`.
        #[cfg(target_arch = "x86_64")]
        b"__cpu_indicator_init" => __cpu_indicator_init as _,
        #[cfg(target_arch = "x86_64")]
        b"__cpu_model" => (&raw const __cpu_model).cast(),
        #[cfg(target_arch = "x86_64")]
        b"__cpu_features2" => (&raw const __cpu_features2).cast(),
        b"dlsym" => dlsym as _,
        b"dlvsym" => dlvsym as _,
        _ => return None,
    })
}

/// `RTLD_NEXT` needs a return address in a file that the dynamic linker knows, so this must not be a tail call.
///
/// # Safety
///
/// As for the C library's.
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: By this function's contract.
    std::hint::black_box(unsafe { libc::dlsym(library, name) })
}

/// # Safety
///
/// As for [`dlsym`].
unsafe extern "C" fn dlvsym(library: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void {
    // SAFETY: By this function's contract.
    std::hint::black_box(unsafe { libc::dlvsym(library, name, version) })
}
