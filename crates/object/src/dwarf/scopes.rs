//! Finds, for each piece of a function's code, its line and the blocks and inlined calls that it lies in.
//!
//! A location stands for a stack of frames. Those that graver inlined are a chain in the function's [`Locations`]; those
//! that the input had inlined already are a chain of places. The stacks of one function share their outer frames, and
//! so make a tree.

use std::ops::Range;

use gimli::DW_TAG_lexical_block;
use graver_codegen::{CompiledFunction, DescribedCall, LocatedVariable};
use graver_ir::debug::{DebugInfo, EntryId, PlaceId, SourcePlace};
use graver_ir::{Loc, Locations};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Code that lies deeper counts as part of the scope at this depth.
const MAX_DEPTH: usize = 512;

/// A function, an inlined copy of one, or a block of either.
pub struct CodeScope {
    /// Comes before its children. The first scope, the function's, is its own parent.
    pub parent: usize,
    pub entry: EntryId,
    pub call: Option<SourcePlace>,
    pub ranges: SmallVec<[Range<u32>; 1]>,
}

#[derive(Default)]
pub struct ScopeOutline<'d> {
    pub scopes: Vec<CodeScope>,
    /// Where the code of each place starts.
    pub rows: Vec<(u32, SourcePlace)>,
    /// For a scope and a variable, its parts by rising offset.
    pub variables: FxHashMap<(usize, EntryId), SmallVec<[&'d LocatedVariable; 1]>>,
    pub calls: Option<&'d [DescribedCall]>,
}

/// Tells apart two calls from one place, such as a macro makes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum CallIdentity {
    Instruction(Loc),
    Inlined(PlaceId),
}

/// One function's part in a stack.
#[derive(Clone, Copy)]
struct InlineFrame {
    place: SourcePlace,
    call: CallIdentity,
}

pub struct Outliner<'d> {
    debug: &'d DebugInfo,
    /// The stack at hand, outermost frame first.
    frames: Vec<InlineFrame>,
    /// The location at hand, and then the calls that graver inlined it for.
    chain: Vec<Loc>,
    /// The scope that has a given parent, entry and call.
    known: FxHashMap<(usize, EntryId, Option<CallIdentity>), usize>,
}

impl<'d> Outliner<'d> {
    pub fn new(debug: &'d DebugInfo) -> Outliner<'d> {
        Outliner { debug, frames: Vec::new(), chain: Vec::new(), known: FxHashMap::default() }
    }

    /// `None` for a function without debug information.
    pub fn outline<'f>(&mut self, function: &'f CompiledFunction) -> Option<ScopeOutline<'f>> {
        let table = &function.location_table;
        let (first_loc, first_place) = table.first_place()?;
        self.find_frames(table, first_loc, Some(first_place));
        let entry = self.enclosing(self.frames[0].place.scope).last()?;
        let mut outline = ScopeOutline::default();
        let size = function.code.bytes.len() as u32;
        outline.scopes.push(CodeScope { parent: 0, entry, call: None, ranges: std::iter::once(0..size).collect() });
        self.known.clear();

        // Code without a place continues the place before it.
        let mut open_scope = 0;
        let mut open_since = 0;
        for &(offset, loc) in function.locations.iter().filter(|&&(offset, _)| offset < size) {
            self.find_frames(table, loc, table.place(loc));
            let Some((scope, place)) = self.enter_frames(&mut outline.scopes) else { continue };
            outline.rows.push((offset, place));
            if scope != open_scope {
                cover(&mut outline.scopes, open_scope, open_since..offset);
                open_scope = scope;
                open_since = offset;
            }
        }
        cover(&mut outline.scopes, open_scope, open_since..size);
        if let Some(located) = &function.variables {
            self.sort_variables(table, &located.variables, &mut outline);
            outline.calls = Some(&located.calls);
        }
        Some(outline)
    }

    fn sort_variables<'f>(&mut self, table: &Locations, parts: &'f [LocatedVariable], outline: &mut ScopeOutline<'f>) {
        for part in parts {
            let variable = &part.variable;
            self.find_frames(table, variable.loc, Some(variable.declared_at));
            if let Some((scope, _)) = self.enter_frames(&mut outline.scopes) {
                let known = outline.variables.entry((scope, variable.entry)).or_default();
                known.insert(known.partition_point(|other| other.variable.offset <= variable.offset), part);
            }
        }
    }

    /// A scope and the blocks around it, up to and including their function.
    fn enclosing(&self, scope: EntryId) -> impl Iterator<Item = EntryId> + use<'d> {
        let entries = &self.debug.entries;
        let outer = |&scope: &EntryId| {
            let entry = &entries[scope];
            if entry.tag == DW_TAG_lexical_block.0 { entry.parent.expand() } else { None }
        };
        std::iter::successors(Some(scope), outer)
    }

    /// `innermost` is the place within the function that `loc` was written in. A frame without a place is left out.
    fn find_frames(&mut self, table: &Locations, loc: Loc, innermost: Option<SourcePlace>) {
        self.frames.clear();
        self.chain.clear();
        self.chain.extend(std::iter::successors(Some(loc), |&loc| table.inlined_at(loc)));
        while let Some(loc) = self.chain.pop()
            && self.frames.len() < MAX_DEPTH
        {
            let place = if self.chain.is_empty() { innermost } else { table.place(loc) };
            let Some(place) = place else { continue };
            let frame = InlineFrame { place, call: CallIdentity::Instruction(table.position(loc)) };
            let caller = |frame: &InlineFrame| {
                let call = frame.place.inlined_at.expand()?;
                Some(InlineFrame { place: self.debug.places[call], call: CallIdentity::Inlined(call) })
            };
            let start = self.frames.len();
            self.frames.extend(std::iter::successors(Some(frame), caller).take(MAX_DEPTH));
            self.frames[start..].reverse();
        }
    }

    /// The innermost scope of the stack at hand, and the place within it.
    fn enter_frames(&mut self, scopes: &mut Vec<CodeScope>) -> Option<(usize, SourcePlace)> {
        let mut scope = 0;
        let mut depth = 0;
        let mut last_frame = None::<InlineFrame>;
        for &frame in &self.frames {
            let mut path: SmallVec<[EntryId; 8]> = self.enclosing(frame.place.scope).collect();
            depth += path.len();
            if depth > MAX_DEPTH {
                break;
            }
            // The outermost frame must be the function's own, whose scope exists already.
            if last_frame.is_none() {
                let function = path.pop();
                if function != Some(scopes[0].entry) {
                    break;
                }
            }
            // Only a frame's outermost scope is an inlined call. The others are its blocks.
            let mut caller = last_frame;
            for &entry in path.iter().rev() {
                let next = scopes.len();
                let parent = scope;
                scope = *self.known.entry((parent, entry, caller.map(|caller| caller.call))).or_insert(next);
                if scope == next {
                    let call = caller.map(|caller| caller.place);
                    scopes.push(CodeScope { parent, entry, call, ranges: SmallVec::new() });
                }
                caller = None;
            }
            last_frame = Some(frame);
        }
        last_frame.map(|frame| (scope, frame.place))
    }
}

/// Adds code to a scope and to those around it.
fn cover(scopes: &mut [CodeScope], mut scope: usize, code: Range<u32>) {
    while scope != 0 && !code.is_empty() {
        let CodeScope { parent, ranges, .. } = &mut scopes[scope];
        match ranges.last_mut() {
            Some(last) if last.end == code.start => last.end = code.end,
            _ => ranges.push(code.clone()),
        }
        scope = *parent;
    }
}
