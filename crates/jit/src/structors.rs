//! The lists of functions that run before and after `main`, in the order that GNU ld gives them.

use graver_object::{Object, Section, SectionId};

use crate::LinkError;
use crate::placement::Placement;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum List {
    Preinit,
    Init,
    Fini,
}

impl List {
    pub const ALL: [List; 3] = [List::Preinit, List::Init, List::Fini];
}

/// Sections of one name, with or without a priority as their suffix.
struct Family {
    name: &'static [u8],
    list: List,
    /// Its entries and its priorities run the other way.
    is_legacy: bool,
}

const FAMILIES: [Family; 5] = [
    Family { name: b".preinit_array", list: List::Preinit, is_legacy: false },
    Family { name: b".init_array", list: List::Init, is_legacy: false },
    Family { name: b".fini_array", list: List::Fini, is_legacy: false },
    Family { name: b".ctors", list: List::Init, is_legacy: true },
    Family { name: b".dtors", list: List::Fini, is_legacy: true },
];

const MAX_PRIORITY: i64 = 65535;

/// The section's family, and the rest of its name.
fn family_of(section: &Section) -> Option<(&'static Family, &[u8])> {
    FAMILIES.iter().find_map(|family| match section.name.strip_prefix(family.name)? {
        suffix @ ([] | [b'.', ..]) => Some((family, suffix)),
        _ => None,
    })
}

/// Lower comes first, and a section without a suffix comes last. `None` if the suffix is no number.
fn priority(family: &Family, suffix: &[u8]) -> Option<i64> {
    let [b'.', digits @ ..] = suffix else { return Some(i64::MAX) };
    let number = i64::from(str::from_utf8(digits).ok()?.parse::<u32>().ok()?);
    Some(if family.is_legacy { MAX_PRIORITY - number } else { number })
}

pub(crate) fn is_list(section: &Section) -> bool {
    family_of(section).is_some()
}

/// Refuses a section that an executable would run, and an image can't.
pub(crate) fn check(section: &Section) -> Result<(), LinkError> {
    let is_supported = match family_of(section) {
        Some((family, suffix)) => priority(family, suffix).is_some() && section.size.is_multiple_of(8),
        // These are pieces of one function, which the start-up files begin and end.
        None => section.name != b".init" && section.name != b".fini",
    };
    match is_supported {
        true => Ok(()),
        false => Err(LinkError::Unsupported(format!("the section `{}`", section.name.escape_ascii()))),
    }
}

/// The sections of a list, in order.
pub(crate) fn sections(object: &Object, list: List) -> Vec<SectionId> {
    let mut members = Vec::new();
    for (id, section) in &object.sections {
        if let Some((family, suffix)) = family_of(section)
            && family.list == list
        {
            let name_if_prioritized = (!suffix.is_empty()).then_some(&section.name);
            members.push((priority(family, suffix), name_if_prioritized, id));
        }
    }
    members.sort_unstable();
    members.into_iter().map(|(_, _, id)| id).collect()
}

/// Turns the relocated entries of `.ctors` and `.dtors` round, which makes them parts of the newer lists.
pub(crate) fn reverse_legacy_lists(object: &Object, placement: &Placement, memory: &mut [u8]) {
    for (id, section) in &object.sections {
        if family_of(section).is_some_and(|(family, _)| family.is_legacy) {
            memory[placement.sections[id]..][..section.size as usize].as_chunks_mut::<8>().0.reverse();
        }
    }
}

/// The addresses in a list.
pub(crate) fn read(object: &Object, placement: &Placement, memory: &[u8], list: List) -> Vec<usize> {
    let contents = |id| &memory[placement.sections[id]..][..object.sections[id].size as usize];
    let words = sections(object, list).into_iter().flat_map(|id| contents(id).as_chunks().0);
    words.map(|&word| usize::from_le_bytes(word)).collect()
}
