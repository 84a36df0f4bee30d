//! An affine expression: a sum of multiples of values, in the wrapping arithmetic of whatever type it is computed in.

use graver_ir::{Builder, Flags, Function, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

/// How many nodes one sum looks through.
const MAX_STEPS: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct LinearTerm {
    pub value: Value,
    pub factor: i64,
}

#[derive(Clone, PartialEq, Eq, Default, Debug)]
pub struct Linear {
    pub constant: i64,
    /// By rising value, and none with a factor of zero. A value may be wider than the sum; a narrower one is signed.
    pub terms: SmallVec<[LinearTerm; 3]>,
}

impl Linear {
    /// Takes a scalar of at most 64 bits apart. It looks through what `is_open` admits, and through added constants.
    pub fn of(f: &Function, root: Value, is_open: impl Fn(Value) -> bool) -> Linear {
        let mut sum = Linear::default();
        let mut steps = 0;
        let mut pending: SmallVec<[(Value, i64); 8]> = smallvec![(root, 1)];
        while let Some((value, factor)) = pending.pop() {
            if f.ty(value).is_int()
                && let Some(constant) = f.const_signed(value)
            {
                sum.constant = sum.constant.wrapping_add(constant.wrapping_mul(factor));
                continue;
            }
            steps += 1;
            let adds_constant = || matches!(f.op(value), Op::Add | Op::PtrAdd) && f.is_constant(f.operand(value, 1));
            if steps <= MAX_STEPS
                && (adds_constant() || is_open(value))
                && let Some(parts) = summands(f, value)
            {
                pending.extend(parts.into_iter().map(|(part, by)| (part, factor.wrapping_mul(by))));
            } else {
                sum.add_term(value, factor);
            }
        }
        sum
    }

    pub fn add_term(&mut self, value: Value, factor: i64) {
        match self.terms.binary_search_by_key(&value, |term| term.value) {
            Ok(index) => self.terms[index].factor = self.terms[index].factor.wrapping_add(factor),
            Err(index) => self.terms.insert(index, LinearTerm { value, factor }),
        }
        self.terms.retain(|term| term.factor != 0);
    }

    /// `self + other * factor`.
    #[must_use]
    pub fn plus(mut self, other: &Linear, factor: i64) -> Linear {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for term in &other.terms {
            self.add_term(term.value, term.factor.wrapping_mul(factor));
        }
        self
    }

    #[must_use]
    pub fn offset(self, by: i64) -> Linear {
        Linear { constant: self.constant.wrapping_add(by), ..self }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Computes the sum. If `ty` is a pointer, exactly one term must be, with a factor of one.
    pub fn emit(&self, b: &mut Builder, ty: Type) -> Value {
        if ty.is_ptr() { self.emit_pointer(b) } else { self.emit_integer(b, ty) }
    }

    fn emit_pointer(&self, b: &mut Builder) -> Value {
        let base = self.terms.iter().find(|term| b.f.ty(term.value).is_ptr()).expect("a pointer has a base").value;
        let mut pointer = base;
        for term in self.terms.iter().filter(|term| term.value != base) {
            let index = b.resize(Op::SExt, term.value, Type::I64);
            let index = if term.factor < 0 { negate(b, index) } else { index };
            pointer = b.ptr_add(pointer, index, term.factor.unsigned_abs(), Flags::NONE);
        }
        b.offset(pointer, self.constant, Flags::NONE)
    }

    fn emit_integer(&self, b: &mut Builder, ty: Type) -> Value {
        let mut sum = None;
        let added = self.terms.iter().filter(|term| term.factor > 0);
        let subtracted = self.terms.iter().filter(|term| term.factor < 0);
        for &LinearTerm { mut value, factor } in added.chain(subtracted) {
            if b.f.ty(value).is_ptr() {
                value = b.cast(Op::PtrToInt, value, Type::I64);
            }
            value = b.resize(Op::SExt, value, ty);
            sum = Some(match sum {
                None => multiply(b, value, factor),
                Some(sum) => {
                    let multiple = multiply(b, value, factor.wrapping_abs());
                    b.binary(if factor > 0 { Op::Add } else { Op::Sub }, sum, multiple)
                }
            });
        }
        match sum {
            Some(sum) if self.constant == 0 => sum,
            Some(sum) => b.binary_imm(Op::Add, sum, self.constant),
            None => b.f.signed_constant(ty, self.constant),
        }
    }
}

fn negate(b: &mut Builder, value: Value) -> Value {
    let zero = b.f.constant(b.f.ty(value), 0);
    b.binary(Op::Sub, zero, value)
}

fn multiply(b: &mut Builder, value: Value, factor: i64) -> Value {
    match factor {
        1 => value,
        -1 => negate(b, value),
        _ => b.binary_imm(Op::Mul, value, factor),
    }
}

/// The operands that a node sums, each with its factor.
fn summands(f: &Function, node: Value) -> Option<SmallVec<[(Value, i64); 2]>> {
    Some(match (f.op(node), f.operands(node)) {
        (Op::Add, &[left, right]) => smallvec![(left, 1), (right, 1)],
        (Op::Or, &[left, right]) if f.flags(node).contains(Flags::DISJOINT) => smallvec![(left, 1), (right, 1)],
        (Op::Sub, &[left, right]) => smallvec![(left, 1), (right, -1)],
        (Op::PtrAdd, &[base, index]) => smallvec![(base, 1), (index, f.scale(node) as i64)],
        (Op::Mul, &[left, right]) => smallvec![(left, f.const_signed(right)?)],
        (Op::Shl, &[left, right]) => smallvec![(left, 1 << f.const_bits(right).filter(|&count| count < 63)?)],
        (Op::Xor, &[left, right]) if f.const_signed(right) == Some(-1) => smallvec![(left, -1), (right, 1)],
        (Op::Trunc, &[wide]) if f.ty(wide).bits() <= 64 => smallvec![(wide, 1)],
        _ => return None,
    })
}
