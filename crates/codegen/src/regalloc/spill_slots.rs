//! Spill slots, and stack slot coloring: webs whose live ranges follow one another share a slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use graver_ir::{Align, EntityRef, PrimaryMap};

use super::{Allocation, AllocationContext};
use crate::{FrameSlot, FrameSlotData, Purpose, Reg, ValueLocation};

/// A slot has a power of two of bytes, from 1 to 64.
pub(super) const SIZE_CLASSES: usize = 7;

/// Says where each split web is while it is in no register: in a spill slot, unless it can be rematerialized.
pub(super) fn assign(
    cx: &mut AllocationContext,
    slots: &mut PrimaryMap<FrameSlot, FrameSlotData>,
    spill_locations: &mut Vec<ValueLocation>,
) {
    spill_locations.resize(cx.body.vregs.len(), ValueLocation::Reg(Reg(0)));
    let live_ranges = &cx.liveness.live_ranges;
    cx.split_webs.sort_unstable_by_key(|web| (live_ranges[web.index()].ranges[0].start, *web));
    // For each size, the slots with the positions from which they are free, earliest first.
    let mut by_width: [BinaryHeap<Reverse<(u32, FrameSlot)>>; SIZE_CLASSES] = Default::default();
    for &web in cx.split_webs.iter() {
        if cx.body.vregs[web].remat.is_some() {
            spill_locations[web.index()] = ValueLocation::Remat(web);
            continue;
        }
        let live = &live_ranges[web.index()];
        let width = cx.webs.widths[web.index()];
        let may_share = !live.is_unknown && !cx.body.calls_setjmp;
        let ending = &mut by_width[size_class(width)];
        let slot = match ending.peek() {
            Some(&Reverse((end, slot))) if may_share && end <= live.ranges[0].start => {
                ending.pop();
                slot
            }
            _ => slots.push(of_width(width)),
        };
        if may_share {
            ending.push(Reverse((live.ranges[live.ranges.len() - 1].end, slot)));
        }
        spill_locations[web.index()] = ValueLocation::Slot(slot);
    }
}

#[inline]
pub(super) fn size_class(width: u8) -> usize {
    width.next_power_of_two().ilog2() as usize
}

pub(super) fn of_width(width: u8) -> FrameSlotData {
    let size = u64::from(width.next_power_of_two());
    FrameSlotData { size, align: Align::new(size.min(16)), purpose: Purpose::Spill }
}

/// A web may have stayed in registers after all. Its slot then takes no room.
pub(super) fn drop_unused(slots: &mut PrimaryMap<FrameSlot, FrameSlotData>, first_spill: usize, out: &Allocation) {
    if slots.len() == first_spill {
        return;
    }
    let mut is_used = vec![false; slots.len()];
    for location in out.locations.iter().copied().chain(out.moves.iter().flat_map(|copy| [copy.from, copy.to])) {
        if let ValueLocation::Slot(slot) = location {
            is_used[slot.index()] = true;
        }
    }
    for (_, data) in slots.iter_mut().skip(first_spill).filter(|(slot, _)| !is_used[slot.index()]) {
        data.size = 0;
        data.align = Align::BYTE;
    }
}
