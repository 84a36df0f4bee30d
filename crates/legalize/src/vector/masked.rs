//! Masked loads and stores, gathers and scatters. A lane that is off is never touched.

use graver_ir::{Block, IntPred, Op, Position, Type, Value, low_mask};
use smallvec::smallvec;

use crate::layout::WORD_BITS;
use crate::memory::has_addressable_lanes;
use crate::rewriter::{Replacements, Rewriter, Values, one};

/// Neighbouring lanes often agree, which from this many on is worth two more tests.
const MIN_SHORTCUT_LANES: u32 = 4;

impl Rewriter<'_> {
    pub(super) fn rewrite_masked_access(&mut self, node: Value) -> Replacements {
        let op = self.f.op(node);
        let operand = self.f.mem(node);
        let [address, second, third] = self.f.args(node);
        let is_load = matches!(op, Op::MaskedLoad | Op::Gather);
        let (mask, data) = if is_load { (second, third) } else { (third, second) };
        let ty = self.ty(data);
        let is_contiguous = !self.ty(address).is_vector();
        if is_contiguous && !has_addressable_lanes(ty) {
            return None;
        }
        match self.const_word(mask) {
            Some(1) if op == Op::MaskedLoad => one(self.load(ty, address, 0, operand)),
            Some(1) if op == Op::MaskedStore => {
                self.store(address, 0, data, operand);
                Some(Values::new())
            }
            Some(0) if is_load => one(data),
            Some(0) => Some(Values::new()),
            _ => {
                let chunks = if ty.bits() > 1 { self.in_chunks(node) } else { None };
                chunks.or_else(|| Some(self.branch_on_each_lane(node, mask, data)))
            }
        }
    }

    /// Goes on to `rest` at once if no lane of a store is on, and after a plain store if all are. `bits` is the mask.
    fn take_shortcuts(&mut self, store: Value, bits: Value, data: Value, rest: Block) {
        let all = low_mask(self.ty(data).lanes());
        let bits = self.and(bits, all);
        let is_empty = self.icmp(IntPred::Eq, bits, 0);
        let some = self.f.add_block();
        self.plain().branch(is_empty, rest, some);
        self.position = Position::End(some);
        if self.f.op(store) == Op::MaskedStore {
            let is_full = self.icmp(IntPred::Eq, bits, all);
            let [full, mixed] = [(); 2].map(|()| self.f.add_block());
            self.plain().branch(is_full, full, mixed);
            self.position = Position::End(full);
            self.store(self.f.operand(store, 0), 0, data, self.f.mem(store));
            self.plain().jump(rest);
            self.position = Position::End(mixed);
        }
    }

    fn branch_on_each_lane(&mut self, node: Value, mask: Value, data: Value) -> Values {
        let address = self.f.operand(node, 0);
        let operand = self.f.mem(node);
        let ty = self.ty(data);
        let is_load = self.ty(node) != Type::VOID;
        let rest = self.split_before(node);
        let words = self.words_of(mask);
        if !is_load && !self.f.is_constant(mask) && (MIN_SHORTCUT_LANES..=WORD_BITS).contains(&ty.lanes()) {
            self.take_shortcuts(node, words[0], data, rest);
        }
        let mut loaded = Vec::new();
        for lane in 0..ty.lanes() {
            let bit = self.and(words[(lane / WORD_BITS) as usize], 1u64 << (lane % WORD_BITS));
            let is_on = if self.f.is_constant(mask) { self.lane(mask, lane) } else { self.icmp(IntPred::Ne, bit, 0) };
            let access = |rewriter: &mut Self| {
                let (base, offset) = if rewriter.ty(address).is_vector() {
                    (rewriter.lane(address, lane), 0)
                } else {
                    (address, u64::from(lane * ty.bits() / 8))
                };
                if is_load {
                    return Some(rewriter.load(ty.element(), base, offset, operand));
                }
                let element = rewriter.lane(data, lane);
                rewriter.store(base, offset, element, operand);
                None
            };
            let if_off = if is_load { Some(self.lane(data, lane)) } else { None };
            loaded.extend(match self.const_word(is_on) {
                Some(0) => if_off,
                Some(_) => access(self),
                None => {
                    let on = self.f.add_block();
                    let join = self.f.add_block();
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
        if is_load { smallvec![self.build_vector(ty, &loaded)] } else { Values::new() }
    }
}
