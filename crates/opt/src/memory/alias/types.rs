//! Type-based alias analysis (TBAA): two accesses overlap only if the access path of one can lead into the other's.

use std::sync::Arc;

use graver_ir::{AliasTag, AliasTags, AliasType, EntityRef};

/// How deeply types may nest before the answer is "they may overlap".
const MAX_DEPTH: usize = 64;
const CACHE_BITS: u32 = 12;

/// A direct-mapped cache of answers: both tags, and the answer in the lowest bit.
#[derive(Default)]
pub(super) struct TypeRules {
    answers: Vec<u64>,
    /// The tags that the answers are about.
    subject: Option<Arc<AliasTags>>,
}

impl TypeRules {
    #[inline]
    pub fn may_overlap(&mut self, tags: &Arc<AliasTags>, first: AliasTag, second: AliasTag) -> bool {
        if first == second {
            return true;
        }
        if !self.subject.as_ref().is_some_and(|subject| Arc::ptr_eq(subject, tags)) {
            self.subject = Some(tags.clone());
            self.answers.clear();
        }
        // The tags differ, so no key is zero, as an empty slot is.
        let key = (first.index() as u64) << 32 | (second.index() as u64) << 1;
        let slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize;
        if self.answers.get(slot).is_none_or(|answer| answer & !1 != key) {
            self.answers.resize(1 << CACHE_BITS, 0);
            self.answers[slot] = key | u64::from(paths_may_overlap(tags, first, second));
        }
        self.answers[slot] & 1 != 0
    }
}

fn paths_may_overlap(tags: &AliasTags, first: AliasTag, second: AliasTag) -> bool {
    let root = |tag: AliasTag| descend(tags, tags.tags[tag].1, 0).last().map(|(ty, _)| ty);
    // Types of different languages say nothing about each other.
    root(first) != root(second) || leads_into(tags, first, second).or(leads_into(tags, second, first)).unwrap_or(false)
}

/// If the path of `outer` passes through the enclosing type of `inner`, whether they then name the same field.
fn leads_into(tags: &AliasTags, outer: AliasTag, inner: AliasTag) -> Option<bool> {
    let (outer_base, outer_access, offset) = tags.tags[outer];
    let (inner_base, inner_access, inner_offset) = tags.tags[inner];
    for (depth, (ty, offset)) in descend(tags, outer_base, offset).enumerate() {
        if ty == inner_base {
            return Some(offset == inner_offset || ty == outer_access || inner_base == inner_access);
        }
        if depth + 1 == MAX_DEPTH {
            return Some(true);
        }
    }
    None
}

/// The types that hold the byte at `offset` of `ty`, outermost first, and then ever more general ones.
fn descend(tags: &AliasTags, ty: AliasType, offset: u64) -> impl Iterator<Item = (AliasType, u64)> {
    let step = |&(ty, offset): &(AliasType, u64)| {
        let (_, fields) = &tags.types[ty];
        let &(start, field) = fields.get(fields.partition_point(|&(start, _)| start <= offset).saturating_sub(1))?;
        Some((field, offset.saturating_sub(start)))
    };
    std::iter::successors(Some((ty, offset)), step).take(MAX_DEPTH)
}
