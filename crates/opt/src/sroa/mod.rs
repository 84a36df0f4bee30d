//! Scalar replacement of aggregates (SROA): turns stack memory whose address goes nowhere into SSA values.
//!
//! An alloca that is only loaded and stored whole, in one type, is promoted. Any other is first cut into pieces that
//! are. Promoting a pointer variable may free the alloca that it pointed to, so the two steps take turns.
//!
//! A variable that is assigned between the two returns of a `setjmp` has no defined value after the second, but any
//! other keeps its own. As an SSA value it may be one with a variable that changed, if the definition can run again: so
//! nothing is promoted if such a call lies in a cycle.

mod choices;
mod pieces;
mod promote;
mod slices;
mod split;

use graver_ir::{FnAttrs, Function, NodeData, Op, StackShape, Value};

use self::promote::Promoter;
use self::slices::Slices;
use self::split::Splitter;
use crate::{Context, Pass};

/// Each round frees one more level of pointers to pointers.
const MAX_ROUNDS: usize = 8;

#[derive(Default)]
pub(crate) struct ScalarReplacement {
    allocas: Vec<Value>,
    /// Allocas that are only copied and filled, which take their pieces from those that they are copied to or from.
    shapeless: Vec<Value>,
    promoter: Promoter,
    slices: Slices,
    splitter: Splitter,
}

impl Pass for ScalarReplacement {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        self.find_allocas(f, cx);
        if !self.allocas.is_empty() && f.may_call_setjmp() && may_repeat_setjmp(f, cx) {
            return;
        }
        self.promoter.start_function();
        for round in 0..MAX_ROUNDS {
            let before = cx.rewrites.count();
            self.promoter.promote_all(f, cx, &mut self.allocas);
            if round + 1 < MAX_ROUNDS {
                self.split_all(f, cx);
            }
            if self.allocas.is_empty() || cx.rewrites.count() == before {
                break;
            }
        }
    }
}

impl ScalarReplacement {
    fn find_allocas(&mut self, f: &mut Function, cx: &mut Context) {
        self.allocas.clear();
        self.allocas.extend(f.nodes(Function::ENTRY).filter(|&node| matches!(f.op(node), Op::Alloca | Op::DynAlloca)));
        self.allocas.retain(|&node| f.op(node) == Op::Alloca || fix_size(f, cx, node));
    }

    fn split_all(&mut self, f: &mut Function, cx: &mut Context) {
        self.shapeless.clear();
        for index in 0..self.allocas.len() {
            self.try_split(f, cx, self.allocas[index], false);
        }
        // Shapes spread along chains of copies in either direction.
        for index in (0..self.shapeless.len()).rev() {
            self.try_split(f, cx, self.shapeless[index], false);
        }
        for index in 0..self.shapeless.len() {
            self.try_split(f, cx, self.shapeless[index], true);
        }
        self.allocas.retain(|&alloca| f.op(alloca) == Op::Alloca);
    }

    fn try_split(&mut self, f: &mut Function, cx: &mut Context, alloca: Value, is_last_chance: bool) {
        if f.op(alloca) != Op::Alloca || !self.slices.collect(f, alloca) {
            return;
        }
        if !self.slices.choices.is_empty() {
            choices::load_before_choosing(f, cx, &self.slices.choices);
        } else if is_last_chance || self.slices.accesses.iter().any(|access| access.ty.is_some()) {
            self.splitter.split(f, cx, alloca, &self.slices, &mut self.allocas);
        } else {
            self.shapeless.push(alloca);
        }
    }
}

/// Any cycle through a block has an edge from that block or a later one, to that block or an earlier one.
fn may_repeat_setjmp(f: &Function, cx: &mut Context) -> bool {
    cx.analyses.need_order(f);
    let order = cx.analyses.order(f);
    let returns_twice = |node: Value| f.op(node).is_call() && f.call_site(node).attrs.contains(FnAttrs::RETURNS_TWICE);
    let mut earliest_target = u32::MAX;
    for &block in order.blocks().iter().rev() {
        earliest_target = f.succs(block).iter().map(|succ| order.position(succ.block)).fold(earliest_target, u32::min);
        if earliest_target <= order.position(block) && f.nodes(block).any(returns_twice) {
            return true;
        }
    }
    false
}

/// Makes an ordinary alloca of a dynamic one in the entry block whose count has become constant.
fn fix_size(f: &mut Function, cx: &mut Context, node: Value) -> bool {
    const MAX_BYTES: u64 = 1 << 16;
    let shape = f.stack_shape(node);
    let size = f.const_bits(f.operand(node, 0)).and_then(|count| count.checked_mul(shape.size));
    let Some(size) = size.filter(|&size| size <= MAX_BYTES && cx.rewrites.allow()) else { return false };
    f.truncate_operands(node, 0);
    f.set_data(node, NodeData::stack(Op::Alloca, StackShape { size, ..shape }));
    true
}
