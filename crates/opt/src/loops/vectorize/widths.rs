//! How wide the lanes of each integer must be.
//!
//! C computes on bytes in `int`, which would fill a register with four of them. A node can have narrower lanes if its
//! value fits them, or if only its low bits are used. So the lanes of a node hold all its bits that are used, or else
//! they extend to its value. No node is narrower than the loads that it comes from: packing lanes isn't free.

use graver_ir::values::IntRange;
use graver_ir::{Flags, Function, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::body::LoopBody;
use crate::analysis::scalar_evolution::AddRec;
use crate::lanes::is_lane_type;

fn fits_signed(range: IntRange, bits: u32) -> bool {
    let (least, greatest) = range.signed();
    let limit = 1i128 << (bits - 1);
    -limit <= least.into() && i128::from(greatest) < limit
}

/// The narrowest lanes that extend to every value, by zeros if none is negative.
fn lane_bits(range: IntRange) -> u32 {
    let fits = |&bits: &u32| fits_signed(range, bits + u32::from(range.is_non_negative()));
    [8, 16, 32].into_iter().find(fits).unwrap_or(64)
}

struct NodeWidth {
    node: Value,
    flow: Flow,
    /// Of the value, or for a comparison, of its operands.
    range: IntRange,
    /// The widest lanes among the loads and phis that it comes from.
    least_bits: u32,
    /// How many low bits are used.
    used_bits: u32,
    bits: u32,
}

/// For each node of the body.
pub(super) struct Widths {
    entries: Vec<NodeWidth>,
}

fn is_narrowable(ty: Type) -> bool {
    ty.is_scalar_int() && is_lane_type(ty)
}

/// Whether the node only changes the width of its operand, which its users do for themselves.
pub(super) fn is_resize(f: &Function, node: Value) -> bool {
    matches!(f.op(node), Op::Trunc | Op::ZExt | Op::SExt)
        && is_narrowable(f.ty(f.operand(node, 0)))
        && is_narrowable(f.ty(node))
}

fn shift_count(f: &Function, node: Value) -> Option<u32> {
    f.const_bits(f.operand(node, 1)).filter(|&count| count < f.ty(node).bits().into()).map(|count| count as u32)
}

/// The type that a node computes in. A mask is as wide as what was compared.
fn computed_type(f: &Function, node: Value) -> Type {
    match f.op(node) {
        Op::ICmp | Op::FCmp => f.ty(f.operand(node, 0)),
        _ => f.accessed_type(node),
    }
}

/// How the bits of a result depend on those of the operands.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    /// The low bits on the low bits alone.
    Upwards,
    /// On bits this far above.
    Downwards(u32),
    /// On the whole values, in any lanes that hold them.
    ByValue,
    /// The node keeps its types.
    Fixed,
}

fn flow(f: &Function, body: &LoopBody, node: Value) -> Flow {
    match f.op(node) {
        _ if !is_narrowable(computed_type(f, node)) => Flow::Fixed,
        Op::Phi if body.is_join(f, node) => Flow::Upwards,
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select => Flow::Upwards,
        Op::Trunc | Op::ZExt | Op::SExt if f.ty(f.operand(node, 0)) == Type::I1 || is_resize(f, node) => Flow::Upwards,
        Op::Shl if shift_count(f, node).is_some() => Flow::Upwards,
        Op::LShr | Op::AShr => shift_count(f, node).map_or(Flow::Fixed, Flow::Downwards),
        Op::ICmp | Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs => Flow::ByValue,
        op if is_division(op) && f.is_constant(f.operand(node, 1)) => Flow::ByValue,
        _ => Flow::Fixed,
    }
}

fn is_division(op: Op) -> bool {
    matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
}

impl Widths {
    pub fn of(f: &Function, body: &LoopBody, add_recs: &[Option<AddRec>]) -> Widths {
        let mut widths = Widths { entries: Vec::with_capacity(body.nodes.len()) };
        for (&node, add_rec) in body.nodes.iter().zip(add_recs) {
            let is_induction = add_rec.is_some() && super::is_own_induction(f, node);
            widths.add(f, body, node, if is_induction { Flow::Fixed } else { flow(f, body, node) });
        }
        for entry in &mut widths.entries {
            let needs_all =
                |user: Value| body.position(user).is_none() || f.op(user) == Op::Phi && !body.is_join(f, user);
            if f.users(entry.node).any(needs_all) {
                entry.used_bits = u64::BITS;
            }
        }
        for position in (0..widths.entries.len()).rev() {
            widths.narrow(f, body, position);
        }
        widths
    }

    fn entry(&self, body: &LoopBody, node: Value) -> Option<&NodeWidth> {
        self.entries.get(body.position(node)?)
    }

    /// Gives a node the lanes that its value needs.
    fn add(&mut self, f: &Function, body: &LoopBody, node: Value, flow: Flow) {
        let full = computed_type(f, node).bits();
        let range = IntRange::full(full.clamp(1, u64::BITS));
        let mut entry = NodeWidth { node, flow, range, least_bits: full, used_bits: 0, bits: full };
        if flow != Flow::Fixed {
            let operands = f.operands(node).iter().copied().filter(|&operand| is_narrowable(f.ty(operand)));
            let inputs: SmallVec<[&NodeWidth; 2]> =
                operands.clone().filter_map(|operand| self.entry(body, operand)).collect();
            let of_operands = operands.map(|operand| self.range(f, body, operand)).reduce(IntRange::union);
            entry.range = match f.op(node) {
                Op::ICmp | Op::Phi => of_operands.unwrap_or(entry.range),
                _ => compute_range(f, node, |operand| self.range(f, body, operand)),
            };
            let held = match (&flow, of_operands) {
                (Flow::Upwards, _) | (_, None) => entry.range,
                (_, Some(operands)) => entry.range.union(operands),
            };
            // A choice between invariants has no width of its own to go by.
            entry.least_bits = inputs.iter().map(|input| input.least_bits).max().unwrap_or(8).min(full);
            let inherited = inputs.iter().map(|input| input.bits).max().unwrap_or(full);
            entry.bits = lane_bits(held).max(inherited).max(least_lane_bits(f, node)).min(full);
            if matches!(f.op(node), Op::LShr | Op::UDiv | Op::URem) && !held.is_non_negative() {
                entry.bits = full;
            }
        }
        self.entries.push(entry);
    }

    /// Of a node that was added, or of an invariant.
    fn range(&self, f: &Function, body: &LoopBody, value: Value) -> IntRange {
        let plain = |value: Value| match f.const_bits(value) {
            Some(constant) => IntRange::only(constant, f.ty(value).bits()),
            None => IntRange::full(f.ty(value).bits()),
        };
        match self.entry(body, value) {
            Some(entry) if is_narrowable(f.ty(value)) => entry.range,
            _ if matches!(f.op(value), Op::ZExt | Op::SExt) && f.ty(f.operand(value, 0)).bits() < 64 => {
                compute_range(f, value, plain)
            }
            _ => plain(value),
        }
    }

    /// Narrows a node whose users are done to the bits that they use.
    fn narrow(&mut self, f: &Function, body: &LoopBody, position: usize) {
        let entry = &mut self.entries[position];
        let NodeWidth { node, flow, .. } = *entry;
        let needed = match flow {
            Flow::Upwards => entry.used_bits,
            Flow::Downwards(count) => entry.used_bits + count,
            Flow::ByValue | Flow::Fixed => u64::BITS,
        };
        entry.bits = entry.bits.min(needed.next_power_of_two().max(entry.least_bits).max(least_lane_bits(f, node)));
        let needed = if flow == Flow::Fixed { needed } else { needed.min(entry.bits) };
        for position in f.operands(node).iter().filter_map(|&operand| body.position(operand)) {
            self.entries[position].used_bits = self.entries[position].used_bits.max(needed);
        }
    }

    /// The lanes that the node at this position computes in.
    pub fn lane(&self, f: &Function, position: usize) -> Type {
        let NodeWidth { node, flow, bits, .. } = self.entries[position];
        if flow == Flow::Fixed { computed_type(f, node) } else { Type::int(bits) }
    }

    /// The lanes in which it takes an operand.
    pub fn operand_lane(&self, f: &Function, position: usize, operand: Value) -> Type {
        let ty = f.ty(operand);
        if is_narrowable(ty) && self.entries[position].flow != Flow::Fixed { self.lane(f, position) } else { ty }
    }

    /// What makes wider lanes of its own.
    pub fn extension(&self, position: usize) -> Op {
        if self.entries[position].range.is_non_negative() { Op::ZExt } else { Op::SExt }
    }

    /// What a node does to one of its lanes; `None` if it passes on its operand. The operation has no flags: unused
    /// bits are arbitrary, and a lane's part of a sum may wrap where the whole doesn't.
    pub fn operation(&self, f: &Function, body: &LoopBody, position: usize) -> Option<NodeData> {
        let NodeWidth { node, flow, .. } = self.entries[position];
        if is_resize(f, node) {
            return None;
        }
        if flow == Flow::Fixed {
            return Some(f.data(node));
        }
        let lane = self.lane(f, position);
        let ranges = || f.operands(node).iter().map(|&operand| self.range(f, body, operand));
        // Non-negative operands may fill their lanes, sign bit and all. If they don't, either signedness will do.
        let is_non_negative = ranges().all(IntRange::is_non_negative);
        let may_be_signed = ranges().all(|range| fits_signed(range, lane.bits()));
        let has_signed_extremes = may_be_signed && lane != Type::I8;
        let op = match f.op(node) {
            Op::ICmp => {
                let mut pred = f.int_pred(node);
                if is_non_negative {
                    pred = if may_be_signed { pred.to_signed() } else { pred.to_unsigned() };
                }
                return Some(NodeData::icmp(pred, lane));
            }
            op if !is_non_negative => op,
            Op::AShr => Op::LShr,
            Op::SDiv => Op::UDiv,
            Op::SRem => Op::URem,
            Op::SMin | Op::UMin if has_signed_extremes => Op::SMin,
            Op::SMax | Op::UMax if has_signed_extremes => Op::SMax,
            Op::SMin => Op::UMin,
            Op::SMax => Op::UMax,
            Op::Abs => return None,
            op => op,
        };
        Some(NodeData::new(op, lane))
    }
}

/// A shift must not move all the bits out of a lane, and no target has the upper half of a product of bytes.
fn least_lane_bits(f: &Function, node: Value) -> u32 {
    if is_division(f.op(node)) {
        return 16;
    }
    let count = matches!(f.op(node), Op::Shl | Op::LShr | Op::AShr).then(|| shift_count(f, node)).flatten();
    (count.unwrap_or(0) + 1).next_power_of_two().max(8)
}

/// The node's flags are ignored, as the lanes must also hold the values of iterations in which it is poison.
fn compute_range(f: &Function, node: Value, range_of: impl Fn(Value) -> IntRange) -> IntRange {
    let op = f.op(node);
    let bits = f.ty(node).bits();
    match *f.operands(node) {
        [operand] => IntRange::of_unary(op, Flags::NONE, range_of(operand), bits),
        [left, right] => IntRange::of_binary(op, Flags::NONE, range_of(left), range_of(right)),
        [_, if_true, if_false] if op == Op::Select => range_of(if_true).union(range_of(if_false)),
        _ => IntRange::full(bits),
    }
}
