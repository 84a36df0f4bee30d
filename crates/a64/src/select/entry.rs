//! What a function finds on entry, and its stack as the program sees it: parameters, variadic ones included, and the
//! stack and frame pointers.

use graver_codegen::{
    Area, CallLowering, FrameSlot, FrameSlotData, InstTraits, MachineOperand, Purpose, Remat, VariadicStyle,
};
use graver_ir::{Align, Op, Type, Value};
use smallvec::SmallVec;

use super::memory::BaseOffset;
use super::{Lowering, ZERO};
use crate::inst::{Inst, RegFields};
use crate::opcodes::*;
use crate::registers::{FP, SP, number};

const WORD: LoadStore = LoadStore::new(graver_codegen::Class::General, 8, true);

/// The argument registers of one file, as a `va_list` reaches them.
struct Bank {
    ty: Type,
    /// Where its registers end in the save area.
    end: i32,
    /// The fields of a `va_list` that hold the address of that end, and the distance from there to the next argument.
    top_field: i32,
    offset_field: i32,
}

const GENERAL: Bank = Bank { ty: Type::I64, end: 64, top_field: 8, offset_field: 24 };
const VECTOR: Bank = Bank { ty: Type::F128, end: 192, top_field: 16, offset_field: 28 };

/// Where a variadic `win64cc` function stores a general register: at a negative offset from its arguments on the stack.
fn home_of(register: u32) -> u32 {
    (8 * register).wrapping_sub(GENERAL.end as u32)
}

impl Lowering<'_, '_> {
    pub fn entry(&mut self) {
        let mut unnamed = SmallVec::<[_; 4]>::new();
        if let Some(area) = self.own.register_save_area {
            let named = self.conventions.get(self.f.signature.conv).incoming(&self.f.signature);
            for (bank, registers, named) in [
                (GENERAL, self.conventions.c.general_args, named.general_count),
                (VECTOR, self.conventions.c.vector_args, self.taken_vectors(named.vector_count)),
            ] {
                for index in named..8 {
                    let offset = bank.end as u32 - (8 - index) * bank.ty.store_size();
                    unnamed.push((registers[index as usize], bank.ty, (Area::Slot(area), offset)));
                }
            }
        }
        if self.own.frame.home_bytes > 0 {
            let convention = self.conventions.get(self.f.signature.conv);
            let named = convention.incoming(&self.f.signature).general_count;
            for (index, &reg) in (0..).zip(convention.general_args).skip(named as usize) {
                unnamed.push((reg, Type::I64, (Area::Incoming, home_of(index))));
            }
        }
        self.parameters(&unnamed);
    }

    /// How many vector registers hold no unnamed argument, if the named ones take so many.
    fn taken_vectors(&self, named: u32) -> u32 {
        if self.has_vector_registers() { named } else { 8 }
    }

    fn register_save_area(&mut self) -> FrameSlot {
        if let Some(area) = self.own.register_save_area {
            return area;
        }
        let data = FrameSlotData { size: VECTOR.end as u64, align: Align::new(16), purpose: Purpose::Variable };
        let area = self.s.body.slots.push(data);
        self.own.register_save_area = Some(area);
        area
    }

    pub fn start_varargs(&mut self, node: Value) {
        let named = self.conventions.get(self.f.signature.conv).incoming(&self.f.signature);
        let list = self.place(self.f.operand(node, 0), None);
        let style = self.conventions.get(self.f.signature.conv).variadic;
        if matches!(style, VariadicStyle::Contiguous | VariadicStyle::OnStack) {
            let has_homes = style == VariadicStyle::Contiguous;
            self.own.frame.home_bytes = if has_homes { GENERAL.end } else { 0 };
            let first =
                if has_homes && named.general_count < 8 { home_of(named.general_count) } else { named.stack_bytes };
            let address = self.s.make(Remat::ArgumentAddress(first), Type::PTR);
            return self.store_at(LoadStore::store(Type::PTR), Some(address), list);
        }
        let area = self.register_save_area();
        // The negative distance from the end of a bank to its first unnamed register, in 32 bits.
        let left =
            |bank: Bank, named: u32| u64::from((8u32.saturating_sub(named) * bank.ty.store_size()).wrapping_neg());
        let fields = [
            Remat::ArgumentAddress(named.stack_bytes),
            Remat::SlotAddress(area, GENERAL.end),
            Remat::SlotAddress(area, VECTOR.end),
            Remat::Bits(
                left(GENERAL, named.general_count) | left(VECTOR, self.taken_vectors(named.vector_count)) << 32,
            ),
        ];
        // All are made before the first store, so that the stores can form pairs.
        let fields = fields.map(|remat| self.s.make(remat, Type::I64));
        for (offset, field) in (0..).step_by(8).zip(fields) {
            self.store_at(LoadStore::store(Type::I64), Some(field), list.plus(offset));
        }
    }

    /// Takes the next argument from a register's place or from the stack, without a branch.
    pub fn next_vararg(&mut self, node: Value) {
        if self.conventions.c.variadic == VariadicStyle::OnStack {
            // The reader has spelled out the `va_arg` of a module for that platform.
            return self.s.refuse_node();
        }
        let ty = self.f.ty(node);
        let list = self.place(self.f.operand(node, 0), None);
        let bank = if ty.is_float() || ty.is_vector() { VECTOR } else { GENERAL };
        let offset = Some(self.load_at(LoadStore::signed_load(32, 64), list.plus(bank.offset_field)));
        let stack = Some(self.load_at(WORD, list));
        let top = Some(self.load_at(WORD, list.plus(bank.top_field)));
        let in_registers = Some(self.compute(ADD | WIDE, Type::PTR, &[top, offset]));
        let size = ty.store_size().max(8);
        let mut on_stack = stack;
        if size == 16 {
            let past = Some(self.compute(ADD_IMMEDIATE | WIDE | imm12(15), Type::PTR, &[stack]));
            let mask = crate::immediates::logical(!15, 64).expect("a run of ones");
            on_stack = Some(self.compute(with_pattern(AND) | WIDE | mask, Type::PTR, &[past]));
        }
        let next_offset = Some(self.compute(ADD_IMMEDIATE | WIDE | imm12(bank.ty.store_size()), Type::I64, &[offset]));
        let rest_of_stack = Some(self.compute(ADD_IMMEDIATE | WIDE | imm12(size), Type::I64, &[on_stack]));
        // The offset is negative while registers are left.
        self.emit(CMP, None, &[offset, ZERO]);
        let if_negative = CSEL | WIDE | Cond::MI.field();
        let address = self.compute(if_negative, Type::I64, &[in_registers, on_stack]);
        let offset = self.compute(if_negative, Type::I64, &[next_offset, offset]);
        let stack = self.compute(if_negative, Type::I64, &[stack, rest_of_stack]);
        self.store_at(LoadStore::store(Type::I32), Some(offset), list.plus(bank.offset_field));
        self.store_at(LoadStore::store(Type::PTR), Some(stack), list);
        let dst = MachineOperand::def(self.s.def(node));
        self.access(LoadStore::load(ty), &[Some(dst)], BaseOffset::at(address, 0));
    }

    pub fn move_stack(&mut self, node: Value) {
        match self.f.op(node) {
            Op::StackSave => self.define(node, ADD_IMMEDIATE | WIDE | number(SP) << RegFields::RN, &[]),
            Op::StackRestore => {
                let saved = self.reg(self.f.operand(node, 0));
                self.emit(ADD_IMMEDIATE | WIDE | number(SP), None, &[saved]);
            }
            Op::DynAlloca => {
                let shape = self.f.stack_shape(node);
                let mut bytes = self.s.reg(self.f.operand(node, 0));
                if shape.size != 1 {
                    let size = self.constant(shape.size);
                    bytes = self.compute(MADD | WIDE, Type::I64, &[Some(bytes), size, ZERO]);
                }
                let dst = self.s.def(node);
                self.plain(Inst::GrowStack(shape.align), &[MachineOperand::def(dst), MachineOperand::reg(bytes)]);
            }
            _ => return self.s.refuse_node(),
        }
        self.mark(InstTraits::USES_FRAME);
    }

    pub fn frame_address(&mut self, node: Value) {
        let mut address = self.compute(ADD_IMMEDIATE | WIDE | number(FP) << RegFields::RN, Type::PTR, &[]);
        self.mark(InstTraits::USES_FRAME);
        let Some(depth) = self.f.const_bits(self.f.operand(node, 0)) else { return self.s.refuse_node() };
        for _ in 0..depth {
            address = self.load_at(WORD, BaseOffset::at(address, 0));
        }
        if self.f.op(node) == Op::ReturnAddress {
            let signed = self.load_at(WORD, BaseOffset::at(address, 8));
            let dst = self.s.def(node);
            return self.plain(Inst::StripReturnAddress, &[MachineOperand::def(dst), MachineOperand::reg(signed)]);
        }
        self.s.rename(node, address);
    }
}
