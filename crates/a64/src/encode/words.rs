//! Writes instructions whose registers are known, with the scratch register standing in for what has no encoding.

use graver_codegen::{Assembler, BranchFormat, Label, Reg, RelocTarget};
use graver_platform::RelocKind;

use crate::backend::A64Backend;
use crate::immediates;
use crate::opcodes::*;
use crate::registers::{SCRATCH, SP, ZR, number};

/// `opcode` with its registers, in the order `rd, rn, rm`.
#[inline]
pub fn with<const N: usize>(opcode: u32, regs: [Reg; N]) -> u32 {
    regs.into_iter().zip([0, 5, 16]).fold(opcode, |word, (reg, position)| word | number(reg) << position)
}

pub trait Words {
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
        match dst.0 {
            _ if dst == source => {}
            ..32 => self.put(ORR | WIDE, [dst, ZR, source]),
            _ => self.put(VECTOR_ORR | Q, [dst, source, source]),
        }
    }

    #[inline]
    fn constant(&mut self, dst: Reg, value: u64) {
        match value {
            ..0x1_0000 => self.put(MOVZ | (value as u32) << 5, [dst]),
            _ => immediates::integer(value).into_iter().for_each(|word| self.put(word, [dst])),
        }
    }

    /// Either register may be the stack pointer. `source` may be the scratch register only if `value` has 24 bits.
    fn add(&mut self, dst: Reg, mut source: Reg, value: i32) {
        let sign = if value < 0 { SUBTRACTS } else { 0 };
        let amount = u64::from(value.unsigned_abs());
        if amount >> 24 != 0 {
            assert!(source != SCRATCH, "the constant would overwrite the source");
            self.constant(SCRATCH, amount);
            return self.put(ADD_EXTENDED | WIDE | sign | extend(64, false), [dst, source, SCRATCH]);
        }
        let high = amount & !0xfff;
        let low = amount & 0xfff;
        if high != 0 {
            // A signal may arrive at any time, so the stack pointer must never pass its goal.
            let partial = if dst == SP && source != SP && low != 0 { SCRATCH } else { dst };
            self.put(ADD_IMMEDIATE | WIDE | sign | 1 << 22 | (high as u32) >> 2, [partial, source]);
            source = partial;
        }
        if low != 0 || dst != source {
            self.put(ADD_IMMEDIATE | WIDE | sign | (low as u32) << 10, [dst, source]);
        }
    }

    /// `values` is the field of the register.
    #[inline]
    fn access(&mut self, access: Access, values: u32, base: Reg, offset: i32) {
        if let Some(word) = access.at(offset) {
            return self.word(word | values | number(base) << 5);
        }
        let pages_fit_one_add = offset.unsigned_abs() < 0xff_f000;
        match access.at(offset & 0xfff) {
            Some(word) if pages_fit_one_add => {
                self.add(SCRATCH, base, offset & !0xfff);
                self.word(word | values | number(SCRATCH) << 5);
            }
            _ => {
                assert!(base != SCRATCH, "the offset would overwrite the base");
                self.constant(SCRATCH, i64::from(offset) as u64);
                self.word(access.indexed(extend(64, false), false) | values | with(0, [Reg(0), base, SCRATCH]));
            }
        }
    }

    /// `values` are the fields of the two registers.
    fn pair(&mut self, access: Access, values: u32, base: Reg, offset: i32) {
        if let Some(word) = access.pair_at(offset) {
            return self.word(word | values | number(base) << 5);
        }
        self.add(SCRATCH, base, offset);
        self.pair(access, values, SCRATCH, 0);
    }

    fn address_of(&mut self, dst: Reg, target: RelocTarget, offset: i32) {
        self.relocated(with(ADRP, [dst]), RelocKind::Page, target, offset);
        self.relocated(with(ADD_IMMEDIATE | WIDE, [dst, dst]), RelocKind::PageOffset, target, offset);
    }

    /// Accesses memory at an address that the linker knows. `kinds` give its page, and its place in that.
    fn access_by_page(&mut self, access: Access, value: u32, page: Reg, kinds: [RelocKind; 2], to: (RelocTarget, i32)) {
        self.relocated(with(ADRP, [page]), kinds[0], to.0, to.1);
        let word = access.at(0).expect("every access has this form");
        self.relocated(word | value | number(page) << 5, kinds[1], to.0, to.1);
    }
}

impl Words for Assembler {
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
        matches!(distance >> (distance_field(branch).0 + 1), 0 | -1)
    }

    fn write(branch: u32, is_long: bool, distance: i64, out: &mut Vec<u8>) {
        if is_long && branch != B {
            Self::write(inverse_branch(branch), false, 8, out);
            return Self::write(B, false, distance - 4, out);
        }
        let (bits, position) = distance_field(branch);
        out.extend_from_slice(&(branch | ((distance >> 2) as u32 & ((1 << bits) - 1)) << position).to_le_bytes());
    }

    fn write_padding(bytes: usize, out: &mut Vec<u8>) {
        out.extend(NOP.to_le_bytes().into_iter().cycle().take(bytes));
    }
}
