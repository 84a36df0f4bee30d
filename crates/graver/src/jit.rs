//! Compiling to memory.

use std::fmt;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::Arc;

use graver_driver::Failure;
use graver_jit::{Image, Linker, Loaded};

use crate::managed::{Counts, RuntimeCall, Stack};
use crate::{CodeSymbol, Compiler, Error, ErrorKind, Module, Profile, SourceFrame, lazy, misuse};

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
    on_lazy_error: Option<Arc<lazy::ErrorHandler>>,
}

/// A module in memory. Dropping it frees its code and data, as soon as no other `Code` refers to them.
pub struct Code(Loaded<Image>);

/// A function whose address stays the same while its code is replaced, as a tiered compiler needs.
pub struct Entry(Loaded<graver_jit::Entry>);

impl Jit {
    /// A `Jit` that compiles with these settings. Use `cpu("native")` for all of the host's instructions.
    pub fn new(compiler: Compiler) -> Jit {
        Jit { compiler, linker: Linker::default(), catches_faults: false, on_lazy_error: None }
    }

    /// Has `resolve` asked for the address of any symbol that this `Jit` doesn't know. Since it may answer for any name,
    /// the optimizer then takes no declared function for the C library's.
    #[must_use]
    pub fn resolver(mut self, resolve: impl Fn(&str) -> Option<*const u8> + Send + Sync + 'static) -> Jit {
        self.linker.resolver = Some(Arc::new(move |name| resolve(name).map(<*const u8>::expose_provenance)));
        self
    }

    /// Lists each function in `/tmp/perf-PID.map`, where `perf` finds its name.
    #[must_use]
    pub fn perf_map(mut self, is_on: bool) -> Jit {
        self.linker.writes_perf_map = is_on;
        self
    }

    /// Writes each function, with its code and source lines, to `jit-PID.dump` in a folder, for `perf inject --jit`.
    #[must_use]
    pub fn jitdump(mut self, folder: impl Into<PathBuf>) -> Jit {
        self.linker.jitdump_folder = Some(folder.into());
        self
    }

    /// Has `handle` told when a [lazy](Jit::add_lazy) function is called and can't be compiled. It gives a function that
    /// gets the call instead, and that may unwind. Without one, the error is printed and the process aborts.
    #[must_use]
    pub fn on_lazy_error(mut self, handle: impl Fn(&Error) -> Option<*const u8> + Send + Sync + 'static) -> Jit {
        self.on_lazy_error = Some(Arc::new(handle));
        self
    }

    /// Tells GDB of each module, so that it can break on functions and lines, and show them in backtraces.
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
        self.adapt(&mut module);
        self.linker.mark_overridden_functions(&mut module.unit.module);
        compiler.compile(module, true, |compiled| compiled.link(&self.linker)).map(Code)
    }

    /// Links a module's variables now, and compiles each function when it is first called, on the calling thread.
    ///
    /// Only then are the names that the function uses looked for, so lazy modules may refer to each other in any order.
    /// Modules whose compiled functions keep each other alive, in a cycle, are never freed.
    pub fn add_lazy(&self, mut module: Module) -> Result<Code, Error> {
        self.adapt(&mut module);
        lazy::add(&self.compiler, &self.linker, self.on_lazy_error.clone(), module).map(Code)
    }

    /// As [`Compiler::precompile`], but the code is what [`Jit::add`] would make now: it assumes nothing of the names
    /// that this `Jit` has, and has implicit null checks only if this one catches faults.
    pub fn precompile(&self, mut module: Module) -> Result<Vec<u8>, Error> {
        self.adapt(&mut module);
        self.linker.mark_overridden_functions(&mut module.unit.module);
        self.compiler.precompile(module)
    }

    /// Links what [`Compiler::precompile`] has made. None of its code runs. It is an error if the bytes are damaged, have
    /// another version of the format, or are for a processor that this one can't stand in for.
    ///
    /// # Safety
    ///
    /// Nobody may have forged the bytes. The unwinder reads their tables even if their code never runs.
    #[expect(unsafe_code)]
    pub unsafe fn load(&self, bytes: &[u8]) -> Result<Code, Error> {
        graver_driver::link_stored(&self.linker, bytes, self.catches_faults).map(Code).map_err(Failure::unlocated)
    }

    /// The function at an address and, with [source lines](crate::Builder::set_line), its place and the calls that it was
    /// inlined for, innermost first. Empty if the address is not in this `Jit`'s code. For a return address, give the
    /// byte before.
    pub fn frames_at(&self, address: *const u8) -> Vec<SourceFrame> {
        self.linker.frames_at(address.addr())
    }

    fn adapt(&self, module: &mut Module) {
        if !self.catches_faults {
            module.set_guard_size(0);
        }
        // Other modules may join it, whatever it was meant for.
        module.unit.module.is_executable = false;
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

    /// The functions and variables in memory, internal ones too, by rising address. Thread-local variables are left out,
    /// as are lazy functions that have not been compiled.
    pub fn symbols(&self) -> Vec<CodeSymbol> {
        self.0.inner.listing()
    }

    /// Compiles a function of a [lazy](Jit::add_lazy) module now, unless that has been done, so that an error is a value.
    #[track_caller]
    pub fn prepare(&self, name: &str) -> Result<(), Error> {
        self.address(name)?;
        self.0.inner.lazy().map_or(Ok(()), |module| module.prepare(name.as_bytes()).map_err(lazy::unwrap_error))
    }

    /// What code that [counts in memory](Compiler::count_in_memory) has counted so far. It may be running.
    pub fn profile(&self) -> Result<Profile, Error> {
        Profile::from_bytes(graver_driver::read_profile(&self.0.inner).map_err(Failure::unlocated)?)
    }

    /// What the optimizer has left of the module's checks and barriers. Lazy functions don't count.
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
