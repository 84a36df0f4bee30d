//! Builds the branches that find a value's cluster, and those within a cluster.

use std::cmp::Reverse;
use std::ops::Range;

use graver_ir::{Block, IntPred, Op, Position, Type, Value, low_mask};
use smallvec::SmallVec;

use super::clusters::{CaseRange, Cluster, ClusterKind};
use super::{SwitchArm, WeightedBlock};
use crate::rewriter::Rewriter;

/// So few clusters are tested one after another.
const MAX_CHAIN: usize = 3;
/// A table grows by up to this many entries to save a subtraction.
const MAX_LEADING_HOLES: i128 = 8;
/// A table may double, up to this size, to hold every value that can occur.
const MAX_COMPLETE_TABLE: i128 = 256;

/// What the branches so far have shown of the value.
#[derive(Clone, Copy)]
pub(super) struct ValueBounds {
    pub low: i128,
    pub high: i128,
}

/// A block that is yet to choose among some clusters.
struct Subtree {
    block: Block,
    clusters: Range<usize>,
    bounds: ValueBounds,
    default_weight: u64,
}

pub(super) struct SearchTree<'t, 'a> {
    pub rewriter: &'t mut Rewriter<'a>,
    pub value: Value,
    pub is_signed: bool,
    pub cases: &'t [CaseRange],
    pub default: Block,
    /// Whether a value without a case can occur.
    pub has_default: bool,
}

fn weight_of(clusters: &[Cluster]) -> u64 {
    clusters.iter().map(|cluster| cluster.weight).sum()
}

impl SearchTree<'_, '_> {
    pub fn build(mut self, mut clusters: Vec<Cluster>, bounds: ValueBounds, default_weight: u64) {
        if clusters.iter().any(|cluster| cluster.kind != ClusterKind::Compare) || clusters.len() > MAX_CHAIN {
            self.test_dominant_case(bounds, weight_of(&clusters) + default_weight);
        }
        let block = self.rewriter.plain().block();
        let mut waiting = vec![Subtree { block, clusters: 0..clusters.len(), bounds, default_weight }];
        while let Some(Subtree { block, clusters: range, bounds, default_weight }) = waiting.pop() {
            self.rewriter.position = Position::End(block);
            if range.len() <= MAX_CHAIN {
                self.chain(&mut clusters[range], bounds, default_weight);
                continue;
            }
            let middle = range.start + balance_point(&clusters[range.clone()]);
            let pivot = clusters[middle].low;
            let default_weight = default_weight / 2;
            let lower = (range.start..middle, ValueBounds { high: pivot - 1, ..bounds });
            let [below, above] =
                [lower, (middle..range.end, ValueBounds { low: pivot, ..bounds })].map(|(range, bounds)| {
                    let members = &clusters[range.clone()];
                    let block = self.only_target(members, bounds).unwrap_or_else(|| {
                        let block = self.rewriter.f.add_block();
                        waiting.push(Subtree { block, clusters: range, bounds, default_weight });
                        block
                    });
                    WeightedBlock { block, weight: weight_of(members) + default_weight }
                });
            let is_below = self.compare(IntPred::Ult, pivot);
            self.branch(is_below, below, above);
        }
    }

    /// Tests first for a case that is taken two times in three.
    fn test_dominant_case(&mut self, bounds: ValueBounds, total: u64) {
        if let Some(&case) = self.cases.iter().find(|case| case.low == case.high && 3 * case.weight > 2 * total) {
            let is_taken = self.is_within(case.low, case.high, bounds);
            let rest = self.rewriter.f.add_block();
            let taken = WeightedBlock { block: case.target, weight: case.weight };
            self.branch(is_taken, taken, WeightedBlock { block: rest, weight: total - case.weight });
            self.rewriter.position = Position::End(rest);
        }
    }

    /// Whether a value within `bounds` is guaranteed to lie in one of the clusters.
    fn covers(&self, clusters: &[Cluster], bounds: ValueBounds) -> bool {
        let values: i128 = clusters.iter().map(|cluster| cluster.high - cluster.low + 1).sum();
        // A bit test passes the values between its cases on to the next cluster.
        let leaks = clusters.len() > 1 && clusters.iter().any(|cluster| cluster.kind == ClusterKind::BitTest);
        !self.has_default || values == bounds.high - bounds.low + 1 && !leaks
    }

    fn only_target(&self, clusters: &[Cluster], bounds: ValueBounds) -> Option<Block> {
        let [only] = clusters else { return None };
        (only.kind == ClusterKind::Compare && self.covers(clusters, bounds))
            .then(|| self.cases[only.cases.start].target)
    }

    /// Tests the clusters in turn, the likeliest first.
    fn chain(&mut self, clusters: &mut [Cluster], bounds: ValueBounds, default_weight: u64) {
        let is_covered = self.covers(clusters, bounds);
        clusters.sort_by_key(|cluster| Reverse(cluster.weight));
        let mut remaining = weight_of(clusters) + default_weight;
        let (clusters, last_target) = match clusters {
            [others @ .., last] if is_covered && last.kind == ClusterKind::Compare => {
                (others, Some(self.cases[last.cases.start].target))
            }
            all => (all, None),
        };
        let otherwise = last_target.unwrap_or(self.default);
        if clusters.is_empty() {
            self.rewriter.plain().jump(otherwise);
        }
        for (index, cluster) in clusters.iter().enumerate() {
            let is_last = index + 1 == clusters.len();
            remaining -= cluster.weight;
            let next = if is_last { otherwise } else { self.rewriter.f.add_block() };
            let can_miss = !is_last || !is_covered || last_target.is_some();
            let miss = can_miss.then_some(WeightedBlock { block: next, weight: remaining });
            match cluster.kind {
                ClusterKind::Compare => {
                    let is_within = self.is_within(cluster.low, cluster.high, bounds);
                    self.branch(
                        is_within,
                        WeightedBlock { block: self.cases[cluster.cases.start].target, weight: cluster.weight },
                        WeightedBlock { block: next, weight: remaining },
                    );
                }
                ClusterKind::BitTest => self.test_bits(cluster, bounds, miss, default_weight),
                ClusterKind::Table => self.jump_through_table(cluster, bounds, miss),
            }
            self.rewriter.position = Position::End(next);
        }
    }

    fn compare(&mut self, unsigned: IntPred, number: i128) -> Value {
        self.rewriter.icmp(if self.is_signed { unsigned.to_signed() } else { unsigned }, self.value, number as u64)
    }

    fn offset_from(&mut self, low: i128) -> Value {
        self.rewriter.add(self.value, (-low) as u64)
    }

    fn is_within(&mut self, low: i128, high: i128, bounds: ValueBounds) -> Value {
        if low == high {
            self.compare(IntPred::Eq, low)
        } else if low <= bounds.low {
            self.compare(IntPred::Ule, high)
        } else if high >= bounds.high {
            self.compare(IntPred::Uge, low)
        } else {
            let offset = self.offset_from(low);
            self.rewriter.icmp(IntPred::Ule, offset, (high - low) as u64)
        }
    }

    fn branch(&mut self, condition: Value, if_true: WeightedBlock, if_false: WeightedBlock) {
        let block = self.rewriter.plain().block();
        self.rewriter.plain().terminate(Op::Branch, &[condition], &[]);
        for target in [if_true, if_false] {
            self.rewriter.add_weighted_edge(block, target);
        }
    }

    /// Where values go that lie near a cluster but have no case in it. They may belong to a later one of the chain.
    fn otherwise(&self, miss: Option<WeightedBlock>) -> Block {
        miss.map_or(self.default, |miss| miss.block)
    }

    /// One mask for each target. `miss` takes the values outside the cluster, if any can occur.
    fn test_bits(&mut self, cluster: &Cluster, bounds: ValueBounds, miss: Option<WeightedBlock>, default_weight: u64) {
        let low = if cluster.low > 0 && cluster.high < 64 { 0 } else { cluster.low };
        let offset = self.offset_from(low);
        if let Some(miss) = miss
            && (bounds.low < low || bounds.high > cluster.high)
        {
            let is_within = self.rewriter.icmp(IntPred::Ule, offset, (cluster.high - low) as u64);
            let within = self.rewriter.f.add_block();
            let inside = WeightedBlock { block: within, weight: cluster.weight + default_weight / 2 };
            let outside = WeightedBlock { weight: miss.weight - default_weight / 2, ..miss };
            self.branch(is_within, inside, outside);
            self.rewriter.position = Position::End(within);
        }
        let mut masks = SmallVec::<[(WeightedBlock, u64); 3]>::new();
        for case in &self.cases[cluster.cases.clone()] {
            let bits = low_mask((case.high - case.low + 1) as u32) << (case.low - low);
            match masks.iter_mut().find(|(target, _)| target.block == case.target) {
                Some((target, mask)) => {
                    target.weight += case.weight;
                    *mask |= bits;
                }
                None => masks.push((WeightedBlock { block: case.target, weight: case.weight }, bits)),
            }
        }
        masks.sort_by_key(|(target, _)| Reverse(target.weight));
        let is_complete =
            masks.iter().fold(0, |all, (_, mask)| all | mask) == low_mask((cluster.high - low + 1) as u32);
        let mut otherwise = self.otherwise(miss);
        if (is_complete || miss.is_none() && !self.has_default) && masks.len() > 1 {
            otherwise = masks.pop().map_or(otherwise, |(target, _)| target.block);
        }
        let ty = if cluster.high - low < 32 { Type::I32 } else { Type::I64 };
        let offset = self.rewriter.resize(Op::ZExt, offset, ty);
        let mut remaining = cluster.weight + default_weight / 2;
        for (index, &(target, mask)) in masks.iter().enumerate() {
            let mask = self.rewriter.constant(ty, mask);
            let shifted = self.rewriter.lshr(mask, offset);
            let bit = self.rewriter.and(shifted, 1);
            let is_set = self.rewriter.icmp(IntPred::Ne, bit, 0);
            let next = if index + 1 == masks.len() { otherwise } else { self.rewriter.f.add_block() };
            remaining -= target.weight;
            self.branch(is_set, target, WeightedBlock { block: next, weight: remaining });
            self.rewriter.position = Position::End(next);
        }
    }

    fn jump_through_table(&mut self, cluster: &Cluster, bounds: ValueBounds, miss: Option<WeightedBlock>) {
        let mut low = cluster.low;
        let mut high = cluster.high;
        let possible = bounds.high - bounds.low + 1;
        if miss.is_some() && possible <= MAX_COMPLETE_TABLE.min(2 * (high - low + 1)) {
            low = bounds.low;
            high = bounds.high;
        } else if (0..=MAX_LEADING_HOLES).contains(&low) {
            low = 0;
        }
        let offset = self.offset_from(low);
        let otherwise = self.otherwise(miss);
        let ty = if self.rewriter.ty(offset).bits() <= 32 { Type::I32 } else { Type::I64 };
        let index = self.rewriter.cast(Op::ZExt, offset, ty);
        let hole = WeightedBlock { block: self.default, weight: 1 };
        let constants = (0..=(high - low) as u64).map(|index| self.rewriter.constant(ty, index));
        let mut entries: Vec<SwitchArm> = constants.map(|constant| SwitchArm { constant, target: hole }).collect();
        let before = (cluster.low - low) as usize;
        let after = (cluster.high - low + 1) as usize;
        for outside in (0..before).chain(after..entries.len()) {
            entries[outside].target.block = otherwise;
        }
        for case in &self.cases[cluster.cases.clone()] {
            let entries = &mut entries[(case.low - low) as usize..=(case.high - low) as usize];
            let weight = case.weight / entries.len() as u64;
            for entry in entries {
                entry.target = WeightedBlock { block: case.target, weight };
            }
        }
        let out_of_range = match miss {
            Some(miss) if bounds.low < low || bounds.high > high => miss,
            _ => {
                // No index is out of range, so the misses are those that hit a hole.
                if let Some(hole) = entries.iter_mut().find(|entry| entry.target.block == otherwise) {
                    hole.target.weight = miss.map_or(1, |miss| miss.weight);
                }
                let nowhere = self.rewriter.f.add_block();
                self.rewriter.f.at_end(nowhere, self.rewriter.loc).terminate(Op::Unreachable, &[], &[]);
                WeightedBlock { block: nowhere, weight: 1 }
            }
        };
        self.rewriter.build_switch(index, out_of_range, &entries);
    }
}

/// How many clusters go to the lower side, so that the two weigh about the same. Neither is empty.
fn balance_point(clusters: &[Cluster]) -> usize {
    let total = weight_of(clusters);
    let mut lower = 0;
    let mut count = 0;
    while count < clusters.len() && 2 * lower + clusters[count].weight <= total {
        lower += clusters[count].weight;
        count += 1;
    }
    count.clamp(1, clusters.len() - 1)
}
