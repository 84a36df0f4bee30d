//! The instruction combiner: peephole rewrites, towards the canonical forms that `docs/combiner.md` lists.
//!
//! [`engine`] brings each instruction before the rules that [`rules`] lists for its opcode. A rule is a short function
//! that states its precondition and returns a replacement, which must refine what it replaces: equal wherever that was
//! not poison. Rules are grouped in files by subject, and share [`patterns`], [`build`] and [`facts`].
//!
//! Keeps the blocks and edges, but may exchange a branch's successors.

mod accesses;
mod addresses;
mod arithmetic;
mod assumptions;
mod bitwise;
mod build;
mod bytes;
mod casts;
mod compares;
mod conditions;
mod demand;
mod division;
mod engine;
mod facts;
mod fast_math;
mod fields;
mod floats;
mod fold;
mod hints;
mod hoist;
mod identities;
mod intrinsics;
mod patterns;
mod phis;
mod range_tests;
mod rotates;
mod rules;
mod selects;
mod shifts;
mod vectors;
mod witness;

use graver_ir::Function;

pub use rules::COMBINER_RULES;
pub use witness::{Rewrite, RewriteWatcher};

use crate::{Context, Pass, PassInfo};

pub(crate) const PASSES: &[PassInfo] = &[
    PassInfo::new::<Combine<{ Phase::Canonical as u8 }>>("combine", "Fold, simplify and canonicalize instructions"),
    PassInfo::new::<Combine<{ Phase::Canonical as u8 }, true>>(
        "combine-new",
        "Combine in the blocks that got new instructions",
    ),
    PassInfo::new::<Combine<{ Phase::Final as u8 }>>(
        "combine-final",
        "Combine, and expand what other passes needed whole, such as division by a constant",
    ),
    PassInfo::new::<Combine<{ Phase::Final as u8 }, true>>(
        "combine-final-new",
        "Do as `combine-final`, in the blocks that got new instructions",
    ),
    PassInfo::new::<Combine<{ Phase::Legal as u8 }, true>>("combine-legal", "Tidy up after the legalizer"),
    PassInfo::new::<hoist::HoistConstants>("hoist-constants", "Share costly constants, and move them out of loops"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Other passes follow, so what they can reason about stays whole.
    Canonical,
    /// The last run before legalization: only the cost of the code counts.
    Final,
    /// After legalization: only what every target can select may be made.
    Legal,
}

#[derive(Default)]
struct Combine<const PHASE: u8, const ONLY_NEW: bool = false>(engine::CombinerBuffers);

impl<const PHASE: u8, const ONLY_NEW: bool> Pass for Combine<PHASE, ONLY_NEW> {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        engine::run(f, cx, [Phase::Canonical, Phase::Final, Phase::Legal][usize::from(PHASE)], ONLY_NEW, &mut self.0);
    }
}
