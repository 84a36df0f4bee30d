//! Runtime unrolling: does several iterations of a counted loop of one block for each test and branch, if the loop is
//! tiny or a hint asks for it.
//!
//! A main loop whose body is that many copies goes in front of the original. It always leaves the original at least one
//! iteration, so what follows the loop sees no change.

use graver_ir::analysis::LoopShape;
use graver_ir::{CostKind, Function, IntPred, LoopFlags, LoopHints, Op, Type, Value};
use smallvec::SmallVec;

use super::copier::{MAX_ASKED_NODES, can_copy};
use super::main_loop::{IterationSplit, MainLoop};
use super::measured::MeasuredTrips;
use super::prepare::prepare_loops;
use crate::analysis::cost::CostModel;
use crate::analysis::scalar_evolution::{AddRec, ExitTest, ScalarEvolution};
use crate::duplicate::Cloner;
use crate::{Context, Pass};

const COPIES: u32 = 4;
/// The induction variable's step, its test and the branch.
const CONTROL_SIZE: u32 = 3;
/// Besides those.
const MAX_BODY_SIZE: u32 = 5;
/// With fewer iterations, by the branch weights or for certain, the way in costs more than is saved.
const MIN_TRIPS: u32 = 4 * COPIES;
const MAX_NODES: usize = 32;

#[derive(Default)]
pub(crate) struct RuntimeUnroll {
    cloner: Cloner,
}

impl Pass for RuntimeUnroll {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let costs = cx.costs();
        let measured = MeasuredTrips::of(f, cx.module, cx.analyses);
        let loops = cx.analyses.loops(f);
        for id in loops.iter() {
            let Some(shape) = LoopShape::of(f, loops, id) else { continue };
            let hints = shape.hints(f);
            // No later pass reads them.
            if hints != LoopHints::default() && cx.rewrites.allow() {
                shape.drop_hints(f);
            }
            let Some(copies) = copies(f, costs, &shape, hints) else { continue };
            let evolution = ScalarEvolution::of(f, shape);
            let Some(exit_test) = ExitTest::of_latch(f, &evolution) else { continue };
            let exit_weight = f.succ(exit_test.exit).weight;
            let back_edge_weight = f.succ(shape.back_edge(f)).weight;
            let is_long = back_edge_weight / MIN_TRIPS >= exit_weight
                && !measured.never_ran(shape.header)
                && exit_test.constant_trip_count(MIN_TRIPS.into()).is_none();
            if exit_test.is_computable(f, &evolution) && (is_long || hints.forces_unrolling()) && cx.rewrites.allow() {
                self.unroll(f, &evolution, &exit_test, copies);
            }
        }
    }
}

/// How many copies of its body a loop should get, if more than one.
fn copies(f: &Function, costs: CostModel, shape: &LoopShape, hints: LoopHints) -> Option<u32> {
    if shape.header != shape.latch || hints.has(LoopFlags::NO_UNROLL | LoopFlags::NO_RUNTIME_UNROLL) {
        return None;
    }
    let asked = match hints.unroll_count {
        0 if hints.has(LoopFlags::UNROLL) => COPIES,
        0 | 1 => return (!f.optimizes_for_size() && is_tiny(f, costs, shape)).then_some(COPIES),
        count => count.into(),
    };
    let room = MAX_ASKED_NODES / shape.own_nodes(f).count();
    Some(asked.min(room as u32)).filter(|&copies| copies > 1 && can_copy(f, shape) && shape.runs_to_latch(f))
}

fn is_tiny(f: &Function, costs: CostModel, shape: &LoopShape) -> bool {
    let mut size = 0;
    for (count, node) in shape.own_nodes(f).enumerate() {
        let op = f.op(node);
        let is_plain = op.is_pure() || matches!(op, Op::Phi | Op::Load | Op::Store | Op::Branch);
        if count == MAX_NODES || !is_plain || f.ty(node).is_vector() || f.result_count(node) > 1 {
            return false;
        }
        // In so small a loop, these end up in addressing modes.
        if !matches!(op, Op::PtrAdd | Op::ZExt | Op::SExt) {
            size += costs.of_node(f, node, CostKind::Size);
        }
    }
    size <= MAX_BODY_SIZE + CONTROL_SIZE
}

impl RuntimeUnroll {
    fn unroll(&mut self, f: &mut Function, evolution: &ScalarEvolution, exit_test: &ExitTest, copies: u32) {
        let shape = &evolution.shape;
        let mut b = shape.in_preheader(f);
        let count = exit_test.emit_backedge_count(&mut b);
        let must_bypass = b.icmp_imm(IntPred::Ult, count, copies.into());
        let first = f.constant(Type::I64, 0);
        let main = MainLoop::build(f, shape, IterationSplit { first, count, factor: copies, must_bypass, exit: None });
        let shape = &main.remainder;

        let phis: SmallVec<[Value; 4]> = f.phis(shape.header).collect();
        let work: SmallVec<[Value; 16]> =
            shape.own_nodes(f).filter(|&node| !matches!(f.op(node), Op::Phi | Op::Branch)).collect();
        let mut main_phis: SmallVec<[Value; 4]> = SmallVec::new();
        for &phi in &phis {
            main_phis.push(f.add_phi(main.body, f.ty(phi), &[shape.start_of(f, phi)]));
        }
        // What each of `phis` is at the start of the next copy.
        let mut carried = main_phis.clone();
        self.cloner.reset(f);
        for _ in 0..copies {
            for (&phi, &value) in phis.iter().zip(&carried) {
                self.cloner.map(phi, value);
            }
            for &node in &work {
                let copy = self.cloner.clone_node(f, node);
                main.in_body(f).place(copy);
            }
            carried = phis.iter().map(|&phi| self.cloner.value(shape.next_of(f, phi))).collect();
        }
        // One counter is enough. The one that ends the original loop takes no value twice.
        if let Some(variable) = evolution.variable_with(exit_test.stays_if.left) {
            let position = phis.iter().position(|&phi| phi == variable.phi).expect("a phi of the header");
            let add_rec = AddRec::new(evolution.linear(f, shape.start_of(f, variable.phi)), variable.step);
            let ty = f.ty(variable.phi);
            let end = add_rec.emit_at(&mut f.before(f.terminator(main.entry)), main.done, ty);
            main.end_at(f, carried[position], end);
        }
        for (index, &phi) in phis.iter().enumerate() {
            f.push_operand(main_phis[index], carried[index]);
            main.resume_with(f, phi, carried[index]);
        }
    }
}
