//! x86-64, as the linker sees it.

use graver_platform::Arch;

use crate::machine::HostMachine;

pub(crate) static MACHINE: HostMachine = HostMachine { arch: Arch::X86_64, jump_through, set_argument };

/// `jmp *slot(%rip); int3; int3`
fn jump_through(distance: i32) -> [u8; 8] {
    const LENGTH: i32 = 6;
    let [a, b, c, d] = (distance - LENGTH).to_le_bytes();
    [0xff, 0x25, a, b, c, d, 0xcc, 0xcc]
}

/// `lea address(%rip), %register; nop`
fn set_argument(index: usize, distance: i32) -> [u8; 8] {
    const RDI_RSI_RDX_RCX: [u8; 4] = [7, 6, 2, 1];
    const RIP_RELATIVE: u8 = 5;
    const LENGTH: i32 = 7;
    let modrm = RDI_RSI_RDX_RCX[index] << 3 | RIP_RELATIVE;
    let [a, b, c, d] = (distance - LENGTH).to_le_bytes();
    [0x48, 0x8d, modrm, a, b, c, d, 0x90]
}
