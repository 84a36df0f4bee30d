//! The symbols that a linker defines by itself, at the boundaries of sections.

use std::ops::Range;

use graver_object::{FunctionList, ObjectFile, SectionId};
use graver_platform::SectionFlags;

use crate::LinkError;
use crate::placement::Placement;
use crate::structors;

/// Parts of an ELF file or of its start-up code, which an image doesn't have. Even a weak reference is refused.
const MISSING: [&[u8]; 7] =
    [b"__ehdr_start", b"_DYNAMIC", b"_GLOBAL_OFFSET_TABLE_", b"__GNU_EH_FRAME_HDR", b"_start", b"_init", b"_fini"];

/// Whether a section of this name gets the symbols `__start_NAME` and `__stop_NAME`.
pub(crate) fn is_identifier(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether [`offset_of`] may know the name.
pub fn is_boundary(name: &[u8]) -> bool {
    const PREFIXES: [&str; 5] = ["__start_", "__stop_", "__preinit_array_", "__init_array_", "__fini_array_"];
    const NAMES: &str =
        "__executable_start etext _etext __etext data_start __data_start edata _edata __bss_start end _end";
    PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
        || NAMES.split(' ').any(|it| it.as_bytes() == name)
}

/// Where in the image the linker's symbol of this name is, if there is one.
pub(crate) fn offset_of(name: &[u8], object: &ObjectFile, placement: &Placement) -> Result<Option<usize>, LinkError> {
    let list = |list| extent(structors::sections(object, list), object, placement).unwrap_or(0..0);
    let named = |name: &[u8]| {
        let loaded = object.sections.iter().filter(|(_, section)| section.has(SectionFlags::LOADED));
        let sections = loaded.filter(|(_, section)| section.name == name && is_identifier(name));
        extent(sections.map(|(id, _)| id), object, placement)
    };
    Ok(match name {
        b"__executable_start" => Some(0),
        b"etext" | b"_etext" | b"__etext" => Some(placement.text_end),
        b"data_start" | b"__data_start" => Some(placement.constants_end),
        b"edata" | b"_edata" | b"__bss_start" => Some(placement.data_end),
        b"end" | b"_end" => Some(placement.size),
        b"__preinit_array_start" => Some(list(FunctionList::EarlyConstructors).start),
        b"__preinit_array_end" => Some(list(FunctionList::EarlyConstructors).end),
        b"__init_array_start" => Some(list(FunctionList::Constructors).start),
        b"__init_array_end" => Some(list(FunctionList::Constructors).end),
        b"__fini_array_start" => Some(list(FunctionList::Destructors).start),
        b"__fini_array_end" => Some(list(FunctionList::Destructors).end),
        _ if MISSING.contains(&name) => {
            return Err(LinkError::Unsupported(format!("the linker's symbol `{}`", name.escape_ascii())));
        }
        _ => {
            let start = name.strip_prefix(b"__start_").and_then(named).map(|extent| extent.start);
            start.or(name.strip_prefix(b"__stop_").and_then(named).map(|extent| extent.end))
        }
    })
}

/// The offsets that `sections` cover, which were placed one after another in this order.
fn extent(
    sections: impl IntoIterator<Item = SectionId>,
    object: &ObjectFile,
    placement: &Placement,
) -> Option<Range<usize>> {
    let range = |id| placement.sections[id]..placement.sections[id] + object.sections[id].size as usize;
    sections.into_iter().map(range).reduce(|first, next| first.start..next.end)
}
