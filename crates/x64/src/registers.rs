//! The registers.

use graver_codegen::{Reg, RegSet};
use graver_platform::{Arch, MachineRegister};

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R10: Reg = Reg(10);
pub const R11: Reg = Reg(11);
pub const R12: Reg = Reg(12);
pub const R13: Reg = Reg(13);
pub const R14: Reg = Reg(14);
pub const R15: Reg = Reg(15);

pub const fn xmm(number: u8) -> Reg {
    Reg(16 + number)
}

pub const fn mask(number: u8) -> Reg {
    Reg(48 + number)
}

pub const GENERAL: RegSet = RegSet(RegSet::span(RAX, R15).0 & !(1 << RSP.0));
/// Those that only AVX-512 has.
pub const UPPER_VECTORS: RegSet = RegSet::span(xmm(16), xmm(31));
pub const ALL: RegSet = RegSet(GENERAL.0 | RegSet::span(xmm(0), mask(7)).0);

/// How many registers the x87 stack has.
pub const X87_DEPTH: usize = 8;

/// A register's number within its file, as instructions encode it.
#[inline]
pub const fn number(reg: Reg) -> u8 {
    match reg.0 {
        ..16 => reg.0,
        16..48 => reg.0 - 16,
        _ => reg.0 - 48,
    }
}

/// A general or a vector register, as other crates know it.
pub fn machine_register(reg: Reg) -> MachineRegister {
    if reg < xmm(0) { MachineRegister::General(number(reg)) } else { MachineRegister::Vector(number(reg)) }
}

pub fn from_machine_register(register: MachineRegister) -> Reg {
    match register {
        MachineRegister::General(number) => Reg(number),
        MachineRegister::Vector(number) => xmm(number),
    }
}

pub fn dwarf_number(reg: Reg) -> u16 {
    Arch::X86_64.dwarf_number(machine_register(reg))
}
