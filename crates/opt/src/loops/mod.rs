//! The loop passes.

mod carried_loads;
mod copier;
mod forwarding;
mod idioms;
mod licm;
mod linear_maps;
mod main_loop;
mod measured;
mod nests;
mod predication;
mod prepare;
mod reassociate;
mod rotate;
mod runtime_unroll;
mod shared_counter;
mod strength;
mod unroll;
mod unswitch;
mod vectorize;
mod widen;

use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[
    PassInfo::new::<reassociate::Reassociate>(
        "reassociate",
        "Regroup sums and products, so that invariant terms leave loops",
    ),
    PassInfo::new::<rotate::Rotate>("rotate-loops", "Move a loop's test from its top to its bottom"),
    PassInfo::new::<predication::LoopPredication>(
        "loop-predication",
        "Prove the checks in a loop, or replace them by guards before it",
    ),
    PassInfo::new::<licm::Licm>("licm", "Move invariant code out of loops, and keep their memory in registers"),
    PassInfo::new::<unswitch::Unswitch>("unswitch", "Make one loop for each outcome of an invariant condition"),
    PassInfo::new::<widen::WidenInductionVariables>(
        "widen-ivs",
        "Give 64 bits to the induction variables that are extended to them",
    ),
    PassInfo::new::<idioms::LoopIdioms>("loop-idioms", "Replace loops that fill, copy or merely count"),
    PassInfo::module("linear-maps", "Replace a bitwise CRC or another linear loop by tables", linear_maps::run),
    PassInfo::new::<unroll::Unroll>("unroll", "Replace a short loop by a copy of its body for each iteration"),
    PassInfo::new::<nests::TransformNests>("transform-nests", "Interchange loops, or vectorize or jam an outer one"),
    PassInfo::new::<nests::FuseLoops>("fuse-loops", "Make one loop of neighbours that walk through the same memory"),
    PassInfo::new::<carried_loads::CarryLoads>("carry-loads", "Keep the best element so far beside its address"),
    PassInfo::new::<vectorize::Vectorize>("vectorize", "Run several iterations of a counted loop at once"),
    PassInfo::new::<forwarding::ForwardStores>("forward-stores", "Keep in registers what the next iterations load"),
    PassInfo::new::<runtime_unroll::RuntimeUnroll>("runtime-unroll", "Do four iterations of a tiny loop for each test"),
    PassInfo::new::<strength::ReduceStrength>(
        "reduce-strength",
        "Fit a loop's addresses and induction variables to the target",
    ),
];
