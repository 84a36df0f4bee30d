//! Moves invariant nodes to the preheader.
//!
//! An invariant node that isn't worth a register stays, but passes its cost on to its users. Once one of them is worth
//! moving, it takes along the operands that stayed.

use graver_ir::analysis::Snapshot;
use graver_ir::{CostKind, FnAttrs, Function, Op, ParamFlags, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::survey::LoopSurvey;
use crate::Rewrites;
use crate::analysis::address::constant_step;
use crate::analysis::cost::CostModel;
use crate::memory::alias::{AccessKind, Aliases};

/// With more writers than this, a loop is taken to change all memory that can change.
const MAX_WRITERS: usize = 128;
/// What it costs to fetch a value that was moved out and then spilled.
const RELOAD_COST: u32 = 1;

#[derive(Default)]
pub(super) struct Hoister {
    /// The invariant nodes that are still in the loop, and what moving each would save.
    staying: FxHashMap<Value, u32>,
}

impl Hoister {
    pub fn run(
        &mut self,
        f: &mut Function,
        aliases: &mut Aliases,
        analyses: Snapshot,
        costs: CostModel,
        survey: &mut LoopSurvey,
        rewrites: &mut Rewrites,
    ) {
        let loops = analyses.loops();
        let frequencies = analyses.frequencies();
        if !self.staying.is_empty() {
            self.staying = FxHashMap::default();
        }
        for &block in loops.own_blocks(survey.id) {
            let frequency = frequencies.of(block);
            if frequency < frequencies.of(survey.preheader) {
                continue;
            }
            let mut cursor = f.first_node(block);
            while let Some(node) = cursor {
                cursor = f.next(node);
                let cost_of = |&operand: &Value| {
                    if survey.is_outside(f, loops, operand) {
                        Some(0)
                    } else {
                        self.staying.get(&f.definer(operand)).copied()
                    }
                };
                if !(f.op(node).is_pure() || matches!(f.op(node), Op::Load | Op::Call | Op::Intrinsic)) {
                    continue;
                }
                let Some(inherited) = f.operands(node).iter().map(cost_of).sum::<Option<u32>>() else { continue };
                if !can_hoist(f, aliases, survey, node) {
                    continue;
                }
                let saving = (inherited + saved_cost(f, costs, node)).min(u16::MAX.into());
                let frees_register = f.operands(node).iter().any(|&operand| {
                    f.has_one_use(operand)
                        && !matches!(f.op(operand), Op::Alloca | Op::Symbol)
                        && survey.is_outside(f, loops, operand)
                });
                let is_affordable = frees_register || survey.has_register(f.ty(node));
                let pays = saving > 0 && is_affordable || saving > RELOAD_COST && survey.is_hot(frequency);
                if pays && rewrites.allow() {
                    self.hoist(f, survey, node);
                    if !frees_register {
                        survey.take_register(f.ty(node));
                    }
                } else {
                    self.staying.insert(node, saving);
                }
            }
        }
    }

    /// Moves a node, after those of its operands that stayed.
    fn hoist(&mut self, f: &mut Function, survey: &LoopSurvey, root: Value) {
        let mut pending: SmallVec<[Value; 8]> = smallvec![root];
        while let Some(&node) = pending.last() {
            let mut definers = f.operands(node).iter().map(|&operand| f.definer(operand));
            if let Some(operand) = definers.find(|definer| self.staying.contains_key(definer)) {
                self.staying.remove(&operand);
                pending.push(operand);
                continue;
            }
            let anchor = f.terminator(survey.preheader);
            if f.scopes(node).mentioned() & survey.restarted_scopes != 0 {
                f.clear_scopes(node);
            }
            if survey.is_guaranteed_to_execute(node) {
                f.move_before(anchor, node);
            } else {
                f.speculate(anchor, node);
            }
            pending.pop();
        }
    }
}

/// What an iteration saves if the node moves out.
fn saved_cost(f: &Function, costs: CostModel, node: Value) -> u32 {
    match f.op(node) {
        // Selection folds an offset into an address, and repeats a comparison where it is used.
        Op::ICmp | Op::FCmp => 0,
        _ if constant_step(f, node).is_some() => 0,
        Op::Load => RELOAD_COST,
        // Even a free node is better outside, where the other loop passes see that it is invariant.
        _ => costs.of_node(f, node, CostKind::Latency).max(1),
    }
}

/// Whether a node with invariant operands gives the same in every iteration, and may run in the preheader.
fn can_hoist(f: &Function, aliases: &mut Aliases, survey: &LoopSurvey, node: Value) -> bool {
    match f.op(node) {
        Op::Load => aliases.access(f, node).filter(|access| access.kind == AccessKind::Load).is_some_and(|access| {
            let leaves_scope = aliases.mentions(&access.location, survey.restarted_scopes);
            let location = &if leaves_scope { access.location.unscoped() } else { access.location };
            let mut writers = survey.writers.iter().map(|&index| &survey.accesses[index]);
            (survey.is_guaranteed_to_execute(node) || aliases.is_always_readable(f, location))
                && (location.is_constant
                    || writers.len() <= MAX_WRITERS && !writers.any(|writer| aliases.may_change(f, writer, location)))
        }),
        Op::Call | Op::Intrinsic => {
            let site = f.call_site(node);
            site.attrs.contains(FnAttrs::REMOVABLE)
                && !site.attrs.intersects(FnAttrs::STRICT_FP | FnAttrs::RETURNS_TWICE)
                && !site.result_attrs.flags.contains(ParamFlags::NO_ALIAS)
                && survey.is_guaranteed_to_execute(node)
                && (!f.may_read(node) || survey.writers.is_empty())
        }
        _ => f.is_speculatable(node) || survey.is_guaranteed_to_execute(node),
    }
}
