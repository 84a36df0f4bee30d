//! How rules make instructions. Each goes in front of the node being rewritten, and takes its source location.

use graver_ir::{Flags, FloatPred, Function, IntPred, NodeData, Op, Type, Value};

use super::engine::Combiner;

/// A value, or a number that becomes a constant of the type that is needed.
pub(super) trait Operand {
    fn of_type(self, f: &mut Function, ty: Type) -> Value;
}

impl Operand for Value {
    fn of_type(self, _: &mut Function, _: Type) -> Value {
        self
    }
}

impl Operand for u64 {
    fn of_type(self, f: &mut Function, ty: Type) -> Value {
        f.constant(ty, self)
    }
}

impl Operand for u32 {
    fn of_type(self, f: &mut Function, ty: Type) -> Value {
        f.constant(ty, self.into())
    }
}

/// Sign-extended; a literal is one of these.
impl Operand for i32 {
    fn of_type(self, f: &mut Function, ty: Type) -> Value {
        f.signed_constant(ty, self.into())
    }
}

impl Combiner<'_, '_> {
    pub fn constant(&mut self, ty: Type, number: impl Operand) -> Value {
        number.of_type(self.f, ty)
    }

    pub fn truth(&mut self, ty: Type, holds: bool) -> Value {
        self.f.constant(ty, holds.into())
    }

    /// A pure instruction with one result or, if its operands are constants, that result.
    pub fn build(&mut self, data: NodeData, operands: &[Value]) -> Value {
        self.evaluate(data, operands).unwrap_or_else(|| self.f.before(self.anchor).node(data, operands))
    }

    pub fn make(&mut self, op: Op, left: Value, right: impl Operand) -> Value {
        self.make_with(op, Flags::NONE, left, right)
    }

    pub fn make_with(&mut self, op: Op, flags: Flags, left: Value, right: impl Operand) -> Value {
        let ty = self.ty(left);
        let right = self.constant(ty, right);
        self.build(NodeData::new(op, ty).with_flags(flags), &[left, right])
    }

    /// An operation whose result has its first operand's type.
    pub fn apply(&mut self, op: Op, flags: Flags, operands: &[Value]) -> Value {
        self.build(NodeData::new(op, self.ty(operands[0])).with_flags(flags), operands)
    }

    pub fn subtract_from(&mut self, left: impl Operand, right: Value) -> Value {
        let left = self.constant(self.ty(right), left);
        self.make(Op::Sub, left, right)
    }

    pub fn negate(&mut self, value: Value) -> Value {
        self.subtract_from(0, value)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.inverted(value).unwrap_or_else(|| self.make(Op::Xor, value, -1))
    }

    pub fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        self.build(NodeData::new(op, to), &[value])
    }

    /// Truncates an integer, extends it with `extend`, or leaves it, to give it the type `to`.
    pub fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        match self.bits(value).cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.cast(extend, value, to),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cast(Op::Trunc, value, to),
        }
    }

    pub fn icmp(&mut self, pred: IntPred, left: Value, right: impl Operand) -> Value {
        let right = self.constant(self.ty(left), right);
        self.build(NodeData::icmp(pred, self.ty(left)), &[left, right])
    }

    pub fn fcmp(&mut self, pred: FloatPred, flags: Flags, left: Value, right: Value) -> Value {
        self.build(NodeData::fcmp(pred, self.ty(left)).with_flags(flags), &[left, right])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: impl Operand) -> Value {
        let if_false = self.constant(self.ty(if_true), if_false);
        self.build(NodeData::new(Op::Select, self.ty(if_true)), &[condition, if_true, if_false])
    }

    /// `base + index * scale`.
    pub fn ptr_add(&mut self, flags: Flags, base: Value, index: impl Operand, scale: u64) -> Value {
        let index = self.constant(self.ty(base).with_element(Type::I64), index);
        self.build(NodeData::ptr_add(self.ty(base), scale).with_flags(flags), &[base, index])
    }

    /// An instruction like `model`, on other operands and without its flags.
    pub fn remake(&mut self, model: Value, operands: &[Value]) -> Value {
        self.build(self.f.data(model).with_flags(Flags::NONE), operands)
    }

    /// Runs `build` with new instructions going in front of `anchor`.
    pub fn in_front_of<T>(&mut self, anchor: Value, build: impl FnOnce(&mut Self) -> T) -> T {
        let own = std::mem::replace(&mut self.anchor, anchor);
        let built = build(self);
        self.anchor = own;
        built
    }
}
