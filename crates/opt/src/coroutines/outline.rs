//! Finds a coroutine's landmarks, and gives its body the shape that the split counts on.

use std::ops::ControlFlow;

use graver_ir::analysis::Analyses;
use graver_ir::{
    Align, Block, Edge, Flags, Function, MemOperand, NodeData, Op, ParamFlags, StackShape, Type, Use, Value,
};

use super::{nodes_with, point_of};
use crate::analysis::pointer::{PointerWalker, UseKind, UseLimits};
use crate::edit::{extend_phis, switch_exit};

/// What `CoroSuspend` gives when the coroutine is suspended, resumed and destroyed.
const OUTCOMES: [i64; 3] = [-1, 0, 1];

/// What the allocator is taken to guarantee if the coroutine doesn't say.
const USUAL_ALIGNMENT: Align = Align::new(16);

/// In a prepared body, the entry block holds only the variables, and `begin` is the last instruction of its block.
pub(super) struct Outline {
    pub begin: Value,
    pub promise: Option<Value>,
    /// What the memory for the frame is sure to have.
    pub allocation_align: Align,
    /// The frame holds an index in this list.
    pub suspensions: Vec<Suspension>,
}

pub(super) struct Suspension {
    /// Only a switch follows it, whose default is to be suspended.
    pub node: Value,
    /// From here on, another thread may resume the coroutine.
    pub save: Value,
    pub is_final: bool,
    /// Where it goes on. Neither block has phis.
    pub resumed: Block,
    pub destroyed: Block,
}

impl Outline {
    /// `None` for a function that only speaks of other coroutines. The verifier has checked the landmarks.
    pub fn prepare(f: &mut Function) -> Option<Outline> {
        let id = nodes_with(f, Op::CoroId).pop()?;
        let begin = nodes_with(f, Op::CoroBegin).pop().expect("a coroutine has a beginning");
        let [promise, align] = f.args(id);
        let stated_align = f.const_bits(align).filter(|bytes| bytes.is_power_of_two());
        f.remove(id);

        copy_arguments(f);
        let first = f.nodes(Function::ENTRY).find(|&node| f.op(node) != Op::Alloca).expect("a terminator");
        start_block_at(f, first);
        start_block_at(f, f.next(begin).expect("a terminator"));
        let suspensions = nodes_with(f, Op::CoroSuspend).into_iter().map(|node| separate_outcomes(f, node)).collect();
        Analyses::default().remove_unreachable_blocks(f);
        let mut walker = PointerWalker::default();
        for root in nodes_with(f, Op::Alloca).into_iter().chain([begin]) {
            sink_addresses(f, root, &mut walker);
        }
        Some(Outline {
            begin,
            promise: (f.op(promise) == Op::Alloca).then_some(promise),
            allocation_align: stated_align.map_or(USUAL_ALIGNMENT, Align::new),
            suspensions,
        })
    }
}

fn start_block_at(f: &mut Function, first: Value) {
    let head = f.block(first);
    let tail = f.split_block(first);
    f.at_end(head, f.loc(first)).jump(tail);
}

/// An argument that is passed in memory dies with the ramp, so it becomes a variable, which can move to the frame.
fn copy_arguments(f: &mut Function) {
    for index in 0..f.params().len() {
        let param = f.params()[index];
        let attrs = f.signature.params[index].attrs;
        if !attrs.flags.contains(ParamFlags::BY_VALUE) {
            continue;
        }
        let first = f.first_node(Function::ENTRY).expect("a terminator");
        let copy = f.add_alloca(StackShape::new(attrs.bytes.into(), attrs.align), f.loc(first));
        f.replace_uses(param, copy);
        let bytes = f.constant(Type::I64, attrs.bytes.into());
        let data = NodeData::memory(Op::MemCopy, Type::VOID, MemOperand::aligned(attrs.align));
        f.before(first).node(data, &[copy, param, bytes]);
    }
}

/// Gives each outcome of a suspension a block of its own.
fn separate_outcomes(f: &mut Function, node: Value) -> Suspension {
    let head = f.block(node);
    let loc = f.loc(node);
    let next = f.next(node).expect("a terminator");
    let tail = f.split_block(next);
    let outcomes = OUTCOMES.map(|number| f.signed_constant(Type::I8, number));
    let landings = outcomes.map(|_| f.add_block());
    if f.op(next) == Op::Switch && f.operand(next, 0) == node && f.has_one_use(node) {
        for (landing, outcome) in landings.into_iter().zip(outcomes) {
            let target = f.succ(Edge::new(tail, switch_exit(f, next, outcome)));
            f.at_end(landing, loc).jump(target.block);
            extend_phis(f, target.block, target.pred_index as usize, |_, value| value);
        }
        f.remove_block(tail);
    } else {
        for landing in landings {
            f.at_end(landing, loc).jump(tail);
        }
        let outcome = f.add_phi(tail, Type::I8, &outcomes);
        f.replace_uses(node, outcome);
    }
    f.at_end(head, loc).terminate(Op::Switch, &[node, outcomes[1], outcomes[2]], &landings);

    let [token, is_final] = f.args(node);
    let save = if f.op(token) == Op::CoroSave { token } else { node };
    Suspension { node, save, is_final: !f.is_zero(is_final), resumed: landings[1], destroyed: landings[2] }
}

/// Makes each address at a fixed distance from `root` anew in the blocks that use it, so that none needs a slot.
fn sink_addresses(f: &mut Function, root: Value, walker: &mut PointerWalker) {
    let mut addresses = Vec::new();
    _ = walker.for_each_use(f, root, UseLimits::WITHOUT_MERGES, |used| {
        if let (UseKind::Offset, Some(offset)) = (used.kind, used.offset) {
            addresses.push((used.user, offset));
        }
        ControlFlow::Continue(())
    });
    for (address, offset) in addresses {
        let far: Vec<Use> = f.uses(address).filter(|&slot| f.use_block(slot) != f.block(address)).collect();
        for slot in far {
            let near = f.before(point_of(f, slot)).offset(root, offset, Flags::NONE);
            super::parts::set_use(f, slot, near);
        }
    }
}
