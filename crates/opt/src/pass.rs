//! What a pass is, and what it is given.

use graver_ir::analysis::Analyses;
use graver_ir::{Bodies, Function, Module, SymbolId, TargetCosts};

use crate::analysis::cost::CostModel;
use crate::interprocedural::CallWorklist;
use crate::{Level, Program, Remarks, Rewrites, Stage};

/// A rewrite of one function. The value holds the pass's buffers: each thread has one, and reuses it, even for
/// another module. It carries nothing from one run to the next.
///
/// The function has no unreachable blocks when the pass starts. The pass may leave some.
pub trait Pass: Send {
    fn run(&mut self, f: &mut Function, cx: &mut Context);
}

/// All that a pass may use besides its function.
pub struct Context<'a> {
    pub module: &'a Module,
    pub target: &'a dyn TargetCosts,
    /// The function being rewritten.
    pub symbol: SymbolId,
    pub level: Level,
    pub stage: Stage,
    pub analyses: &'a mut Analyses,
    pub rewrites: Rewrites<'a>,
    pub remarks: Remarks<'a>,
    /// The other functions, during [`crate::Optimizer::optimize`] and [`crate::Optimizer::run_passes`].
    pub program: Option<&'a Program>,
    /// How many values the function had when the combiner last ran, or its last stage began.
    pub combined_values: &'a mut usize,
    pub(crate) pending_calls: &'a mut CallWorklist,
}

impl<'a> Context<'a> {
    pub(crate) fn costs(&self) -> CostModel<'a> {
        CostModel::new(self.target, self.module, self.symbol)
    }
}

/// A rewrite of the whole module, on one thread.
pub(crate) type ModulePass = fn(&mut Module, &mut Bodies, &mut Rewrites);

#[derive(Clone, Copy)]
pub(crate) enum Scope {
    Function(fn() -> Box<dyn Pass>),
    Module(ModulePass),
}

/// A row of the table of passes.
pub struct PassInfo {
    pub name: &'static str,
    pub description: &'static str,
    pub(crate) scope: Scope,
}

impl PassInfo {
    pub const fn new<P: Pass + Default + 'static>(name: &'static str, description: &'static str) -> PassInfo {
        PassInfo { name, description, scope: Scope::Function(|| Box::new(P::default())) }
    }

    pub(crate) const fn module(name: &'static str, description: &'static str, run: ModulePass) -> PassInfo {
        PassInfo { name, description, scope: Scope::Module(run) }
    }
}
