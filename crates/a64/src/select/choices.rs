//! `csel` and its kin.

use graver_codegen::{Class, MachineOperand, Representation, Tie, representation};
use graver_ir::{IntPred, Op, Type, Value, low_mask};

use super::{Lowering, ZERO, working_bits};
use crate::inst::Inst;
use crate::opcodes::*;

impl Lowering<'_, '_> {
    pub fn select(&mut self, node: Value) {
        let [condition, if_true, if_false] = self.f.args(node);
        let ty = self.f.ty(node);
        if ty == Type::I1 && self.is_comparison_at_hand(node) {
            let cond = self.condition(node);
            return self.set(node, cond);
        }
        let Representation { class, width } = representation(ty);
        if class == Class::General {
            return self.select_integer(node);
        }
        let [a, b] = [if_true, if_false].map(|arm| self.s.reg(arm));
        let cond = self.condition(condition);
        match width {
            4 => self.define(node, FCSEL | cond.field(), &[Some(a), Some(b)]),
            8 => self.define(node, FCSEL | precision(Type::F64) | cond.field(), &[Some(a), Some(b)]),
            _ => {
                let [a, b] = [a, b].map(|arm| MachineOperand::reg(arm).tied(Tie::Strong));
                let dst = self.s.def(node);
                self.plain(Inst::SelectByBranch(cond), &[MachineOperand::def(dst), a, b]);
            }
        }
    }

    /// The instruction that makes an arm from a simpler value on the way, and that value. `None` is zero.
    fn as_modified(&self, arm: Value, other: Value) -> Option<(u32, Option<Value>)> {
        let f = self.f;
        let bits = self.f.ty(arm).bits();
        // A narrow value that is inverted would get ones where `is_zero_from` promises zeros.
        let is_all_ones = |value: u64| bits >= 32 && value == low_mask(bits);
        match f.op(arm) {
            Op::Const => match f.const_bits(arm)? {
                0 => None,
                1 => Some((CSINC, None)),
                value if is_all_ones(value) => Some((CSINV, None)),
                value => (f.const_bits(other) == Some(value - 1)).then_some((CSINC, Some(other))),
            },
            Op::Add => {
                let (inner, addend) = self.sole_with_constant(arm, Op::Add)?;
                (addend == 1).then_some((CSINC, Some(inner)))
            }
            Op::Xor => {
                let (inner, mask) = self.sole_with_constant(arm, Op::Xor)?;
                is_all_ones(mask).then_some((CSINV, Some(inner)))
            }
            Op::Sub if self.s.is_sole(arm, Op::Sub) && f.is_zero(f.operand(arm, 0)) => {
                Some((CSNEG, Some(f.operand(arm, 1))))
            }
            _ => None,
        }
    }

    fn select_integer(&mut self, node: Value) {
        let [condition, if_true, if_false] = self.f.args(node);
        // The instruction can modify only its second source.
        let mut modified = self.as_modified(if_false, if_true);
        let mut is_swapped = false;
        if modified.is_none() {
            modified = self.as_modified(if_true, if_false);
            is_swapped = modified.is_some();
        }
        let (opcode, second) = modified.unwrap_or((CSEL, Some(if_false)));
        let first = if is_swapped { if_false } else { if_true };
        let kept = self.source(first);
        let other = if second == Some(first) { kept } else { second.map_or(ZERO, |value| self.source(value)) };
        let cond = self.condition(condition).inverse_if(is_swapped);
        self.define(node, opcode | size(self.f.ty(node).bits()) | cond.field(), &[kept, other]);
    }

    pub fn extreme(&mut self, node: Value) {
        let f = self.f;
        let [a, b] = self.f.args(node);
        let bits = working_bits(self.f.ty(node));
        let first_wins = match f.op(node) {
            Op::SMin => IntPred::Slt,
            Op::SMax => IntPred::Sgt,
            Op::UMin => IntPred::Ult,
            Op::UMax => IntPred::Ugt,
            _ => return self.s.refuse_node(),
        };
        if f.is_zero(b) && first_wins.is_signed() {
            let source = self.reg(a);
            let inverts = if first_wins == IntPred::Sgt { INVERTS } else { 0 };
            return self.define(node, AND | inverts | size(bits) | Shift::SignedRight.by(bits - 1), &[source, source]);
        }
        let sources = [self.source(a), self.source(b)];
        self.emit(CMP | size(bits), None, &sources);
        self.define(node, CSEL | size(bits) | Cond::of(first_wins).field(), &sources);
    }

    pub fn absolute(&mut self, node: Value) {
        let size = size(self.f.ty(node).bits());
        let source = self.reg(self.f.operand(node, 0));
        self.emit(CMP | size, None, &[source, ZERO]);
        self.define(node, CSNEG | size | Cond::GE.field(), &[source, source]);
    }
}
