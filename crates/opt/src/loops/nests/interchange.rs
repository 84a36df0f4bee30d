//! Loop interchange: moves the root of a chain of loops inside all the others.
//!
//! Only the innermost loop may store. What lay between the loops and varies with the root is done anew in each
//! iteration. Nothing may be carried but reductions over the whole nest, whose order doesn't matter.

use graver_ir::{Flags, Function, Op, Type, Value};
use smallvec::SmallVec;

use super::forms::Carried;
use super::nest::Nest;
use super::obstacle::Obstacle;
use super::recurrences::reduction_chain;
use super::trace::{Piece, Step};
use super::version::{OpenLoop, Version};
use crate::duplicate::Cloner;
use crate::ssa::SsaUpdater;

pub(super) struct Interchange {
    reductions: Vec<Reduction>,
}

struct Reduction {
    start: Value,
    /// Its phi in the innermost loop.
    innermost: Carried,
    chain: SmallVec<[Value; 2]>,
}

impl Interchange {
    pub fn of(f: &Function, nest: &Nest) -> Result<Interchange, Obstacle> {
        let trace = &nest.trace;
        let innermost = trace.loops.len() - 1;
        let body = &trace.loops[innermost].steps;
        if (1..=innermost).any(|level| trace.loops[level].parent != Some(level - 1)) {
            return Err(Obstacle::Imperfect);
        }
        let can_repeat = |node| match nest.accesses.of_node(node) {
            Some(access) => !access.writes && !access.is_overwritten,
            None => f.op(node) != Op::Freeze,
        };
        let before = 0..body.start;
        let after = body.end..trace.steps.len();
        if trace.has_branches(before.clone())
            || trace.has_branches(after.clone())
            || !trace.nodes(before).all(can_repeat)
            || !trace.nodes(after).all(|node| f.op(node).is_pure())
        {
            return Err(Obstacle::Imperfect);
        }
        let reductions = nest.recurrences(0).map(|root| Reduction::of(f, nest, root));
        let reductions: Vec<_> = reductions.collect::<Option<_>>().ok_or(Obstacle::Recurrence)?;
        if (1..=innermost).any(|level| nest.recurrences(level).count() != reductions.len()) {
            return Err(Obstacle::Imperfect);
        }
        Ok(Interchange { reductions })
    }

    pub fn emit(&self, f: &mut Function, version: Version, cloner: &mut Cloner, ssa: &mut SsaUpdater) {
        let nest = version.nest;
        let pieces = nest.trace.pieces();
        let first_leave = pieces.iter().position(|piece| matches!(piece, Piece::Leave(_))).expect("a loop ends");
        let (way_in, way_out) = pieces.split_at(first_leave);

        // Each new loop, with the level that it stands for and its phis for the reductions.
        let mut opened: Vec<(usize, OpenLoop, Vec<Value>)> = Vec::new();
        let mut open = |f: &mut Function, level: usize| {
            let zero = f.constant(Type::I64, 0);
            let open = version.open_loop(f, zero);
            let mut phis = Vec::new();
            for (number, reduction) in self.reductions.iter().enumerate() {
                let start = opened.last().map_or(reduction.start, |(_, _, outer)| outer[number]);
                phis.push(f.add_phi(open.header, f.ty(start), &[start]));
            }
            let index = open.index;
            opened.push((level, open, phis));
            index
        };
        let is_uniform = |value| !nest.is_varying(value);
        for piece in &way_in[1..] {
            match piece {
                &Piece::Enter(level) => {
                    let index = open(f, level);
                    version.set_iteration(f, cloner, level, index, is_uniform);
                }
                Piece::Run(run) => version.copy_run(f, cloner, run.clone(), is_uniform),
                Piece::Leave(_) => unreachable!("no loop has ended yet"),
            }
        }
        open(f, 0);

        let (_, _, phis) = opened.last().expect("the root's loop");
        for (reduction, &phi) in self.reductions.iter().zip(phis) {
            cloner.map(reduction.innermost.phi, phi);
        }
        let is_varying = |value| nest.is_varying(value);
        for piece in way_in {
            match piece {
                &Piece::Enter(level) => {
                    let (_, open, _) = opened.iter().find(|opened| opened.0 == level).expect("a loop for each level");
                    version.set_iteration(f, cloner, level, open.index, is_varying);
                }
                Piece::Run(run) => version.copy_run(f, cloner, run.clone(), is_varying),
                Piece::Leave(_) => unreachable!("no loop has ended yet"),
            }
        }
        for &node in self.reductions.iter().flat_map(|reduction| &reduction.chain) {
            // Other partial results may overflow.
            f.set_flags(cloner.value(node), f.flags(node) - Flags::WRAP - Flags::DISJOINT);
        }

        for (level, open, phis) in opened.iter().rev() {
            let count = version.trip_count(f, *level);
            version.close_loop(f, open, *level, 1, count);
            for (reduction, &phi) in self.reductions.iter().zip(phis) {
                f.push_operand(phi, cloner.value(reduction.innermost.next));
            }
        }
        // The last iteration is the same in both orders.
        for piece in way_out {
            if let Piece::Run(run) = piece {
                version.copy_run(f, cloner, run.clone(), |_| true);
            }
        }
        version.leave(f, cloner, ssa);
    }
}

impl Reduction {
    /// Each loop must hand the value to the next and take it back, and do nothing else with it.
    fn of(f: &Function, nest: &Nest, root: &Carried) -> Option<Reduction> {
        let is_off_trace = |outer: Value, user: Value| {
            nest.trace
                .steps
                .iter()
                .any(|step| matches!(*step, Step::Copy { phi, source } if phi == user && source != outer))
        };
        let innermost = nest.trace.loops.len() - 1;
        let mut outer = root;
        for level in 1..=innermost {
            let inner = nest.recurrences(level).find(|inner| inner.start == outer.phi)?;
            let is_private = f.users(outer.phi).all(|user| user == inner.phi || is_off_trace(outer.phi, user));
            if !is_private || nest.resolved(outer.next) != nest.resolved(inner.next) {
                return None;
            }
            outer = inner;
        }
        let chain = reduction_chain(f, nest, innermost, outer)?;
        Some(Reduction { start: root.start, innermost: outer.clone(), chain })
    }
}
