//! Checks what `memory(...)` promises of a function or of one call, for all that runs until the call ends.
//!
//! No caller can tell that a call has touched a constant or an object of its own making, so those are exempt. A call
//! that may only write reads poison wherever it has not written. Any other access that is denied is undefined.

use std::ops::Range;

use graver_ir::FnAttrs;
use rustc_hash::FxHashSet;

use crate::memory::{Byte, Memory, Permission};
use crate::provenance::{Direction, Origin, Provenance};
use crate::{Machine, Stop};

const MEMORY_ATTRS: FnAttrs = FnAttrs::NO_READ.union(FnAttrs::NO_WRITE).union(FnAttrs::ARG_MEMORY_ONLY);

/// What a running function may do to the memory that was there before it.
pub(crate) struct AllowedEffects {
    attrs: FnAttrs,
    /// The objects that it has made lie above this address.
    older_objects_end: u64,
    /// The places of its parameters among the [`Provenance`]'s promises.
    params: Range<usize>,
    /// The bytes that it has written, if it may read no others.
    written: FxHashSet<u64>,
}

impl AllowedEffects {
    /// `None` if the attributes allow everything.
    pub fn new(attrs: FnAttrs, older_objects_end: u64, params: Range<usize>) -> Option<AllowedEffects> {
        let written = FxHashSet::default();
        attrs.intersects(MEMORY_ATTRS).then_some(AllowedEffects { attrs, older_objects_end, params, written })
    }

    fn covers(&self, memory: &Memory, address: u64) -> bool {
        let is_constant = |(start, _): (u64, u64)| memory.permission(start) == Permission::Read;
        address <= self.older_objects_end && !memory.bounds(address).is_some_and(is_constant)
    }

    fn record(
        &mut self,
        provenance: &Provenance,
        origin: Origin,
        bytes: Range<u64>,
        direction: Direction,
    ) -> Result<(), Stop> {
        match direction {
            Direction::Write if self.attrs.contains(FnAttrs::NO_WRITE) => {
                return Err(Stop::Undefined("a write that `memory(...)` denies"));
            }
            Direction::Write if self.attrs.contains(FnAttrs::NO_READ) => self.written.extend(bytes),
            Direction::Read if self.attrs.contains(FnAttrs::NO_READ | FnAttrs::NO_WRITE) => {
                return Err(Stop::Undefined("a read that `memory(...)` denies"));
            }
            Direction::Read | Direction::Write => {}
        }
        if self.attrs.contains(FnAttrs::ARG_MEMORY_ONLY) && !provenance.may_be_based_on(origin, self.params.clone()) {
            return Err(Stop::Undefined("an access through no argument, which `memory(...)` denies"));
        }
        Ok(())
    }
}

impl Machine<'_> {
    /// The bytes as the running function sees them.
    pub(crate) fn visible_bytes(&self, address: u64, size: u64) -> Result<Vec<Byte>, Stop> {
        let mut bytes = self.memory.read(address, size)?.to_vec();
        for allowed in self.frames.iter().filter_map(|frame| frame.allowed_effects.as_ref()) {
            if allowed.attrs.contains(FnAttrs::NO_READ) && allowed.covers(&self.memory, address) {
                for (byte, offset) in bytes.iter_mut().zip(0..) {
                    *byte = byte.filter(|_| allowed.written.contains(&(address + offset)));
                }
            }
        }
        Ok(bytes)
    }

    /// An access counts for each call that is under way.
    pub(crate) fn check_effects(
        &mut self,
        origin: Origin,
        address: u64,
        size: u64,
        direction: Direction,
    ) -> Result<(), Stop> {
        for allowed in self.frames.iter_mut().filter_map(|frame| frame.allowed_effects.as_mut()) {
            if size > 0 && allowed.covers(&self.memory, address) {
                allowed.record(&self.provenance, origin, address..address + size, direction)?;
            }
        }
        Ok(())
    }
}
