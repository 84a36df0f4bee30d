//! The process's own symbols and libraries.

use std::ffi::{CStr, CString};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::{GetProcAddress, LoadLibraryA, LoadLibraryW};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::system::elsewhere::OUTLIVING;

/// It comes first, because `ntdll.dll` has lesser functions of the same names.
const C_LIBRARY: &CStr = if cfg!(target_env = "msvc") { c"ucrtbase.dll" } else { c"msvcrt.dll" };

/// Loads a library, and makes its symbols those of the process. It is never closed, since code may keep its addresses.
///
/// # Safety
///
/// Its constructors run.
pub unsafe fn load_library(path: &Path) -> io::Result<()> {
    let wide: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    // SAFETY: The caller vouches for the library.
    if unsafe { LoadLibraryW(wide.as_ptr()) }.is_null() {
        return Err(io::Error::other(format!("{}: {}", path.display(), io::Error::last_os_error())));
    }
    Ok(())
}

pub(crate) fn find(name: &[u8], _is_weak: bool) -> Option<usize> {
    if let Some(address) = find_unexported(name) {
        return Some(address as usize);
    }
    let name = CString::new(name).ok().filter(|_| !OUTLIVING.contains(&name))?;
    // SAFETY: The name is a string. For a library that has gone meanwhile, the call fails.
    let find_in = |library: HMODULE| unsafe { GetProcAddress(library, name.as_ptr().cast()) };
    // SAFETY: The C library is harmless to load.
    let c_library = unsafe { LoadLibraryA(C_LIBRARY.as_ptr().cast()) };
    let found = find_in(c_library).or_else(|| loaded_modules().into_iter().find_map(find_in));
    found.map(|function| function as usize)
}

/// The executable, and then each library.
fn loaded_modules() -> Vec<HMODULE> {
    let mut modules = Vec::new();
    loop {
        let room = size_of_val(&modules[..]) as u32;
        let mut needed = 0;
        // SAFETY: The buffer has that many bytes.
        unsafe { K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), room, &raw mut needed) };
        modules.resize(needed as usize / size_of::<HMODULE>(), null_mut());
        if needed <= room {
            return modules;
        }
    }
}

/// No library exports the compiler's support functions, but every Rust program can link them.
fn find_unexported(name: &[u8]) -> Option<*const ()> {
    macro_rules! among {
        ($($function:ident)*) => {{
            // Only their addresses are used.
            unsafe extern "C" {
                $(fn $function();)*
            }
            [$((stringify!($function), $function as *const ())),*]
        }};
    }
    let functions = among!(
        __divti3 __udivti3 __modti3 __umodti3 __fixsfti __fixdfti __fixunssfti __fixunsdfti
        __floattisf __floattidf __floatuntisf __floatuntidf __powisf2 __powidf2
    );
    functions.into_iter().find(|(known, _)| known.as_bytes() == name).map(|(_, address)| address)
}
