//! Writes instructions whose registers are known, with the scratch register standing in for what has no encoding.

use graver_codegen::{Assembler, BranchFormat, Label, Reg, RelocTarget};
use graver_platform::RelocKind;

use crate::backend::A64Backend;
use crate::immediates;
use crate::inst::RegFields;
use crate::opcodes::*;
use crate::registers::{SCRATCH, SP, VECTOR, ZR, number};

/// `opcode` with its registers, in the order `rd, rn, rm`.
#[inline]
pub fn with<const N: usize>(opcode: u32, regs: [Reg; N]) -> u32 {
    regs.into_iter()
        .zip([RegFields::RD, RegFields::RN, RegFields::RM])
        .fold(opcode, |word, (reg, position)| word | number(reg) << position)
}

pub trait WordWriter {
    fn asm(&mut self) -> &mut Assembler;

    #[inline]
    fn word(&mut self, word: u32) {
        self.asm().bytes.extend_from_slice(&word.to_le_bytes());
    }

    #[inline]
    fn put<const N: usize>(&mut self, opcode: u32, regs: [Reg; N]) {
        self.word(with(opcode, regs));
    }

    fn relocated(&mut self, word: u32, kind: RelocKind, target: RelocTarget, addend: i32) {
        self.asm().reloc(kind, target, addend.into());
        self.word(word);
    }

    fn branch_if(&mut self, cond: Cond, target: Label) {
        self.asm().branch(B_COND | cond.0, target);
    }

    /// Copies a whole register. Neither may be the stack pointer.
    #[inline]
    fn copy(&mut self, dst: Reg, source: Reg) {
        if dst == source {
            return;
        }
        if VECTOR.contains(dst) {
            self.put(VECTOR_ORR | Q, [dst, source, source]);
        } else {
            self.put(ORR | WIDE, [dst, ZR, source]);
        }
    }

    #[inline]
    fn constant(&mut self, dst: Reg, value: u64) {
        if let Ok(short) = u16::try_from(value) {
            return self.put(MOVZ | u32::from(short) << 5, [dst]);
        }
        for word in immediates::integer(value) {
            self.put(word, [dst]);
        }
    }

    /// Either register may be the stack pointer. `source` may be the scratch register only if `value` has 24 bits.
    fn add(&mut self, dst: Reg, mut source: Reg, value: i32) {
        let sign = if value < 0 { SUBTRACTS } else { 0 };
        let amount = u64::from(value.unsigned_abs());
        if amount >> 24 != 0 {
            assert!(source != SCRATCH, "the constant would overwrite the source");
            self.constant(SCRATCH, amount);
            // Only the extended form can name the stack pointer. Without that, its text reads as the plain one.
            let form = if dst == SP || source == SP { ADD_EXTENDED | extend(64, false) } else { ADD };
            return self.put(form | WIDE | sign, [dst, source, SCRATCH]);
        }
        let high = amount & !0xfff;
        let low = amount & 0xfff;
        if high != 0 {
            // A signal may arrive at any time, so the stack pointer must never pass its goal.
            let partial = if dst == SP && source != SP && low != 0 { SCRATCH } else { dst };
            self.put(ADD_IMMEDIATE | WIDE | sign | IMM12_HIGH | imm12(high as u32 >> 12), [partial, source]);
            source = partial;
        }
        if low != 0 || dst != source {
            self.put(ADD_IMMEDIATE | WIDE | sign | imm12(low as u32), [dst, source]);
        }
    }

    /// `values` is the field of the register.
    #[inline]
    fn access(&mut self, access: LoadStore, values: u32, base: Reg, offset: i32) {
        if let Some(word) = access.at(offset) {
            return self.word(word | values | number(base) << RegFields::RN);
        }
        let pages_fit_one_add = offset.unsigned_abs() < 0xff_f000;
        match access.at(offset & 0xfff) {
            Some(word) if pages_fit_one_add => {
                self.add(SCRATCH, base, offset & !0xfff);
                self.word(word | values | number(SCRATCH) << RegFields::RN);
            }
            _ => {
                assert!(base != SCRATCH, "the offset would overwrite the base");
                self.constant(SCRATCH, i64::from(offset) as u64);
                self.word(access.indexed(extend(64, false), false) | values | with(0, [Reg(0), base, SCRATCH]));
            }
        }
    }

    /// `values` are the fields of the two registers.
    fn pair(&mut self, access: LoadStore, values: u32, base: Reg, offset: i32) {
        if let Some(word) = access.pair_at(offset) {
            return self.word(word | values | number(base) << RegFields::RN);
        }
        self.add(SCRATCH, base, offset);
        self.pair(access, values, SCRATCH, 0);
    }

    fn address_of(&mut self, dst: Reg, target: RelocTarget, offset: i32) {
        self.relocated(with(ADRP, [dst]), RelocKind::Page, target, offset);
        self.relocated(with(ADD_IMMEDIATE | WIDE, [dst, dst]), RelocKind::PageOffset, target, offset);
    }

    /// Accesses memory at an address that the linker knows. `kinds` give its page, and its place in that.
    fn access_by_page(
        &mut self,
        access: LoadStore,
        value: u32,
        page: Reg,
        kinds: [RelocKind; 2],
        target: RelocTarget,
        offset: i32,
    ) {
        let [page_kind, offset_kind] = kinds;
        self.relocated(with(ADRP, [page]), page_kind, target, offset);
        let word = access.at(0).expect("every access has this form");
        self.relocated(word | value | number(page) << RegFields::RN, offset_kind, target, offset);
    }
}

impl WordWriter for Assembler {
    #[inline]
    fn asm(&mut self) -> &mut Assembler {
        self
    }
}

/// How many bits a branch has for its distance in words, and where.
#[inline]
fn distance_field(branch: u32) -> (u32, u32) {
    match branch {
        B => (26, 0),
        _ if branch & 0x7e00_0000 == TBZ => (14, 5),
        _ => (19, 5),
    }
}

/// The kind of a branch is the instruction itself. A long one skips an unconditional branch.
impl BranchFormat for A64Backend<'_> {
    #[inline]
    fn size(branch: u32, is_long: bool) -> u32 {
        if is_long && branch != B { 8 } else { 4 }
    }

    #[inline]
    fn short_reaches(branch: u32, distance: i64) -> bool {
        let (bits, _) = distance_field(branch);
        // The field holds a signed count of words.
        matches!(distance >> (bits + 1), 0 | -1)
    }

    fn write(branch: u32, is_long: bool, distance: i64, out: &mut Vec<u8>) {
        if is_long && branch != B {
            Self::write(inverse_branch(branch), false, 8, out);
            return Self::write(B, false, distance - 4, out);
        }
        let (bits, position) = distance_field(branch);
        let words = (distance >> 2) as u32 & ((1 << bits) - 1);
        out.extend_from_slice(&(branch | words << position).to_le_bytes());
    }

    /// A linker's veneer overwrites only the scratch registers.
    fn write_relocated(branch: u32, out: &mut Vec<u8>) -> (RelocKind, i64) {
        Self::write(branch, true, i64::from(Self::size(branch, true)) - 4, out);
        (RelocKind::Jump26, 0)
    }

    fn write_padding(bytes: usize, out: &mut Vec<u8>) {
        out.extend(NOP.to_le_bytes().into_iter().cycle().take(bytes));
    }
}
