//! What rules ask of the graph's shape. A splat answers as its lane does, so each rule serves vectors too.

pub(super) use graver_ir::values::sign_bit;
use graver_ir::{Flags, IntPred, Op, Type, Value, low_mask, sign_extend};

use super::engine::{Combiner, Node};

impl Node {
    #[inline]
    pub fn bits(&self) -> u32 {
        self.ty.bits()
    }

    /// All ones. Only for types of at most 64 bits, which a successful [`Combiner::imm`] implies.
    #[inline]
    pub fn mask(&self) -> u64 {
        low_mask(self.bits())
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    /// The first result of `attempt`, given the two operands in each order.
    #[inline]
    pub fn either_way<T>(&self, attempt: impl FnMut(Value, Value) -> Option<T>) -> Option<T> {
        either_way((self.a, self.b), attempt)
    }
}

#[inline]
pub(super) fn either_way<T>((a, b): (Value, Value), mut attempt: impl FnMut(Value, Value) -> Option<T>) -> Option<T> {
    attempt(a, b).or_else(|| attempt(b, a))
}

/// The member of a pair that is not `known`, if one is.
#[inline]
pub(super) fn other_than(known: Value, pair: (Value, Value)) -> Option<Value> {
    either_way(pair, |first, second| (first == known).then_some(second))
}

/// A precondition: `require(holds)?` gives up on the rule unless it holds.
#[inline]
pub(super) fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

/// Whether the set bits are the lowest ones, with no gap.
#[inline]
pub(super) fn is_low_mask(bits: u64) -> bool {
    bits & bits.wrapping_add(1) == 0
}

/// Whether machines compute with integers of this width.
#[inline]
pub(super) fn is_usual_width(ty: Type) -> bool {
    matches!(ty.bits(), 1 | 8 | 16 | 32 | 64)
}

/// Whether `number` can be written in `bits` bits of two's complement.
#[inline]
pub(super) fn fits_signed(number: i128, bits: u32) -> bool {
    i128::from(sign_extend(number as u64, bits)) == number
}

impl Combiner<'_, '_> {
    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.f.op(value)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.f.ty(value)
    }

    #[inline]
    pub fn bits(&self, value: Value) -> u32 {
        self.f.ty(value).bits()
    }

    #[inline]
    pub fn has(&self, value: Value, flags: Flags) -> bool {
        self.f.flags(value).contains(flags)
    }

    /// Whether the instruction has one operand.
    #[inline]
    pub fn is_unary(&self, node: Value) -> bool {
        self.f.operands(node).len() == 1
    }

    /// Whether the value dies with its user, so that absorbing it saves an instruction.
    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        self.f.has_one_use(value)
    }

    /// A constant of at most 64 bits that may be folded into another.
    #[inline]
    pub fn imm(&self, value: Value) -> Option<u64> {
        self.f.const_bits(value)
    }

    #[inline]
    pub fn signed_imm(&self, value: Value) -> Option<i64> {
        self.f.const_signed(value)
    }

    /// A constant of any width and shape whose bits are all given: no address, and no lane left open.
    #[inline]
    pub fn is_number(&self, value: Value) -> bool {
        match self.op(value) {
            Op::Const => true,
            Op::ConstVector => self.f.operands(value).iter().all(|&lane| self.op(lane) == Op::Const),
            _ => false,
        }
    }

    /// The constant behind an opaque one, for rules that make no new constant of it; any other value as it is.
    #[inline]
    pub fn inspect(&self, value: Value) -> Value {
        if self.op(value) == Op::Opaque { self.f.operand(value, 0) } else { value }
    }

    /// A constant of any width whose value fits in 64 bits.
    #[inline]
    pub fn small(&self, value: Value) -> Option<u64> {
        let (&low, high) = self.f.const_words(value)?.split_first()?;
        high.iter().all(|&word| word == 0).then_some(low)
    }

    /// A constant that is a valid amount to shift its own type by.
    #[inline]
    pub fn amount(&self, value: Value) -> Option<u32> {
        self.small(value).filter(|&amount| amount < self.bits(value).into()).map(|amount| amount as u32)
    }

    /// `k`, of the constant `2^k` of any width.
    #[inline]
    pub fn log2(&self, value: Value) -> Option<u32> {
        let words = self.f.const_words(value)?;
        let index = words.iter().position(|&word| word != 0)?;
        let is_alone = words[index].is_power_of_two() && words[index + 1..].iter().all(|&word| word == 0);
        is_alone.then(|| 64 * index as u32 + words[index].trailing_zeros())
    }

    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        match self.imm(value) {
            Some(bits) => bits == 0,
            None => matches!(self.op(value), Op::Const | Op::Opaque) && self.inspect_small(value) == Some(0),
        }
    }

    #[cold]
    fn inspect_small(&self, value: Value) -> Option<u64> {
        self.small(self.inspect(value))
    }

    #[inline]
    pub fn is_one(&self, value: Value) -> bool {
        match self.imm(value) {
            Some(bits) => bits == 1,
            None => matches!(self.op(value), Op::Const | Op::Opaque) && self.inspect_small(value) == Some(1),
        }
    }

    #[inline]
    pub fn is_all_ones(&self, value: Value) -> bool {
        self.f.const_words(self.inspect(value)).is_some_and(|words| match *words {
            [word] => word == low_mask(self.bits(value)),
            _ => words.iter().map(|word| word.count_ones()).sum::<u32>() == self.bits(value),
        })
    }

    #[inline]
    pub fn unary(&self, op: Op, value: Value) -> Option<Value> {
        (self.op(value) == op).then(|| self.f.operand(value, 0))
    }

    #[inline]
    pub fn binary(&self, op: Op, value: Value) -> Option<(Value, Value)> {
        require(self.op(value) == op)?;
        self.f.operands(value).first_chunk::<2>().map(|&pair| pair.into())
    }

    /// `x op C`.
    #[inline]
    pub fn with_imm(&self, op: Op, value: Value) -> Option<(Value, u64)> {
        let (x, constant) = self.binary(op, value)?;
        Some((x, self.imm(constant)?))
    }

    /// `x op C`, for a constant of any width and shape.
    #[inline]
    pub fn with_number(&self, op: Op, value: Value) -> Option<(Value, Value)> {
        self.binary(op, value).filter(|&(_, constant)| self.is_number(constant))
    }

    /// A shift by a valid constant amount.
    #[inline]
    pub fn shift(&self, op: Op, value: Value) -> Option<(Value, u32)> {
        let (x, amount) = self.binary(op, value)?;
        Some((x, self.amount(amount)?))
    }

    /// `0 - x`.
    #[inline]
    pub fn negated(&self, value: Value) -> Option<Value> {
        self.binary(Op::Sub, value).filter(|&(zero, _)| self.is_zero(zero)).map(|(_, x)| x)
    }

    /// `x ^ -1`.
    #[inline]
    pub fn inverted(&self, value: Value) -> Option<Value> {
        self.binary(Op::Xor, value).filter(|&(_, ones)| self.is_all_ones(ones)).map(|(x, _)| x)
    }

    /// `zext x` or `sext x`.
    #[inline]
    pub fn extension(&self, value: Value) -> Option<(Op, Value)> {
        matches!(self.op(value), Op::ZExt | Op::SExt).then(|| (self.op(value), self.f.operand(value, 0)))
    }

    /// An extension of an `i1`.
    #[inline]
    pub fn extended_bool(&self, value: Value) -> Option<(Op, Value)> {
        self.extension(value).filter(|&(_, x)| self.bits(x) == 1)
    }

    /// `x`, if `value` is its sign extension, however that is written.
    #[inline]
    pub fn sign_extended(&self, value: Value) -> Option<Value> {
        self.extension(value).filter(|&(op, _)| op == Op::SExt || self.has(value, Flags::NNEG)).map(|(_, x)| x)
    }

    #[inline]
    pub fn comparison(&self, value: Value) -> Option<(IntPred, Value, Value)> {
        self.binary(Op::ICmp, value).map(|(a, b)| (self.f.int_pred(value), a, b))
    }

    /// `x`, and whether `value` says that it is negative or that it is not.
    pub fn sign_test(&self, value: Value) -> Option<(Value, bool)> {
        match self.comparison(value)? {
            (IntPred::Slt, x, zero) if self.is_zero(zero) && self.ty(x).is_int() => Some((x, true)),
            (IntPred::Sgt, x, ones) if self.is_all_ones(ones) && self.ty(x).is_int() => Some((x, false)),
            _ => None,
        }
    }

    #[inline]
    pub fn selection(&self, value: Value) -> Option<(Value, Value, Value)> {
        (self.op(value) == Op::Select).then(|| self.f.args::<3>(value).into())
    }

    /// Whether arithmetic may move from type `from` to `to`: never from a width that machines have to an odd one.
    pub fn is_good_width(&self, from: Type, to: Type) -> bool {
        is_usual_width(to) || !is_usual_width(from) && to.bits() <= from.bits()
    }
}
