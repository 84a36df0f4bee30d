//! Estimates of the time that one iteration of a nest's root takes, in each of its possible forms.
//!
//! The unit is that of [`CostKind::Throughput`]. A loop takes as long as its work or its recurrences, whichever is
//! slower, plus the time for the cache lines that it moves on to. The loop vectorizer runs later, so the work of an
//! innermost loop that suits it is divided by the number of lanes.

use graver_ir::{CostKind, Function, Op, Props, Type, Value};

use super::accesses::Access;
use super::nest::Nest;
use super::recurrences::serial_latency;
use super::trace::Step;
use crate::analysis::cost::{CostModel, ISSUE_WIDTH};
use crate::lanes::is_lane_type;

pub(super) const LINE_BYTES: u64 = 64;
const LINE_COST: f32 = 4.0;
/// A prefetcher foresees a walk down some columns less well than one along a row.
const COLUMN_PENALTY: f32 = 1.5;
/// Of starting and ending a loop.
const LOOP_COST: f32 = 12.0;
/// The cycles from a store, through a load of it and one operation, to the next store.
const FORWARDING_LATENCY: u32 = 8;
const UNKNOWN_TRIPS: f32 = 64.0;
/// The greatest stride, in elements, that the loop vectorizer takes at a fair price.
const MAX_GROUP: u64 = 4;

#[derive(Clone, Copy)]
pub(super) struct Estimator<'a> {
    pub f: &'a Function,
    pub costs: CostModel<'a>,
    pub nest: &'a Nest<'a>,
}

impl<'a> Estimator<'a> {
    /// With `width` iterations jammed together, of which one leaves the nest as it is.
    pub fn jammed(self, width: u32) -> f32 {
        let work = |level| {
            let is_shared = |node| {
                let stays = |access: &Access| access.constant_stride(0) == Some(0);
                !self.nest.is_varying(node) || self.nest.accesses.of_node(node).is_some_and(stays)
            };
            let each = |node| self.work(node) / if is_shared(node) { width as f32 } else { 1.0 };
            let lanes = if self.nest.trace.is_innermost(level) { self.lanes(level, level) } else { 1 };
            self.own_nodes(level).map(each).sum::<f32>() / lanes as f32
        };
        self.in_strips(width, work)
    }

    /// `vector_work` is what each level's vector steps cost.
    pub fn vectorized(self, width: u32, vector_work: &[u32]) -> f32 {
        let work = |level: usize| {
            let uniform = self.own_nodes(level).filter(|&node| !self.nest.is_varying(node));
            (uniform.map(|node| self.work(node)).sum::<f32>() + vector_work[level] as f32 + 1.0) / width as f32
        };
        self.in_strips(width, work)
    }

    /// With the root moved inside all other loops, which are a chain.
    pub fn interchanged(self) -> f32 {
        let nest = self.nest;
        let innermost = nest.trace.loops.len() - 1;
        let nodes = nest.trace.nodes(0..nest.trace.loops[innermost].steps.end).filter(|&node| nest.is_varying(node));
        let work = nodes.map(|node| self.work(node)).sum::<f32>() / self.lanes(innermost, 0) as f32;
        let latency = if self.carries_dependence(0) { FORWARDING_LATENCY } else { 0 };
        let lines: f32 = self.streams(|_| true).map(|access| bytes_per_step(access, 0) / LINE_BYTES as f32).sum();
        let each = work.max((latency * ISSUE_WIDTH) as f32) + lines * LINE_COST + LOOP_COST / self.trips(0);
        each * self.repetitions(innermost)
    }

    fn in_strips(self, width: u32, work: impl Fn(usize) -> f32) -> f32 {
        let time = |level| {
            let waiting = (self.latency(level) * ISSUE_WIDTH) as f32 / width as f32;
            let is_own = |access: &Access| self.nest.trace.level_at(access.position) == Some(level);
            let lines: f32 = self.streams(is_own).map(|access| lines_in_strip(access, level, width)).sum();
            let overhead = LOOP_COST / (self.trips(level) * width as f32);
            (work(level).max(waiting) + lines * LINE_COST + overhead) * self.repetitions(level)
        };
        (0..self.nest.trace.loops.len()).map(time).sum()
    }

    fn trips(self, level: usize) -> f32 {
        self.nest.control.known_lasts[level].map_or(UNKNOWN_TRIPS, |last| (last + 1) as f32)
    }

    /// How often a loop's body runs for each iteration of the root.
    fn repetitions(self, level: usize) -> f32 {
        let around = std::iter::successors(Some(level), |&level| self.nest.trace.loops[level].parent);
        around.filter(|&level| level != 0).map(|level| self.trips(level)).product()
    }

    fn own_nodes(self, level: usize) -> impl Iterator<Item = Value> {
        let trace = &self.nest.trace;
        let own = trace.loops[level].steps.clone().filter(move |&position| trace.level_at(position) == Some(level));
        own.filter_map(|position| if let Step::Node(node) = trace.steps[position] { Some(node) } else { None })
    }

    /// Whether a node does more than count, or make addresses and test them.
    fn is_work(self, node: Value) -> bool {
        let forms = &self.nest.forms;
        let is_index = |&value: &Value| forms.is_invariant(value) || forms.is_affine(value);
        match self.f.op(node) {
            Op::ICmp => !self.f.operands(node).iter().all(is_index),
            _ => !is_index(&node),
        }
    }

    fn work(self, node: Value) -> f32 {
        if self.is_work(node) { self.costs.of_node(self.f, node, CostKind::Throughput) as f32 } else { 0.0 }
    }

    fn latency(self, level: usize) -> u32 {
        if !self.nest.trace.is_innermost(level) {
            return 0;
        }
        let through_memory = if self.carries_dependence(level) { FORWARDING_LATENCY } else { 0 };
        serial_latency(self.f, self.costs, self.nest, level).max(through_memory)
    }

    /// Whether a load may need a store of an earlier iteration of this loop, while all other loops stand still.
    pub fn carries_dependence(self, level: usize) -> bool {
        let trace = &self.nest.trace;
        let own = trace.iteration_level(level);
        self.nest.accesses.dependences().any(|([first, second], distances)| {
            let others_may_stand = (0..distances.len()).all(|it| it == own || distances[it].is_none_or(|d| d == 0));
            let is_inside = |access: &Access| trace.loops[level].steps.contains(&access.position);
            let store_is_earlier = |distance: i64| if first.writes { distance > 0 } else { distance < 0 };
            first.writes != second.writes
                && is_inside(first)
                && is_inside(second)
                && others_may_stand
                && distances[own].is_none_or(store_is_earlier)
        })
    }

    /// The lanes that the loop vectorizer is expected to give the body at `level`, if that ran along `direction`.
    pub fn lanes(self, level: usize, direction: usize) -> u32 {
        let Estimator { f, costs, nest } = self;
        let is_serial = direction == level && self.latency(level) > 0;
        if is_serial || self.carries_dependence(direction) {
            return 1;
        }
        let direction = nest.trace.iteration_level(direction);
        let mut widest = Type::I8.bits();
        let mut is_awkward = nest.trace.has_branches(nest.trace.loops[level].steps.clone());
        for node in self.own_nodes(level).filter(|&node| self.is_work(node)) {
            let is_test = matches!(f.op(node), Op::ICmp | Op::FCmp);
            let ty = if is_test { f.ty(f.operand(node, 0)) } else { f.accessed_type(node) };
            if !is_lane_type(ty) && ty != Type::I1 || f.op(node).has(Props::LIBM) {
                return 1;
            }
            widest = widest.max(ty.bits());
            let size = u64::from(ty.store_size());
            match nest.accesses.of_node(node).map(|access| access.constant_stride(direction).map(i64::unsigned_abs)) {
                Some(Some(stride)) if stride <= MAX_GROUP * size => is_awkward |= stride > size,
                Some(_) => return 1,
                None => {}
            }
        }
        ((costs.vector_bits() / widest) >> u32::from(is_awkward)).max(1)
    }

    /// The accesses that `is_wanted` picks, but for those that share their cache lines with an earlier one.
    fn streams(self, is_wanted: impl Fn(&Access) -> bool) -> impl Iterator<Item = &'a Access> {
        let mut streams: Vec<&Access> = Vec::new();
        for access in self.nest.accesses.list.iter().filter(|access| is_wanted(access)) {
            if !streams.iter().any(|stream| are_near(stream, access)) {
                streams.push(access);
            }
        }
        streams.into_iter()
    }
}

/// Whether two accesses are always within a cache line of each other.
pub(super) fn are_near(first: &Access, second: &Access) -> bool {
    let (Some(first), Some(second)) = (&first.footprint, &second.footprint) else { return false };
    let distance = second.address.clone().plus(&first.address, -1).as_constant();
    distance.is_some_and(|distance| distance.unsigned_abs() < LINE_BYTES)
}

/// The new bytes that an access brings into the cache with each iteration of a loop.
fn bytes_per_step(access: &Access, level: usize) -> f32 {
    access.constant_stride(level).map_or(LINE_BYTES, |stride| stride.unsigned_abs().min(LINE_BYTES)) as f32
}

/// The new cache lines for each of `width` iterations of the root that go through the loop at `level` together.
fn lines_in_strip(access: &Access, level: usize, width: u32) -> f32 {
    let line = LINE_BYTES as f32;
    let along = bytes_per_step(access, level) / line;
    if level == 0 {
        return along;
    }
    let lines_across = (bytes_per_step(access, 0) * width as f32 / line).max(1.0);
    let penalty = if along == 1.0 && lines_across < width as f32 { COLUMN_PENALTY } else { 1.0 };
    along * penalty * lines_across / width as f32
}
