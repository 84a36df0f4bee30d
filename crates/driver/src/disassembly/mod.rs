//! Spells machine code for the GNU assembler.

mod a64;
mod x64;

use graver_object::Disassembler;
use graver_platform::Arch;

pub(crate) fn for_arch(arch: Arch) -> Box<dyn Disassembler> {
    match arch {
        Arch::X86_64 => Box::new(x64::X64Disassembler::new()),
        Arch::Aarch64 => Box::new(a64::A64Disassembler),
    }
}
