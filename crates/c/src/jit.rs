//! Compiling to memory.

use std::ffi::{c_char, c_void};

use crate::error::{attempt, c_string};
use crate::handle::{self, Handle};
use crate::{Buffer, Error, ErrorKind, Module, Options};

/// Compiles modules into this process's memory, and links them.
///
/// A name that a module only declares is looked for in the newest graver_code that has it, then among those of
/// graver_jit_define, then by the resolver, and then in the process's shared libraries.
pub struct Jit(graver::Jit);

/// A module in memory. Its addresses are valid until it is freed.
pub struct Code(graver::Code);

/// Gives the address of a name, or null if it has none. It runs on the thread that is compiling, and must return.
pub type Resolver = Option<unsafe extern "C" fn(context: *mut c_void, name: *const c_char) -> *const c_void>;

impl Handle for Jit {
    const NAME: &'static str = "graver_jit";
}

impl Handle for Code {
    const NAME: &'static str = "graver_code";
}

/// Makes a JIT with a copy of the options. The resolver may be null. It may be called, with `context`, until the JIT
/// and all its code are freed. With one, no declared function is taken for the C library's, so none is optimized away.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_jit_new(
    options: *const Options,
    resolver: Resolver,
    context: *mut c_void,
    jit: *mut *mut Jit,
) -> *mut Error {
    attempt(|| {
        let (output, options) = unsafe { (handle::output(jit)?, handle::get(options)?) };
        let mut jit = graver::Jit::new(options.compiler.clone());
        jit = jit.register_with_gdb(options.registers_with_gdb).perf_map(options.writes_perf_map);
        if let Some(folder) = &options.jitdump_folder {
            jit = jit.jitdump(folder);
        }
        if let Some(resolver) = resolver {
            let context = context.expose_provenance();
            jit = jit.resolver(move |name| {
                let address =
                    unsafe { resolver(std::ptr::with_exposed_provenance_mut(context), c_string(name).as_ptr()) };
                (!address.is_null()).then_some(address.cast())
            });
        }
        *output = handle::new(Jit(jit));
        Ok(())
    })
}

/// Gives the modules that are added from now on a function or a variable of the host's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_jit_define(jit: *const Jit, name: *const c_char, address: *const c_void) -> *mut Error {
    attempt(|| {
        let (jit, name) = unsafe { (handle::get(jit)?, handle::string(name)?) };
        if address.is_null() {
            return Err(Error::misuse(format!("the address of `{name}` is null")));
        }
        jit.0.define(name, address.cast());
        Ok(())
    })
}

/// Compiles and links a module, and spends it. None of its code runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_jit_add(jit: *const Jit, module: *mut Module, code: *mut *mut Code) -> *mut Error {
    attempt(|| {
        let (code, jit, module) = unsafe { (handle::output(code)?, handle::get(jit)?, Module::take(module)?) };
        *code = handle::new(Code(jit.0.add(module)?));
        Ok(())
    })
}

/// Compiles a module for graver_jit_load, in this process or a later one, and spends it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_jit_precompile(
    jit: *const Jit,
    module: *mut Module,
    stored: *mut *mut Buffer,
) -> *mut Error {
    attempt(|| {
        let (stored, jit, module) = unsafe { (handle::output(stored)?, handle::get(jit)?, Module::take(module)?) };
        *stored = handle::new(Buffer(jit.0.precompile(module)?));
        Ok(())
    })
}

/// Links stored code. It is an error if that is damaged, or is for another processor. Nobody may have forged it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_jit_load(
    jit: *const Jit,
    bytes: *const c_void,
    size: usize,
    code: *mut *mut Code,
) -> *mut Error {
    attempt(|| {
        let (code, jit, bytes) = unsafe { (handle::output(code)?, handle::get(jit)?, handle::bytes(bytes, size)?) };
        *code = handle::new(Code(unsafe { jit.0.load(bytes) }?));
        Ok(())
    })
}

/// Its code stays until that is freed too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_jit_free(jit: *mut Jit) {
    unsafe { handle::free(jit) }
}

/// Finds a function or a variable that the module defines, and that is neither internal nor thread-local.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_code_lookup(
    code: *const Code,
    name: *const c_char,
    address: *mut *mut c_void,
) -> *mut Error {
    attempt(|| {
        let (address, code, name) = unsafe { (handle::output(address)?, handle::get(code)?, handle::string(name)?) };
        // The error's own place is this line.
        let found = code.0.address(name).map_err(|missing| Error::plain(ErrorKind::Link, missing.message()))?;
        *address = found.cast_mut().cast();
        Ok(())
    })
}

/// Runs the module's constructors, unless they have run. Its destructors will then run when it is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_code_construct(code: *const Code) -> *mut Error {
    attempt(|| {
        unsafe { handle::get(code)?.0.construct() };
        Ok(())
    })
}

/// No call of the code may be under way. Its memory is released once no other code refers to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_code_free(code: *mut Code) {
    unsafe { handle::free(code) }
}
