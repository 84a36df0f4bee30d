//! Gives 64 bits to a narrow loop counter that is extended to index memory.
//!
//! Where arithmetic can't wrap, it commutes with extension. So an extension is pushed through the sums and products
//! above it, until it meets invariants, which are extended in the preheader, and counters, which become wide. Each
//! narrow node on the way turns into a truncation of its wide twin, flagged as losing nothing; that flag is also how a
//! later extension or comparison finds the twin.
//!
//! The kind of an extension is named by the flag that it needs: `NSW` for the sign, `NUW` for zeros.

use graver_ir::{Flags, Function, IntPred, NodeData, Op, Type, Value, low_mask};
use smallvec::SmallVec;

use super::shape::{Shape, prepare_loops, remove_dead_nodes};
use crate::edit::has_many_phis;
use crate::{Context, Pass, Rewrites};

/// How deep an expression between a counter and an extension may be.
const MAX_DEPTH: u32 = 4;
/// How many extended invariants a loop remembers for sharing.
const MAX_SHARED: usize = 16;

#[derive(Default)]
pub(crate) struct Widen {
    candidates: Vec<Value>,
}

impl Pass for Widen {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let loops = &cx.analyses.loops;
        for id in loops.iter() {
            let Some(shape) = Shape::of(f, loops, id).filter(|shape| !has_many_phis(f, shape.header)) else { continue };
            let is_candidate = |&node: &Value| match f.op(node) {
                Op::SExt | Op::ZExt => f.ty(node) == Type::I64,
                op => op == Op::ICmp,
            };
            self.candidates.clear();
            self.candidates.extend(shape.own_nodes(f).filter(is_candidate));
            self.candidates.sort_by_key(|&node| f.op(node) == Op::ICmp);
            let mut widener = Widener { shape, extended: SmallVec::new() };
            for &node in &self.candidates {
                match f.op(node) {
                    Op::ICmp => widener.widen_comparison(f, node, &mut cx.rewrites),
                    _ => widener.remove_extension(f, node, &mut cx.rewrites),
                }
            }
            for &block in shape.own_blocks().iter().rev() {
                remove_dead_nodes(f, block, &mut cx.rewrites);
            }
        }
    }
}

struct Widener<'a> {
    shape: Shape<'a>,
    /// An invariant, a kind of extension, and the result.
    extended: SmallVec<[(Value, Flags, Value); 4]>,
}

fn has_twin(f: &Function, value: Value, kind: Flags) -> bool {
    f.op(value) == Op::Trunc && f.flags(value).contains(kind) && f.ty(f.operand(value, 0)) == Type::I64
}

impl Widener<'_> {
    fn remove_extension(&mut self, f: &mut Function, extension: Value, rewrites: &mut Rewrites) {
        let kinds: &[Flags] = match f.op(extension) {
            Op::SExt => &[Flags::NSW],
            _ if f.flags(extension).contains(Flags::NNEG) || self.is_natural(f, f.operand(extension, 0), 0) => {
                &[Flags::NSW, Flags::NUW]
            }
            _ => &[Flags::NUW],
        };
        let narrow = f.operand(extension, 0);
        if !self.shape.is_invariant(f, narrow)
            && let Some(&kind) = kinds.iter().find(|&&kind| self.can_widen(f, narrow, kind, 0))
            && rewrites.allow()
        {
            let wide = self.widen(f, narrow, kind);
            f.replace(extension, wide);
        }
    }

    fn widen_comparison(&mut self, f: &mut Function, compare: Value, rewrites: &mut Rewrites) {
        let operands: [Value; 2] = f.args(compare);
        let suits = |kind: &Flags| {
            let is_twinned = |operand| !self.shape.is_invariant(f, operand) && has_twin(f, operand, *kind);
            operands.into_iter().any(is_twinned)
                && operands.into_iter().all(|operand| is_twinned(operand) || self.shape.is_invariant(f, operand))
        };
        // Extending the sign keeps both orders, and extending with zeros only the unsigned one.
        let kinds: &[Flags] = if f.int_pred(compare).is_signed() { &[Flags::NSW] } else { &[Flags::NUW, Flags::NSW] };
        if let Some(kind) = kinds.iter().copied().find(suits)
            && rewrites.allow()
        {
            let wide = operands.map(|operand| self.widen(f, operand, kind));
            f.set_operands(compare, &wide);
        }
    }

    fn can_widen(&self, f: &Function, value: Value, kind: Flags, depth: u32) -> bool {
        if self.shape.is_invariant(f, value) || has_twin(f, value, kind) {
            return true;
        }
        let commutes = match f.op(value) {
            Op::Phi => return f.block(value) == self.shape.header && self.counter_kinds(f, value).contains(kind),
            Op::Add | Op::Sub | Op::Mul => f.flags(value).contains(kind) || self.is_increment(f, value, kind),
            Op::Shl => f.flags(value).contains(kind) && f.is_constant(f.operand(value, 1)),
            Op::Or => f.flags(value).contains(Flags::DISJOINT),
            _ => false,
        };
        commutes
            && depth < MAX_DEPTH
            && f.operands(value).iter().all(|&operand| self.can_widen(f, operand, kind, depth + 1))
    }

    /// Whether a value is never negative, being made without overflow of counters that rise from zero.
    fn is_natural(&self, f: &Function, value: Value, depth: u32) -> bool {
        match f.op(value) {
            Op::Const => f.const_signed(value) >= Some(0),
            Op::Trunc => f.flags(value).contains(Flags::WRAP),
            Op::Phi => {
                f.block(value) == self.shape.header
                    && self.counter_kinds(f, value).contains(Flags::NSW)
                    && self.rises_from_zero(f, value)
            }
            Op::Add | Op::Mul | Op::Shl => {
                depth < MAX_DEPTH
                    && f.flags(value).contains(Flags::NSW)
                    && f.operands(value).iter().all(|&operand| self.is_natural(f, operand, depth + 1))
            }
            _ => false,
        }
    }

    fn is_increment(&self, f: &Function, node: Value, kind: Flags) -> bool {
        let phi = f.operand(node, 0);
        f.op(phi) == Op::Phi
            && f.block(phi) == self.shape.header
            && self.shape.next_of(f, phi) == node
            && self.counter_kinds(f, phi).contains(kind)
    }

    /// The ways in which a header phi is known not to wrap as it steps by an invariant.
    fn counter_kinds(&self, f: &Function, phi: Value) -> Flags {
        let next = self.shape.next_of(f, phi);
        if !matches!(f.op(next), Op::Add | Op::Sub) || f.operand(next, 0) != phi {
            return Flags::NONE;
        }
        let flags = f.flags(next);
        if !self.shape.is_invariant(f, f.operand(next, 1)) {
            Flags::NONE
        } else if flags.contains(Flags::NSW) && self.rises_from_zero(f, phi) || self.is_bounded_above(f, phi) {
            flags | Flags::NUW
        } else {
            flags
        }
    }

    fn rises_from_zero(&self, f: &Function, phi: Value) -> bool {
        let next = self.shape.next_of(f, phi);
        let is_natural = |value| f.const_signed(value).is_some_and(|value| value >= 0);
        f.op(next) == Op::Add && is_natural(self.shape.start_of(f, phi)) && is_natural(f.operand(next, 1))
    }

    /// Whether the counter steps by one, and is below something whenever the header is entered.
    fn is_bounded_above(&self, f: &Function, phi: Value) -> bool {
        let start = self.shape.start_of(f, phi);
        let next = self.shape.next_of(f, phi);
        let is_below_on_entry = |value: Value, pred: &graver_ir::Edge| {
            let terminator = f.terminator(pred.block);
            let test = f.operands(terminator).first().copied().filter(|&test| f.op(test) == Op::ICmp);
            test.filter(|_| f.op(terminator) == Op::Branch).is_some_and(|test| {
                let holds = if pred.succ_index == 0 { f.int_pred(test) } else { f.int_pred(test).inverse() };
                let [left, right] = f.args(test);
                (holds, left) == (IntPred::Ult, value) || (holds, right) == (IntPred::Ugt, value)
            })
        };
        let back_edge = &f.preds(self.shape.header)[1 - self.shape.entry_index(f)];
        f.op(next) == Op::Add
            && f.const_bits(f.operand(next, 1)) == Some(1)
            && is_below_on_entry(next, back_edge)
            && (f.const_bits(start).is_some_and(|start| start != low_mask(f.ty(phi).bits()))
                || matches!(f.preds(self.shape.preheader), [guard] if is_below_on_entry(start, guard)))
    }

    fn widen(&mut self, f: &mut Function, value: Value, kind: Flags) -> Value {
        if self.shape.is_invariant(f, value) {
            return self.extend_invariant(f, value, kind);
        }
        if f.op(value) == Op::Phi {
            self.widen_counter(f, value, kind);
        } else if f.op(value) != Op::Trunc {
            let left = self.widen(f, f.operand(value, 0), kind);
            // A counter takes its increment along.
            if f.op(value) != Op::Trunc {
                let right = self.widen(f, f.operand(value, 1), kind);
                if f.op(value) != Op::Trunc {
                    add_twin(f, value, [left, right], kind);
                }
            }
        }
        f.operand(value, 0)
    }

    fn widen_counter(&mut self, f: &mut Function, phi: Value, kind: Flags) {
        let start = self.shape.start_of(f, phi);
        let next = self.shape.next_of(f, phi);
        let is_natural = self.rises_from_zero(f, phi) && f.flags(next).contains(Flags::NSW);
        let kinds = if is_natural { Flags::WRAP } else { kind };
        let [start, step] = [start, f.operand(next, 1)].map(|value| self.extend_invariant(f, value, kind));
        let wide = f.add_phi(self.shape.header, Type::I64, &[]);
        let wide_next = add_twin(f, next, [wide, step], kinds);
        self.shape.set_phi(f, wide, start, wide_next);
        f.move_before(f.first_ordinary_node(self.shape.header), phi);
        turn_into_truncation(f, phi, wide, kinds);
    }

    fn extend_invariant(&mut self, f: &mut Function, value: Value, kind: Flags) -> Value {
        let constant =
            if kind == Flags::NSW { f.const_signed(value).map(|bits| bits as u64) } else { f.const_bits(value) };
        if let Some(bits) = constant {
            return f.constant(Type::I64, bits);
        }
        if let Some(known) = self.extended.iter().find(|known| (known.0, known.1) == (value, kind)) {
            return known.2;
        }
        let wide =
            self.shape.in_preheader(f).cast(if kind == Flags::NSW { Op::SExt } else { Op::ZExt }, value, Type::I64);
        if self.extended.len() < MAX_SHARED {
            self.extended.push((value, kind, wide));
        }
        wide
    }
}

fn add_twin(f: &mut Function, narrow: Value, operands: [Value; 2], kinds: Flags) -> Value {
    let op = if f.op(narrow) == Op::Or { Op::Add } else { f.op(narrow) };
    let wide = f.before(narrow).node(NodeData::new(op, Type::I64).with_flags(kinds), &operands);
    turn_into_truncation(f, narrow, wide, kinds);
    wide
}

fn turn_into_truncation(f: &mut Function, narrow: Value, wide: Value, kinds: Flags) {
    f.set_data(narrow, NodeData::new(Op::Trunc, f.ty(narrow)).with_flags(kinds));
    f.set_operands(narrow, &[wide]);
}
