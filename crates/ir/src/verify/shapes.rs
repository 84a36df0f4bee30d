//! Checks a node's types against its row of the opcode table.

use super::NodeVerdict;
use crate::{Function, OpShape, Type, TypeClass, TypeRule, Value};

#[inline(always)]
pub(super) fn check(f: &Function, node: Value, shape: &OpShape) -> NodeVerdict {
    let operands = f.operands(node);
    if operands.len() != shape.operands.len() || f.result_count(node) != shape.results.len() {
        return Err(format!("must have {} operands and {} results", shape.operands.len(), shape.results.len()));
    }
    let t = match shape.operands.iter().position(|&slot| slot == TypeRule::T) {
        Some(index) => f.ty(operands[index]),
        None => f.ty(node),
    };
    if !admits(shape.class, t) {
        return Err(format!("can't work on `{t}`"));
    }
    for (index, (&slot, &operand)) in shape.operands.iter().zip(operands).enumerate() {
        if !fits(slot, t, f.ty(operand)) {
            return Err(format!("needs {} for operand {}, not `{}`", describe(slot, t), index + 1, f.ty(operand)));
        }
    }
    for (&slot, result) in shape.results.iter().zip(f.results(node)) {
        if !fits(slot, t, f.ty(result)) {
            return Err(format!("must give {}, not `{}`", describe(slot, t), f.ty(result)));
        }
    }
    Ok(())
}

#[inline(always)]
fn admits(class: TypeClass, t: Type) -> bool {
    match class {
        TypeClass::Any => true,
        TypeClass::Int => t.is_int(),
        TypeClass::Float => t.is_float(),
        TypeClass::Ptr => t.is_ptr(),
        TypeClass::IntOrPtr => t.is_int() || t.is_ptr(),
        TypeClass::Vector => t.is_vector(),
        TypeClass::IntVector => t.is_vector() && t.is_int(),
        TypeClass::FloatVector => t.is_vector() && t.is_float(),
    }
}

#[inline(always)]
fn fits(slot: TypeRule, t: Type, ty: Type) -> bool {
    let has_lanes = || t.with_element(ty) == ty;
    let has_class = || has_lanes() && ty.is_int() == t.is_int() && ty.is_float() == t.is_float();
    match slot {
        TypeRule::T => ty == t && ty != Type::VOID,
        TypeRule::Element => ty == t.element(),
        TypeRule::Mask => ty == t.with_element(Type::I1),
        TypeRule::Condition => ty == Type::I1 || ty == t.with_element(Type::I1),
        TypeRule::IntLanes => ty.is_int() && has_lanes(),
        TypeRule::I64Lanes => ty == t.with_element(Type::I64),
        TypeRule::FloatLanes => ty.is_float() && has_lanes(),
        TypeRule::PtrLanes => ty.is_ptr() && has_lanes(),
        TypeRule::Narrower => has_class() && ty.bits() < t.bits(),
        TypeRule::Wider => has_class() && ty.bits() > t.bits(),
        TypeRule::SameSize => {
            ty.total_bits() == t.total_bits() && ty.is_ptr() == t.is_ptr() && ty.address_space() == t.address_space()
        }
        TypeRule::Twin => ty.store_size() == t.store_size() && ty != Type::VOID,
        TypeRule::AnyInt => ty.is_scalar_int(),
        TypeRule::Ptr => ty.is_ptr() && !ty.is_vector(),
        TypeRule::I1 => ty == Type::I1,
        TypeRule::I8 => ty == Type::I8,
        TypeRule::I32 => ty == Type::I32,
        TypeRule::I64 => ty == Type::I64,
    }
}

#[cold]
fn describe(slot: TypeRule, t: Type) -> String {
    let lanes = |what: &str| if t.is_vector() { format!("{} lanes, each {what}", t.lanes()) } else { what.into() };
    let exact = match slot {
        TypeRule::T => t,
        TypeRule::Element => t.element(),
        TypeRule::Mask | TypeRule::Condition => t.with_element(Type::I1),
        TypeRule::I64Lanes => t.with_element(Type::I64),
        TypeRule::Ptr => Type::PTR,
        TypeRule::I1 => Type::I1,
        TypeRule::I8 => Type::I8,
        TypeRule::I32 => Type::I32,
        TypeRule::I64 => Type::I64,
        TypeRule::IntLanes => return lanes("an integer"),
        TypeRule::FloatLanes => return lanes("a floating-point number"),
        TypeRule::PtrLanes => return lanes("a pointer"),
        TypeRule::Narrower => return format!("a type like `{t}` but narrower"),
        TypeRule::Wider => return format!("a type like `{t}` but wider"),
        TypeRule::SameSize => return format!("a type that has the same bits as `{t}`"),
        TypeRule::Twin => return format!("a type of the same size as `{t}`"),
        TypeRule::AnyInt => return "an integer".into(),
    };
    format!("`{exact}`")
}
