//! Implicit null checks: decides which checks can be left to the fault of an access that follows them.
//!
//! A fault resumes where the branch would have gone. So between the branch and the access, nothing may change that
//! the other side can see: no memory, and no register that it needs.

use super::NullCheck;
use crate::{Emission, Encoder, InstTraits, Move, RegSet, ValueLocation};

/// How many instructions may come before the access.
const MAX_DISTANCE: usize = 8;

/// What an instruction does, for this purpose.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum NullCheckProbe {
    /// It changes only its results and the flags, and can't fault.
    Harmless,
    /// The first thing that it does is to read or write at a constant offset from this operand.
    Access {
        base: usize,
        offset: i32,
    },
    Other,
}

/// A check that is left out.
#[derive(Clone, Copy)]
pub(crate) struct Implicit {
    pub check: NullCheck,
    /// The instruction that faults in its place.
    pub access: u32,
}

/// Blocks below `frameless` run before the prologue.
pub(crate) fn choose(encoder: &impl Encoder, e: &Emission, frameless: u32) -> Vec<Implicit> {
    let checks = e.body.managed.null_checks.iter().zip(&e.allocation.busy_at_checks);
    let implicit = |(&check, &busy)| Some(Implicit { check, access: find_access(encoder, e, frameless, check, busy)? });
    checks.filter_map(implicit).collect()
}

fn find_access(encoder: &impl Encoder, e: &Emission, frameless: u32, check: NullCheck, busy: RegSet) -> Option<u32> {
    let Emission { body, allocation, .. } = *e;
    let operands = |inst: u32| body.insts[inst as usize].operands.range();
    let block = body.block(check.block);
    let start = body.branch_start(check.block);
    let edge = block.succs.start + check.side;
    let next = body.edge(edge).to;
    let is_plain_test = !body.insts[start as usize].traits.contains(InstTraits::READS_FLAGS)
        && (start..block.insts.end).flat_map(operands).all(|at| !body.operands[at].is_def());
    let null_edge = check.null_edge(body);
    let first = body.block(body.edge(null_edge).to).insts.start;
    let first_moves = || allocation.moves_on(null_edge).iter().chain(allocation.moves_before(first));
    let is_free = |location: ValueLocation| {
        location.as_reg().is_some_and(|reg| !busy.contains(reg)) && first_moves().all(|copy| copy.from != location)
    };
    let are_harmless = |moves: &[Move]| moves.iter().all(|copy| is_free(copy.to));
    let keeps_frame = (check.block < frameless) == (next < frameless);
    if !is_plain_test || !keeps_frame || body.preds_of(next).len() != 1 || !are_harmless(allocation.moves_on(edge)) {
        return None;
    }
    let insts = body.block(next).insts;
    for number in (insts.start..insts.end - 1).take(MAX_DISTANCE) {
        let inst = &body.insts[number as usize];
        let at = &allocation.locations[operands(number)];
        if !are_harmless(allocation.moves_before(number)) || !inst.clobbers.is_empty() {
            return None;
        }
        let is_neutral = inst.traits.intersects(InstTraits::MATERIALIZE | InstTraits::COPY);
        let own = &body.operands[operands(number)];
        let results = || own.iter().zip(at).filter(|(operand, _)| operand.is_def()).map(|(_, &at)| at);
        let probe = if is_neutral { NullCheckProbe::Harmless } else { encoder.probe(inst, at) };
        match probe {
            NullCheckProbe::Harmless if results().all(is_free) => {}
            // A load of a pair may change its registers even as it faults.
            NullCheckProbe::Access { base, offset } if results().count() < 2 || results().all(is_free) => {
                let is_guarded = u32::try_from(offset).is_ok_and(|offset| offset < e.module.managed.guard_bytes);
                return (is_guarded && own[base].vreg == check.pointer).then_some(number);
            }
            _ => return None,
        }
    }
    None
}
