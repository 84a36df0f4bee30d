//! Demanded bits: a user that looks at only some bits of an operand may take any value that agrees on those.
//!
//! No value is changed in place. A shared operand can only be bypassed; one that dies with its user is built anew.

use graver_ir::{Op, Props, Value, low_mask};
use smallvec::SmallVec;

use super::engine::{Combiner, Node};
use super::patterns::{require, sign_bit};

const MAX_DEPTH: u32 = 4;

/// The bits from which a carry can reach `demanded`.
fn and_below(demanded: u64) -> u64 {
    low_mask(64 - demanded.leading_zeros())
}

/// A mask, shift or truncation drops bits, so whatever only served to compute those goes.
pub(super) fn drop_unseen_bits(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.bits(n.a) <= 64 && (n.op == Op::Trunc || c.op(n.b) == Op::Const))?;
    c.with_simpler_operand(n.value, n.mask(), MAX_DEPTH)
}

impl Combiner<'_, '_> {
    /// A simpler value that has the `demanded` bits of `value`.
    pub fn simpler_in(&mut self, value: Value, demanded: u64, depth: u32) -> Option<Value> {
        let op = self.op(value);
        require(op.has(Props::BINARY) || matches!(op, Op::Trunc | Op::ZExt | Op::SExt | Op::Select))?;
        let known = self.known_bits(value);
        require(demanded != known.mask())?;
        if demanded & !(known.zeros | known.ones) == 0 {
            return Some(self.constant(self.ty(value), known.ones & demanded));
        }
        if let Some(operand) = self.bypass(value, demanded) {
            return Some(operand);
        }
        require(depth > 0 && self.has_one_use(value))?;
        let x = self.f.operand(value, 0);
        match self.shift(Op::AShr, value) {
            // No copy of the sign is demanded.
            Some((_, by)) if demanded <= low_mask(known.bits - by) => Some(self.make(Op::LShr, x, by)),
            _ if op == Op::SExt && demanded >> self.bits(x) == 0 => Some(self.cast(Op::ZExt, x, self.ty(value))),
            _ => self.with_simpler_operand(value, demanded, depth - 1),
        }
    }

    /// An operand, or an operand's operand, that passes through `value` unchanged in the `demanded` bits.
    fn bypass(&mut self, value: Value, demanded: u64) -> Option<Value> {
        let op = self.op(value);
        match op {
            Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub => {
                let [a, b] = self.f.args(value);
                let mut passes = |x: Value, other: Value| {
                    let kept = self.known_bits(x);
                    let other = self.known_bits(other);
                    let changed = match op {
                        Op::And => demanded & kept.possible() & !other.ones,
                        Op::Or => demanded & other.possible() & !kept.ones,
                        Op::Xor => demanded & other.possible(),
                        _ => and_below(demanded) & other.possible(),
                    };
                    (changed == 0).then_some(x)
                };
                passes(a, b).or_else(|| if op == Op::Sub { None } else { passes(b, a) })
            }
            Op::AShr => {
                let (inner, by) = self.shift(op, value)?;
                let bits = self.bits(value);
                if demanded == sign_bit(bits) {
                    return Some(inner);
                }
                let (x, left) = self.shift(Op::Shl, inner)?;
                (left == by && demanded <= low_mask(bits - by)).then_some(x)
            }
            Op::ZExt | Op::SExt => {
                let narrow = self.f.operand(value, 0);
                let wide = self.unary(Op::Trunc, narrow).filter(|&wide| self.ty(wide) == self.ty(value))?;
                (demanded >> self.bits(narrow) == 0).then_some(wide)
            }
            _ => None,
        }
    }

    /// `value` again, if one of its operands can be simpler. Its flags, which spoke of the old operand, are dropped.
    fn with_simpler_operand(&mut self, value: Value, demanded: u64, depth: u32) -> Option<Value> {
        for index in 0..self.f.operands(value).len() {
            let operand = self.f.operand(value, index);
            if !self.f.is_constant(operand)
                && let Some(needed) = self.demanded_of_operand(value, index, demanded)
                && let Some(simpler) = self.simpler_in(operand, needed & low_mask(self.bits(operand)), depth)
            {
                let mut operands = SmallVec::<[Value; 3]>::from_slice(self.f.operands(value));
                operands[index] = simpler;
                return Some(self.remake(value, &operands));
            }
        }
        None
    }

    fn demanded_of_operand(&mut self, value: Value, index: usize, demanded: u64) -> Option<u64> {
        let op = self.op(value);
        let bits = self.bits(self.f.operand(value, index));
        Some(match op {
            Op::And => demanded & !self.known_bits(self.f.operand(value, 1 - index)).zeros,
            Op::Or => demanded & !self.known_bits(self.f.operand(value, 1 - index)).ones,
            Op::Xor | Op::ZExt => demanded,
            Op::Trunc if bits <= 64 => demanded,
            Op::Select if index > 0 => demanded,
            Op::SExt => demanded | sign_bit(bits),
            Op::Add | Op::Sub | Op::Mul => and_below(demanded),
            Op::Shl if index == 0 => self.shift(op, value).map_or(and_below(demanded), |(_, by)| demanded >> by),
            Op::LShr | Op::AShr => {
                let (_, by) = self.shift(op, value)?;
                let sign = if op == Op::AShr { sign_bit(bits) } else { 0 };
                demanded << by | sign
            }
            _ => return None,
        })
    }
}
