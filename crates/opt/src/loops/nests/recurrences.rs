//! What the phis of an innermost loop mean for the order, and for the speed, of its iterations.

use graver_ir::{CostKind, Flags, Function, Op, Props, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::forms::Carried;
use super::nest::Nest;
use crate::analysis::cost::CostModel;
use crate::analysis::terms::gathering_operation;

const MAX_CHAIN: usize = 16;

/// The nodes from a phi to its next value, if they only gather terms whose order doesn't matter, and nothing else
/// sees a partial result.
pub(super) fn reduction_chain(
    f: &Function,
    nest: &Nest,
    level: usize,
    carried: &Carried,
) -> Option<SmallVec<[Value; 2]>> {
    let mut chain = SmallVec::new();
    let mut kind = None;
    let mut partial = carried.phi;
    while partial != carried.next {
        let slot = f.first_use(partial).filter(|_| f.has_one_use(partial) && chain.len() < MAX_CHAIN)?;
        partial = f.user(slot);
        let op = gathering_operation(f, partial, f.operand_index(slot))?;
        if *kind.get_or_insert(op) != op {
            return None;
        }
        chain.push(partial);
    }
    let shape = &nest.trace.loops[level].shape;
    f.users(partial).all(|user| user == carried.phi || !shape.contains(f.block(user))).then_some(chain)
}

/// The cycles that an iteration must wait for the one before it, in ways that the loop vectorizer can't get around.
pub(super) fn serial_latency(f: &Function, costs: CostModel, nest: &Nest, level: usize) -> u32 {
    let unordered = |carried: &&Carried| reduction_chain(f, nest, level, carried).is_none();
    nest.recurrences(level).filter(unordered).map(|it| cycle_latency(f, costs, nest, level, it)).max().unwrap_or(0)
}

fn cycle_latency(f: &Function, costs: CostModel, nest: &Nest, level: usize, carried: &Carried) -> u32 {
    // For each value that depends on the phi: when it is ready, and whether a serial operation is on the way.
    let mut paths = FxHashMap::default();
    paths.insert(carried.phi, (0, false));
    for node in nest.trace.nodes(nest.trace.loops[level].steps.clone()) {
        let inputs = f.operands(node).iter().filter_map(|operand| paths.get(operand).copied());
        let Some((start, is_serial)) = inputs.reduce(|a, b| (a.0.max(b.0), a.1 || b.1)) else { continue };
        // An unfused multiplication is done before the addend is needed.
        let only_adds = f.op(node) == Op::FMulAdd && !f.operands(node)[..2].iter().any(|it| paths.contains_key(it));
        let of_addition = || costs.of_op(Op::FAdd, f.ty(node), CostKind::Latency).filter(|_| only_adds);
        let latency = of_addition().unwrap_or_else(|| costs.of_node(f, node, CostKind::Latency));
        paths.insert(node, (start + latency, is_serial || is_serial_operation(f, node)));
    }
    paths.get(&carried.next).filter(|path| path.1).map_or(0, |path| path.0)
}

fn is_serial_operation(f: &Function, node: Value) -> bool {
    match f.op(node) {
        Op::Mul | Op::Shl | Op::LShr | Op::AShr | Op::Fshl | Op::Fshr | Op::Load | Op::FMul | Op::FDiv => true,
        Op::MinNum | Op::MaxNum | Op::Minimum | Op::Maximum => false,
        op => op.has(Props::FLOAT) && !f.flags(node).contains(Flags::REASSOC),
    }
}
