//! Attribute inference: finds what a function can do to its caller, and tells each of its calls.
//!
//! A function's calls are annotated before it is itself examined, so facts rise through the call graph in one sweep. A
//! call that closes a cycle stays unknown.

use std::ops::ControlFlow;

use graver_ir::{FnAttrs, Function, Module, Op, ParamAttrs, ParamFlags, Type, Value};
use smallvec::SmallVec;

use crate::analysis::pointer::{PointerWalker, UseKind, UseLimits, underlying_objects};
use crate::edit::{call_fits, cut_block_at, direct_calls};
use crate::object_size::stated_size;
use crate::{Context, Pass};

const USE_LIMITS: UseLimits = UseLimits { uses: 200, merges: 200 };

const HARMLESS: FnAttrs = FnAttrs::REMOVABLE.union(FnAttrs::NO_READ).union(FnAttrs::ARG_MEMORY_ONLY);
const BORROWED: ParamFlags = ParamFlags::NO_CAPTURE.union(ParamFlags::READ_ONLY);

pub(crate) struct Effects {
    attrs: FnAttrs,
    params: SmallVec<[ParamFlags; 8]>,
    /// One bit for each of the first 64 parameters that nothing uses.
    unused_params: u64,
    /// The constant that it always returns, in the callee's numbering.
    result: Option<Value>,
}

impl Effects {
    pub fn infer(module: &Module, f: &Function, has_cycle: bool, walker: &mut PointerWalker) -> Effects {
        let mut attrs = HARMLESS | FnAttrs::NO_RETURN;
        let mut results = SmallVec::<[Value; 2]>::new();
        for block in f.blocks() {
            if attrs.intersects(HARMLESS) {
                f.nodes(block).for_each(|node| attrs -= refuted_attributes(module, f, node, attrs));
            }
            if f.op(f.terminator(block)) == Op::Return {
                attrs -= FnAttrs::NO_RETURN;
                results.extend_from_slice(f.operands(f.terminator(block)));
            }
        }
        if has_cycle && !(f.attrs.contains(FnAttrs::MUST_PROGRESS) && attrs.contains(FnAttrs::NO_WRITE)) {
            attrs -= FnAttrs::WILL_RETURN;
        }
        let is_sole = |first: &Value| f.signature.results.len() == 1 && results.iter().all(|other| other == first);
        let unused = f.params().iter().take(64).enumerate().filter(|&(_, &param)| !f.has_uses(param));
        Effects {
            attrs,
            params: f.params().iter().map(|&param| pointer_flags(f, param, walker)).collect(),
            unused_params: unused.fold(0, |bits, (index, _)| bits | 1 << index),
            result: results.first().copied().filter(|&first| f.op(first) == Op::Const).filter(is_sole),
        }
    }
}

/// The attributes that a function can't have because it contains `node`. Only those among `candidates` need be right.
#[inline]
fn refuted_attributes(module: &Module, f: &Function, node: Value, candidates: FnAttrs) -> FnAttrs {
    let op = f.op(node);
    if op.is_pure() {
        return FnAttrs::empty();
    }
    let mut refuted = match op {
        Op::Resume => FnAttrs::NO_UNWIND,
        // An invoke's exception leaves by a `Resume`, or past a pad that doesn't want it.
        _ if op.is_call() => (FnAttrs::NO_UNWIND | FnAttrs::WILL_RETURN) - f.call_site(node).attrs,
        _ if f.may_not_continue(node) => FnAttrs::WILL_RETURN,
        _ => FnAttrs::empty(),
    };
    let mut touched = FnAttrs::empty();
    touched.set(FnAttrs::NO_READ, f.may_read(node));
    touched.set(FnAttrs::NO_WRITE, f.may_write(node));
    if touched.is_empty() || !candidates.intersects(touched | FnAttrs::ARG_MEMORY_ONLY) {
        return refuted;
    }
    let mut touch = |pointer: Value, how: FnAttrs| match origin(module, f, pointer) {
        MemoryOrigin::Private => {}
        MemoryOrigin::Argument => refuted |= how,
        MemoryOrigin::Unknown => refuted |= how | FnAttrs::ARG_MEMORY_ONLY,
    };
    match op {
        Op::Load | Op::Store | Op::MemSet if f.mem(node).is_simple() => touch(f.operand(node, 0), touched),
        Op::MemCopy | Op::MemMove if f.mem(node).is_simple() => {
            touch(f.operand(node, 0), FnAttrs::NO_WRITE);
            touch(f.operand(node, 1), FnAttrs::NO_READ);
        }
        // Such a call may also change state that the module can't name, so what it reads and writes still counts.
        _ if op.is_call() && f.call_site(node).attrs.contains(FnAttrs::ARG_MEMORY_ONLY) => {
            f.call_args(node).iter().filter(|&&arg| f.ty(arg).is_ptr()).for_each(|&arg| touch(arg, touched));
            refuted |= touched;
        }
        _ => refuted |= touched | FnAttrs::ARG_MEMORY_ONLY,
    }
    refuted
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MemoryOrigin {
    /// The frame, or a constant: no caller can tell that it was touched.
    Private,
    Argument,
    Unknown,
}

fn origin(module: &Module, f: &Function, pointer: Value) -> MemoryOrigin {
    let Some(objects) = underlying_objects(f, pointer, |_| false) else { return MemoryOrigin::Unknown };
    let is_constant = |(symbol, _)| module.symbols[symbol].constant_data().is_some();
    let origin_of = |&object: &Value| match f.op(object) {
        Op::Alloca | Op::DynAlloca => MemoryOrigin::Private,
        Op::Symbol if f.as_symbol(object).is_some_and(is_constant) => MemoryOrigin::Private,
        Op::Param => MemoryOrigin::Argument,
        _ => MemoryOrigin::Unknown,
    };
    objects.iter().map(origin_of).max().unwrap_or(MemoryOrigin::Unknown)
}

/// Whether the function keeps no copy of a pointer parameter, and whether it also never writes through it.
fn pointer_flags(f: &Function, param: Value, walker: &mut PointerWalker) -> ParamFlags {
    if f.ty(param) != Type::PTR {
        return ParamFlags::empty();
    }
    let mut flags = BORROWED;
    let walk = walker.for_each_use(f, param, USE_LIMITS, |used| {
        match used.kind {
            UseKind::Offset | UseKind::Merge | UseKind::Inspect | UseKind::Borrow { may_write: false } => {}
            UseKind::Read if f.mem(used.user).is_simple() => {}
            UseKind::Write if f.mem(used.user).is_simple() => flags -= ParamFlags::READ_ONLY,
            UseKind::Borrow { may_write: true } => flags -= ParamFlags::READ_ONLY,
            _ => return ControlFlow::Break(()),
        }
        if used.observes_address(f) {
            flags &= ParamFlags::NO_ESCAPE | ParamFlags::READ_ONLY;
        }
        ControlFlow::Continue(())
    });
    if walk.is_break() { ParamFlags::empty() } else { flags }
}

#[derive(Default)]
pub(super) struct AnnotateCalls {
    calls: Vec<Value>,
    args: Vec<ParamAttrs>,
}

impl Pass for AnnotateCalls {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let Some(program) = cx.program else { return };
        let mut calls = std::mem::take(&mut self.calls);
        for (address, _) in f.symbols() {
            calls.extend(direct_calls(f, address));
        }
        for call in calls.drain(..) {
            // What followed a call that doesn't return is gone.
            if f.op(call) == Op::Removed {
                continue;
            }
            if let Some((callee, summary)) =
                f.callee(call).and_then(|callee| cx.pending_calls.optimized(program, cx.symbol, callee))
                && let Some(effects) = &summary.effects
                && !f.has_state(call)
                && cx.module.operation(f, call).is_none()
                && call_fits(f, call, &callee.signature)
                && !f.call_site(call).attrs.contains(FnAttrs::MUST_TAIL)
                && cx.rewrites.allow()
            {
                let is_allocation = stated_size(cx.module, f, call).is_some();
                self.annotate(f, call, callee, effects, is_allocation);
            }
        }
        self.calls = calls;
    }
}

impl AnnotateCalls {
    /// The arguments of an allocation give its size, even if the callee ignores them.
    fn annotate(&mut self, f: &mut Function, call: Value, callee: &Function, effects: &Effects, is_allocation: bool) {
        f.call_site_mut(call).attrs |= effects.attrs;
        self.args.clear();
        for (index, &flags) in effects.params.iter().enumerate() {
            let attrs = f.arg_attrs(call, index);
            let arg = f.call_args(call)[index];
            let is_unused = index < 64 && effects.unused_params >> index & 1 != 0;
            let declared = callee.signature.params[index].attrs;
            if is_unused && !is_allocation && declared == ParamAttrs::default() && attrs == declared {
                let nothing = f.undef(f.ty(arg));
                f.set_operand(call, index + 1, nothing);
            }
            if attrs.flags.contains(ParamFlags::BY_VALUE) {
                f.call_site_mut(call).attrs -= FnAttrs::NO_READ;
            }
            self.args.push(ParamAttrs { flags: attrs.flags | flags, ..attrs });
        }
        if self.args.iter().enumerate().any(|(index, &attrs)| attrs != f.arg_attrs(call, index)) {
            f.set_arg_attrs(call, &self.args);
        }
        if let Some(constant) = effects.result {
            let constant = f.import_constant(callee, constant);
            f.replace_uses(call, constant);
        }
        if let Some(next) = f.next(call).filter(|&next| f.op(next) != Op::Unreachable)
            && effects.attrs.contains(FnAttrs::NO_RETURN)
        {
            cut_block_at(f, next);
        }
    }
}
