//! Lets a program's definitions replace those of the libraries, as an executable's do.
//!
//! The dynamic linker looks for each symbol in the executable first, so the C++ library calls a program's own `operator
//! new`, and the C library reads its `opterr`. Here the libraries are bound already, so their references are changed.

use graver_ir::{Module, Visibility};
use rustc_hash::FxHashMap;

use crate::relocate::SymbolValue;
use crate::system::host;
use crate::system::shared_objects::{self, SharedObject};
use crate::{Image, LinkError, Loaded};

/// The libraries that never give back memory that they took before the program started.
const C_LIBRARIES: [&[u8]; 5] = [b"libc.so", b"libm.so", b"libgcc_s.so", b"libatomic.so", b"ld-linux"];
const CPP_LIBRARY: &[u8] = b"libstdc++.so";
const FREE: &[u8] = b"free";
const OPERATOR_DELETE: &[u8] = b"_ZdlPv";

type Definitions<'a> = FxHashMap<&'a [u8], SymbolValue>;

/// # Safety
///
/// The libraries must work with the program's definitions, which must last for ever. The running thread must not use
/// its own thread-local variables any more, if those have destructors.
pub(super) unsafe fn interpose(program: &Loaded<Image>, module: &Module) -> Result<(), LinkError> {
    let mut definitions = Definitions::default();
    for symbol in module.symbols.values().filter(|symbol| symbol.visibility != Visibility::Hidden) {
        // In LLVM IR, a leading byte of 1 only says that the name is not to be mangled.
        let name = symbol.name.strip_prefix(&[1]).unwrap_or(&symbol.name);
        if let Some(binding) = program.binding(name) {
            definitions.insert(name, binding);
        }
    }
    // Before anything is changed, so that the process can still report an error.
    for_each_library(|library| check(library, &definitions))?;
    if definitions.contains_key(FREE) {
        // SAFETY: By this function's contract.
        unsafe { release_own_memory() }?;
    }
    for_each_library(|library| {
        for reference in library.references() {
            if let Some(&SymbolValue::Address(address)) = definitions.get(reference.name) {
                // SAFETY: The word holds that symbol's address, and the caller vouches for the new one.
                unsafe { library.overwrite(reference.place, address.wrapping_add_signed(reference.addend)) }?;
            }
        }
        Ok(())
    })
}

fn for_each_library(mut visit: impl FnMut(&SharedObject) -> Result<(), LinkError>) -> Result<(), LinkError> {
    let mut outcome = Ok(());
    shared_objects::for_each(&mut |object| {
        if outcome.is_ok() && !object.file_name().is_empty() {
            outcome = visit(&object);
        }
    });
    outcome
}

fn check(library: &SharedObject, definitions: &Definitions) -> Result<(), LinkError> {
    let file = library.file_name();
    let refuse = |name: &[u8]| {
        Err(LinkError::Unsupported(format!("replacing `{}` for `{}`", name.escape_ascii(), file.escape_ascii())))
    };
    // The program's allocator would be given blocks that aren't its own: those that constructors have taken, and those
    // that the dynamic linker takes for thread-local variables.
    let is_standard = C_LIBRARIES.iter().any(|prefix| file.starts_with(prefix));
    if !is_standard && definitions.contains_key(FREE) && (library.has_constructors() || library.has_thread_locals()) {
        return refuse(FREE);
    }
    for reference in library.references() {
        let is_supported = match definitions.get(reference.name) {
            None => true,
            Some(SymbolValue::ThreadLocal(_)) => false,
            Some(_) if reference.name.starts_with(OPERATOR_DELETE) && !file.starts_with(CPP_LIBRARY) => {
                !library.has_constructors()
            }
            Some(SymbolValue::Address(_)) => reference.holds_address(),
        };
        if !is_supported {
            return refuse(reference.name);
        }
    }
    Ok(())
}

/// Has the C library free what it holds for graver, while `free` is still its own.
///
/// # Safety
///
/// The running thread's thread-local variables are destroyed.
unsafe fn release_own_memory() -> Result<(), LinkError> {
    let run_destructors = host::find(b"__call_tls_dtors", true);
    let run_destructors = run_destructors.ok_or_else(|| LinkError::Unsupported("replacing `free`".into()))?;
    // SAFETY: That is glibc's type for it, and the caller vouches for the effect.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn()>(run_destructors)() };
    super::clear_loader_error();
    Ok(())
}
