//! Unroll-and-jam: several iterations of the root share one copy of each inner loop.
//!
//! Their recurrences then overlap in time, and what is uniform is done once for all of them. Each iteration is a
//! *lane*, with a cloner of its own.

use graver_ir::{Function, Op, Type};

use super::accesses::Access;
use super::cost::Estimator;
use super::nest::Nest;
use super::obstacle::Obstacle;
use super::strips::Strips;
use super::trace::{Piece, Step};
use super::version::Version;
use crate::duplicate::Cloner;

pub(super) const MAX_WIDTH: u32 = 4;
/// How many nodes the copies may have, and how many registers their recurrences, or their pointers, may take.
const MAX_SIZE: usize = 200;
const MAX_REGISTERS: usize = 12;

/// How many lanes the nest can have.
pub(super) fn width(estimator: Estimator) -> Result<u32, Obstacle> {
    let Estimator { f, nest, .. } = estimator;
    let trace = &nest.trace;
    // A lane gets the root's recurrences from the lane before it, which has them only at its end.
    let last_run = trace.steps[..trace.loops[0].steps.end].iter().rposition(|step| matches!(step, Step::Leave(_)));
    let mut early_operands = trace.steps[1..=last_run.unwrap_or(0)].iter().flat_map(|&step| trace.operands(f, step));
    if early_operands.any(|operand| nest.recurrences(0).any(|carried| carried.phi == operand)) {
        return Err(Obstacle::Recurrence);
    }
    let inner_levels = || 1..trace.loops.len();
    // Copies of accesses that meet in different iterations could keep the vectorizer from a loop that it now takes.
    let is_vectorized = inner_levels().any(|level| trace.is_innermost(level) && estimator.lanes(level, level) > 1);
    let is_entangled = nest.accesses.dependences().any(|([first, second], _)| first.footprint != second.footprint);
    if is_vectorized && is_entangled {
        return Err(Obstacle::Unprofitable);
    }
    let registers = |level: usize| {
        let needs_pointer = |access: &&Access| {
            trace.level_at(access.position) == Some(level) && access.constant_stride(0).is_none() && !access.writes
        };
        nest.recurrences(level).count().max(nest.accesses.list.iter().filter(needs_pointer).count())
    };
    let registers = inner_levels().map(registers).max().unwrap_or(0);
    let size = trace.nodes(0..trace.steps.len()).filter(|&node| nest.is_varying(node)).count();
    let fits = |&width: &u32| size * width as usize <= MAX_SIZE && registers * width as usize <= MAX_REGISTERS;
    [MAX_WIDTH, MAX_WIDTH / 2].into_iter().find(fits).ok_or(Obstacle::TooLarge)
}

/// The first of the `lanes` has the invariants.
pub(super) fn emit(f: &mut Function, version: Version, strips: Strips, lanes: &mut [Cloner]) {
    let nest = version.nest;
    let width = lanes.len() as u32;
    let zero = f.constant(Type::I64, 0);
    let done = strips.covered(f, &version, width);
    share_uniform_values(f, nest, lanes, 0..nest.trace.steps.len());
    let mut opened = Vec::new();
    for piece in nest.trace.pieces() {
        match piece {
            Piece::Enter(level) => {
                let open = version.open_loop(f, zero);
                for (lane, cloner) in (0..).zip(lanes.iter_mut()) {
                    let offset = if level == 0 { lane } else { 0 };
                    let iteration = version.builder(f).binary_imm(Op::Add, open.index, offset);
                    version.set_iteration(f, cloner, level, iteration, |_| true);
                    if level > 0 || lane == 0 {
                        version.open_recurrences(f, cloner, level, &open);
                    }
                }
                opened.push(open);
            }
            Piece::Run(run) => {
                version.copy_run(f, &mut lanes[0], run.clone(), |_| true);
                share_uniform_values(f, nest, lanes, run.clone());
                for lane in 1..lanes.len() {
                    if run.end == nest.trace.loops[0].steps.end {
                        hand_on_recurrences(nest, lanes, lane);
                    }
                    version.copy_run(f, &mut lanes[lane], run.clone(), |value| nest.is_varying(value));
                }
            }
            Piece::Leave(0) => {
                version.close_loop(f, &opened.pop().expect("a loop is open"), 0, width, done);
                version.close_recurrences(f, &lanes[0], &lanes[lanes.len() - 1], 0);
            }
            Piece::Leave(level) => {
                let count = version.trip_count(f, level);
                version.close_loop(f, &opened.pop().expect("a loop is open"), level, 1, count);
                lanes.iter().for_each(|cloner| version.close_recurrences(f, cloner, cloner, level));
            }
        }
    }
    strips.finish(f, version, &lanes[lanes.len() - 1], done);
}

fn share_uniform_values(f: &Function, nest: &Nest, lanes: &mut [Cloner], steps: std::ops::Range<usize>) {
    let (first, others) = lanes.split_first_mut().expect("a lane");
    let values = nest.trace.steps[steps].iter().flat_map(|&step| nest.trace.results(f, step));
    for value in values.filter(|&value| !nest.is_varying(value)) {
        others.iter_mut().for_each(|cloner| cloner.map(value, first.value(value)));
    }
}

fn hand_on_recurrences(nest: &Nest, lanes: &mut [Cloner], lane: usize) {
    for carried in nest.recurrences(0) {
        let value = lanes[lane - 1].value(carried.next);
        lanes[lane].map(carried.phi, value);
    }
}
