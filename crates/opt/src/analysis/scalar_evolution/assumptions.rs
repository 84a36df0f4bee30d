//! Predicated scalar evolution: the recurrences that values have if some things are assumed, which a pass then checks
//! in front of the loop.

use graver_ir::values::Increment;
use graver_ir::{Builder, Function, IntPred, Op, Type, Value, low_mask, sign_extend};
use smallvec::SmallVec;

use super::{AddRec, InductionVariable, Linear, LinearTerm, ScalarEvolution};

/// How many extensions, products and selects one recurrence looks through.
const MAX_DEPTH: u32 = 4;
/// A 64-bit index is assumed to be below two to this power. Its step is so small that no product of the two wraps.
const WIDE_INDEX_BITS: u32 = 44;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Assumption {
    /// An invariant has this value.
    Equals(Value, i64),
    /// Computed in 64 bits, a recurrence fits this many in every iteration.
    Fits { add_rec: AddRec, bits: u32, is_signed: bool },
}

pub type Assumptions = SmallVec<[Assumption; 2]>;

impl Assumption {
    /// Computes whether the assumption fails in an iteration up to `last_iteration`.
    pub fn emit_failure(&self, b: &mut Builder, last_iteration: Value) -> Value {
        match *self {
            Assumption::Equals(value, constant) => b.icmp_imm(IntPred::Ne, value, constant),
            Assumption::Fits { ref add_rec, bits, is_signed } => {
                let start = add_rec.start.clone().offset(i64::from(is_signed) << (bits - 1));
                let above_least = AddRec::new(start, add_rec.step);
                let ends = [above_least.start.emit(b, Type::I64), above_least.emit_at(b, last_iteration, Type::I64)];
                // With the count in range too, computing the last value didn't wrap in its turn.
                let all = ends.into_iter().fold(last_iteration, |all, end| b.binary(Op::Or, all, end));
                b.icmp_imm(IntPred::Uge, all, 1 << bits)
            }
        }
    }
}

/// The value that an invariant is assumed to have: `wanted`, unless it has been given another.
fn assume_equal(f: &Function, value: Value, wanted: i64, assumptions: &mut Assumptions) -> i64 {
    let known = assumptions.iter().find_map(|assumption| match *assumption {
        Assumption::Equals(other, constant) if other == value => Some(constant),
        _ => None,
    });
    known.unwrap_or_else(|| {
        let constant = sign_extend(wanted as u64, f.ty(value).bits());
        assumptions.push(Assumption::Equals(value, constant));
        constant
    })
}

/// The stride with which something that moves by `scale` strides moves by `size`, or failing that, one.
fn unit_stride(size: i64, scale: i64) -> i64 {
    let scale = scale.saturating_abs();
    if scale != 0 && size % scale == 0 { size / scale } else { 1 }
}

impl ScalarEvolution<'_> {
    /// The invariant by which a header phi moves, and what that is multiplied by.
    pub fn invariant_step(&self, f: &Function, phi: Value) -> Option<LinearTerm> {
        let next = self.shape.next_of(f, phi);
        let step = if f.op(next) == Op::PtrAdd && f.operand(next, 0) == phi {
            LinearTerm { value: f.operand(next, 1), factor: f.scale(next) as i64 }
        } else {
            let increment = Increment::of(f, phi, next)?;
            LinearTerm { value: increment.step, factor: if increment.is_subtracted { -1 } else { 1 } }
        };
        (super::is_countable(f.ty(phi)) && self.shape.is_invariant(f, step.value)).then_some(step)
    }

    /// The recurrence of the address of `size` bytes, if narrow indices don't wrap and signed ones aren't negative.
    /// With `assumes_strides`, an unknown stride is also taken to be one element. A phi that moves by such a stride
    /// becomes an induction variable.
    ///
    /// Without an answer, nothing is changed.
    pub fn add_rec_assuming(
        &mut self,
        f: &Function,
        address: Value,
        size: i64,
        assumes_strides: bool,
        assumptions: &mut Assumptions,
    ) -> Option<AddRec> {
        let counts = (self.variables.len(), assumptions.len());
        let found = Assumer { f, evolution: self, size, assumes_strides, assumptions }.add_rec(address, 1, MAX_DEPTH);
        if found.is_none() {
            self.variables.truncate(counts.0);
            assumptions.truncate(counts.1);
        }
        found
    }
}

struct Assumer<'a, 'e> {
    f: &'a Function,
    evolution: &'a mut ScalarEvolution<'e>,
    size: i64,
    assumes_strides: bool,
    assumptions: &'a mut Assumptions,
}

impl Assumer<'_, '_> {
    /// `scale` is what the value is multiplied by in the address.
    fn add_rec(&mut self, value: Value, scale: i64, depth: u32) -> Option<AddRec> {
        let f = self.f;
        if !super::is_countable(f.ty(value)) {
            return None;
        }
        let sum = self.evolution.linear(f, value);
        let mut start = Linear::default().offset(sum.constant);
        let mut step = 0i64;
        for &LinearTerm { value, factor } in &sum.terms {
            if self.evolution.shape.is_invariant(f, value) {
                start.add_term(value, factor);
            } else {
                let term = self.term(value, scale.wrapping_mul(factor), depth.checked_sub(1)?)?;
                start = start.plus(&term.start, factor);
                step = step.wrapping_add(term.step.wrapping_mul(factor));
            }
        }
        Some(AddRec::new(start, sign_extend(step as u64, f.ty(value).bits())))
    }

    /// Of a node of the loop that is no sum.
    fn term(&mut self, node: Value, scale: i64, depth: u32) -> Option<AddRec> {
        let f = self.f;
        let shape = self.evolution.shape;
        let bits = f.ty(node).bits();
        let zero = || AddRec::new(Linear::default(), 0);
        match (f.op(node), f.operands(node)) {
            (Op::Phi, _) if f.block(node) == shape.header => {
                if self.evolution.variable(node).is_none() && self.assumes_strides {
                    let stride = self.evolution.invariant_step(f, node)?;
                    let wanted = unit_stride(self.size, scale.wrapping_mul(stride.factor));
                    let step = assume_equal(f, stride.value, wanted, self.assumptions).wrapping_mul(stride.factor);
                    let step = Some(sign_extend(step as u64, bits)).filter(|&step| step != 0)?;
                    self.evolution.variables.push(InductionVariable { phi: node, next: shape.next_of(f, node), step });
                }
                self.evolution.add_rec(f, node)
            }
            (op @ (Op::ZExt | Op::SExt), &[narrow]) if (8..=32).contains(&f.ty(narrow).bits()) => {
                self.fitting(narrow, f.ty(narrow).bits(), op == Op::SExt, scale, depth)
            }
            (Op::And, &[wide, mask]) if bits == 64 && f.const_bits(mask) == Some(low_mask(32)) => {
                self.fitting(wide, 32, false, scale, depth)
            }
            (Op::Mul, &[left, right]) if self.assumes_strides => {
                let (moving, stride) = if shape.is_invariant(f, right) { (left, right) } else { (right, left) };
                let moving = self.add_rec(moving, scale, depth).filter(|_| shape.is_invariant(f, stride))?;
                let wanted = unit_stride(self.size, scale.wrapping_mul(moving.step));
                let stride = assume_equal(f, stride, wanted, self.assumptions);
                Some(AddRec::new(Linear::default().plus(&moving.start, stride), moving.step.wrapping_mul(stride)))
            }
            // The forms of `index < 0 ? index + length : index`.
            (Op::Select, &[test, if_true, if_false]) if f.op(test) == Op::ICmp => {
                let [index, bound] = f.args(test);
                let chosen = match (f.int_pred(test), f.const_signed(bound)?) {
                    (IntPred::Slt, 0) | (IntPred::Sle, -1) => if_false,
                    (IntPred::Sgt, -1) | (IntPred::Sge, 0) => if_true,
                    _ => return None,
                };
                self.assume_non_negative(index, depth)?;
                self.add_rec(chosen, scale, depth)
            }
            (Op::And, operands) => {
                let is_sign = |&&value: &&Value| {
                    f.op(value) == Op::AShr && f.const_bits(f.operand(value, 1)) == Some(u64::from(bits) - 1)
                };
                self.assume_non_negative(f.operand(*operands.iter().find(is_sign)?, 0), depth)?;
                Some(zero())
            }
            _ => None,
        }
    }

    fn assume_non_negative(&mut self, index: Value, depth: u32) -> Option<()> {
        let bits = (self.f.ty(index).bits() - 1).min(WIDE_INDEX_BITS);
        (self.f.ty(index).is_int() && bits > 0).then_some(())?;
        self.fitting(index, bits, false, self.size, depth).map(drop)
    }

    /// The recurrence of `value`, which is assumed to fit this many bits.
    fn fitting(&mut self, value: Value, bits: u32, is_signed: bool, scale: i64, depth: u32) -> Option<AddRec> {
        let add_rec = self.add_rec(value, scale, depth).filter(|it| it.step.unsigned_abs() < 1 << (62 - bits))?;
        let assumption = Assumption::Fits { add_rec: add_rec.clone(), bits, is_signed };
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
        Some(add_rec)
    }
}
