//! Masked loads and stores, gathers and scatters. A lane that is off is never touched.

use graver_ir::{IntPred, Op, Position, Type, Value};

use crate::layout::WORD_BITS;
use crate::memory::has_addressable_lanes;
use crate::rewriter::{Outcome, Rewriter, Values, one};

impl Rewriter<'_> {
    pub(super) fn rewrite_masked_access(&mut self, node: Value) -> Outcome {
        let (op, operand, [address, second, third]) = (self.f.op(node), self.f.mem(node), self.f.args(node));
        let is_load = matches!(op, Op::MaskedLoad | Op::Gather);
        let (mask, data) = if is_load { (second, third) } else { (third, second) };
        let (ty, is_contiguous) = (self.ty(data), !self.ty(address).is_vector());
        if is_contiguous && !has_addressable_lanes(ty) {
            return None;
        }
        match self.known(mask) {
            Some(1) if op == Op::MaskedLoad => one(self.load(ty, address, 0, operand)),
            Some(1) if op == Op::MaskedStore => {
                self.store(address, 0, data, operand);
                Some(Values::new())
            }
            Some(0) => Some(is_load.then_some(data).into_iter().collect()),
            _ => {
                let chunks = if ty.bits() > 1 { self.in_chunks(node) } else { None };
                chunks.or_else(|| Some(self.branch_on_each_lane(node, mask, data)))
            }
        }
    }

    fn branch_on_each_lane(&mut self, node: Value, mask: Value, data: Value) -> Values {
        let (address, operand, ty) = (self.f.operand(node, 0), self.f.mem(node), self.ty(data));
        let is_load = self.ty(node) != Type::VOID;
        let rest = self.split_before(node);
        let words = self.words_of(mask);
        let mut loaded = Vec::new();
        for lane in 0..ty.lanes() {
            let bit = self.and(words[(lane / WORD_BITS) as usize], 1u64 << (lane % WORD_BITS));
            let is_on = if self.f.is_constant(mask) { self.lane(mask, lane) } else { self.icmp(IntPred::Ne, bit, 0) };
            let access = |rewriter: &mut Self| {
                let (base, offset) = match rewriter.ty(address).is_vector() {
                    true => (rewriter.lane(address, lane), 0),
                    false => (address, u64::from(lane * ty.bits() / 8)),
                };
                if is_load {
                    return Some(rewriter.load(ty.element(), base, offset, operand));
                }
                let element = rewriter.lane(data, lane);
                rewriter.store(base, offset, element, operand);
                None
            };
            let if_off = is_load.then(|| self.lane(data, lane));
            loaded.extend(match self.known(is_on) {
                Some(0) => if_off,
                Some(_) => access(self),
                None => {
                    let (on, join) = (self.f.add_block(), self.f.add_block());
                    self.plain().branch(is_on, on, join);
                    self.position = Position::End(on);
                    let if_on = access(self);
                    self.plain().jump(join);
                    self.position = Position::End(join);
                    if_off.zip(if_on).map(|(if_off, if_on)| self.f.add_phi(join, ty.element(), &[if_off, if_on]))
                }
            });
        }
        self.plain().jump(rest);
        self.move_before(node);
        is_load.then(|| self.build_vector(ty, &loaded)).into_iter().collect()
    }
}
