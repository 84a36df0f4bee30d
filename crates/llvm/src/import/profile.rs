//! The metadata of LLVM's profiles: `!prof` in its three forms, and the module's summary.

use std::sync::Arc;

use graver_ir::{CallTargets, Edge, Guid, HOT_SHARE, Op, Value};

use super::metadata::HintLists;
use super::{BodyImporter, Item, Metadata, MetadataHint, NodeId, Span};

/// The kind of value profile that lists the targets of a call.
const INDIRECT_CALL_TARGETS: u64 = 0;
/// The count of a target that LLVM has already promoted, and of a function that it has no count for.
const NO_COUNT: u64 = u64::MAX;

impl Metadata {
    /// What a tuple that starts with the string `kind` says as `!prof`.
    pub(super) fn profile_hint(kind: &[u8], rest: &[Item], lists: &mut HintLists) -> Option<MetadataHint> {
        let mut numbers = rest.iter().filter_map(|item| item.as_number());
        match kind {
            b"branch_weights" => {
                let start = lists.weights.len();
                lists.weights.extend(numbers.map(|weight| weight.try_into().unwrap_or(u32::MAX)));
                Some(MetadataHint::Weights(Span::new(start, lists.weights.len())))
            }
            b"function_entry_count" => {
                lists.entry_counts.push(numbers.next().filter(|&count| count != NO_COUNT)?);
                Some(MetadataHint::EntryCount(lists.entry_counts.len() as u32 - 1))
            }
            b"VP" => {
                let numbers: Vec<u64> = numbers.collect();
                let &[INDIRECT_CALL_TARGETS, total, ref pairs @ ..] = &numbers[..] else { return None };
                let counts = pairs.as_chunks().0.iter().map(|&[guid, count]| (Guid(guid), count));
                let counts = counts.filter(|&(_, count)| count != NO_COUNT).collect();
                lists.call_targets.push(Arc::new(CallTargets { total, counts }));
                Some(MetadataHint::CallTargets(lists.call_targets.len() as u32 - 1))
            }
            _ => None,
        }
    }

    /// The least hot count, from the value of the module flag `ProfileSummary`.
    pub(super) fn hot_count(&self, summary: NodeId) -> Option<u64> {
        let tuples = |node: NodeId| self.items(node).iter().filter_map(|item| Some(self.items(item.as_node()?)));
        let details = tuples(summary).find_map(|field| match *field {
            [Item::Text(name), Item::Node(value)] if name.of(self.text()) == b"DetailedSummary" => Some(value),
            _ => None,
        })?;
        // Each row has a share of the total, and the least count that is needed to reach it.
        let row = tuples(details).find(|row| row.first().and_then(|share| share.as_number()) >= Some(HOT_SHARE))?;
        row.get(1)?.as_number()
    }
}

impl BodyImporter<'_> {
    /// Applies the `!prof` of the function itself.
    pub fn count_entries(&mut self, hint: MetadataHint) {
        if let MetadataHint::EntryCount(index) = hint {
            self.f.entry_count = Some(self.declarations.lists.entry_counts[index as usize]);
        }
    }

    /// Applies the `!prof` of an instruction.
    pub(super) fn apply_profile(&mut self, node: Value, hint: MetadataHint) {
        let lists = &self.declarations.lists;
        match hint {
            MetadataHint::Weights(span) => self.weigh(node, span.of(&lists.weights)),
            MetadataHint::CallTargets(index) if matches!(self.f.op(node), Op::Call | Op::Invoke) => {
                self.f.call_site_mut(node).targets = Some(lists.call_targets[index as usize].clone());
            }
            _ => {}
        }
    }

    pub fn weigh(&mut self, node: Value, weights: &[u32]) {
        let block = self.f.block(node);
        if self.f.op(node).is_terminator() && weights.len() > 1 && weights.len() == self.f.succs(block).len() {
            for (index, &weight) in weights.iter().enumerate() {
                // In the graph, zero means unknown.
                self.f.set_weight(Edge::new(block, index), weight.max(1));
            }
        }
    }
}
