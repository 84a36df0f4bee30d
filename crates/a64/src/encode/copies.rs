//! Copies, spills and reloads, and values made from their rematerializations. None of them changes the flags.

use graver_codegen::{Assembler, Class, Emission, Move, Reg, RelocTarget, Remat, ValueLocation, small_offset};
use graver_ir::{SymbolId, TlsModel, Type, low_mask};
use graver_platform::{GotUse, RelocKind, TlsPart};

use super::reg;
use super::words::{WordWriter, with};
use crate::backend::Current;
use crate::immediates;
use crate::inst::{MemBase, RegFields};
use crate::opcodes::*;
use crate::registers::{SCRATCH, SP, number, x};

impl Current {
    /// The register that a part of the frame is reached from, and its distance from that.
    #[inline]
    pub(super) fn locate(&self, e: &Emission, base: MemBase) -> (Reg, i32) {
        match base {
            MemBase::Slot(slot) => {
                let (reg, start) = self.frame.slots();
                (reg, start + e.slots.offset(slot) as i32)
            }
            MemBase::Outgoing => (SP, 0),
            MemBase::Incoming => self.frame.address(e.is_framed),
            MemBase::Reg | MemBase::Symbol(_) | MemBase::Literals => unreachable!("not in the frame"),
        }
    }

    /// Accesses memory whose address needs no operand.
    #[inline]
    pub fn access_fixed(&self, e: &mut Emission, access: LoadStore, value: u32, base: MemBase, offset: i32) {
        let target = match base {
            MemBase::Symbol(symbol) => RelocTarget::Symbol(symbol),
            MemBase::Literals => RelocTarget::Constants,
            _ => {
                let (reg, start) = self.locate(e, base);
                return e.asm.access(access, value, reg, start + offset);
            }
        };
        let kinds = [RelocKind::Page, RelocKind::AccessOffset { scale: access.scale() as u8 }];
        e.asm.access_by_page(access, value, SCRATCH, kinds, target, offset);
    }

    #[inline]
    pub(super) fn encode_move(&self, e: &mut Emission, Move { from, to, class, width }: Move) {
        let (base, offset) = match (from, to) {
            (ValueLocation::Reg(from), ValueLocation::Reg(to)) => return e.asm.copy(to, from),
            (ValueLocation::Reg(from), ValueLocation::Slot(slot)) => {
                let store = LoadStore::new(class, width.into(), false);
                return self.access_fixed(e, store, number(from), MemBase::Slot(slot), 0);
            }
            (ValueLocation::Slot(slot), _) => (MemBase::Slot(slot), 0),
            (ValueLocation::Remat(vreg), _) => match e.body.vregs[vreg].remat.expect("a remat") {
                Remat::Literal(offset) => (MemBase::Literals, offset),
                Remat::Argument(offset) => (MemBase::Incoming, offset),
                Remat::Bits(pattern) if class == Class::Vector => return make_vector(e.asm, reg(to), pattern, width),
                Remat::Undefined => return,
                remat if class == Class::General => return self.make(e, reg(to), remat),
                remat => unreachable!("no instruction makes a vector from {remat:?}"),
            },
            (ValueLocation::Reg(_), ValueLocation::Remat(_)) => unreachable!("a remat is never written"),
        };
        self.access_fixed(e, LoadStore::new(class, width.into(), true), number(reg(to)), base, offset as i32);
    }

    fn make(&self, e: &mut Emission, dst: Reg, remat: Remat) {
        let (base, offset) = match remat {
            Remat::Undefined => return,
            Remat::Repeated(..) => unreachable!("no vector is that long"),
            Remat::Pinned(_) => unreachable!("it is always in its register"),
            Remat::Bits(bits) => return e.asm.constant(dst, bits),
            Remat::Symbol(symbol, offset) if e.module.symbols[symbol].binds_locally() => {
                let near = small_offset(offset.into()).unwrap_or(0);
                e.asm.address_of(dst, RelocTarget::Symbol(symbol), near);
                return e.asm.add(dst, dst, offset - near);
            }
            Remat::Symbol(symbol, offset) => return load_from_table(e.asm, dst, RelocTarget::Symbol(symbol), offset),
            Remat::Runtime(function) => return load_from_table(e.asm, dst, RelocTarget::Runtime(function), 0),
            Remat::LiteralAddress(offset) => return e.asm.address_of(dst, RelocTarget::Constants, offset as i32),
            Remat::SlotAddress(slot, offset) => (MemBase::Slot(slot), offset),
            Remat::ArgumentAddress(offset) => (MemBase::Incoming, offset as i32),
            Remat::Literal(_) | Remat::Argument(_) => unreachable!("memory is loaded, not made"),
        };
        let (base, start) = self.locate(e, base);
        e.asm.add(dst, base, start + offset);
    }
}

/// Whether [`make_vector`] takes no more room than a literal and its load.
pub fn can_make_vector(pattern: u64) -> bool {
    pattern.rotate_left(32) == pattern
        || immediates::vector(pattern).is_some()
        || immediates::integer(pattern).len() <= 2
}

fn make_vector(asm: &mut Assembler, dst: Reg, pattern: u64, width: u8) {
    if let Some(word) = immediates::vector(pattern) {
        return asm.put(word, [dst]);
    }
    let lane = [16, 32].into_iter().find(|&bits| pattern.rotate_left(bits) == pattern).unwrap_or(64);
    asm.constant(SCRATCH, pattern & low_mask(lane));
    let is_scalar = lane == 8 * u32::from(width);
    asm.put(if is_scalar { to_vector(lane) } else { DUP_GENERAL | Q | (lane / 8) << 16 }, [dst, SCRATCH]);
}

/// Loads an address from the global offset table.
pub fn load_from_table(asm: &mut Assembler, dst: Reg, target: RelocTarget, offset: i32) {
    let kinds = [RelocKind::Got(GotUse::Page), RelocKind::Got(GotUse::PageOffset)];
    asm.access_by_page(LoadStore::load(Type::PTR), number(dst), dst, kinds, target, 0);
    asm.add(dst, dst, offset);
}

/// Leaves the variable's address in `x0`, and overwrites `x1`.
pub fn call_tls_thunk(asm: &mut Assembler, symbol: SymbolId) {
    let load = LoadStore::load(Type::PTR);
    let kinds = [RelocKind::Tls(TlsPart::DescriptorSlotPage), RelocKind::Tls(TlsPart::DescriptorSlotLoad)];
    asm.access_by_page(load, number(x(0)), x(0), kinds, RelocTarget::Symbol(symbol), 0);
    asm.access(load, number(x(1)), x(0), 0);
    asm.word(BLR | number(x(1)) << RegFields::RN);
}

/// Linkers recognize these exact sequences. That of a descriptor leaves its result in `x0` and overwrites `x1`.
pub fn thread_local(asm: &mut Assembler, symbol: SymbolId, model: TlsModel, thread: SystemRegister, dst: Reg) {
    let target = RelocTarget::Symbol(symbol);
    let load = LoadStore::load(Type::PTR);
    let add = ADD_IMMEDIATE | WIDE;
    match model {
        TlsModel::LocalExec => {
            asm.put(thread.read(), [dst]);
            asm.relocated(with(add | IMM12_HIGH, [dst, dst]), RelocKind::Tls(TlsPart::OffsetHigh12), target, 0);
            return asm.relocated(with(add, [dst, dst]), RelocKind::Tls(TlsPart::OffsetLow12), target, 0);
        }
        TlsModel::InitialExec => {
            let kinds = [RelocKind::Tls(TlsPart::OffsetSlotPage), RelocKind::Tls(TlsPart::OffsetSlotLoad)];
            asm.access_by_page(load, number(dst), dst, kinds, target, 0);
        }
        TlsModel::GeneralDynamic | TlsModel::LocalDynamic => {
            let kinds = [RelocKind::Tls(TlsPart::DescriptorPage), RelocKind::Tls(TlsPart::DescriptorLoad)];
            asm.access_by_page(load, number(x(1)), dst, kinds, target, 0);
            asm.relocated(with(add, [dst, dst]), RelocKind::Tls(TlsPart::DescriptorAdd), target, 0);
            asm.relocated(BLR | number(x(1)) << RegFields::RN, RelocKind::Tls(TlsPart::DescriptorCall), target, 0);
        }
    }
    asm.put(thread.read(), [SCRATCH]);
    asm.put(ADD | WIDE, [dst, dst, SCRATCH]);
}
