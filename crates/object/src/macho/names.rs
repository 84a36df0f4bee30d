//! Sections go by their *specifiers*, as in assembly: `segment,section`, then perhaps a type and attributes.

use object::macho::{self, SectionFlags, SectionType};

use crate::sections::SectionClass;

const NAME_BYTES: usize = 16;

const TYPES: [(&str, SectionType); 13] = [
    ("regular", macho::S_REGULAR),
    ("zerofill", macho::S_ZEROFILL),
    ("cstring_literals", macho::S_CSTRING_LITERALS),
    ("4byte_literals", macho::S_4BYTE_LITERALS),
    ("8byte_literals", macho::S_8BYTE_LITERALS),
    ("16byte_literals", macho::S_16BYTE_LITERALS),
    ("literal_pointers", macho::S_LITERAL_POINTERS),
    ("mod_init_funcs", macho::S_MOD_INIT_FUNC_POINTERS),
    ("mod_term_funcs", macho::S_MOD_TERM_FUNC_POINTERS),
    ("coalesced", macho::S_COALESCED),
    ("thread_local_regular", macho::S_THREAD_LOCAL_REGULAR),
    ("thread_local_zerofill", macho::S_THREAD_LOCAL_ZEROFILL),
    ("thread_local_variables", macho::S_THREAD_LOCAL_VARIABLES),
];

const ATTRIBUTES: [(&str, SectionFlags); 6] = [
    ("pure_instructions", macho::S_ATTR_PURE_INSTRUCTIONS),
    ("no_toc", macho::S_ATTR_NO_TOC),
    ("strip_static_syms", macho::S_ATTR_STRIP_STATIC_SYMS),
    ("no_dead_strip", macho::S_ATTR_NO_DEAD_STRIP),
    ("live_support", macho::S_ATTR_LIVE_SUPPORT),
    ("debug", macho::S_ATTR_DEBUG),
];

pub fn of_class(class: SectionClass) -> &'static str {
    match class {
        SectionClass::Text | SectionClass::HotText | SectionClass::ColdText => {
            "__TEXT,__text,regular,pure_instructions"
        }
        SectionClass::ReadOnly => "__TEXT,__const",
        SectionClass::Strings => "__TEXT,__cstring,cstring_literals",
        SectionClass::Relocated => "__DATA,__const",
        SectionClass::Data => "__DATA,__data",
        SectionClass::Zeros => "__DATA,__bss,zerofill",
        SectionClass::ThreadData => "__DATA,__thread_data,thread_local_regular",
        SectionClass::ThreadZeros => "__DATA,__thread_bss,thread_local_zerofill",
        SectionClass::ThreadDescriptors => "__DATA,__thread_vars,thread_local_variables",
        SectionClass::Constructors => "__DATA,__mod_init_func,mod_init_funcs",
        SectionClass::Destructors => "__DATA,__mod_term_func,mod_term_funcs",
        SectionClass::Exceptions => "__TEXT,__gcc_except_tab",
        SectionClass::CompactUnwind => "__LD,__compact_unwind,regular,debug",
        SectionClass::Unwind => "__TEXT,__eh_frame,coalesced,no_toc+strip_static_syms+live_support",
    }
}

/// `name` is ELF's.
pub fn of_debug_section(name: &str) -> String {
    format!("__DWARF,__{:.14},regular,debug", &name[1..])
}

pub struct Specifier {
    pub segment: [u8; NAME_BYTES],
    pub section: [u8; NAME_BYTES],
    pub section_type: SectionType,
    pub attributes: SectionFlags,
}

impl Specifier {
    pub fn parse(text: &[u8]) -> Option<Specifier> {
        let mut parts = text.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        let segment = padded(parts.next()?)?;
        let section = padded(parts.next()?)?;
        let section_type = match parts.next() {
            Some(name) => look_up(&TYPES, name)?,
            None => usual_type(segment, section),
        };
        let mut attributes = SectionFlags(0);
        for name in parts.next().into_iter().flat_map(|list| list.split(|&byte| byte == b'+')) {
            attributes |= look_up(&ATTRIBUTES, name.trim_ascii())?;
        }
        parts.next().is_none().then_some(Specifier { segment, section, section_type, attributes })
    }

    pub fn is_zero_filled(&self) -> bool {
        self.section_type == macho::S_ZEROFILL || self.section_type == macho::S_THREAD_LOCAL_ZEROFILL
    }
}

/// Linkers join sections by name, so these have their type whether or not a specifier gives it.
fn usual_type(segment: [u8; NAME_BYTES], section: [u8; NAME_BYTES]) -> SectionType {
    const KNOWN: [(&str, &str, SectionType); 5] = [
        ("__TEXT", "__cstring", macho::S_CSTRING_LITERALS),
        ("__DATA", "__bss", macho::S_ZEROFILL),
        ("__DATA", "__common", macho::S_ZEROFILL),
        ("__DATA", "__mod_init_func", macho::S_MOD_INIT_FUNC_POINTERS),
        ("__DATA", "__mod_term_func", macho::S_MOD_TERM_FUNC_POINTERS),
    ];
    let holds = |field: [u8; NAME_BYTES], name: &str| Some(field) == padded(name.as_bytes());
    let known = KNOWN.into_iter().find(|&(outer, inner, _)| holds(segment, outer) && holds(section, inner));
    known.map_or(macho::S_REGULAR, |(_, _, section_type)| section_type)
}

fn look_up<T: Copy>(table: &[(&str, T)], name: &[u8]) -> Option<T> {
    table.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, value)| value)
}

fn padded(name: &[u8]) -> Option<[u8; NAME_BYTES]> {
    let mut field = [0; NAME_BYTES];
    field.get_mut(..name.len())?.copy_from_slice(name);
    (!name.is_empty()).then_some(field)
}
