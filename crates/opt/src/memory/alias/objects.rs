//! Which object a pointer points into, and whether anyone else can know that object's address.

use std::ops::ControlFlow;

use graver_ir::{Function, Module, Op, ParamFlags, SymbolId, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::address::Base;

/// How many values the search for a pointer's origins may visit.
const MAX_ORIGIN_STEPS: usize = 24;
/// How many phis and selects, and how many uses in all, the search for an escape may visit.
const MAX_MERGES: usize = 32;
const MAX_USES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Object {
    /// An object that no parameter or global overlaps: stack memory, a fresh allocation, or a `noalias` parameter's.
    /// Only pointers derived from this value reach it.
    Private(Value),
    /// As `Private`, but its address may have been stored or handed out.
    Escaped(Value),
    Global(SymbolId),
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
            (Private(_), _) | (_, Private(_)) => self == other,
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
            (Object::Unknown | Object::Private(_), _) | (_, Object::Unknown | Object::Private(_)) => Object::Unknown,
            _ => Object::Shared,
        }
    }
}

/// Remembers the answers that took a search.
#[derive(Default)]
pub(super) struct Objects {
    known: FxHashMap<Value, Object>,
    pending: Vec<Value>,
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
        *self.known.entry(origin).or_insert_with(|| match escapes(f, origin, &mut self.pending) {
            true => Object::Escaped(origin),
            false => Object::Private(origin),
        })
    }

    fn merge_origins(&mut self, module: &Module, f: &Function, start: Value) -> Object {
        let mut visited: SmallVec<[Value; MAX_ORIGIN_STEPS]> = smallvec::smallvec![start];
        let mut next = 0;
        let mut merged = None;
        while let Some(&value) = visited.get(next) {
            next += 1;
            let sources = match (f.op(value), self.known.get(&value)) {
                (Op::PtrAdd, _) => &f.operands(value)[..1],
                (Op::Select, None) => &f.operands(value)[1..],
                (Op::Phi, None) => f.operands(value),
                (Op::Undef | Op::Poison, _) => &[],
                (_, known) => {
                    let object = known.copied().unwrap_or_else(|| self.of_origin(module, f, value));
                    merged = Some(merged.map_or(object, |merged: Object| merged.or(object)));
                    &[]
                }
            };
            if sources.len() > MAX_ORIGIN_STEPS || merged == Some(Object::Unknown) {
                return Object::Unknown;
            }
            for &source in sources {
                if !visited.contains(&source) {
                    if visited.len() == MAX_ORIGIN_STEPS {
                        return Object::Unknown;
                    }
                    visited.push(source);
                }
            }
        }
        merged.unwrap_or(Object::Unknown)
    }
}

pub(super) fn param_flags(f: &Function, param: Value) -> ParamFlags {
    f.signature.params[f.number(param)].attrs.flags
}

/// An alias is another name for some variable, and so no object of its own.
fn global(module: &Module, symbol: SymbolId) -> Object {
    if module.symbols[symbol].as_variable().is_some() { Object::Global(symbol) } else { Object::Shared }
}

/// Whether a pointer derived from `root` may come back out of memory, a call or an integer while the function runs.
fn escapes(f: &Function, root: Value, pending: &mut Vec<Value>) -> bool {
    let stop_at_escape =
        |_, how| if how == Handover::Escape { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    for_each_handover(f, root, pending, stop_at_escape).is_break()
}

/// How a node lets other code have a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Handover {
    /// For the length of a call.
    Loan,
    /// For good.
    Escape,
}

/// Visits each node that hands over a pointer derived from `root`. Also breaks off if there are too many uses.
#[inline]
pub(crate) fn for_each_handover(
    f: &Function,
    root: Value,
    pending: &mut Vec<Value>,
    mut visit: impl FnMut(Value, Handover) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut merges: SmallVec<[Value; 8]> = SmallVec::new();
    let mut budget = MAX_USES;
    pending.clear();
    pending.push(root);
    while let Some(pointer) = pending.pop() {
        for slot in f.uses(pointer) {
            let user = f.user(slot);
            let position = f.operand_index(slot);
            match f.op(user) {
                _ if budget == 0 => return ControlFlow::Break(()),
                Op::PtrAdd if user != pointer => pending.push(user),
                Op::Phi | Op::Select if merges.contains(&user) => {}
                Op::Phi | Op::Select if merges.len() < MAX_MERGES => {
                    merges.push(user);
                    pending.push(user);
                }
                Op::Load | Op::Store | Op::MaskedLoad | Op::MaskedStore | Op::AtomicRmw | Op::CmpXchg
                    if position == 0 && !f.mem(user).is_volatile() => {}
                Op::MemCopy | Op::MemMove | Op::MemSet if !f.mem(user).is_volatile() => {}
                Op::ICmp | Op::Return | Op::Prefetch | Op::ObjectSize | Op::LifetimeStart | Op::LifetimeEnd => {}
                op if op.is_call() && position > 0 && is_only_borrowed(f.arg_attrs(user, position - 1).flags) => {
                    visit(user, Handover::Loan)?;
                }
                _ => visit(user, Handover::Escape)?,
            }
            budget -= 1;
        }
    }
    ControlFlow::Continue(())
}

fn is_only_borrowed(argument: ParamFlags) -> bool {
    argument.intersects(ParamFlags::NO_CAPTURE | ParamFlags::BY_VALUE)
}
