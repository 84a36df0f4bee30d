//! Whether a callee's body would mean the same in place of its call.

use graver_ir::{BundleKind, FnAttrs, Function, Op};

use super::refusal::Refusal;
use super::{Candidate, attributes, unwinding};
use crate::Context;
use crate::edit::call_fits;
use crate::interprocedural::Traits;
use crate::interprocedural::program::personality;

pub(super) fn check(f: &Function, cx: &Context, candidate: Candidate) -> Result<(), Refusal> {
    let Candidate { call, symbol, body, summary, .. } = candidate;
    let has = |traits| summary.traits.intersects(traits);
    Refusal::Interposable.when(cx.module.symbols[symbol].linkage.is_interposable())?;
    Refusal::MustTail.when(f.call_site(call).attrs.contains(FnAttrs::MUST_TAIL))?;
    Refusal::BoundToFrame.when(
        has(Traits::NEVER_INLINE)
            || body.attrs.intersects(FnAttrs::RETURNS_TWICE | FnAttrs::REALIGN_STACK)
            || body.signature.conv.guarantees_tail_calls() && has(Traits::HAS_CALLS),
    )?;

    let own_cpu = cx.module.cpu_of(cx.symbol);
    let its_cpu = cx.module.cpu_of(symbol);
    if own_cpu != its_cpu {
        Refusal::Features.when(has(Traits::PASSES_WIDE_VECTORS) || !cx.target.has_features_of(own_cpu, its_cpu))?;
    }

    let is_invoke = f.op(call) == Op::Invoke;
    Refusal::Unwinding.when(
        has(Traits::HAS_LANDING_PAD) && personality(cx.module, cx.symbol) != personality(cx.module, symbol)
            || is_invoke && has(Traits::HAS_FILTER)
            || is_invoke && has(Traits::HAS_CALLS) && unwinding::has_wide_pad(f, call),
    )?;
    Refusal::Signature.unless(call_fits(f, call, &body.signature))?;
    let has_stack_memory = has(Traits::HAS_ALLOCAS | Traits::GROWS_STACK);
    Refusal::Attributes.when(has_stack_memory && !attributes::probes_as_closely(cx.module, cx.symbol, symbol))?;
    Refusal::Managed.unless(keeps_managed_meaning(f, cx, candidate))
}

/// Operations are expanded later, stack maps are per function, and a state needs its caller's.
fn keeps_managed_meaning(f: &Function, cx: &Context, Candidate { call, body, summary, .. }: Candidate) -> bool {
    let own_state = f.call_site(call).bundles().first().map(|bundle| bundle.kind);
    let can_extend = |traits, kind| !summary.traits.contains(traits) || own_state == Some(kind);
    cx.module.operation(f, call).is_none()
        && f.attrs.contains(body.attrs & FnAttrs::COLLECTED)
        && !body.attrs.contains(FnAttrs::SETS_THREAD)
        && !(f.attrs.intersects(FnAttrs::COLLECTED) && summary.traits.contains(Traits::COPIES_WORDS))
        && can_extend(Traits::HAS_FRAMES, BundleKind::Frame)
        && can_extend(Traits::HAS_LLVM_STATES, BundleKind::Deopt)
}
