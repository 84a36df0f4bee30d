//! The rules of managed code.

use super::{NodeVerdict, require};
use crate::{BundleKind, CallConv, FnAttrs, Function, Kind, Module, Op, Operation, Role, Type, Value};

/// For any call of a function that is managed.
pub(super) fn check_call(module: &Module, f: &Function, call: Value) -> NodeVerdict {
    let site = f.call_site(call);
    if site.state.is_some() {
        require(matches!(f.op(call), Op::Call | Op::Invoke), "of assembly or an intrinsic can't have a state")?;
        require(!site.attrs.contains(FnAttrs::MUST_TAIL), "that is `musttail` can't have a state")?;
        check_state(f, call)?;
    }
    let is_plain = site.conv != CallConv::Tail || site.attrs.contains(FnAttrs::MUST_TAIL);
    require(is_plain || !f.is_safepoint(call), "that is a safepoint can't use `tailcc`")?;
    let Some(role) = module.role(f, call) else { return Ok(()) };
    if role.is_built_in() {
        require(site.state.is_some(), "of a guard, a checkpoint or a deoptimization needs a state")?;
        require(f.op(call) == Op::Call, "can't be used for a guard, a checkpoint or a deoptimization")?;
    } else {
        let signature = f.callee(call).and_then(|callee| module.symbols[callee].as_function()).map(|it| &it.signature);
        let fits = signature.is_some_and(|signature| {
            f.call_args(call).iter().map(|&arg| f.ty(arg)).eq(signature.params.iter().map(|param| param.ty))
                && f.results(call).map(|result| f.ty(result)).eq(signature.results.iter().copied())
        });
        require(fits && site.fixed_args.is_none(), "of an operation must have its signature")?;
        require(!site.attrs.contains(FnAttrs::MUST_TAIL), "of an operation can't be `musttail`")?;
    }
    let first = f.call_args(call).first().map_or(Type::VOID, |&arg| f.ty(arg));
    let has_result = f.result_count(call) > 0;
    match role {
        Role::Guard => require(first == Type::I1 && !has_result, "of a guard needs a condition, and has no result"),
        Role::Checkpoint => require(!has_result, "of a checkpoint has no result"),
        Role::Deoptimize => {
            let ends = |next: Value| match f.op(next) {
                Op::Return => f.results(call).eq(f.operands(next).iter().copied()),
                op => op == Op::Unreachable,
            };
            // Once it is expanded, its result may take any way to the return.
            let is_lowered = f.callee(call).is_none_or(|callee| !module.symbols[callee].name.starts_with(b"llvm."));
            require(is_lowered || f.next(call).is_some_and(ends), "that deoptimizes must precede a `ret` of its result")
        }
        Role::Allocate => {
            let is_reference = f.result_count(call) == 1 && f.ty(call).is_managed() && !f.ty(call).is_vector();
            require(is_reference, "of an allocation must give a reference")
        }
        Role::Barrier | Role::OldBarrier => {
            require(first.is_managed() && !has_result, "of a barrier needs an object, and has no result")
        }
        Role::Pure => require(site.state.is_none(), "of a pure operation can't have a state"),
        Role::Opaque | Role::Once | Role::Poll => Ok(()),
    }
}

fn check_state(f: &Function, call: Value) -> NodeVerdict {
    let bundles = f.call_site(call).bundles();
    let operands = f.operands(call);
    let objects = bundles.iter().filter(|bundle| bundle.kind == BundleKind::Object).count();
    let frames = bundles.iter().take_while(|bundle| bundle.kind == BundleKind::Frame).count();
    let is_llvm_state = bundles.len() == 1 && bundles[0].kind == BundleKind::Deopt;
    require(
        is_llvm_state || frames > 0 && frames + objects == bundles.len(),
        "needs one `deopt` bundle, or frames and then objects",
    )?;
    for &value in f.state_values(call) {
        let ty = f.ty(value);
        let is_word = matches!(ty.kind(), Kind::Ptr | Kind::Float | Kind::Double)
            || ty.is_int() && matches!(ty.bits(), 1 | 8 | 16 | 32 | 64);
        if !is_word || ty.is_vector() {
            return Err(format!("can't have a value of type `{ty}` in its state"));
        }
        let is_known = ty != Type::VIRTUAL_OBJECT || f.const_bits(value).is_some_and(|index| index < objects as u64);
        require(is_known, "names an object that its state lacks")?;
    }
    let number = |value: &Value| if f.ty(*value).is_int() { f.const_bits(*value) } else { None };
    f.bundles(call).try_for_each(|(kind, range)| match (kind, &operands[range]) {
        (BundleKind::Deopt, _) => Ok(()),
        (BundleKind::Frame, values) => {
            let is_placed = values.len() >= 2 && values[..2].iter().all(|value| number(value).is_some());
            require(is_placed, "needs two integer constants, a method and a position, at the start of each frame")
        }
        (BundleKind::Object, values) => {
            let fields = values.first().and_then(number).and_then(|count| values[1..].get(count as usize..));
            let is_field = |pair: &[Value]| pair.len() == 2 && number(&pair[0]).is_some();
            require(fields.is_some_and(|fields| fields.chunks(2).all(is_field)), "has a malformed object in its state")
        }
    })
}

/// What holds of a node as its author wrote it, but not once operations are expanded. `own` is the function's role.
pub(super) fn check_written(own: Option<&Operation>, f: &Function, node: Value) -> NodeVerdict {
    match f.op(node) {
        Op::PtrToInt | Op::IntToPtr if own.is_none() => require(
            !f.ty(node).is_managed() && !f.ty(f.operand(node, 0)).is_managed(),
            "converts between a reference and an integer, which only an operation's expansion function may do",
        ),
        Op::Thread if own.is_none() => {
            require(f.attrs.contains(FnAttrs::GC), "must be in a function with `gc \"graver\"`, or in an operation")
        }
        _ => Ok(()),
    }
}
