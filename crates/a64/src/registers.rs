//! The registers, and the calling conventions that give them roles.

use graver_codegen::{Convention, Reg, RegSet};
use graver_ir::CallConv;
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
/// Points to the slots when neither the stack pointer nor the frame pointer can.
pub const BASE: Reg = x(19);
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

const FIRST_GENERAL: &[Reg] = &[x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7)];
const FIRST_VECTOR: &[Reg] = &[v(0), v(1), v(2), v(3), v(4), v(5), v(6), v(7)];

pub const AAPCS: Convention = Convention {
    general_args: FIRST_GENERAL,
    vector_args: FIRST_VECTOR,
    general_results: FIRST_GENERAL,
    vector_results: FIRST_VECTOR,
    special_results: 0,
    static_chain: x(15),
    result_address: Some(x(8)),
    returns_address: false,
    has_register_blocks: true,
    narrow_args: None,
    shortest_vector_slot: 8,
    longest_variadic_vector: 16,
    pushed_by_call: 0,
    callee_saved: RegSet(RegSet::span(x(19), FP).0 | HALF_SAVED.0),
    kept_by_copies: RegSet::EMPTY,
    callee_pops: false,
};

#[rustfmt::skip]
const PRESERVE_NONE_ARGS: &[Reg] = &[
    x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27), x(28), x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7),
    x(10), x(11), x(12), x(13), x(14), x(9), x(15),
];

pub fn convention(conv: CallConv) -> &'static Convention {
    const MOST: RegSet = RegSet(AAPCS.callee_saved.0 | RegSet::span(x(9), x(15)).0);
    match conv {
        CallConv::C | CallConv::Fast | CallConv::Cold => &AAPCS,
        CallConv::Tail => &Convention { callee_pops: true, ..AAPCS },
        CallConv::PreserveMost => &Convention { callee_saved: MOST, ..AAPCS },
        CallConv::PreserveNone => &Convention {
            general_args: PRESERVE_NONE_ARGS,
            narrow_args: Some(FIRST_GENERAL),
            callee_saved: RegSet(1 << FP.0),
            ..AAPCS
        },
    }
}
