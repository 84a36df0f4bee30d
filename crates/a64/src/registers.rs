//! The registers.

use graver_codegen::{Reg, RegSet};
use graver_platform::{Arch, MachineRegister};

pub const fn x(number: u8) -> Reg {
    Reg(number)
}

pub const fn v(number: u8) -> Reg {
    Reg(32 + number)
}

/// Never allocated: any instruction may use it for an offset or a constant that has no encoding.
pub const SCRATCH: Reg = x(16);
/// Never allocated either. It is for the few sequences that need two.
pub const SPARE: Reg = x(17);
/// One of these points to the slots when neither the stack pointer nor the frame pointer can. `x28` may hold the thread.
pub const BASE_REGISTERS: RegSet = RegSet::span(x(19), x(27));
pub const FP: Reg = x(29);
pub const LR: Reg = x(30);
/// The instruction decides which of the two this number means.
pub const SP: Reg = x(31);
pub const ZR: Reg = x(31);

pub const GENERAL: RegSet = RegSet(RegSet::span(x(0), FP).0 & !RegSet::of(&[SCRATCH, SPARE]).0);
pub const VECTOR: RegSet = RegSet::span(v(0), v(31));
pub const ALL: RegSet = RegSet(GENERAL.0 | VECTOR.0);
pub const HALF_SAVED: RegSet = RegSet::span(v(8), v(15));

/// A register's number within its file, as instructions encode it.
#[inline]
pub const fn number(reg: Reg) -> u32 {
    reg.0 as u32 & 31
}

/// A register as other crates know it.
pub fn machine_register(reg: Reg) -> MachineRegister {
    let number = number(reg) as u8;
    if VECTOR.contains(reg) { MachineRegister::Vector(number) } else { MachineRegister::General(number) }
}

pub fn from_machine_register(register: MachineRegister) -> Reg {
    match register {
        MachineRegister::General(number) => x(number),
        MachineRegister::Vector(number) => v(number),
    }
}

pub fn dwarf_number(reg: Reg) -> u16 {
    Arch::Aarch64.dwarf_number(machine_register(reg))
}
