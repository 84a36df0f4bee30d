//! Type-based aliasing, as the Language Reference defines it. This shares nothing with the optimizer's analysis, which
//! it is there to check.

use graver_ir::{AliasTag, AliasTags, AliasType};

/// Whether bytes that were stored with one tag may be loaded with the other.
pub(crate) fn may_alias(tags: &AliasTags, first: AliasTag, second: AliasTag) -> bool {
    let root = |tag: AliasTag| path(tags, tag).last().map(|(ty, _)| ty);
    first == second || root(first) != root(second) || passes(tags, first, second) || passes(tags, second, first)
}

/// Whether the path of `outer` comes to where that of `inner` starts.
fn passes(tags: &AliasTags, outer: AliasTag, inner: AliasTag) -> bool {
    let (base, accessed, start) = tags.tags[inner];
    let (_, outer_accessed, _) = tags.tags[outer];
    let is_whole = |ty: AliasType| ty == accessed || ty == outer_accessed;
    path(tags, outer).any(|(ty, offset)| ty == base && (offset == start || is_whole(ty)))
}

/// A tag's enclosing type, then the field that holds its offset, and so on to the root. Each has the offset within it.
fn path(tags: &AliasTags, tag: AliasTag) -> impl Iterator<Item = (AliasType, u64)> {
    let (base, _, offset) = tags.tags[tag];
    std::iter::successors(Some((base, offset)), |&(ty, offset)| {
        let (_, fields) = &tags.types[ty];
        let &(start, field) = fields.iter().rfind(|(start, _)| *start <= offset).or(fields.first())?;
        Some((field, offset.saturating_sub(start)))
    })
}
