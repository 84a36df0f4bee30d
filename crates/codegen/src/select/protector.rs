//! The stack protector: which functions get a canary, where their variables lie, and where it is checked.
//!
//! An overflow runs upwards. So the likeliest variables to overflow lie highest, just below the canary, and can't reach
//! the others. Each target stores and checks the canary in one instruction of its own, so that the allocator never sees
//! the canary or its address, and can't spill either to where an overflow would change it.

use graver_ir::{Align, FnAttrs, Function, Op, StackContents, Value};

use super::Selection;
use crate::{FrameSlot, FrameSlotData, Purpose};

/// An address that is offset more often than this counts as taken.
const MAX_OFFSETS: u32 = 4;

pub(super) fn is_wanted(f: &Function, has_dynamic_stack: bool) -> bool {
    let variables = || f.values().filter(|&node| f.op(node) == Op::Alloca);
    let is_buffer = |alloca| f.stack_shape(alloca).contents == StackContents::Buffer;
    // LLVM spares `sspstrong` functions whose addresses all stay private. A copy of memory takes an address there, but
    // has become loads and stores here, so any variable counts.
    f.attrs.contains(FnAttrs::STACK_PROTECT_ALWAYS)
        || f.attrs.contains(FnAttrs::STACK_PROTECT_STRONG) && (has_dynamic_stack || variables().next().is_some())
        || f.attrs.contains(FnAttrs::STACK_PROTECT) && (has_dynamic_stack || variables().any(is_buffer))
}

/// Where a variable belongs in a frame that has a canary.
pub(super) fn purpose(f: &Function, alloca: Value) -> Purpose {
    let shape = f.stack_shape(alloca);
    match shape.contents {
        StackContents::Buffer => Purpose::Buffer,
        StackContents::LargeArray => Purpose::LargeArray,
        StackContents::SmallArray => Purpose::SmallArray,
        StackContents::NoArray if stays_within(f, alloca, shape.size, MAX_OFFSETS) => Purpose::Variable,
        StackContents::NoArray => Purpose::AddressTaken,
    }
}

/// Whether all that happens to an address is that the `room` bytes from there on are loaded and stored.
fn stays_within(f: &Function, address: Value, room: u64, offsets_left: u32) -> bool {
    f.uses(address).all(|slot| {
        let user = f.user(slot);
        match f.op(user) {
            _ if f.operand_index(slot) != 0 => false,
            Op::LifetimeStart | Op::LifetimeEnd => true,
            Op::Load | Op::Store => u64::from(f.accessed_type(user).store_size()) <= room,
            Op::PtrAdd if offsets_left > 0 => {
                let offset = f.const_bits(f.operand(user, 1)).and_then(|count| count.checked_mul(f.scale(user)));
                let rest = offset.and_then(|offset| room.checked_sub(offset));
                rest.is_some_and(|rest| stays_within(f, user, rest, offsets_left - 1))
            }
            _ => false,
        }
    })
}

impl Selection<'_> {
    /// The slot to check, if the function has a protector. A function that never checks has no canary.
    #[inline]
    pub fn canary_to_check(&mut self) -> Option<FrameSlot> {
        if self.has_protector && self.body.canary.is_none() {
            let data = FrameSlotData { size: 8, align: Align::new(8), purpose: Purpose::Canary };
            self.body.canary = Some(self.body.slots.push(data));
        }
        self.body.canary
    }

    /// Whether a call only comes back by unwinding. The unwinder trusts the frame, so the canary is checked first.
    #[inline]
    pub fn only_unwinds(&self, call: Value) -> bool {
        self.f.call_site(call).attrs & (FnAttrs::NO_RETURN | FnAttrs::NO_UNWIND) == FnAttrs::NO_RETURN
    }
}
