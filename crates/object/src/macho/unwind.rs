//! Compact unwind: one word that describes a frame of the usual shape as it is at every call, or that defers to DWARF.

use graver_codegen::{CompiledFunction, UnwindStep};
use graver_ir::{Align, Diagnostic, SymbolId};
use graver_platform::MachineRegister::{General, Vector};
use graver_platform::{Arch, MachineRegister};

use crate::frame_state::{FrameState, prologue};
use crate::layout::ObjectBuilder;
use crate::sections::SectionClass;

const HAS_LSDA: u32 = 0x4000_0000;

const X86_64_RBP_FRAME: u32 = 0x0100_0000;
const X86_64_FRAMELESS: u32 = 0x0200_0000;
const X86_64_DWARF: u32 = 0x0400_0000;
/// A word names each by its place here, counted from one.
const X86_64_SAVED: [MachineRegister; 5] = [General(3), General(12), General(13), General(14), General(15)];

const ARM64_FRAMELESS: u32 = 0x0200_0000;
const ARM64_DWARF: u32 = 0x0300_0000;
const ARM64_FRAME: u32 = 0x0400_0000;
/// The first register of each pair, from the frame record downwards, and the pair's bit.
const ARM64_PAIRS: [([MachineRegister; 2], u32); 9] = [
    ([General(19), General(20)], 0x001),
    ([General(21), General(22)], 0x002),
    ([General(23), General(24)], 0x004),
    ([General(25), General(26)], 0x008),
    ([General(27), General(28)], 0x010),
    ([Vector(8), Vector(9)], 0x100),
    ([Vector(10), Vector(11)], 0x200),
    ([Vector(12), Vector(13)], 0x400),
    ([Vector(14), Vector(15)], 0x800),
];

/// A function's entry in `__compact_unwind`.
pub(crate) struct CompactFrame {
    pub start: SymbolId,
    pub size: u32,
    /// `None` if DWARF describes the frame.
    pub encoding: Option<u32>,
    /// The personality, and its table.
    pub handler: Option<[SymbolId; 2]>,
}

impl CompactFrame {
    pub fn encoding_of(function: &CompiledFunction, arch: Arch) -> Option<u32> {
        if function.unwind.iter().any(|(_, step)| matches!(step, UnwindStep::Statement(_))) {
            return None;
        }
        let mut state = FrameState::after(prologue(function));
        state.saved.sort_by_key(|&(_, offset)| -offset);
        match arch {
            _ if state.is_return_signed => None,
            Arch::X86_64 => encode_x86_64(&state),
            Arch::Aarch64 => encode_arm64(&state),
        }
    }
}

/// The offsets of words that lie one below the other, from `top` on.
fn are_adjacent(saved: &[(MachineRegister, i32)], top: i32) -> bool {
    (0..).zip(saved).all(|(index, &(_, offset))| offset == top - 8 * index)
}

/// Here and below, the saved registers are sorted from the top down.
fn encode_x86_64(state: &FrameState) -> Option<u32> {
    match (state.address.unwrap_or((General(4), 8)), &state.saved[..]) {
        ((General(4), depth @ ..2048), []) => Some(X86_64_FRAMELESS | (depth as u32 / 8) << 16),
        ((General(5), 16), [(General(5), -16), saved @ ..]) if are_adjacent(saved, -24) => {
            let mut registers = 0;
            for (register, _) in saved {
                registers = registers << 3 | (1 + X86_64_SAVED.iter().position(|known| known == register)? as u32);
            }
            Some(X86_64_RBP_FRAME | (saved.len() as u32) << 16 | registers)
        }
        _ => None,
    }
}

fn encode_arm64(state: &FrameState) -> Option<u32> {
    match (state.address.unwrap_or((General(31), 0)), &state.saved[..]) {
        ((General(31), depth @ ..65536), []) => Some(ARM64_FRAMELESS | (depth as u32 / 16) << 12),
        ((General(29), 16), [(General(30), -8), (General(29), -16), saved @ ..]) if are_adjacent(saved, -24) => {
            let mut rest = saved;
            let mut word = ARM64_FRAME;
            for (pair, bit) in ARM64_PAIRS {
                if let [(first, _), (second, _), later @ ..] = rest
                    && [*first, *second] == pair
                {
                    word |= bit;
                    rest = later;
                }
            }
            rest.is_empty().then_some(word)
        }
        _ => None,
    }
}

impl ObjectBuilder<'_> {
    pub fn place_compact_frame(&mut self, owner: SymbolId, frame: &CompactFrame) -> Result<(), Diagnostic> {
        const ENTRY_BYTES: u64 = 32;
        const HANDLER_FIELDS: [u64; 2] = [16, 24];
        let encoding = match (frame.encoding, self.object.platform.arch) {
            (Some(word), _) => word | if frame.handler.is_some() { HAS_LSDA } else { 0 },
            (None, Arch::X86_64) => X86_64_DWARF,
            (None, Arch::Aarch64) => ARM64_DWARF,
        };
        let bytes = [[0; 4], [0; 4], frame.size.to_le_bytes(), encoding.to_le_bytes()];
        let section = self.shared_section(SectionClass::CompactUnwind);
        let loc = self.module.symbols[owner].loc;
        let entry = self.append(section, bytes.as_flattened(), ENTRY_BYTES, Align::new(8), loc)?;
        let handler = HANDLER_FIELDS.into_iter().zip(frame.handler.into_iter().flatten());
        for (field, symbol) in [(0, frame.start)].into_iter().chain(handler) {
            self.store_address(section, entry + field, symbol);
        }
        Ok(())
    }
}
