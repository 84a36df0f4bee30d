//! What every target asks before it does another node's work, or looks through one.

use graver_ir::{Diagnostic, Function, Op, Props, SymbolId, TlsModel, Value};
use graver_platform::TlsScheme;

use super::Selection;

/// A node folds into another at most this many nodes after it.
const MAX_FOLD_DISTANCE: usize = 24;

/// The two halves of a conjunction or a disjunction, and which successor of a branch the first can decide on alone.
pub fn as_logical(f: &Function, condition: Value) -> Option<([Value; 2], usize)> {
    match (f.op(condition), f.operands(condition)) {
        (Op::And, &[a, b]) => Some(([a, b], 1)),
        (Op::Or, &[a, b]) => Some(([a, b], 0)),
        (Op::Select, &[a, b, no]) if f.const_bits(no) == Some(0) => Some(([a, b], 1)),
        (Op::Select, &[a, yes, b]) if f.const_bits(yes) == Some(1) => Some(([a, b], 0)),
        _ => None,
    }
}

impl<'a> Selection<'a> {
    /// The few nodes before one, nearest first.
    #[inline]
    pub fn earlier(&self, node: Value) -> impl Iterator<Item = Value> + use<'a> {
        let f = self.f;
        std::iter::successors(f.prev(node), move |&node| f.prev(node)).take(MAX_FOLD_DISTANCE)
    }

    /// Whether `value` is an `op` that nothing else uses, close enough that folding it saves work.
    #[inline]
    pub fn is_sole(&self, value: Value, op: Op) -> bool {
        self.f.op(value) == op && self.f.has_one_use(value) && self.f.block(value) == self.block
    }

    /// Whether a node stands in the same loop as the one in hand, so that folding it makes nothing run more often.
    #[inline]
    pub fn is_in_own_loop(&self, node: Value) -> bool {
        let home = self.f.block(node);
        let loop_of = |block| self.analyses.loops(self.f).innermost(block);
        home == self.block || self.optimize && loop_of(home) == loop_of(self.block)
    }

    /// Whether the instruction in hand may read the memory of this load itself.
    #[inline]
    pub fn can_fold_load(&self, value: Value) -> bool {
        self.is_sole(value, Op::Load) && !self.is_needed(value) && self.is_unchanged(value)
    }

    /// Whether a plain load would read the same where the node in hand stands.
    pub fn is_unchanged(&self, load: Value) -> bool {
        let is_barrier = |node: Value| self.f.may_write(node) || self.f.op(node) == Op::LifetimeEnd;
        let stop = self.earlier(self.node).find(|&node| node == load || is_barrier(node));
        stop == Some(load) && self.f.mem(load).is_simple()
    }

    /// Whether to compare again here. A comparison that has a single input costs no more registers than its result.
    pub fn is_worth_redoing(&self, compare: Value) -> bool {
        let f = self.f;
        let is_choice = |user| matches!(self.f.op(user), Op::Branch | Op::Select);
        f.has_one_use(compare)
            || f.block(compare) == self.block
            || f.is_constant(f.operand(compare, 1)) && f.users(compare).take(8).all(is_choice)
    }

    /// The `i1` that this one is the opposite of.
    #[inline]
    pub fn as_negation(&self, value: Value) -> Option<Value> {
        let f = self.f;
        (f.op(value) == Op::Xor && f.const_bits(f.operand(value, 1)) == Some(1)).then(|| f.operand(value, 0))
    }

    /// What a condition really tests, and whether it is the opposite of that.
    #[inline]
    pub fn bare_condition(&self, mut value: Value) -> (Value, bool) {
        let mut is_inverted = false;
        loop {
            if let Some(inner) = self.as_negation(value) {
                value = inner;
                is_inverted = !is_inverted;
            } else if self.f.op(value) == Op::Freeze && self.f.has_one_use(value) && self.is_in_own_loop(value) {
                value = self.f.operand(value, 0);
            } else {
                return (value, is_inverted);
            }
        }
    }

    /// The overflow check or compare-and-exchange just before the branch in hand, if the branch is the only user of its
    /// second result, the `verdict`.
    pub fn verdict_at_hand(&self, verdict: Value) -> Option<Value> {
        let f = self.f;
        let node = self.f.definer(verdict);
        let has_verdict = f.op(node).has(Props::OVERFLOWS) || f.op(node) == Op::CmpXchg;
        let is_adjacent = || f.op(self.node) == Op::Branch && f.prev(self.node) == Some(node);
        (has_verdict && is_adjacent() && !self.is_needed(verdict)).then_some(node)
    }

    /// The variable of the `ThreadLocalAddress` in hand, the offset in it, and the quickest way to find it.
    pub fn thread_local(&self, scheme: TlsScheme) -> Result<(SymbolId, i32, TlsModel), Diagnostic> {
        let Some((symbol, offset)) = self.f.as_symbol(self.f.operand(self.node, 0)) else {
            return Err(Diagnostic::unsupported(self.loc, "the thread-local address of anything but a variable"));
        };
        match scheme {
            TlsScheme::Thunks => return Ok((symbol, offset, TlsModel::GeneralDynamic)),
            TlsScheme::Index => return Ok((symbol, offset, TlsModel::LocalExec)),
            TlsScheme::GetAddress | TlsScheme::Descriptors => {}
        }
        let data = &self.module.symbols[symbol];
        let best = if !self.module.is_executable {
            TlsModel::GeneralDynamic
        } else if data.binds_locally() && data.is_defined() {
            TlsModel::LocalExec
        } else {
            TlsModel::InitialExec
        };
        let declared = data.as_variable().and_then(|variable| variable.tls);
        Ok((symbol, offset, declared.map_or(best, |declared| declared.max(best))))
    }
}
