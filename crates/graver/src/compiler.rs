//! The settings of compilation, and the forms that it can produce.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use graver_driver::{Buffers, Compiled, Failure, Input, Profiling, Session, Settings, Unit};
use graver_ir::SizeGoal;
use graver_opt::Level;

use crate::{Error, ErrorKind, Module, Profile, mirror};

mirror! {
    /// How hard to optimize.
    OptLevel => (Level, SizeGoal) {
        "The quickest compilation. Only `AlwaysInline` functions are inlined." O0 => (Level::O0, SizeGoal::Speed),
        "The optimizations that cost least." O1 => (Level::O1, SizeGoal::Speed),
        "Nearly all optimizations. This is the default." O2 => (Level::O2, SizeGoal::Speed),
        "As `O2`, and loop nests are reordered, jammed and fused." O3 => (Level::O3, SizeGoal::Speed),
        "As `O2`, but code grows only for a great gain in speed." Os => (Level::O2, SizeGoal::Small),
        "As `O2`, but the smaller code wins, however slow." Oz => (Level::O2, SizeGoal::Smallest),
    }
}

/// Turns modules into machine code. Any number of threads can share one.
///
/// Keep it for the next module: it holds on to its working memory after small ones, which makes them much quicker.
///
/// ```
/// use graver::{Compiler, Module, OptLevel};
///
/// let module = Module::parse("one.ll", "define i32 @one() { ret i32 1 }")?;
/// let object = Compiler::new().opt_level(OptLevel::O1).object(module)?;
/// assert!(object.starts_with(b"\x7fELF"));
/// # Ok::<(), graver::Error>(())
/// ```
#[derive(Clone, Default, Debug)]
#[must_use]
pub struct Compiler {
    level: Level,
    size_goal: SizeGoal,
    threads: usize,
    triple: Option<String>,
    cpu: Option<String>,
    features: String,
    verify_each: bool,
    profile: ProfileChoice,
    spare: SpareBuffers,
}

#[derive(Clone, Default, Debug)]
enum ProfileChoice {
    #[default]
    Off,
    CountInFile(PathBuf),
    CountInMemory,
    Use(Profile),
}

/// As many as there have been compilations at once.
#[derive(Clone, Default)]
struct SpareBuffers(Arc<Mutex<Vec<Buffers>>>);

/// A larger module gets buffers of its own, which are freed after it.
const SMALL_MODULE_VALUES: usize = 10_000;

impl SpareBuffers {
    fn lock(&self) -> MutexGuard<'_, Vec<Buffers>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for SpareBuffers {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("..")
    }
}

impl Compiler {
    /// Optimizes fully, on the calling thread, for the baseline processor of the module's triple or else the host's.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Sets how hard to optimize.
    pub fn opt_level(self, level: OptLevel) -> Compiler {
        let (level, size_goal) = level.inner();
        Compiler { level, size_goal, ..self }
    }

    /// Spreads a module's functions over this many threads. The output is the same for any number.
    pub fn threads(self, threads: usize) -> Compiler {
        Compiler { threads, ..self }
    }

    /// Compiles for this triple, such as `x86_64-unknown-linux-gnu`, whatever the module says.
    pub fn target(self, triple: &str) -> Compiler {
        Compiler { triple: Some(triple.into()), ..self }
    }

    /// Lets every function use the features of a processor, such as `x86-64-v3` or `native`.
    pub fn cpu(self, name: &str) -> Compiler {
        Compiler { cpu: Some(name.into()), ..self }
    }

    /// Lets every function use these features too, as in `+avx2,+bmi`. An unknown name is an error when compiling.
    pub fn features(self, list: &str) -> Compiler {
        Compiler { features: list.into(), ..self }
    }

    /// Checks graver's own work after each step, which is several times slower.
    pub fn verify_each(self, verify_each: bool) -> Compiler {
        Compiler { verify_each, ..self }
    }

    /// Has the code count how it runs, for [`Code::profile`](crate::Code::profile). This and the next two replace each
    /// other. Counting needs the cargo feature `llvm`.
    pub fn count_in_memory(self) -> Compiler {
        Compiler { profile: ProfileChoice::CountInMemory, ..self }
    }

    /// Has the code count how it runs, and add the counts to a file when its destructors run.
    pub fn count_in_file(self, file: impl Into<PathBuf>) -> Compiler {
        Compiler { profile: ProfileChoice::CountInFile(file.into()), ..self }
    }

    /// Optimizes by these counts. A function that has changed since it was counted is compiled without them.
    pub fn use_profile(self, profile: &Profile) -> Compiler {
        Compiler { profile: ProfileChoice::Use(profile.clone()), ..self }
    }

    /// The module after optimization, to look at. Its symbols must be found again by name.
    pub fn optimize(&self, module: Module) -> Result<Module, Error> {
        self.check(&module)?;
        let target = module.bound_platform;
        match self.session(false).optimize(Input::Unit(module.unit)) {
            Ok(unit) => Ok(Module { bound_platform: target, ..Module::of(unit, module.origins) }),
            Err(failure) => Err(module.origins.blame(failure)),
        }
    }

    /// A position-independent object, in the format of the target: ELF, COFF or Mach-O.
    pub fn object(&self, module: Module) -> Result<Vec<u8>, Error> {
        self.compile(module, false, Compiled::to_object)
    }

    /// The same object as input for the GNU assembler.
    #[cfg(feature = "assembly")]
    pub fn assembly(&self, module: Module) -> Result<String, Error> {
        self.compile(module, false, |compiled| Ok(String::from_utf8_lossy(&compiled.to_assembly()?).into_owned()))
    }

    /// Code for [`Jit::load`](crate::Jit::load), in this process or a later one. As in an object, a function that is
    /// declared with a name from the C library is taken for the library's, and null checks may be implicit.
    pub fn precompile(&self, mut module: Module) -> Result<Vec<u8>, Error> {
        // Other modules may join it, whatever it was meant for.
        module.unit.module.is_executable = false;
        self.compile(module, true, Compiled::to_stored)
    }

    pub(crate) fn inlines(&self) -> bool {
        self.level > Level::O0
    }

    pub(crate) fn counts_in_file(&self) -> bool {
        matches!(self.profile, ProfileChoice::CountInFile(_))
    }

    /// Whether the module is whole, and was not built for another target.
    pub(crate) fn check(&self, module: &Module) -> Result<(), Error> {
        if let (Some(built_for), Some(triple)) = (module.bound_platform, self.triple.as_deref())
            && graver_driver::platform_for(Some(triple)).is_ok_and(|platform| !platform.is_compatible_with(built_for))
        {
            let message =
                format!("the module was built for {built_for}; for `{triple}`, start with `Module::for_target`");
            return Err(Failure::new(ErrorKind::Invalid, message).unlocated());
        }
        module.verify()
    }

    pub(crate) fn compile<T>(
        &self,
        module: Module,
        is_for_memory: bool,
        write: impl FnOnce(&Compiled) -> Result<T, Failure>,
    ) -> Result<T, Error> {
        self.check(&module)?;
        self.compile_unit(module.unit, is_for_memory, write).map_err(|failure| module.origins.blame(failure))
    }

    pub(crate) fn compile_unit<T>(
        &self,
        unit: Box<Unit>,
        is_for_memory: bool,
        write: impl FnOnce(&Compiled) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let values: usize = unit.bodies.values().flatten().map(|f| f.value_count()).sum();
        let mut session = self.session(is_for_memory);
        let is_small = values <= SMALL_MODULE_VALUES;
        if is_small {
            session.buffers = self.spare.lock().pop();
        }
        let output = session.compile(Input::Unit(unit)).and_then(|compiled| write(&compiled));
        if is_small {
            self.spare.lock().extend(session.buffers);
        }
        output
    }

    fn session(&self, is_for_memory: bool) -> Session<'_> {
        let profiling = match &self.profile {
            ProfileChoice::Off => Profiling::Off,
            ProfileChoice::CountInFile(file) => Profiling::CountInFile(file),
            ProfileChoice::CountInMemory => Profiling::CountInMemory,
            ProfileChoice::Use(profile) => Profiling::Use(profile.counts()),
        };
        Session::new(Settings {
            profiling,
            level: self.level,
            size_goal: self.size_goal,
            threads: self.threads,
            triple: self.triple.as_deref(),
            cpu: self.cpu.as_deref(),
            features: &self.features,
            verify_each: self.verify_each,
            is_for_memory,
            ..Settings::default()
        })
    }
}
