//! AArch64, as the linker sees it.

use graver_platform::Arch;

use crate::machine::HostMachine;

pub(crate) static MACHINE: HostMachine = HostMachine { arch: Arch::Aarch64, jump_through, set_argument };

/// `ldr x16, slot; br x16`
fn jump_through(distance: i32) -> [u8; 8] {
    const LDR_X16: u64 = 0x5800_0010;
    const BR_X16: u64 = 0xd61f_0200;
    let load = LDR_X16 | (distance as u64 / 4) << 5;
    (BR_X16 << 32 | load).to_le_bytes()
}

/// `adr xN, address; nop`, for a distance that is a multiple of four.
fn set_argument(index: usize, distance: i32) -> [u8; 8] {
    const ADR: u64 = 0x1000_0000;
    const NOP: u64 = 0xd503_201f;
    let words = (distance >> 2) as u64 & 0x7_ffff;
    let adr = ADR | words << 5 | index as u64;
    (NOP << 32 | adr).to_le_bytes()
}

/// The first word of a descriptor. Only AArch64's code has descriptors.
pub(crate) fn descriptor_routine() -> usize {
    #[cfg(all(target_os = "linux", target_arch = "aarch64"))]
    return find_thread_local as *const () as usize;
    #[cfg(not(all(target_os = "linux", target_arch = "aarch64")))]
    0
}

/// Turns the descriptor in `x0` into its variable's distance from the thread pointer, and keeps all other registers.
#[cfg(all(target_os = "linux", target_arch = "aarch64"))]
#[unsafe(naked)]
unsafe extern "C" fn find_thread_local() {
    std::arch::naked_asm!(
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18",
        "str x\\n, [sp, #-16]!",
        ".endr",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "str q\\n, [sp, #-16]!",
        ".endr",
        "add x0, x0, #8",
        "bl {address_of}",
        "mrs x1, tpidr_el0",
        "sub x0, x0, x1",
        ".irp n, 31,30,29,28,27,26,25,24,23,22,21,20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0",
        "ldr q\\n, [sp], #16",
        ".endr",
        ".irp n, 18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1",
        "ldr x\\n, [sp], #16",
        ".endr",
        "ldp x29, x30, [sp], #16",
        "ret",
        address_of = sym crate::system::thread_locals::address_of,
    )
}
