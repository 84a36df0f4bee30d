//! What the inliner keeps of a function's calls from one run to the next.

use graver_ir::{Function, Module, Op, SymbolId, Value};
use rustc_hash::FxHashSet;

use super::estimate::count_known_arguments;
use super::refusal::Refusal;
use crate::interprocedural::Summary;
use crate::interprocedural::call_graph::methods_of;
use crate::{Outcome, Program, Remarks, Topic};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CallState {
    New,
    Indirect,
    /// It came with an inlined body, in which it was judged with so many known arguments.
    Inherited {
        known_arguments: u32,
    },
    Refused {
        reason: Refusal,
        known_arguments: u32,
    },
}

impl CallState {
    /// Whether a direct call in this state should be judged now.
    pub fn is_due(self, f: &Function, call: Value) -> bool {
        match self {
            CallState::New | CallState::Indirect => true,
            CallState::Refused { reason, .. } if !reason.depends_on_arguments() => false,
            CallState::Refused { known_arguments, .. } | CallState::Inherited { known_arguments } => {
                count_known_arguments(f, call) > known_arguments
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct PendingCall {
    /// It may have been removed since.
    pub call: Value,
    pub state: CallState,
    /// No other function holds a copy of it.
    pub is_unique: bool,
}

#[derive(Default)]
pub(crate) struct CallWorklist {
    is_seeded: bool,
    /// Within a block, from the last to the first.
    pub(super) calls: Vec<PendingCall>,
    /// How many more instructions the function may gain.
    pub(super) room: usize,
    /// The functions that inlined callees could look at. They were optimized before those, on whatever thread.
    inherited: FxHashSet<SymbolId>,
}

impl CallWorklist {
    pub fn clear(&mut self) {
        self.is_seeded = false;
        self.calls.clear();
        // Clearing takes time in proportion to the capacity, which one huge function may have raised.
        if self.inherited.capacity() > 1024 {
            self.inherited = FxHashSet::default();
        }
        self.inherited.clear();
    }

    pub(super) fn is_seeded(&self) -> bool {
        self.is_seeded
    }

    pub(super) fn seed(&mut self, f: &Function, room: usize) {
        self.is_seeded = true;
        self.room = room;
        for block in f.blocks() {
            let calls = f.nodes_reversed(block).filter(|&node| matches!(f.op(node), Op::Call | Op::Invoke));
            self.calls.extend(calls.map(|call| PendingCall { call, state: CallState::New, is_unique: true }));
        }
    }

    pub(super) fn inherit(&mut self, functions: &[SymbolId]) {
        self.inherited.extend(functions);
    }

    pub(super) fn refuse(&mut self, f: &Function, index: usize, reason: Refusal) {
        let pending = &mut self.calls[index];
        let known_arguments = if reason.depends_on_arguments() { count_known_arguments(f, pending.call) } else { 0 };
        pending.state = CallState::Refused { reason, known_arguments };
    }

    /// The optimized form of `callee`, if that is sure to exist by the time `caller` is worked on.
    pub fn optimized<'p>(
        &self,
        program: &'p Program,
        caller: SymbolId,
        callee: SymbolId,
    ) -> Option<(&'p Function, &'p Summary)> {
        let is_earlier = program.depends_on(caller, callee) || self.inherited.contains(&callee);
        if is_earlier { program.optimized(callee) } else { None }
    }

    /// The optimized functions that a copy of `f` may come to call, sorted.
    pub fn known_functions(&self, module: &Module, program: &Program, symbol: SymbolId, f: &Function) -> Vec<SymbolId> {
        if !program.has_dependencies(symbol) {
            return Vec::new();
        }
        let mentioned = f.symbols().flat_map(|(_, id)| std::iter::once(id).chain(methods_of(module, id)));
        let mut known: Vec<SymbolId> = mentioned.filter(|&id| self.optimized(program, symbol, id).is_some()).collect();
        known.sort_unstable();
        known
    }

    /// Says why each call of a function of the module is still there.
    pub fn report_refusals(&self, module: &Module, f: &Function, remarks: Remarks) {
        if !remarks.wants(Topic::Inline, Outcome::Missed) {
            return;
        }
        for &PendingCall { call, state, .. } in &self.calls {
            if let CallState::Refused { reason, .. } = state
                && matches!(f.op(call), Op::Call | Op::Invoke)
                && let Some(callee) = f.callee(call).map(|callee| &module.symbols[callee])
                && callee.as_function().is_some_and(|function| function.is_defined)
            {
                let name = String::from_utf8_lossy(&callee.name);
                remarks.missed(Topic::Inline, f, call, || format!("`{name}` not inlined: {reason}"));
            }
        }
    }
}
