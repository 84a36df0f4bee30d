//! Runtime unrolling: does several iterations of a tiny counted loop for each test and branch.
//!
//! A main loop whose body is that many copies goes in front of the original. It always leaves the original at least one
//! iteration, so what follows the loop sees no change.

use graver_ir::analysis::LoopShape;
use graver_ir::{CostKind, FnAttrs, Function, IntPred, Op, Value};
use smallvec::SmallVec;

use super::main_loop::{IterationSplit, MainLoop};
use super::prepare::prepare_loops;
use crate::analysis::cost::CostModel;
use crate::analysis::scalar_evolution::{ExitTest, ScalarEvolution};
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
        if f.attrs.contains(FnAttrs::OPT_SIZE) || !prepare_loops(f, cx) {
            return;
        }
        let costs = cx.costs();
        let loops = cx.analyses.loops(f);
        for id in loops.iter().filter(|&id| loops.blocks(id).len() == 1) {
            let Some(shape) = LoopShape::of(f, loops, id).filter(|shape| is_tiny(f, costs, shape)) else { continue };
            let evolution = ScalarEvolution::of(f, shape);
            let Some(exit_test) = ExitTest::of_latch(f, &evolution) else { continue };
            let exit_weight = f.succ(exit_test.exit).weight;
            let back_edge_weight = f.succ(shape.back_edge(f)).weight;
            if exit_test.is_computable(f, &evolution)
                && back_edge_weight / MIN_TRIPS >= exit_weight
                && exit_test.constant_trip_count(MIN_TRIPS.into()).is_none()
                && cx.rewrites.allow()
            {
                self.unroll(f, &shape, &exit_test);
            }
        }
    }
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
    fn unroll(&mut self, f: &mut Function, shape: &LoopShape, exit_test: &ExitTest) {
        let mut b = shape.in_preheader(f);
        let count = exit_test.emit_backedge_count(&mut b);
        let must_bypass = b.icmp_imm(IntPred::Ult, count, COPIES.into());
        let main = MainLoop::build(f, shape, IterationSplit { count, factor: COPIES, must_bypass, exit: None });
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
        for _ in 0..COPIES {
            for (&phi, &value) in phis.iter().zip(&carried) {
                self.cloner.map(phi, value);
            }
            for &node in &work {
                let copy = self.cloner.clone_node(f, node);
                main.in_body(f).place(copy);
            }
            carried = phis.iter().map(|&phi| self.cloner.value(shape.next_of(f, phi))).collect();
        }
        for (index, &phi) in phis.iter().enumerate() {
            f.push_operand(main_phis[index], carried[index]);
            main.resume_with(f, phi, carried[index]);
        }
    }
}
