//! Runs the pipeline's stages: times each pass, shows its result to the observer, and keeps the analyses fresh.

use std::sync::LazyLock;

use graver_ir::analysis::Analyses;
use graver_ir::{
    Bodies, Copier, EntityRef, FnAttrs, Function, Module, Op, ParamFlags, Stopwatch, SymbolId, TargetCosts, defined,
};

use crate::analysis::cost::CostModel;
use crate::interprocedural::Summary;
use crate::pass::Scope;
use crate::pending::{PassSet, PendingWork};
use crate::pipeline::{Functions, KEEP_VARIABLES, PIPELINE, Step};
use crate::{Context, Level, Pass, PassInfo, Program, RemarkLog, Remarks, RewriteLimit, Rewrites, Stage, passes};

/// Sees a function after each pass, which it is given by name.
pub type Observer<'a> = dyn Fn(&'static str, &Module, SymbolId, &Function) + Sync + 'a;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub level: Level,
    pub target: &'a dyn TargetCosts,
    pub time_passes: bool,
    pub rewrite_limit: Option<&'a RewriteLimit>,
    pub observer: Option<&'a Observer<'a>>,
    pub remarks: Option<&'a RemarkLog>,
}

/// One thread's passes, with their buffers.
pub struct Optimizer<'a> {
    pub stopwatch: Stopwatch,
    /// Those of the function that was last worked on.
    pub analyses: Analyses,
    settings: Settings<'a>,
    /// Every pass, and its state once it has run.
    passes: Vec<(&'static PassInfo, Option<Box<dyn Pass>>)>,
    pending: PendingWork,
    copier: Copier,
    current_pass: Option<&'static str>,
    /// The version of the control flow that is known to have no unreachable block.
    swept_version: Option<u32>,
}

/// What an optimizer can leave to the next, which saves most of the time for a small module.
#[derive(Default)]
pub struct Buffers {
    analyses: Analyses,
    passes: Vec<(&'static PassInfo, Option<Box<dyn Pass>>)>,
    copier: Copier,
}

static STEPS: LazyLock<Vec<ResolvedStep>> = LazyLock::new(|| {
    PIPELINE.iter().flat_map(|&(stage, steps)| steps.iter().map(move |step| ResolvedStep::new(stage, step))).collect()
});

/// A step, with its passes named by their places in the table.
#[derive(Clone, Copy)]
struct ResolvedStep {
    stage: Stage,
    level: Level,
    managed_level: Level,
    pass: usize,
    triggers: PassSet,
    large_triggers: PassSet,
    functions: Functions,
}

const SMALL_FUNCTION_VALUES: usize = 250;
/// A rewrite that makes many values, as inlining does, counts once for so many of them.
const VALUES_PER_NEW_REWRITE: u64 = 4;

/// How far a level goes in taking up what passes have uncovered.
struct Persistence {
    /// Of [`Stage::Revisit`].
    rounds: usize,
    /// A run's change is large if it makes one rewrite for this many values of the function.
    values_per_rewrite: u64,
}

impl Persistence {
    fn of(level: Level) -> Persistence {
        match level {
            Level::O0 | Level::Og | Level::O1 => Persistence { rounds: 1, values_per_rewrite: 0 },
            Level::O2 => Persistence { rounds: 3, values_per_rewrite: 30 },
            Level::O3 => Persistence { rounds: 5, values_per_rewrite: 1000 },
        }
    }
}

impl ResolvedStep {
    fn new(stage: Stage, step: &Step) -> ResolvedStep {
        let set_of = |names: &[&str]| names.iter().fold(0, |set, name| set | 1 << place_of(name));
        ResolvedStep {
            stage,
            level: step.level,
            managed_level: step.managed_level,
            pass: place_of(step.pass),
            triggers: set_of(step.triggers),
            large_triggers: set_of(step.large_triggers),
            functions: step.functions,
        }
    }
}

/// The function that is being worked on, and where in the pipeline it is.
#[derive(Clone, Copy)]
struct Subject<'a> {
    module: &'a Module,
    program: Option<&'a Program>,
    symbol: SymbolId,
    stage: Stage,
}

impl<'a> Optimizer<'a> {
    pub fn new(settings: Settings<'a>) -> Optimizer<'a> {
        Optimizer::with_buffers(settings, Buffers::default())
    }

    pub fn with_buffers(
        settings: Settings<'a>,
        Buffers { analyses, passes: states, copier }: Buffers,
    ) -> Optimizer<'a> {
        Optimizer {
            stopwatch: Stopwatch::new(settings.time_passes),
            analyses,
            settings,
            passes: if states.is_empty() { passes().map(|pass| (pass, None)).collect() } else { states },
            pending: PendingWork::default(),
            copier,
            current_pass: None,
            swept_version: None,
        }
    }

    pub fn into_buffers(self) -> Buffers {
        Buffers { analyses: self.analyses, passes: self.passes, copier: self.copier }
    }

    /// The pass that is running or, after a panic, was.
    pub fn current_pass(&self) -> Option<&'static str> {
        self.current_pass
    }

    /// Returns a small form of a body that was just read. `f` is of no further use but as a buffer.
    pub fn shrink(&mut self, module: &Module, symbol: SymbolId, f: &mut Function) -> Box<Function> {
        self.turn_to_function();
        let stage = if f.attrs.contains(FnAttrs::COROUTINE) { Stage::Coroutine } else { Stage::Shrink };
        let has_changed = self.run_stage(Subject { module, program: None, symbol, stage }, f);
        self.sweep(f);
        self.analyses.need_order(f);
        let body = Box::new(if has_changed { self.copier.compacted(f, self.analyses.order(f)) } else { f.clone() });
        self.stopwatch.lap("compact");
        body
    }

    /// Runs the passes over the whole module, and orders its functions.
    pub fn plan(&mut self, module: &mut Module, mut bodies: Bodies) -> Program {
        self.split_coroutines(module, &mut bodies);
        let level = self.settings.level;
        for step in steps_of(Stage::Plan).filter(|step| step.level <= level) {
            self.run_module_pass(step.pass, module, &mut bodies);
        }
        let program = Program::new(module, bodies, self.settings.level);
        self.stopwatch.lap("call graph");
        program
    }

    fn split_coroutines(&mut self, module: &mut Module, bodies: &mut Bodies) {
        const NAME: &str = "split-coroutines";
        self.stopwatch.restart();
        self.current_pass = Some(NAME);
        let changed = crate::coroutines::split_all(module, bodies);
        self.current_pass = None;
        for symbol in changed {
            self.stopwatch.lap(NAME);
            let mut f = bodies[symbol].take().expect("it was just defined");
            if let Some(observer) = self.settings.observer {
                observer(NAME, module, symbol, &f);
            }
            bodies[symbol] = Some(self.shrink(module, symbol, &mut f));
        }
    }

    /// Optimizes a function that is ready: see [`Program`].
    pub fn optimize(&mut self, module: &Module, program: &Program, symbol: SymbolId) {
        let mut f = program.take(symbol);
        f.prefetch();
        let subject = Subject { module, program: Some(program), symbol, stage: Stage::Inline };
        self.turn_to_function();
        self.run_stage(subject, &mut f);
        // What `noalias` promises can be used only before inlining.
        let has_unique_pointer = f.signature.has_param_with(ParamFlags::NO_ALIAS);
        f.is_deferred = program.is_movable(symbol) && !has_unique_pointer;
        if !f.is_deferred {
            self.simplify(subject, &mut f);
        }
        self.pending.calls.report_refusals(module, &f, Remarks::new(self.settings.remarks, symbol));
        self.publish(module, program, symbol, f);
    }

    fn simplify(&mut self, subject: Subject, f: &mut Function) {
        self.run_stage(Subject { stage: Stage::Simplify, ..subject }, f);
        for _ in 0..Persistence::of(self.settings.level).rounds {
            if !self.run_stage(Subject { stage: Stage::Revisit, ..subject }, f) {
                break;
            }
        }
    }

    fn publish(&mut self, module: &Module, program: &Program, symbol: SymbolId, f: Box<Function>) {
        let level = self.settings.level;
        let mut summary = Summary::opaque();
        if program.has_dependents(symbol) && (level >= Level::O1 || f.attrs.contains(FnAttrs::ALWAYS_INLINE)) {
            let costs = CostModel::new(self.settings.target, module, symbol);
            summary = Summary::new(module, symbol, &f, &mut self.analyses, costs, level);
            summary.known_functions = self.pending.calls.known_functions(module, program, symbol, &f);
        }
        program.publish(symbol, f, summary);
        self.stopwatch.lap("summarize");
    }

    /// Runs the last passes before legalization.
    pub fn finish(&mut self, module: &Module, symbol: SymbolId, f: &mut Function) {
        let subject = Subject { module, program: None, symbol, stage: Stage::Finish };
        self.turn_to_function();
        self.sweep(f);
        if std::mem::take(&mut f.is_deferred) {
            self.resume_after(Stage::Inline);
            self.simplify(subject, f);
        }
        self.pending.combined_values = f.value_count();
        self.run_stage(subject, f);
    }

    /// Runs the passes between legalization and instruction selection, on the function that was finished last.
    pub fn prepare(&mut self, module: &Module, symbol: SymbolId, f: &mut Function) {
        self.stopwatch.restart();
        self.run_stage(Subject { module, program: None, symbol, stage: Stage::Prepare }, f);
    }

    /// Runs just these passes, each over the whole module, callees first.
    pub fn run_passes(&mut self, module: &mut Module, bodies: &mut Bodies, passes: &[&PassInfo]) {
        for info in passes {
            let pass = place_of(info.name);
            if let Scope::Module(_) = info.scope {
                self.run_module_pass(pass, module, bodies);
                continue;
            }
            let program = Program::new(module, std::mem::take(bodies), self.settings.level);
            for &symbol in program.order() {
                let mut f = program.take(symbol);
                self.turn_to_function();
                self.run_pass(pass, Subject { module, program: Some(&program), symbol, stage: Stage::Inline }, &mut f);
                self.sweep(&mut f);
                self.publish(module, &program, symbol, f);
            }
            *bodies = program.into_bodies(module);
        }
    }

    fn turn_to_function(&mut self) {
        self.analyses.forget();
        self.pending.clear();
        self.swept_version = None;
        self.stopwatch.restart();
    }

    /// Takes up a function that was put aside after `stage`. Nothing has cleaned up after that stage's passes, and
    /// the function doesn't say which of them changed it, so the changes of all are pending.
    fn resume_after(&mut self, stage: Stage) {
        for step in steps_of(stage) {
            self.pending.log.record_run(step.pass);
            self.pending.log.record_change(step.pass, false);
        }
    }

    /// Returns whether anything was rewritten.
    fn run_stage(&mut self, subject: Subject, f: &mut Function) -> bool {
        let level = if f.attrs.contains(FnAttrs::OPT_NONE) { Level::O0 } else { self.settings.level };
        let mut has_changed = false;
        for step in steps_of(subject.stage) {
            let least_level = if f.is_managed() { step.managed_level } else { step.level };
            if least_level <= level && self.is_due(step, f) {
                self.pending.log.record_run(step.pass);
                let old_values = f.value_count();
                let rewrites = self.run_pass(step.pass, subject, f);
                if rewrites > 0 {
                    has_changed = true;
                    let extent =
                        rewrites.max(f.value_count().saturating_sub(old_values) as u64 / VALUES_PER_NEW_REWRITE);
                    let is_large = extent * Persistence::of(level).values_per_rewrite >= f.value_count() as u64;
                    self.pending.log.record_change(step.pass, is_large);
                }
            }
        }
        if has_changed {
            self.sweep(f);
        }
        has_changed
    }

    fn is_due(&mut self, step: &ResolvedStep, f: &mut Function) -> bool {
        let log = &self.pending.log;
        let is_triggered = step.triggers == 0
            || log.has_unseen_change(step.pass, step.triggers)
            || log.has_unseen_large_change(step.pass, step.large_triggers);
        if !is_triggered {
            return false;
        }
        match step.functions {
            Functions::All => true,
            Functions::Unpromoted => self.settings.level < Level::O1 || f.attrs.contains(FnAttrs::OPT_NONE),
            Functions::Small => f.value_count() <= SMALL_FUNCTION_VALUES,
            Functions::WithSlots => f.nodes(Function::ENTRY).any(|node| f.op(node) == Op::Alloca),
            Functions::With(ops) => f.may_have_any(ops),
            Functions::WithChecks => {
                f.is_managed() || f.blocks().any(|block| f.op(f.terminator(block)) == Op::Unreachable)
            }
            Functions::WithCycle => {
                self.sweep(f);
                self.analyses.need_order(f);
                self.analyses.order(f).has_cycle()
            }
        }
    }

    /// Returns how many rewrites it made.
    fn run_pass(&mut self, pass: usize, subject: Subject, f: &mut Function) -> u64 {
        self.sweep(f);
        let Subject { module, program, symbol, stage } = subject;
        let Settings { level, target, rewrite_limit, .. } = self.settings;
        let (info, state) = &mut self.passes[pass];
        let Scope::Function(make) = info.scope else { unreachable!("`{}` is a pass over the module", info.name) };
        let name = info.name;
        let analyses = &mut self.analyses;
        let rewrites = Rewrites::new(rewrite_limit, name, symbol);
        let combined_values = &mut self.pending.combined_values;
        let pending_calls = &mut self.pending.calls;
        let mut cx = Context {
            module,
            target,
            symbol,
            level,
            stage,
            analyses,
            rewrites,
            remarks: Remarks::new(self.settings.remarks, symbol),
            program,
            combined_values,
            pending_calls,
        };
        self.current_pass = Some(name);
        f.distrust_edits(f.bindings().is_some() && !KEEP_VARIABLES.contains(&name));
        state.get_or_insert_with(make).run(f, &mut cx);
        f.distrust_edits(false);
        let rewrites = cx.rewrites.count();
        self.stopwatch.lap(name);
        if let Some(observer) = self.settings.observer {
            self.sweep(f);
            observer(name, module, symbol, f);
            self.stopwatch.restart();
        }
        self.current_pass = None;
        rewrites
    }

    fn run_module_pass(&mut self, pass: usize, module: &mut Module, bodies: &mut Bodies) {
        let info = self.passes[pass].0;
        let Scope::Module(run) = info.scope else { unreachable!("`{}` is a pass over one function", info.name) };
        self.current_pass = Some(info.name);
        self.stopwatch.restart();
        run(module, bodies, &mut Rewrites::new(self.settings.rewrite_limit, info.name, SymbolId::new(0)));
        self.stopwatch.lap(info.name);
        if let Some(observer) = self.settings.observer {
            for (symbol, f) in defined(bodies) {
                observer(info.name, module, symbol, f);
            }
            self.stopwatch.restart();
        }
        self.current_pass = None;
    }

    /// Removes unreachable blocks, if the control flow has changed since the last time.
    fn sweep(&mut self, f: &mut Function) {
        if self.swept_version != Some(f.cfg_version()) {
            self.analyses.remove_unreachable_blocks(f);
            self.swept_version = Some(f.cfg_version());
        }
    }
}

fn steps_of(stage: Stage) -> impl Iterator<Item = &'static ResolvedStep> {
    let first = STEPS.partition_point(|step| step.stage < stage);
    STEPS[first..].iter().take_while(move |step| step.stage == stage)
}

fn place_of(name: &str) -> usize {
    passes().position(|pass| pass.name == name).expect("the pipeline names only passes that exist")
}
