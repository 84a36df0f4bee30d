//! The conventional names of COFF sections. Linkers join those that agree up to a `$`, in the order of their names.

use graver_ir::Structor;
use graver_platform::RuntimeLibrary;

use crate::sections::SectionClass;

/// The linker reads it as further arguments.
pub const DIRECTIVES: &str = ".drectve";

pub fn of_class(class: SectionClass) -> &'static str {
    match class {
        // GNU ld takes two comdats for the same only if their sections have one name, whatever a profile says.
        SectionClass::Text | SectionClass::HotText | SectionClass::ColdText => ".text",
        SectionClass::ReadOnly | SectionClass::Strings | SectionClass::Relocated => ".rdata",
        SectionClass::Data => ".data",
        SectionClass::Zeros => ".bss",
        SectionClass::ThreadData => ".tls$",
        SectionClass::Constructors => ".ctors",
        SectionClass::Destructors => ".dtors",
        SectionClass::Exceptions => ".xdata",
        SectionClass::Unwind => ".pdata",
        SectionClass::ThreadZeros | SectionClass::ThreadDescriptors | SectionClass::CompactUnwind => {
            unreachable!("COFF has no such section")
        }
    }
}

pub fn with_priority(class: SectionClass, priority: u32, library: RuntimeLibrary) -> String {
    let is_default = priority >= Structor::DEFAULT_PRIORITY;
    if library != RuntimeLibrary::Msvc {
        let name = of_class(class);
        return if is_default { name.into() } else { format!("{name}.{:05}", Structor::DEFAULT_PRIORITY - priority) };
    }
    let (list, usual) = if class == SectionClass::Constructors { ('C', 'U') } else { ('T', 'X') };
    // 200 and 400 stand for `#pragma init_seg(compiler)` and `(lib)`.
    match priority {
        _ if is_default => format!(".CRT$X{list}{usual}"),
        ..200 => format!(".CRT$X{list}A{priority:05}"),
        200 => format!(".CRT$X{list}C"),
        201..400 => format!(".CRT$X{list}C{priority:05}"),
        400 => format!(".CRT$X{list}L"),
        _ => format!(".CRT$X{list}T{priority:05}"),
    }
}
