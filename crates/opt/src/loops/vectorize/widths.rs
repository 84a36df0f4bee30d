//! How wide the lanes of each integer must be.
//!
//! C computes on bytes in `int`, which would fill a register with four of them. A node can have narrower lanes if its
//! value fits them, or if only its low bits are used. So the lanes of a node hold all its bits that are used, or else
//! they extend to its value. No node is narrower than the loads that it comes from: packing lanes isn't free.

use graver_ir::{Function, IntPred, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::plan::{Carried, Plan};

/// The least and the greatest value, as signed numbers.
#[derive(Clone, Copy)]
struct Range(i128, i128);

impl Range {
    fn full(bits: u32) -> Range {
        Range(-1 << (bits - 1), (1 << (bits - 1)) - 1)
    }

    fn is_natural(self) -> bool {
        self.0 >= 0
    }

    fn union(self, other: Range) -> Range {
        Range(self.0.min(other.0), self.1.max(other.1))
    }

    fn fits_signed(self, bits: u32) -> bool {
        let full = Range::full(bits);
        full.0 <= self.0 && self.1 <= full.1
    }

    /// The narrowest lanes that extend to every value, by zeros if none is negative.
    fn lane_bits(self) -> u32 {
        let fits = |&bits: &u32| self.fits_signed(bits + u32::from(self.is_natural()));
        [8, 16, 32].into_iter().find(fits).unwrap_or(64)
    }
}

struct Entry {
    node: Value,
    /// Of the value, or for a comparison, of its operands.
    range: Range,
    /// The widest lanes among the loads and phis that it comes from.
    least_bits: u32,
    /// How many low bits are used.
    used_bits: u32,
    bits: u32,
}

pub(super) struct Widths {
    entries: Vec<Entry>,
}

fn is_narrowable(ty: Type) -> bool {
    ty.is_scalar_int() && ty.bits() >= 8
}

/// Whether the node only changes the width of its operand, which its users do for themselves.
pub(super) fn is_resize(f: &Function, node: Value) -> bool {
    matches!(f.op(node), Op::Trunc | Op::ZExt | Op::SExt) && f.ty(f.operand(node, 0)) != Type::I1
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
#[derive(PartialEq)]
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

fn flow(f: &Function, node: Value) -> Flow {
    match f.op(node) {
        _ if !is_narrowable(computed_type(f, node)) => Flow::Fixed,
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select => Flow::Upwards,
        Op::Trunc | Op::ZExt | Op::SExt => Flow::Upwards,
        Op::Shl if shift_count(f, node).is_some() => Flow::Upwards,
        Op::LShr | Op::AShr => shift_count(f, node).map_or(Flow::Fixed, Flow::Downwards),
        Op::ICmp | Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs => Flow::ByValue,
        _ => Flow::Fixed,
    }
}

impl Widths {
    pub fn of(f: &Function, plan: &Plan) -> Widths {
        let mut widths = Widths { entries: Vec::with_capacity(plan.widened.len()) };
        plan.widened.iter().for_each(|&node| widths.add(f, node));
        let carried = plan.phis.iter().filter(|phi| !matches!(phi.1, Carried::Counter(_)));
        let kept = carried.map(|phi| plan.induction.shape.next_of(f, phi.0)).chain(plan.escaping.iter().copied());
        kept.for_each(|value| widths.use_bits(value, u64::BITS));
        (0..widths.entries.len()).rev().for_each(|place| widths.narrow(f, place));
        widths
    }

    fn entry(&self, node: Value) -> Option<&Entry> {
        self.entries.iter().rev().find(|entry| entry.node == node)
    }

    /// Gives a node the lanes that its value needs.
    fn add(&mut self, f: &Function, node: Value) {
        let full = computed_type(f, node).bits();
        let flow = flow(f, node);
        let mut entry = Entry { node, range: Range::full(full), least_bits: full, used_bits: 0, bits: full };
        if flow != Flow::Fixed {
            let operands = f.operands(node).iter().copied().filter(|&operand| is_narrowable(f.ty(operand)));
            let inputs: SmallVec<[&Entry; 2]> = operands.clone().filter_map(|operand| self.entry(operand)).collect();
            let of_operands = operands.map(|operand| self.range(f, operand)).reduce(Range::union);
            entry.range = match f.op(node) {
                Op::ICmp => of_operands,
                _ => compute_range(f, node, |operand| self.range(f, operand)),
            }
            .unwrap_or(entry.range);
            let held = match (&flow, of_operands) {
                (Flow::Upwards, _) | (_, None) => entry.range,
                (_, Some(operands)) => entry.range.union(operands),
            };
            // A choice between invariants has no width of its own to go by.
            entry.least_bits = inputs.iter().map(|input| input.least_bits).max().unwrap_or(8).min(full);
            let inherited = inputs.iter().map(|input| input.bits).max().unwrap_or(full);
            entry.bits = held.lane_bits().max(inherited).max(shifted_lane_bits(f, node)).min(full);
            if f.op(node) == Op::LShr && !held.is_natural() {
                entry.bits = full;
            }
        }
        self.entries.push(entry);
    }

    /// Of a node that was added, or of an invariant.
    fn range(&self, f: &Function, value: Value) -> Range {
        let plain = |value: Value| match f.const_signed(value) {
            Some(constant) => Range(constant.into(), constant.into()),
            None => Range::full(f.ty(value).bits()),
        };
        match self.entry(value) {
            Some(entry) if f.op(value) != Op::ICmp => entry.range,
            _ if matches!(f.op(value), Op::ZExt | Op::SExt) && f.ty(f.operand(value, 0)).bits() < 64 => {
                compute_range(f, value, plain).unwrap_or(plain(value))
            }
            _ => plain(value),
        }
    }

    fn use_bits(&mut self, value: Value, bits: u32) {
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.node == value) {
            entry.used_bits = entry.used_bits.max(bits);
        }
    }

    /// Narrows a node whose users are done to the bits that they use.
    fn narrow(&mut self, f: &Function, place: usize) {
        let entry = &mut self.entries[place];
        let node = entry.node;
        let flow = flow(f, entry.node);
        let needed = match flow {
            Flow::Upwards => entry.used_bits,
            Flow::Downwards(count) => entry.used_bits + count,
            Flow::ByValue | Flow::Fixed => u64::BITS,
        };
        entry.bits = entry.bits.min(needed.next_power_of_two().max(entry.least_bits).max(shifted_lane_bits(f, node)));
        let needed = if flow == Flow::Fixed { needed } else { needed.min(entry.bits) };
        f.operands(node).iter().for_each(|&operand| self.use_bits(operand, needed));
    }

    /// The lanes that a widened node computes in.
    pub fn lane(&self, f: &Function, node: Value) -> Type {
        let ty = computed_type(f, node);
        self.entry(node).filter(|_| is_narrowable(ty)).map_or(ty, |entry| Type::int(entry.bits))
    }

    /// The lanes in which a node takes an operand.
    pub fn operand_lane(&self, f: &Function, node: Value, operand: Value) -> Type {
        let ty = f.ty(operand);
        if is_narrowable(ty) && flow(f, node) != Flow::Fixed { self.lane(f, node) } else { ty }
    }

    /// What makes wider lanes of a widened node's.
    pub fn extension(&self, node: Value) -> Op {
        if self.entry(node).is_some_and(|entry| entry.range.is_natural()) { Op::ZExt } else { Op::SExt }
    }

    /// What a node does to one of its lanes. It promises nothing: unused bits are arbitrary, and a lane's part of a sum
    /// may wrap where the whole doesn't.
    pub fn operation(&self, f: &Function, node: Value) -> NodeData {
        let data = f.data(node);
        let lane = self.lane(f, node);
        if flow(f, node) == Flow::Fixed {
            return data;
        }
        let operands = f.operands(node).iter().map(|&operand| self.range(f, operand)).reduce(Range::union);
        let operands = operands.expect("an operand");
        let is_natural = operands.is_natural();
        let fits_signed = operands.fits_signed(lane.bits());
        let op = match data.op {
            Op::ICmp => {
                let pred = f.int_pred(node);
                return NodeData::icmp(if is_natural { with_sign(pred, fits_signed) } else { pred }, lane);
            }
            Op::AShr if is_natural => Op::LShr,
            Op::SMin | Op::UMin if is_natural => [Op::UMin, Op::SMin][usize::from(fits_signed && lane != Type::I8)],
            Op::SMax | Op::UMax if is_natural => [Op::UMax, Op::SMax][usize::from(fits_signed && lane != Type::I8)],
            // Of a number that fills its lanes, sign bit and all.
            Op::Abs if is_natural => Op::Freeze,
            op => op,
        };
        NodeData::new(op, lane)
    }
}

/// A shift must not move all the bits out of a lane.
fn shifted_lane_bits(f: &Function, node: Value) -> u32 {
    let count = matches!(f.op(node), Op::Shl | Op::LShr | Op::AShr).then(|| shift_count(f, node)).flatten();
    (count.unwrap_or(0) + 1).next_power_of_two().max(8)
}

fn with_sign(pred: IntPred, is_signed: bool) -> IntPred {
    use IntPred::*;
    let pair = [[Ult, Slt], [Ule, Sle], [Ugt, Sgt], [Uge, Sge]].into_iter().find(|pair| pair.contains(&pred));
    pair.map_or(pred, |pair| pair[usize::from(is_signed)])
}

/// `None` if the node may have any value.
fn compute_range(f: &Function, node: Value, range_of: impl Fn(Value) -> Range) -> Option<Range> {
    let operands = f.operands(node);
    let bits = f.ty(node).bits();
    let a = range_of(operands[usize::from(f.op(node) == Op::Select)]);
    let b = range_of(*operands.last()?);
    let unsigned = || if a.is_natural() { a } else { Range(0, (1 << f.ty(operands[0]).bits()) - 1) };
    let are_natural = a.is_natural() && b.is_natural();
    let range = match f.op(node) {
        Op::SExt | Op::Trunc => a,
        Op::ZExt => unsigned(),
        Op::Select => a.union(b),
        Op::Add => Range(a.0 + b.0, a.1 + b.1),
        Op::Sub => Range(a.0 - b.1, a.1 - b.0),
        Op::Mul => {
            [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1].map(|x| Range(x, x)).into_iter().reduce(Range::union)?
        }
        Op::Shl => Range(a.0 << b.0, a.1 << b.0),
        Op::AShr => Range(a.0 >> b.0, a.1 >> b.0),
        Op::LShr => Range(unsigned().0 >> b.0, unsigned().1 >> b.0),
        Op::And => Range(0, [a, b].into_iter().filter(|range| range.is_natural()).map(|range| range.1).min()?),
        Op::Or | Op::Xor if are_natural => Range(0, ((a.1 | b.1) as u128 + 1).next_power_of_two() as i128 - 1),
        Op::UMin | Op::UMax if !are_natural => return None,
        Op::SMin | Op::UMin => Range(a.0.min(b.0), a.1.min(b.1)),
        Op::SMax | Op::UMax => Range(a.0.max(b.0), a.1.max(b.1)),
        Op::Abs => Range(0, a.1.max(-a.0)),
        _ => return None,
    };
    range.fits_signed(bits).then_some(range)
}
