//! Constant folding: operations on constants, `undef` and poison.
//!
//! Common integer operations use machine arithmetic and ignore their flags, since any value refines poison. The rest
//! goes to the evaluator, which the interpreter shares and which doesn't depend on the host.

use graver_eval::{Choices, Datum};
use graver_ir::{IntPred, NodeData, Op, Props, Type, Value, sign_extend};
use smallvec::SmallVec;

use super::engine::{Combiner, Node};
use super::patterns::require;

/// Each link of a chain of insertions makes the whole constant anew, so those into a longer vector are not folded.
const MAX_CHAIN_LANES: u32 = 256;

/// `None` if the operation is not a common one, or is not defined on these operands. `bits` is the operands' width.
fn machine_arithmetic(data: NodeData, bits: u32, a: u64, b: u64) -> Option<u64> {
    let x = sign_extend(a, bits);
    let y = sign_extend(b, bits);
    let amount = (b < bits.into()).then_some(b);
    Some(match data.op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::URem => a.checked_rem(b)?,
        Op::SDiv if y != -1 => x.checked_div(y)? as u64,
        Op::SRem if y != -1 => x.checked_rem(y)? as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << amount?,
        Op::LShr => a >> amount?,
        Op::AShr => (x >> amount?) as u64,
        Op::ICmp => IntPred::ALL[data.payload as usize].holds(a, b, bits).into(),
        Op::Trunc | Op::ZExt | Op::PtrToInt | Op::IntToPtr => a,
        Op::Bitcast if bits == data.ty.bits() => a,
        Op::SExt => x as u64,
        Op::PtrAdd => a.wrapping_add(b.wrapping_mul(data.payload)),
        _ => return None,
    })
}

impl Combiner<'_, '_> {
    /// The result of a pure operation, if its operands are constants and determine it.
    #[inline]
    pub fn evaluate(&mut self, data: NodeData, operands: &[Value]) -> Option<Value> {
        require(operands.iter().all(|&operand| self.f.is_constant(operand)))?;
        let first = operands[0];
        let last = operands[operands.len() - 1];
        if let (Some(a), Some(b)) = (self.imm(first), self.imm(last))
            && data.ty.bits() <= 64
            && let Some(result) = machine_arithmetic(data, self.bits(first), a, b)
        {
            return Some(self.f.constant(data.ty, result));
        }
        Some(self.evaluate_slowly(data, Type::VOID, operands)?[0])
    }

    #[cold]
    fn evaluate_slowly(&mut self, data: NodeData, second: Type, operands: &[Value]) -> Option<SmallVec<[Value; 2]>> {
        let is_float = data.ty.is_float() || self.ty(operands[0]).is_float();
        require(!is_float || self.has_default_environment())?;
        let datum = |&operand: &Value| {
            Datum::of_constant(self.f, operand, |lane| (self.op(lane) == Op::Undef).then(Default::default))
        };
        let inputs: SmallVec<[Datum; 3]> = operands.iter().map(datum).collect::<Option<_>>()?;
        let inputs: SmallVec<[&Datum; 3]> = inputs.iter().collect();
        let results = graver_eval::evaluate(data, second, &inputs, &mut Choices::default()).ok()?;
        let results: SmallVec<[Value; 2]> = results.iter().map(|result| result.to_constant(self.f)).collect();
        let may_be_flushed =
            self.may_flush_denormals(data.op) && operands.iter().chain(&results).any(|&it| self.has_denormal(it));
        (!may_be_flushed).then_some(results)
    }
}

/// Any pure operation on constants. Division by zero is left as it is.
#[inline]
pub(super) fn constant_operands(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.f.is_constant(n.a) && n.op.is_pure() && !matches!(n.op, Op::Phi | Op::Opaque))?;
    if n.op == Op::InsertElement && n.ty.lanes() > MAX_CHAIN_LANES {
        require(c.f.users(n.value).all(|user| c.op(user) != Op::InsertElement))?;
    }
    let operands = SmallVec::<[Value; 4]>::from_slice(c.f.operands(n.value));
    if n.op == Op::Bitcast && c.op(n.a) == Op::ConstVector {
        // clang pads a vector of `bool` with poison lanes, and counts on the others to survive a cast to an integer.
        let zero = c.f.constant(c.ty(n.a).element(), 0);
        let defined = |&lane: &Value| if c.f.is_undef_or_poison(lane) { zero } else { lane };
        let lanes: SmallVec<[Value; 16]> = c.f.operands(n.a).iter().map(defined).collect();
        let vector = c.f.vector_constant(&lanes);
        return c.evaluate(c.f.data(n.value), &[vector]);
    }
    if c.f.result_count(n.value) == 1 {
        return c.evaluate(c.f.data(n.value), &operands);
    }
    let second = c.f.result(n.value, 1);
    require(operands.iter().all(|&operand| c.f.is_constant(operand)))?;
    let results = c.evaluate_slowly(c.f.data(n.value), c.ty(second), &operands)?;
    c.replace_uses(second, results[1]);
    Some(results[0])
}

/// Poison spreads through arithmetic. So does `undef`, where it can bring about any result; elsewhere it is zero.
#[inline]
pub(super) fn undefined_operand(c: &mut Combiner, n: &Node) -> Option<Value> {
    let index = [n.a, n.b].into_iter().position(|operand| c.f.is_undef_or_poison(operand))?;
    require(n.op.has(Props::STRICT) && c.f.result_count(n.value) == 1)?;
    let operand = c.f.operand(n.value, index);
    if c.op(operand) == Op::Poison {
        return Some(c.f.poison(n.ty));
    }
    // Programs clear an uninitialized variable by `x ^= x`.
    if matches!(n.op, Op::Sub | Op::Xor) && n.a == n.b {
        return Some(c.constant(n.ty, 0));
    }
    if matches!(n.op, Op::Add | Op::Sub | Op::Xor | Op::Trunc | Op::Bitcast | Op::PtrToInt | Op::IntToPtr) {
        return Some(c.f.undef(n.ty));
    }
    let zero = c.constant(c.ty(operand), 0);
    Some(c.set_operand(n.value, index, zero))
}

/// `C op x` => `x op C`.
#[inline]
pub(super) fn constant_to_the_right(c: &mut Combiner, n: &Node) -> Option<Value> {
    // The operand of the higher rank goes to the right.
    let rank = |value: Value| match c.op(value) {
        Op::Const | Op::ConstVector => 3,
        Op::Opaque => 1,
        op if op.is_constant() => 2,
        _ => 0,
    };
    require(rank(n.a) > 0 && (n.op.has(Props::COMMUTES) || matches!(n.op, Op::ICmp | Op::FCmp)))?;
    require(rank(n.a) > rank(n.b))?;
    let swapped = match n.op {
        Op::ICmp => NodeData::icmp(c.f.int_pred(n.value).swapped(), n.ty),
        Op::FCmp => NodeData::fcmp(c.f.float_pred(n.value).swapped(), n.ty),
        _ => c.f.data(n.value),
    };
    c.f.set_data(n.value, swapped.with_flags(n.flags));
    c.f.swap_operands(n.value, 0, 1);
    Some(n.value)
}

/// An operation all of whose bits are known. Opaque constants reveal none, so none is folded here.
pub(super) fn all_bits_known(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.bits() <= 64)?;
    let bits = c.known_bits(n.value).constant()?;
    Some(c.constant(n.ty, bits))
}

/// `op (select c, A, B), C` => `select c, (A op C), (B op C)`.
pub(super) fn through_select(c: &mut Combiner, n: &Node) -> Option<Value> {
    let is_unary = c.is_unary(n.value);
    let is_select_on_right = !is_unary && c.op(n.a) == Op::Const;
    let (chosen, fixed) = if is_select_on_right { (n.b, n.a) } else { (n.a, n.b) };
    require(c.op(chosen) == Op::Select && (is_unary || c.op(fixed) == Op::Const))?;
    let (condition, if_true, if_false) = c.selection(chosen)?;
    require(c.is_number(if_true) && c.is_number(if_false) && (c.has_one_use(chosen) || n.op == Op::ICmp))?;
    let data = c.f.data(n.value);
    let mut arm = |arm: Value| {
        if is_unary {
            c.evaluate(data, &[arm])
        } else if is_select_on_right {
            c.evaluate(data, &[fixed, arm])
        } else {
            c.evaluate(data, &[arm, fixed])
        }
    };
    let if_true = arm(if_true)?;
    let if_false = arm(if_false)?;
    Some(c.select(condition, if_true, if_false))
}
