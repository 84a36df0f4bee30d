//! The metadata that graver uses: alias tags (TBAA) and scopes, ranges, profiles, loop hints and debug information.
//!
//! Bodies are read while the module is shared, so each tuple is classified beforehand, by its shape. A tuple that only
//! looks like a tag or a range costs an unused table entry.

use std::sync::Arc;

use graver_ir::debug::{EntryId, FileId, PlaceId};
use graver_ir::values::IntRange;
use graver_ir::{AliasTag, AliasType, CallTargets, Flags, FnAttrs, Loc, MemOperand, Module, Op, RangeId, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::debug::{DebugField, Record, RecordKind};
use super::loop_hints::LoopProperties;
use super::scopes::ListedScope;
use super::{Annotation, BodyImporter, Span};
use crate::limits::MAX_NESTING;

pub type NodeId = u32;

/// A list such as `!llvm.module.flags`.
pub struct NamedMetadata {
    pub name: Box<[u8]>,
    pub nodes: Vec<NodeId>,
    pub loc: Loc,
}

/// An operand of a tuple.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    Node(NodeId),
    Text(Span),
    Int {
        bits: u32,
        value: u64,
    },
    /// An `i128` that fits in 64 bits. Only debug information reads one.
    Wide(i64),
    Other,
}

impl Item {
    #[inline]
    pub fn number(value: u64) -> Item {
        Item::Int { bits: 64, value }
    }

    /// An `i128`, from its lowest word. A word that is missing is zero.
    pub fn wide(words: &[u64]) -> Item {
        let word = |index: usize| u128::from(words.get(index).copied().unwrap_or(0));
        i64::try_from((word(1) << 64 | word(0)).cast_signed()).map_or(Item::Other, Item::Wide)
    }

    pub fn as_number(self) -> Option<u64> {
        if let Item::Int { value, .. } = self { Some(value) } else { None }
    }

    #[inline]
    pub fn as_node(self) -> Option<NodeId> {
        if let Item::Node(node) = self { Some(node) } else { None }
    }
}

/// What a node says, if it is attached as the right kind.
#[derive(Clone, Copy, Default, Debug)]
pub enum MetadataHint {
    #[default]
    None,
    Tag(AliasTag),
    AliasScopes(Span),
    Loop(u32),
    AccessGroups(Span),
    Range(RangeId),
    Weights(Span),
    EntryCount(u32),
    CallTargets(u32),
    Place(PlaceId),
    Scope(EntryId, FileId),
    /// With its size in bytes.
    Variable(EntryId, u32),
    Expression(Span),
    /// The bitcode's number for a value of the body at hand.
    Local(u32),
    /// A string that names a `FloatPred`.
    Predicate(u8),
}

/// What the spans of hints refer to.
#[derive(Default)]
pub(super) struct HintLists {
    pub weights: Vec<u32>,
    pub entry_counts: Vec<u64>,
    pub call_targets: Vec<Arc<CallTargets>>,
    pub scopes: Vec<ListedScope>,
    pub loops: Vec<LoopProperties>,
    pub access_groups: Vec<NodeId>,
}

#[derive(Clone, Copy)]
enum MetadataNode {
    Tuple(Span),
    Record(RecordKind, Span),
    Known(MetadataHint),
}

#[derive(Default)]
pub struct Metadata {
    nodes: Vec<MetadataNode>,
    items: Vec<Item>,
    fields: Vec<(DebugField, Item)>,
    text: Vec<u8>,
    /// Where to report a fault of the debug information as a whole.
    pub(super) first_record: Loc,
    pub(super) dwarf_version: u64,
}

impl Metadata {
    /// A node is an empty tuple until it is set.
    pub fn add_node(&mut self) -> NodeId {
        self.nodes.push(MetadataNode::Tuple(Span::default()));
        self.nodes.len() as u32 - 1
    }

    pub fn set_items(&mut self, node: NodeId, items: &[Item]) {
        self.nodes[node as usize] = MetadataNode::Tuple(Span::append(&mut self.items, items));
    }

    pub fn set_record(&mut self, node: NodeId, record: Record, loc: Loc) {
        if self.fields.is_empty() {
            self.first_record = loc;
        }
        self.nodes[node as usize] = MetadataNode::Record(record.kind, Span::append(&mut self.fields, record.fields));
    }

    pub fn set_hint(&mut self, node: NodeId, hint: MetadataHint) {
        self.nodes[node as usize] = MetadataNode::Known(hint);
    }

    pub fn add_text(&mut self, text: &[u8]) -> Item {
        Item::Text(Span::append(&mut self.text, text))
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    pub(super) fn size(&self) -> usize {
        self.nodes.len() + self.items.len() + self.fields.len()
    }

    pub(super) fn items(&self, node: NodeId) -> &[Item] {
        if let Some(MetadataNode::Tuple(span)) = self.nodes.get(node as usize) { span.of(&self.items) } else { &[] }
    }

    #[inline]
    pub(super) fn record(&self, node: NodeId) -> Option<Record<'_>> {
        let &MetadataNode::Record(kind, span) = self.nodes.get(node as usize)? else { return None };
        Some(Record { kind, fields: span.of(&self.fields) })
    }

    pub(super) fn records(&self) -> impl Iterator<Item = (NodeId, Record<'_>)> {
        let count = if self.fields.is_empty() { 0 } else { self.nodes.len() as NodeId };
        (0..count).filter_map(|node| Some((node, self.record(node)?)))
    }

    /// The string of each tuple that holds nothing else.
    pub(super) fn lone_strings(&self) -> FxHashMap<NodeId, Box<[u8]>> {
        let string_of = |node| match *self.items(node) {
            [Item::Text(text)] => Some((node, text.of(&self.text).into())),
            _ => None,
        };
        (0..self.nodes.len() as NodeId).filter_map(string_of).collect()
    }

    /// Classifies every node. The hints refer to the module's tables and to `lists`.
    pub(super) fn hints(&self, module: &mut Module, lists: &mut HintLists) -> Vec<MetadataHint> {
        let mut classifier = Classifier {
            metadata: self,
            module,
            alias_types: vec![None; self.nodes.len()],
            unique_types: FxHashMap::default(),
            unique_ranges: FxHashMap::default(),
            named_scopes: FxHashMap::default(),
        };
        (0..self.nodes.len() as u32).map(|node| classifier.classify(node, lists).unwrap_or_default()).collect()
    }
}

type AliasFields = Vec<(u64, AliasType)>;

struct Classifier<'a> {
    metadata: &'a Metadata,
    module: &'a mut Module,
    /// For each node that has been looked at, the type that it is.
    alias_types: Vec<Option<Option<AliasType>>>,
    /// Equal tuples are one node to LLVM, however often they are written.
    unique_types: FxHashMap<(&'a [u8], AliasFields), AliasType>,
    unique_ranges: FxHashMap<IntRange, RangeId>,
    /// The first domain that each string identifies, and the first scope within each domain.
    named_scopes: FxHashMap<(&'a [u8], Option<NodeId>), NodeId>,
}

impl Classifier<'_> {
    fn classify(&mut self, node: NodeId, lists: &mut HintLists) -> Option<MetadataHint> {
        if let MetadataNode::Known(hint) = self.metadata.nodes[node as usize] {
            return Some(hint);
        }
        match *self.metadata.items(node) {
            [Item::Node(base), Item::Node(access), Item::Int { value: offset, .. }, ref rest @ ..]
                if rest.len() < 2 =>
            {
                let tag = (self.alias_type(base, 0)?, self.alias_type(access, 0)?, offset);
                let tags = &mut Arc::make_mut(&mut self.module.alias_tags).tags;
                if tags.len() == AliasTag::LIMIT {
                    return None;
                }
                Some(MetadataHint::Tag(tags.push(tag)))
            }
            // Several ranges are in order, so the one from the first start to the last end covers them.
            ref all @ [Item::Int { bits, value: start }, .., Item::Int { bits: last_bits, value: end }] => {
                let range = IntRange::half_open(start, end, bits)?;
                let ranges = &mut self.module.ranges;
                let is_range = all.len() % 2 == 0 && bits == last_bits;
                if !is_range || ranges.len() == RangeId::LIMIT {
                    return None;
                }
                Some(MetadataHint::Range(*self.unique_ranges.entry(range).or_insert_with(|| ranges.push(range))))
            }
            [Item::Text(kind), ref rest @ ..] => Metadata::profile_hint(kind.of(&self.metadata.text), rest, lists),
            [Item::Node(first), ref rest @ ..] if first == node => self.metadata.loop_properties(rest, lists),
            [] => self.metadata.access_groups(node, lists),
            [Item::Node(first), ..] if self.metadata.items(first).is_empty() => {
                self.metadata.access_groups(node, lists)
            }
            ref items @ [Item::Node(_), ..] => {
                let listed = items.iter().map(|item| self.alias_scope(item.as_node()?));
                let listed: SmallVec<[ListedScope; 8]> = listed.collect::<Option<_>>()?;
                Some(MetadataHint::AliasScopes(Span::append(&mut lists.scopes, &listed)))
            }
            _ => None,
        }
    }

    fn alias_scope(&mut self, node: NodeId) -> Option<ListedScope> {
        let ([_, Item::Node(domain)] | [_, Item::Node(domain), Item::Text(_)]) = *self.metadata.items(node) else {
            return None;
        };
        let domain = self.identity(domain, None)?;
        Some(ListedScope { scope: self.identity(node, Some(domain))?, domain })
    }

    /// A scope or a domain is identified by its first operand: itself, or a string. Two domains may have scopes with
    /// the same string.
    fn identity(&mut self, node: NodeId, domain: Option<NodeId>) -> Option<NodeId> {
        let metadata = self.metadata;
        match *metadata.items(node).first()? {
            Item::Node(first) if first == node => Some(node),
            Item::Text(name) => Some(*self.named_scopes.entry((name.of(&metadata.text), domain)).or_insert(node)),
            _ => None,
        }
    }

    fn alias_type(&mut self, node: NodeId, depth: u32) -> Option<AliasType> {
        let known = self.alias_types.get_mut(node as usize)?;
        if known.is_some() || depth > MAX_NESTING {
            return known.flatten();
        }
        *known = Some(None);
        let metadata = self.metadata;
        let [Item::Text(name), fields @ ..] = metadata.items(node) else { return None };
        let fields = fields.chunks(2).map(|field| match *field {
            [Item::Node(ty), Item::Int { value: offset, .. }] => Some((offset, self.alias_type(ty, depth + 1)?)),
            [Item::Node(parent)] if fields.len() == 1 => Some((0, self.alias_type(parent, depth + 1)?)),
            _ => None,
        });
        let fields =
            fields.collect::<Option<Vec<_>>>().filter(|fields| fields.is_sorted_by_key(|&(offset, _)| offset))?;
        let types = &mut Arc::make_mut(&mut self.module.alias_tags).types;
        let entry = self.unique_types.entry((name.of(&metadata.text), fields));
        let ty = *entry.or_insert_with_key(|(name, fields)| types.push(((*name).into(), fields.clone())));
        self.alias_types[node as usize] = Some(Some(ty));
        Some(ty)
    }
}

impl BodyImporter<'_> {
    /// Applies an attachment to the node that [`BodyImporter::take_subject`] gave for its instruction.
    #[inline]
    pub fn annotate(&mut self, node: Value, kind: Annotation, hint: MetadataHint) {
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let mut change = |change: &dyn Fn(MemOperand) -> MemOperand| self.f.set_mem(node, change(self.f.mem(node)));
        match (kind, hint, op) {
            (Annotation::AliasTag, MetadataHint::Tag(tag), Op::Load | Op::Store) => {
                change(&|mem| mem.with_alias_tag(Some(tag)))
            }
            (Annotation::NonNull, _, Op::Load) if ty.is_ptr() => change(&|mem| mem.with_nonnull(true)),
            (Annotation::Bytewise, _, Op::Load | Op::LoadPair) => change(&|mem| mem.with_bytewise(true)),
            (Annotation::Invariant, _, Op::Load) => change(&|mem| mem.with_invariant(true)),
            (Annotation::Range, MetadataHint::Range(range), Op::Load)
                if ty.is_int() && self.module.ranges[range].bits() == ty.bits() =>
            {
                change(&|mem| mem.with_range(Some(range)));
            }
            (Annotation::AliasScope | Annotation::NoAlias, ..) => self.add_scopes(node, kind, hint),
            (Annotation::Implicit, _, Op::Branch | Op::Call)
                if op == Op::Branch || self.f.has_state(node) || self.module.operation(self.f, node).is_some() =>
            {
                self.f.set_flags(node, self.f.flags(node) | Flags::IMPLICIT);
                self.f.attrs |= FnAttrs::MANAGED;
            }
            (Annotation::OutsideFrame, _, Op::Alloca) => self.buffers.outside_frame.push(node),
            (Annotation::Loop, MetadataHint::Loop(place), Op::Jump | Op::Branch | Op::Switch) => {
                self.buffers.loop_attachments.latches.push((node, place))
            }
            (Annotation::AccessGroup, MetadataHint::AccessGroups(groups), _) => {
                self.buffers.loop_attachments.access_groups.insert(node, groups);
            }
            (Annotation::Profile, ..) => self.apply_profile(node, hint),
            _ => {}
        }
    }
}
