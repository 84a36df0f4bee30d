//! Where a pointer comes from, one step back, and how large the objects are that pointers start in.

use graver_ir::{
    AllocSize, FnAttrs, Function, IntPred, Linkage, Module, Op, ParamFlags, SymbolId, SymbolKind, Type, Value,
};

use super::MAX_VALUES;
use crate::memory::library::{constant_string, library_name};

/// How far a load looks back for the call that stored the pointer.
const MAX_DISTANCE: usize = 32;
const MAX_ALIASES: usize = 16;

/// An object's size: `bytes` times each of the `factors`, which are unsigned integers of at most 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub bytes: u64,
    pub factors: [Option<Value>; 2],
}

pub(super) enum SizedOrigin {
    /// This many bytes into an object.
    Object(Size, i64),
    /// As `Object`, but another definition may be larger.
    AtLeast(u64, i64),
    /// The same address as this pointer.
    Same(Value),
    /// A `PtrAdd`.
    Offset,
    /// A `Select` or a `Phi`.
    Choice,
    Unknown,
}

impl SizedOrigin {
    fn fixed(bytes: u64, offset: i64) -> SizedOrigin {
        SizedOrigin::Object(Size { bytes, factors: [None; 2] }, offset)
    }
}

/// Which arguments give the size of a call's result, if the call or its callee says so.
pub(crate) fn stated_size(module: &Module, f: &Function, call: Value) -> Option<AllocSize> {
    let declared = || module.symbols[f.callee(call)?].as_function()?.options.alloc_size;
    f.call_site(call).alloc_size.or_else(declared)
}

/// What a `Select` or a `Phi` chooses among. `None` if that is too much for each question to look at.
pub(super) fn alternatives(f: &Function, choice: Value) -> Option<&[Value]> {
    let all = &f.operands(choice)[usize::from(f.op(choice) == Op::Select)..];
    (all.len() <= MAX_VALUES).then_some(all)
}

pub(super) struct Tracer<'m> {
    pub module: &'m Module,
    pub null_is_unknown: bool,
}

impl Tracer<'_> {
    pub fn origin(&self, f: &Function, pointer: Value) -> SizedOrigin {
        let found = match f.op(pointer) {
            Op::PtrAdd => Some(SizedOrigin::Offset),
            Op::Select | Op::Phi => Some(SizedOrigin::Choice),
            Op::Freeze | Op::ThreadLocalAddress | Op::AddrSpaceCast => Some(SizedOrigin::Same(f.operand(pointer, 0))),
            Op::Alloca => Some(SizedOrigin::fixed(f.stack_shape(pointer).size, 0)),
            Op::DynAlloca => {
                let factors = [Some(f.operand(pointer, 0)), None];
                Some(SizedOrigin::Object(Size { bytes: f.stack_shape(pointer).size, factors }, 0))
            }
            Op::Param => {
                let attrs = f.signature.params[f.number(pointer)].attrs;
                attrs.flags.contains(ParamFlags::BY_VALUE).then(|| SizedOrigin::fixed(attrs.bytes.into(), 0))
            }
            Op::Symbol => f.as_symbol(pointer).and_then(|(symbol, offset)| self.variable(symbol, offset.into())),
            Op::Const if f.is_zero(pointer) && f.ty(pointer) == Type::PTR => {
                let is_known = !self.null_is_unknown && !f.attrs.contains(FnAttrs::NULL_IS_VALID);
                is_known.then(|| SizedOrigin::fixed(0, 0))
            }
            Op::Undef | Op::Poison => Some(SizedOrigin::fixed(0, 0)),
            Op::Call | Op::Invoke => self.result(f, pointer),
            Op::Load => self.aligned_allocation(f, pointer),
            _ => None,
        };
        found.unwrap_or(SizedOrigin::Unknown)
    }

    fn variable(&self, mut id: SymbolId, mut offset: i64) -> Option<SizedOrigin> {
        for _ in 0..MAX_ALIASES {
            let symbol = &self.module.symbols[id];
            let is_final = !symbol.linkage.is_interposable();
            match symbol.kind {
                SymbolKind::Alias { target, offset: added } if is_final => {
                    id = target;
                    offset = offset.checked_add(added)?;
                }
                SymbolKind::Variable(ref variable) if is_final && variable.init.is_some() => {
                    return Some(SizedOrigin::fixed(variable.size, offset));
                }
                SymbolKind::Variable(ref variable) if symbol.linkage != Linkage::ExternWeak => {
                    return Some(SizedOrigin::AtLeast(variable.size, offset));
                }
                _ => return None,
            }
        }
        None
    }

    fn result(&self, f: &Function, call: Value) -> Option<SizedOrigin> {
        if let Some(stated) = stated_size(self.module, f, call) {
            return allocation(f, call, stated);
        }
        let args = f.call_args(call);
        let length = |text: Value| constant_string(self.module, f, text).map(|text| text.len() as u64);
        let (bytes, count) = match (library_name(self.module, f, call)?, args) {
            (b"malloc" | b"valloc", [_]) => (0, None),
            (b"calloc", [_, _]) => (0, Some(1)),
            (b"realloc" | b"reallocf" | b"aligned_alloc" | b"memalign", [_, _]) => (1, None),
            (b"reallocarray", [_, _, _]) => (1, Some(2)),
            (name, [_, ..]) if is_operator_new(name) => (0, None),
            (b"strdup" | b"__strdup", &[text]) => return Some(SizedOrigin::fixed(length(text)? + 1, 0)),
            (b"strndup" | b"__strndup", &[text, limit]) => {
                return Some(SizedOrigin::fixed(length(text)?.min(f.const_bits(limit)?) + 1, 0));
            }
            (name, &[first, _, ..]) if returns_destination(name) && f.ty(first) == f.ty(call) => {
                return Some(SizedOrigin::Same(first));
            }
            _ => return None,
        };
        allocation(f, call, AllocSize { bytes, count })
    }

    /// A load of what `posix_memalign` stored, where it is known to have succeeded.
    fn aligned_allocation(&self, f: &Function, load: Value) -> Option<SizedOrigin> {
        let mut succeeded = None;
        let mut block = f.block(load);
        for node in f.nodes_leading_to(load).take(MAX_DISTANCE) {
            if f.op(node) == Op::Branch {
                succeeded = known_zero(f, node, f.preds(block)[0].succ_index).or(succeeded);
            }
            block = f.block(node);
            if f.may_clobber(node) {
                let is_call = f.op(node) == Op::Call && succeeded == Some(node) && f.mem(load).is_simple();
                let is_origin = is_call
                    && library_name(self.module, f, node)? == b"posix_memalign"
                    && f.call_args(node).first() == Some(&f.operand(load, 0));
                return if is_origin { allocation(f, node, AllocSize { bytes: 2, count: None }) } else { None };
            }
        }
        None
    }
}

/// The value that is zero when `branch` goes to this successor.
fn known_zero(f: &Function, branch: Value, succ_index: u32) -> Option<Value> {
    let test = f.operand(branch, 0);
    let pred = if succ_index == 0 { IntPred::Eq } else { IntPred::Ne };
    (f.op(test) == Op::ICmp && f.int_pred(test) == pred && f.is_zero(f.operand(test, 1))).then(|| f.operand(test, 0))
}

fn allocation(f: &Function, call: Value, size: AllocSize) -> Option<SizedOrigin> {
    let factor = |index: u8| {
        let argument = *f.call_args(call).get(usize::from(index))?;
        (f.ty(argument).is_scalar_int() && f.ty(argument).bits() <= 64).then_some(argument)
    };
    let count = match size.count {
        Some(index) => Some(factor(index)?),
        None => None,
    };
    Some(SizedOrigin::Object(Size { bytes: 1, factors: [Some(factor(size.bytes)?), count] }, 0))
}

/// The replaceable forms of C++'s `operator new` and `operator new[]`.
fn is_operator_new(name: &[u8]) -> bool {
    let further = name.strip_prefix(b"_Znwm").or(name.strip_prefix(b"_Znam"));
    matches!(further, Some(b"" | b"RKSt9nothrow_t" | b"St11align_val_t" | b"St11align_val_tRKSt9nothrow_t"))
}

fn returns_destination(name: &[u8]) -> bool {
    let plain = name.strip_prefix(b"__").and_then(|rest| rest.strip_suffix(b"_chk")).unwrap_or(name);
    matches!(plain, b"memcpy" | b"memmove" | b"memset" | b"strcpy" | b"strncpy" | b"strcat" | b"strncat")
}
