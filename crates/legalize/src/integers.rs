//! Integers of illegal widths: casts of any, and arithmetic on those that are held in words.
//!
//! Arithmetic on an odd integer needs no rules here: `expand` extends its operands and truncates its result.

use graver_ir::{Flags, IntPred, NodeData, Op, Type, Value};
use smallvec::smallvec;

use crate::layout::{ValueLayout, WORD_BITS};
use crate::rewriter::{Replacements, Rewriter, Values, one};

impl Rewriter<'_> {
    pub fn rewrite_integer(&mut self, node: Value) -> Replacements {
        let op = self.f.op(node);
        let ty = self.ty(node);
        if self.has_legal_types(node) {
            return None;
        }
        let first = self.f.operand(node, 0);
        one(match op {
            Op::And | Op::Or | Op::Xor | Op::Select | Op::Freeze => self.partwise(node),
            Op::Trunc => {
                let words = self.words_of(first);
                self.value_from_words(ty, &words)
            }
            Op::ZExt | Op::SExt => self.extend_parts(op, first, ty),
            _ if matches!(self.layout(self.ty(first)), ValueLayout::Words(_)) => self.word_arithmetic(node)?,
            _ => return None,
        })
    }

    fn extend_parts(&mut self, extend: Op, value: Value, to: Type) -> Value {
        let bits = self.ty(value).bits();
        if to.bits() <= WORD_BITS {
            let register = self.parts(value)[0];
            let wider = self.layout(to).part_type(to);
            let extended = if register == value {
                self.cast(extend, value, wider)
            } else {
                let register = self.cast(Op::ZExt, register, wider);
                self.extend_in_register(extend, register, bits)
            };
            return self.bundle(to, &[extended]);
        }
        let mut words =
            if bits <= WORD_BITS { smallvec![self.cast(extend, value, Type::I64)] } else { self.words_of(value) };
        let last = words.len() - 1;
        if bits > WORD_BITS {
            words[last] = self.extend_in_register(extend, words[last], bits - WORD_BITS * last as u32);
        }
        let fill = if extend == Op::SExt { self.sign_fill(words[last]) } else { self.constant(Type::I64, 0) };
        words.resize(to.bits().div_ceil(WORD_BITS) as usize, fill);
        self.value_from_words(to, &words)
    }

    /// Replaces all but the low `bits` bits by zeros or by copies of the sign.
    pub fn extend_in_register(&mut self, extend: Op, value: Value, bits: u32) -> Value {
        let ty = self.ty(value);
        if extend == Op::ZExt {
            let mask = self.low_ones(ty, bits);
            return self.and(value, mask);
        }
        let raised = self.shl(value, ty.bits() - bits);
        self.ashr(raised, ty.bits() - bits)
    }

    fn word_arithmetic(&mut self, node: Value) -> Option<Value> {
        let op = self.f.op(node);
        let ty = self.ty(node);
        let last = *self.f.operands(node).last()?;
        let mut left = self.parts(self.f.operand(node, 0));
        let right = self.parts(last);
        let words = match op {
            Op::Add | Op::Sub => self.add_words(op, &left, &right),
            Op::Mul => self.multiply_words(&left, &right),
            Op::Shl | Op::LShr | Op::AShr => self.shift_words(op, left, right[0]),
            Op::ICmp => return Some(self.compare_words(self.f.int_pred(node), &left, &right)),
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem => self.divide_single_words(op, &left, &right)?,
            Op::Bswap | Op::BitReverse => left.iter().rev().map(|&word| self.op(op, &[word])).collect(),
            Op::Ctpop | Op::Ctlz | Op::Cttz => {
                if op == Op::Cttz {
                    left.reverse();
                }
                let count = self.count_in_words(op, &left);
                return Some(self.cast(Op::ZExt, count, ty));
            }
            _ => return None,
        };
        Some(self.bundle(ty, &words))
    }

    /// `left op right`, and the carry or the borrow as a word.
    fn add_with_carry(&mut self, op: Op, left: Value, right: Value) -> (Value, Value) {
        let result = self.binary(op, left, right);
        let carry = match op {
            Op::Add => self.icmp(IntPred::Ult, result, left),
            _ => self.icmp(IntPred::Ult, left, right),
        };
        (result, self.cast(Op::ZExt, carry, Type::I64))
    }

    fn add_words(&mut self, op: Op, left: &[Value], right: &[Value]) -> Values {
        let mut carry = self.constant(Type::I64, 0);
        let mut words = Values::new();
        for (&left, &right) in left.iter().zip(right) {
            let (partial, first_carry) = self.add_with_carry(op, left, right);
            let (word, second_carry) = self.add_with_carry(op, partial, carry);
            carry = self.or(first_carry, second_carry);
            words.push(word);
        }
        words
    }

    /// Long multiplication. A word's product plus two words never overflows two words.
    fn multiply_words(&mut self, left: &[Value], right: &[Value]) -> Values {
        if let (&[a, a_high], &[b, b_high]) = (left, right)
            && self.is_sign_of(a_high, a)
            && self.is_sign_of(b_high, b)
        {
            return smallvec![self.mul(a, b), self.binary(Op::SMulHigh, a, b)];
        }
        let zero = self.constant(Type::I64, 0);
        let mut product: Values = smallvec![zero; left.len()];
        for (row, &a) in left.iter().enumerate().filter(|&(_, &a)| a != zero) {
            let mut carry = zero;
            for (total, &b) in product[row..].iter_mut().zip(right) {
                let low = self.mul(a, b);
                let high = self.binary(Op::UMulHigh, a, b);
                let (partial, first_carry) = self.add_with_carry(Op::Add, low, *total);
                let high = self.add(high, first_carry);
                let (sum, second_carry) = self.add_with_carry(Op::Add, partial, carry);
                *total = sum;
                carry = self.add(high, second_carry);
            }
        }
        product
    }

    fn is_sign_of(&self, high: Value, low: Value) -> bool {
        self.sign_source(high) == Some(low)
            || self.const_word(low).is_some_and(|low| self.const_word(high) == Some((low as i64 >> 63) as u64))
    }

    /// Shifts by the bits within a word, and then by whole words, once for each further bit of the amount.
    fn shift_words(&mut self, op: Op, mut words: Values, amount: Value) -> Values {
        let count = words.len();
        let is_left = op == Op::Shl;
        let fill = if op == Op::AShr { self.sign_fill(words[count - 1]) } else { self.constant(Type::I64, 0) };
        // From here on, bits move towards the first word.
        if is_left {
            words.reverse();
        }
        let bits = self.and(amount, WORD_BITS - 1);
        for index in 0..count {
            let word = words[index];
            let next = words.get(index + 1).copied().unwrap_or(fill);
            words[index] = match self.const_word(bits) {
                Some(0) => word,
                _ if index + 1 == count => self.binary(op, word, bits),
                _ if self.f.is_zero(next) => self.binary(if is_left { Op::Shl } else { Op::LShr }, word, bits),
                _ if is_left => self.op(Op::Fshl, &[word, next, bits]),
                _ => self.op(Op::Fshr, &[next, word, bits]),
            };
        }
        for distance in (0..count.next_power_of_two().ilog2()).map(|log| 1 << log) {
            let bit = self.and(amount, WORD_BITS * distance as u32);
            let moves = self.icmp(IntPred::Ne, bit, 0);
            for index in 0..count {
                words[index] = self.select(moves, words.get(index + distance).copied().unwrap_or(fill), words[index]);
            }
        }
        if is_left {
            words.reverse();
        }
        words
    }

    fn compare_words(&mut self, pred: IntPred, left: &[Value], right: &[Value]) -> Value {
        if pred.is_equality() {
            let mut differences = self.constant(Type::I64, 0);
            for (&left, &right) in left.iter().zip(right) {
                let difference = self.xor(left, right);
                differences = self.or(differences, difference);
            }
            return self.icmp(pred, differences, 0);
        }
        let mut holds = self.icmp(pred.to_unsigned(), left[0], right[0]);
        for index in 1..left.len() {
            let pred = if index + 1 == left.len() { pred } else { pred.to_unsigned() };
            let left = left[index];
            let right = right[index];
            let on_tie = pred.accepts(std::cmp::Ordering::Equal);
            holds = if self.const_word(holds) == Some(on_tie.into()) {
                self.icmp(pred, left, right)
            } else {
                let is_tie = self.icmp(IntPred::Eq, left, right);
                let decides = self.icmp(pred, left, right);
                self.select(is_tie, holds, decides)
            };
        }
        holds
    }

    /// Divides operands that each fit in one word.
    fn divide_single_words(&mut self, op: Op, left: &[Value], right: &[Value]) -> Option<Values> {
        if !left[1..].iter().chain(&right[1..]).all(|&word| self.f.is_zero(word)) {
            return None;
        }
        let mut words = Values::from(left);
        words[0] = self.op(if matches!(op, Op::UDiv | Op::SDiv) { Op::UDiv } else { Op::URem }, &[left[0], right[0]]);
        Some(words)
    }

    /// For leading or trailing zeros, the word where counting starts comes last.
    fn count_in_words(&mut self, op: Op, words: &[Value]) -> Value {
        let mut total = self.op(op, &[words[0]]);
        for &word in &words[1..] {
            total = if op == Op::Ctpop {
                let count = self.op(op, &[word]);
                self.add(total, count)
            } else {
                let count = self.node(NodeData::new(op, Type::I64).with_flags(Flags::EDGE_POISON), &[word]);
                let is_zero = self.icmp(IntPred::Eq, word, 0);
                let beyond = self.add(total, WORD_BITS);
                self.select(is_zero, beyond, count)
            };
        }
        total
    }
}
