//! Loop-invariant code motion, and promotion of memory to registers.
//!
//! Inner loops go first, so what leaves one is then considered for the next. Both moves spend a register for the whole
//! loop; they are made only where one is free, or where the work saved outweighs a reload. That keeps the handlers of
//! an interpreter, each of which runs rarely, from crowding out its state.

mod hoist;
mod promote;
mod survey;

use graver_ir::analysis::{Loop, Loops, refill};
use graver_ir::{EntityRef, EntitySet, Function};

use self::hoist::Hoister;
use self::promote::ScalarPromoter;
use self::survey::LoopSurvey;
use super::prepare::prepare_loops;
use crate::memory::alias::{AliasCache, Aliases};
use crate::{Context, Pass};

/// Loops with more levels inside them are left alone, so that a node is looked at a bounded number of times.
const MAX_HEIGHT: u8 = 6;
/// A store that sinks out of a loop may need a new block, and then the loops around it wait for another round.
const MAX_ROUNDS: usize = 3;

#[derive(Default)]
pub(crate) struct Licm {
    aliases: AliasCache,
    survey: LoopSurvey,
    hoister: Hoister,
    promoter: ScalarPromoter,
    /// For each loop, how many levels of loops it holds.
    heights: Vec<u8>,
}

impl Pass for Licm {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        let costs = cx.costs();
        let mut done_headers = EntitySet::new();
        for _ in 0..MAX_ROUNDS {
            cx.analyses.need_frequencies(f);
            // Sinking a store may split an exit edge. The loops that hold the new block wait for the next round.
            let analyses = cx.analyses.snapshot();
            let loops = analyses.loops();
            let mut is_any_waiting = false;
            self.survey.reset(f);
            refill(&mut self.heights, loops.iter().len(), 0);
            for id in loops.iter() {
                let version = f.cfg_version();
                let mut height = self.heights[id.index()];
                if height <= MAX_HEIGHT
                    && done_headers.insert(loops.header(id))
                    && let Some(preheader) = loops.preheader(f, id)
                {
                    self.survey.scan(f, &mut aliases, analyses, cx.target, id, preheader);
                    self.hoister.run(f, &mut aliases, analyses, costs, &mut self.survey, &mut cx.rewrites);
                    self.promoter.run(f, &mut aliases, analyses, &mut self.survey, &mut cx.rewrites);
                }
                if version != f.cfg_version() {
                    height = MAX_HEIGHT;
                    is_any_waiting |= loops.parent(id).is_some();
                }
                raise_parent(&mut self.heights, loops, id, height);
            }
            if !is_any_waiting {
                break;
            }
        }
    }
}

fn raise_parent(heights: &mut [u8], loops: &Loops, id: Loop, height: u8) {
    if let Some(parent) = loops.parent(id) {
        heights[parent.index()] = heights[parent.index()].max(height.saturating_add(1));
    }
}
