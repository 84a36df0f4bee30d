//! Builds nodes, folding as it goes.
//!
//! Rules are written for the general case and leave it to these folds to drop the zero words of an extended operand,
//! a shift by nothing or a mask that changes no bit. An undefined operand counts as zero: it may be one lane of a
//! word whose other lanes matter.

use graver_ir::values::KnownBits;
use graver_ir::{
    Align, Block, Builder, Flags, FloatPred, IntPred, MemOperand, NodeData, Op, Position, Props, StackContents,
    StackShape, Type, Value, low_mask, sign_extend,
};
use smallvec::SmallVec;

use crate::rewriter::Rewriter;

/// How far [`Rewriter::possible_bits`] looks.
const MAX_DEPTH: u32 = 4;

/// A value, or a number that takes the type of the other operand.
pub(crate) trait IntoValue {
    fn into_value(self, rewriter: &mut Rewriter, ty: Type) -> Value;
}

impl IntoValue for Value {
    fn into_value(self, _: &mut Rewriter, _: Type) -> Value {
        self
    }
}

impl IntoValue for i32 {
    fn into_value(self, rewriter: &mut Rewriter, ty: Type) -> Value {
        rewriter.f.signed_constant(ty, self.into())
    }
}

impl IntoValue for u32 {
    fn into_value(self, rewriter: &mut Rewriter, ty: Type) -> Value {
        rewriter.f.constant(ty, self.into())
    }
}

impl IntoValue for u64 {
    fn into_value(self, rewriter: &mut Rewriter, ty: Type) -> Value {
        rewriter.f.constant(ty, self)
    }
}

impl IntoValue for u128 {
    fn into_value(self, rewriter: &mut Rewriter, ty: Type) -> Value {
        rewriter.f.wide_constant(ty, &[self as u64, (self >> 64) as u64])
    }
}

macro_rules! binary_methods {
    ($($name:ident $op:ident)*) => {$(
        pub fn $name(&mut self, left: Value, right: impl IntoValue) -> Value {
            self.binary(Op::$op, left, right)
        }
    )*};
}

impl Rewriter<'_> {
    /// A builder at the current position that folds nothing.
    pub fn plain(&mut self) -> Builder<'_> {
        Builder { f: self.f, position: self.position, loc: self.loc }
    }

    pub fn node(&mut self, data: NodeData, operands: &[Value]) -> Value {
        self.plain().node(data, operands)
    }

    /// An operation whose result has its first operand's type.
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        self.plain().op(op, operands)
    }

    pub fn constant(&mut self, ty: Type, number: impl IntoValue) -> Value {
        number.into_value(self, ty)
    }

    /// The constant whose low `count` bits are set.
    pub fn low_ones(&mut self, ty: Type, count: u32) -> Value {
        let words: SmallVec<[u64; 4]> = (0..count.div_ceil(64)).map(|word| low_mask(count - 64 * word)).collect();
        self.f.wide_constant(ty, &words)
    }

    /// The constant with just this bit set.
    pub fn single_bit(&mut self, ty: Type, bit: u32) -> Value {
        let words: SmallVec<[u64; 4]> = (0..=bit / 64).map(|word| u64::from(word == bit / 64) << (bit % 64)).collect();
        self.f.wide_constant(ty, &words)
    }

    binary_methods!(add Add sub Sub mul Mul and And or Or xor Xor shl Shl lshr LShr ashr AShr);

    pub fn not(&mut self, value: Value) -> Value {
        self.xor(value, -1)
    }

    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.constant(self.ty(value), 0);
        self.sub(zero, value)
    }

    /// All ones if the integer is negative, else zero.
    pub fn sign_fill(&mut self, value: Value) -> Value {
        self.ashr(value, self.ty(value).bits() - 1)
    }

    /// The bits of a constant integer, or of each lane of a splat, that is no wider than a word.
    pub fn const_word(&self, value: Value) -> Option<u64> {
        let ty = self.ty(value);
        if !ty.is_int() || ty.bits() > 64 {
            None
        } else if self.f.is_undef_or_poison(value) {
            Some(0)
        } else {
            self.f.const_bits(value)
        }
    }

    /// The bits that may be set in an integer no wider than a word.
    pub fn possible_bits(&self, value: Value) -> u64 {
        self.known_bits(value, MAX_DEPTH).possible()
    }

    /// The shared query can't be asked here: it looks through phis, and those that rules make still lack operands.
    fn known_bits(&self, value: Value, depth: u32) -> KnownBits {
        let bits = self.ty(value).bits();
        // A node that is left as it is keeps its undefined operand, which may then hold any bits.
        if let Some(constant) = self.const_word(value).filter(|_| !self.f.is_undef_or_poison(value)) {
            return KnownBits::exactly(bits, constant);
        }
        if depth == 0 || bits > 64 {
            return KnownBits::unknown(bits.min(64));
        }
        let operand = |index| self.known_bits(self.f.operand(value, index), depth - 1);
        match self.f.op(value) {
            op @ (Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr) => {
                KnownBits::of_binary(op, Flags::NONE, operand(0), operand(1))
            }
            op @ (Op::ZExt | Op::Trunc) => KnownBits::of_unary(op, Flags::NONE, operand(0), bits),
            Op::Select => operand(1).join(operand(2)),
            _ => KnownBits::unknown(bits),
        }
    }

    pub fn binary(&mut self, op: Op, left: Value, right: impl IntoValue) -> Value {
        let right = right.into_value(self, self.ty(left));
        let commutes = op.has(Props::COMMUTES);
        let (left, right) = if commutes && self.f.is_constant(left) { (right, left) } else { (left, right) };
        self.fold_binary(op, left, right).unwrap_or_else(|| self.op(op, &[left, right]))
    }

    fn fold_binary(&mut self, op: Op, left: Value, right: Value) -> Option<Value> {
        let ty = self.ty(left);
        let bits = ty.bits();
        let all = low_mask(ty.bits());
        let is_shift = matches!(op, Op::Shl | Op::LShr | Op::AShr);
        if is_shift && (self.f.is_zero(right) || self.f.is_zero(left)) {
            return Some(left);
        }
        let k = self.const_word(right)?;
        if is_shift && k >= bits.into() {
            return Some(self.f.poison(ty));
        }
        let number = match (op, self.const_word(left), k) {
            (Op::Add, Some(x), _) => x.wrapping_add(k),
            (Op::Sub, Some(x), _) => x.wrapping_sub(k),
            (Op::Mul, Some(x), _) => x.wrapping_mul(k),
            (Op::And, Some(x), _) => x & k,
            (Op::Or, Some(x), _) => x | k,
            (Op::Xor, Some(x), _) => x ^ k,
            (Op::Shl, Some(x), _) => x << k,
            (Op::LShr, Some(x), _) => x >> k,
            (Op::AShr, Some(x), _) => (sign_extend(x, bits) >> k) as u64,
            (Op::Add | Op::Sub | Op::Or | Op::Xor, _, 0) | (Op::Mul, _, 1) => return Some(left),
            (Op::Mul | Op::SMulHigh, _, 0) | (Op::UMulHigh, _, 0 | 1) => 0,
            (Op::Or, _, _) if k == all => all,
            (Op::And, _, _) => match self.possible_bits(left) {
                possible if possible & k == 0 => 0,
                possible if possible & !k == 0 => return Some(left),
                _ => return None,
            },
            (Op::AShr, _, _) if self.sign_source(left).is_some() => return Some(left),
            _ => return None,
        };
        Some(self.f.constant(ty, number))
    }

    /// The integer whose sign fills `value`.
    pub fn sign_source(&self, value: Value) -> Option<Value> {
        let top = u64::from(self.ty(value).bits() - 1);
        (self.f.op(value) == Op::AShr && self.const_word(self.f.operand(value, 1)) == Some(top))
            .then(|| self.f.operand(value, 0))
    }

    pub fn icmp(&mut self, pred: IntPred, left: Value, right: impl IntoValue) -> Value {
        let ty = self.ty(left);
        let right = right.into_value(self, ty);
        let is_swapped = self.f.is_constant(left);
        let (pred, left, right) = if is_swapped { (pred.swapped(), right, left) } else { (pred, left, right) };
        let answer = match (self.const_word(left), self.const_word(right), pred) {
            (Some(x), Some(y), _) => pred.holds(x, y, ty.bits()),
            (_, Some(0), IntPred::Ult | IntPred::Uge) => pred == IntPred::Uge,
            (_, Some(k), IntPred::Ugt | IntPred::Ule) if k == low_mask(ty.bits()) => pred == IntPred::Ule,
            _ if left == right => pred.accepts(std::cmp::Ordering::Equal),
            _ => return self.plain().icmp(pred, left, right),
        };
        self.f.constant(ty.with_element(Type::I1), answer.into())
    }

    pub fn fcmp(&mut self, pred: FloatPred, left: Value, right: Value) -> Value {
        self.plain().fcmp(pred, left, right)
    }

    pub fn select(&mut self, condition: Value, if_true: impl IntoValue, if_false: Value) -> Value {
        let if_true = if_true.into_value(self, self.ty(if_false));
        match self.const_word(condition) {
            Some(0) => if_false,
            None if if_true != if_false => self.plain().select(condition, if_true, if_false),
            _ => if_true,
        }
    }

    pub fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        let undoes_extension =
            op == Op::Trunc && matches!(self.f.op(value), Op::ZExt | Op::SExt) && !self.state.settled.contains(value);
        match (op, self.const_word(value)) {
            _ if from == to => value,
            (Op::Trunc | Op::ZExt, Some(bits)) => self.f.constant(to, bits),
            (Op::SExt, Some(bits)) => self.f.signed_constant(to, sign_extend(bits, from.bits())),
            (Op::Bitcast, _) if self.f.is_zero(value) => self.f.constant(to, 0),
            _ if undoes_extension && !to.is_vector() => self.resize(self.f.op(value), self.f.operand(value, 0), to),
            _ => self.plain().cast(op, value, to),
        }
    }

    /// Truncates an integer, extends it with `extend`, or leaves it, to give it the type `to`.
    pub fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        self.cast(if self.ty(value).bits() > to.bits() { Op::Trunc } else { extend }, value, to)
    }

    /// The same bits in another type of the same size.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        self.plain().reinterpret(value, to)
    }

    /// The bits of a value, as an integer with as many lanes.
    pub fn as_integer(&mut self, value: Value) -> Value {
        self.reinterpret(value, integer_like(self.ty(value)))
    }

    /// Loads from `offset` bytes into the access that `operand` describes.
    pub fn load(&mut self, ty: Type, base: Value, offset: u64, operand: MemOperand) -> Value {
        let address = self.plain().offset(base, offset as i64, Flags::NONE);
        self.plain().load(ty, address, operand.piece(offset))
    }

    pub fn store(&mut self, base: Value, offset: u64, value: Value, operand: MemOperand) {
        let address = self.plain().offset(base, offset as i64, Flags::NONE);
        self.plain().store(address, value, operand.piece(offset));
    }

    /// New stack memory for a `ty`, and the operand for accesses to it.
    pub fn temporary(&mut self, ty: Type) -> (Value, MemOperand) {
        let size = u64::from(ty.store_size()).next_power_of_two();
        let align = Align::new(size.min(16));
        let shape = StackShape { size, align, contents: StackContents::NoArray };
        (self.f.add_alloca(shape, self.loc), MemOperand::aligned(align))
    }

    /// The same, with `value` in it.
    pub fn in_temporary(&mut self, value: Value) -> (Value, MemOperand) {
        let (slot, plain) = self.temporary(self.ty(value));
        self.store(slot, 0, value, plain);
        (slot, plain)
    }

    /// Moves `node` and all after it to a new block, and goes on building at the end of the old one.
    pub fn split_before(&mut self, node: Value) -> Block {
        self.position = Position::End(self.f.block(node));
        self.f.split_block(node)
    }

    /// Jumps to a new block, and goes on building there.
    pub fn enter_new_block(&mut self) -> Block {
        let block = self.f.add_block();
        self.plain().jump(block);
        self.position = Position::End(block);
        block
    }
}

/// The integer type with the width and the lanes of `ty`.
pub(crate) fn integer_like(ty: Type) -> Type {
    ty.with_element(Type::int(ty.bits()))
}

pub(crate) fn extension(is_signed: bool) -> Op {
    if is_signed { Op::SExt } else { Op::ZExt }
}
