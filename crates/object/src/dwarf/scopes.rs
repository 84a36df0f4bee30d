//! Finds, for each piece of a function's code, its line and the blocks and inlined calls that it lies in.
//!
//! A location stands for a stack of frames. Those that graver inlined are a tree of [`Inlining`]s; those that the input
//! had inlined already are a chain of places. The stacks of one function share their outer frames, and so make a tree.

use std::ops::Range;

use gimli::DW_TAG_lexical_block;
use graver_codegen::{CompiledFunction, FrameAddress};
use graver_ir::debug::{DebugInfo, EntryId, Home, Inlining, LocalVariable, Place, PlaceId, Step};
use graver_ir::{Loc, SymbolId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Code that lies deeper counts as part of the scope at this depth.
const MAX_DEPTH: usize = 512;

/// A function, an inlined copy of one, or a block of either.
pub struct Scope {
    /// Comes before its children. The first scope, the function's, is its own parent.
    pub parent: usize,
    pub entry: EntryId,
    pub call: Option<Place>,
    pub ranges: SmallVec<[Range<u32>; 1]>,
}

#[derive(Default)]
pub struct Outline<'d> {
    pub scopes: Vec<Scope>,
    /// Where the code of each place starts.
    pub rows: Vec<(u32, Place)>,
    /// For a scope and a variable.
    pub addresses: FxHashMap<(usize, EntryId), (FrameAddress, &'d [Step])>,
}

/// Tells apart two calls from one place, such as a macro makes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Call {
    Instruction(Loc),
    Inlined(PlaceId),
}

pub struct Outliner<'d> {
    debug: &'d DebugInfo,
    inlinings: &'d [Inlining],
    /// The places of each body, by rising offset in the input.
    bodies: Vec<&'d [(Loc, Place)]>,
    /// An argument's home also needs its function.
    variables: FxHashMap<(Home, Option<SymbolId>), SmallVec<[&'d LocalVariable; 1]>>,
    /// The stack at hand, outermost frame first.
    frames: Vec<(Place, Call)>,
    pending: Vec<Loc>,
    known: FxHashMap<(usize, EntryId, Option<Call>), usize>,
}

fn home_key(home: Home, function: SymbolId) -> (Home, Option<SymbolId>) {
    (home, matches!(home, Home::Argument(_)).then_some(function))
}

impl<'d> Outliner<'d> {
    pub fn new(debug: &'d DebugInfo, inlinings: &'d [Inlining]) -> Outliner<'d> {
        let mut bodies = Vec::new();
        let mut variables = FxHashMap::<_, SmallVec<_>>::default();
        for (function, body) in debug.bodies.iter().filter_map(|(function, body)| Some((function, body.get()?))) {
            bodies.extend((!body.places.is_empty()).then_some(&body.places[..]));
            for variable in &body.variables {
                variables.entry(home_key(variable.home, function)).or_default().push(variable);
            }
        }
        bodies.sort_unstable_by_key(|places| places[0].0.offset());
        let (frames, pending, known) = Default::default();
        Outliner { debug, inlinings, bodies, variables, frames, pending, known }
    }

    /// `None` for a function without debug information.
    pub fn outline(&mut self, symbol: SymbolId, function: &CompiledFunction) -> Option<Outline<'d>> {
        let &(loc, first) = self.debug.bodies.get(symbol)?.get()?.places.first()?;
        self.find_frames(loc, Some(first));
        let entry = self.enclosing(self.frames[0].0.scope).last()?;
        let mut outline = Outline::default();
        let size = function.code.bytes.len() as u32;
        outline.scopes.push(Scope { parent: 0, entry, call: None, ranges: std::iter::once(0..size).collect() });
        self.known.clear();

        // Code without a place continues the place before it.
        let mut open = (0, 0);
        for &(offset, loc) in function.locations.iter().filter(|location| location.0 < size) {
            self.find_frames(loc, None);
            let Some((scope, place)) = self.enter_frames(&mut outline.scopes) else { continue };
            outline.rows.push((offset, place));
            if scope != open.0 {
                cover(&mut outline.scopes, open.0, open.1..offset);
                open = (scope, offset);
            }
        }
        cover(&mut outline.scopes, open.0, open.1..size);

        for &(mut home, address) in &function.homes {
            let mut loc = Loc::UNKNOWN;
            if let Home::Stack(alloca) = &mut home {
                loc = *alloca;
                while let Some(index) = alloca.inlining() {
                    *alloca = self.inlinings[index].original;
                }
            }
            for variable in self.variables.get(&home_key(home, symbol)).cloned().unwrap_or_default() {
                self.find_frames(loc, Some(variable.declared_at));
                if let Some((scope, _)) = self.enter_frames(&mut outline.scopes) {
                    outline.addresses.insert((scope, variable.entry), (address, &variable.steps));
                }
            }
        }
        Some(outline)
    }

    fn place(&self, loc: Loc) -> Option<Place> {
        let after = self.bodies.partition_point(|places| places[0].0.offset() <= loc.offset());
        let places = self.bodies[after.checked_sub(1)?];
        Some(places[places.binary_search_by_key(&loc.offset(), |place| place.0.offset()).ok()?].1)
    }

    /// A scope and the blocks around it, up to and including their function.
    fn enclosing(&self, scope: EntryId) -> impl Iterator<Item = EntryId> + use<'d> {
        let entries = &self.debug.entries;
        let outer =
            |&scope: &EntryId| entries[scope].parent.expand().filter(|_| entries[scope].tag == DW_TAG_lexical_block.0);
        std::iter::successors(Some(scope), outer)
    }

    /// `innermost` replaces the place of the instruction itself. A frame without a place is left out.
    fn find_frames(&mut self, loc: Loc, innermost: Option<Place>) {
        self.frames.clear();
        self.pending.clear();
        self.pending.push(loc);
        for _ in 0..2 * MAX_DEPTH {
            let Some(loc) = self.pending.pop().filter(|_| self.frames.len() < MAX_DEPTH) else { return };
            if let Some(Inlining { original, call }) = loc.inlining().map(|index| self.inlinings[index]) {
                self.pending.extend([original, call]);
            } else if let Some(place) = innermost.filter(|_| self.pending.is_empty()).or_else(|| self.place(loc)) {
                let caller = |(place, _): &(Place, Call)| {
                    place.inlined_at.expand().map(|call| (self.debug.places[call], Call::Inlined(call)))
                };
                let start = self.frames.len();
                self.frames
                    .extend(std::iter::successors(Some((place, Call::Instruction(loc))), caller).take(MAX_DEPTH));
                self.frames[start..].reverse();
            }
        }
    }

    /// The innermost scope of the stack at hand, and the place within it.
    fn enter_frames(&mut self, scopes: &mut Vec<Scope>) -> Option<(usize, Place)> {
        let mut scope = 0;
        let mut depth = 0;
        let mut caller = None::<(Place, Call)>;
        for &frame in &self.frames {
            let mut path: SmallVec<[EntryId; 8]> = self.enclosing(frame.0.scope).collect();
            depth += path.len();
            if depth > MAX_DEPTH || caller.is_none() && path.pop() != Some(scopes[0].entry) {
                break;
            }
            let mut call = caller.replace(frame);
            for &entry in path.iter().rev() {
                let (place, call) = call.take().unzip();
                scope = *self.known.entry((scope, entry, call)).or_insert_with(|| {
                    scopes.push(Scope { parent: scope, entry, call: place, ranges: SmallVec::new() });
                    scopes.len() - 1
                });
            }
        }
        caller.map(|(place, _)| (scope, place))
    }
}

/// Adds code to a scope and to those around it.
fn cover(scopes: &mut [Scope], mut scope: usize, code: Range<u32>) {
    while scope != 0 && !code.is_empty() {
        let Scope { parent, ranges, .. } = &mut scopes[scope];
        match ranges.last_mut() {
            Some(last) if last.end == code.start => last.end = code.end,
            _ => ranges.push(code.clone()),
        }
        scope = *parent;
    }
}
