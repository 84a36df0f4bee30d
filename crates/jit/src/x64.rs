//! x86-64, as the linker sees it.

use graver_platform::Arch;

use crate::machine::HostMachine;

pub(crate) static MACHINE: HostMachine = HostMachine { arch: Arch::X86_64, jump_through, set_argument };

/// `jmp *slot(%rip)`
fn jump_through(distance: i32) -> [u8; 8] {
    let [a, b, c, d] = (distance - 6).to_le_bytes();
    [0xff, 0x25, a, b, c, d, 0xcc, 0xcc]
}

/// `lea address(%rip), %register; nop`
fn set_argument(index: usize, distance: i32) -> [u8; 8] {
    const RDI_RSI_RDX_RCX: [u8; 4] = [7, 6, 2, 1];
    let [a, b, c, d] = (distance - 7).to_le_bytes();
    [0x48, 0x8d, RDI_RSI_RDX_RCX[index] << 3 | 5, a, b, c, d, 0x90]
}
