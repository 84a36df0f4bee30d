//! The loop vectorizer: runs several iterations of a counted loop at once, one in each lane of a vector.
//!
//! The loop must be one chain of blocks. Its vector form goes in front of it, and the original does the iterations left
//! over, or all of them if they are few or a check finds that arrays overlap. [`super::main_loop`] joins the two.
//!
//! A vector may span two registers. Legalization splits it, which unrolls the loop.

mod cost;
mod dependences;
mod emit;
mod exits;
mod plan;
mod widths;

use graver_ir::analysis::LoopShape;
use graver_ir::{FnAttrs, Function};

use self::exits::LoopExits;
use self::plan::VectorPlan;
use self::widths::Widths;
use super::prepare::prepare_loops;
use crate::analysis::scalar_evolution::ScalarEvolution;
use crate::memory::alias::{AliasCache, Aliases};
use crate::{Context, Pass};

const MAX_BLOCKS: usize = 9;

#[derive(Default)]
pub(crate) struct Vectorize {
    aliases: AliasCache,
}

impl Pass for Vectorize {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let model = cx.costs();
        let costs = cost::VectorCosts { model, register_bits: model.vector_bits() };
        let is_wanted = costs.register_bits > 0 && !f.attrs.intersects(FnAttrs::OPT_SIZE | FnAttrs::STRICT_FP);
        if !is_wanted || !prepare_loops(f, cx) {
            return;
        }
        let loops = cx.analyses.loops(f);
        for id in loops.iter().filter(|&id| loops.blocks(id).len() <= MAX_BLOCKS) {
            let Some(shape) = LoopShape::of_innermost(f, loops, id) else { continue };
            if !plan::has_plain_nodes(f, &shape) {
                continue;
            }
            let evolution = ScalarEvolution::of(f, shape);
            let Some(exits) = LoopExits::of(f, &evolution) else { continue };
            let Some(plan) = VectorPlan::of(f, &evolution, &exits) else { continue };
            // Anew for each loop, since the checks in front of the last one let addresses escape.
            let mut aliases = Aliases::new(cx.module, &mut self.aliases);
            let Some(dependences) = dependences::find(f, &mut aliases, &plan) else { continue };
            let widths = Widths::of(f, &plan);
            let Some(choice) = costs.choose(f, &plan, &widths, &dependences) else { continue };
            if cx.rewrites.allow() {
                emit::vectorize(f, &plan, &widths, &dependences, choice);
            }
        }
    }
}
