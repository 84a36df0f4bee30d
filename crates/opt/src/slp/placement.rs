//! Finds a slot for each step of a graph, and checks that the accesses of memory may take theirs.
//!
//! An operation stands where the last of its scalars did. A step that only moves lanes stands just before its first
//! user, or outside the loop if its inputs do.

use graver_ir::{Block, Value};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Surroundings};
use super::schedule::Slot;
use crate::vector_plan::{StepId, StepKind};

/// The slot of each live step but the inputs.
pub(super) type Placement = FxHashMap<StepId, Slot>;

impl Graph<'_, '_> {
    pub fn place(&mut self, live: &[StepId]) -> Option<Placement> {
        let mut slots = Placement::default();
        let deadlines = self.deadlines(live);
        for &(step, slot) in &deadlines {
            self.demand(&mut slots, step, slot);
        }
        for &id in live.iter().rev() {
            let home = self.homes.get(&id).copied();
            let slot = match (home, slots.get(&id).copied()) {
                (Some(home), Some(wanted)) if !home.is_fixed && !self.dominates(home.slot.block, wanted.block) => {
                    wanted
                }
                (Some(home), _) => home.slot,
                (None, Some(wanted)) => wanted,
                (None, None) => continue,
            };
            slots.insert(id, slot);
            if self.plan[id].kind != StepKind::Carried {
                for input in self.plan[id].inputs.clone() {
                    self.demand(&mut slots, input, slot);
                }
            }
        }
        slots.retain(|&id, _| !matches!(self.plan[id].kind, StepKind::Input(_)));
        for &id in live {
            if slots.contains_key(&id) && self.plan[id].kind != StepKind::Carried {
                let slot = self.settle(&slots, id)?;
                slots.insert(id, slot);
            }
        }
        deadlines.into_iter().all(|(step, slot)| self.is_ready(&slots, step, slot)).then_some(slots)
    }

    /// The steps that something other than a later step needs, and by when.
    fn deadlines(&mut self, live: &[StepId]) -> Vec<(StepId, Slot)> {
        let f = self.f;
        let schedule = &mut *self.around.schedule;
        let mut deadlines = Vec::new();
        for phi in live.iter().filter(|&&id| self.plan[id].kind == StepKind::Carried) {
            let preds = f.preds(self.homes[phi].slot.block);
            for (&input, pred) in self.plan[*phi].inputs[1..].iter().zip(preds) {
                deadlines.push((input, schedule.end_of(f, pred.block)));
            }
        }
        deadlines.extend(self.replacement.map(|(root, step)| (step, schedule.before(f, root))));
        deadlines
    }

    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.around.analyses.dominators().dominates(above, below)
    }

    fn demand(&mut self, slots: &mut Placement, step: StepId, slot: Slot) {
        let merged = slots.get(&step).map_or(slot, |&known| self.before_both(known, slot));
        slots.insert(step, merged);
    }

    /// The last slot that dominates both.
    pub fn before_both(&mut self, first: Slot, second: Slot) -> Slot {
        let dominators = self.around.analyses.dominators();
        // The search climbs from its first block, and the shallower one has less far to go.
        let mut blocks = [first.block, second.block];
        blocks.sort_by_key(|&block| dominators.depth(block));
        let common = dominators.common(blocks[0], blocks[1]);
        let in_common = [first, second].into_iter().filter(|slot| slot.block == common);
        in_common.min_by_key(|slot| slot.index).unwrap_or_else(|| self.around.schedule.end_of(self.f, common))
    }

    /// The first slot that can use a step's result, unless any can.
    pub fn ready_at(&mut self, slots: &Placement, id: StepId) -> Option<Slot> {
        match self.plan[id].kind {
            StepKind::Input(value) => self.around.schedule.after(self.f, value),
            _ => slots.get(&id).copied(),
        }
    }

    pub fn is_ready(&mut self, slots: &Placement, id: StepId, slot: Slot) -> bool {
        self.ready_at(slots, id).is_none_or(|ready| match ready.block == slot.block {
            true => ready.index <= slot.index,
            false => self.dominates(ready.block, slot.block),
        })
    }

    /// A step's final slot, once its inputs have theirs.
    fn settle(&mut self, slots: &Placement, id: StepId) -> Option<Slot> {
        let inputs = self.plan[id].inputs.clone();
        let home = self.homes.get(&id).copied();
        let mut slot = slots[&id];
        if home.is_none() && !matches!(self.plan[id].kind, StepKind::Address { .. }) {
            let loops = self.around.analyses.loops();
            while let Some(preheader) = loops.innermost(slot.block).and_then(|inner| loops.preheader(self.f, inner)) {
                let outside = self.around.schedule.end_of(self.f, preheader);
                if !inputs.iter().all(|&input| self.is_ready(slots, input, outside)) {
                    break;
                }
                slot = outside;
            }
        }
        if !home.is_some_and(|home| home.is_fixed) {
            for &input in &inputs {
                let ready = self.ready_at(slots, input).filter(|ready| ready.block == slot.block);
                slot.index = slot.index.max(ready.map_or(0, |ready| ready.index));
            }
        }
        let is_in_block = slot.index <= self.around.schedule.end_of(self.f, slot.block).index;
        (is_in_block && inputs.iter().all(|&input| self.is_ready(slots, input, slot))).then_some(slot)
    }

    /// Whether each two accesses that would change their order are independent. Scalar loads that `dies` are gone.
    pub fn keeps_order(&mut self, slots: &Placement, dies: impl Fn(Value) -> bool) -> bool {
        let f = self.f;
        let Surroundings { schedule, aliases, .. } = &mut *self.around;
        // Within a slot, steps come after what earlier graphs put there, and in their own order.
        let mut moves: Vec<(Value, (u32, usize))> = Vec::new();
        let mut regions = Vec::new();
        for joint in &self.accesses {
            let Some(slot) = slots.get(&joint.step) else { continue };
            moves.extend(joint.scalars.iter().map(|&scalar| (scalar, (slot.time(), 1 + joint.step.index()))));
            regions.push(joint.region);
        }
        moves.sort_unstable();
        regions.sort_unstable();
        regions.dedup();
        for region in regions {
            // Each access that would run: what it was, when it will be, and whether it moves.
            let mut future = Vec::new();
            for timed in &schedule.regions[region].accesses {
                let node = timed.access.node;
                let is_scalar = timed.is_scalar();
                let first = moves.partition_point(|&(scalar, _)| scalar < node);
                let own = moves[first..].iter().take_while(|&&(scalar, _)| is_scalar && scalar == node);
                future.extend(own.map(|&(_, when)| (timed, when, true)));
                if !is_scalar || !dies(node) {
                    future.push((timed, (timed.time, 0), false));
                }
            }
            for &(moved, when, _) in future.iter().filter(|&&(.., is_moved)| is_moved) {
                let location = &moved.access.location;
                for &(other, other_when, _) in &future {
                    let sinks_past = moved.time < other.time && when > other_when;
                    let rises_past = moved.time > other.time && when < other_when;
                    let depends = match moved.access.writes {
                        true => sinks_past && aliases.may_interfere(f, &other.access, location),
                        false if sinks_past => aliases.may_overwrite(f, &other.access, location),
                        false => rises_past && aliases.may_change(f, &other.access, location),
                    };
                    if depends {
                        return false;
                    }
                }
            }
        }
        true
    }
}
