//! Vectors of `i1`.
//!
//! Each mask is held as a vector of integers whose lanes are all ones or zero. Their width belongs to the value,
//! not to the type: a comparison gives that of its operands, and it changes only where a user needs another.

use graver_ir::{IntPred, Op, Type, Value};

use super::shuffle_indices;
use crate::layout::{ValueLayout, WORD_BITS, usual_mask};
use crate::rewriter::{Replacements, Rewriter, Values};

impl Rewriter<'_> {
    /// The width of the first of these masks that has one.
    pub fn mask_width(&self, masks: &[Value], ty: Type) -> u32 {
        let held = masks.iter().find(|&&mask| self.is_bundle(mask) && self.layout(self.ty(mask)) == ValueLayout::Mask);
        held.map_or(usual_mask(ty), |&mask| self.ty(self.f.operand(mask, 0))).bits()
    }

    /// A mask as lanes of this width.
    pub fn mask_lanes(&mut self, mask: Value, width: u32) -> Value {
        let ty = self.ty(mask).with_element(Type::int(width));
        if self.is_bundle(mask) && self.layout(self.ty(mask)) == ValueLayout::Mask {
            return self.resize_mask(self.f.operand(mask, 0), ty);
        }
        let lanes = (0..ty.lanes()).map(|lane| {
            let bit = self.lane(mask, lane);
            self.cast(Op::SExt, bit, ty.element())
        });
        let lanes: Vec<Value> = lanes.collect();
        if self.f.is_constant(mask) { self.f.vector_constant(&lanes) } else { self.build_vector(ty, &lanes) }
    }

    /// `trunc m` for some lanes of a mask, where `m` has lanes of this width. Lanes past the end are off.
    pub(super) fn mask_operand(&mut self, mask: Value, start: u32, length: u32, width: u32) -> Value {
        let own_width = if self.is_bundle(mask) { self.mask_width(&[mask], self.ty(mask)) } else { width };
        let lanes = self.mask_lanes(mask, own_width);
        let lanes = self.slice_or_zeros(lanes, start, length);
        let lanes = self.resize_mask(lanes, Type::int(width).vector(length));
        let operand = self.plain().cast(Op::Trunc, lanes, Type::I1.vector(length));
        self.state.settled.insert(operand);
        operand
    }

    /// The operations that work on a mask's lanes as they are.
    pub(super) fn rewrite_mask(&mut self, node: Value) -> Option<Value> {
        let op = self.f.op(node);
        let ty = self.ty(node);
        let operands = Values::from(self.f.operands(node));
        let first = *operands.first()?;
        let gives_mask = self.layout(ty) == ValueLayout::Mask;
        let width = self.mask_width(&operands, ty);
        let lanes = match op {
            Op::SExt | Op::ZExt if self.layout(self.ty(first)) == ValueLayout::Mask => {
                let lanes = self.mask_lanes(first, ty.bits());
                return Some(if op == Op::ZExt { self.and(lanes, 1) } else { lanes });
            }
            Op::Trunc if ty.bits() == 1 && ty.lanes() > 1 => {
                let bits = self.and(first, 1);
                return Some(self.icmp(IntPred::Eq, bits, 1));
            }
            _ if !gives_mask => return None,
            Op::And | Op::Or | Op::Xor => {
                let [left, right] = self.f.args(node).map(|mask| self.mask_lanes(mask, width));
                self.binary(op, left, right)
            }
            Op::Freeze => {
                // A lane that was poison may hold any bits.
                let lanes = self.mask_lanes(first, width);
                let frozen = self.op(op, &[lanes]);
                return Some(self.icmp(IntPred::Slt, frozen, 0));
            }
            Op::Select => {
                let [if_true, if_false] = [operands[1], operands[2]].map(|mask| self.mask_lanes(mask, width));
                self.select(first, if_true, if_false)
            }
            Op::Shuffle => {
                let [first, second] = self.f.args(node).map(|mask| self.mask_lanes(mask, width));
                self.shuffle(first, second, shuffle_indices(self.f, node).into_iter())
            }
            Op::InsertElement => {
                let lanes = self.mask_lanes(first, width);
                let lane = self.cast(Op::SExt, operands[1], Type::int(width));
                self.op(op, &[lanes, lane, operands[2]])
            }
            _ => return None,
        };
        Some(self.bundle(ty, &[lanes]))
    }

    /// The lanes of a mask as bits: words, and how many of their low bits count.
    pub fn mask_bits(&mut self, mask: Value) -> Vec<(Value, u32)> {
        let ty = self.ty(mask);
        if let Some(&word) = self.state.mask_words.get(&mask) {
            return vec![(self.f.operand(word, 0), ty.lanes())];
        }
        let width = self.mask_width(&[mask], ty);
        let held = ty.with_element(Type::int(width));
        let length = self.layout(held).part_type(held).lanes();
        let mut pieces = Vec::new();
        if let Some(bit) = self.const_word(mask) {
            let word = self.f.signed_constant(Type::I64, -(bit as i64));
            return (0..ty.lanes())
                .step_by(WORD_BITS as usize)
                .map(|start| (word, WORD_BITS.min(ty.lanes() - start)))
                .collect();
        }
        for start in (0..ty.lanes()).step_by(length as usize) {
            let count = length.min(ty.lanes() - start);
            if length > 1
                && let Some(word) = self.sign_bits(mask, start, length, width)
            {
                pieces.push((word, count));
                continue;
            }
            for lane in start..start + count {
                let bit = self.lane(mask, lane);
                pieces.push((self.cast(Op::ZExt, bit, Type::I64), 1));
            }
        }
        pieces
    }

    fn sign_bits(&mut self, mask: Value, start: u32, length: u32, width: u32) -> Option<Value> {
        let operand = self.mask_operand(mask, start, length, width);
        let bits = self.plain().cast(Op::Bitcast, operand, Type::int(length));
        let word = self.plain().resize(Op::ZExt, bits, Type::I64);
        self.state.settled.insert(bits);
        self.state.settled.insert(word);
        self.legality.can_select(self.f, word).then_some(word)
    }

    /// The mask whose lanes are the low bits of these words.
    pub fn mask_from_bits(&mut self, ty: Type, words: &[Value]) -> Value {
        let lanes = self.spread_bits(ty, words[0]).unwrap_or_else(|| {
            let tested = self.test_bits(ty, words);
            self.cast(Op::SExt, tested, usual_mask(ty))
        });
        let mask = self.bundle(ty, &[lanes]);
        if ty.lanes() <= WORD_BITS {
            // In a bundle, the word stays up to date if it is rewritten.
            let word = self.bundle(Type::I64.vector(1), &words[..1]);
            self.state.mask_words.insert(mask, word);
        }
        mask
    }

    /// The pattern for the lanes of a mask that a word holds, at the narrowest width that the target takes.
    fn spread_bits(&mut self, ty: Type, word: Value) -> Option<Value> {
        for width in [8, 16, 32, 64] {
            let held = ty.with_element(Type::int(width));
            if !self.is_legal(held) {
                continue;
            }
            let bits = self.plain().resize(Op::ZExt, word, Type::int(ty.lanes()));
            let mask = self.plain().cast(Op::Bitcast, bits, ty);
            let lanes = self.plain().cast(Op::SExt, mask, held);
            for piece in [bits, mask, lanes].into_iter().filter(|&piece| piece != word) {
                self.state.settled.insert(piece);
            }
            if self.legality.can_select(self.f, lanes) {
                return Some(lanes);
            }
        }
        None
    }

    /// A target's intrinsic takes and gives a mask as the low bits of a word, and a vector of one lane as that lane.
    pub fn pass_as_scalars(&mut self, node: Value) -> Replacements {
        let passed = |ty: Type| match ty {
            _ if !ty.is_vector() => ty,
            _ if ty.bits() == 1 && ty.lanes() <= WORD_BITS => Type::I64,
            _ if ty.lanes() == 1 => ty.element(),
            _ => ty,
        };
        if self.types_of(node).all(|ty| passed(ty) == ty) {
            return None;
        }
        let mut operands = Values::from(self.f.operands(node));
        for operand in &mut operands {
            let ty = self.ty(*operand);
            if passed(ty) != ty {
                *operand = if ty.bits() == 1 { self.words_of(*operand)[0] } else { self.parts(*operand)[0] };
            }
        }
        let types: Vec<Type> = self.f.results(node).map(|result| self.ty(result)).collect();
        let passed_types: Vec<Type> = types.iter().map(|&ty| passed(ty)).collect();
        let data = self.f.data(node);
        let call = self.plain().node_with_results(data, &operands, &passed_types);
        let mut results: Values = self.f.results(call).collect();
        for (result, ty) in results.iter_mut().zip(types).filter(|&(_, ty)| passed(ty) != ty) {
            *result = if ty.bits() == 1 { self.value_from_words(ty, &[*result]) } else { self.bundle(ty, &[*result]) };
        }
        Some(results)
    }

    /// Inline assembly takes and gives a mask as the integer that has its bits.
    pub fn pass_masks_to_assembly(&mut self, node: Value) -> Replacements {
        let passed = |ty: Type| {
            if ty.bits() == 1 && matches!(ty.lanes(), 8 | 16 | 32 | 64) { Type::int(ty.lanes()) } else { ty }
        };
        if self.types_of(node).all(|ty| passed(ty) == ty) {
            return None;
        }
        let recast =
            |this: &mut Self, value, ty| if this.ty(value) == ty { value } else { this.cast(Op::Bitcast, value, ty) };
        let mut operands = Values::from(self.f.operands(node));
        for operand in &mut operands {
            *operand = recast(self, *operand, passed(self.ty(*operand)));
        }
        let types: Vec<Type> = self.f.results(node).map(|result| passed(self.ty(result))).collect();
        let data = self.f.data(node);
        let call = self.plain().node_with_results(data, &operands, &types);
        let results = self.f.results(call).zip(self.f.results(node));
        Some(results.map(|(new, old)| recast(self, new, self.ty(old))).collect())
    }

    /// Gives each lane the piece of the integer that holds its bit, and tests that bit.
    fn test_bits(&mut self, ty: Type, words: &[Value]) -> Value {
        let wide = usual_mask(ty);
        let width = wide.bits();
        let pieces = (0..ty.lanes().div_ceil(width)).map(|piece| {
            let word = self.bit_field(words, piece * width, width)[0];
            self.cast(Op::Trunc, word, wide.element())
        });
        let mut pieces: Vec<Value> = pieces.collect();
        pieces.resize(ty.lanes() as usize, self.f.poison(wide.element()));
        let pieces = self.build_vector(wide, &pieces);
        let nothing = self.f.poison(wide);
        let spread = self.shuffle(pieces, nothing, (0..ty.lanes()).map(|lane| Some(lane / width)));
        let bits: Vec<Value> = (0..ty.lanes()).map(|lane| self.single_bit(wide.element(), lane % width)).collect();
        let bits = self.f.vector_constant(&bits);
        let tested = self.and(spread, bits);
        self.icmp(IntPred::Eq, tested, bits)
    }
}
