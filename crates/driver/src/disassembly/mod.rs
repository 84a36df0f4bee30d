//! Spells machine code for the GNU assembler.

mod a64;
mod x64;

use graver_codegen::Arch;
use graver_object::{Code, Disassembler};

pub(crate) fn for_arch(arch: Arch, code: &Code) -> Box<dyn Disassembler> {
    match arch {
        Arch::X86_64 => Box::new(x64::X64Disassembler::new()),
        Arch::Aarch64 => {
            let is_all_own_code = !code.values().flatten().any(|function| function.has_assembly);
            Box::new(a64::A64Disassembler { is_all_own_code })
        }
    }
}
