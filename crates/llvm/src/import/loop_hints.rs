//! `!llvm.loop`, and the access groups by which it says that a loop is parallel.
//!
//! What only forbids a pass that graver lacks, or restates a default, is dropped.

use graver_ir::analysis::{Analyses, Loop, Loops};
use graver_ir::{EntityRef, Function, LoopFlags, LoopHints, NodeData, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::metadata::{HintLists, Item, Metadata, MetadataHint, NodeId};
use super::{BodyImporter, Span};

/// What one `!llvm.loop` node says.
pub(super) struct LoopProperties {
    hints: LoopHints,
    /// In [`HintLists::access_groups`]. The loop is parallel if each of its accesses is in one of these.
    parallel_groups: Span,
}

/// The attachments of one body that concern its loops.
#[derive(Default)]
pub(super) struct LoopAttachments {
    /// A latch's terminator, and its place in [`HintLists::loops`].
    pub latches: Vec<(Value, u32)>,
    pub access_groups: FxHashMap<Value, Span>,
}

impl Metadata {
    /// A node that names itself first, and then its properties.
    pub(super) fn loop_properties(&self, properties: &[Item], lists: &mut HintLists) -> Option<MetadataHint> {
        let mut hints = LoopHints::default();
        let mut groups: SmallVec<[NodeId; 2]> = SmallVec::new();
        let mut disables_others = false;
        for property in properties.iter().filter_map(|item| item.as_node()) {
            let [Item::Text(name), operands @ ..] = self.items(property) else { continue };
            let Some(name) = name.of(self.text()).strip_prefix(b"llvm.loop.") else { continue };
            let number = match *operands {
                [Item::Int { value, .. }] => Some(value.try_into().unwrap_or(u16::MAX)),
                _ => None,
            };
            match (name, number) {
                (b"vectorize.enable", Some(0)) | (b"isvectorized", Some(1..)) => hints.flags |= LoopFlags::NO_VECTORIZE,
                (b"vectorize.width", Some(1)) => hints.flags |= LoopFlags::NO_VECTORIZE,
                (b"vectorize.enable", Some(_)) => hints.flags |= LoopFlags::VECTORIZE,
                (b"vectorize.width", Some(lanes)) => hints.vector_lanes = lanes,
                (b"interleave.count", Some(count)) => hints.interleave_count = count,
                (b"unroll.disable", _) | (b"unroll.count", Some(1)) => hints.flags |= LoopFlags::NO_UNROLL,
                (b"unroll.count", Some(count)) => hints.unroll_count = count,
                (b"unroll.enable", _) => hints.flags |= LoopFlags::UNROLL,
                (b"unroll.full", _) => hints.flags |= LoopFlags::UNROLL_FULL,
                (b"unroll.runtime.disable", _) => hints.flags |= LoopFlags::NO_RUNTIME_UNROLL,
                (b"disable_nonforced", _) => disables_others = true,
                (b"parallel_accesses", _) => groups.extend(operands.iter().filter_map(|item| item.as_node())),
                _ => {}
            }
        }
        if disables_others && !hints.forces_vectors() {
            hints.flags |= LoopFlags::NO_VECTORIZE;
        }
        if disables_others && !hints.forces_unrolling() {
            hints.flags |= LoopFlags::NO_UNROLL;
        }
        if hints == LoopHints::default() && groups.is_empty() {
            return None;
        }
        lists.loops.push(LoopProperties { hints, parallel_groups: Span::append(&mut lists.access_groups, &groups) });
        Some(MetadataHint::Loop(lists.loops.len() as u32 - 1))
    }

    /// A group is an empty node, and an access names one or a list of them.
    pub(super) fn access_groups(&self, node: NodeId, lists: &mut HintLists) -> Option<MetadataHint> {
        let is_group = |&group: &NodeId| self.items(group).is_empty() && self.record(group).is_none();
        let groups: SmallVec<[NodeId; 2]> = match self.items(node) {
            [] => SmallVec::from_elem(Some(node).filter(is_group)?, 1),
            items => items.iter().map(|item| item.as_node().filter(is_group)).collect::<Option<_>>()?,
        };
        Some(MetadataHint::AccessGroups(Span::append(&mut lists.access_groups, &groups)))
    }
}

impl BodyImporter<'_> {
    /// Gives each loop with hints its node. The phis must be complete.
    pub(super) fn place_loop_hints(&mut self) {
        let attachments = &self.buffers.loop_attachments;
        let lists = &self.declarations.lists;
        let f = &mut *self.f;
        // The verifier is yet to refuse an edge to the entry.
        if attachments.latches.is_empty() || !f.preds(Function::ENTRY).is_empty() {
            return;
        }
        let mut analyses = Analyses::default();
        analyses.need_loops(f);
        let loops = analyses.loops(f);
        let mut has_hints = vec![false; loops.iter().len()];
        for &(terminator, place) in &attachments.latches {
            let latch = f.block(terminator);
            let mut closed = f.succs(latch).iter().filter_map(|succ| loops.headed_by(succ.block));
            let Some(id) = closed.find(|&id| loops.contains(id, latch)) else { continue };
            let LoopProperties { mut hints, parallel_groups } = lists.loops[place as usize];
            let parallel_groups = parallel_groups.of(&lists.access_groups);
            let is_independent = |node: Value| {
                let groups = attachments.access_groups.get(&node).map_or(&[][..], |it| it.of(&lists.access_groups));
                !f.may_read(node) && !f.may_write(node) || groups.iter().any(|group| parallel_groups.contains(group))
            };
            if std::mem::replace(&mut has_hints[id.index()], true) {
                continue;
            }
            let is_parallel = !parallel_groups.is_empty()
                && loops.is_innermost(id)
                && loops.blocks(id).iter().flat_map(|&block| f.nodes(block)).all(is_independent);
            hints.flags.set(LoopFlags::PARALLEL, is_parallel);
            if hints != LoopHints::default() {
                add_node(f, loops, id, terminator, hints);
            }
        }
    }
}

fn add_node(f: &mut Function, loops: &Loops, id: Loop, terminator: Value, hints: LoopHints) {
    let header = loops.header(id);
    let entries: SmallVec<[bool; 4]> = f.preds(header).iter().map(|pred| !loops.contains(id, pred.block)).collect();
    let operands: SmallVec<[Value; 4]> = entries.iter().map(|&is_entry| f.boolean(is_entry)).collect();
    let is_first = f.add_phi(header, Type::I1, &operands);
    let bits = f.constant(Type::I64, hints.to_bits());
    f.before(terminator).node(NodeData::new(Op::LoopHints, Type::VOID), &[is_first, bits]);
}
