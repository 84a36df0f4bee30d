//! Vectors whose lanes change their width. Each step halves or doubles it, and so makes one register of two or two of one.

use graver_ir::{IntPred, NodeData, Op, Type, Value, low_mask};

use super::idioms::saturation_bounds;
use crate::layout::ValueLayout;
use crate::rewriter::{Rewriter, Values};

impl Rewriter<'_> {
    /// A truncation of what was clamped to the narrow type's range => one that saturates.
    pub(super) fn recognize_saturation(&mut self, truncation: Value) {
        let clamped = self.f.operand(truncation, 0);
        let to = self.ty(truncation);
        let Some((value, bounds)) = self.as_clamp(clamped).filter(|_| matches!(to.bits(), 8 | 16 | 32)) else { return };
        let mut ops = [Op::TruncSat, Op::TruncSatUnsigned].into_iter();
        let Some(op) = ops.find(|&op| saturation_bounds(op, to.bits()) == bounds) else { return };
        self.move_before(truncation);
        if let Some(saturated) = self.saturate_in_steps(op, value, to) {
            self.f.replace(truncation, saturated);
            self.f.remove_if_dead(clamped);
        }
    }

    /// The signed value that is clamped, and the bounds.
    fn as_clamp(&self, value: Value) -> Option<(Value, (i64, i64))> {
        let f = &*self.f;
        let with_bound = |op: Op, value: Value| {
            (f.op(value) == op).then_some(())?;
            Some((f.operand(value, 0), f.const_signed(f.operand(value, 1))?))
        };
        match f.op(value) {
            op @ (Op::SMin | Op::UMin) => {
                let (raised, greatest) = with_bound(op, value)?;
                let (inner, least) = with_bound(Op::SMax, raised)?;
                (op == Op::SMin || least >= 0).then_some((inner, (least, greatest)))
            }
            Op::SMax => {
                let (lowered, least) = with_bound(Op::SMax, value)?;
                let (inner, greatest) = with_bound(Op::SMin, lowered)?;
                Some((inner, (least, greatest)))
            }
            // `x < least ? least : min(x, greatest)`. The sign of a shifted `x` may be tested before the shift.
            Op::Select => {
                let [test, floor, lowered] = f.args(value);
                let (tested, least) = with_bound(Op::ICmp, test).filter(|_| f.int_pred(test) == IntPred::Slt)?;
                let unsigned = || with_bound(Op::UMin, lowered).filter(|_| least == 0);
                let (inner, greatest) = with_bound(Op::SMin, lowered).or_else(unsigned)?;
                let has_same_sign = least == 0 && f.op(inner) == Op::AShr && f.operand(inner, 0) == tested;
                (f.const_signed(floor) == Some(least) && (inner == tested || has_same_sign))
                    .then_some((inner, (least, greatest)))
            }
            _ => None,
        }
    }

    /// `op`, in steps that each halve the lanes. `None` unless the target has them all.
    pub(super) fn saturate_in_steps(&mut self, op: Op, mut value: Value, to: Type) -> Option<Value> {
        let from = self.ty(value).bits();
        let steps = (to.bits().ilog2()..from.ilog2()).rev().map(|log2| 1 << log2);
        let steps = steps.map(|bits| (if bits == to.bits() { op } else { Op::TruncSat }, bits));
        if !from.is_power_of_two() || to.bits() < 8 || !steps.clone().all(|(op, bits)| self.has_operation(op, 2 * bits))
        {
            return None;
        }
        for (op, bits) in steps {
            value = self.plain().cast(op, value, to.with_element(Type::int(bits)));
        }
        Some(value)
    }

    /// A truncation of several registers.
    pub(super) fn truncate_registers(&mut self, node: Value) -> Option<Value> {
        let wide = self.f.operand(node, 0);
        let from = self.ty(wide);
        let to = self.ty(node);
        let ValueLayout::Registers(part) = self.layout(from) else { return None };
        if !from.lanes().is_power_of_two() || from.lanes() <= part.lanes() || !matches!(to.bits(), 8 | 16 | 32) {
            return None;
        }
        let half = Type::int(from.bits() / 2);
        let register = half.vector(2 * part.lanes());
        if !self.is_legal(register) {
            return None;
        }
        let parts = self.parts(wide);
        let packs = !self.legality.shuffle_traits(register).unzips && self.has_operation(Op::TruncSat, from.bits());
        if packs && self.has_operation(Op::TruncSatUnsigned, 2 * to.bits()) {
            let cleared: Values = parts.into_iter().map(|part| self.and(part, low_mask(to.bits()))).collect();
            let cleared = self.bundle(from, &cleared);
            return self.saturate_in_steps(Op::TruncSatUnsigned, cleared, to);
        }
        let halves: Values = parts.into_iter().map(|part| self.cast(Op::Bitcast, part, register)).collect();
        let even = |pair: &[Value]| self.shuffle(pair[0], pair[1], (0..register.lanes()).map(|lane| Some(2 * lane)));
        let joined: Values = halves.chunks(2).map(even).collect();
        let joined = self.bundle(from.with_element(half), &joined);
        Some(self.cast(Op::Trunc, joined, to))
    }

    /// An extension to several registers, on a target that can only double the lanes: the registers share the first steps.
    pub(super) fn extend_registers(&mut self, node: Value) -> Option<Value> {
        let narrow = self.f.operand(node, 0);
        let to = self.ty(node);
        let ValueLayout::Registers(part) = self.layout(to) else { return None };
        let is_far = matches!(self.ty(narrow).bits(), 8 | 16) && to.bits() >= 4 * self.ty(narrow).bits();
        if !is_far || to.lanes() <= part.lanes() || self.legality.shuffle_traits(part).extends_far {
            return None;
        }
        let op = self.f.op(node);
        let halfway = self.cast(op, narrow, to.with_element(Type::int(to.bits() / 2)));
        Some(self.cast(op, halfway, to))
    }

    /// A load that is widened to several registers => a load for each, on a target that widens straight from memory.
    pub(super) fn split_widened_load(&mut self, node: Value) {
        let load = self.f.operand(node, 0);
        let from = self.ty(load);
        let to = self.ty(node);
        let ValueLayout::Registers(part) = self.layout(to) else { return };
        let is_private = self.f.op(load) == Op::Load
            && self.f.mem(load).is_simple()
            && self.f.has_one_use(load)
            && self.f.block(load) == self.f.block(node);
        let is_widened = matches!(from.bits(), 8 | 16 | 32) && from.bits() < to.bits();
        let piece = from.vector(part.lanes());
        let fills_registers = to.lanes().is_power_of_two() && to.lanes() > part.lanes();
        if !is_private || !is_widened || !fills_registers {
            return;
        }
        if !self.is_legal(piece) || !self.legality.shuffle_traits(part).extends_far {
            return;
        }
        self.move_before(load);
        let data = NodeData { ty: to.vector(part.lanes()), ..self.f.data(node) };
        let mut chunks = Values::new();
        for offset in (0..from.store_size()).step_by(piece.store_size() as usize) {
            let loaded = self.load(piece, self.f.operand(load, 0), offset.into(), self.f.mem(load));
            chunks.push(self.node(data, &[loaded]));
        }
        while chunks.len() > 1 {
            let lanes = 2 * self.ty(chunks[0]).lanes();
            chunks = chunks.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], (0..lanes).map(Some))).collect();
        }
        self.f.replace(node, chunks[0]);
        self.f.remove(load);
    }

    /// Gives another width to lanes that are all ones or zero.
    pub(super) fn resize_mask(&mut self, lanes: Value, to: Type) -> Value {
        let from = self.ty(lanes);
        let register = to.element().vector(self.layout(to).part_type(to).lanes());
        let packs = from.bits() > to.bits()
            && !self.f.is_constant(lanes)
            && self.is_legal(register)
            && !self.legality.shuffle_traits(register).unzips;
        let packed = if packs { self.saturate_in_steps(Op::TruncSat, lanes, to) } else { None };
        packed.unwrap_or_else(|| self.resize(Op::SExt, lanes, to))
    }
}
