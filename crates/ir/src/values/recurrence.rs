//! The step that takes a phi to its next value, and what its no-wrap flags prove. None of this needs the loop forest.
//!
//! A step that wraps against its flag gives poison, and so does every later step. So whatever is said here of a phi
//! holds in each iteration in which the phi is not poison.

use crate::{Flags, Function, IntPred, Op, Value};

/// A node that adds to a phi, or subtracts from it.
#[derive(Clone, Copy)]
pub struct Increment {
    /// Any value, which may differ from one iteration to the next.
    pub step: Value,
    pub is_subtracted: bool,
    /// The node's `NSW` and `NUW`.
    pub no_wrap: Flags,
}

impl Increment {
    /// Matches `next` as `phi + step`, `step + phi` or `phi - step`.
    #[inline]
    pub fn of(f: &Function, phi: Value, next: Value) -> Option<Increment> {
        let op = f.op(next);
        let step = match (op, f.operands(next)) {
            (Op::Add | Op::Sub, &[left, right]) if left == phi => right,
            (Op::Add, &[left, right]) if right == phi => left,
            _ => return None,
        };
        Some(Increment { step, is_subtracted: op == Op::Sub, no_wrap: f.flags(next) & Flags::WRAP })
    }

    /// Whether the next value is non-negative whenever the phi is.
    #[inline]
    pub fn keeps_non_negative(self, step_is_non_negative: bool) -> bool {
        if self.is_subtracted {
            self.no_wrap.contains(Flags::NUW)
        } else {
            self.no_wrap.contains(Flags::NSW) && step_is_non_negative
        }
    }

    /// How the next value compares with the phi as signed numbers, if the step is a constant that can't wrap.
    fn signed_relation(self, f: &Function) -> Option<IntPred> {
        if !self.no_wrap.contains(Flags::NSW) {
            return None;
        }
        let rises = (f.const_signed(self.step)? >= 0) != self.is_subtracted;
        Some(if rises { IntPred::Sge } else { IntPred::Sle })
    }

    /// How the next value compares with the phi as unsigned numbers, if the step can't wrap.
    fn unsigned_relation(self) -> Option<IntPred> {
        let relation = if self.is_subtracted { IntPred::Ule } else { IntPred::Uge };
        self.no_wrap.contains(Flags::NUW).then_some(relation)
    }
}

/// How a phi always compares with the value that it had on entering its loop, given its operands from the back edges.
/// There is an answer if each of them leaves it alone or moves it the same way without wrapping.
pub fn relation_to_start(f: &Function, phi: Value, nexts: impl Iterator<Item = Value>) -> Option<IntPred> {
    let combine = |so_far: Option<IntPred>, relation: Option<IntPred>| {
        if so_far == Some(IntPred::Eq) || so_far == relation { relation } else { None }
    };
    let mut signed = Some(IntPred::Eq);
    let mut unsigned = Some(IntPred::Eq);
    for next in nexts.filter(|&next| next != phi) {
        let increment = Increment::of(f, phi, next)?;
        signed = combine(signed, increment.signed_relation(f));
        unsigned = combine(unsigned, increment.unsigned_relation());
    }
    signed.or(unsigned)
}
