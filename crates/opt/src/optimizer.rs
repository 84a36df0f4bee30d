//! Runs the pipeline's stages: times each pass, shows its result to the observer, and keeps the analyses fresh.

use graver_ir::analysis::Analyses;
use graver_ir::{Bodies, Copier, EntityRef, FnAttrs, Function, Module, ParamFlags, Stopwatch, SymbolId, TargetCosts};

use crate::edit::remove_unreachable_blocks;
use crate::interprocedural::Summary;
use crate::pass::Scope;
use crate::pipeline::{PIPELINE, Step};
use crate::{Context, Level, Pass, PassInfo, Program, RewriteLimit, Rewrites, Stage, passes};

/// Sees a function after each pass, which it is given by name.
pub type Observer<'a> = dyn Fn(&'static str, &Module, SymbolId, &Function) + Sync + 'a;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub level: Level,
    pub target: &'a dyn TargetCosts,
    pub time_passes: bool,
    pub rewrite_limit: Option<&'a RewriteLimit>,
    pub observer: Option<&'a Observer<'a>>,
}

/// One thread's passes, with their buffers.
pub struct Optimizer<'a> {
    pub stopwatch: Stopwatch,
    /// Those of the function that was last worked on.
    pub analyses: Analyses,
    settings: Settings<'a>,
    /// Every pass, and its state once it has run.
    passes: Vec<(&'static PassInfo, Option<Box<dyn Pass>>)>,
    /// The steps of the chosen level.
    steps: Vec<Planned>,
    /// For each pass, those that have changed the function since it last ran.
    unseen: Vec<PassSet>,
    copier: Copier,
    current_pass: Option<&'static str>,
    /// The version of the control flow that is known to have no unreachable block.
    swept_version: Option<u32>,
}

/// A step, with its passes named by their places in the table.
#[derive(Clone, Copy)]
struct Planned {
    stage: Stage,
    level: Level,
    pass: usize,
    triggers: PassSet,
    max_values: usize,
}

const SMALL_FUNCTION_VALUES: usize = 250;

/// One bit for each pass.
type PassSet = u64;

impl Planned {
    fn new(stage: Stage, step: &Step) -> Planned {
        let triggers = step.triggers.iter().fold(0, |set, trigger| set | 1 << place_of(trigger));
        let max_values = if step.is_for_small { SMALL_FUNCTION_VALUES } else { usize::MAX };
        Planned { stage, level: step.level, pass: place_of(step.pass), triggers, max_values }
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
        let steps = PIPELINE.iter().flat_map(|&(stage, steps)| steps.iter().map(move |step| (stage, step)));
        let steps = steps.filter(|(_, step)| step.level <= settings.level);
        Optimizer {
            stopwatch: Stopwatch::new(settings.time_passes),
            analyses: Analyses::default(),
            settings,
            passes: passes().map(|pass| (pass, None)).collect(),
            steps: steps.map(|(stage, step)| Planned::new(stage, step)).collect(),
            unseen: vec![0; passes().count()],
            copier: Copier::default(),
            current_pass: None,
            swept_version: None,
        }
    }

    /// The pass that is running or, after a panic, was.
    pub fn current_pass(&self) -> Option<&'static str> {
        self.current_pass
    }

    /// Returns a small form of a body that was just read. `f` is of no further use but as a buffer.
    pub fn shrink(&mut self, module: &Module, symbol: SymbolId, f: &mut Function) -> Box<Function> {
        self.turn_to_function();
        let has_changed = self.run_stage(Subject { module, program: None, symbol, stage: Stage::Shrink }, f);
        self.sweep(f);
        self.analyses.need_order(f);
        let body = Box::new(if has_changed { self.copier.compacted(f, &self.analyses.order) } else { f.clone() });
        self.stopwatch.lap("compact");
        body
    }

    /// Runs the passes over the whole module, and orders its functions.
    pub fn plan(&mut self, module: &mut Module, mut bodies: Bodies) -> Program {
        for index in 0..self.steps.len() {
            if let Planned { stage: Stage::Plan, pass, .. } = self.steps[index] {
                self.run_module_pass(pass, module, &mut bodies);
            }
        }
        let program = Program::new(module, bodies, self.settings.level);
        self.stopwatch.lap("call graph");
        program
    }

    /// Optimizes a function that is ready: see [`Program`].
    pub fn optimize(&mut self, module: &Module, program: &Program, symbol: SymbolId) {
        let mut f = program.take(symbol);
        let subject = Subject { module, program: Some(program), symbol, stage: Stage::Inline };
        self.turn_to_function();
        self.run_stage(subject, &mut f);
        // What `noalias` promises can be used only before inlining.
        let has_unique_pointer =
            f.signature.params.iter().any(|param| param.attrs.flags.contains(ParamFlags::NO_ALIAS));
        f.is_deferred = program.is_movable(symbol) && !has_unique_pointer;
        if !f.is_deferred {
            self.run_stage(Subject { stage: Stage::Simplify, ..subject }, &mut f);
        }
        self.publish(module, program, symbol, f);
    }

    fn publish(&mut self, module: &Module, program: &Program, symbol: SymbolId, f: Box<Function>) {
        let level = self.settings.level;
        let mut summary = Summary::opaque();
        if program.has_dependents(symbol) && (level > Level::O0 || f.attrs.contains(FnAttrs::ALWAYS_INLINE)) {
            summary = Summary::new(module, symbol, &f, &mut self.analyses, level);
        }
        program.publish(symbol, f, summary);
        self.stopwatch.lap("summarize");
    }

    /// Runs the last passes before legalization.
    pub fn finish(&mut self, module: &Module, symbol: SymbolId, f: &mut Function) {
        let subject = Subject { module, program: None, symbol, stage: Stage::Finish };
        self.turn_to_function();
        if std::mem::take(&mut f.is_deferred) {
            self.unseen.fill(PassSet::MAX);
            self.run_stage(Subject { stage: Stage::Simplify, ..subject }, f);
        }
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
        self.unseen.fill(0);
        self.swept_version = None;
        self.stopwatch.restart();
    }

    /// Returns whether anything was rewritten.
    fn run_stage(&mut self, subject: Subject, f: &mut Function) -> bool {
        let level = if f.attrs.contains(FnAttrs::OPT_NONE) { Level::O0 } else { self.settings.level };
        let mut has_changed = false;
        for index in 0..self.steps.len() {
            let step = self.steps[index];
            let is_due = step.triggers == 0 || step.triggers & self.unseen[step.pass] != 0;
            if step.stage == subject.stage && step.level <= level && is_due && f.value_count() <= step.max_values {
                if self.run_pass(step.pass, subject, f) {
                    has_changed = true;
                    self.unseen.iter_mut().for_each(|set| *set |= 1 << step.pass);
                }
                self.unseen[step.pass] = 0;
            }
        }
        if has_changed {
            self.sweep(f);
        }
        has_changed
    }

    fn run_pass(&mut self, pass: usize, subject: Subject, f: &mut Function) -> bool {
        self.sweep(f);
        let Subject { module, program, symbol, stage } = subject;
        let Settings { level, target, rewrite_limit, .. } = self.settings;
        let (info, state) = &mut self.passes[pass];
        let Scope::Function(make) = info.scope else { unreachable!("`{}` is a pass over the module", info.name) };
        let (name, analyses) = (info.name, &mut self.analyses);
        let rewrites = Rewrites::new(rewrite_limit, name, symbol);
        let mut cx = Context { module, target, symbol, level, stage, analyses, rewrites, program };
        self.current_pass = Some(name);
        state.get_or_insert_with(make).run(f, &mut cx);
        let has_changed = cx.rewrites.count() > 0;
        self.stopwatch.lap(name);
        if let Some(observer) = self.settings.observer {
            self.sweep(f);
            observer(name, module, symbol, f);
            self.stopwatch.restart();
        }
        self.current_pass = None;
        has_changed
    }

    fn run_module_pass(&mut self, pass: usize, module: &mut Module, bodies: &mut Bodies) {
        let info = self.passes[pass].0;
        let Scope::Module(run) = info.scope else { unreachable!("`{}` is a pass over one function", info.name) };
        self.current_pass = Some(info.name);
        self.stopwatch.restart();
        run(module, bodies, &mut Rewrites::new(self.settings.rewrite_limit, info.name, SymbolId::new(0)));
        self.stopwatch.lap(info.name);
        if let Some(observer) = self.settings.observer {
            for (symbol, f) in bodies.iter().filter_map(|(symbol, body)| Some((symbol, body.as_deref()?))) {
                observer(info.name, module, symbol, f);
            }
            self.stopwatch.restart();
        }
        self.current_pass = None;
    }

    /// Removes unreachable blocks, if the control flow has changed since the last time.
    fn sweep(&mut self, f: &mut Function) {
        if self.swept_version != Some(f.cfg_version()) {
            remove_unreachable_blocks(f, &mut self.analyses);
            self.swept_version = Some(f.cfg_version());
        }
    }
}

fn place_of(name: &str) -> usize {
    passes().position(|pass| pass.name == name).expect("the pipeline names only passes that exist")
}
