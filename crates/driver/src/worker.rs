//! One thread's buffers, and what it does to one function in each phase.

use graver_codegen::{CompiledFunction, Generator, TargetMachine, Workspace};
use graver_ir::analysis::Analyses;
use graver_ir::{Function, Module, SymbolId};
use graver_legalize::Legalizer;
use graver_opt::profile::{self, Match, Profile};
use graver_opt::{Level, Optimizer, Settings};

use crate::early_code::{self, EarlyCode};
use crate::failure::catching_panics;
use crate::reader::{BodyIndex, BodyReader};
use crate::warnings::{self, Warning};
use crate::{ErrorKind, Failure};

/// What one compilation can leave to the next, which saves most of the time for a small module.
#[derive(Default)]
pub struct Buffers {
    optimizer: graver_opt::Buffers,
    back_end: Box<BackEndBuffers>,
}

#[derive(Default)]
struct BackEndBuffers {
    legalizer: Legalizer,
    workspace: Workspace,
}

#[derive(Default)]
struct ReadingBuffers {
    reader: BodyReader,
    body: Function,
}

/// What is kept of a function that has just been read.
pub(crate) enum Admitted {
    Body(Box<Function>),
    Code(EarlyCode),
}

pub(crate) struct Worker<'a> {
    pub optimizer: Optimizer<'a>,
    pub warnings: Vec<Warning>,
    /// Those that the profile has only in another version.
    pub changed_functions: Vec<SymbolId>,
    settings: Settings<'a>,
    target: Option<&'a dyn TargetMachine>,
    profile: Option<&'a Profile>,
    /// Made on first use: a module from the builder needs none.
    reading: Option<Box<ReadingBuffers>>,
    back_end: Box<BackEndBuffers>,
    generator: Option<Box<dyn Generator + Send + 'a>>,
    /// What is running, when no pass is.
    step: &'static str,
}

impl<'a> Worker<'a> {
    pub fn new(
        settings: Settings<'a>,
        target: Option<&'a dyn TargetMachine>,
        profile: Option<&'a Profile>,
        buffers: Buffers,
    ) -> Worker<'a> {
        Worker {
            optimizer: Optimizer::with_buffers(settings, buffers.optimizer),
            warnings: Vec::new(),
            changed_functions: Vec::new(),
            settings,
            target,
            profile,
            reading: None,
            back_end: buffers.back_end,
            generator: target.map(TargetMachine::generator),
            step: "",
        }
    }

    pub fn into_buffers(self) -> Buffers {
        Buffers { optimizer: self.optimizer.into_buffers(), back_end: self.back_end }
    }

    pub fn catching_panics<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Failure>) -> Result<T, Failure> {
        self.step = "optimize";
        let outcome = catching_panics(self, |worker| worker.optimizer.current_pass().unwrap_or(worker.step), work);
        // A panic leaves the buffers in an unknown state.
        if outcome.as_ref().is_err_and(|failure| failure.kind == ErrorKind::Internal) {
            *self = Worker::new(self.settings, self.target, self.profile, Buffers::default());
        }
        outcome
    }

    /// Reads a body, and goes on as [`Worker::admit`] does.
    pub fn read(
        &mut self,
        module: &Module,
        index: &BodyIndex,
        symbol: SymbolId,
        wants_early_code: bool,
    ) -> Result<Admitted, Failure> {
        self.step = "read";
        self.optimizer.stopwatch.restart();
        let mut reading = self.reading.take().unwrap_or_default();
        let ReadingBuffers { reader, body } = &mut *reading;
        reader.read(module, index, symbol, body)?;
        self.optimizer.stopwatch.lap("read");
        if let Some(observer) = self.settings.observer {
            observer("read", module, symbol, body);
        }
        self.step = "optimize";
        let admitted = self.admit(module, symbol, body, wants_early_code);
        self.reading = Some(reading);
        Ok(admitted)
    }

    /// Shrinks a body, or generates its code at once. `f` is of no further use but as a buffer.
    pub fn admit(&mut self, module: &Module, symbol: SymbolId, f: &mut Function, wants_early_code: bool) -> Admitted {
        if let Some(profile) = self.profile {
            if profile::annotate(profile, module, symbol, f) == Match::Changed {
                self.changed_functions.push(symbol);
            }
            self.optimizer.stopwatch.lap("profile");
        }
        if !wants_early_code || !early_code::is_possible(module, symbol, f) {
            return Admitted::Body(self.optimizer.shrink(module, symbol, f));
        }
        self.optimizer.finish(module, symbol, f);
        let references = early_code::references(f);
        Admitted::Code(EarlyCode { code: self.generate(module, symbol, f), references })
    }

    /// Makes the code of the function that was finished last.
    pub fn generate(
        &mut self,
        module: &Module,
        symbol: SymbolId,
        f: &mut Function,
    ) -> Result<Box<CompiledFunction>, Failure> {
        self.lower(module, symbol, f).map(Box::new).map_err(|failure| failure.leaving(module, f))
    }

    fn lower(&mut self, module: &Module, symbol: SymbolId, f: &mut Function) -> Result<CompiledFunction, Failure> {
        let (Some(target), Some(generator)) = (self.target, &mut self.generator) else {
            panic!("code is generated only for a target");
        };
        let BackEndBuffers { legalizer, workspace } = &mut *self.back_end;

        self.step = "legalize";
        let cpu = module.cpu_of(symbol);
        let optimize = self.settings.level > Level::O0;
        legalizer.run(module, f, target.legality(cpu), &mut self.optimizer.analyses, optimize)?;
        self.optimizer.stopwatch.lap("legalize");
        if let Some(observer) = self.settings.observer {
            observer("legalize", module, symbol, f);
        }
        self.optimizer.prepare(module, symbol, f);

        self.step = "generate";
        let Optimizer { analyses, stopwatch, .. } = &mut self.optimizer;
        warnings::check_calls(module, symbol, f, analyses, &mut self.warnings)?;
        let peak_count = peak_count(f, analyses);
        let mut code = generator.generate(module, symbol, f, analyses, workspace, stopwatch)?;
        code.temperature = peak_count.map_or(f.stated_temperature(), |count| module.temperature(count));
        code.peak_count = peak_count.map_or(0, |count| count as u64);
        self.warnings.extend(warnings::check_frame(module, symbol, &code));
        Ok(code)
    }
}

/// How often the profile saw the function's hottest block run.
fn peak_count(f: &Function, analyses: &mut Analyses) -> Option<f32> {
    f.entry_count?;
    analyses.need_frequencies(f);
    let frequencies = analyses.order(f).blocks().iter().map(|&block| analyses.frequencies(f).of(block));
    f.count_at(frequencies.fold(1.0, f32::max))
}
