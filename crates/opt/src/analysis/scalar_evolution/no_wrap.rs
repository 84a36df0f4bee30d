//! The one argument about wrapping: which of `NSW` and `NUW` the increment of a loop's phi has, or could be given.
//!
//! A step that wraps against its flag gives poison, and so does every later step. So whatever is said here of a phi
//! holds in each iteration in which the phi is not poison.

use graver_ir::analysis::LoopShape;
use graver_ir::values::Increment;
use graver_ir::{Edge, Flags, Function, IntPred, Op, Value, low_mask};

use super::{Comparison, InductionVariable};

/// The increment of a header phi that steps by an invariant, with the flags that its start and its loop's test add.
pub fn loop_increment(f: &Function, shape: &LoopShape, phi: Value) -> Option<Increment> {
    let mut increment = Increment::of(f, phi, shape.next_of(f, phi))?;
    if !shape.is_invariant(f, increment.step) {
        return None;
    }
    if rises_from_non_negative(f, shape.start_of(f, phi), increment) || is_bounded_above(f, shape, phi, increment) {
        increment.no_wrap |= Flags::NUW;
    }
    Some(increment)
}

/// Whether start and step are constants that keep a phi and its next value between zero and the signed maximum.
pub fn rises_from_non_negative(f: &Function, start: Value, increment: Increment) -> bool {
    let is_non_negative = |value| f.const_signed(value).is_some_and(|constant| constant >= 0);
    !increment.is_subtracted && is_non_negative(start) && increment.keeps_non_negative(is_non_negative(increment.step))
}

/// Whether the phi steps by one, and is below something, so not the unsigned maximum, whenever the header is entered.
fn is_bounded_above(f: &Function, shape: &LoopShape, phi: Value, increment: Increment) -> bool {
    let is_bounded_on = |edge: Edge, value: Value| {
        let comparison = Comparison::on_edge(f, edge).map(Comparison::ascending);
        comparison.is_some_and(|it| it.pred == IntPred::Ult && it.left == value)
    };
    let steps_by_one = !increment.is_subtracted && f.const_bits(increment.step) == Some(1);
    if !steps_by_one || !is_bounded_on(shape.back_edge(f), shape.next_of(f, phi)) {
        return false;
    }
    let start = shape.start_of(f, phi);
    f.const_bits(start).is_some_and(|start| start != low_mask(f.ty(phi).bits()))
        || matches!(*f.preds(shape.preheader), [guard] if is_bounded_on(guard, start))
}

impl InductionVariable {
    /// The no-wrap flags of the recurrences of the phi and of its next value.
    pub(super) fn no_wrap(&self, f: &Function, shape: &LoopShape) -> Flags {
        if f.op(self.next) == Op::PtrAdd {
            // Here `NSW` says that a signed offset is added to an unsigned address without wrapping.
            let stays_in_memory = f.operand(self.next, 0) == self.phi && f.flags(self.next).contains(Flags::NSW);
            return if stays_in_memory { Flags::NUW } else { Flags::NONE };
        }
        let Some(increment) = loop_increment(f, shape, self.phi) else { return Flags::NONE };
        let Some(operand) = f.const_signed(increment.step) else { return Flags::NONE };
        if operand > 0 {
            increment.no_wrap
        } else if increment.is_subtracted && self.step < 0 {
            // The least integer was subtracted: that moves up, by more than a signed step can say.
            Flags::NONE
        } else {
            // To `NUW`, a negative operand is a great step in the other direction.
            increment.no_wrap & Flags::NSW
        }
    }
}
