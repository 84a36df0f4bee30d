//! What `llvm.assume` says. It holds only after the call, so it is never cached, and can't fold its own condition.

use graver_ir::values::KnownBits;
use graver_ir::{IntPred, Op, Value};

use super::Phase;
use super::engine::{Combiner, Node};
use super::patterns::require;

/// How many assumptions are remembered, and how far back in a block one is looked for.
const MAX_ASSUMPTIONS: usize = 8;
const MAX_DISTANCE: usize = 32;

/// An assumption is remembered for later nodes. It goes if it says nothing, or if no other pass follows.
pub(super) fn use_assumption(c: &mut Combiner, n: &Node) -> Option<Value> {
    if c.is_one(n.a) || c.phase == Phase::Final {
        return Some(c.delete());
    }
    let remembered = &mut *c.assumptions;
    if !remembered.contains(&n.value) {
        remembered.drain(..remembered.len().saturating_sub(MAX_ASSUMPTIONS - 1));
        remembered.push(n.value);
    }
    None
}

/// A comparison that an earlier assumption decides => a constant.
#[inline]
pub(super) fn assumed_condition(c: &mut Combiner, n: &Node) -> Option<Value> {
    for index in 0..c.assumptions.len() {
        let assume = c.assumptions[index];
        if let Some(assumed) = c.unary(Op::Assume, assume)
            && let Some(holds) = c.implied(assumed, true, n.value)
            && c.may_rely_on(assume)
        {
            return Some(c.truth(n.ty, holds));
        }
    }
    None
}

impl Combiner<'_, '_> {
    #[cold]
    pub fn with_assumed_bits(&mut self, value: Value, mut known: KnownBits) -> KnownBits {
        for index in 0..self.assumptions.len() {
            let assume = self.assumptions[index];
            if let Some(assumed) = self.bits_assumed_by(assume, value)
                && self.may_rely_on(assume)
            {
                let both = known.meet(assumed);
                if !both.has_conflict() {
                    known = both;
                }
            }
        }
        known
    }

    fn bits_assumed_by(&self, assume: Value, value: Value) -> Option<KnownBits> {
        let condition = self.unary(Op::Assume, assume)?;
        let (x, range) = self.range_test(condition)?;
        if x == value {
            return Some(KnownBits::in_range(range));
        }
        let (masked, mask) = self.with_imm(Op::And, x)?;
        let (pred, left, expected) = self.comparison(condition)?;
        require(masked == value && left == x && pred == IntPred::Eq)?;
        self.imm(expected).map(|expected| KnownBits::new(self.bits(value), mask & !expected, mask & expected))
    }

    fn may_rely_on(&mut self, assume: Value) -> bool {
        let has_run = self.has_run(assume);
        if has_run && let Some(witness) = &mut self.witness {
            witness.assumed.push(self.f.operand(assume, 0));
        }
        has_run
    }

    /// Whether `earlier` has run whenever the node being rewritten does.
    fn has_run(&mut self, earlier: Value) -> bool {
        let home = self.f.block(earlier);
        let block = self.f.block(self.anchor);
        if home != block {
            return self.dominates(home, block);
        }
        std::iter::successors(Some(self.anchor), |&node| self.f.prev(node))
            .take(MAX_DISTANCE)
            .any(|node| node == earlier)
    }
}
