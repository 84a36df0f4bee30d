//! Operands: immediates, addresses, and loads that fold into their users.

use graver_codegen::{AddressBase, AddressMode, InstTraits, MachineOperand, OperandRole, RegSet, Remat, Tie, VReg};
use graver_ir::{EntityRef, Op, Type, Value};

use super::Lowering;
use crate::inst::{Inst, Mem, MemBase, OperandForm, SegmentRegister};
use crate::opcodes::{Immediate, Opcode};

/// An `rm` operand: the register or memory that a ModRM byte names.
#[derive(Clone, Copy)]
pub struct Rm {
    pub mem: Option<Mem>,
    /// The value, or the registers of `mem`. Any that are left over mean nothing.
    operands: [MachineOperand; 2],
}

impl From<MachineOperand> for Rm {
    #[inline]
    fn from(operand: MachineOperand) -> Rm {
        Rm { mem: None, operands: [operand; 2] }
    }
}

impl From<VReg> for Rm {
    #[inline]
    fn from(vreg: VReg) -> Rm {
        MachineOperand::any(vreg).into()
    }
}

impl Rm {
    /// Memory that needs no register.
    pub fn fixed(base: MemBase, offset: i32) -> Rm {
        Rm { mem: Some(Mem { base, shift: None, offset, segment: None }), ..VReg::new(0).into() }
    }

    pub fn at(base: VReg, offset: i32) -> Rm {
        Rm {
            mem: Some(Mem { base: MemBase::Reg, shift: None, offset, segment: None }),
            ..MachineOperand::reg(base).into()
        }
    }

    pub fn indexed(base: Option<VReg>, index: VReg, shift: u32, offset: i32) -> Rm {
        let kind = if base.is_some() { MemBase::Reg } else { MemBase::None };
        let mem = Mem { base: kind, shift: Some(shift as u8), offset, segment: None };
        Rm { mem: Some(mem), operands: [base.unwrap_or(index), index].map(MachineOperand::reg) }
    }

    /// Memory that lies this much further on.
    pub fn plus(self, offset: i32) -> Rm {
        Rm { mem: self.mem.map(|mem| Mem { offset: mem.offset + offset, ..mem }), ..self }
    }

    #[inline]
    pub fn late(self) -> Rm {
        Rm { operands: self.operands.map(|operand| MachineOperand { role: OperandRole::LateUse, ..operand }), ..self }
    }

    /// For a value, not for an address.
    #[inline]
    pub fn tied(mut self, tie: Tie) -> Rm {
        if self.mem.is_none() {
            self.operands[0].tie = tie;
        }
        self
    }

    /// For the address of a `lea`: a sum in place is shorter.
    #[inline]
    pub fn weakly_tied(mut self) -> Rm {
        self.operands[0].tie = Tie::Weak;
        self
    }

    #[inline]
    pub fn operands(&self) -> &[MachineOperand] {
        &self.operands[..self.mem.map_or(1, Mem::registers)]
    }
}

/// The size of the instructions that compute values of this type.
#[inline]
pub fn working_bits(ty: Type) -> u32 {
    ty.bits().max(32)
}

/// The size of a value in memory.
#[inline]
pub fn stored_bits(ty: Type) -> u32 {
    ty.bits().max(8)
}

impl Lowering<'_, '_, '_> {
    #[inline]
    pub fn emit(&mut self, form: OperandForm, opcode: Opcode, leading: &[MachineOperand], rm: Rm) {
        self.emit_with(form, opcode, leading, rm, Immediate::None);
    }

    #[inline]
    pub fn emit_with(
        &mut self,
        form: OperandForm,
        opcode: Opcode,
        leading: &[MachineOperand],
        rm: Rm,
        immediate: Immediate,
    ) {
        let inst = Inst::Encoded { form, opcode, immediate, mem: rm.mem };
        self.push_with_rm(inst, InstTraits::empty(), RegSet::EMPTY, leading, rm);
    }

    #[inline]
    pub fn push_with_rm(
        &mut self,
        inst: Inst,
        mut traits: InstTraits,
        clobbers: RegSet,
        leading: &[MachineOperand],
        rm: Rm,
    ) {
        if rm.mem.is_some_and(|mem| matches!(mem.base, MemBase::Slot(_) | MemBase::Outgoing)) {
            traits |= InstTraits::USES_FRAME;
        }
        self.push(inst, traits, clobbers, leading);
        self.s.extend_last(rm.operands());
    }

    /// The operand that a node's result is written to.
    #[inline]
    pub fn result(&mut self, node: Value) -> MachineOperand {
        MachineOperand::def(self.s.def(node))
    }

    #[inline]
    pub fn reg(&mut self, value: Value) -> MachineOperand {
        MachineOperand::reg(self.s.reg(value))
    }

    /// An integer that an instruction overwrites.
    #[inline]
    pub fn consumed(&mut self, value: Value) -> MachineOperand {
        MachineOperand::any(self.s.consumed(value)).tied(Tie::Strong)
    }

    /// `dst = opcode rm`, into a new register.
    pub fn compute(&mut self, opcode: Opcode, ty: Type, rm: Rm) -> VReg {
        let dst = self.s.temp(ty);
        self.emit(OperandForm::RegRm, opcode, &[MachineOperand::def(dst)], rm);
        dst
    }

    /// A constant that fits an instruction on its own type.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        let signed = self.f.const_signed(value)?;
        i32::try_from(if self.f.ty(value) == Type::I1 { -signed } else { signed }).ok()
    }

    /// A value of which an instruction reads no more than its own bytes.
    #[inline]
    pub fn rm(&mut self, value: Value) -> Rm {
        if self.s.can_fold_load(value) { self.address(self.f.operand(value, 0)) } else { self.s.any(value).into() }
    }

    /// An integer for an instruction of its working size.
    #[inline]
    pub fn working_rm(&mut self, value: Value) -> Rm {
        if self.f.ty(value).bits() >= 32 { self.rm(value) } else { self.s.any(value).into() }
    }

    /// The operands of a node that commutes, with the one that folds second.
    #[inline]
    pub fn commuted(&self, [a, b]: [Value; 2]) -> [Value; 2] {
        let is_better =
            self.f.is_constant(a) || self.f.op(a) == Op::Load && !self.s.can_fold_load(b) && self.s.can_fold_load(a);
        if is_better && !self.f.is_constant(b) { [b, a] } else { [a, b] }
    }

    /// The memory that a pointer points to.
    #[inline]
    pub fn address(&mut self, pointer: Value) -> Rm {
        let address = self.s.address(pointer, |scale| matches!(scale, 1 | 2 | 4 | 8));
        match SegmentRegister::of(self.f.ty(pointer)) {
            None => self.address_operand(address),
            Some(segment) => self.address_in_segment(address, segment),
        }
    }

    #[cold]
    fn address_in_segment(&mut self, address: AddressMode, segment: SegmentRegister) -> Rm {
        let rm = match (address.base, address.index) {
            (AddressBase::Value(base), None) if let Some(offset) = self.absolute_offset(base, address.offset) => {
                Rm::fixed(MemBase::None, offset)
            }
            (AddressBase::Symbol(symbol), None) => {
                Rm::at(self.s.make(Remat::Symbol(symbol, 0), Type::PTR), address.offset)
            }
            _ => self.address_operand(address),
        };
        Rm { mem: rm.mem.map(|mem| Mem { segment: Some(segment), ..mem }), ..rm }
    }

    /// A constant address as a displacement, with room to spare for [`Rm::plus`].
    fn absolute_offset(&self, base: Value, offset: i32) -> Option<i32> {
        let sum = (self.f.const_bits(base)? as i64).checked_add(offset.into())?;
        (sum.unsigned_abs() < 1 << 30).then_some(sum as i32)
    }

    /// An address without its segment, as `lea` computes it.
    #[inline]
    pub fn address_operand(&mut self, AddressMode { base, index, offset }: AddressMode) -> Rm {
        let (base, register) = match base {
            AddressBase::Value(value) => (MemBase::Reg, Some(self.s.reg(value))),
            AddressBase::Slot(slot) => (MemBase::Slot(slot), None),
            AddressBase::Symbol(symbol) if index.is_none() => (MemBase::Symbol(symbol), None),
            AddressBase::Symbol(symbol) => (MemBase::Reg, Some(self.s.make(Remat::Symbol(symbol, 0), Type::PTR))),
        };
        let mem = Some(Mem { base, shift: index.map(|(_, scale)| scale.ilog2() as u8), offset, segment: None });
        let index = match index {
            Some((index, _)) => self.s.reg(index),
            None => VReg::new(0),
        };
        Rm { mem, operands: [register.unwrap_or(index), index].map(MachineOperand::reg) }
    }
}
