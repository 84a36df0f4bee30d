//! Writes an instruction of the table, with a legacy, a VEX or an EVEX prefix.

use graver_codegen::{Assembler, Class, Emission, Reg, ValueLocation};

use super::opcode::{OpcodeDetails, OperandShape, VectorEncoding};
use super::plan::{FlagCondition, StepInput, VectorStep};
use super::table::VectorOpcode::{self, *};
use crate::Features;
use crate::backend::X64Backend;
use crate::encode::bytes::{self, RegField, ResolvedRm};
use crate::encode::reg;
use crate::inst::Mem;
use crate::opcodes::{self, CondCode, Immediate, Map, OpcodeFlags, Prefix};
use crate::registers::{UPPER_VECTORS, number};

/// What becomes of the lanes that a mask leaves out.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Masked {
    No,
    /// Nothing, or what the instruction itself says.
    Plain,
    Zeroed,
    /// They keep the values of an operand.
    Merged,
}

#[derive(Clone, Copy, Debug)]
pub struct VectorInst {
    opcode: VectorOpcode,
    shape: OperandShape,
    encoding: VectorEncoding,
    size: u8,
    immediate: u8,
    masked: Masked,
    condition: Option<FlagCondition>,
    rounding: Option<u8>,
    pub(super) mem: Option<Mem>,
}

/// The fields that name operands.
#[derive(Clone, Copy)]
pub(super) struct OperandFields {
    pub reg: Reg,
    pub second: Option<Reg>,
    pub rm: ResolvedRm,
    pub mask: Option<Reg>,
}

impl OperandFields {
    fn new(reg: Reg, second: Option<Reg>, rm: ResolvedRm) -> OperandFields {
        OperandFields { reg, second, rm, mask: None }
    }

    fn names_upper_register(self) -> bool {
        let is_upper = |reg| UPPER_VECTORS.contains(reg);
        is_upper(self.reg)
            || self.second.is_some_and(is_upper)
            || matches!(self.rm, ResolvedRm::Reg(rm) if is_upper(rm))
    }
}

impl VectorInst {
    pub(super) fn new(step: &VectorStep, merges: bool) -> VectorInst {
        let masked = match step.masking {
            None => Masked::No,
            Some(_) if merges => Masked::Merged,
            Some(masking) if masking.others == StepInput::Zeros => Masked::Zeroed,
            Some(_) => Masked::Plain,
        };
        let VectorStep { opcode, encoding, immediate, condition, rounding, .. } = *step;
        VectorInst {
            shape: step.shape(),
            masked,
            condition,
            rounding,
            immediate,
            ..VectorInst::plain(opcode, encoding, step.size)
        }
    }

    pub(super) fn plain(opcode: VectorOpcode, encoding: VectorEncoding, size: usize) -> VectorInst {
        let shape = opcode.shape();
        let size = size as u8;
        VectorInst {
            opcode,
            shape,
            encoding,
            size,
            immediate: 0,
            masked: Masked::No,
            condition: None,
            rounding: None,
            mem: None,
        }
    }

    /// Whether it has an EVEX prefix, or would do the same with one.
    pub fn has_evex(&self, features: Features) -> bool {
        self.encoding == VectorEncoding::Evex
            || !self.opcode.is_indexed() && self.opcode.has_evex(self.size.into(), features)
    }

    pub(super) fn write(&self, asm: &mut Assembler, fields: OperandFields) {
        if let (OperandShape::Blend(byte), VectorEncoding::Vex) = (self.shape, self.encoding) {
            return self.write_as(asm, 0x66_3a_00 | u32::from(byte), fields, Immediate::Byte(self.immediate));
        }
        let immediate =
            if self.opcode.has(OpcodeDetails::IMM) { Immediate::Byte(self.immediate) } else { Immediate::None };
        self.write_as(asm, self.opcode.info().code, fields, immediate);
    }

    /// `code` is the table's, or that of another form of the same instruction.
    fn write_as(&self, asm: &mut Assembler, code: u32, fields: OperandFields, immediate: Immediate) {
        let [_, prefix, map, byte] = code.to_be_bytes();
        let prefix = match prefix {
            0x66 => Prefix::X66,
            0xf3 => Prefix::XF3,
            0xf2 => Prefix::XF2,
            0 => Prefix::None,
            _ => unreachable!("the table has no other prefix"),
        };
        let map = match map {
            0x0f => Map::X0F,
            0x38 => Map::X0F38,
            0x3a => Map::X0F3A,
            5 => Map::Five,
            6 => Map::Six,
            0 => Map::Primary,
            _ => unreachable!("the table has no other map"),
        };
        let encoding = if fields.names_upper_register() { VectorEncoding::Evex } else { self.encoding };
        let sets_w = match encoding {
            VectorEncoding::Legacy => OpcodeDetails::W1,
            VectorEncoding::Vex => OpcodeDetails::W1 | OpcodeDetails::V1,
            VectorEncoding::Evex => OpcodeDetails::W1 | OpcodeDetails::V1 | OpcodeDetails::E1,
        };
        let mut bits = OpcodeFlags::empty();
        bits.set(OpcodeFlags::W, self.opcode.has(sets_w));
        bits.set(OpcodeFlags::LONG, self.size == 32);
        bits.set(OpcodeFlags::WORD, self.opcode == Crc32Word);
        bits.set(OpcodeFlags::BYTE_RM, matches!(self.opcode, Crc32Byte | MovzxByte));
        let opcode = opcodes::Opcode::new(prefix, map, byte).with(bits);
        let field = RegField::Reg(fields.reg);
        match encoding {
            VectorEncoding::Legacy => bytes::legacy(asm, opcode, field, fields.rm, immediate),
            VectorEncoding::Vex => bytes::vex(asm, opcode, field, fields.second, fields.rm, immediate),
            VectorEncoding::Evex => self.write_evex(asm, opcode, fields, immediate),
        }
    }

    fn write_evex(&self, asm: &mut Assembler, opcode: opcodes::Opcode, fields: OperandFields, immediate: Immediate) {
        const ESCAPE: u8 = 0x62;
        const ALWAYS_SET: u8 = 0x04;
        // `b`: the length field holds a rounding mode.
        const STATIC_ROUNDING: u8 = 0x10;

        let reg = number(fields.reg);
        // The fifth bit of a register's number: `R'` has that of `reg`, `X` that of `rm`, and `V'` that of `vvvv` or of
        // a vector of indices.
        let (upper_rm, upper_index) = match fields.rm {
            ResolvedRm::Reg(rm) => (number(rm) >> 4, 0),
            ResolvedRm::Memory { index: Some((index, _)), .. } => (0, number(index) >> 4),
            _ => (0, 0),
        };
        let inverted_upper_reg = !reg & 16;
        let inverted_upper_second = ((fields.second.map_or(0, number) >> 4 | upper_index) ^ 1) << 3;
        let inverted_rxb = !((reg >> 3 & 1) << 2 | upper_rm << 1 | fields.rm.extension_bits()) << 5;
        let w = u8::from(opcode.has(OpcodeFlags::W)) << 7;
        let inverted_vvvv = (!fields.second.map_or(0, number) & 15) << 3;
        let z = u8::from(self.masked == Masked::Zeroed) << 7;
        let length = self.rounding.map_or((self.size / 32) << 5, |mode| mode << 5 | STATIC_ROUNDING);
        let aaa = fields.mask.map_or(0, number);
        fields.rm.write_segment_prefix(&mut asm.bytes);
        asm.bytes.extend_from_slice(&[
            ESCAPE,
            inverted_rxb | inverted_upper_reg | opcode.map as u8,
            w | inverted_vvvv | ALWAYS_SET | opcode.prefix as u8,
            z | length | inverted_upper_second | aaa,
            opcode.byte,
        ]);
        bytes::operands(asm, reg, fields.rm, self.opcode.memory_size(self.size.into()).ilog2(), immediate);
    }
}

impl X64Backend<'_> {
    fn write_plain(&self, e: &mut Emission, opcode: VectorOpcode, size: usize, immediate: u8, fields: OperandFields) {
        let encoding =
            opcode.encoding(size, self.features).expect("an instruction that goes with the registers in use");
        VectorInst { immediate, ..VectorInst::plain(opcode, encoding, size) }.write(e.asm, fields);
    }

    /// Copies, spills or reloads a mask register, or `width` bytes of a vector register.
    pub fn move_vector(&self, e: &mut Emission, class: Class, width: usize, to: ResolvedRm, from: ResolvedRm) {
        let (size, [between, load, store]) = match class {
            Class::Mask if self.features.contains(Features::AVX512BW) => (16, [KmovqCopy, KmovqCopy, KmovqStore]),
            Class::Mask => (16, [KmovwCopy, KmovwCopy, KmovwStore]),
            Class::General => (16, [MovWide, MovWide, MovWide]),
            _ if width == 4 => (16, [Movaps, Movd, MovdStore]),
            _ if width == 8 => (16, [Movaps, MovqLow, MovqStore]),
            _ => (width, [Movaps, Movups, MovupsStore]),
        };
        match (to, from) {
            _ if to == from => {}
            (ResolvedRm::Reg(to), ResolvedRm::Reg(_)) => {
                self.write_plain(e, between, size, 0, OperandFields::new(to, None, from))
            }
            (ResolvedRm::Reg(to), _) => self.write_plain(e, load, size, 0, OperandFields::new(to, None, from)),
            (_, ResolvedRm::Reg(from)) => self.write_plain(e, store, size, 0, OperandFields::new(from, None, to)),
            _ => unreachable!("a copy between slots goes through a register"),
        }
    }

    /// Exchanges two mask registers, or two vector registers of `width` bytes.
    pub fn swap_vectors(&self, e: &mut Emission, class: Class, width: usize, [a, b]: [Reg; 2]) {
        let (opcode, size) = match class {
            Class::Mask => (if self.features.contains(Features::AVX512BW) { Kxorq } else { Kxorw }, 32),
            _ => (if self.features.contains(Features::AVX512F) { Pxor } else { Xorps }, width.max(16)),
        };
        for (to, from) in [(a, b), (b, a), (a, b)] {
            self.write_plain(e, opcode, size, 0, OperandFields::new(to, Some(to), ResolvedRm::Reg(from)));
        }
    }

    /// Fills a register of 32 or 64 bytes with the 4 or 8 bytes at `pattern`.
    pub fn broadcast(&self, e: &mut Emission, dst: Reg, width: usize, pattern: ResolvedRm, length: u8) {
        let opcode = if length == 4 { Vbroadcastss } else { Vbroadcastsd };
        self.write_plain(e, opcode, width, 0, OperandFields::new(dst, None, pattern));
    }

    pub fn clear_upper_register(&self, e: &mut Emission, dst: Reg) {
        self.write_plain(e, Pxor, 16, 0, OperandFields::new(dst, Some(dst), ResolvedRm::Reg(dst)));
    }

    /// Sets every bit of an upper register, or of one of 32 or 64 bytes.
    pub fn fill_vector(&self, e: &mut Emission, dst: Reg, width: usize) {
        const ALWAYS: u8 = 15;
        let (opcode, immediate) = if width == 64 || UPPER_VECTORS.contains(dst) {
            (Vpternlogd, 0xff)
        } else if self.features.contains(Features::AVX2) {
            (Pcmpeqd, 0)
        } else {
            (Cmpps, ALWAYS)
        };
        self.write_plain(e, opcode, width.max(16), immediate, OperandFields::new(dst, Some(dst), ResolvedRm::Reg(dst)));
    }

    pub fn encode_vector(&self, e: &mut Emission, mut inst: VectorInst, at: &[ValueLocation]) {
        let VectorInst { opcode, shape, encoding, size, .. } = inst;
        if opcode.is_indexed() {
            return self.encode_indexed(e, inst, at);
        }
        let rm_count = shape.rm().map_or(0, |_| inst.mem.map_or(1, Mem::registers));
        let mut rm = if shape.rm().is_some() { self.rm(e, inst.mem, at) } else { ResolvedRm::Reg(reg(at[0])) };
        let regs = &at[..at.len() - rm_count];
        let is_legacy = encoding == VectorEncoding::Legacy;
        let first = reg(regs[0]);
        let mask = (inst.masked != Masked::No).then(|| reg(regs[regs.len() - 1]));
        let start_with = |e: &mut Emission, source| {
            self.move_vector(e, opcode.result_class(), size.into(), ResolvedRm::Reg(first), source)
        };
        if inst.masked == Masked::Merged {
            start_with(e, ResolvedRm::Reg(reg(regs[regs.len() - 2])));
        }
        let (field, second) = match shape {
            OperandShape::Binary | OperandShape::Blend(_) if is_legacy => {
                let mut source = ResolvedRm::Reg(reg(regs[1]));
                if rm == ResolvedRm::Reg(first) {
                    std::mem::swap(&mut rm, &mut source);
                }
                start_with(e, source);
                (first, None)
            }
            OperandShape::Shift(digit) if is_legacy => {
                start_with(e, rm);
                rm = ResolvedRm::Reg(first);
                (Reg(digit), None)
            }
            OperandShape::Shift(digit) => (Reg(digit), Some(first)),
            OperandShape::Unary => (first, None),
            OperandShape::Binary | OperandShape::Reversed => (first, Some(reg(regs[1]))),
            OperandShape::Blend(_) => {
                inst.immediate = number(reg(regs[2])) << 4;
                (first, Some(reg(regs[1])))
            }
            OperandShape::Ternary => {
                start_with(e, ResolvedRm::Reg(reg(regs[1])));
                (first, Some(reg(regs[2])))
            }
            OperandShape::Updating => {
                start_with(e, ResolvedRm::Reg(reg(regs[1])));
                (first, None)
            }
            OperandShape::Fused => {
                // The 213 and 132 forms lie before the 231 form.
                let factor = reg(regs[1]);
                let addend = reg(regs[2]);
                let (distance, second, rm) = if first != addend && first == factor {
                    (0x20, addend, rm)
                } else if first != addend && rm == ResolvedRm::Reg(first) {
                    (0x10, factor, ResolvedRm::Reg(addend))
                } else {
                    start_with(e, ResolvedRm::Reg(addend));
                    (0, factor, rm)
                };
                return inst.write_as(
                    e.asm,
                    opcode.info().code - distance,
                    OperandFields::new(first, Some(second), rm),
                    Immediate::None,
                );
            }
            OperandShape::Test if inst.condition.is_none() => (first, None),
            OperandShape::Extract | OperandShape::Test | OperandShape::Strings => (reg(regs[1]), None),
            OperandShape::Store | OperandShape::Gather | OperandShape::Scatter => {
                (first, opcode.has(OpcodeDetails::SELECTOR).then(|| reg(regs[1])))
            }
        };
        inst.write(e.asm, OperandFields { reg: field, second, rm, mask });
        if let Some(condition) = inst.condition {
            self.read_condition(e, condition, first);
        }
    }

    fn encode_indexed(&self, e: &mut Emission, inst: VectorInst, at: &[ValueLocation]) {
        let [mask_copy, base, index, data, mask] = std::array::from_fn(|operand| reg(at[at.len() - 5 + operand]));
        let class = if inst.masked == Masked::No { Class::Vector } else { Class::Mask };
        self.move_vector(e, class, inst.size.into(), ResolvedRm::Reg(mask_copy), ResolvedRm::Reg(mask));
        let field = if inst.shape == OperandShape::Gather { reg(at[0]) } else { data };
        self.move_vector(e, Class::Vector, inst.size.into(), ResolvedRm::Reg(field), ResolvedRm::Reg(data));
        let rm = ResolvedRm::Memory {
            base: Some(base),
            index: Some((index, inst.immediate.ilog2() as u8)),
            offset: 0,
            segment: None,
        };
        let second = (class == Class::Vector).then_some(mask_copy);
        let mask = Some(mask_copy);
        inst.write(e.asm, OperandFields { reg: field, second, rm, mask });
    }

    /// Sets a register to 1 or 0.
    fn read_condition(&self, e: &mut Emission, condition: FlagCondition, dst: Reg) {
        let set = |e: &mut Emission, code: u8| {
            let opcode = opcodes::SET.plus(code & 15);
            bytes::legacy(e.asm, opcode, RegField::Digit, ResolvedRm::Reg(dst), Immediate::None);
        };
        set(e, condition as u8);
        if matches!(condition, FlagCondition::OrderedEqual | FlagCondition::UnorderedOrUnequal) {
            // Unordered operands set the zero flag too, so the answer is the opposite.
            let ordered = e.asm.new_label();
            e.asm.branch(CondCode::PARITY.inverse().0.into(), ordered);
            set(e, condition as u8 ^ 1);
            e.asm.bind(ordered);
        }
        self.write_plain(e, MovzxByte, 16, 0, OperandFields::new(dst, None, ResolvedRm::Reg(dst)));
    }
}
