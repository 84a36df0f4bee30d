//! What inlining does to the attributes of functions, as one table.
//!
//! An attribute that is not listed is the caller's own affair: the inlined code runs under the caller's.

use graver_ir::{FnAttrs, Module, SymbolId};

/// When a difference between caller and callee keeps a call. `alwaysinline` overrides it.
#[derive(Clone, Copy)]
enum Demand {
    None,
    /// The caller must have it if the callee does.
    CallerHasIt,
    Equal,
}

/// What the caller gets from a callee that is inlined.
#[derive(Clone, Copy)]
enum Merge {
    Nothing,
    Union,
    /// The union, unless the caller has none of the row: it has then opted out.
    Strengthen,
}

const SIGNING: FnAttrs = FnAttrs::SIGN_RETURN.union(FnAttrs::SIGN_LEAF_RETURN).union(FnAttrs::SIGN_WITH_KEY_B);

const RULES: &[(FnAttrs, Demand, Merge)] = &[
    (FnAttrs::NULL_IS_VALID, Demand::Equal, Merge::Union),
    (FnAttrs::STRICT_FP, Demand::Equal, Merge::Union),
    (FnAttrs::MAY_FLUSH_DENORMALS, Demand::CallerHasIt, Merge::Union),
    (FnAttrs::NO_LIBRARY, Demand::CallerHasIt, Merge::Union),
    (FnAttrs::NO_JUMP_TABLES, Demand::None, Merge::Union),
    (FnAttrs::PROBE_STACK, Demand::None, Merge::Union),
    (FnAttrs::NO_RED_ZONE, Demand::None, Merge::Union),
    (FnAttrs::MANAGED, Demand::None, Merge::Union),
    (FnAttrs::PROTECTS_STACK, Demand::None, Merge::Strengthen),
    (SIGNING, Demand::Equal, Merge::Nothing),
];

pub(super) fn are_compatible(caller: FnAttrs, callee: FnAttrs) -> bool {
    RULES.iter().all(|&(row, demand, _)| match demand {
        Demand::None => true,
        Demand::CallerHasIt => caller.contains(callee & row),
        Demand::Equal => caller & row == callee & row,
    })
}

/// The caller's attributes once it holds the callee's body.
pub(super) fn merge(mut caller: FnAttrs, callee: FnAttrs, callee_has_cycle: bool) -> FnAttrs {
    for &(row, _, merge) in RULES {
        match merge {
            Merge::Union => caller |= callee & row,
            Merge::Strengthen if caller.intersects(row) => caller |= callee & row,
            Merge::Strengthen | Merge::Nothing => {}
        }
    }
    if callee_has_cycle && !callee.contains(FnAttrs::MUST_PROGRESS) {
        caller -= FnAttrs::MUST_PROGRESS;
    }
    caller
}

/// Whether the caller's stack probes are as close together as the callee asks. Passes can't change that interval.
pub(super) fn probes_as_closely(module: &Module, caller: SymbolId, callee: SymbolId) -> bool {
    let interval = |id: SymbolId| module.symbols[id].as_function()?.options.probe_interval;
    interval(callee).is_none_or(|wanted| interval(caller).is_some_and(|own| own <= wanted))
}
