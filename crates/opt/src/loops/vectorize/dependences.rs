//! When the accesses of a loop may run for several iterations at once.
//!
//! The vector loop runs one group of accesses for all its lanes, and then the next. Two accesses at a known distance
//! say which of their groups must be first, unless the distance is more than a vector. Any other two that may overlap
//! keep their order, and a check in front of the loop makes sure that this is right.

use graver_ir::{Builder, Function, IntPred, Type, Value};
use smallvec::SmallVec;

use super::accesses::{Access, Accesses, Pattern};
use super::body::LoopBody;
use super::obstacle::Obstacle;
use crate::analysis::scalar_evolution::Linear;
use crate::memory::alias::{Aliases, Location};

const MAX_HAZARDS: usize = 12;

/// Group `to` touches what group `from` touched `distance` iterations earlier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Dependence {
    pub from: usize,
    pub to: usize,
    pub distance: u64,
}

/// How many iterations two accesses must not meet in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Span {
    Vector,
    Loop,
}

/// The vector loop must not run if the bytes between two accesses are in an interval. That grows by `below` and `above`
/// for each iteration of the span but the first.
pub(super) struct Hazard {
    /// Its constant is zero.
    distance: Linear,
    least: i64,
    greatest: i64,
    below: i64,
    above: i64,
    span: Span,
}

#[derive(Default)]
pub(super) struct Dependences {
    pub list: Vec<Dependence>,
    /// For each group, whether another may touch its object, and one of the two stores.
    pub shares_object: Vec<bool>,
    pub hazards: SmallVec<[Hazard; 2]>,
}

pub(super) struct DependenceFinder<'a, 'm> {
    pub f: &'a Function,
    pub aliases: &'a mut Aliases<'m>,
    pub body: &'a LoopBody<'a>,
    pub accesses: &'a Accesses,
    /// The most iterations that the vector loop can do.
    pub known_count: Option<u64>,
    /// A hint says that no iteration depends on another.
    pub is_parallel: bool,
}

impl DependenceFinder<'_, '_> {
    pub fn find(mut self) -> Result<Dependences, Obstacle> {
        let list = &self.accesses.list;
        let mut found =
            Dependences { shares_object: vec![false; self.accesses.groups.len()], ..Dependences::default() };
        if !list.iter().any(|access| access.is_store) {
            return Ok(found);
        }
        let location = |access: &Access| {
            let location = self.aliases.access(self.f, access.node).expect("a load or a store").location;
            if self.body.restarts_scopes { location.unscoped() } else { location }
        };
        let locations: Vec<Location> = list.iter().map(location).collect();
        for later in 0..list.len() {
            for earlier in (0..later).filter(|&earlier| list[earlier].group != list[later].group) {
                let [first, second] = [earlier, later].map(|index| &locations[index]);
                if !(list[earlier].is_store || list[later].is_store) || !first.object.may_be(second.object) {
                    continue;
                }
                found.shares_object[list[earlier].group] = true;
                found.shares_object[list[later].group] = true;
                if !first.is_constant && !second.is_constant && self.aliases.may_ever_overlap(&first.untyped(), second)
                {
                    self.relate(&mut found, [earlier, later], &locations)?;
                }
            }
        }
        Ok(found)
    }

    /// The fewest iterations by which access `second` can follow `first`.
    fn least_lag(&self, first: usize, second: usize) -> i64 {
        let list = &self.accesses.list;
        i64::from(first > second || !self.body.reaches(list[first].block, list[second].block))
    }

    /// A group's turn. Invariant loads run before the loop, and invariant stores after it.
    fn rank(&self, access: &Access) -> (i32, usize) {
        let stage = match (self.accesses.groups[access.group].pattern, access.is_store) {
            (Pattern::Invariant, false) => -1,
            (Pattern::Invariant, true) => 1,
            _ => 0,
        };
        (stage, self.accesses.leader(access.group))
    }

    /// Whether a store that meets a load leaves what that gave, as in `a[i] = a[0]`.
    fn stores_back(&self, load: &Access, store: &Access) -> bool {
        let is_aligned = |access: &Access| self.f.mem(access.node).align().bytes() >= access.size() as u64;
        store.is_store && self.f.operand(store.node, 1) == load.node && is_aligned(load) && is_aligned(store)
    }

    fn relate(
        &mut self,
        found: &mut Dependences,
        mut pair: [usize; 2],
        locations: &[Location],
    ) -> Result<(), Obstacle> {
        let list = &self.accesses.list;
        pair.sort_by_key(|&index| self.rank(&list[index]));
        let [first, second] = pair.map(|index| &list[index]);
        match (second.distance_from(first), first.step()) {
            // A place that the loop keeps a value in is a recurrence.
            (Some(0), Some(0)) if first.ty == second.ty && !first.is_store && pair[0] < pair[1] => return Ok(()),
            (None, Some(0)) if self.stores_back(first, second) => return Ok(()),
            (Some(_), Some(step)) if step != 0 => {
                for [from, to] in [pair, [pair[1], pair[0]]] {
                    if let Some(distance) = distance(&list[from], &list[to], self.least_lag(from, to)) {
                        found.add(Dependence { from: list[from].group, to: list[to].group, distance });
                    }
                }
                return Ok(());
            }
            _ => {}
        }
        // Alias tags let a load rise past a store, but nothing else, since a store may give the memory a new type.
        let is_apart = !first.is_store && !self.aliases.may_ever_overlap(&locations[pair[0]], &locations[pair[1]]);
        // A variable of the loop's body is one place for all iterations, which the hint doesn't speak of.
        let is_promised = self.is_parallel
            && (pair[0] < pair[1] || self.least_lag(pair[1], pair[0]) > 0)
            && pair.iter().all(|&index| list[index].step() != Some(0) && !locations[index].object.is_on_stack(self.f));
        if !is_apart && !is_promised {
            let hazard = Hazard::between(first, second, self.least_lag(pair[1], pair[0]));
            if !found.add_hazard(hazard.ok_or(Obstacle::UnknownDependence)?, self.known_count)? {
                return Ok(());
            }
        }
        found.add(Dependence { from: first.group, to: second.group, distance: 0 });
        Ok(())
    }
}

/// The fewest iterations, from `least` up, after which `to` touches what `from` did. They move in step.
fn distance(from: &Access, to: &Access, least: i64) -> Option<u64> {
    let step = i128::from(from.step()?);
    let lead = i128::from(from.distance_from(to)?) * step.signum();
    let (behind, ahead) = if step > 0 { (to.size(), from.size()) } else { (from.size(), to.size()) };
    let iterations = ((lead - i128::from(behind)).div_euclid(step.abs()) + 1).max(least.into());
    (iterations * step.abs() < lead + i128::from(ahead)).then_some(iterations as u64)
}

impl Hazard {
    /// That `first`, which the vector loop runs first, touches what `second` touched `least_lag` or more iterations ago.
    fn between(first: &Access, second: &Access, least_lag: i64) -> Option<Hazard> {
        let streams = [first.stream.as_ref()?, second.stream.as_ref()?];
        let [first_step, second_step] = streams.map(|stream| stream.address.step);
        let by_origins = streams[1].origin.clone().plus(&streams[0].origin, -1);
        let by_starts = streams[1].address.start.clone().plus(&streams[0].address.start, -1);
        let distance = if by_origins.terms.len() <= by_starts.terms.len() { by_origins } else { by_starts };
        let offset = i64::from(i32::try_from(distance.constant).ok()?);
        let mut hazard = Hazard {
            distance: Linear { constant: 0, ..distance },
            least: 1 - second.size() - offset,
            greatest: first.size() - 1 - offset,
            below: second_step.max(0) - first_step.min(0),
            above: first_step.max(0) - second_step.min(0),
            span: Span::Loop,
        };
        if first_step == second_step {
            hazard.least += first_step.max(0) * least_lag;
            hazard.greatest += first_step.min(0) * least_lag;
            hazard = Hazard { below: -first_step.min(0), above: first_step.max(0), span: Span::Vector, ..hazard };
        }
        Some(hazard)
    }

    /// Whether the interval holds zero once it has grown this many times.
    fn holds_zero(&self, growth: u64) -> bool {
        let grown = |by: i64| i128::from(by) * i128::from(growth);
        i128::from(self.least) <= grown(self.below) && -i128::from(self.greatest) <= grown(self.above)
    }

    /// Computes whether it arises. That is one unsigned comparison, which is right even if an address that is never used wraps.
    pub fn emit(&self, b: &mut Builder, lanes: u32, last_iteration: Value) -> Value {
        let growth = match self.span {
            Span::Vector => Linear::default().offset(i64::from(lanes) - 1),
            Span::Loop => Linear::of(b.f, last_iteration, |_| false),
        };
        let above_least = self.distance.clone().offset(-self.least).plus(&growth, self.below).emit(b, Type::I64);
        let width = Linear::default().offset(self.greatest - self.least + 1).plus(&growth, self.below + self.above);
        let width = width.emit(b, Type::I64);
        b.icmp(IntPred::Ult, above_least, width)
    }
}

impl Dependences {
    fn add(&mut self, dependence: Dependence) {
        if !self.list.contains(&dependence) {
            self.list.push(dependence);
        }
    }

    /// Returns whether the hazard can arise at all.
    fn add_hazard(&mut self, hazard: Hazard, known_count: Option<u64>) -> Result<bool, Obstacle> {
        if hazard.distance.terms.is_empty() {
            if !hazard.holds_zero(known_count.map_or(u64::MAX >> 1, |count| count.saturating_sub(1))) {
                return Ok(false);
            }
            if known_count.is_some() || hazard.holds_zero(super::MIN_TRIPS) {
                return Err(Obstacle::Dependence);
            }
        }
        let is_alike = |other: &&mut Hazard| {
            (other.span, other.below, other.above) == (hazard.span, hazard.below, hazard.above)
                && other.distance == hazard.distance
                && !hazard.distance.terms.is_empty()
        };
        if let Some(other) = self.hazards.iter_mut().find(is_alike) {
            other.least = other.least.min(hazard.least);
            other.greatest = other.greatest.max(hazard.greatest);
        } else if self.hazards.len() < MAX_HAZARDS {
            self.hazards.push(hazard);
        } else {
            return Err(Obstacle::TooManyChecks);
        }
        Ok(true)
    }

    pub fn involve(&self, group: usize) -> impl Iterator<Item = &Dependence> {
        self.list.iter().filter(move |dependence| dependence.from == group || dependence.to == group)
    }

    /// In simple instructions.
    pub fn check_cost(&self) -> u32 {
        let of_span = |span| if span == Span::Vector { 2 } else { 5 };
        self.hazards.iter().map(|hazard| hazard.distance.terms.len() as u32 + of_span(hazard.span)).sum()
    }
}
