//! Promotion: does integer arithmetic in a wider type, for odd widths and for narrow ones that the target lacks it in.

use graver_ir::{Flags, NodeData, Op, Type, Value};

use crate::build::extension;
use crate::layout::ValueLayout;
use crate::rewriter::Rewriter;

impl Rewriter<'_> {
    fn wider_type(&self, op: Op, ty: Type) -> Option<Type> {
        let element = match (self.layout(ty.element()), ty.bits()) {
            (_, 1) if ty.is_vector() => Type::I8,
            (_, 8) if ty.is_vector() && matches!(op, Op::Mul | Op::Shl | Op::LShr | Op::AShr) => Type::I16,
            (_, 16) if ty.is_vector() && matches!(op, Op::Shl | Op::LShr | Op::AShr) => Type::I32,
            _ if ty.is_vector() => return None,
            (_, ..32) => Type::I32,
            (ValueLayout::Promoted(wider), _) => wider,
            _ => return None,
        };
        Some(ty.with_element(element))
    }

    /// Extends an integer with arbitrary bits.
    fn any_extend(&mut self, value: Value, to: Type) -> Value {
        let is_promoted = matches!(self.layout(self.ty(value)), ValueLayout::Promoted(_));
        let value = if is_promoted { self.parts(value)[0] } else { value };
        self.cast(Op::ZExt, value, to)
    }

    pub(super) fn widen(&mut self, node: Value) -> Option<Value> {
        let op = self.f.op(node);
        let ty = self.ty(node);
        let left = self.f.operand(node, 0);
        let right = *self.f.operands(node).last()?;
        let narrow = self.ty(if op == Op::Select { right } else { left });
        if !narrow.is_int() {
            return None;
        }
        let wide = self.wider_type(op, narrow)?;
        let spare = wide.bits() - narrow.bits();
        let result = match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => {
                let [left, right] = [left, right].map(|value| self.any_extend(value, wide));
                self.binary(op, left, right)
            }
            Op::Select => {
                let [if_true, if_false] = [self.f.operand(node, 1), right].map(|value| self.any_extend(value, wide));
                self.select(left, if_true, if_false)
            }
            Op::Shl | Op::LShr | Op::AShr => {
                let value = match op {
                    Op::Shl => self.any_extend(left, wide),
                    _ => self.cast(extension(op == Op::AShr), left, wide),
                };
                let amount = self.cast(Op::ZExt, right, wide);
                self.binary(op, value, amount)
            }
            Op::UDiv | Op::URem | Op::UMin | Op::UMax | Op::SDiv | Op::SRem | Op::SMin | Op::SMax => {
                let extend = extension(matches!(op, Op::SDiv | Op::SRem | Op::SMin | Op::SMax));
                let [left, right] = [left, right].map(|value| self.cast(extend, value, wide));
                self.binary(op, left, right)
            }
            Op::ICmp => {
                let pred = self.f.int_pred(node);
                let [left, right] = [left, right].map(|value| self.cast(extension(pred.is_signed()), value, wide));
                return Some(self.icmp(pred, left, right));
            }
            Op::Abs | Op::Ctpop | Op::Ctlz => {
                let value = self.cast(extension(op == Op::Abs), left, wide);
                let result = self.node(NodeData { ty: wide, ..self.f.data(node) }, &[value]);
                self.sub(result, if op == Op::Ctlz { spare } else { 0 })
            }
            Op::Cttz => {
                let value = self.any_extend(left, wide);
                let stop = self.single_bit(wide, narrow.bits());
                let value = if self.f.flags(node).contains(Flags::EDGE_POISON) { value } else { self.or(value, stop) };
                self.node(NodeData::new(op, wide).with_flags(Flags::EDGE_POISON), &[value])
            }
            Op::Bswap | Op::BitReverse => {
                let value = self.any_extend(left, wide);
                let reversed = self.op(op, &[value]);
                self.lshr(reversed, spare)
            }
            _ => return None,
        };
        Some(self.cast(Op::Trunc, result, ty))
    }
}
