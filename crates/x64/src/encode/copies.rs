//! Copies, spills and reloads, and values made from their rematerializations.

use graver_codegen::{Class, Emission, Move, Reg, RelocTarget, Remat, ValueLocation, small_offset};
use graver_ir::{SymbolId, TlsModel};
use graver_platform::{GotUse, RelocKind, TlsPart, TlsScheme};

use super::bytes::{RegField, ResolvedRm, legacy, relative, with_register};
use super::exits::{call_directly, runtime};
use super::reg;
use crate::backend::X64Backend;
use crate::inst::{MemBase, SegmentRegister};
use crate::opcodes::{
    Alu, CALL, Immediate, LEA, LOAD, MOVAPS, MOVUPS, PCMPEQD, SHIFT, SHL, STORE, STORE_IMMEDIATE, XORPS,
};
use crate::registers::{RAX, RDI, UPPER_VECTORS};

impl X64Backend<'_> {
    pub fn encode_move(&self, e: &mut Emission, copy: Move, keeps_flags: bool) {
        let Move { from, to, class, width } = copy;
        if let ValueLocation::Remat(vreg) = from
            && let Some(remat) = e.body.vregs[vreg].remat.filter(|remat| !remat.is_memory())
        {
            return match class {
                Class::General => self.make_integer(e, reg(to), remat, keeps_flags),
                Class::Vector => self.make_vector(e, reg(to), remat, width),
                Class::Mask | Class::Memory => assert_eq!(remat, Remat::Undefined, "a constant in class {class:?}"),
            };
        }
        if width > 16 || class == Class::Mask || is_upper(from) || is_upper(to) {
            return self.move_vector(e, class, width.into(), self.place(e, to), self.place(e, from));
        }
        let vector = match width {
            _ if from.as_reg().is_some() && to.as_reg().is_some() => MOVAPS,
            4 | 8 => MOVUPS.scalar(u32::from(width) * 8),
            _ => MOVUPS,
        };
        let [load, store] =
            if class == Class::General { [LOAD.sized(64), STORE.sized(64)] } else { [vector, vector.plus(1)] };
        match to {
            ValueLocation::Reg(to) => self.put(e, load, to, self.place(e, from)),
            _ => self.put(e, store, reg(from), self.place(e, to)),
        }
    }

    fn make_vector(&self, e: &mut Emission, dst: Reg, remat: Remat, width: u8) {
        let opcode = match remat {
            Remat::Undefined => return,
            Remat::Bits(0) if UPPER_VECTORS.contains(dst) => return self.clear_upper_register(e, dst),
            Remat::Bits(0) => XORPS,
            Remat::Repeated(offset, length) => {
                let pattern = self.frame_place(e, MemBase::Literals, offset as i32);
                return self.broadcast(e, dst, width.into(), pattern, length);
            }
            Remat::Bits(u64::MAX) if width > 16 || UPPER_VECTORS.contains(dst) => {
                return self.fill_vector(e, dst, width.into());
            }
            Remat::Bits(u64::MAX) => PCMPEQD,
            _ => unreachable!("no instruction makes a vector from {remat:?}"),
        };
        self.put_all(e, opcode, RegField::Reg(dst), Some(dst), ResolvedRm::Reg(dst), Immediate::None);
    }

    fn make_integer(&self, e: &mut Emission, dst: Reg, remat: Remat, keeps_flags: bool) {
        let (base, offset) = match remat {
            Remat::Pinned(_) => unreachable!("it is always in its register"),
            Remat::Undefined => return,
            Remat::Bits(0) if !keeps_flags => return self.put(e, Alu::Xor.to_reg(), dst, ResolvedRm::Reg(dst)),
            Remat::Bits(bits) => return load_constant(e, dst, bits),
            Remat::Symbol(symbol, offset) if e.module.symbols[symbol].binds_locally() => {
                let near = small_offset(offset.into()).unwrap_or(0);
                self.put(e, LEA.sized(64), dst, self.frame_place(e, MemBase::Symbol(symbol), near));
                return self.advance(e, dst, offset - near);
            }
            Remat::Symbol(symbol, offset) => return self.load_from_table(e, dst, RelocTarget::Symbol(symbol), offset),
            Remat::Runtime(function) => return self.load_from_table(e, dst, RelocTarget::Runtime(function), 0),
            Remat::SlotAddress(slot, offset) => (MemBase::Slot(slot), offset),
            Remat::LiteralAddress(offset) => (MemBase::Literals, offset as i32),
            Remat::ArgumentAddress(offset) => (MemBase::Incoming, offset as i32),
            Remat::Repeated(..) => unreachable!("it is a vector"),
            Remat::Literal(_) | Remat::Argument(_) => unreachable!("memory is loaded, not made"),
        };
        self.put(e, LEA.sized(64), dst, self.frame_place(e, base, offset));
    }

    /// Loads an address from the global offset table.
    pub fn load_from_table(&self, e: &mut Emission, dst: Reg, target: RelocTarget, offset: i32) {
        let entry = ResolvedRm::Relative { kind: RelocKind::Got(GotUse::RelaxableWithRex), target, offset: 0 };
        self.put(e, LOAD.sized(64), dst, entry);
        self.advance(e, dst, offset);
    }

    /// Adds to an address, and keeps the flags.
    fn advance(&self, e: &mut Emission, dst: Reg, offset: i32) {
        if offset != 0 {
            self.put(e, LEA.sized(64), dst, ResolvedRm::at(dst, offset));
        }
    }

    /// Linkers recognize these exact sequences.
    pub(super) fn thread_local(&self, e: &mut Emission, symbol: SymbolId, model: TlsModel, dst: Reg) {
        const PADDED_LEA_RDI: &[u8] = &[0x66, 0x48, 0x8d, 0x3d];
        let target = RelocTarget::Symbol(symbol);
        let relocated = |part| ResolvedRm::Relative { kind: RelocKind::Tls(part), target, offset: 0 };
        let thread_pointer = ResolvedRm::in_segment(SegmentRegister::Fs, 0);
        let add = Alu::Add.to_reg().sized(64);
        match model {
            _ if self.target.platform.tls == TlsScheme::Thunks => {
                self.put(e, LOAD.sized(64), RDI, relocated(TlsPart::DescriptorSlot));
                legacy(e.asm, CALL, RegField::Digit, ResolvedRm::at(RDI, 0), Immediate::None);
            }
            _ if self.target.platform.tls == TlsScheme::Index => {
                /// Where the thread's environment block points to its array of blocks.
                const BLOCK_ARRAY: i32 = 0x58;
                let index =
                    ResolvedRm::Relative { kind: RelocKind::RELATIVE_32, target: runtime("_tls_index"), offset: 0 };
                self.put(e, LOAD.sized(32), dst, index);
                legacy(e.asm, SHIFT.digit(SHL).sized(64), RegField::Digit, ResolvedRm::Reg(dst), Immediate::Byte(3));
                self.put(e, add, dst, ResolvedRm::in_segment(SegmentRegister::Gs, BLOCK_ARRAY));
                self.put(e, LOAD.sized(64), dst, ResolvedRm::at(dst, 0));
                add_offset(e, dst, TlsPart::OffsetInBlock { bytes: 4 }, target);
            }
            TlsModel::GeneralDynamic | TlsModel::LocalDynamic if self.target.platform.tls == TlsScheme::Descriptors => {
                self.put(e, LEA.sized(64), RAX, relocated(TlsPart::Descriptor));
                e.asm.reloc(RelocKind::Tls(TlsPart::DescriptorCall), target, 0);
                legacy(e.asm, CALL, RegField::Digit, ResolvedRm::at(RAX, 0), Immediate::None);
                self.put(e, add, RAX, thread_pointer);
            }
            TlsModel::GeneralDynamic | TlsModel::LocalDynamic => {
                e.asm.bytes.extend_from_slice(PADDED_LEA_RDI);
                relative(e.asm, RelocKind::Tls(TlsPart::VariableKey), target, 0);
                // Prefixes pad either form of the call to eight bytes.
                let finder = runtime("__tls_get_addr");
                let padding: &[u8] = if e.calls_through_got(finder) { &[0x66, 0x48] } else { &[0x66, 0x66, 0x48] };
                e.asm.bytes.extend_from_slice(padding);
                call_directly(e, finder);
            }
            TlsModel::InitialExec => {
                self.put(e, LOAD.sized(64), dst, thread_pointer);
                self.put(e, add, dst, relocated(TlsPart::OffsetSlot));
            }
            TlsModel::LocalExec => {
                self.put(e, LOAD.sized(64), dst, thread_pointer);
                add_offset(e, dst, TlsPart::Offset32, target);
            }
        }
    }
}

fn add_offset(e: &mut Emission, dst: Reg, part: TlsPart, variable: RelocTarget) {
    const ADD_LONG_IMMEDIATE: &[u8] = &[0x81, 0xc0];
    with_register(e.asm, true, ADD_LONG_IMMEDIATE, dst);
    e.asm.reloc(RelocKind::Tls(part), variable, 0);
    e.asm.bytes.extend_from_slice(&[0; 4]);
}

#[inline]
fn is_upper(location: ValueLocation) -> bool {
    matches!(location, ValueLocation::Reg(reg) if UPPER_VECTORS.contains(reg))
}

/// Takes the shortest form: 32 bits extended with zeros, 32 bits extended with their sign, or all 64.
fn load_constant(e: &mut Emission, dst: Reg, bits: u64) {
    const MOV_IMMEDIATE: &[u8] = &[0xb8];
    if let Ok(unsigned) = u32::try_from(bits) {
        with_register(e.asm, false, MOV_IMMEDIATE, dst);
        e.asm.bytes.extend_from_slice(&unsigned.to_le_bytes());
    } else if let Ok(signed) = i32::try_from(bits as i64) {
        legacy(e.asm, STORE_IMMEDIATE.sized(64), RegField::Digit, ResolvedRm::Reg(dst), Immediate::Long(signed));
    } else {
        with_register(e.asm, true, MOV_IMMEDIATE, dst);
        e.asm.bytes.extend_from_slice(&bits.to_le_bytes());
    }
}
