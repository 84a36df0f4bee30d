//! Operations in terms of others. The formulas hold for integers of any width and for vectors, legal or not.

mod conversions;
mod division;
mod floats;
mod format;
mod halves;
mod integers;
mod library;
mod widen;
mod x87;

use graver_ir::{NodeData, Op, Value};

use crate::rewriter::{Replacements, Rewriter, Values, one};

impl Rewriter<'_> {
    /// A rule builds nothing unless it applies, or nothing that has an effect.
    pub fn expand(&mut self, node: Value) -> Replacements {
        let op = self.f.op(node);
        let ty = self.ty(node);
        let input = self.ty(*self.f.operands(node).first()?);
        match op {
            Op::PtrAdd | Op::PtrMask | Op::AddrSpaceCast => one(self.expand_address(node)),
            Op::ICmp if input.is_ptr() => {
                let [left, right] = self.f.args(node).map(|pointer| self.as_integer(pointer));
                one(self.icmp(self.f.int_pred(node), left, right))
            }
            Op::Select | Op::Freeze if !ty.is_int() => {
                let mut operands: Values = self.f.operands(node).into();
                let first = usize::from(op == Op::Select);
                for operand in &mut operands[first..] {
                    *operand = self.as_integer(*operand);
                }
                let chosen = self.node(NodeData::new(op, self.ty(operands[first])), &operands);
                one(self.reinterpret(chosen, ty))
            }
            Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat => self.expand_conversion(node).and_then(one),
            Op::SiToFp | Op::UiToFp | Op::FpExt | Op::FpTrunc => self.expand_conversion(node).and_then(one),
            _ if input.is_float() => self.expand_float(node).or_else(|| self.call_library(node)),
            _ => self.widen(node).and_then(one).or_else(|| self.expand_integer(node)),
        }
    }

    fn expand_address(&mut self, node: Value) -> Value {
        let base = self.as_integer(self.f.operand(node, 0));
        let address = match self.f.op(node) {
            Op::PtrAdd => {
                let index = self.f.operand(node, 1);
                let scale = self.f.scale(node);
                let offset =
                    if scale.is_power_of_two() { self.shl(index, scale.ilog2()) } else { self.mul(index, scale) };
                self.add(base, offset)
            }
            Op::PtrMask => self.and(base, self.f.operand(node, 1)),
            Op::AddrSpaceCast => base,
            _ => unreachable!("not an operation on an address"),
        };
        self.reinterpret(address, self.ty(node))
    }
}
