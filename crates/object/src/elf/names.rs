//! The conventional names of ELF sections, and what linkers make of a name that a program chooses.

use graver_ir::Structor;
use graver_platform::{SectionFlags, SectionKind};

use crate::model::{FunctionList, ListPart, SectionRole};
use crate::sections::SectionClass;

/// The sections that LLVM leaves out of a program's memory.
const UNLOADED: [&str; 7] =
    [".llvmbc", ".llvmcmd", "__llvm_covmap", "__llvm_covfun", "__llvm_covdata", "__llvm_covnames", "__llvm_covinit"];

pub fn of_class(class: SectionClass) -> &'static str {
    match class {
        SectionClass::Text => ".text",
        SectionClass::HotText => ".text.hot",
        SectionClass::ColdText => ".text.unlikely",
        SectionClass::ReadOnly => ".rodata",
        SectionClass::Strings => ".rodata.str1.1",
        SectionClass::Relocated => ".data.rel.ro",
        SectionClass::Data => ".data",
        SectionClass::Zeros => ".bss",
        SectionClass::ThreadData => ".tdata",
        SectionClass::ThreadZeros => ".tbss",
        SectionClass::Constructors => ".init_array",
        SectionClass::Destructors => ".fini_array",
        SectionClass::Exceptions => ".gcc_except_table",
        SectionClass::Unwind => ".eh_frame",
        SectionClass::CompactUnwind | SectionClass::ThreadDescriptors => unreachable!("ELF has no such section"),
    }
}

/// Lower priorities run first. The default one, the last, has no suffix.
pub fn with_priority(class: SectionClass, priority: u32) -> String {
    let name = of_class(class);
    if priority >= Structor::DEFAULT_PRIORITY { name.to_owned() } else { format!("{name}.{priority:05}") }
}

/// The rest of a name that is `family` alone, or `family`, a dot and more.
fn suffix_in<'n>(name: &'n [u8], family: &str) -> Option<&'n [u8]> {
    name.strip_prefix(family.as_bytes()).filter(|suffix| matches!(suffix, [] | [b'.', ..]))
}

/// The kind and the flags that linkers expect of a section with this name, whose contents ask for `flags`.
pub fn expected_attributes(name: &[u8], flags: SectionFlags) -> (SectionKind, SectionFlags) {
    let is_in = |family: &str| suffix_in(name, family).is_some();
    let link_once = name.strip_prefix(b".gnu.linkonce.").or(name.strip_prefix(b".llvm.linkonce."));
    let is_link_once = |letters: &str| link_once.is_some_and(|rest| rest.starts_with(letters.as_bytes()));
    let of_class = |class: SectionClass| (class.kind(), class.flags());
    match name {
        _ if is_in(".bss") || is_in(".sbss") || is_link_once("b.") || is_link_once("sb.") => {
            of_class(SectionClass::Zeros)
        }
        _ if is_in(".tbss") || is_link_once("tb.") => of_class(SectionClass::ThreadZeros),
        _ if is_in(".tdata") || is_link_once("td.") => of_class(SectionClass::ThreadData),
        _ if is_in(".init_array") => (SectionKind::Constructors, flags),
        _ if is_in(".fini_array") => (SectionKind::Destructors, flags),
        _ if is_in(".preinit_array") => (SectionKind::EarlyConstructors, flags),
        _ if name.starts_with(b".note") => (SectionKind::Notes, flags),
        _ if UNLOADED.iter().any(|known| known.as_bytes() == name) => (SectionKind::Bytes, SectionFlags::empty()),
        _ => (SectionKind::Bytes, flags),
    }
}

/// The role that GNU ld gives to any section of this name.
pub fn implied_role(name: &[u8], flags: SectionFlags) -> SectionRole {
    const LISTS: [(&str, FunctionList); 3] = [
        (".preinit_array", FunctionList::EarlyConstructors),
        (".init_array", FunctionList::Constructors),
        (".fini_array", FunctionList::Destructors),
    ];
    /// Their entries and their priorities run the other way.
    const LEGACY_LISTS: [(&str, FunctionList); 2] =
        [(".ctors", FunctionList::Constructors), (".dtors", FunctionList::Destructors)];

    for (families, is_reversed) in [(&LISTS[..], false), (&LEGACY_LISTS[..], true)] {
        for &(family, list) in families {
            if let Some(suffix) = suffix_in(name, family) {
                return SectionRole::FunctionList(ListPart { list, rank: rank(suffix, is_reversed), is_reversed });
            }
        }
    }
    match name {
        b".init" | b".fini" => SectionRole::StartupFragment,
        _ if name.starts_with(b".debug_") && !flags.contains(SectionFlags::LOADED) => SectionRole::DebugInfo,
        _ => SectionRole::Plain,
    }
}

fn rank(suffix: &[u8], is_reversed: bool) -> Option<i64> {
    let [b'.', digits @ ..] = suffix else { return Some(ListPart::LAST) };
    let priority = i64::from(str::from_utf8(digits).ok()?.parse::<u32>().ok()?);
    Some(if is_reversed { i64::from(Structor::DEFAULT_PRIORITY) - priority } else { priority })
}
