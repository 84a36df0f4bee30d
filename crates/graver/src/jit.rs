//! Compiling to memory.

use std::fmt;
use std::ptr::NonNull;

use graver_driver::Failure;
use graver_jit::{Image, Linker, Loaded};

use crate::managed::{Counts, RuntimeCall, Stack};
use crate::{Compiler, Error, ErrorKind, Module, misuse};

/// Compiles modules into this process's memory. Any number of threads can add modules at once.
///
/// A symbol that a module only declares is looked for, in this order:
/// 1. in the newest [`Code`] or [`Entry`] of this `Jit` that has it and has not been dropped;
/// 2. among those given to [`Jit::define`];
/// 3. by the [resolver](Jit::resolver);
/// 4. in the process's shared libraries.
///
/// A weak or shared definition yields to one of the first two kinds, unless that is an `Entry`.
pub struct Jit {
    compiler: Compiler,
    linker: Linker,
    catches_faults: bool,
}

/// A module in memory. Dropping it frees its code and data, as soon as no other `Code` refers to them.
pub struct Code(Loaded<Image>);

/// A function whose address stays the same while its code is replaced, as a tiered compiler needs.
pub struct Entry(Loaded<graver_jit::Entry>);

impl Jit {
    /// A `Jit` that compiles with these settings. Use `cpu("native")` for all of the host's instructions.
    pub fn new(compiler: Compiler) -> Jit {
        Jit { compiler, linker: Linker::default(), catches_faults: false }
    }

    /// Has `resolve` asked for the address of any symbol that this `Jit` doesn't know. Since it may answer for any name,
    /// the optimizer then takes no declared function for the C library's.
    #[must_use]
    pub fn resolver(mut self, resolve: impl Fn(&str) -> Option<*const u8> + Send + Sync + 'static) -> Jit {
        self.linker.resolver = Some(Box::new(move |name| resolve(name).map(<*const u8>::expose_provenance)));
        self
    }

    /// Lists each function in `/tmp/perf-PID.map`, where `perf` finds its name.
    #[must_use]
    pub fn perf_map(mut self, is_on: bool) -> Jit {
        self.linker.writes_perf_map = is_on;
        self
    }

    /// Tells GDB of each module, so that it can break on functions and show them in backtraces.
    #[must_use]
    pub fn register_with_gdb(mut self, is_on: bool) -> Jit {
        self.linker.registers_with_gdb = is_on;
        self
    }

    /// Lets null checks be [implicit](crate::Builder::guard_non_null), which otherwise they never are in memory. The
    /// process gets a handler of `SIGSEGV` for good; it passes any other fault on to the one before it.
    pub fn catch_null_faults(mut self) -> Result<Jit, Error> {
        let installed = graver_jit::managed::install_fault_handler();
        installed.map_err(|error| Failure::from(graver_jit::LinkError::from(error)).unlocated())?;
        self.catches_faults = true;
        Ok(self)
    }

    /// Makes a function that runs `body`, which can read the arguments, and walk and change the frames of this `Jit`'s
    /// [managed](crate::managed) code. A panic in it aborts the process.
    pub fn runtime_call(&self, body: impl Fn(&mut Stack) + Send + Sync + 'static) -> Result<RuntimeCall, Error> {
        self.linker.runtime_call(body).map_err(|error| Failure::from(error).unlocated())
    }

    /// Gives modules that are added from now on a function or a variable of the host's. Whoever runs their code
    /// vouches for the address: see [`Code::function`].
    pub fn define(&self, name: &str, address: *const u8) {
        self.linker.define(name.as_bytes(), address.expose_provenance());
    }

    /// Compiles and links a module. None of its code runs.
    pub fn add(&self, module: Module) -> Result<Code, Error> {
        self.add_with(&self.compiler, module)
    }

    /// As [`Jit::add`], with other settings: another tier's, say.
    pub fn add_with(&self, compiler: &Compiler, mut module: Module) -> Result<Code, Error> {
        if !self.catches_faults {
            module.set_guard_size(0);
        }
        // Other modules may join it, whatever it was meant for.
        module.unit.module.is_executable = false;
        self.linker.mark_overridden_functions(&mut module.unit.module);
        compiler.compile(module, true, |compiled| compiled.link(&self.linker)).map(Code)
    }

    /// Makes an entry that jumps to `destination`. Modules that are added from now on can call it as `name`.
    pub fn add_entry(&self, name: &str, destination: *const u8) -> Result<Entry, Error> {
        let entry = self.linker.add_entry(name.as_bytes(), destination.expose_provenance());
        entry.map(Entry).map_err(|error| Failure::from(error).unlocated())
    }
}

#[expect(unsafe_code)]
impl Code {
    /// The address of a function or a variable that the module defines and that is neither internal nor thread-local.
    #[track_caller]
    pub fn address(&self, name: &str) -> Result<*const u8, Error> {
        match self.0.address(name.as_bytes()) {
            Some(address) => Ok(std::ptr::with_exposed_provenance(address)),
            None => Err(Failure::new(ErrorKind::Link, format!("the module exports no `{name}`"))
                .at(std::panic::Location::caller())),
        }
    }

    /// A function of the module, as a pointer of the type `F`.
    ///
    /// # Safety
    ///
    /// `F` must be an `extern "C"` or `extern "C-unwind"` function pointer that matches the function's signature. Each
    /// call must be free of undefined behaviour, and must be over before `self` is dropped. That includes the functions
    /// and variables that the code uses by name: each must be what the module declares it to be, and still be there.
    #[track_caller]
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error> {
        if size_of::<F>() != size_of::<NonNull<u8>>() {
            return Err(misuse(format!("`{}` is not a function pointer", std::any::type_name::<F>())));
        }
        // SAFETY: The sizes are equal, and the caller vouches for the type.
        Ok(unsafe { std::mem::transmute_copy(&self.address(name)?) })
    }

    /// What the optimizer has left of the module's checks and barriers.
    pub fn managed_counts(&self) -> Counts {
        self.0.inner.managed_counts()
    }

    /// Runs the module's constructors, unless they have run. Its destructors will then run when it is freed.
    ///
    /// # Safety
    ///
    /// Both must be free of undefined behaviour.
    pub unsafe fn construct(&self) {
        // SAFETY: By this function's contract.
        unsafe { self.0.inner.construct() }
    }
}

impl Entry {
    /// What to call. It is valid until the entry, and every [`Code`] that refers to it, are dropped.
    pub fn address(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.0.inner.address())
    }

    /// Sends all further calls to `destination`. Calls that are under way go on in the old code, which its owner must
    /// keep until they are over.
    ///
    /// # Safety
    ///
    /// `destination` must be a function that the entry's callers can call, for as long as they may do so.
    #[expect(unsafe_code)]
    pub unsafe fn redirect(&self, destination: *const u8) {
        // SAFETY: By this function's contract.
        unsafe { self.0.inner.redirect(destination.expose_provenance()) }
    }
}

impl fmt::Debug for Jit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Jit").field("compiler", &self.compiler).finish_non_exhaustive()
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Code").finish_non_exhaustive()
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Entry").field(&self.address()).finish()
    }
}
