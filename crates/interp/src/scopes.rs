//! Checks what `!alias.scope` and `!noalias` promise. This shares nothing with the optimizer's analysis.

use graver_ir::ScopeSet;
use rustc_hash::FxHashMap;

use crate::provenance::Direction;
use crate::{Machine, Stop};

/// The scopes that the accesses to one byte have named, in their present instances.
#[derive(Default)]
struct ByteHistory {
    accesses: ScopeSet,
    writes: ScopeSet,
}

/// What one running function has promised so far.
#[derive(Default)]
pub(crate) struct ScopeHistory {
    bytes: FxHashMap<u64, ByteHistory>,
}

impl ScopeHistory {
    pub fn restart(&mut self, scope: usize) {
        for history in self.bytes.values_mut() {
            for set in [&mut history.accesses, &mut history.writes] {
                set.within &= !(1 << scope);
                set.apart &= !(1 << scope);
            }
        }
    }

    fn record(&mut self, set: ScopeSet, byte: u64, direction: Direction) -> Result<(), Stop> {
        let history = self.bytes.entry(byte).or_default();
        let conflicting = if direction == Direction::Write { history.accesses } else { history.writes };
        if set.within & conflicting.apart != 0 || set.apart & conflicting.within != 0 {
            return Err(Stop::Undefined(
                "memory that changes is accessed both in an alias scope and with its `!noalias`",
            ));
        }
        history.accesses.within |= set.within;
        history.accesses.apart |= set.apart;
        if direction == Direction::Write {
            history.writes.within |= set.within;
            history.writes.apart |= set.apart;
        }
        Ok(())
    }
}

impl Machine<'_> {
    /// An access counts for the node that makes it, and for each call that is under way.
    pub(crate) fn check_scopes(&mut self, address: u64, size: u64, direction: Direction) -> Result<(), Stop> {
        for frame in self.frames.iter_mut().filter(|frame| frame.f.may_have_scopes()) {
            let set = frame.f.scopes(frame.node);
            if set != ScopeSet::default() {
                (address..address + size).try_for_each(|byte| frame.scopes.record(set, byte, direction))?;
            }
        }
        Ok(())
    }
}
