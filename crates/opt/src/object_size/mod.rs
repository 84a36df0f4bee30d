//! Answers `llvm.objectsize`: how many bytes lie between a pointer and the end of its object.
//!
//! A pointer is followed back through offsets, selects and phis to the objects that it may point into. [`bounds`] gives
//! constant limits, and [`dynamic`] the very number, computed as the program runs. An exact answer is given as soon as
//! there is one, since the question keeps a variable in memory. A mere limit waits until no pass can improve on it.

mod bounds;
mod dynamic;
mod origins;

use graver_ir::{Function, Module, Op, Value, low_mask};

use self::bounds::Limits;
pub(crate) use self::origins::stated_size;
use crate::{Context, Pass};

/// How many values one question may visit, and operands of each. This also bounds the depth of the recursion.
const MAX_VALUES: usize = 128;

/// How many bytes a call allocates, if that is a constant.
pub(crate) fn constant_allocation_size(module: &Module, f: &Function, call: Value) -> Option<u64> {
    let tracer = origins::Tracer { module, null_is_unknown: true };
    let origins::SizedOrigin::Object(size, 0) = tracer.origin(f, call) else { return None };
    size.factors.into_iter().flatten().try_fold(size.bytes, |bytes, factor| bytes.checked_mul(f.const_bits(factor)?))
}

/// What replaces an `ObjectSize`. Without `must_answer`, `None` unless it is exact; nothing is then built.
pub(crate) fn answer(module: &Module, f: &mut Function, question: Value, must_answer: bool) -> Option<Value> {
    let [pointer, wants_least, null_is_unknown, may_compute] = f.args(question);
    let [wants_least, null_is_unknown, may_compute] =
        [wants_least, null_is_unknown, may_compute].map(|it| !f.is_zero(it));
    let ty = f.ty(question);
    let tracer = origins::Tracer { module, null_is_unknown };
    let Limits { least, most } = bounds::remaining(&tracer, f, pointer);
    let largest = low_mask(ty.bits());
    if most == Some(least) && least <= largest {
        return Some(f.constant(ty, least));
    }
    if may_compute && let Some(computed) = dynamic::remaining(&tracer, f, question) {
        return Some(computed);
    }
    if !must_answer {
        return None;
    }
    Some(match most {
        _ if wants_least => f.constant(ty, least.min(largest)),
        Some(most) if most <= largest => f.constant(ty, most),
        _ => f.signed_constant(ty, -1),
    })
}

/// Gives the answers that are left, while passes follow that remove the checks which they decide.
#[derive(Default)]
pub(crate) struct ObjectSizes;

impl Pass for ObjectSizes {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        for node in f.values() {
            if f.op(node) == Op::ObjectSize && cx.rewrites.allow() {
                let size = answer(cx.module, f, node, true).expect("it must answer");
                f.replace(node, size);
            }
        }
    }
}
