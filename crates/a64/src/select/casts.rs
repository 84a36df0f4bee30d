//! Changes of width and of register file, most of which need no instruction.

use graver_codegen::{Class, MachineOperand, Remat, Tie, UpperBits, VReg, representation};
use graver_ir::{Flags, Op, Type, Value};

use super::{Lowering, SourceReg, ZERO, working_bits};
use crate::inst::Inst;
use crate::opcodes::*;

impl Lowering<'_, '_> {
    /// Whether the register of an integer is zero from this bit up.
    pub fn is_zero_from(&self, value: Value, bit: u32) -> bool {
        let f = self.f;
        self.s.is_register_zero_from(value, bit, |value| {
            let sources = match f.op(value) {
                Op::Phi | Op::Trunc | Op::And | Op::Or | Op::Xor => f.operands(value),
                Op::Select => &f.operands(value)[1..],
                _ => &[],
            };
            UpperBits { cleared_from: self.cleared_from(value), sources }
        })
    }

    /// From which bit up the instruction for `value` clears its register. This must agree with what is selected.
    fn cleared_from(&self, value: Value) -> u32 {
        let f = self.f;
        let ty = f.ty(value);
        match f.op(value) {
            Op::Const | Op::Load | Op::LoadPair | Op::ZExt | Op::ICmp | Op::FCmp => ty.bits(),
            Op::Ctlz | Op::Cttz | Op::Ctpop => ty.bits(),
            Op::Result if f.op(f.definer(value)) == Op::LoadPair => ty.bits(),
            Op::ExtractElement | Op::Bitcast if super::vector::owns(f, value) => ty.bits(),
            Op::And if f.const_bits(f.operand(value, 1)).is_some() => ty.bits(),
            Op::LShr if self.count(value).is_some() => ty.bits(),
            // It shares the register of its operand, whose upper bits are promised to be zero.
            Op::Trunc if f.flags(value).contains(Flags::NUW) && f.ty(f.operand(value, 0)) == Type::I64 => ty.bits(),
            Op::Add | Op::Sub | Op::Mul | Op::UDiv | Op::SDiv | Op::URem | Op::SRem => working_bits(ty),
            Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::Fshl | Op::Fshr => working_bits(ty),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs | Op::Select | Op::Bswap => working_bits(ty),
            Op::SExt | Op::FpToSi | Op::FpToUi => working_bits(ty),
            _ => 64,
        }
    }

    /// A register that holds the value, extended to `bits`.
    pub fn widen(&mut self, value: Value, bits: u32, is_signed: bool) -> VReg {
        let own = self.f.ty(value).bits();
        if own >= bits || self.is_zero_from(value, own - u32::from(is_signed)) && own > u32::from(is_signed) {
            return self.s.reg(value);
        }
        if let Some(constant) = self.f.const_signed(value) {
            return self.s.make(Remat::Bits(constant as u64 & graver_ir::low_mask(bits)), Type::I64);
        }
        let wide = self.s.temp(Type::I64);
        self.extend_into(wide, value, bits, is_signed);
        wide
    }

    fn extend_into(&mut self, dst: VReg, value: Value, bits: u32, is_signed: bool) {
        let own = self.f.ty(value).bits();
        if own == 1 && self.is_comparison_at_hand(value) {
            let cond = self.condition(value).inverse();
            return self.emit(if is_signed { CSINV | size(bits) } else { CSINC } | cond.field(), dst, &[ZERO, ZERO]);
        }
        if own > 1 && is_signed && self.s.can_fold_load(value) {
            return self.load_through(LoadStore::signed_load(own, bits), dst, value);
        }
        let (source, from) = self.field_of(value);
        let source = self.reg(source);
        match (is_signed, from + own) {
            (false, 32) if from == 0 => self.emit(ORR, dst, &[ZERO, source]),
            (false, end) => self.emit(extracting(UBFM, end.next_multiple_of(32), from, own), dst, &[source]),
            (true, end) => self.emit(extracting(SBFM, bits.max(end.next_multiple_of(32)), from, own), dst, &[source]),
        }
    }

    /// Another value that holds a narrow one, and from which bit up.
    fn field_of(&self, value: Value) -> (Value, u32) {
        if self.s.is_sole(value, Op::Trunc)
            && let Some((wide, count)) = self.sole_shift(self.f.operand(value, 0), Op::LShr)
            && count + self.f.ty(value).bits() <= self.f.ty(wide).bits().min(32)
        {
            return (wide, count);
        }
        (value, 0)
    }

    pub fn extension(&mut self, node: Value) {
        let source = self.f.operand(node, 0);
        let is_signed = self.f.op(node) == Op::SExt;
        let own = self.f.ty(source).bits();
        let bits = working_bits(self.f.ty(node));
        let is_free = !is_signed || own > 1;
        if is_free && self.is_zero_from(source, own - u32::from(is_signed)) {
            return self.s.alias(node, source);
        }
        if is_signed && let Some((inner, count)) = self.sole_shift(source, Op::AShr) {
            let inner = self.reg(inner);
            return self.define(node, extracting(SBFM, bits, count, own - count), &[inner]);
        }
        let dst = self.s.def(node);
        self.extend_into(dst, source, bits, is_signed);
    }

    pub fn bitcast(&mut self, node: Value) {
        let source = self.f.operand(node, 0);
        let ty = self.f.ty(node);
        match [self.f.ty(source), ty].map(|ty| representation(ty).class) {
            [Class::General, Class::Vector] => self.define_plainly(node, to_vector(ty.total_bits())),
            [Class::Vector, Class::General] => self.define_plainly(node, from_vector(ty.total_bits())),
            [from, to] if from == to => self.s.alias(node, source),
            _ => self.s.refuse_node(),
        }
    }

    /// An undefined phi may read differently each time, so freezing one takes a real copy.
    pub fn freeze(&mut self, node: Value) {
        let source = self.f.operand(node, 0);
        if self.f.is_undef_or_poison(source) {
            let zero = self.s.make(Remat::Bits(0), self.f.ty(node));
            return self.s.rename(node, zero);
        }
        if self.s.remat(source).is_some() {
            return self.s.alias(node, source);
        }
        let source = self.reg(source);
        self.define_as_copy(node, source);
    }

    pub fn define_as_copy(&mut self, node: Value, source: SourceReg) {
        let dst = self.s.def(node);
        let source = source.expect("a register");
        self.plain(Inst::Copy, &[MachineOperand::def(dst), MachineOperand::reg(source).tied(Tie::Strong)]);
    }

    pub fn opaque(&mut self, node: Value) {
        let source = self.f.operand(node, 0);
        let Some(remat) = self.s.remat(source) else { return self.s.alias(node, source) };
        let dst = self.s.def(node);
        self.s.body.vregs[dst].remat = Some(remat);
        self.s.materialize(dst);
    }
}
