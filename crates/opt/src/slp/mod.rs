//! The SLP (superword-level parallelism) vectorizer: scalar instructions that do the same become the lanes of one.
//!
//! A *seed* is a group of values worth having in one vector: those of neighbouring stores, the terms of a reduction,
//! the lanes of a vector that is built by insertions, or the phis of a loop. From there a [`Graph`] follows operands,
//! across blocks, and makes a plan of the *bundles* that it meets. The plan is emitted if it costs less than the scalars
//! that it lets die. A scalar with other users is extracted from its vector, or stays.
//!
//! Keeps the CFG.

mod bundles;
mod graph;
mod loads;
mod operands;
mod placement;
mod schedule;
mod seeds;
mod verdict;

use graver_ir::analysis::budget;
use graver_ir::{FnAttrs, Function, Op, Value};
use smallvec::SmallVec;

use self::graph::{Graph, Surroundings};
use self::schedule::Schedule;
use self::seeds::{Reduction, Seeds};
use crate::memory::alias::{AliasCache, Aliases};
use crate::{Context, Pass, Remarks, Rewrites, Topic};

const MIN_VECTOR_BITS: u32 = 64;
/// How many lanes may be looked at, for each value of the function and besides.
const WORK_PER_VALUE: usize = 8;
const SPARE_WORK: usize = 4096;
/// The limits of [`Surroundings::bundles_per_seed`].
const MAX_BUNDLES_PER_SEED: usize = 512;
const MIN_BUNDLES_PER_SEED: usize = 16;
/// A search that looks at more lanes than this is long.
const LONG_SEARCH: usize = 32;
/// How many groups of stores are tried as one graph.
const MAX_JOINT_GROUPS: usize = 32;

/// One value for each lane.
type Lanes = SmallVec<[Value; 8]>;

#[derive(Default)]
pub(crate) struct SlpVectorizer {
    aliases: AliasCache,
    seeds: Seeds,
    schedule: Schedule,
}

impl Pass for SlpVectorizer {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let model = cx.costs();
        if model.vector_bits() == 0 || f.attrs.contains(FnAttrs::STRICT_FP) {
            return;
        }
        cx.analyses.need_order(f);
        self.seeds.find(f, cx.analyses.order(f));
        if self.seeds.is_empty() {
            return;
        }
        cx.analyses.need_frequencies(f);
        self.schedule.reset(f);
        let around = Surroundings {
            aliases: Aliases::new(cx.module, &mut self.aliases),
            analyses: cx.analyses.snapshot(),
            schedule: &mut self.schedule,
            model,
            work_left: SPARE_WORK + budget(WORK_PER_VALUE, f.value_count()),
            bundles_per_seed: MAX_BUNDLES_PER_SEED,
        };
        let mut packer = Packer { f, around, rewrites: &mut cx.rewrites, remarks: cx.remarks };
        for chains in self.seeds.store_chains.chunk_by(|first, second| first.run == second.run) {
            packer.stores(chains.iter().map(|chain| &chain.stores[..]));
        }
        // The other seeds are few, and what became of the stores says little about them.
        packer.around.bundles_per_seed = MAX_BUNDLES_PER_SEED;
        for &last in &self.seeds.insertions {
            packer.insertions(last);
        }
        for &root in &self.seeds.reductions {
            packer.reduction(root);
        }
        for phis in &self.seeds.phis {
            packer.phis(phis);
        }
        self.schedule.remove_retired(f);
    }
}

/// Tries the seeds of one function.
struct Packer<'a, 'r> {
    f: &'a mut Function,
    around: Surroundings<'a>,
    rewrites: &'a mut Rewrites<'r>,
    remarks: Remarks<'r>,
}

impl Packer<'_, '_> {
    /// Emits the graph that `grow` makes, if it pays.
    ///
    /// Seeds of one function tend to lead into the same code. So after a long search in vain, the next may go less far.
    fn attempt(&mut self, origin: Value, grow: impl FnOnce(&mut Graph) -> Option<()>) -> bool {
        let Surroundings { work_left, bundles_per_seed, .. } = self.around;
        if work_left == 0 {
            return false;
        }
        let is_emitted = self.try_graph(origin, grow);
        if is_emitted {
            self.around.bundles_per_seed = MAX_BUNDLES_PER_SEED;
        } else if work_left - self.around.work_left > LONG_SEARCH {
            self.around.bundles_per_seed = (bundles_per_seed / 2).max(MIN_BUNDLES_PER_SEED);
        }
        is_emitted
    }

    fn try_graph(&mut self, origin: Value, grow: impl FnOnce(&mut Graph) -> Option<()>) -> bool {
        let mut graph = Graph::new(self.f, &mut self.around, origin);
        if grow(&mut graph).is_none() {
            return false;
        }
        let accepted = match graph.judge() {
            Ok(accepted) if self.rewrites.allow() => accepted,
            Ok(_) => return false,
            Err(refusal) => {
                self.remarks.missed(Topic::Slp, self.f, origin, || format!("not vectorized: {}", refusal.reason()));
                return false;
            }
        };
        self.remarks.done(Topic::Slp, self.f, origin, || {
            format!("vectorized: {} scalar instructions replaced", accepted.replaced())
        });
        accepted.emit(self.f, self.around.schedule);
        true
    }

    /// The numbers of lanes to try for `count` values of `bits` bits, the greatest first.
    fn widths(&self, count: usize, bits: u32) -> impl Iterator<Item = usize> + use<> {
        let most = (1 << count.ilog2()).min(self.around.model.vector_bits() / bits);
        let halves = std::iter::successors(Some(most), |lanes| Some(lanes / 2));
        halves.take_while(move |&lanes| lanes > 1 && lanes * bits >= MIN_VECTOR_BITS).map(|lanes| lanes as usize)
    }

    /// Groups of stores that share their inputs, as in a transform, may pay only together. So that is tried first.
    fn stores<'c>(&mut self, chains: impl Iterator<Item = &'c [Value]> + Clone) {
        let mut groups: SmallVec<[&[Value]; 8]> = SmallVec::new();
        for chain in chains.clone() {
            if let Some(lanes) = self.widths(chain.len(), self.f.accessed_type(chain[0]).bits()).next() {
                groups.extend(chain.chunks_exact(lanes));
            }
        }
        groups.retain(|group| seeds::stores_shared_work(self.f, group));
        for joint in groups.chunks(MAX_JOINT_GROUPS).filter(|joint| joint.len() > 1) {
            self.attempt(joint[0][0], |graph| joint.iter().try_for_each(|group| graph.add_stores(group)));
        }
        for chain in chains {
            let pieces = chain.split(|&store| self.around.schedule.is_retired(store));
            for piece in pieces.collect::<SmallVec<[_; 2]>>() {
                self.chain(piece);
            }
        }
    }

    fn chain(&mut self, mut stores: &[Value]) {
        while stores.len() > 1 {
            let mut done = 1;
            for lanes in self.widths(stores.len(), self.f.accessed_type(stores[0]).bits()) {
                let group = &stores[..lanes];
                let work_before = self.around.work_left;
                if seeds::may_pack_stores(self.f, group) && self.attempt(group[0], |graph| graph.add_stores(group)) {
                    done = lanes;
                    break;
                }
                // A long search shows that the lanes are alike, so a group that starts one store later fares no better.
                if work_before - self.around.work_left > LONG_SEARCH {
                    done = lanes;
                }
            }
            stores = &stores[done..];
        }
    }

    fn insertions(&mut self, last: Value) {
        if let Some((insertions, lanes)) = seeds::inserted_lanes(self.f, last) {
            self.attempt(last, |graph| graph.add_insertions(&insertions, &lanes));
        }
    }

    fn reduction(&mut self, root: Value) {
        if self.around.schedule.is_retired(root) {
            return;
        }
        let Some(reduction) = Reduction::of(self.f, root) else { return };
        let count = reduction.groups.iter().map(|group| group.len()).max().unwrap_or(1);
        let bits = reduction.narrowest_bits;
        let most = (1 << count.ilog2()).min((self.around.model.vector_bits() / bits) as usize);
        // Two registers' worth of terms still make one reduction.
        for lanes in [most, most / 2].into_iter().filter(|&lanes| lanes >= 2 && count >= seeds::MIN_TERMS) {
            if self.attempt(root, |graph| graph.add_reduction(&reduction, lanes)) {
                return;
            }
        }
    }

    fn phis(&mut self, phis: &[Value]) {
        let remaining = phis.iter().copied().filter(|&phi| !self.around.schedule.is_retired(phi));
        for group in seeds::alike_phis(self.f, remaining) {
            let mut rest = &group[..];
            while rest.len() > 1 {
                let is_left = |lanes: &usize| rest[..*lanes].iter().all(|&phi| !self.around.schedule.is_retired(phi));
                let widths: SmallVec<[usize; 4]> =
                    self.widths(rest.len(), self.f.ty(rest[0]).bits()).filter(is_left).collect();
                let mut done = 2;
                for lanes in widths {
                    if self.attempt(rest[0], |graph| graph.add_phis(&rest[..lanes])) {
                        done = lanes;
                        break;
                    }
                }
                rest = &rest[done..];
            }
        }
    }
}

/// Whether a load or a store may be part of a vector's.
fn is_plain_access(f: &Function, node: Value) -> bool {
    matches!(f.op(node), Op::Load | Op::Store)
        && f.mem(node).is_simple()
        && crate::lanes::is_lane_type(f.accessed_type(node))
}
