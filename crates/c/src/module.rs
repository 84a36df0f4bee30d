//! Modules.

use std::ffi::{CString, c_char, c_void};
use std::sync::OnceLock;

use crate::Error;
use crate::error::{Result, attempt, c_string};
use crate::handle::{self, Handle};

/// Functions and variables that are compiled together.
///
/// A function that "spends" a module takes its contents, even if it then fails. The module can only be freed after that.
pub struct Module {
    contents: Option<graver::Module>,
    listing: OnceLock<Listing>,
}

/// A function or a variable of a module.
#[repr(C)]
pub struct Symbol {
    pub name: *const c_char,
    /// It is a function or an alias of one, not a variable.
    pub is_function: bool,
    /// The module has its definition.
    pub is_defined: bool,
    /// Only its own module sees it.
    pub is_internal: bool,
}

#[derive(Default)]
struct Listing {
    symbols: Vec<Symbol>,
    names: Vec<CString>,
}

impl Handle for Module {
    const NAME: &'static str = "graver_module";
}

fn spent() -> Box<Error> {
    Error::misuse("the module has been spent")
}

impl Module {
    fn new(contents: graver::Module) -> Module {
        Module { contents: Some(contents), listing: OnceLock::new() }
    }

    /// # Safety
    ///
    /// As for [`handle::get_mut`].
    pub(crate) unsafe fn take(module: *mut Module) -> Result<graver::Module> {
        // SAFETY: By this function's contract.
        unsafe { handle::get_mut(module) }?.contents.take().ok_or_else(spent)
    }
}

impl Listing {
    fn of(module: &graver::Module) -> Listing {
        let mut listing = Listing::default();
        for graver::SymbolInfo { name, is_function, is_defined, is_internal, .. } in module.symbols() {
            listing.names.push(c_string(&name));
            let name = listing.names[listing.symbols.len()].as_ptr();
            listing.symbols.push(Symbol { name, is_function, is_defined, is_internal });
        }
        listing
    }
}

/// Reads and verifies LLVM IR, as text or bitcode. Errors call it `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_module_parse(
    name: *const c_char,
    bytes: *const c_void,
    size: usize,
    module: *mut *mut Module,
) -> *mut Error {
    attempt(|| {
        let (module, name, bytes) =
            unsafe { (handle::output(module)?, handle::string(name)?, handle::bytes(bytes, size)?) };
        *module = handle::new(Module::new(graver::Module::parse(name, bytes)?));
        Ok(())
    })
}

/// Makes a copy, which is quicker than reading the module again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_module_clone(module: *const Module, copy: *mut *mut Module) -> *mut Error {
    attempt(|| {
        let (copy, module) = unsafe { (handle::output(copy)?, handle::get(module)?) };
        *copy = handle::new(Module::new(module.contents.clone().ok_or_else(spent)?));
        Ok(())
    })
}

/// Adds `other` to `module` by a linker's rules, so that functions can be inlined between them. It spends `other`, and
/// if they can't be linked, `module` too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_module_link(module: *mut Module, other: *mut Module) -> *mut Error {
    attempt(|| {
        if module == other && !module.is_null() {
            return Err(Error::misuse("a module can't be linked with itself"));
        }
        let (other, module) = unsafe { (Module::take(other)?, handle::get_mut(module)?) };
        *module = Module::new(module.contents.take().ok_or_else(spent)?.link(other)?);
        Ok(())
    })
}

/// Makes every definition internal but these, so that what they don't use is never compiled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_module_export_only(
    module: *mut Module,
    names: *const *const c_char,
    count: usize,
) -> *mut Error {
    attempt(|| {
        let (module, names) = unsafe { (handle::get_mut(module)?, handle::slice(names, count)?) };
        let names = names.iter().map(|&name| unsafe { handle::string(name) }).collect::<Result<Vec<&str>>>()?;
        module.contents.as_mut().ok_or_else(spent)?.export_only(&names)?;
        module.listing = OnceLock::new();
        Ok(())
    })
}

/// Lists the named symbols. The array belongs to the module, and lasts until that is changed or freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_module_symbols(
    module: *const Module,
    symbols: *mut *const Symbol,
    count: *mut usize,
) -> *mut Error {
    attempt(|| {
        let (symbols, count, module) =
            unsafe { (handle::output(symbols)?, handle::output(count)?, handle::get(module)?) };
        let contents = module.contents.as_ref().ok_or_else(spent)?;
        let listing = module.listing.get_or_init(|| Listing::of(contents));
        *symbols = listing.symbols.as_ptr();
        *count = listing.symbols.len();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_module_free(module: *mut Module) {
    unsafe { handle::free(module) }
}
