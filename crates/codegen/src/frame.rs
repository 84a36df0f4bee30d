//! Places the slots of a frame. What lies around them, saved registers and padding, is the target's business.

use graver_ir::{Align, EntityRef, FnAttrs, Module, SymbolId};
use graver_platform::Platform;

use crate::{FrameSlot, MachineBody};

/// A frame is addressed with 32-bit offsets, with room to spare for those within a variable.
pub const MAX_FRAME_BYTES: u64 = 1 << 30;

/// How far apart a function with these attributes may touch its stack, if that is limited. A multiple of 16.
pub fn probe_interval(platform: &Platform, module: &Module, function: SymbolId, attrs: FnAttrs) -> Option<i32> {
    if !attrs.contains(FnAttrs::PROBE_STACK) && !platform.requires_probes {
        return None;
    }
    let asked = module.symbols[function].as_function().and_then(|declared| declared.options.probe_interval);
    let bytes = asked.unwrap_or(platform.guard_page_bytes).clamp(16, MAX_FRAME_BYTES as u32);
    Some(bytes as i32 & -16)
}

/// From the stack pointer upwards: outgoing arguments, then the slots by [`crate::Purpose`], each kind by rising size.
#[derive(Default)]
pub struct SlotLayout {
    offsets: Vec<u32>,
    order: Vec<FrameSlot>,
    pub size: u64,
    pub align: Align,
}

impl SlotLayout {
    pub(crate) fn compute(&mut self, body: &MachineBody) {
        self.order.clear();
        self.order.extend(body.slots.keys());
        self.order.sort_unstable_by_key(|&slot| (body.slots[slot].purpose, body.slots[slot].size, slot));
        self.offsets.resize(body.slots.len(), 0);
        self.size = body.outgoing_bytes.into();
        self.align = body.outgoing_align;
        for &slot in &self.order {
            let data = body.slots[slot];
            let offset = self.size.min(MAX_FRAME_BYTES).next_multiple_of(data.align.bytes());
            self.offsets[slot.index()] = offset as u32;
            self.size = self.size.max(offset + data.size);
            self.align = self.align.max(data.align);
        }
    }

    #[inline]
    pub fn offset(&self, slot: FrameSlot) -> u32 {
        self.offsets[slot.index()]
    }
}
