//! Groups sorted cases into ranges, bit tests and jump tables.

use std::ops::Range;

use graver_ir::Block;
use smallvec::SmallVec;

const MIN_TABLE_RANGES: usize = 4;
/// By the number of targets, how many comparisons a bit test must save.
const MIN_BIT_TEST_COMPARISONS: [usize; 3] = [3, 5, 6];

/// Neighbouring values with one target.
#[derive(Clone, Copy, Debug)]
pub(super) struct CaseRange {
    pub low: i128,
    pub high: i128,
    pub target: Block,
    pub weight: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum ClusterKind {
    Compare,
    BitTest,
    Table,
}

#[derive(Clone, Debug)]
pub(super) struct Cluster {
    pub kind: ClusterKind,
    pub cases: Range<usize>,
    pub low: i128,
    pub high: i128,
    pub weight: u64,
}

/// Sorts single values and joins neighbours.
pub(super) fn merge(cases: &mut Vec<CaseRange>) {
    cases.sort_unstable_by_key(|case| case.low);
    cases.dedup_by(|next, range| {
        let continues = next.target == range.target && next.low == range.high + 1;
        if continues {
            range.high = next.high;
            range.weight += next.weight;
        }
        continues
    });
}

/// Takes, from the lowest case up, the longest cluster that is worth having. A table has at most `sparsity` entries
/// for each value that it serves.
pub(super) fn cluster(cases: &[CaseRange], sparsity: i128, allows_tables: bool) -> Vec<Cluster> {
    // Cases `i..=j` are dense enough if `slack[j] >= sparsity * before[i] - low[i] + 1`. Each slack is then raised to
    // the greatest from there on, so that the last such `j` can be found by bisection.
    let mut before = Vec::new();
    let mut slack = Vec::new();
    let mut values = 0;
    for case in cases {
        before.push(values);
        values += case.high - case.low + 1;
        slack.push(sparsity * values - case.high);
    }
    for index in (1..cases.len()).rev() {
        slack[index - 1] = slack[index - 1].max(slack[index]);
    }

    let mut clusters = Vec::new();
    let mut first = 0;
    while first < cases.len() {
        let dense = slack[first..].partition_point(|&slack| slack > sparsity * before[first] - cases[first].low);
        let dense = if allows_tables { dense } else { 0 };
        let (kind, count) = match bit_test_length(&cases[first..]) {
            Some(count) if count >= dense || dense < MIN_TABLE_RANGES => (ClusterKind::BitTest, count),
            _ if dense >= MIN_TABLE_RANGES => (ClusterKind::Table, dense),
            _ => (ClusterKind::Compare, 1),
        };
        let members = &cases[first..first + count];
        let low = members[0].low;
        let high = members[count - 1].high;
        let weight = members.iter().map(|case| case.weight).sum();
        clusters.push(Cluster { kind, cases: first..first + count, low, high, weight });
        first += count;
    }
    clusters
}

/// The most cases from the first on that bit tests serve better than comparisons.
fn bit_test_length(cases: &[CaseRange]) -> Option<usize> {
    let mut targets = SmallVec::<[Block; 4]>::new();
    let mut comparisons = 0;
    let mut best = None;
    for (index, case) in cases.iter().enumerate().take_while(|(_, case)| case.high - cases[0].low < 64) {
        if !targets.contains(&case.target) {
            targets.push(case.target);
        }
        comparisons += if case.low == case.high { 1 } else { 2 };
        match MIN_BIT_TEST_COMPARISONS.get(targets.len() - 1) {
            Some(&least) if comparisons >= least => best = Some(index + 1),
            Some(_) => {}
            None => break,
        }
    }
    best
}
