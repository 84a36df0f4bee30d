//! Prefixes, opcode, ModRM, SIB, displacement and immediate.

use graver_codegen::{Assembler, BranchFormat, Reg, RelocTarget};
use graver_platform::RelocKind;

use crate::backend::X64Backend;
use crate::inst::SegmentRegister;
use crate::opcodes::{Immediate, Map, Opcode, OpcodeFlags, Prefix};
use crate::registers::{RBP, RSP, number};

// The `mod` field of a ModRM byte.
const MOD_NO_OFFSET: u8 = 0x00;
const MOD_BYTE_OFFSET: u8 = 0x40;
const MOD_LONG_OFFSET: u8 = 0x80;
const MOD_REGISTER: u8 = 0xc0;

// Prefixes.
const LOCK: u8 = 0xf0;
const OPERAND_SIZE: u8 = 0x66;
const REX: u8 = 0x40;
const REX_W: u8 = 8;
const REX_R: u8 = 4;
const TWO_BYTE_VEX: u8 = 0xc5;
const THREE_BYTE_VEX: u8 = 0xc4;

/// An `rm` operand, once registers and the frame are known.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ResolvedRm {
    Reg(Reg),
    Memory { base: Option<Reg>, index: Option<(Reg, u8)>, offset: i32, segment: Option<SegmentRegister> },
    Relative { kind: RelocKind, target: RelocTarget, offset: i32 },
}

impl ResolvedRm {
    #[inline]
    pub fn at(base: Reg, offset: i32) -> ResolvedRm {
        ResolvedRm::Memory { base: Some(base), index: None, offset, segment: None }
    }

    pub fn in_segment(segment: SegmentRegister, offset: i32) -> ResolvedRm {
        ResolvedRm::Memory { base: None, index: None, offset, segment: Some(segment) }
    }

    /// It comes before any REX, VEX or EVEX prefix.
    #[inline]
    pub fn write_segment_prefix(self, out: &mut Vec<u8>) {
        if let ResolvedRm::Memory { segment: Some(segment), .. } = self {
            out.push(segment as u8);
        }
    }

    #[inline]
    pub fn mentions(self, reg: Reg) -> bool {
        match self {
            ResolvedRm::Reg(own) => own == reg,
            ResolvedRm::Memory { base, index, .. } => base == Some(reg) || index.is_some_and(|(index, _)| index == reg),
            ResolvedRm::Relative { .. } => false,
        }
    }

    /// The X and B bits of a prefix.
    #[inline]
    pub fn extension_bits(self) -> u8 {
        let high = |reg: Reg| number(reg) >> 3 & 1;
        match self {
            ResolvedRm::Reg(reg) => high(reg),
            ResolvedRm::Memory { base, index, .. } => {
                base.map_or(0, high) | index.map_or(0, |(index, _)| high(index)) << 1
            }
            ResolvedRm::Relative { .. } => 0,
        }
    }
}

/// What fills the `reg` field.
#[derive(Clone, Copy)]
pub enum RegField {
    Digit,
    Reg(Reg),
}

#[inline]
fn field_number(opcode: Opcode, field: RegField) -> u8 {
    if let RegField::Reg(reg) = field { number(reg) } else { opcode.digit }
}

/// The R, X and B bits of a prefix, as REX has them.
#[inline]
fn extension_bits(reg: u8, rm: ResolvedRm) -> u8 {
    ((reg >> 3) * REX_R) | rm.extension_bits()
}

pub fn legacy(asm: &mut Assembler, opcode: Opcode, field: RegField, rm: ResolvedRm, immediate: Immediate) {
    let reg = field_number(opcode, field);
    let out = &mut asm.bytes;
    if opcode.has(OpcodeFlags::LOCK) {
        out.push(LOCK);
    }
    rm.write_segment_prefix(out);
    if opcode.has(OpcodeFlags::WORD) {
        out.push(OPERAND_SIZE);
    }
    match opcode.prefix {
        Prefix::None => {}
        Prefix::X66 => out.push(0x66),
        Prefix::XF3 => out.push(0xf3),
        Prefix::XF2 => out.push(0xf2),
    }
    let rex = (u8::from(opcode.has(OpcodeFlags::W)) * REX_W) | extension_bits(reg, rm);
    // Without REX, bytes 4 to 7 are `ah` to `bh`.
    let names_new_byte = opcode.has(OpcodeFlags::BYTE_REG) && matches!(field, RegField::Reg(Reg(4..)))
        || opcode.has(OpcodeFlags::BYTE_RM) && matches!(rm, ResolvedRm::Reg(Reg(4..)));
    if rex != 0 || names_new_byte {
        out.push(REX | rex);
    }
    match opcode.map {
        Map::Primary => {}
        Map::X0F => out.push(0x0f),
        Map::X0F38 => out.extend_from_slice(&[0x0f, 0x38]),
        Map::X0F3A => out.extend_from_slice(&[0x0f, 0x3a]),
        Map::Five | Map::Six => unreachable!("only EVEX has this map"),
    }
    out.push(opcode.byte);
    operands(asm, reg, rm, 0, immediate);
}

pub fn vex(
    asm: &mut Assembler,
    opcode: Opcode,
    field: RegField,
    second: Option<Reg>,
    rm: ResolvedRm,
    immediate: Immediate,
) {
    let reg = field_number(opcode, field);
    // VEX holds R, X, B and `vvvv` inverted.
    let rxb = !extension_bits(reg, rm) << 5;
    let vvvv = !second.map_or(0, number) & 15;
    let vvvv_l_pp = vvvv << 3 | u8::from(opcode.has(OpcodeFlags::LONG)) << 2 | opcode.prefix as u8;
    rm.write_segment_prefix(&mut asm.bytes);
    if opcode.map == Map::X0F && !opcode.has(OpcodeFlags::W) && rm.extension_bits() == 0 {
        let r = rxb & 0x80;
        asm.bytes.extend_from_slice(&[TWO_BYTE_VEX, r | vvvv_l_pp, opcode.byte]);
    } else {
        let w = u8::from(opcode.has(OpcodeFlags::W)) << 7;
        asm.bytes.extend_from_slice(&[THREE_BYTE_VEX, rxb | opcode.map as u8, w | vvvv_l_pp, opcode.byte]);
    }
    operands(asm, reg, rm, 0, immediate);
}

/// All that follows the opcode. A one-byte displacement is scaled by `1 << scale_log2`, which only EVEX makes use of.
#[inline]
pub fn operands(asm: &mut Assembler, reg: u8, rm: ResolvedRm, scale_log2: u32, immediate: Immediate) {
    const HAS_SIB: u8 = 4;
    const NO_BASE: u8 = 5;
    let reg = (reg & 7) << 3;
    let sib = |index: Option<(Reg, u8)>, base: u8| {
        let (index, shift) = index.unwrap_or((RSP, 0));
        shift << 6 | (number(index) & 7) << 3 | base
    };
    match rm {
        ResolvedRm::Reg(rm) => asm.bytes.push(MOD_REGISTER | reg | number(rm) & 7),
        ResolvedRm::Memory { base: Some(base), index, offset, .. } => {
            let low = base.0 & 7;
            let is_multiple_of_scale = offset.trailing_zeros() >= scale_log2;
            let short = if is_multiple_of_scale { i8::try_from(offset >> scale_log2).ok() } else { None };
            let mode = if offset == 0 && low != RBP.0 {
                MOD_NO_OFFSET
            } else if short.is_some() {
                MOD_BYTE_OFFSET
            } else {
                MOD_LONG_OFFSET
            };
            if index.is_some() || low == RSP.0 {
                asm.bytes.extend_from_slice(&[mode | reg | HAS_SIB, sib(index, low)])
            } else {
                asm.bytes.push(mode | reg | low)
            }
            match short {
                Some(_) if mode == MOD_NO_OFFSET => {}
                Some(byte) => asm.bytes.push(byte as u8),
                None => asm.bytes.extend_from_slice(&offset.to_le_bytes()),
            }
        }
        ResolvedRm::Memory { base: None, index, offset, .. } => {
            asm.bytes.extend_from_slice(&[reg | HAS_SIB, sib(index, NO_BASE)]);
            asm.bytes.extend_from_slice(&offset.to_le_bytes());
        }
        ResolvedRm::Relative { kind, target, offset } => {
            let following = match immediate {
                Immediate::None => 0,
                Immediate::Byte(_) => 1,
                Immediate::Word(_) => 2,
                Immediate::Long(_) => 4,
            };
            asm.bytes.push(reg | NO_BASE);
            relative(asm, kind, target, i64::from(offset) - following);
        }
    }
    match immediate {
        Immediate::None => {}
        Immediate::Byte(value) => asm.bytes.push(value),
        Immediate::Word(value) => asm.bytes.extend_from_slice(&value.to_le_bytes()),
        Immediate::Long(value) => asm.bytes.extend_from_slice(&value.to_le_bytes()),
    }
}

/// Four bytes that the linker fills with the distance from their end.
pub fn relative(asm: &mut Assembler, kind: RelocKind, target: RelocTarget, offset: i64) {
    asm.reloc(kind, target, offset - 4);
    asm.bytes.extend_from_slice(&[0; 4]);
}

/// An opcode that holds its register in its low three bits.
#[inline]
pub fn with_register(asm: &mut Assembler, is_wide: bool, opcode: &[u8], reg: Reg) {
    let rex = (u8::from(is_wide) * REX_W) | reg.0 >> 3;
    if rex != 0 {
        asm.bytes.push(REX | rex);
    }
    asm.bytes.extend_from_slice(opcode);
    *asm.bytes.last_mut().expect("an opcode") |= reg.0 & 7;
}

/// The kind of a conditional branch is its condition code.
pub const ALWAYS: u32 = 16;

impl BranchFormat for X64Backend<'_> {
    #[inline]
    fn size(kind: u32, is_long: bool) -> u32 {
        if is_long { 5 + u32::from(kind != ALWAYS) } else { 2 }
    }

    #[inline]
    fn short_reaches(_: u32, distance: i64) -> bool {
        i8::try_from(distance - 2).is_ok()
    }

    #[inline]
    fn write(kind: u32, is_long: bool, distance: i64, out: &mut Vec<u8>) {
        let from_end = (distance - i64::from(Self::size(kind, is_long))) as i32;
        match (kind, is_long) {
            (ALWAYS, false) => return out.extend_from_slice(&[0xeb, from_end as u8]),
            (_, false) => return out.extend_from_slice(&[0x70 | kind as u8, from_end as u8]),
            (ALWAYS, true) => out.push(0xe9),
            (_, true) => out.extend_from_slice(&[0x0f, 0x80 | kind as u8]),
        }
        out.extend_from_slice(&from_end.to_le_bytes());
    }

    fn write_relocated(kind: u32, out: &mut Vec<u8>) -> (RelocKind, i64) {
        Self::write(kind, true, Self::size(kind, true).into(), out);
        (RelocKind::RELATIVE_32, -4)
    }

    fn write_padding(mut bytes: usize, out: &mut Vec<u8>) {
        const NOPS: [&[u8]; 10] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0x00],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
            &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while bytes > 0 {
            let nop = NOPS[bytes.min(NOPS.len()) - 1];
            out.extend_from_slice(nop);
            bytes -= nop.len();
        }
    }
}
