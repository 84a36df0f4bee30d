//! Logic, shifts and bit fields.

use graver_codegen::VReg;
use graver_ir::{Op, Type, Value, low_mask};

use super::{Lowering, ZERO, working_bits};
use crate::immediates;
use crate::opcodes::*;

/// Where a run of ones starts, and its length.
fn as_run(mask: u64) -> Option<(u32, u32)> {
    let start = mask.trailing_zeros();
    let width = mask.count_ones();
    (mask != 0 && mask >> start == low_mask(width)).then_some((start, width))
}

/// `width` bits of `value`, moved from one place to another, with zeros around them. One place is the bottom.
#[derive(Clone, Copy)]
struct BitField {
    value: Value,
    from: u32,
    to: u32,
    width: u32,
}

impl BitField {
    fn moved_by(self, opcode: u32, bits: u32) -> u32 {
        if self.to == 0 {
            extracting(opcode, bits, self.from, self.width)
        } else {
            depositing(opcode, bits, self.to, self.width)
        }
    }
}

impl Lowering<'_, '_> {
    /// An `And`, `Or` or `Xor` as it stands.
    pub fn logical(&mut self, node: Value) {
        let f = self.f;
        let dst = self.s.def(node);
        let [a, b] = self.f.args(node);
        let bits = f.ty(node).bits();
        if bits == 1 && self.is_comparison_at_hand(node) {
            let cond = self.condition(node);
            return self.set(node, cond);
        }
        if bits >= 32 && f.op(node) == Op::Xor && f.const_signed(b) == Some(-1) {
            let (value, shift, count) = self.shifted(a, true);
            let value = self.reg(value);
            return self.emit(ORR | INVERTS | size(bits) | shift.by(count), dst, &[ZERO, value]);
        }
        let opcode = match f.op(node) {
            Op::And => AND,
            Op::Or => ORR,
            Op::Xor => EOR,
            _ => return self.s.refuse_node(),
        };
        self.combine(opcode, Some(dst), [a, b]);
    }

    /// Any logical instruction. On a narrow type it sets no upper bit that neither operand's register has set.
    pub fn combine(&mut self, opcode: u32, dst: Option<VReg>, [a, b]: [Value; 2]) {
        let f = self.f;
        let ty = self.f.ty(a);
        let opcode = opcode | size(ty.bits());
        if let Some(pattern) = f.const_bits(b).and_then(|mask| immediates::logical(mask, working_bits(ty))) {
            let source = self.source(a);
            return self.emit(with_pattern(opcode) | pattern, dst, &[source]);
        }
        let may_invert = ty.bits() >= 32 || opcode == AND;
        let fold = |value: Value| {
            let inverted =
                self.sole_with_constant(value, Op::Xor).filter(|&(_, mask)| may_invert && mask == low_mask(ty.bits()));
            let (value, shift, count) = self.shifted(inverted.map_or(value, |(inner, _)| inner), true);
            (value, shift.by(count) | if inverted.is_some() { INVERTS } else { 0 })
        };
        let (first, (second, how)) = match fold(b) {
            (_, 0) if !f.is_constant(b) => (b, fold(a)),
            folded => (a, folded),
        };
        let sources = [self.source(first), self.source(second)];
        self.emit(opcode | how, dst, &sources);
    }

    /// A value as a bit field of another. The nodes between the two have no other users.
    fn as_field(&self, value: Value) -> Option<BitField> {
        let f = self.f;
        let bits = self.f.ty(value).bits();
        let inner = *f.operands(value).first()?;
        match f.op(value) {
            Op::And => {
                let (to, width) = as_run(f.const_bits(f.operand(value, 1))?)?;
                if to > 0 {
                    let (value, _) = self.sole_shift(inner, Op::Shl).filter(|&(_, count)| count == to)?;
                    return Some(BitField { value, from: 0, to, width });
                }
                let wide = if self.s.is_sole(inner, Op::Trunc) { f.operand(inner, 0) } else { inner };
                let shift = self.sole_shift(wide, Op::LShr).or_else(|| self.sole_shift(wide, Op::AShr));
                let (value, from) =
                    shift.filter(|&(_, count)| count + width <= f.ty(wide).bits()).unwrap_or((inner, 0));
                Some(BitField { value, from, to, width })
            }
            Op::Shl => {
                let to = self.count(value)?;
                let (value, width) = match self.as_sole_field(inner) {
                    Some(BitField { value, from: 0, to: 0, width }) => (value, width),
                    _ => (inner, bits),
                };
                Some(BitField { value, from: 0, to, width: width.min(bits - to) })
            }
            Op::LShr => self.count(value).map(|from| BitField { value: inner, from, to: 0, width: bits - from }),
            Op::ZExt if f.ty(inner) != Type::I1 => {
                Some(BitField { value: inner, from: 0, to: 0, width: f.ty(inner).bits() })
            }
            _ => None,
        }
    }

    fn as_sole_field(&self, value: Value) -> Option<BitField> {
        let op = self.f.op(value);
        let may_be_field = matches!(op, Op::And | Op::Shl | Op::LShr | Op::ZExt);
        if may_be_field && self.s.is_sole(value, op) { self.as_field(value) } else { None }
    }

    fn define_field(&mut self, node: Value, field: BitField) {
        let bits = (field.from.max(field.to) + field.width).next_multiple_of(32);
        let source = self.reg(field.value);
        self.define(node, field.moved_by(UBFM, bits), &[source]);
    }

    pub fn and(&mut self, node: Value) {
        match self.as_field(node).filter(|field| field.from != field.to) {
            Some(field) => self.define_field(node, field),
            None => self.logical(node),
        }
    }

    pub fn or(&mut self, node: Value) {
        let [a, b] = self.f.args(node);
        let bits = self.f.ty(node).bits();
        for (rest, inserted) in [(a, b), (b, a)] {
            if bits >= 32
                && let Some((old, kept)) = self.sole_with_constant(rest, Op::And)
                && let Some(field) = self.as_sole_field(inserted)
                && as_run(!kept & low_mask(bits)) == Some((field.to, field.width))
                && field.from + field.width <= bits
            {
                let dst = self.s.def(node);
                let old = self.s.consumed(old);
                let source = self.s.reg(field.value);
                return self.emit_in_place(field.moved_by(BFM, bits), dst, old, &[source]);
            }
        }
        self.logical(node);
    }

    pub fn shift(&mut self, node: Value) {
        let f = self.f;
        let op = self.f.op(node);
        let [value, count] = self.f.args(node);
        let own = f.ty(node).bits();
        let bits = working_bits(f.ty(node));
        let Some(count) = self.count(node) else {
            let (shift, source) = match op {
                Op::Shl => (Shift::Left, self.s.reg(value)),
                Op::LShr => (Shift::Right, self.widen(value, bits, false)),
                Op::AShr => (Shift::SignedRight, self.widen(value, bits, true)),
                _ => return self.s.refuse_node(),
            };
            let count = self.reg(self.bare_count(count, bits));
            return self.define(node, shift.by_register() | size(bits), &[Some(source), count]);
        };
        let opcode = if op == Op::AShr { SBFM } else { UBFM };
        let (word, value) = if op == Op::Shl {
            match self.extended(value).filter(|part| part.is_signed) {
                Some(part) => (depositing(SBFM, bits, count, part.bits.min(bits - count)), part.value),
                None => return self.define_field(node, self.as_field(node).expect("a constant shift")),
            }
        } else {
            match self.sole_shift(value, Op::Shl) {
                Some((inner, left)) if left <= count => (extracting(opcode, bits, count - left, own - count), inner),
                Some((inner, left)) => (depositing(opcode, bits, left - count, own - left), inner),
                None => {
                    match self.extended(value).filter(|part| count < part.bits && part.is_signed == (op == Op::AShr)) {
                        Some(part) => (extracting(opcode, bits, count, part.bits - count), part.value),
                        None => (extracting(opcode, bits, count, own - count), value),
                    }
                }
            }
        };
        let source = self.reg(value);
        self.define(node, word, &[source]);
    }

    /// A count without the masks and extensions that the instruction makes needless.
    fn bare_count(&self, mut count: Value, bits: u32) -> Value {
        let f = self.f;
        let needed = u64::from(bits - 1);
        loop {
            match f.op(count) {
                Op::ZExt if f.ty(f.operand(count, 0)) != Type::I1 => {}
                Op::And if f.const_bits(f.operand(count, 1)).is_some_and(|mask| mask & needed == needed) => {}
                _ => return count,
            }
            if self.s.is_needed(count) || !self.s.is_in_own_loop(count) {
                return count;
            }
            count = f.operand(count, 0);
        }
    }

    pub fn funnel_shift(&mut self, node: Value) {
        let [high, low, count] = self.f.args(node);
        let ty = self.f.ty(node);
        let is_left = self.f.op(node) == Op::Fshl;
        let bits = ty.bits();
        if let Some(count) = self.f.const_bits(count).map(|count| count as u32 % bits) {
            let low = if is_left && count == 0 { high } else { low };
            let sources = [self.source(high), self.source(low)];
            return self.define(node, extr(bits, if is_left { (bits - count) % bits } else { count }), &sources);
        }
        let source = self.source(high);
        let mut count = self.reg(self.bare_count(count, bits));
        if is_left {
            count = Some(self.compute(SUB, ty, &[ZERO, count]));
        }
        self.define(node, Shift::Rotate.by_register() | size(bits), &[source, count]);
    }

    pub fn rearrange_bits(&mut self, node: Value) {
        let value = self.f.operand(node, 0);
        let ty = self.f.ty(node);
        let source = self.source(value);
        let size = size(ty.bits());
        let (word, source) = match (self.f.op(node), ty.bits()) {
            (Op::Bswap, 16) => (REV16, source),
            (Op::Bswap, 32) => (REV, source),
            (Op::Bswap, 64) => (REV64, source),
            (Op::BitReverse, _) => (RBIT | size, source),
            (Op::Ctlz, _) => (CLZ | size, source),
            (Op::Cttz, _) => (CLZ | size, Some(self.compute(RBIT | size, ty, &[source]))),
            (Op::Ctpop, bits) => {
                let mut count = source;
                for word in [to_vector(bits), CNT, ADDV] {
                    count = Some(self.compute(word, Type::F64, &[count]));
                }
                (from_vector(32), count)
            }
            _ => return self.s.refuse_node(),
        };
        self.define(node, word, &[source]);
    }
}
