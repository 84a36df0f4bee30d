//! Stack coloring: gives each `Alloca` a slot. Variables that are never alive together share one.
//!
//! A variable is alive from a `LifetimeStart` to a `LifetimeEnd`, or throughout if it has no start. One forward flow of
//! bit sets finds what may be alive at each start, and so which variables interfere. Below a canary, variables share
//! only with those that belong in the same part of the frame.

use graver_ir::analysis::refill;
use graver_ir::{EntityRef, Function, Op, Value};

use super::plan::BlockPlan;
use super::protector;
use crate::{FrameSlot, FrameSlotData, MachineBody, Purpose};

/// Only this many variables, the largest, may share.
const MAX_SHARERS: usize = u128::BITS as usize;
const MAX_SWEEPS: usize = 12;

#[derive(Default)]
pub(super) struct Variables {
    /// By value; meaningful for an `Alloca` only.
    slots: Vec<FrameSlot>,
    sharers: Vec<Value>,
    /// In program order.
    markers: Vec<LifetimeMarker>,
    /// For each block, a bit for each sharer.
    alive_on_entry: Vec<u128>,
    /// For each sharer, a bit for each that it interferes with.
    interference: Vec<u128>,
}

#[derive(Clone, Copy)]
struct LifetimeMarker {
    block: u32,
    sharer: u8,
    is_start: bool,
}

pub(super) fn needs_slot(f: &Function, alloca: Value) -> bool {
    f.users(alloca).any(|user| !matches!(f.op(user), Op::LifetimeStart | Op::LifetimeEnd))
}

impl Variables {
    #[inline]
    pub fn slot(&self, alloca: Value) -> FrameSlot {
        self.slots[alloca.index()]
    }

    pub fn shares_slot(&self, alloca: Value) -> bool {
        let sharers = &self.sharers[..self.sharers.len().min(MAX_SHARERS)];
        sharers.contains(&alloca)
            && sharers.iter().any(|&other| other != alloca && self.slot(other) == self.slot(alloca))
    }

    pub fn assign(
        &mut self,
        f: &Function,
        plan: &BlockPlan,
        may_share: bool,
        has_protector: bool,
        body: &mut MachineBody,
    ) {
        let purpose_of = |alloca| if has_protector { protector::purpose(f, alloca) } else { Purpose::Variable };
        self.slots.resize(f.value_count(), FrameSlot::new(0));
        self.sharers.clear();
        for alloca in f.nodes(Function::ENTRY).filter(|&node| f.op(node) == Op::Alloca && needs_slot(f, node)) {
            if may_share && f.users(alloca).any(|user| f.op(user) == Op::LifetimeStart) {
                self.sharers.push(alloca)
            } else {
                self.add_slot(f, alloca, purpose_of(alloca), body)
            }
        }
        self.sharers.sort_by_key(|&alloca| std::cmp::Reverse(f.stack_shape(alloca).size));
        let count = self.sharers.len().min(MAX_SHARERS);
        let is_solved = count > 1 && self.find_interference(f, plan, body, count);
        let mut groups: Vec<(FrameSlot, u128)> = Vec::new();
        for index in 0..self.sharers.len() {
            let alloca = self.sharers[index];
            let purpose = purpose_of(alloca);
            let can_join = |slot: FrameSlot, members: u128| {
                members & self.interference[index] == 0 && body.slots[slot].purpose == purpose
            };
            if !is_solved || index >= count {
                self.add_slot(f, alloca, purpose, body);
            } else if let Some((slot, members)) =
                groups.iter_mut().find(|&&mut (slot, members)| can_join(slot, members))
            {
                body.slots[*slot].align = body.slots[*slot].align.max(f.stack_shape(alloca).align);
                self.slots[alloca.index()] = *slot;
                *members |= 1 << index;
            } else {
                self.add_slot(f, alloca, purpose, body);
                groups.push((self.slot(alloca), 1 << index));
            }
        }
    }

    fn add_slot(&mut self, f: &Function, alloca: Value, purpose: Purpose, body: &mut MachineBody) {
        let shape = f.stack_shape(alloca);
        let data = FrameSlotData { size: shape.size.max(1), align: shape.align, purpose };
        self.slots[alloca.index()] = body.slots.push(data);
    }

    /// Returns whether the data flow reached its fixed point.
    fn find_interference(&mut self, f: &Function, plan: &BlockPlan, body: &MachineBody, count: usize) -> bool {
        self.markers.clear();
        for (number, &block) in (0..).zip(&plan.order) {
            for node in f.nodes(block).filter(|&node| matches!(f.op(node), Op::LifetimeStart | Op::LifetimeEnd)) {
                let variable = f.operand(node, 0);
                if f.op(variable) != Op::Alloca {
                    return false;
                }
                if let Some(index) = self.sharers[..count].iter().position(|&sharer| sharer == variable) {
                    let is_start = f.op(node) == Op::LifetimeStart;
                    self.markers.push(LifetimeMarker { block: number, sharer: index as u8, is_start });
                }
            }
        }
        refill(&mut self.alive_on_entry, body.blocks.len(), 0);
        refill(&mut self.interference, count, 0);
        let mut is_settled = false;
        for _ in 0..MAX_SWEEPS {
            if !self.sweep(body) {
                is_settled = true;
                break;
            }
        }
        // Interference is symmetric.
        for index in 0..count {
            let met = self.interference[index];
            for other in (0..count).filter(|other| met >> other & 1 != 0) {
                self.interference[other] |= 1 << index;
            }
        }
        is_settled
    }

    /// Returns whether another is needed.
    fn sweep(&mut self, body: &MachineBody) -> bool {
        let mut markers = self.markers.iter().peekable();
        let mut has_changed = false;
        for (number, block) in (0..).zip(&body.blocks) {
            let mut alive = self.alive_on_entry[number as usize];
            while let Some(marker) = markers.next_if(|marker| marker.block == number) {
                if marker.is_start {
                    self.interference[usize::from(marker.sharer)] |= alive;
                    alive |= 1 << marker.sharer;
                } else {
                    alive &= !(1 << marker.sharer);
                }
            }
            for edge in &body.edges[block.succs.range()] {
                let known = &mut self.alive_on_entry[edge.to as usize];
                has_changed |= edge.to <= number && alive & !*known != 0;
                *known |= alive;
            }
        }
        has_changed
    }
}
