//! The transformations of loop nests, at `-O3`.
//!
//! Interchange, outer-loop vectorization and unroll-and-jam all interleave iterations of a nest's outermost loop, its
//! *root*. So they share one description of the nest and one test of legality, and a cost model picks among them.
//! Fusion takes neighbouring loops through the same steps:
//!
//! 1. [`trace`] finds the path on which each loop is entered and none is left early.
//! 2. [`forms`] and [`control`] make its addresses and trip counts polynomials.
//! 3. [`accesses`] proves that a new order keeps all dependences, under requirements.
//! 4. [`version`] checks those at run time, and runs the new loops if they hold and the original if not.
//!
//! Each value is computed by the same operations in the same order as before, unless its flags allow another.

mod accesses;
mod checks;
mod control;
mod cost;
mod decision;
mod forms;
mod fusion;
mod interchange;
mod jam;
mod nest;
mod obstacle;
mod outer_vectors;
mod recurrences;
mod strips;
mod trace;
mod version;

use graver_ir::analysis::budget;
use graver_ir::{EntityRef, FnAttrs, Function};

use self::decision::{Decision, MAX_TIME_RATIO, Transformation};
pub(super) use self::fusion::FuseLoops;
use self::outer_vectors::OuterVectors;
use self::strips::Strips;
use self::version::Version;
use super::prepare::prepare_loops;
use crate::analysis::dependence::MAX_LOOPS;
use crate::duplicate::Cloner;
use crate::memory::alias::{AliasCache, Aliases};
use crate::ssa::SsaUpdater;
use crate::{Context, Pass, Topic};

/// The work that repairing SSA form may take, for each value of the function.
const WORK_PER_VALUE: usize = 32;

fn ssa_budget(f: &Function) -> usize {
    const LEAST: usize = 10_000;
    LEAST + budget(WORK_PER_VALUE, f.value_count())
}

#[derive(Default)]
pub(crate) struct TransformNests {
    aliases: AliasCache,
    lanes: [Cloner; jam::MAX_WIDTH as usize],
    ssa: SsaUpdater,
}

impl Pass for TransformNests {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if f.optimizes_for_size() || f.attrs.contains(FnAttrs::STRICT_FP) || !prepare_loops(f, cx) {
            return;
        }
        let work_limit = self.ssa.work() + ssa_budget(f);
        let costs = cx.costs();
        let loops = cx.analyses.loops(f);
        // The analysis no longer describes a loop that holds new ones.
        let mut is_stale = vec![false; loops.iter().len()];
        for id in loops.iter().filter(|&id| !loops.is_innermost(id)) {
            if is_stale[id.index()] || self.ssa.work() > work_limit {
                continue;
            }
            let mut aliases = Aliases::new(cx.module, &mut self.aliases);
            let mut decide = |id| Decision::of(f, costs, loops, id, &mut aliases);
            let mut best = match decide(id) {
                Ok(decision) => decision,
                Err(obstacle) => {
                    let latch = f.preds(loops.header(id)).iter().find(|pred| loops.contains(id, pred.block));
                    let anchor = f.terminator(latch.expect("a loop has a back edge").block);
                    let message = || format!("loop nest not transformed: {}", obstacle.reason());
                    cx.remarks.missed(Topic::Nests, f, anchor, message);
                    continue;
                }
            };
            let enclosing = std::iter::successors(Some(id), |&id| loops.parent(id));
            for outer in enclosing.clone().take(MAX_LOOPS - 1).skip(1).filter(|outer| !is_stale[outer.index()]) {
                if let Ok(rival) = decide(outer)
                    && rival.time_ratio <= MAX_TIME_RATIO * best.time_ratio
                {
                    best = rival;
                }
            }
            if !cx.rewrites.allow() {
                return;
            }
            cx.remarks.done(Topic::Nests, f, best.nest.anchor(f), || best.candidate.transformation.description());
            for outer in enclosing {
                if std::mem::replace(&mut is_stale[outer.index()], true) {
                    break;
                }
            }
            best.nest.trace.loops.iter().for_each(|traced| is_stale[traced.shape.id.index()] = true);
            self.apply(f, &best);
        }
    }
}

impl TransformNests {
    fn apply(&mut self, f: &mut Function, Decision { nest, candidate, proof, .. }: &Decision) {
        let strips = Strips::of(f, nest);
        self.lanes.iter_mut().for_each(|cloner| cloner.reset(f));
        let cloner = &mut self.lanes[0];
        let version = Version::begin(f, nest, proof, candidate.threshold, cloner);
        match &candidate.transformation {
            Transformation::Interchange(interchange) => interchange.emit(f, version, cloner, &mut self.ssa),
            Transformation::Vectorize(stages) => OuterVectors::emit(&stages[..], f, version, strips, cloner),
            &Transformation::Jam(width) => jam::emit(f, version, strips, &mut self.lanes[..width as usize]),
        }
    }
}
