//! Brings a profile's counts into a body that has just been read.

use std::cmp::Reverse;
use std::sync::Arc;

use graver_ir::{Block, CallTargets, Function, Guid, Module, SecondaryMap, SymbolId};

use super::file::{Profile, Record};
use super::flow_graph::{FlowGraph, Passage};
use super::is_profiled;

/// An edge that was never taken is weighed as if it had been taken this often.
const NEVER: f32 = 1.0 / 32.0;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Match {
    Found,
    Unknown,
    /// The profile has only another version of the function.
    Changed,
}

pub fn annotate(profile: &Profile, module: &Module, symbol: SymbolId, f: &mut Function) -> Match {
    let namesakes = profile.records.get(&Guid::of(module.symbols[symbol].profile_name()));
    let Some(namesakes) = namesakes.filter(|_| is_profiled(module, symbol, f)) else { return Match::Unknown };
    let mut graph = FlowGraph::default();
    graph.build(f);
    let fingerprint = graph.fingerprint(module, f);
    let records: Vec<&Record> = namesakes.iter().filter(|record| record.fingerprint == fingerprint).collect();
    if records.is_empty() {
        return Match::Changed;
    }

    let mut counts = vec![0u64; graph.edges.len()];
    for record in &records {
        for (sum, count) in counts.iter_mut().zip(graph.solve(&record.edges)) {
            *sum = sum.saturating_add(count);
        }
    }
    // A function that forked ran on in the child without being called there.
    f.entry_count = Some(counts[0].max(counts.iter().any(|&count| count > 0).into()));
    let block_counts = weigh_branches(f, &graph, &counts);
    for (index, &call) in graph.indirect_calls.iter().enumerate() {
        let seen = records.iter().filter_map(|record| record.targets.get(index)).flatten();
        let targets = CallTargets { total: block_counts[f.block(call)], counts: summed(seen.copied().collect()) };
        f.call_site_mut(call).targets = (!targets.counts.is_empty()).then(|| Arc::new(targets));
    }
    Match::Found
}

/// Returns the counts of the blocks. A branch that never ran keeps the weights that the source gave it.
fn weigh_branches(f: &mut Function, graph: &FlowGraph, counts: &[u64]) -> SecondaryMap<Block, u64> {
    let mut block_counts = SecondaryMap::new();
    let mut rest = counts;
    for edges in graph.edges.chunk_by(|first, second| first.from == second.from) {
        let (counts, later) = rest.split_at(edges.len());
        rest = later;
        let block = match edges[0].passage {
            Passage::Entry => continue,
            Passage::Branch(edge) => edge.block,
            Passage::Exit(block) => block,
        };
        block_counts[block] = counts.iter().fold(0u64, |sum, &count| sum.saturating_add(count));
        if counts.len() > 1 && block_counts[block] > 0 {
            let flows: Vec<f32> = counts.iter().map(|&count| (count as f32).max(NEVER)).collect();
            f.set_flows(block, &flows);
        }
    }
    block_counts
}

/// Each target once, most frequent first.
fn summed(mut counts: Vec<(Guid, u64)>) -> Vec<(Guid, u64)> {
    counts.sort_unstable();
    let sum = |same: &[(Guid, u64)]| (same[0].0, same.iter().fold(0u64, |sum, &(_, count)| sum.saturating_add(count)));
    let mut sums: Vec<_> = counts.chunk_by(|first, second| first.0 == second.0).map(sum).collect();
    sums.sort_by_key(|&(_, count)| Reverse(count));
    sums
}
