//! The lists of functions that run before and after `main`, in the order that GNU ld gives them.

use graver_object::{FunctionList, ListPart, ObjectFile, Section, SectionId, SectionRole};

use crate::LinkError;
use crate::placement::Placement;

pub(crate) const LISTS: [FunctionList; 3] =
    [FunctionList::EarlyConstructors, FunctionList::Constructors, FunctionList::Destructors];

pub(crate) fn is_list(section: &Section) -> bool {
    matches!(section.role, SectionRole::FunctionList(_))
}

/// Refuses a section that an executable would run, and an image can't.
pub(crate) fn check(section: &Section) -> Result<(), LinkError> {
    let is_supported = match section.role {
        SectionRole::FunctionList(part) => part.rank.is_some() && section.size.is_multiple_of(8),
        SectionRole::StartupFragment => false,
        SectionRole::Plain | SectionRole::UnwindTable | SectionRole::RelocatedConstants | SectionRole::DebugInfo => {
            true
        }
    };
    if !is_supported {
        return Err(LinkError::Unsupported(format!("the section `{}`", section.name.escape_ascii())));
    }
    Ok(())
}

/// The sections of a list, in order.
pub(crate) fn sections(object: &ObjectFile, list: FunctionList) -> Vec<SectionId> {
    let mut members = Vec::new();
    for (id, section) in &object.sections {
        if let SectionRole::FunctionList(part) = section.role
            && part.list == list
        {
            // Sections of one priority are ordered by name, and those without one stay in their order.
            let name = (part.rank != Some(ListPart::LAST)).then_some(&section.name);
            members.push((part.rank, name, id));
        }
    }
    members.sort_unstable();
    members.into_iter().map(|(_, _, id)| id).collect()
}

/// Reverses the relocated entries of `.ctors` and `.dtors`, which makes them parts of the newer lists.
pub(crate) fn reverse_legacy_lists(object: &ObjectFile, placement: &Placement, memory: &mut [u8]) {
    for (id, section) in &object.sections {
        if matches!(section.role, SectionRole::FunctionList(ListPart { is_reversed: true, .. })) {
            let contents = &mut memory[placement.sections[id]..][..section.size as usize];
            let (entries, _) = contents.as_chunks_mut::<8>();
            entries.reverse();
        }
    }
}

/// The addresses in a list.
pub(crate) fn read(object: &ObjectFile, placement: &Placement, memory: &[u8], list: FunctionList) -> Vec<usize> {
    let contents = |id| &memory[placement.sections[id]..][..object.sections[id].size as usize];
    let words = sections(object, list).into_iter().flat_map(|id| contents(id).as_chunks().0);
    words.map(|&word| usize::from_le_bytes(word)).collect()
}
