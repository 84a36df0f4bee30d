//! Checks a node's types against its row of the opcode table.

use super::Verdict;
use crate::{Class, Function, Shape, Slot, Type, Value};

#[inline(always)]
pub(super) fn check(f: &Function, node: Value, shape: &Shape) -> Verdict {
    let operands = f.operands(node);
    if operands.len() != shape.operands.len() || f.result_count(node) != shape.results.len() {
        return Err(format!("must have {} operands and {} results", shape.operands.len(), shape.results.len()));
    }
    let t = match shape.operands.iter().position(|&slot| slot == Slot::T) {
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
fn admits(class: Class, t: Type) -> bool {
    match class {
        Class::Any => true,
        Class::Int => t.is_int(),
        Class::Float => t.is_float(),
        Class::Ptr => t.is_ptr(),
        Class::IntOrPtr => t.is_int() || t.is_ptr(),
        Class::Vector => t.is_vector(),
        Class::IntVector => t.is_vector() && t.is_int(),
        Class::FloatVector => t.is_vector() && t.is_float(),
    }
}

#[inline(always)]
fn fits(slot: Slot, t: Type, ty: Type) -> bool {
    let has_lanes = || t.with_element(ty) == ty;
    let has_class = || has_lanes() && ty.is_int() == t.is_int() && ty.is_float() == t.is_float();
    match slot {
        Slot::T => ty == t && ty != Type::VOID,
        Slot::Element => ty == t.element(),
        Slot::Mask => ty == t.with_element(Type::I1),
        Slot::Condition => ty == Type::I1 || ty == t.with_element(Type::I1),
        Slot::IntLanes => ty.is_int() && has_lanes(),
        Slot::I64Lanes => ty == t.with_element(Type::I64),
        Slot::FloatLanes => ty.is_float() && has_lanes(),
        Slot::PtrLanes => ty.is_ptr() && has_lanes(),
        Slot::Narrower => has_class() && ty.bits() < t.bits(),
        Slot::Wider => has_class() && ty.bits() > t.bits(),
        Slot::SameSize => {
            ty.total_bits() == t.total_bits() && ty.is_ptr() == t.is_ptr() && ty.address_space() == t.address_space()
        }
        Slot::Twin => ty.store_size() == t.store_size() && ty != Type::VOID,
        Slot::AnyInt => ty.is_scalar_int(),
        Slot::Ptr => ty.is_ptr() && !ty.is_vector(),
        Slot::I1 => ty == Type::I1,
        Slot::I8 => ty == Type::I8,
        Slot::I32 => ty == Type::I32,
        Slot::I64 => ty == Type::I64,
    }
}

#[cold]
fn describe(slot: Slot, t: Type) -> String {
    let lanes = |what: &str| if t.is_vector() { format!("{} lanes, each {what}", t.lanes()) } else { what.into() };
    let exact = match slot {
        Slot::T => t,
        Slot::Element => t.element(),
        Slot::Mask | Slot::Condition => t.with_element(Type::I1),
        Slot::I64Lanes => t.with_element(Type::I64),
        Slot::Ptr => Type::PTR,
        Slot::I1 => Type::I1,
        Slot::I8 => Type::I8,
        Slot::I32 => Type::I32,
        Slot::I64 => Type::I64,
        Slot::IntLanes => return lanes("an integer"),
        Slot::FloatLanes => return lanes("a floating-point number"),
        Slot::PtrLanes => return lanes("a pointer"),
        Slot::Narrower => return format!("a type like `{t}` but narrower"),
        Slot::Wider => return format!("a type like `{t}` but wider"),
        Slot::SameSize => return format!("a type that has the same bits as `{t}`"),
        Slot::Twin => return format!("a type of the same size as `{t}`"),
        Slot::AnyInt => return "an integer".into(),
    };
    format!("`{exact}`")
}
