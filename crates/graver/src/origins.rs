//! What a module's positions mean: offsets in the texts that were read, and calls of this API.

use std::panic::Location;
use std::sync::Arc;

use graver_driver::{Failure, Source};
use graver_ir::Loc;

use crate::Error;

type Caller = &'static Location<'static>;

#[derive(Clone, Default)]
pub(crate) struct Origins {
    /// End to end.
    stretches: Vec<Stretch>,
    /// The calls since, which follow those.
    callers: Vec<Caller>,
    first_caller: usize,
}

#[derive(Clone)]
enum Stretch {
    #[cfg_attr(not(feature = "llvm"), expect(dead_code))]
    Text {
        name: Arc<str>,
        bytes: Arc<Vec<u8>>,
    },
    Calls(Arc<[Caller]>),
}

enum Origin<'a> {
    Text(Source<'a>, usize),
    Call(Caller),
}

impl Origins {
    #[cfg(feature = "llvm")]
    pub(crate) fn of_text(name: &str, bytes: Vec<u8>) -> Origins {
        let first_caller = bytes.len() + 1;
        let stretches = vec![Stretch::Text { name: name.into(), bytes: Arc::new(bytes) }];
        Origins { stretches, callers: Vec::new(), first_caller }
    }

    pub(crate) fn position_count(&self) -> usize {
        self.first_caller + self.callers.len()
    }

    pub(crate) fn append(&mut self, other: Origins) {
        self.first_caller = self.position_count() + other.first_caller;
        self.stretches.push(Stretch::Calls(std::mem::replace(&mut self.callers, other.callers).into()));
        self.stretches.extend(other.stretches);
    }

    /// The place in the user's program that is calling.
    #[track_caller]
    pub(crate) fn here(&mut self) -> Loc {
        self.of(Location::caller())
    }

    pub(crate) fn of(&mut self, caller: Caller) -> Loc {
        if !self.callers.last().is_some_and(|&last| std::ptr::eq(last, caller)) {
            self.callers.push(caller);
        }
        Loc::at(self.position_count() - 1)
    }

    /// No later call gets a position that an earlier one has.
    #[track_caller]
    pub(crate) fn start_anew(&mut self) {
        self.callers.push(Location::caller());
    }

    fn find(&self, loc: Loc) -> Option<Origin<'_>> {
        let mut offset = loc.offset()?;
        for stretch in &self.stretches {
            match stretch {
                Stretch::Text { name, bytes } if offset <= bytes.len() => {
                    return Some(Origin::Text(Source { name, bytes }, offset));
                }
                Stretch::Calls(callers) if offset < callers.len() => return Some(Origin::Call(callers[offset])),
                Stretch::Text { bytes, .. } => offset -= bytes.len() + 1,
                Stretch::Calls(callers) => offset -= callers.len(),
            }
        }
        self.callers.get(offset).copied().map(Origin::Call)
    }

    /// The name of the text, or the file and line of the call.
    pub(crate) fn name_at(&self, loc: Loc) -> Option<String> {
        Some(match self.find(loc)? {
            Origin::Text(source, _) => source.name.into(),
            Origin::Call(caller) => format!("{}:{}", caller.file(), caller.line()),
        })
    }

    pub(crate) fn blame(&self, failure: impl Into<Failure>) -> Error {
        let failure = failure.into();
        match (self.find(failure.diagnostic.loc()), &self.stretches[..]) {
            (Some(Origin::Call(caller)), _) => failure.at(caller),
            (Some(Origin::Text(source, offset)), _) => failure.at_offset(source, Some(offset)),
            (None, [Stretch::Text { name, bytes }]) => failure.at_offset(Source { name, bytes }, None),
            (None, _) => failure.unlocated(),
        }
    }
}
