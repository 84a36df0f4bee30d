//! The phases, and the threads that carry them out.
//!
//! Each body is read and at once shrunk; the module is planned; functions are optimized after their callees; and those
//! that are still needed are finished and turned into code. Every phase but planning is parallel. At `-O0` most functions
//! skip the middle two: see [`crate::early_code`].

use std::time::{Duration, Instant};

use graver_codegen::TargetMachine;
use graver_ir::{Bodies, Function, Module, SecondaryMap, Stopwatch, SymbolId, SymbolKind};
use graver_object::ModuleCode;
use graver_opt::profile::Profile;
use graver_opt::{Level, PassInfo, Settings};

use crate::reader::BodyIndex;
use crate::schedule::{self, FunctionJob};
use crate::warnings::Warning;
use crate::worker::{Admitted, Buffers, Worker};
use crate::{Failure, Unit};

/// Bodies that have not been through the first phase.
pub(crate) enum Pending<'s> {
    /// With [`crate::Settings::after_reading`].
    Unread(Box<BodyIndex<'s>>, Option<&'s (dyn Fn() + Sync)>),
    Read(Bodies),
}

impl Pending<'_> {
    pub fn count(&self) -> usize {
        match self {
            Pending::Unread(index, _) => index.functions().len(),
            Pending::Read(bodies) => bodies.values().flatten().count(),
        }
    }
}

/// How well the parallel phases could be spread over threads. It is measured only if passes are timed.
#[derive(Clone, Copy, Default, Debug)]
pub struct Parallelism {
    /// The time of all their jobs.
    pub work: Duration,
    /// The critical path: the time that they would take on any number of threads.
    pub span: Duration,
}

/// The workers of one compilation.
pub(crate) struct WorkerPool<'a> {
    pub parallelism: Parallelism,
    settings: Settings<'a>,
    /// The first runs on the calling thread, and does the work that isn't parallel.
    workers: Vec<Worker<'a>>,
    /// Of the jobs of the last phase, if passes are timed.
    job_times: SecondaryMap<SymbolId, Duration>,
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
        WorkerPool { parallelism: Parallelism::default(), settings, workers, job_times: SecondaryMap::new() }
    }

    pub fn into_buffers(mut self) -> Buffers {
        self.workers.swap_remove(0).into_buffers()
    }

    /// Those of the functions that are needed, in their order, whichever thread had each.
    pub fn take_warnings(&mut self, module: &Module) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for worker in &mut self.workers {
            warnings.append(&mut worker.warnings);
        }
        warnings.retain(|warning| !module.symbols[warning.function].is_dead);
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

    /// Runs every phase up to legalization, and returns the bodies that are still needed.
    pub fn optimize(&mut self, module: &mut Module, pending: Pending) -> Result<Bodies, Failure> {
        let mut bodies = Bodies::with_capacity(module.symbols.len());
        for (symbol, admitted) in self.admit(module, pending, false)? {
            let Admitted::Body(body) = admitted else { unreachable!("no code was asked for") };
            bodies[symbol] = Some(body);
        }
        let mut bodies = self.optimize_bottom_up(module, bodies)?;
        let finished = self.for_each(module, take_jobs(&mut bodies), |worker, symbol, mut f| {
            f.prefetch();
            worker.optimizer.finish(module, symbol, &mut f);
            Ok(f)
        })?;
        for (symbol, body) in finished {
            bodies[symbol] = Some(body);
        }
        Ok(bodies)
    }

    /// Runs every phase. `survey` sees the bodies that are left for the last one.
    pub fn compile(
        &mut self,
        module: &mut Module,
        pending: Pending,
        survey: impl FnOnce(&Module, &Bodies),
    ) -> Result<ModuleCode, Failure> {
        let mut bodies = Bodies::with_capacity(module.symbols.len());
        let mut early_code = Vec::new();
        for (symbol, admitted) in self.admit(module, pending, self.settings.level == Level::O0)? {
            match admitted {
                Admitted::Body(body) => bodies[symbol] = Some(body),
                Admitted::Code(early) => {
                    let SymbolKind::Function(function) = &mut module.symbols[symbol].kind else {
                        unreachable!("only functions have code")
                    };
                    function.code_references = early.references;
                    early_code.push((symbol, early.code));
                }
            }
        }
        let mut bodies = self.optimize_bottom_up(module, bodies)?;

        let mut code = ModuleCode::with_capacity(module.symbols.len());
        early_code.retain(|&(symbol, _)| !module.symbols[symbol].is_dead);
        early_code.sort_unstable_by_key(|&(symbol, _)| symbol);
        for (symbol, outcome) in early_code {
            code[symbol] = Some(outcome.map_err(|failure| failure.in_function(&module.symbols[symbol].name))?);
        }
        survey(module, &bodies);
        let late_code = self.for_each(module, take_jobs(&mut bodies), |worker, symbol, mut f| {
            f.prefetch();
            worker.optimizer.finish(module, symbol, &mut f);
            worker.generate(module, symbol, &mut f)
        })?;
        for (symbol, function) in late_code {
            code[symbol] = Some(function);
        }
        Ok(code)
    }

    fn admit(
        &mut self,
        module: &Module,
        pending: Pending,
        wants_early_code: bool,
    ) -> Result<Vec<(SymbolId, Admitted)>, Failure> {
        match pending {
            Pending::Unread(index, after_reading) => {
                let job = |&symbol| FunctionJob { symbol, weight: index.size(symbol), input: () };
                let jobs = index.functions().iter().map(job);
                let admitted = self.for_each(module, jobs, |worker, symbol, ()| {
                    worker.read(module, &index, symbol, wants_early_code)
                })?;
                if let Some(after_reading) = after_reading {
                    after_reading();
                }
                Ok(admitted)
            }
            Pending::Read(mut bodies) => self.for_each(module, take_jobs(&mut bodies), |worker, symbol, mut f| {
                Ok(worker.admit(module, symbol, &mut f, wants_early_code))
            }),
        }
    }

    /// Returns the bodies that are still needed.
    fn optimize_bottom_up(&mut self, module: &mut Module, bodies: Bodies) -> Result<Bodies, Failure> {
        let weights: Vec<usize> = module.symbols.keys().map(|id| bodies[id].as_deref().map_or(0, weight)).collect();
        let program = self.workers[0].catching_panics(|worker| Ok(worker.optimizer.plan(module, bodies)))?;
        let job = |symbol: SymbolId| {
            let weight = weights.get(symbol.as_u32() as usize).copied().unwrap_or(0);
            FunctionJob { symbol, weight, input: () }
        };
        self.run_jobs(module, program.ready().map(job), |worker, symbol, (), released| {
            worker.optimizer.optimize(module, &program, symbol);
            released.extend(program.release(symbol).map(job));
            Ok(())
        })?;
        if self.settings.time_passes {
            self.parallelism.span += program.longest_chain(|symbol| self.job_times[symbol]);
        }
        self.workers[0].catching_panics(|worker| {
            worker.optimizer.stopwatch.restart();
            let bodies = program.into_live_bodies(module);
            worker.optimizer.stopwatch.lap("dead-symbols");
            Ok(bodies)
        })
    }

    /// Runs jobs of which none depends on another.
    fn for_each<T: Send, R: Send>(
        &mut self,
        module: &Module,
        jobs: impl IntoIterator<Item = FunctionJob<T>>,
        work: impl Fn(&mut Worker<'a>, SymbolId, T) -> Result<R, Failure> + Sync,
    ) -> Result<Vec<(SymbolId, R)>, Failure> {
        let results = self.run_jobs(module, jobs, |worker, symbol, input, _| work(worker, symbol, input))?;
        self.parallelism.span += self.job_times.values().copied().max().unwrap_or_default();
        Ok(results)
    }

    fn run_jobs<T: Send, R: Send>(
        &mut self,
        module: &Module,
        jobs: impl IntoIterator<Item = FunctionJob<T>>,
        work: impl Fn(&mut Worker<'a>, SymbolId, T, &mut Vec<FunctionJob<T>>) -> Result<R, Failure> + Sync,
    ) -> Result<Vec<(SymbolId, R)>, Failure> {
        let is_timed = self.settings.time_passes;
        let timed_results = schedule::run(&mut self.workers, jobs, |worker, symbol, input, released| {
            let start = is_timed.then(Instant::now);
            let outcome = worker.catching_panics(|worker| work(worker, symbol, input, released));
            let result = outcome.map_err(|failure| failure.in_function(&module.symbols[symbol].name))?;
            Ok((result, start.map(|start| start.elapsed())))
        })?;
        self.job_times.clear();
        for &(symbol, (_, time)) in &timed_results {
            if let Some(time) = time {
                self.job_times[symbol] = time;
                self.parallelism.work += time;
            }
        }
        Ok(timed_results.into_iter().map(|(symbol, (result, _))| (symbol, result)).collect())
    }
}

fn weight(f: &Function) -> usize {
    f.value_count()
}

fn take_jobs(bodies: &mut Bodies) -> Vec<FunctionJob<Box<Function>>> {
    let mut jobs = Vec::new();
    for (symbol, body) in bodies.iter_mut() {
        if let Some(f) = body.take() {
            jobs.push(FunctionJob { symbol, weight: weight(&f), input: f });
        }
    }
    jobs
}
