//! The phases, and the threads that carry them out.
//!
//! Each body is read and at once shrunk; the module is planned; functions are optimized after their callees; and those
//! that are still needed are finished and turned into code. Every phase but planning is parallel.

use graver_codegen::{CompiledFunction, Generator, TargetMachine, Workspace};
use graver_ir::analysis::Analyses;
use graver_ir::{Bodies, Function, Module, SecondaryMap, Stopwatch, SymbolId};
use graver_legalize::Legalizer;
use graver_object::ModuleCode;
use graver_opt::profile::{self, Match, Profile};
use graver_opt::{Optimizer, PassInfo, Settings};

use crate::failure::catching_panics;
use crate::reader::{BodyIndex, BodyReader};
use crate::schedule::{self, FunctionJob};
use crate::warnings::{self, Warning};
use crate::{ErrorKind, Failure, Unit};

/// Bodies that have not been through the first phase.
pub(crate) enum Pending<'s> {
    Unread(Box<BodyIndex<'s>>),
    Read(Bodies),
}

impl Pending<'_> {
    pub fn count(&self) -> usize {
        match self {
            Pending::Unread(index) => index.functions().len(),
            Pending::Read(bodies) => bodies.values().flatten().count(),
        }
    }
}

/// The workers of one compilation.
pub(crate) struct WorkerPool<'a> {
    /// The first runs on the calling thread, and does the work that isn't parallel.
    workers: Vec<Worker<'a>>,
}

/// What one compilation can leave to the next, which saves most of the time for a small module.
#[derive(Default)]
pub struct Buffers {
    optimizer: graver_opt::Buffers,
    legalizer: Legalizer,
    generator: Workspace,
}

/// One thread's buffers.
struct Worker<'a> {
    settings: Settings<'a>,
    target: Option<&'a dyn TargetMachine>,
    profile: Option<&'a Profile>,
    /// Those that the profile has only in another version.
    changed_functions: Vec<SymbolId>,
    optimizer: Optimizer<'a>,
    reader: BodyReader,
    scratch: Function,
    legalizer: Legalizer,
    generator: Option<Box<dyn Generator + Send + 'a>>,
    warnings: Vec<Warning>,
    /// What is running, when no pass is.
    step: &'static str,
}

impl<'a> WorkerPool<'a> {
    pub fn new(
        threads: usize,
        settings: Settings<'a>,
        target: Option<&'a dyn TargetMachine>,
        profile: Option<&'a Profile>,
        mut spare: Option<Buffers>,
    ) -> WorkerPool<'a> {
        let mut workers = Vec::with_capacity(threads);
        for _ in 0..threads {
            let buffers = spare.take().unwrap_or_default();
            workers.push(Worker::new(settings, target, profile, buffers));
        }
        WorkerPool { workers }
    }

    pub fn into_buffers(mut self) -> Buffers {
        let Worker { optimizer, legalizer, generator, .. } = self.workers.swap_remove(0);
        let generator = generator.map(|mut generator| std::mem::take(generator.workspace())).unwrap_or_default();
        Buffers { optimizer: optimizer.into_buffers(), legalizer, generator }
    }

    /// In the order of the functions, whichever thread had each.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for worker in &mut self.workers {
            warnings.append(&mut worker.warnings);
        }
        warnings.sort_by_key(|warning| warning.function);
        warnings
    }

    pub fn take_changed_functions(&mut self) -> Vec<SymbolId> {
        let mut functions = Vec::new();
        for worker in &mut self.workers {
            functions.append(&mut worker.changed_functions);
        }
        functions.sort_unstable();
        functions
    }

    pub fn report_times(&self, stopwatch: &mut Stopwatch) {
        for &(step, time) in self.workers.iter().flat_map(|worker| worker.optimizer.stopwatch.totals()) {
            stopwatch.charge(step, time);
        }
    }

    pub fn run_passes(&mut self, Unit { module, bodies }: &mut Unit, passes: &[&PassInfo]) -> Result<(), Failure> {
        self.workers[0].catching_panics(|worker| {
            worker.optimizer.run_passes(module, bodies, passes);
            Ok(())
        })
    }

    /// Returns the bodies that are still needed.
    pub fn optimize(&mut self, module: &mut Module, pending: Pending) -> Result<Bodies, Failure> {
        let bodies = self.shrink(module, pending)?;
        let weights: Vec<usize> = module.symbols.keys().map(|id| bodies[id].as_deref().map_or(0, weight)).collect();
        let program = self.workers[0].catching_panics(|worker| Ok(worker.optimizer.plan(module, bodies)))?;
        let job = |symbol: SymbolId| {
            let weight = weights.get(symbol.as_u32() as usize).copied().unwrap_or(0);
            FunctionJob { symbol, weight, input: () }
        };
        self.for_each(module, program.ready().map(job), |worker, symbol, (), released| {
            worker.optimizer.optimize(module, &program, symbol);
            released.extend(program.release(symbol).map(job));
            Ok(())
        })?;
        self.workers[0].catching_panics(|worker| {
            worker.optimizer.stopwatch.restart();
            let bodies = program.into_live_bodies(module);
            worker.optimizer.stopwatch.lap("dead-symbols");
            Ok(bodies)
        })
    }

    fn shrink(&mut self, module: &Module, pending: Pending) -> Result<Bodies, Failure> {
        match pending {
            Pending::Unread(index) => {
                let jobs = index.functions().iter().map(|&symbol| FunctionJob {
                    symbol,
                    weight: index.size(symbol),
                    input: (),
                });
                self.for_each(module, jobs, |worker, symbol, (), _| worker.read(module, &index, symbol))
            }
            Pending::Read(bodies) => self.for_each(module, jobs_of(bodies), |worker, symbol, mut f, _| {
                Ok(worker.shrink(module, symbol, &mut f))
            }),
        }
    }

    pub fn finish(&mut self, module: &Module, bodies: Bodies) -> Result<Bodies, Failure> {
        self.for_each(module, jobs_of(bodies), |worker, symbol, mut f, _| {
            worker.optimizer.finish(module, symbol, &mut f);
            Ok(f)
        })
    }

    pub fn generate(&mut self, module: &Module, bodies: Bodies) -> Result<ModuleCode, Failure> {
        self.for_each(module, jobs_of(bodies), |worker, symbol, mut f, _| {
            worker.generate(module, symbol, &mut f).map(Box::new).map_err(|failure| failure.leaving(module, &f))
        })
    }

    fn for_each<T: Send, R: Send + Clone>(
        &mut self,
        module: &Module,
        jobs: impl IntoIterator<Item = FunctionJob<T>>,
        work: impl Fn(&mut Worker<'a>, SymbolId, T, &mut Vec<FunctionJob<T>>) -> Result<R, Failure> + Sync,
    ) -> Result<SecondaryMap<SymbolId, Option<R>>, Failure> {
        let results = schedule::run(&mut self.workers, jobs, |worker, symbol, input, released| {
            let outcome = worker.catching_panics(|worker| work(worker, symbol, input, released));
            outcome.map_err(|failure| failure.in_function(&module.symbols[symbol].name))
        })?;
        let mut by_symbol = SecondaryMap::with_capacity(module.symbols.len());
        for (symbol, result) in results {
            by_symbol[symbol] = Some(result);
        }
        Ok(by_symbol)
    }
}

fn weight(f: &Function) -> usize {
    f.value_count()
}

/// How often the profile saw the function's hottest block run.
fn peak_count(f: &Function, analyses: &mut Analyses) -> Option<f32> {
    f.entry_count?;
    analyses.need_frequencies(f);
    let frequencies = analyses.order(f).blocks().iter().map(|&block| analyses.frequencies(f).of(block));
    f.count_at(frequencies.fold(1.0, f32::max))
}

fn jobs_of(mut bodies: Bodies) -> Vec<FunctionJob<Box<Function>>> {
    let mut jobs = Vec::new();
    for (symbol, body) in bodies.iter_mut() {
        if let Some(f) = body.take() {
            jobs.push(FunctionJob { symbol, weight: weight(&f), input: f });
        }
    }
    jobs
}

impl<'a> Worker<'a> {
    fn new(
        settings: Settings<'a>,
        target: Option<&'a dyn TargetMachine>,
        profile: Option<&'a Profile>,
        buffers: Buffers,
    ) -> Worker<'a> {
        let optimizer = Optimizer::with_buffers(settings, buffers.optimizer);
        let mut generator = target.map(TargetMachine::generator);
        if let Some(generator) = &mut generator {
            *generator.workspace() = buffers.generator;
        }
        Worker {
            settings,
            target,
            profile,
            changed_functions: Vec::new(),
            optimizer,
            reader: BodyReader::default(),
            scratch: Function::default(),
            legalizer: buffers.legalizer,
            generator,
            warnings: Vec::new(),
            step: "",
        }
    }

    fn catching_panics<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Failure>) -> Result<T, Failure> {
        self.step = "optimize";
        let outcome = catching_panics(self, |worker| worker.optimizer.current_pass().unwrap_or(worker.step), work);
        // A panic leaves the buffers in an unknown state.
        if outcome.as_ref().is_err_and(|failure| failure.kind == ErrorKind::Internal) {
            *self = Worker::new(self.settings, self.target, self.profile, Buffers::default());
        }
        outcome
    }

    fn read(&mut self, module: &Module, index: &BodyIndex, symbol: SymbolId) -> Result<Box<Function>, Failure> {
        self.step = "read";
        self.optimizer.stopwatch.restart();
        self.reader.read(module, index, symbol, &mut self.scratch)?;
        self.optimizer.stopwatch.lap("read");
        if let Some(observer) = self.settings.observer {
            observer("read", module, symbol, &self.scratch);
        }
        self.step = "optimize";
        let mut f = std::mem::take(&mut self.scratch);
        let body = self.shrink(module, symbol, &mut f);
        self.scratch = f;
        Ok(body)
    }

    fn shrink(&mut self, module: &Module, symbol: SymbolId, f: &mut Function) -> Box<Function> {
        if let Some(profile) = self.profile {
            if profile::annotate(profile, module, symbol, f) == Match::Changed {
                self.changed_functions.push(symbol);
            }
            self.optimizer.stopwatch.lap("profile");
        }
        self.optimizer.shrink(module, symbol, f)
    }

    fn generate(&mut self, module: &Module, symbol: SymbolId, f: &mut Function) -> Result<CompiledFunction, Failure> {
        let (Some(target), Some(generator)) = (self.target, &mut self.generator) else {
            panic!("code is generated only for a target");
        };
        self.optimizer.finish(module, symbol, f);

        self.step = "legalize";
        let cpu = module.cpu_of(symbol);
        self.legalizer.run(module, f, target.legality(cpu), &mut self.optimizer.analyses)?;
        self.optimizer.stopwatch.lap("legalize");
        if let Some(observer) = self.settings.observer {
            observer("legalize", module, symbol, f);
        }
        self.optimizer.prepare(module, symbol, f);

        self.step = "generate";
        let Optimizer { analyses, stopwatch, .. } = &mut self.optimizer;
        warnings::check_calls(module, symbol, f, analyses, &mut self.warnings)?;
        let peak_count = peak_count(f, analyses);
        let mut code = generator.generate(module, symbol, f, analyses, stopwatch)?;
        code.temperature = peak_count.map_or(f.stated_temperature(), |count| module.temperature(count));
        code.peak_count = peak_count.map_or(0, |count| count as u64);
        self.warnings.extend(warnings::check_frame(module, symbol, &code));
        Ok(code)
    }
}
