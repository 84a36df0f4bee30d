//! One compilation: its settings, and what can be asked of it.

use graver_codegen::TargetMachine;
use graver_ir::{
    Bodies, Diagnostic, FnAttrs, Function, Loc, Module, SizeGoal, Stopwatch, SymbolId, SymbolKind, TargetCosts,
    Verifier,
};
use graver_opt::{Level, Observer, PassInfo, RemarkLog, RewriteLimit};
use graver_platform::{Platform, RuntimeLibrary};

use crate::failure::catching_panics;
use crate::phases::{Parallelism, Pending, WorkerPool};
use crate::{Buffers, Compiled, Failure, Profiling, Warning, bindings, profile, reader, targets};

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub level: Level,
    /// For every function, besides what it asks for itself.
    pub size_goal: SizeGoal,
    /// Up to one, no thread is started.
    pub threads: usize,
    /// Replaces the module's triple.
    pub triple: Option<&'a str>,
    pub cpu: Option<&'a str>,
    pub features: &'a str,
    /// Replaces what the module says about being part of an executable.
    pub is_executable: Option<bool>,
    /// The code will be linked in memory.
    pub is_for_memory: bool,
    pub keep_frame_pointers: bool,
    pub uses_tls_descriptors: bool,
    pub layout: graver_object::Options,
    pub profiling: Profiling<'a>,
    /// Verify the IR after each pass, and prove each register allocation.
    pub verify_each: bool,
    pub time_passes: bool,
    pub rewrite_limit: Option<&'a RewriteLimit>,
    /// Also sees each function after `read` and after `legalize`.
    pub observer: Option<&'a Observer<'a>>,
    pub remarks: Option<&'a RemarkLog>,
    /// Called once all bodies have been read. From then on only messages need the source.
    pub after_reading: Option<&'a (dyn Fn() + Sync)>,
}

/// A whole module in memory.
#[derive(Clone, Default)]
pub struct Unit {
    pub module: Module,
    pub bodies: Bodies,
}

pub enum Input<'s> {
    Source(&'s [u8]),
    /// Its bodies have been verified.
    Unit(Box<Unit>),
}

pub struct Session<'a> {
    settings: Settings<'a>,
    /// The time of all threads together.
    pub stopwatch: Stopwatch,
    /// Of the last compilation.
    pub parallelism: Parallelism,
    /// Every function asked to be left unoptimized, so the level made no difference.
    pub was_all_optnone: bool,
    /// Of the last compilation.
    pub warnings: Vec<Warning>,
    /// The functions of the last compilation that have changed since they were profiled.
    pub changed_functions: Vec<SymbolId>,
    /// Taken at the start of a compilation, and left after one that succeeds.
    pub buffers: Option<Buffers>,
}

impl<'a> Session<'a> {
    pub fn new(settings: Settings<'a>) -> Session<'a> {
        Session {
            settings,
            stopwatch: Stopwatch::new(settings.time_passes),
            parallelism: Parallelism::default(),
            was_all_optnone: false,
            warnings: Vec::new(),
            changed_functions: Vec::new(),
            buffers: None,
        }
    }

    /// Reads and verifies a module, and changes nothing.
    pub fn read(source: &[u8]) -> Result<Unit, Failure> {
        let (module, bodies) = catching_panics(&mut (), |()| "read", |()| Ok(reader::read(source)?))?;
        Ok(Unit { module, bodies })
    }

    /// Runs just these passes.
    pub fn run_passes(&mut self, unit: &mut Unit, passes: &[&PassInfo]) -> Result<(), Failure> {
        self.apply_settings(&mut unit.module);
        let target = self.target_if_any(&unit.module)?;
        self.with_workers(target.as_deref(), 1, |pool| pool.run_passes(unit, passes))
    }

    /// Runs all of the pipeline that comes before legalization.
    pub fn optimize(&mut self, input: Input) -> Result<Unit, Failure> {
        let (mut module, pending) = self.open(input)?;
        let target = self.target_if_any(&module)?;
        let bodies =
            self.with_workers(target.as_deref(), pending.count(), |pool| pool.optimize(&mut module, pending))?;
        Ok(Unit { module, bodies })
    }

    pub fn compile(&mut self, input: Input) -> Result<Compiled, Failure> {
        let (mut module, pending) = self.open(input)?;
        let (target, assembler) =
            targets::with_assembler(&module, &self.codegen_options(), self.settings.is_for_memory)?;
        let target = &*target;
        self.check_platform(target.platform())?;
        bindings::apply(&mut module, target.platform());
        let (code, warnings) = self.with_workers(Some(target), pending.count(), |pool| {
            let code = pool.compile(&mut module, pending, |module, bodies| assembler.survey(module, bodies))?;
            Ok((code, pool.take_warnings(&module)))
        })?;
        self.warnings = warnings;
        let options = self.codegen_options();
        let layout = self.settings.layout;
        Ok(Compiled { module, code, platform: *target.platform(), attachments: Vec::new(), layout, options })
    }

    fn check_platform(&self, platform: &Platform) -> Result<(), Diagnostic> {
        let counts = matches!(self.settings.profiling, Profiling::CountInFile(_) | Profiling::CountInMemory);
        if counts && platform.library != RuntimeLibrary::Linux {
            let system = platform.system_name();
            return Err(Diagnostic::unsupported(Loc::UNKNOWN, format_args!("for {system}, counting for a profile")));
        }
        Ok(())
    }

    fn open<'s>(&mut self, input: Input<'s>) -> Result<(Module, Pending<'s>), Failure>
    where
        'a: 's,
    {
        self.stopwatch.restart();
        let (mut module, mut pending) = match self.instrumented(input)? {
            Input::Source(source) => {
                let (module, index) = catching_panics(&mut (), |()| "read", |()| Ok(reader::index(source)?))?;
                (module, Pending::Unread(Box::new(index), self.settings.after_reading))
            }
            Input::Unit(unit) => (unit.module, Pending::Read(unit.bodies)),
        };
        self.apply_settings(&mut module);
        self.apply_size_goal(&mut module, &mut pending);
        if let Profiling::Use(profile) = self.settings.profiling {
            module.hot_count = profile.hot_count();
        }
        let definitions = || module.symbols.values().filter_map(|s| s.as_function()).filter(|f| f.is_defined);
        self.was_all_optnone = definitions()
            .any(|f| f.attrs.contains(FnAttrs::OPT_NONE) && !f.attrs.contains(FnAttrs::NAKED))
            && definitions().all(|f| f.attrs.intersects(FnAttrs::OPT_NONE | FnAttrs::ALWAYS_INLINE));
        self.stopwatch.lap("index");
        Ok((module, pending))
    }

    fn instrumented<'s>(&self, input: Input<'s>) -> Result<Input<'s>, Failure> {
        let file = match self.settings.profiling {
            Profiling::Off | Profiling::Use(_) => return Ok(input),
            Profiling::CountInFile(file) => Some(file),
            Profiling::CountInMemory => None,
        };
        let mut unit = match input {
            Input::Source(source) => Box::new(Session::read(source)?),
            Input::Unit(unit) => unit,
        };
        catching_panics(&mut (), |()| "instrument", |()| profile::instrument(&mut unit, file))?;
        Ok(Input::Unit(unit))
    }

    /// One line on [`Session::changed_functions`], if there are any.
    pub fn profile_note(&self, module: &Module) -> Option<String> {
        let first = crate::printable(&module.symbols[*self.changed_functions.first()?].name);
        Some(match self.changed_functions.len() - 1 {
            0 => format!("`{first}` has changed since it was profiled, and is compiled without the profile"),
            others => format!(
                "`{first}` and {others} more have changed since they were profiled, and are compiled without the profile"
            ),
        })
    }

    fn apply_settings(&self, module: &mut Module) {
        module.is_executable = self.settings.is_executable.unwrap_or(module.is_executable);
        module.options.uses_tls_descriptors |= self.settings.uses_tls_descriptors;
        if self.settings.is_for_memory {
            graver_jit::loosen_bindings(module);
        }
        if let Some(triple) = self.settings.triple {
            module.triple = Some(triple.into());
        }
        if self.settings.keep_frame_pointers {
            for symbol in module.symbols.values_mut() {
                if let SymbolKind::Function(function) = &mut symbol.kind {
                    function.attrs |= FnAttrs::FRAME_POINTER;
                }
            }
        }
    }

    fn apply_size_goal(&self, module: &mut Module, pending: &mut Pending) {
        if self.settings.size_goal == SizeGoal::Speed {
            return;
        }
        let attrs = self.settings.size_goal.attrs();
        for (id, symbol) in &mut module.symbols {
            let SymbolKind::Function(function) = &mut symbol.kind else { continue };
            // LLVM's verifier refuses `optnone` together with a goal.
            if !function.is_defined || function.attrs.contains(FnAttrs::OPT_NONE) {
                continue;
            }
            function.attrs |= attrs;
            if let Pending::Read(bodies) = pending
                && let Some(f) = &mut bodies[id]
            {
                f.attrs |= attrs;
            }
        }
    }

    fn codegen_options(&self) -> graver_codegen::CodegenOptions {
        graver_codegen::CodegenOptions {
            optimize: self.settings.level > Level::O0,
            verify: self.settings.verify_each,
            // In memory nothing is gained, and an observer is shown a function's code as one listing.
            splits_functions: !self.settings.is_for_memory && self.settings.observer.is_none(),
            record_locations: self.settings.observer.is_some(),
            cpu: self.settings.cpu.map(String::from),
            features: self.settings.features.into(),
            assembler: None,
        }
    }

    fn target_if_any(&self, module: &Module) -> Result<Option<Box<dyn TargetMachine>>, Failure> {
        match targets::for_module(module, &self.codegen_options()) {
            Err(refusal) if refusal.is_unsupported() => Ok(None),
            target => Ok(Some(target?)),
        }
    }

    /// Calls `work` with the observer that the settings ask for.
    fn watched<T>(&self, work: impl FnOnce(Option<&Observer>) -> T) -> T {
        let Settings { verify_each, observer, .. } = self.settings;
        let watch = |pass: &'static str, module: &Module, symbol: SymbolId, f: &Function| {
            if let Some(observer) = observer {
                observer(pass, module, symbol, f);
            }
            if verify_each && let Err(complaint) = Verifier::default().check_all(module, f) {
                Failure::internal(pass, &complaint)
                    .leaving(module, f)
                    .in_function(&module.symbols[symbol].name)
                    .throw();
            }
        };
        work((verify_each || observer.is_some()).then_some(&watch))
    }

    fn with_workers<T>(
        &mut self,
        target: Option<&dyn TargetMachine>,
        functions: usize,
        work: impl FnOnce(&mut WorkerPool) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let Settings { level, threads, time_passes, rewrite_limit, remarks, .. } = self.settings;
        // Which rewrites a limit allows depends on their order.
        let threads = if rewrite_limit.is_some() { 1 } else { threads.min(functions).max(1) };
        let costs = target.map_or(&targets::Generic as &dyn TargetCosts, |target| target);
        let mut stopwatch = std::mem::take(&mut self.stopwatch);
        let mut buffers = self.buffers.take();
        let profile = if let Profiling::Use(profile) = self.settings.profiling { Some(profile) } else { None };
        let mut changed_functions = Vec::new();
        let mut parallelism = Parallelism::default();
        let result = self.watched(|observer| {
            let settings = graver_opt::Settings { level, target: costs, time_passes, rewrite_limit, observer, remarks };
            let mut pool = WorkerPool::new(threads, settings, target, profile, buffers.take());
            let result = work(&mut pool);
            pool.report_times(&mut stopwatch);
            parallelism = pool.parallelism;
            changed_functions = pool.take_changed_functions();
            if result.is_ok() {
                buffers = Some(pool.into_buffers());
            }
            result
        });
        self.stopwatch = stopwatch;
        self.parallelism = parallelism;
        self.buffers = buffers;
        self.changed_functions = changed_functions;
        self.stopwatch.restart();
        result
    }
}
