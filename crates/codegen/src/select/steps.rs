//! Post-increment uses of induction variables.
//!
//! A *step* is an increment: it adds a constant to its *origin*, and feeds a phi. The two share a register, and the phi
//! needs no copy, only if the origin's live range ends there. So a step sinks below the origin's other users, and sums
//! and addresses that still come after it are computed from the step.

use graver_ir::analysis::refill;
use graver_ir::{Block, EntityRef, Function, Op, Type, Value};

use super::Selection;

/// A step sinks past at most this many nodes.
const MAX_SINKING: usize = 48;
/// This many steps of one origin are considered.
const MAX_STEPS: usize = 4;

#[derive(Default)]
pub(super) struct Steps {
    /// Each origin with a step of it, sorted.
    pairs: Vec<(Value, Value)>,
    is_origin: Vec<bool>,
}

/// The origin and the distance from it.
#[inline]
fn as_step(f: &Function, node: Value) -> Option<(Value, i32)> {
    let scale = match f.op(node) {
        Op::Add => 1,
        Op::PtrAdd if f.ty(node) == Type::PTR => f.scale(node) as i64,
        _ => return None,
    };
    let [origin, count] = f.args(node);
    let distance = i32::try_from(f.const_signed(count)?.checked_mul(scale)?).ok()?;
    (!f.is_constant(origin) && f.op(origin) != Op::Alloca && !f.ty(node).is_vector()).then_some((origin, distance))
}

impl Steps {
    /// Finds the steps, and sinks them.
    pub fn find(&mut self, f: &mut Function, blocks: &[Block]) {
        self.pairs.clear();
        refill(&mut self.is_origin, f.value_count(), false);
        for phi in blocks.iter().flat_map(|&block| f.phis(block)).filter(|&phi| f.has_uses(phi)) {
            for &step in f.operands(phi) {
                if let Some((origin, _)) = as_step(f, step)
                    && !f.has_one_use(origin)
                {
                    self.pairs.push((origin, step));
                    self.is_origin[origin.index()] = true;
                }
            }
        }
        self.pairs.sort_unstable();
        self.pairs.dedup();
        for &(origin, step) in &self.pairs {
            let later = std::iter::successors(f.next(step), |&node| f.next(node)).take(MAX_SINKING);
            let passable = later.take_while(|&node| !f.op(node).is_terminator() && !f.operands(node).contains(&step));
            let last_user = passable.filter(|&node| f.operands(node).contains(&origin)).last();
            if let Some(anchor) = last_user.and_then(|node| f.next(node)) {
                f.move_before(anchor, step);
            }
        }
    }
}

impl Selection<'_> {
    /// A step of `origin` that has been taken before the node in hand, and its distance.
    #[inline]
    pub fn step_of(&self, origin: Value) -> Option<(Value, i32)> {
        if self.buffers.steps.is_origin[origin.index()] { self.earlier_step(origin) } else { None }
    }

    fn earlier_step(&self, origin: Value) -> Option<(Value, i32)> {
        let pairs = &self.buffers.steps.pairs;
        let first = pairs.partition_point(|&(other, _)| other < origin);
        let own = pairs[first..].iter().take_while(|&&(other, _)| other == origin);
        let is_earlier = |&step: &Value| {
            self.analyses.dominators(self.f).dominates(self.f.block(step), self.block)
                && !self.buffers.is_done[step.index()]
        };
        let step = own.take(MAX_STEPS).map(|&(_, step)| step).find(is_earlier)?;
        let (_, distance) = as_step(self.f, step)?;
        Some((step, distance))
    }
}
