//! A value of any type as a string of bits, in words: the common form behind bitcasts and packed memory.

use graver_ir::{Op, Type, Value};
use smallvec::smallvec;

use crate::layout::{ValueLayout, WORD_BITS};
use crate::rewriter::{Replacements, Rewriter, Values, one};

/// Collects pieces of any width up to a word, end to end.
#[derive(Default)]
struct Packer {
    words: Values,
    bits: u32,
}

impl Packer {
    /// Appends the low `bits` bits of a word.
    fn push(&mut self, rewriter: &mut Rewriter, piece: Value, bits: u32) {
        let piece = rewriter.extend_in_register(Op::ZExt, piece, bits);
        let used = self.bits % WORD_BITS;
        match self.words.last_mut() {
            Some(last) if used != 0 => {
                let shifted = rewriter.shl(piece, used);
                *last = rewriter.or(*last, shifted);
                if used + bits > WORD_BITS {
                    self.words.push(rewriter.lshr(piece, WORD_BITS - used));
                }
            }
            _ => self.words.push(piece),
        }
        self.bits += bits;
    }

    fn extend(&mut self, rewriter: &mut Rewriter, words: &[Value], bits: u32) {
        for (&word, start) in words.iter().zip((0..bits).step_by(WORD_BITS as usize)) {
            self.push(rewriter, word, (bits - start).min(WORD_BITS));
        }
    }
}

impl Rewriter<'_> {
    pub fn split_bitcast(&mut self, node: Value) -> Replacements {
        let value = self.f.operand(node, 0);
        let to = self.ty(node);
        let from = self.ty(value);
        if from == to {
            return one(value);
        }
        if self.has_legal_types(node) {
            return one(self.through_memory(value, to));
        }
        let from_part = self.layout(from).part_type(from);
        let to_part = self.layout(to).part_type(to);
        let in_registers = |ty: Type, part: Type| part.is_vector() && ty.bits() > 1;
        if in_registers(from, from_part) && in_registers(to, to_part) && from_part.total_bits() == to_part.total_bits()
        {
            let parts: Values = self.parts(value).into_iter().map(|part| self.reinterpret(part, to_part)).collect();
            return one(self.bundle(to, &parts));
        }
        let words = self.words_of(value);
        one(self.value_from_words(to, &words))
    }

    fn through_memory(&mut self, value: Value, to: Type) -> Value {
        let (slot, operand) = self.temporary(to);
        self.store(slot, 0, value, operand);
        self.load(to, slot, 0, operand)
    }

    /// The bits of a value, low word first. Those past its size are arbitrary.
    pub fn words_of(&mut self, value: Value) -> Values {
        let ty = self.ty(value);
        let mut packer = Packer::default();
        match self.layout(ty) {
            ValueLayout::Legal | ValueLayout::Unsupported => return self.words_of_register(value),
            ValueLayout::Words(_) => return self.parts(value),
            ValueLayout::Promoted(_) => {
                let wider = self.parts(value)[0];
                return self.words_of(wider);
            }
            ValueLayout::Mask => {
                for (word, bits) in self.mask_bits(value) {
                    packer.push(self, word, bits);
                }
            }
            ValueLayout::Registers(_) | ValueLayout::Scalars => {
                for mut part in self.parts(value) {
                    let size = self.ty(part).total_bits();
                    let left = ty.total_bits() - packer.bits;
                    if left < size {
                        // Spare lanes may be poison, which would spread over their word.
                        part = self.op(Op::Freeze, &[part]);
                    }
                    let words = self.words_of(part);
                    packer.extend(self, &words, size.min(left));
                }
            }
        }
        packer.words
    }

    fn words_of_register(&mut self, value: Value) -> Values {
        let ty = self.ty(value);
        let bits = ty.total_bits();
        let count = ty.total_bits().div_ceil(WORD_BITS);
        if bits <= WORD_BITS {
            let integer = self.reinterpret(value, Type::int(bits));
            return smallvec![self.cast(Op::ZExt, integer, Type::I64)];
        }
        if bits.is_multiple_of(WORD_BITS) && self.is_legal(Type::I64.vector(count)) {
            let vector = self.reinterpret(value, Type::I64.vector(count));
            return (0..count).map(|lane| self.lane(vector, lane)).collect();
        }
        let (slot, operand) = self.temporary(ty);
        self.store(slot, 0, value, operand);
        self.load_words(slot, ty.store_size(), operand)
    }

    /// The value with these bits. Further words are ignored.
    pub fn value_from_words(&mut self, ty: Type, words: &[Value]) -> Value {
        let layout = self.layout(ty);
        let (part, count) = layout.parts(ty);
        let parts: Values = match layout {
            ValueLayout::Legal | ValueLayout::Unsupported => return self.register_from_words(ty, words),
            ValueLayout::Mask => return self.mask_from_bits(ty, words),
            ValueLayout::Words(_) => words[..count as usize].into(),
            ValueLayout::Promoted(_) => smallvec![self.value_from_words(part, words)],
            ValueLayout::Registers(_) | ValueLayout::Scalars => (0..count)
                .map(|index| {
                    let words = self.bit_field(words, index * part.total_bits(), part.total_bits());
                    self.value_from_words(part, &words)
                })
                .collect(),
        };
        self.bundle(ty, &parts)
    }

    fn register_from_words(&mut self, ty: Type, words: &[Value]) -> Value {
        let bits = ty.total_bits();
        let count = ty.total_bits().div_ceil(WORD_BITS);
        let integer = if bits <= WORD_BITS {
            self.cast(Op::Trunc, words[0], Type::int(bits))
        } else if bits.is_multiple_of(WORD_BITS) && self.is_legal(Type::I64.vector(count)) {
            self.build_vector(Type::I64.vector(count), &words[..count as usize])
        } else {
            let (slot, operand) = self.temporary(ty);
            self.store_words(slot, words, ty.store_size(), operand);
            return self.load(ty, slot, 0, operand);
        };
        self.reinterpret(integer, ty)
    }

    /// The words that hold `bits` bits from `start` on, and then arbitrary ones.
    pub fn bit_field(&mut self, words: &[Value], start: u32, bits: u32) -> Values {
        let zero = self.constant(Type::I64, 0);
        let skipped = start / WORD_BITS;
        let shift = start % WORD_BITS;
        let word = |index: u32| words.get((skipped + index) as usize).copied().unwrap_or(zero);
        let field = (0..bits.div_ceil(WORD_BITS)).map(|index| {
            let low = self.lshr(word(index), shift);
            if shift == 0 || shift + bits <= WORD_BITS * (index + 1) {
                return low;
            }
            let high = self.shl(word(index + 1), WORD_BITS - shift);
            self.or(low, high)
        });
        field.collect()
    }
}
