//! Moves alias tags and ranges. Equal ones become one: accesses that came from different modules must be seen to have
//! the same type, or they would be taken not to alias.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::memory::AliasFields;
use crate::values::IntRange;
use crate::{AliasTag, AliasType, Module, PrimaryMap, RangeId};

/// A type's name, and its fields with their offsets.
type TypeContents = (Box<[u8]>, AliasFields);

#[derive(Default)]
pub(super) struct HintMover {
    /// The target's type for each of the source's. Empty until a tag needs one.
    types: PrimaryMap<AliasType, AliasType>,
    target_types: FxHashMap<TypeContents, AliasType>,
    target_tags: FxHashMap<(AliasType, AliasType, u64), AliasTag>,
    target_ranges: FxHashMap<IntRange, RangeId>,
}

impl HintMover {
    pub fn new(target: &Module) -> HintMover {
        HintMover {
            types: PrimaryMap::new(),
            target_types: target.alias_tags.types.iter().map(|(id, ty)| (ty.clone(), id)).collect(),
            target_tags: target.alias_tags.tags.iter().map(|(id, &tag)| (tag, id)).collect(),
            target_ranges: target.ranges.iter().map(|(id, &range)| (range, id)).collect(),
        }
    }

    pub fn forget_source(&mut self) {
        self.types.clear();
    }

    /// `None` if the target has no room for another.
    pub fn alias_tag(&mut self, source: &Module, target: &mut Module, id: AliasTag) -> Option<AliasTag> {
        if self.types.is_empty() {
            self.move_types(source, target);
        }
        let (base, access, offset) = source.alias_tags.tags[id];
        let tag = (self.types[base], self.types[access], offset);
        if !self.target_tags.contains_key(&tag) && target.alias_tags.tags.len() < AliasTag::LIMIT {
            self.target_tags.insert(tag, Arc::make_mut(&mut target.alias_tags).tags.push(tag));
        }
        self.target_tags.get(&tag).copied()
    }

    /// A type's fields are listed before it, so one pass in order finds each field moved already.
    fn move_types(&mut self, source: &Module, target: &mut Module) {
        let target_types = &mut Arc::make_mut(&mut target.alias_tags).types;
        let known = &mut self.target_types;
        for (name, fields) in source.alias_tags.types.values() {
            let fields = fields.iter().map(|&(offset, field)| (offset, self.types[field])).collect();
            let moved = known.entry((name.clone(), fields)).or_insert_with_key(|ty| target_types.push(ty.clone()));
            self.types.push(*moved);
        }
    }

    /// `None` if the target has no room for another.
    pub fn range(&mut self, source: &Module, target: &mut Module, id: RangeId) -> Option<RangeId> {
        let range = source.ranges[id];
        if !self.target_ranges.contains_key(&range) && target.ranges.len() < RangeId::LIMIT {
            self.target_ranges.insert(range, target.ranges.push(range));
        }
        self.target_ranges.get(&range).copied()
    }
}
