//! Loads and stores, with every addressing mode. An access that *steps* its base is pre-indexed or post-indexed.

use graver_codegen::{AddressBase, FrameSlotData, InstTraits, MachineOperand, Purpose, RegSet, Remat, Tie, VReg};
use graver_ir::{Align, Diagnostic, Op, SymbolId, TlsModel, Type, Value};

use super::atomics::is_ordered;
use super::{Lowering, SourceReg, ZERO};
use crate::backend::WaitingStep;
use crate::inst::{Inst, MemBase, RegFields};
use crate::opcodes::*;
use crate::registers::x;

/// An access takes over a step at most this many nodes before it.
const MAX_STEP_DISTANCE: usize = 4;

/// Memory at a constant distance from something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BaseOffset {
    pub base: MemBase,
    /// For [`MemBase::Reg`].
    pub reg: Option<VReg>,
    pub offset: i32,
}

impl BaseOffset {
    pub fn at(reg: VReg, offset: i32) -> BaseOffset {
        BaseOffset { base: MemBase::Reg, reg: Some(reg), offset }
    }

    pub fn fixed(base: MemBase, offset: i32) -> BaseOffset {
        BaseOffset { base, reg: None, offset }
    }

    pub fn plus(self, bytes: i32) -> BaseOffset {
        BaseOffset { offset: self.offset + bytes, ..self }
    }
}

/// The latest single store, which the next may join in a pair.
pub struct LastStore {
    /// How many instructions there were with it.
    inst_count: usize,
    access: LoadStore,
    place: BaseOffset,
    source: SourceReg,
}

impl Lowering<'_, '_> {
    /// Where a pointer points. With an `access`, that can be a symbol's page.
    pub fn place(&mut self, pointer: Value, access: Option<LoadStore>) -> BaseOffset {
        let address = self.s.address(pointer, |_| false);
        match address.base {
            AddressBase::Slot(slot) => BaseOffset::fixed(MemBase::Slot(slot), address.offset),
            AddressBase::Value(base) => BaseOffset::at(self.s.reg(base), address.offset),
            AddressBase::Symbol(symbol) => self.symbol_place(symbol, address.offset, access),
        }
    }

    fn symbol_place(&mut self, symbol: SymbolId, offset: i32, access: Option<LoadStore>) -> BaseOffset {
        let align = self.s.module.symbols[symbol].align.unwrap_or_default().at_offset(offset as u64);
        if !self.s.hoists_constants() && access.is_some_and(|access| access.scale() <= align.log2()) {
            return BaseOffset::fixed(MemBase::Symbol(symbol), offset);
        }
        let near = if access.is_some_and(|access| access.at(offset).is_some()) { offset } else { 0 };
        BaseOffset::at(self.s.make(Remat::Symbol(symbol, offset - near), Type::PTR), near)
    }

    /// Accesses one register or two. `None` is the zero register.
    pub fn access(&mut self, access: LoadStore, values: &[Option<MachineOperand>], place: BaseOffset) {
        let mut zeros = 0;
        let mut fields = RegFields::default();
        let mut count = 0;
        for (value, position) in values.iter().zip([RegFields::RD, RegFields::RA]) {
            match value {
                None => zeros |= (ZERO_FIELD as u16) << position,
                Some(_) => {
                    fields.set(count, position);
                    count += 1;
                }
            }
        }
        let BaseOffset { base, reg, offset } = place;
        let traits = if matches!(base, MemBase::Slot(_) | MemBase::Outgoing) {
            InstTraits::USES_FRAME
        } else {
            InstTraits::empty()
        };
        let inst = Inst::Access { access, zeros, values: fields, is_pair: values.len() == 2, base, offset };
        self.push(inst, traits, RegSet::EMPTY, &[]);
        for value in values {
            self.s.extend_last(value.as_slice());
        }
        self.s.extend_last(reg.map(MachineOperand::reg).as_slice());
    }

    pub fn load_at(&mut self, access: LoadStore, place: BaseOffset) -> VReg {
        let dst = self.s.temp(Type::I64);
        self.access(access, &[Some(MachineOperand::def(dst))], place);
        dst
    }

    /// A store. If the instruction before it stores just below, it becomes the second half of that.
    pub fn store_at(&mut self, access: LoadStore, source: SourceReg, place: BaseOffset) {
        let value = source.map(MachineOperand::reg);
        let bytes = 1 << access.scale();
        if let Some(last) = self.last_store.take()
            && last.inst_count == self.s.body.insts.len()
            && last.access == access
            && last.place.plus(bytes) == place
            && bytes >= 4
        {
            self.s.pop();
            self.access(access, &[last.source.map(MachineOperand::reg), value], last.place);
        } else {
            self.access(access, &[value], place);
            self.last_store = Some(LastStore { inst_count: self.s.body.insts.len(), access, place, source });
        }
    }

    /// An access through a pointer, in whichever mode fits.
    fn access_through(&mut self, access: LoadStore, value: Option<MachineOperand>, pointer: Value) {
        let f = self.f;
        let bytes = 1 << access.scale();
        let is_sum = f.op(pointer) == Op::PtrAdd && f.const_bits(f.operand(pointer, 1)).is_none();
        if !is_sum || self.s.address(pointer, |scale| scale == 1 || scale == bytes).index.is_none() {
            let place = self.place(pointer, Some(access));
            return self.access(access, &[value], place);
        }
        let [base, mut index] = f.args(pointer);
        let mut is_scaled = f.scale(pointer) > 1;
        if !is_scaled
            && let Some((inner, count)) = self.sole_shift(index, Op::Shl)
            && count == access.scale()
        {
            index = inner;
            is_scaled = true;
        }
        let (index, extension) = match self.extended(index).filter(|part| part.bits == 32) {
            Some(part) => (part.value, extend(32, part.is_signed)),
            None => (index, extend(64, false)),
        };
        let base = MachineOperand::reg(self.s.reg(base));
        let index = MachineOperand::reg(self.s.reg(index));
        let word = access.indexed(extension, is_scaled);
        match value {
            Some(value) => {
                let fields = RegFields::of(&[RegFields::RD, RegFields::RN, RegFields::RM]);
                self.plain(Inst::Word(word, fields), &[value, base, index]);
            }
            None => self.plain(Inst::Word(word | ZERO_FIELD, RegFields::of(&RegFields::SOURCES)), &[base, index]),
        }
    }

    pub fn load(&mut self, node: Value) {
        if is_ordered(self.f.mem(node)) {
            return self.ordered_load(node);
        }
        let access = LoadStore::load(self.f.ty(node));
        let dst = Some(MachineOperand::def(self.s.def(node)));
        if !self.step(node, access, dst) {
            self.access_through(access, dst, self.f.operand(node, 0));
        }
    }

    /// Does the work of a load, in another way.
    pub fn load_through(&mut self, access: LoadStore, dst: VReg, load: Value) {
        self.access_through(access, Some(MachineOperand::def(dst)), self.f.operand(load, 0));
    }

    /// A value as it is to lie in memory.
    pub fn stored(&mut self, value: Value) -> SourceReg {
        if self.f.ty(value) == Type::I1 { Some(self.widen(value, 32, false)) } else { self.source(value) }
    }

    /// The store for a value, and its register. A constant of up to eight bytes needs no vector register.
    pub fn storing(&mut self, value: Value) -> (LoadStore, SourceReg) {
        let ty = self.f.ty(value);
        let is_short_float = !ty.is_vector() && ty.is_float() && ty.bits() <= 64;
        match self.f.const_bits(value) {
            Some(bits) if is_short_float => {
                (LoadStore::store(Type::int(ty.bits())), if bits == 0 { ZERO } else { self.constant(bits) })
            }
            _ => (LoadStore::store(ty), self.stored(value)),
        }
    }

    /// Gives the slot's address.
    pub fn store_in_new_slot(&mut self, value: Value) -> VReg {
        let size = u64::from(self.f.ty(value).store_size()).next_power_of_two();
        let data = FrameSlotData { size, align: Align::new(size), purpose: Purpose::Variable };
        let slot = self.s.body.slots.push(data);
        let (access, source) = self.storing(value);
        self.store_at(access, source, BaseOffset::fixed(MemBase::Slot(slot), 0));
        self.s.make(Remat::SlotAddress(slot, 0), Type::PTR)
    }

    pub fn store(&mut self, node: Value) {
        if is_ordered(self.f.mem(node)) {
            return self.ordered_store(node);
        }
        let [pointer, value] = self.f.args(node);
        let (access, source) = self.storing(value);
        if !self.step(node, access, source.map(MachineOperand::reg)) {
            self.access_through(access, source.map(MachineOperand::reg), pointer);
        }
    }

    pub fn load_pair(&mut self, node: Value) {
        let low = MachineOperand::def(self.s.def(self.f.result(node, 0)));
        let high = MachineOperand::def(self.s.def(self.f.result(node, 1)));
        let place = self.place(self.f.operand(node, 0), None);
        self.access(LoadStore::load(self.f.ty(node)), &[Some(low), Some(high)], place);
    }

    pub fn store_pair(&mut self, node: Value) {
        let f = self.f;
        let [pointer, low, high] = self.f.args(node);
        let are_numbers = [low, high].iter().all(|&half| f.const_bits(half).is_some() && !f.ty(half).is_vector());
        let (access, first) =
            if are_numbers { self.storing(low) } else { (LoadStore::store(f.ty(low)), self.source(low)) };
        let second = if high == low {
            first
        } else if are_numbers {
            let (_, source) = self.storing(high);
            source
        } else {
            self.source(high)
        };
        let place = self.place(pointer, None);
        self.access(access, &[first, second].map(|source| source.map(MachineOperand::reg)), place);
    }

    /// The distance that a `PtrAdd` steps, if an access can do that too.
    fn as_step(&self, sum: Value) -> Option<i32> {
        let f = self.f;
        let is_plain = f.op(sum) == Op::PtrAdd && f.scale(sum) == 1 && !f.is_constant(f.operand(sum, 0));
        if !is_plain {
            return None;
        }
        let step = f.const_signed(f.operand(sum, 1))?;
        let base = f.operand(sum, 0);
        let is_near = (-256..256).contains(&step);
        // The base of a loop's step may be needed on other paths, but seldom after the step.
        let replaces_base = || !self.s.is_needed(base) || f.users(sum).take(4).any(|user| f.op(user) == Op::Phi);
        (self.s.optimize && is_near && f.op(base) != Op::Alloca && replaces_base()).then_some(step as i32)
    }

    /// Leaves a `PtrAdd` to the access just before it that is the last to use its base. Returns whether there is one.
    pub fn join_step(&mut self, sum: Value) -> bool {
        let f = self.f;
        let base = self.f.operand(sum, 0);
        let Some(step) = self.as_step(sum) else { return false };
        let last_user = self.s.earlier(sum).find(|&node| f.operands(node).contains(&base));
        let can_step = |&access: &Value| {
            let is_extended = || f.users(access).take(2).any(|user| f.op(user) == Op::SExt);
            let is_plain = match f.op(access) {
                Op::Load => !is_extended(),
                Op::Store => f.operand(access, 1) != base,
                _ => false,
            };
            is_plain && f.mem(access).is_simple() && self.own.steps.iter().all(|waiting| waiting.access != access)
        };
        let Some(access) = last_user.filter(can_step) else { return false };
        if f.op(access) == Op::Load {
            self.s.def(access);
        }
        self.own.steps.push(WaitingStep { access, sum, step });
        true
    }

    /// A step to the pointer of an access or from it, which nothing needs until after the access.
    fn earlier_step(&self, access: Value) -> Option<(Value, i32)> {
        let f = self.f;
        let pointer = self.f.operand(access, 0);
        let is_step = |&node: &Value| f.op(node) == Op::PtrAdd && (node == pointer || f.operand(node, 0) == pointer);
        let sum =
            self.s.earlier(access).take(MAX_STEP_DISTANCE).find(is_step).filter(|&sum| self.s.must_select(sum))?;
        let is_free = |node: Value| !f.operands(node).contains(&sum);
        let mut between = self.s.earlier(access).take_while(|&node| node != sum);
        let step = self.as_step(sum)?;
        (between.all(is_free) && !f.operands(access)[1..].contains(&sum)).then_some((sum, step))
    }

    /// Selects an access that also steps its pointer, before or after, if there is such a step.
    fn step(&mut self, node: Value, access: LoadStore, value: Option<MachineOperand>) -> bool {
        let f = self.f;
        let pointer = self.f.operand(node, 0);
        let (sum, step) = if let Some(index) = self.own.steps.iter().position(|waiting| waiting.access == node) {
            let WaitingStep { sum, step, .. } = self.own.steps.swap_remove(index);
            (sum, step)
        } else if let Some((sum, step)) = self.earlier_step(node) {
            self.s.absorb(sum);
            (sum, step)
        } else {
            return false;
        };
        let word = access.stepping(step, sum == pointer).expect("a short step");
        let new = MachineOperand::def(self.s.def(sum));
        let old = MachineOperand::reg(self.s.reg(f.operand(sum, 0))).tied(Tie::Strong);
        match value {
            Some(value) => {
                self.plain(Inst::Stepping(word), &[new, if value.is_def() { value } else { value.late() }, old])
            }
            None => self.plain(Inst::Stepping(word | ZERO_FIELD), &[new, old]),
        }
        true
    }

    pub fn prefetch(&mut self, node: Value) {
        let [address, is_write, locality, is_data] = self.f.args(node);
        // The parts of the operation, which takes the place of a register.
        const STREAMING: u16 = 1;
        const INSTRUCTIONS: u16 = 8;
        const FOR_STORE: u16 = 16;
        let cache = match self.f.const_bits(locality) {
            // Locality 3 is the first level of cache.
            Some(locality @ 1..=3) => (3 - locality as u16) << 1,
            _ => STREAMING,
        };
        let kind = if self.f.is_zero(is_data) {
            INSTRUCTIONS
        } else if self.f.is_zero(is_write) {
            0
        } else {
            FOR_STORE
        };
        let place = self.place(address, Some(LoadStore::PREFETCH));
        self.access(LoadStore::PREFETCH, &[], place);
        if let Some(Inst::Access { zeros, .. }) = self.insts.last_mut() {
            *zeros = kind | cache;
        }
    }

    pub fn thread_local(&mut self, node: Value) -> Result<(), Diagnostic> {
        let (symbol, offset, model) = self.s.thread_local(self.tls)?;
        let start = if offset == 0 { self.s.def(node) } else { self.s.temp(Type::PTR) };
        let inst = Inst::ThreadLocal(symbol, model);
        if model < TlsModel::InitialExec {
            if self.own.features.reserved.contains(x(1)) {
                self.s.refuse("a TLS descriptor with the target feature `+reserve-x1`");
            }
            self.push(inst, InstTraits::USES_FRAME, x(1).into(), &[MachineOperand::def(start).fixed(x(0))]);
            self.own.frame.has_hidden_calls = true;
        } else {
            self.plain(inst, &[MachineOperand::def(start)]);
        }
        if offset != 0 {
            let dst = self.s.def(node);
            self.add_constant(dst, Some(start), offset.into(), 64);
        }
        Ok(())
    }
}
