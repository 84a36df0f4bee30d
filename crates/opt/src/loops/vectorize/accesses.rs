//! The loads and stores of a loop: how their addresses move, and which of them the vector loop does as one.

use graver_ir::{Function, MemOperand, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::body::{BlockSet, LoopBody};
use super::exits::{Confinement, LoopExits};
use super::obstacle::Obstacle;
use crate::analysis::address::Address;
use crate::analysis::scalar_evolution::{AddRec, Assumptions, Linear, LinearTerm, ScalarEvolution};
use crate::memory::alias::Aliases;

const MAX_ACCESSES: usize = 48;
/// The greatest stride, in elements, of an interleaved group.
const MAX_FACTOR: u64 = 8;
/// A greater step counts as irregular. So the bytes that an access covers in any loop that ends don't wrap.
const MAX_STEP: u64 = 1 << 20;

/// An address that moves by a constant, which may be zero.
#[derive(Clone)]
pub(super) struct Stream {
    pub address: AddRec,
    /// The start, taken apart as far as it goes, for comparing with others.
    pub origin: Linear,
}

pub(super) struct Access {
    pub node: Value,
    pub ty: Type,
    pub is_store: bool,
    /// The number of its block.
    pub block: usize,
    /// `None` if the address is irregular.
    pub stream: Option<Stream>,
    /// A load that can't fault in any iteration of the vector loop, whether the scalar loop does it or not.
    pub is_confined: bool,
    pub group: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pattern {
    Invariant,
    /// Each iteration has a window of this many elements, and the windows follow each other.
    Dense(u32),
    /// Any other constant step.
    Sparse,
    Irregular,
}

/// Loads, or stores, that the vector loop does together. They have one type, and lie within one step.
pub(super) struct Group {
    /// In the order of the body.
    pub members: SmallVec<[usize; 2]>,
    pub pattern: Pattern,
    /// Whether it must leave alone the lanes of the iterations that skip it.
    pub is_masked: bool,
}

/// Accesses are in the order of the body.
pub(super) struct Accesses {
    pub list: Vec<Access>,
    pub groups: Vec<Group>,
    /// See [`origin_of`].
    symbols: SmallVec<[Value; 4]>,
}

impl Access {
    pub fn size(&self) -> i64 {
        self.ty.store_size().into()
    }

    pub fn step(&self) -> Option<i64> {
        self.stream.as_ref().map(|stream| stream.address.step)
    }

    /// How many bytes above `other` it is in every iteration.
    pub fn distance_from(&self, other: &Access) -> Option<i64> {
        let (own, other) = self.stream.as_ref().zip(other.stream.as_ref())?;
        let is_parallel = own.address.step == other.address.step && own.origin.terms == other.origin.terms;
        is_parallel.then(|| own.origin.constant.wrapping_sub(other.origin.constant))
    }

    /// Whether the two are known to touch a common byte in one iteration.
    fn overlaps(&self, other: &Access) -> bool {
        self.distance_from(other).is_some_and(|distance| -self.size() < distance && distance < other.size())
    }

    fn pattern(&self) -> Pattern {
        let Some(step) = self.step() else { return Pattern::Irregular };
        match (step / self.size()).unsigned_abs() {
            _ if step == 0 => Pattern::Invariant,
            factor @ 1..=MAX_FACTOR if step % self.size() == 0 => Pattern::Dense(factor as u32),
            _ => Pattern::Sparse,
        }
    }
}

impl Accesses {
    /// Finds the addresses. [`Accesses::form_groups`] must follow.
    pub fn of(
        f: &Function,
        body: &LoopBody,
        evolution: &mut ScalarEvolution,
        assumptions: &mut Assumptions,
    ) -> Result<Accesses, Obstacle> {
        let mut list = Vec::new();
        let mut symbols = SmallVec::new();
        for &node in body.nodes.iter().filter(|&&node| matches!(f.op(node), Op::Load | Op::Store)) {
            let ty = f.accessed_type(node);
            let pointer = f.operand(node, 0);
            if list.len() == MAX_ACCESSES {
                return Err(Obstacle::TooLarge);
            }
            if !super::is_element_type(ty) || f.ty(pointer) != Type::PTR {
                return Err(Obstacle::Type);
            }
            let address = evolution.add_rec(f, pointer).or_else(|| {
                let assumes_strides = !walks_down_column(f, evolution, pointer);
                evolution.add_rec_assuming(f, pointer, ty.store_size().into(), assumes_strides, assumptions)
            });
            let address = address.filter(|address| address.step.unsigned_abs() <= MAX_STEP);
            let stream = address.map(|address| Stream { origin: origin_of(f, &address.start, &mut symbols), address });
            let block = body.number(f.block(node));
            list.push(Access {
                node,
                ty,
                is_store: f.op(node) == Op::Store,
                block,
                stream,
                is_confined: false,
                group: 0,
            });
        }
        Ok(Accesses { list, groups: Vec::new(), symbols })
    }

    pub fn of_node(&self, node: Value) -> &Access {
        self.list.iter().find(|access| access.node == node).expect("an access of the loop")
    }

    /// Whether an invariant pointer is this many bytes from where an access starts.
    pub fn is_at(&self, f: &Function, pointer: Value, access: &Access, bytes: i64) -> bool {
        let origin = origin_of(f, &Linear::of(f, pointer, |_| false), &mut self.symbols.clone());
        access.stream.as_ref().is_some_and(|stream| stream.origin.clone().offset(bytes) == origin)
    }

    pub fn members(&self, group: usize) -> impl DoubleEndedIterator<Item = &Access> + Clone {
        self.groups[group].members.iter().map(|&member| &self.list[member])
    }

    /// The member in whose place a group would run if nothing were reordered: the first load, or the last store.
    pub fn leader(&self, group: usize) -> usize {
        let members = &self.groups[group].members;
        if self.list[members[0]].is_store { members[members.len() - 1] } else { members[0] }
    }

    /// The operand for an access that does the work of a group.
    pub fn operand(&self, f: &Function, body: &LoopBody, group: usize) -> MemOperand {
        let first = &self.list[self.groups[group].members[0]];
        let operands = self.members(group).map(|member| f.mem(member.node));
        let merged = operands.reduce(MemOperand::merged).expect("a group has a member");
        let is_speculated = !self.groups[group].is_masked && !body.is_covered_by(blocks_of(self.members(group)));
        let operand = if is_speculated { merged.speculated() } else { merged }.piece(first.size() as u64);
        // The elements between the members may be anything.
        if matches!(self.groups[group].pattern, Pattern::Dense(2..)) || body.restarts_scopes {
            return f.joint_operand(self.members(group).map(|member| member.node), operand.align());
        }
        operand
    }

    /// Decides which loads may run for lanes that skip them, and groups the accesses.
    pub fn form_groups(
        &mut self,
        f: &Function,
        aliases: &Aliases,
        body: &LoopBody,
        exits: &mut LoopExits,
    ) -> Result<(), Obstacle> {
        for index in 0..self.list.len() {
            let access = &self.list[index];
            let is_at_same_place = |other: &&Access| {
                other.node == access.node || other.distance_from(access) == Some(0) && other.size() >= access.size()
            };
            let is_touched_anyway = body.is_covered_by(blocks_of(self.list.iter().filter(is_at_same_place)));
            let needs_confining = !access.is_store && (!is_touched_anyway || !exits.early.is_empty());
            let is_confined = needs_confining && confine(f, aliases, access, exits);
            let is_masked = !access.is_store && !is_touched_anyway && !is_confined;
            self.list[index].is_confined = is_confined;
            let joinable = (0..self.groups.len()).rev().find(|&group| !is_masked && self.can_join(body, group, index));
            match joinable {
                Some(group) => self.groups[group].members.push(index),
                None => self.groups.push(Group {
                    members: smallvec![index],
                    pattern: self.list[index].pattern(),
                    is_masked,
                }),
            }
        }
        for group in 0..self.groups.len() {
            if self.list[self.groups[group].members[0]].is_store {
                self.settle_stores(body, group);
            }
        }
        for (number, group) in self.groups.iter().enumerate() {
            if group.is_masked && group.pattern == Pattern::Invariant {
                return Err(Obstacle::ConditionalInvariantAccess);
            }
            group.members.iter().for_each(|&member| self.list[member].group = number);
        }
        self.start_from_origins(body);
        Ok(())
    }

    /// A start that the scalar loop may never use may be poison. Its origin is what was found readable, and what the
    /// other members of its group share.
    fn start_from_origins(&mut self, body: &LoopBody) {
        for index in 0..self.list.len() {
            let access = &self.list[index];
            let Some(stream) = &access.stream else { continue };
            let terms = &stream.address.start.terms;
            let has_same_terms =
                |other: &&Access| other.stream.as_ref().is_some_and(|it| it.address.start.terms == *terms);
            let is_always_used = body.is_covered_by(blocks_of(self.list.iter().filter(has_same_terms)));
            let group = &self.groups[access.group];
            let runs_only_as_written = group.is_masked && group.members.len() == 1;
            if access.is_confined || !is_always_used && !runs_only_as_written {
                let stream = self.list[index].stream.as_mut().expect("a regular address");
                stream.address.start = stream.origin.clone();
            }
        }
    }

    fn can_join(&self, body: &LoopBody, group: usize, index: usize) -> bool {
        let access = &self.list[index];
        let Group { ref members, pattern, is_masked } = self.groups[group];
        let window = if let Pattern::Dense(factor) = pattern { factor.into() } else { 1 };
        let is_in_window = |member: &Access| {
            let fits = |bytes: i64| bytes % access.size() == 0 && (bytes / access.size()).unsigned_abs() < window;
            (member.is_store, member.ty) == (access.is_store, access.ty)
                && access.distance_from(member).is_some_and(fits)
        };
        if is_masked || !self.members(group).all(is_in_window) {
            return false;
        }
        // A load rises to the first member, and the stores sink to the last.
        let depends = |earlier: &Access, later: &Access| {
            (earlier.is_store || later.is_store) && body.reaches(earlier.block, later.block) && earlier.overlaps(later)
        };
        (members[0] + 1..index).filter(|crossed| !members.contains(crossed)).all(|crossed| {
            if access.is_store {
                members.iter().all(|&member| member > crossed || !depends(&self.list[member], &self.list[crossed]))
            } else {
                !depends(&self.list[crossed], access)
            }
        })
    }

    /// Stores stay interleaved only if each iteration fills its window. Otherwise each place gets a group.
    fn settle_stores(&mut self, body: &LoopBody, group: usize) {
        let mut places: SmallVec<[SmallVec<[usize; 2]>; 4]> = SmallVec::new();
        for &member in &self.groups[group].members {
            match places.iter_mut().find(|place| self.list[place[0]].distance_from(&self.list[member]) == Some(0)) {
                Some(place) => place.push(member),
                None => places.push(smallvec![member]),
            }
        }
        let is_masked =
            |place: &[usize]| !body.is_covered_by(blocks_of(place.iter().map(|&member| &self.list[member])));
        let pattern = match self.groups[group].pattern {
            Pattern::Dense(factor) if places.len() == factor as usize && !places.iter().any(|it| is_masked(it)) => {
                return;
            }
            Pattern::Dense(2..) => Pattern::Sparse,
            pattern => pattern,
        };
        let mut groups = places.into_iter().map(|members| Group { is_masked: is_masked(&members), members, pattern });
        self.groups[group] = groups.next().expect("a group has a member");
        self.groups.extend(groups);
    }
}

fn blocks_of<'a>(accesses: impl Iterator<Item = &'a Access>) -> BlockSet {
    accesses.fold(0, |set, access| set | 1 << access.block)
}

/// Whether an address also moves by elements in an enclosing loop, as `a[i * n + j]` does. Its stride is hardly one.
fn walks_down_column(f: &Function, evolution: &ScalarEvolution, pointer: Value) -> bool {
    let shape = &evolution.shape;
    let Some(outer) = shape.loops.parent(shape.id) else { return false };
    let is_outer_index = |term: &LinearTerm| {
        f.op(term.value) == Op::Phi && f.ty(term.value).is_int() && f.block(term.value) == shape.loops.header(outer)
    };
    Linear::of(f, pointer, |_| true).terms.iter().any(is_outer_index)
}

/// `symbols` holds the one value by which each symbol is known, since each offset from it is another value.
fn origin_of(f: &Function, start: &Linear, symbols: &mut SmallVec<[Value; 4]>) -> Linear {
    let mut origin = Linear::default().offset(start.constant);
    for term in &start.terms {
        // A narrower term is extended, and may wrap where the sum doesn't.
        let is_wide = f.ty(term.value).bits() == u64::BITS;
        if is_wide {
            origin = origin.plus(&Linear::of(f, term.value, |_| true), term.factor);
        } else {
            origin.add_term(term.value, term.factor);
        }
    }
    let base = origin.terms.iter().find_map(|&term| Some((term, f.as_symbol(term.value)?)));
    let Some((LinearTerm { value, factor: 1 }, (symbol, offset))) = base else { return origin };
    let known = symbols.iter().find_map(|&known| Some((known, f.as_symbol(known).filter(|it| it.0 == symbol)?.1)));
    let Some((known, known_offset)) = known else {
        symbols.push(value);
        return origin;
    };
    origin.add_term(value, -1);
    origin.add_term(known, 1);
    origin.offset(i64::from(offset) - i64::from(known_offset))
}

/// Tries to keep a load inside an object of known size for as long as the vector loop runs.
fn confine(f: &Function, aliases: &Aliases, load: &Access, exits: &mut LoopExits) -> bool {
    let Some(stream) = &load.stream else { return false };
    let Some(base) = stream.origin.terms.iter().find(|term| f.ty(term.value).is_ptr()) else { return false };
    let address = Address::of(f, base.value);
    let extent = aliases.readable_extent(f, address.base).filter(|_| !address.has_terms());
    let Some(room) = extent.and_then(|extent| extent.checked_sub(load.size() as u64)) else { return false };
    let mut offset = stream.origin.clone().offset(address.offset);
    offset.add_term(base.value, -1);
    if stream.address.step == 0 {
        return offset.as_constant().is_some_and(|offset| offset as u64 <= room);
    }
    exits.confine(Confinement { offset: AddRec::new(offset, stream.address.step), room })
}
