//! The registers, and the calling conventions that give them roles.

use graver_codegen::{Convention, Reg, RegSet};
use graver_ir::CallConv;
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
pub const ALL: RegSet = RegSet(GENERAL.0 | RegSet::span(xmm(0), mask(7)).0);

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

pub const SYSTEM_V: Convention = Convention {
    general_args: &[RDI, RSI, RDX, RCX, R8, R9],
    vector_args: &[xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7)],
    // C uses two of each. LLVM's own aggregates take the others, and Rust's objects rely on that.
    general_results: &[RAX, RDX, RCX],
    vector_results: &[xmm(0), xmm(1), xmm(2), xmm(3)],
    special_results: 2,
    static_chain: R10,
    result_address: None,
    returns_address: true,
    has_register_blocks: false,
    narrow_args: None,
    shortest_vector_slot: 16,
    longest_variadic_vector: 16,
    pushed_by_call: 8,
    callee_saved: RegSet::of(&[RBX, RBP, R12, R13, R14, R15]),
    kept_by_copies: RegSet::EMPTY,
    callee_pops: false,
};

/// With the callee-saved registers, that is all but `rax`.
const KEPT_IF_COLD: RegSet =
    RegSet(RegSet::of(&[RCX, RDX, RSI, RDI, R8, R9, R10, R11]).0 | RegSet::span(xmm(0), xmm(15)).0);

pub fn convention(conv: CallConv) -> &'static Convention {
    match conv {
        CallConv::C | CallConv::Fast => &SYSTEM_V,
        CallConv::Cold => &Convention { kept_by_copies: KEPT_IF_COLD, ..SYSTEM_V },
        CallConv::Tail => &Convention { callee_pops: true, ..SYSTEM_V },
        CallConv::PreserveMost => &Convention { callee_saved: RegSet(GENERAL.0 & !(1 << R11.0)), ..SYSTEM_V },
        CallConv::PreserveNone => &Convention {
            general_args: &[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX],
            narrow_args: Some(SYSTEM_V.general_args),
            callee_saved: RegSet(1 << RBP.0),
            ..SYSTEM_V
        },
    }
}
