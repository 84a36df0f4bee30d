//! Pointer arithmetic. Constant offsets move outwards, where they merge and where an access can absorb them.

use graver_ir::{Flags, IntPred, Op, Symbol, SymbolKind, Type, Value};

use super::arithmetic::{as_multiple, extended_offset};
use super::engine::{Combiner, Node};
use super::patterns::require;
use crate::analysis::address::constant_step;

/// How many users of an index are looked at.
const MAX_USERS: usize = 8;
/// Far from its symbol, an address may be out of a relocation's reach.
const MAX_SYMBOL_OFFSET: u64 = 1 << 24;

impl Combiner<'_, '_> {
    /// The bytes that a `PtrAdd` adds.
    fn byte_offset(&mut self, pointer: Value) -> Value {
        let flags = self.f.flags(pointer) & Flags::WRAP;
        self.make_with(Op::Mul, flags, self.f.operand(pointer, 1), self.f.scale(pointer))
    }
}

/// A constant index takes in its scale, and then joins a constant offset or a symbol under it.
#[inline]
pub(super) fn merge_offsets(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.f.scale(n.value) != 1 || matches!(c.op(n.a), Op::PtrAdd | Op::Symbol))?;
    let base = n.a;
    let offset = constant_step(c.f, n.value)?;
    if c.f.scale(n.value) != 1 {
        return Some(c.ptr_add(n.flags, base, offset as u64, 1));
    }
    if let Some((symbol, first)) = c.f.as_symbol(base) {
        let is_thread_local = c.cx.module.symbols[symbol].as_variable().is_some_and(|variable| variable.tls.is_some());
        let total = offset.checked_add(first.into()).filter(|total| total.unsigned_abs() < MAX_SYMBOL_OFFSET)?;
        return (!is_thread_local).then(|| c.f.symbol(symbol, total as i32));
    }
    let first = constant_step(c.f, base)?;
    let root = c.f.operand(base, 0);
    let flags = if first.checked_add(offset).is_some() { n.flags & c.f.flags(base) } else { Flags::NONE };
    Some(c.ptr_add(flags, root, first.wrapping_add(offset) as u64, 1))
}

/// `p + x * 0` => `p`.
#[inline]
pub(super) fn empty_elements(c: &mut Combiner, n: &Node) -> Option<Value> {
    (c.f.scale(n.value) == 0).then_some(n.a)
}

/// `p + (x * C) * S` => `p + x * (C * S)`.
pub(super) fn absorb_factor(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, factor) = as_multiple(c, n.b)?;
    let scale = factor.checked_mul(c.f.scale(n.value)).filter(|&scale| scale < 1 << 31)?;
    require(c.has_one_use(n.b) || matches!(scale, 2 | 4 | 8))?;
    let flags = if c.has(n.b, Flags::NSW) { n.flags - Flags::NUW } else { Flags::NONE };
    Some(c.ptr_add(flags, n.a, x, scale))
}

/// `p + (x /exact S) * S` => `p + x`.
pub(super) fn cancel_scale(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = Some(c.op(n.b)).filter(|op| matches!(op, Op::AShr | Op::LShr | Op::SDiv | Op::UDiv))?;
    let (x, by) = c.with_imm(op, n.b)?;
    require(c.has(n.b, Flags::EXACT))?;
    let divisor = if matches!(op, Op::SDiv | Op::UDiv) { by } else { 1u64.checked_shl(by.try_into().ok()?)? };
    (divisor == c.f.scale(n.value)).then(|| c.ptr_add(Flags::NONE, n.a, x, 1))
}

/// `p + (x + C) * S` => `(p + x * S) + C * S`, also across an extension.
pub(super) fn split_index(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (index, offset) = match c.with_number(Op::Add, n.b) {
        // An index that is needed anyway, such as a counter after its step, would only keep `x` alive.
        Some(sum) => {
            require(c.f.users(n.b).take(MAX_USERS).all(|user| c.op(user) == Op::PtrAdd))?;
            sum
        }
        None => {
            let (op, x, offset) = extended_offset(c, n.b)?;
            let sum = c.f.operand(n.b, 0);
            require(c.f.users(sum).take(MAX_USERS).all(|user| c.extension(user).is_some()))?;
            (c.cast(op, x, c.ty(n.b)), c.cast(op, offset, c.ty(n.b)))
        }
    };
    let scale = c.f.scale(n.value);
    let element = c.ptr_add(Flags::NONE, n.a, index, scale);
    Some(c.ptr_add(Flags::NONE, element, offset, scale))
}

/// `(p + x) - p` => `x`, and `(p + x) - (p + y)` => `x - y`, for pointers read as integers.
pub(super) fn pointer_difference(c: &mut Combiner, n: &Node) -> Option<Value> {
    let p = c.unary(Op::PtrToInt, n.a)?;
    let q = c.unary(Op::PtrToInt, n.b)?;
    let base = |pointer: Value| c.unary(Op::PtrAdd, pointer);
    if let (Some((first, x)), Some((second, y))) = (c.f.as_symbol(p), c.f.as_symbol(q)) {
        return (first == second).then(|| c.f.signed_constant(n.ty, i64::from(x) - i64::from(y)));
    }
    match (base(p), base(q)) {
        _ if p == q => Some(c.constant(n.ty, 0)),
        (Some(base), _) if base == q => Some(c.byte_offset(p)),
        (_, Some(base)) if base == p => {
            let offset = c.byte_offset(q);
            Some(c.negate(offset))
        }
        (Some(first), Some(second)) if first == second => {
            let x = c.byte_offset(p);
            let y = c.byte_offset(q);
            Some(c.make(Op::Sub, x, y))
        }
        _ => None,
    }
}

/// `ptrtoint (inttoptr x + y)` => `x + y`, and the same from a constant address.
pub(super) fn offset_of_integer(c: &mut Combiner, n: &Node) -> Option<Value> {
    let base = c.unary(Op::PtrAdd, n.a).filter(|&base| c.op(base) == Op::Const || c.op(base) == Op::IntToPtr)?;
    require(c.has_one_use(n.a) && c.ty(base).address_space() == 0)?;
    let start = c.cast(Op::PtrToInt, base, n.ty);
    let offset = c.byte_offset(n.a);
    Some(c.make(Op::Add, offset, start))
}

/// A comparison of two casts between pointers and integers => one of their operands.
pub(super) fn compare_through_casts(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = Some(c.op(n.a)).filter(|op| matches!(op, Op::PtrToInt | Op::IntToPtr))?;
    let x = c.f.operand(n.a, 0);
    require(c.ty(x).address_space() == 0 && c.ty(n.a).address_space() == 0)?;
    let y = match c.imm(n.b) {
        Some(bits) if bits == 0 || op == Op::IntToPtr => c.constant(c.ty(x), bits),
        _ => c.unary(op, n.b).filter(|&y| c.ty(y) == c.ty(x))?,
    };
    Some(c.icmp(c.f.int_pred(n.value), x, y))
}

/// `p + x < p + y` => `x < y`, and `p + x == p` => `x == 0`, within one object.
pub(super) fn compare_offsets(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = Some(c.f.int_pred(n.value)).filter(|pred| !pred.is_signed() && c.ty(n.a).is_ptr())?;
    let step = |pointer: Value| {
        let (base, index) = c.binary(Op::PtrAdd, pointer)?;
        let scale = c.f.scale(pointer);
        require(c.has(pointer, Flags::NSW) && scale as i64 > 0)?;
        Some((base, index, scale))
    };
    let zero = |c: &mut Combiner| c.constant(n.ty.with_element(Type::I64), 0);
    let (x, y) = match (step(n.a), step(n.b)) {
        (Some((base, x, _)), _) if base == n.b => (x, zero(c)),
        (_, Some((base, y, _))) if base == n.a => (zero(c), y),
        (Some((p, x, first)), Some((q, y, second))) if (p, first) == (q, second) => (x, y),
        _ => return None,
    };
    Some(c.icmp(pred.to_signed(), x, y))
}

/// Addresses inside one symbol compare as their offsets do, and those inside two variables differ.
pub(super) fn compare_symbols(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (first, x) = c.f.as_symbol(n.a)?;
    let (second, y) = c.f.as_symbol(n.b)?;
    let pred = c.f.int_pred(n.value);
    let is_inside = |id, offset: i32| {
        let symbol: &Symbol = &c.cx.module.symbols[id];
        let is_own = symbol.is_defined() && symbol.linkage.is_exact() && !symbol.is_unnamed_addr;
        is_own
            && match &symbol.kind {
                SymbolKind::Variable(variable) => u64::try_from(offset).is_ok_and(|offset| offset < variable.size),
                kind => matches!(kind, SymbolKind::Function(_)) && offset == 0,
            }
    };
    let are_inside = is_inside(first, x) && is_inside(second, y);
    let holds = if first == second {
        require(pred.is_equality() || pred.is_unsigned() && are_inside)?;
        pred.accepts(x.cmp(&y))
    } else {
        require(pred.is_equality() && are_inside)?;
        pred == IntPred::Ne
    };
    Some(c.truth(n.ty, holds))
}
