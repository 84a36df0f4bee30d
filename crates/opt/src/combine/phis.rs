//! Phis, and operations that are better done before one.

use graver_ir::{Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::engine::{Combiner, Node};
use super::patterns::require;
use crate::edit::has_many_phis;

/// How many phis a web may have, and how many operands each.
const MAX_WEB: usize = 8;
const MAX_OPERANDS: usize = 64;

/// A phi, or a web of them, that only ever takes one value => that value.
pub(super) fn single_valued_phi(c: &mut Combiner, n: &Node) -> Option<Value> {
    let mut sole = None;
    let mut undefined = None;
    for &operand in c.f.operands(n.value).iter().filter(|&&operand| operand != n.value) {
        match c.op(operand) {
            Op::Undef => undefined = Some(operand),
            Op::Poison => undefined = undefined.or(Some(operand)),
            _ if *sole.get_or_insert(operand) != operand => return value_of_web(c, n.value),
            _ => {}
        }
    }
    let (Some(sole), Some(undefined)) = (sole, undefined) else { return sole.or(undefined) };
    // The value need not have been computed on the paths that bring none.
    let block = c.f.block(n.value);
    require(c.f.defining_block(sole).is_none_or(|home| home != block && c.dominates(home, block)))?;
    require(c.op(c.f.definer(sole)) != Op::Invoke)?;
    if c.op(undefined) == Op::Poison { Some(sole) } else { c.unshield(sole, None) }
}

fn value_of_web(c: &Combiner, phi: Value) -> Option<Value> {
    let mut web: SmallVec<[Value; MAX_WEB]> = smallvec![phi];
    let mut sole = None;
    for next in 0..MAX_WEB {
        let Some(&member) = web.get(next) else { return sole };
        require(c.f.operands(member).len() <= MAX_OPERANDS)?;
        for &operand in c.f.operands(member) {
            if c.op(operand) != Op::Phi {
                require(*sole.get_or_insert(operand) == operand)?;
            } else if !web.contains(&operand) {
                require(web.len() < MAX_WEB)?;
                web.push(operand);
            }
        }
    }
    sole
}

/// `op (phi A, B), C` => `phi (A op C), (B op C)`; a test for zero also takes apart the extended `i1`s among them.
pub(super) fn through_phi(c: &mut Combiner, n: &Node) -> Option<Value> {
    let is_unary = c.is_unary(n.value);
    require(c.op(n.a) == Op::Phi && c.has_one_use(n.a) && (is_unary || c.op(n.b) == Op::Const))?;
    let is_test = n.ty == Type::I1 && n.op == Op::ICmp;
    // A flag that a loop carries as a byte is also used after the loop.
    let is_spare = |operand: Value| c.has_one_use(operand) || c.f.users(operand).all(|user| c.op(user) == Op::Phi);
    let is_free = |&operand: &Value| {
        c.op(operand) == Op::Const
            || is_test && c.extended_bool(operand).is_some() && c.f.uses(operand).nth(2).is_none() && is_spare(operand)
    };
    require(c.f.operands(n.a).iter().all(is_free))?;
    let block = c.f.block(n.a);
    let data = c.f.data(n.value);
    let count = c.f.operands(n.a).len();
    // Each link of a chain of operations makes the whole phi anew.
    if count > MAX_OPERANDS {
        c.wide_phi_work = c.wide_phi_work.checked_sub(count)?;
    }
    let mut results: SmallVec<[Value; 8]> = SmallVec::with_capacity(count);
    for index in 0..count {
        let operand = c.f.operand(n.a, index);
        let operands: &[Value] = if is_unary { &[operand] } else { &[operand, n.b] };
        results.push(match c.op(operand) {
            Op::Const if !is_test => c.evaluate(data, operands)?,
            Op::Const => c.remake(n.value, operands),
            // Parallel edges must bring the new phi one value.
            _ if let Some(earlier) = earlier_index(c, n.a, index) => results[earlier],
            _ => c.in_front_of(c.f.next(operand).unwrap_or(operand), |c| c.remake(n.value, operands)),
        });
    }
    Some(c.f.add_phi(block, n.ty, &results))
}

/// Where else, before `index`, a phi has that operand, which must have few uses.
fn earlier_index(c: &Combiner, phi: Value, index: usize) -> Option<usize> {
    let own_uses = c.f.uses(c.f.operand(phi, index)).filter(|&slot| c.f.user(slot) == phi);
    own_uses.map(|slot| c.f.operand_index(slot)).find(|&other| other < index)
}

/// `phi (zext b), 0` => `zext (phi b, false)`, for a `bool` that is held in a byte.
pub(super) fn narrow_boolean_phi(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.ty == Type::I8 && c.f.operands(n.value).len() == 2)?;
    let is_extended = |value: Value| c.unary(Op::ZExt, value).is_some_and(|bit| c.ty(bit) == Type::I1);
    let position = [n.a, n.b].into_iter().position(|value| is_extended(value) && c.has_one_use(value))?;
    let constant = c.imm(c.f.operand(n.value, 1 - position)).filter(|&constant| constant <= 1)?;
    let block = c.f.block(n.value);
    require(!has_many_phis(c.f, block))?;
    let mut bits = [c.constant(Type::I1, constant); 2];
    bits[position] = c.f.operand(c.f.operand(n.value, position), 0);
    let phi = c.f.add_phi(block, Type::I1, &bits);
    Some(c.in_front_of(c.f.first_ordinary_node(block), |c| c.cast(Op::ZExt, phi, n.ty)))
}

/// `phi (f x), (f y)` => `f (phi x, y)`, for a cast `f`.
pub(super) fn sink_common_cast(c: &mut Combiner, n: &Node) -> Option<Value> {
    let model = c.f.data(n.a);
    let operands = c.f.operands(n.value);
    let is_cast = matches!(model.op, Op::Bitcast | Op::IntToPtr | Op::PtrToInt | Op::SExt | Op::FpExt);
    require((is_cast || model.op == Op::ZExt && c.bits(c.f.operand(n.a, 0)) == 1) && operands.len() <= MAX_OPERANDS)?;
    let from = c.ty(c.f.operand(n.a, 0));
    let is_alike =
        |&operand: &Value| c.unary(model.op, operand).is_some_and(|x| c.ty(x) == from) && c.has_one_use(operand);
    require(operands.iter().all(is_alike) && (model.op != Op::SExt || from.bits() >= 32))?;
    require(!has_many_phis(c.f, c.f.block(n.value)))?;
    let sources: SmallVec<[Value; 8]> = operands.iter().map(|&operand| c.f.operand(operand, 0)).collect();
    let block = c.f.block(n.value);
    let phi = c.f.add_phi(block, from, &sources);
    Some(c.in_front_of(c.f.first_ordinary_node(block), |c| c.cast(model.op, phi, n.ty)))
}
