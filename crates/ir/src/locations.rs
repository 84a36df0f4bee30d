//! Source locations: where in the input each node was written, and through which inlined calls it came.
//!
//! A module's inputs lie end to end in one space of *positions*, so one number says both which input and where
//! in it. Nearly every [`Loc`] is just a position. Only a function with debug information has a table
//! ([`Locations`]), which is its own: threads share nothing, and the table goes wherever the body goes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::debug::SourcePlace;
use crate::{Function, IdMap};

/// Where a node or a symbol came from. It survives rewriting and inlining.
///
/// It is a position or, for an inlined node of a function with debug information, an index in that function's
/// [`Locations`]. An index must become a position, by [`Locations::position`], before it leaves the function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Loc(u32);

impl Loc {
    pub const UNKNOWN: Loc = Loc(0);
    const FIRST_INLINED: u32 = 1 << 31;
    pub const MAX_OFFSET: usize = Loc::FIRST_INLINED as usize - 2;

    /// The position `offset`, which for a module's first input is the offset in that input.
    #[inline]
    pub fn at(offset: usize) -> Loc {
        if offset <= Loc::MAX_OFFSET { Loc(offset as u32 + 1) } else { Loc::UNKNOWN }
    }

    #[inline]
    pub fn offset(self) -> Option<usize> {
        if self.0 < Loc::FIRST_INLINED { (self.0 as usize).checked_sub(1) } else { None }
    }

    fn inlined(index: usize) -> Loc {
        if index <= Loc::MAX_OFFSET { Loc(Loc::FIRST_INLINED + index as u32) } else { Loc::UNKNOWN }
    }

    #[inline]
    pub fn inlining(self) -> Option<usize> {
        self.0.checked_sub(Loc::FIRST_INLINED).map(|index| index as usize)
    }
}

/// What one function's locations mean to a debugger. Without debug information it is a null pointer, and a clone
/// shares the table until either changes it.
#[derive(Clone, Default, Debug)]
pub struct Locations(Option<Arc<LocationTable>>);

#[derive(Clone, Default, Debug)]
struct LocationTable {
    /// The place of each of the function's own instructions that has one, by rising position.
    places: Vec<(Loc, SourcePlace)>,
    /// Indexed by [`Loc::inlining`]. A call comes before what was inlined for it.
    inlined: Vec<InlinedLoc>,
}

/// An instruction of another function, as it was inlined for one call.
#[derive(Clone, Copy, Debug)]
struct InlinedLoc {
    position: Loc,
    place: Option<SourcePlace>,
    call: Loc,
    /// The length of the chain of calls.
    depth: u16,
}

impl Locations {
    /// Code that is inlined more deeply counts as part of the call at this depth. Each inlining copies the chains
    /// that it brings, so a long chain of wrappers would otherwise take quadratic time.
    pub const MAX_INLINED_DEPTH: u16 = 128;

    /// For a body as it was read. `places` are by rising position.
    pub fn new(places: &[(Loc, SourcePlace)]) -> Locations {
        if places.is_empty() {
            return Locations::default();
        }
        let table = LocationTable { places: places.into(), inlined: Vec::new() };
        Locations(Some(Arc::new(table)))
    }

    fn inlined(&self, loc: Loc) -> Option<&InlinedLoc> {
        let index = loc.inlining()?;
        self.0.as_ref()?.inlined.get(index)
    }

    /// Where in the inputs the instruction was written.
    pub fn position(&self, loc: Loc) -> Loc {
        self.inlined(loc).map_or(loc, |inlined| inlined.position)
    }

    /// The call that the instruction was inlined for, which may have been inlined in turn.
    pub fn inlined_at(&self, loc: Loc) -> Option<Loc> {
        self.inlined(loc).map(|inlined| inlined.call)
    }

    /// Where in the source program the instruction came from.
    pub fn place(&self, loc: Loc) -> Option<SourcePlace> {
        if let Some(inlined) = self.inlined(loc) {
            return inlined.place;
        }
        let places = &self.0.as_ref()?.places;
        let index = places.binary_search_by_key(&loc.0, |(position, _)| position.0).ok()?;
        Some(places[index].1)
    }

    /// The first of the function's own instructions that has a place.
    pub fn first_place(&self) -> Option<(Loc, SourcePlace)> {
        self.0.as_ref()?.places.first().copied()
    }

    pub(crate) fn remap(&mut self, ids: &mut impl IdMap) {
        let Some(table) = &mut self.0 else { return };
        let LocationTable { places, inlined } = Arc::make_mut(table);
        for (position, place) in places {
            *position = position.remapped(ids);
            *place = place.remapped(ids);
        }
        for InlinedLoc { position, place, call, depth: _ } in inlined {
            *position = position.remapped(ids);
            *call = call.remapped(ids);
            if let Some(place) = place {
                *place = place.remapped(ids);
            }
        }
    }
}

impl Loc {
    /// An index in the function's table stays as it is.
    pub(crate) fn remapped(self, ids: &impl IdMap) -> Loc {
        self.offset().map_or(self, |position| Loc::at(ids.position(position)))
    }
}

impl SourcePlace {
    pub(crate) fn remapped(self, ids: &mut impl IdMap) -> SourcePlace {
        let SourcePlace { file, line, column, scope, inlined_at } = self;
        let inlined_at = inlined_at.map(|call| ids.debug_place(call)).into();
        SourcePlace { file: ids.debug_file(file), line, column, scope: ids.debug_entry(scope), inlined_at }
    }
}

impl Function {
    /// Notes that the values from `first_value` on were just copied from `callee`, for the call at `call`.
    pub fn note_inlined(&mut self, first_value: usize, callee: &Function, call: Loc) {
        if self.locations.0.is_none() && callee.locations.0.is_none() {
            return;
        }
        let mut table = self.locations.0.take().unwrap_or_default();
        let copies = FxHashMap::with_capacity_and_hasher(self.value_count() - first_value, Default::default());
        let mut inlining = Inlining { table: Arc::make_mut(&mut table), callee: &callee.locations, call, copies };
        for node in self.values().skip(first_value) {
            let loc = self.loc(node);
            if loc != Loc::UNKNOWN {
                self.set_loc(node, inlining.copy_of(loc));
            }
        }
        if callee.bindings().is_some() {
            for variable in self.bindings_mut().copied_variables() {
                variable.loc = inlining.copy_of(variable.loc);
            }
        }
        self.locations.0 = Some(table);
    }
}

/// Copies locations from a callee's table into its caller's.
struct Inlining<'a> {
    table: &'a mut LocationTable,
    callee: &'a Locations,
    call: Loc,
    copies: FxHashMap<Loc, Loc>,
}

impl Inlining<'_> {
    /// Recurses at most [`Locations::MAX_INLINED_DEPTH`] deep.
    fn copy_of(&mut self, loc: Loc) -> Loc {
        if let Some(&copy) = self.copies.get(&loc) {
            return copy;
        }
        let call = match self.callee.inlined_at(loc) {
            Some(inner_call) => self.copy_of(inner_call),
            None => self.call,
        };
        let position = self.callee.position(loc);
        let inlined = match call.inlining().map(|index| self.table.inlined[index]) {
            Some(outer) if outer.depth == Locations::MAX_INLINED_DEPTH => InlinedLoc { position, ..outer },
            outer => {
                let depth = outer.map_or(0, |outer| outer.depth) + 1;
                InlinedLoc { position, place: self.callee.place(loc), call, depth }
            }
        };
        let copy = Loc::inlined(self.table.inlined.len());
        self.table.inlined.push(inlined);
        self.copies.insert(loc, copy);
        copy
    }
}
