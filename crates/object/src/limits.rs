//! Refuses what a module or the options ask for, and the object's format can't hold.

use graver_ir::{Diagnostic, Loc, Module, SymbolKind};
use graver_platform::{ObjectFormat, Platform};

use crate::layout::{ModuleCode, Options, OutputForm};

pub(crate) fn check(
    module: &Module,
    code: &ModuleCode,
    platform: &Platform,
    options: &Options,
) -> Result<(), Diagnostic> {
    let refuse =
        |loc, what: &str| Err(Diagnostic::unsupported(loc, format_args!("for {}, {what}", platform.system_name())));
    let is_elf = platform.format == ObjectFormat::Elf;
    let has_largest = module.comdats.values().any(|comdat| comdat.prefers_largest);
    let requests = [
        (is_elf && !module.linker_options.is_empty(), "`!llvm.linker.options`"),
        (platform.format != ObjectFormat::Coff && has_largest, "a comdat of the kind `largest`"),
        (!is_elf && options.form == OutputForm::Assembly, "assembly output"),
        (!is_elf && module.has_assembly(), "module-level assembly"),
        (!is_elf && !module.dependent_libraries.is_empty(), "`!llvm.dependent-libraries`"),
        (!is_elf && !module.command_lines.is_empty(), "recording the command line"),
        (!is_elf && options.stack_sizes, "a section of stack sizes"),
        (!is_elf && options.split_dwarf.is_some() && module.debug.is_some(), "split DWARF"),
    ];
    if let Some((_, what)) = requests.into_iter().find(|&(is_asked_for, _)| is_asked_for) {
        return refuse(Loc::UNKNOWN, what);
    }
    if is_elf {
        return Ok(());
    }
    for (id, symbol) in module.symbols.iter().filter(|(_, symbol)| !symbol.is_dead) {
        match symbol.kind {
            SymbolKind::Ifunc { .. } => return refuse(symbol.loc, "an ifunc"),
            SymbolKind::Alias { offset, .. } if offset != 0 && module.is_thread_local(id) => {
                return refuse(symbol.loc, "an alias of a part of a thread-local variable");
            }
            _ if code[id].as_ref().is_some_and(|it| it.managed.is_some()) => return refuse(symbol.loc, "managed code"),
            _ => {}
        }
    }
    Ok(())
}
