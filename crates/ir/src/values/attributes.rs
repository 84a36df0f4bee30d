//! What a value's own attributes and metadata say of it, without a look at its operands.

use super::IntRange;
use crate::{FnAttrs, Function, Linkage, Module, Op, ParamFlags, Value};

/// The `!range` of a load.
#[inline]
pub fn declared_range(f: &Function, module: &Module, value: Value) -> Option<IntRange> {
    if f.op(value) != Op::Load {
        return None;
    }
    let range = module.ranges[f.mem(value).range()?];
    (range.bits() == f.ty(value).bits()).then_some(range)
}

/// Whether a pointer is marked as not null, or is the address of an object where none can lie at null.
#[inline]
pub fn is_declared_non_null(f: &Function, module: &Module, pointer: Value) -> bool {
    let null_is_invalid = || f.ty(pointer).address_space() == 0 && !f.attrs.contains(FnAttrs::NULL_IS_VALID);
    match f.op(pointer) {
        Op::Alloca | Op::DynAlloca => null_is_invalid(),
        Op::Symbol => f.as_symbol(pointer).is_some_and(|(symbol, offset)| {
            offset >= 0 && module.symbols[symbol].linkage != Linkage::ExternWeak && null_is_invalid()
        }),
        Op::Param => {
            let attrs = f.signature.params[f.number(pointer)].attrs;
            attrs.flags.contains(ParamFlags::NON_NULL) || attrs.bytes > 0 && null_is_invalid()
        }
        Op::Call | Op::Invoke => f.call_site(pointer).result_attrs.flags.contains(ParamFlags::NON_NULL),
        Op::Load => f.mem(pointer).is_nonnull(),
        _ => false,
    }
}
