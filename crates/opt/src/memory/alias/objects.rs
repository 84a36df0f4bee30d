//! A pointer's underlying object, and whether that object's address escapes.

use std::ops::ControlFlow;

use graver_ir::{Function, Module, Op, ParamFlags, SymbolId, Value};
use rustc_hash::FxHashMap;

use crate::analysis::address::Base;
use crate::analysis::pointer::{PointerWalker, UseKind, UseLimits, underlying_objects};

/// How far the search for an escape goes.
pub(crate) const ESCAPE_LIMITS: UseLimits = UseLimits { uses: 1000, merges: 32 };

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Object {
    /// An object that no parameter or global overlaps: stack memory, a fresh allocation, or a `noalias` parameter's.
    /// Only pointers derived from this value reach it.
    Private(Value),
    /// As `Private`, but its address may have been stored or handed out.
    Escaped(Value),
    Global(SymbolId),
    /// [`Module::counters`].
    Counters,
    /// Whatever a plain parameter points to.
    Argument,
    /// Reached through a pointer that was loaded, returned or made from an integer: anything but a private object.
    Shared,
    Unknown,
}

impl Object {
    #[inline]
    pub fn may_be(self, other: Object) -> bool {
        use Object::*;
        match (self, other) {
            (Unknown, _) | (_, Unknown) => true,
            (Private(_) | Counters, _) | (_, Private(_) | Counters) => self == other,
            (Shared, _) | (_, Shared) => true,
            (Argument, Global(_)) | (Global(_), Argument) => true,
            _ => self == other,
        }
    }

    /// The value that names a private or escaped object.
    #[inline]
    pub fn root(self) -> Option<Value> {
        if let Object::Private(root) | Object::Escaped(root) = self { Some(root) } else { None }
    }

    /// Whether the object ends with the function's frame.
    #[inline]
    pub fn is_on_stack(self, f: &Function) -> bool {
        self.root().is_some_and(|root| f.op(root) == Op::Alloca)
    }

    /// Whether code that was not given a pointer to the object may still reach it.
    #[inline]
    pub fn is_reachable_by_others(self) -> bool {
        !matches!(self, Object::Private(_))
    }

    fn or(self, other: Object) -> Object {
        match (self, other) {
            _ if self == other => self,
            (Object::Unknown | Object::Private(_) | Object::Counters, _)
            | (_, Object::Unknown | Object::Private(_) | Object::Counters) => Object::Unknown,
            _ => Object::Shared,
        }
    }
}

/// Remembers the answers that took a search.
#[derive(Default)]
pub(super) struct Objects {
    known: FxHashMap<Value, Object>,
    walker: PointerWalker,
}

impl Objects {
    pub fn forget(&mut self) {
        // Clearing takes time in proportion to the capacity, which one huge function may have raised.
        if self.known.capacity() > 1024 {
            self.known = FxHashMap::default();
        }
        self.known.clear();
    }

    #[inline]
    pub fn of(&mut self, module: &Module, f: &Function, base: Base) -> Object {
        match base {
            Base::Symbol(symbol) => global(module, symbol),
            Base::Value(value) if matches!(f.op(value), Op::Phi | Op::Select | Op::PtrAdd) => {
                self.known.get(&value).copied().unwrap_or_else(|| {
                    let object = self.merge_origins(module, f, value);
                    self.known.insert(value, object);
                    object
                })
            }
            Base::Value(value) => self.of_origin(module, f, value),
        }
    }

    #[inline]
    fn of_origin(&mut self, module: &Module, f: &Function, origin: Value) -> Object {
        let is_own = match f.op(origin) {
            Op::Load | Op::IntToPtr | Op::Const | Op::VaArg => return Object::Shared,
            Op::Result if f.op(f.definer(origin)).is_call() => return Object::Shared,
            Op::Symbol | Op::ThreadLocalAddress => {
                let address = f.operands(origin).first().copied().unwrap_or(origin);
                return f.as_symbol(address).map_or(Object::Unknown, |(symbol, _)| global(module, symbol));
            }
            Op::Alloca | Op::DynAlloca => true,
            Op::Call | Op::Invoke => f.call_site(origin).result_attrs.flags.contains(ParamFlags::NO_ALIAS),
            Op::Param if param_flags(f, origin).intersects(ParamFlags::NO_ALIAS | ParamFlags::BY_VALUE) => true,
            Op::Param => return Object::Argument,
            _ => return Object::Unknown,
        };
        if !is_own {
            return Object::Shared;
        }
        *self.known.entry(origin).or_insert_with(|| {
            if escapes(f, origin, &mut self.walker) { Object::Escaped(origin) } else { Object::Private(origin) }
        })
    }

    fn merge_origins(&mut self, module: &Module, f: &Function, pointer: Value) -> Object {
        let Some(origins) = underlying_objects(f, pointer, |merge| self.known.contains_key(&merge)) else {
            return Object::Unknown;
        };
        let mut merged: Option<Object> = None;
        for &origin in &origins {
            let object = match self.known.get(&origin) {
                Some(&object) => object,
                None => self.of_origin(module, f, origin),
            };
            merged = Some(merged.map_or(object, |merged| merged.or(object)));
        }
        merged.unwrap_or(Object::Unknown)
    }
}

pub(super) fn param_flags(f: &Function, param: Value) -> ParamFlags {
    f.signature.params[f.number(param)].attrs.flags
}

/// An alias is another name for some variable, and so no object of its own.
fn global(module: &Module, symbol: SymbolId) -> Object {
    match module.symbols[symbol].as_variable() {
        Some(_) if module.counters == Some(symbol) => Object::Counters,
        Some(_) => Object::Global(symbol),
        None => Object::Shared,
    }
}

/// Whether a pointer derived from `root` may come back out of memory, a call or an integer while the function runs.
fn escapes(f: &Function, root: Value, walker: &mut PointerWalker) -> bool {
    let walk = walker.for_each_use(f, root, ESCAPE_LIMITS, |used| match used.kind {
        UseKind::Escape | UseKind::UnfollowedMerge => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    walk.is_break()
}
