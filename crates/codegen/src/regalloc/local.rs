//! The local allocator, for code that is not optimized: one walk from the last instruction to the first, without live
//! ranges.
//!
//! Walking backwards, a value takes a register at its last use and frees it at its definition. A value that must leave
//! its register in between is *evicted*: it is reloaded there, and gets a slot that its definition will fill. Registers
//! carry values only within an extended basic block, and into phis.
//!
//! Moves are made in reverse. Those between two instructions run in this order, so that none overwrites the source of
//! another: stores and copies of the first one's results, reloads, and copies into the second one's fixed operands.
//!
//! No value is live in the code before its definition, so its slot is *vacant* there, and another may take it. That one
//! must not be live in the code after its last reload, as it is in a loop that starts after its definition.

use std::collections::{BinaryHeap, VecDeque};

use graver_ir::analysis::refill;
use graver_ir::{EntityRef, PackedOption};

use super::sequencer::{Scratch, Sequencer};
use super::{Allocation, Move, spill_slots};
use crate::{
    Class, Constraint, FrameSlot, InstTraits, MachineBody, MachineEdge, MachineInst, MachineOperand, OperandRole, Reg,
    RegSet, Registers, Remat, Tie, VReg, ValueLocation,
};

#[derive(Clone, Copy, Default)]
struct ValueState {
    /// Where the code after the walk's position expects it.
    reg: Option<Reg>,
    /// Where it arrives, if that is fixed.
    hint: Option<Reg>,
    slot: PackedOption<FrameSlot>,
    defining_block: u32,
}

#[derive(Clone, Copy)]
struct Holder {
    value: VReg,
    /// The next instruction that reads it.
    next_use: u32,
}

/// The registers that one instruction decides.
#[derive(Clone, Copy, Default)]
struct Demands {
    fixed_defs: RegSet,
    fixed_uses: RegSet,
    /// Where later code expects its results.
    wanted: RegSet,
    has_late_use: bool,
}

#[derive(Clone, Copy)]
struct VacantSlot {
    slot: FrameSlot,
    /// The instruction from which on it is in use.
    until: u32,
}

#[derive(Default)]
struct Slots {
    /// Of the new slots, which the body gets only if the walk succeeds.
    widths: Vec<u8>,
    /// By size class, in the order in which the walk has vacated them.
    vacant: [VecDeque<VacantSlot>; spill_slots::SIZE_CLASSES],
}

#[derive(Default)]
pub(super) struct LocalAllocator {
    values: Vec<ValueState>,
    slots: Slots,
    loop_headers: BinaryHeap<u32>,
    edge_moves: Vec<Move>,
    sequencer: Sequencer,
}

struct Walk<'a> {
    body: &'a MachineBody,
    registers: &'a Registers,
    out: &'a mut Allocation,
    values: &'a mut [ValueState],
    slots: &'a mut Slots,
    /// The targets of the backward edges that pass over the walk's position.
    loop_headers: &'a mut BinaryHeap<u32>,
    /// Meaningless for a register that is not `occupied`.
    holders: [Holder; 64],
    occupied: RegSet,
    /// The caller-saved registers, and those that are saved already.
    paid_for: RegSet,
    inst: u32,
}

impl LocalAllocator {
    /// Gives up, and leaves `body` as it was, if its greedy choices leave an operand without a register.
    pub fn run(&mut self, body: &mut MachineBody, registers: &Registers, out: &mut Allocation) -> Option<()> {
        refill(&mut self.values, body.vregs.len(), ValueState::default());
        self.slots.widths.clear();
        self.slots.vacant.iter_mut().for_each(VecDeque::clear);
        self.loop_headers.clear();
        refill(&mut out.locations, body.operands.len(), ValueLocation::Remat(VReg::new(0)));
        refill(&mut out.move_starts, body.insts.len(), 0);
        out.moves.clear();
        out.busy_at_checks.clear();
        out.inst_count = body.insts.len() as u32;
        let mut walk = Walk {
            body,
            registers,
            out,
            values: &mut self.values,
            slots: &mut self.slots,
            loop_headers: &mut self.loop_headers,
            holders: [Holder { value: VReg::new(0), next_use: 0 }; 64],
            occupied: RegSet::EMPTY,
            paid_for: RegSet(u64::MAX) - registers.callee_saved,
            inst: 0,
        };
        walk.note_definitions();
        for block in (0..body.blocks.len() as u32).rev() {
            walk.block(block)?;
        }
        let paid_for = walk.paid_for;

        out.moves.reverse();
        for start in &mut out.move_starts {
            *start = out.moves.len() as u32 - *start;
        }
        for &width in &self.slots.widths {
            body.slots.push(spill_slots::of_width(width));
        }
        self.resolve_edges(body, registers, paid_for, out);
        out.saved = (paid_for & registers.callee_saved) | self.sequencer.newly_saved;
        Some(())
    }

    /// Copies the arguments of each edge to its parameters.
    fn resolve_edges(&mut self, body: &mut MachineBody, registers: &Registers, paid_for: RegSet, out: &mut Allocation) {
        let mut slots = std::mem::take(&mut body.slots);
        self.sequencer.begin_function();
        for edge in &body.edges {
            out.move_starts.push(out.moves.len() as u32);
            if edge.args.is_empty() {
                continue;
            }
            let busy = self.list_edge_moves(body, edge, &out.locations);
            let scratch = Scratch { body, registers, paid_for, free: paid_for - busy - registers.extended };
            self.sequencer.run(scratch, self.edge_moves.iter().copied(), &mut slots, &mut out.moves);
        }
        out.move_starts.push(out.moves.len() as u32);
        body.slots = slots;
    }

    /// Returns the registers that hold something on the edge.
    fn list_edge_moves(&mut self, body: &MachineBody, edge: &MachineEdge, locations: &[ValueLocation]) -> RegSet {
        let target = body.block(edge.to);
        let first = &body.insts[target.insts.start as usize];
        let arrivals = if first.traits.contains(InstTraits::ARRIVAL) { first.operands.range() } else { 0..0 };
        self.edge_moves.clear();
        for (arg, param) in edge.args.range().zip(target.params.range()) {
            let source = body.vregs[body.operands[arg].vreg];
            let width = source.width.min(body.vregs[body.operands[param].vreg].width);
            if locations[arg] != locations[param] && source.remat != Some(Remat::Undefined) {
                self.edge_moves.push(Move { from: locations[arg], to: locations[param], class: source.class, width });
            }
        }
        let operands = edge.args.range().chain(target.params.range()).chain(arrivals);
        operands.filter_map(|index| locations[index].as_reg()).collect()
    }
}

impl Walk<'_> {
    fn note_definitions(&mut self) {
        let body = self.body;
        for (number, block) in (0..).zip(&body.blocks) {
            for param in &body.operands[block.params.range()] {
                self.values[param.vreg.index()].defining_block = number;
            }
            for inst in &body.insts[block.insts.range()] {
                for result in body.operands[inst.operands.range()].iter().take_while(|operand| operand.is_def()) {
                    let state = &mut self.values[result.vreg.index()];
                    state.defining_block = number;
                    if let Constraint::Fixed(reg) = result.constraint {
                        state.hint = Some(reg);
                    }
                }
            }
        }
    }

    fn block(&mut self, number: u32) -> Option<()> {
        let body = self.body;
        let block = body.block(number);
        self.inst = block.insts.end - 1;
        let is_jump = body.terminator(number).traits.contains(InstTraits::JUMP);
        let edges = &body.edges[block.succs.range()];
        for edge in edges.iter().filter(|edge| edge.to <= number) {
            self.loop_headers.push(edge.to);
        }
        for edge in edges {
            self.pass_arguments(edge, is_jump);
        }
        for inst in (block.insts.start..block.insts.end).rev() {
            self.inst = inst;
            self.instruction(&body.insts[inst as usize])?;
        }
        for index in block.params.range() {
            let value = body.operands[index].vreg;
            self.out.locations[index] = self.receive_parameter(value);
            self.vacate_slot(value);
        }
        let extends_previous = matches!(body.preds_of(number), &[edge] if body.edge(edge).from + 1 == number);
        if !extends_previous || !block.params.is_empty() {
            self.evict_all(self.occupied);
        }
        while self.loop_headers.peek() == Some(&number) {
            self.loop_headers.pop();
        }
        if number == 0 {
            self.out.move_starts[0] = self.out.moves.len() as u32;
        }
        Some(())
    }

    /// Only a jump passes arguments in registers: no reload can follow any other terminator that needed one of them.
    fn pass_arguments(&mut self, edge: &MachineEdge, is_jump: bool) {
        for (arg, param) in edge.args.range().zip(self.body.block(edge.to).params.range()) {
            let value = self.body.operands[arg].vreg;
            if is_jump && self.state(value).reg.is_none() && self.body.vregs[value].remat.is_none() {
                let free = (self.allowed(value) & self.paid_for) - self.occupied;
                let destination = self.out.locations[param].as_reg().filter(|&reg| free.contains(reg));
                if let Some(reg) = destination.or(free.first()) {
                    self.hold(value, reg);
                }
            }
            self.out.locations[arg] = if is_jump { self.present_location(value) } else { self.home(value) };
        }
    }

    fn receive_parameter(&mut self, value: VReg) -> ValueLocation {
        match self.state(value) {
            ValueState { reg: Some(reg), slot, .. } if slot.is_none() => {
                self.occupied = self.occupied - reg;
                ValueLocation::Reg(reg)
            }
            _ => self.home(value),
        }
    }

    #[inline]
    fn instruction(&mut self, inst: &MachineInst) -> Option<()> {
        let operands = &self.body.operands[inst.operands.range()];
        let mut demands = self.demands(operands);
        let reserved = demands.fixed_defs | demands.fixed_uses | inst.clobbers;
        self.paid_for |= reserved;
        // No reload may run before an arrival.
        let lost = if inst.traits.contains(InstTraits::ARRIVAL) { self.occupied } else { reserved };
        if !lost.is_empty() {
            demands.wanted = demands.wanted - self.evict_crossed_results(operands, demands);
            self.evict_all((self.occupied & lost) - demands.wanted);
        }

        let mut results = RegSet::EMPTY;
        let mut early_results = RegSet::EMPTY;
        for (index, &operand) in inst.operands.range().zip(operands).filter(|(_, operand)| operand.is_def()) {
            let location = self.define(inst, operand, reserved, demands.wanted | results)?;
            self.out.locations[index] = location;
            self.vacate_slot(operand.vreg);
            if let ValueLocation::Reg(reg) = location {
                results |= reg;
                if operand.role == OperandRole::EarlyDef {
                    early_results |= reg;
                }
            }
        }
        self.occupied = self.occupied - demands.wanted;

        let mut inputs = RegSet::EMPTY;
        for (index, &operand) in inst.operands.range().zip(operands) {
            let is_late_use = |other: &MachineOperand| other.vreg == operand.vreg && other.role == OperandRole::LateUse;
            let barred = match (operand.role, operand.constraint) {
                (OperandRole::Def | OperandRole::EarlyDef, _) | (_, Constraint::Fixed(_)) => continue,
                (OperandRole::Updated, _) => return None,
                _ if demands.has_late_use && operands.iter().any(is_late_use) => reserved | results,
                _ => demands.fixed_uses | early_results,
            };
            let tied = self.out.locations[inst.operands.start as usize].as_reg().filter(|_| operand.tie != Tie::None);
            let location = self.read(operand, tied, barred, inputs, results)?;
            self.out.locations[index] = location;
            if let ValueLocation::Reg(reg) = location {
                inputs |= reg;
            }
        }

        if let Some(start) = self.out.move_starts.get_mut(self.inst as usize + 1) {
            *start = self.out.moves.len() as u32;
        }
        if !demands.fixed_uses.is_empty() {
            for (index, &operand) in inst.operands.range().zip(operands) {
                if let (false, Constraint::Fixed(reg)) = (operand.is_def(), operand.constraint) {
                    self.out.locations[index] = ValueLocation::Reg(reg);
                    self.read_fixed(operand.vreg, reg);
                }
            }
        }
        Some(())
    }

    #[inline]
    fn demands(&self, operands: &[MachineOperand]) -> Demands {
        let mut demands = Demands::default();
        for operand in operands {
            if let Constraint::Fixed(reg) = operand.constraint {
                *if operand.is_def() { &mut demands.fixed_defs } else { &mut demands.fixed_uses } |= reg;
            }
            demands.has_late_use |= operand.role == OperandRole::LateUse;
            if operand.is_def()
                && let Some(reg) = self.state(operand.vreg).reg
            {
                demands.wanted |= reg;
            }
        }
        demands
    }

    /// A result that is wanted where another arrives goes there through memory. Returns those registers.
    fn evict_crossed_results(&mut self, operands: &[MachineOperand], demands: Demands) -> RegSet {
        let mut crossed = demands.wanted & demands.fixed_defs;
        for operand in operands.iter().filter(|operand| operand.is_def()) {
            if let Constraint::Fixed(reg) = operand.constraint
                && self.state(operand.vreg).reg == Some(reg)
            {
                crossed = crossed - reg;
            }
        }
        self.evict_all(crossed);
        crossed
    }

    /// Places a result, and takes it to wherever later code expects it.
    #[inline]
    fn define(
        &mut self,
        inst: &MachineInst,
        operand: MachineOperand,
        reserved: RegSet,
        taken: RegSet,
    ) -> Option<ValueLocation> {
        let value = operand.vreg;
        let ValueState { reg: wanted, slot, .. } = self.state(value);
        let reg = match (operand.constraint, wanted) {
            (Constraint::Fixed(reg), _) => reg,
            (Constraint::Memory, _) => return None,
            (_, Some(reg)) if !reserved.contains(reg) => reg,
            (Constraint::Any, None) if inst.traits.contains(InstTraits::MATERIALIZE) => return Some(self.home(value)),
            (Constraint::Any, None) if self.body.vregs[value].class == Class::Memory => return Some(self.home(value)),
            _ => self.find_register(self.allowed(value) - reserved - taken, RegSet::EMPTY)?,
        };
        let location = ValueLocation::Reg(reg);
        if let Some(wanted) = wanted {
            self.add_move(value, location, ValueLocation::Reg(wanted));
        }
        if let Some(slot) = slot.expand() {
            self.add_move(value, location, ValueLocation::Slot(slot));
        }
        Some(location)
    }

    /// Places an input that has no fixed register. It can't be in `barred`, and mustn't displace the other `inputs`.
    #[inline]
    fn read(
        &mut self,
        operand: MachineOperand,
        tied: Option<Reg>,
        barred: RegSet,
        inputs: RegSet,
        results: RegSet,
    ) -> Option<ValueLocation> {
        let value = operand.vreg;
        let ValueState { reg: held, hint, .. } = self.state(value);
        let remat = self.body.vregs[value].remat;
        if operand.constraint == Constraint::Memory || held.is_some_and(|reg| barred.contains(reg)) {
            return None;
        }
        if let Some(reg) = held {
            self.hold(value, reg);
            return Some(ValueLocation::Reg(reg));
        }
        let candidates = self.allowed(value) - barred - inputs;
        let free = candidates - self.occupied;
        let stays_at_home = match remat {
            Some(Remat::Pinned(_)) => true,
            Some(remat) => operand.constraint == Constraint::Any && remat.is_memory(),
            None => operand.constraint == Constraint::Any && (free & self.paid_for).is_empty(),
        };
        if stays_at_home {
            return Some(self.home(value));
        }
        let reg = match tied.filter(|&reg| free.contains(reg)).or(hint.filter(|&reg| free.contains(reg))) {
            Some(reg) => reg,
            // A tied input may want the register of the result.
            None => self.find_register(candidates, results)?,
        };
        self.hold(value, reg);
        Some(ValueLocation::Reg(reg))
    }

    fn read_fixed(&mut self, value: VReg, reg: Reg) {
        let may_float = self.body.vregs[value].remat.is_some();
        if self.state(value).reg.is_none() && !may_float && self.allowed(value).contains(reg) {
            return self.hold(value, reg);
        }
        let source = self.present_location(value);
        self.add_move(value, source, ValueLocation::Reg(reg));
    }

    /// A free one of the `candidates`, if possible outside `avoided`. Without any, it evicts the value that is needed last.
    #[inline]
    fn find_register(&mut self, candidates: RegSet, avoided: RegSet) -> Option<Reg> {
        let free = candidates - self.occupied;
        let cheap = free & self.paid_for;
        if let Some(reg) = (cheap - avoided).first().or(cheap.first()).or(free.first()) {
            self.paid_for |= reg;
            return Some(reg);
        }
        let victim = candidates.iter().max_by_key(|reg| self.holders[usize::from(reg.0)].next_use)?;
        self.evict_all(victim.into());
        Some(victim)
    }

    #[inline]
    fn evict_all(&mut self, regs: RegSet) {
        for reg in regs.iter() {
            let value = self.holders[usize::from(reg.0)].value;
            self.values[value.index()].reg = None;
            let home = self.home(value);
            self.add_move(value, home, ValueLocation::Reg(reg));
        }
        self.occupied = self.occupied - regs;
    }

    #[inline]
    fn hold(&mut self, value: VReg, reg: Reg) {
        self.values[value.index()].reg = Some(reg);
        self.holders[usize::from(reg.0)] = Holder { value, next_use: self.inst };
        self.occupied |= reg;
    }

    fn present_location(&mut self, value: VReg) -> ValueLocation {
        match self.state(value).reg {
            Some(reg) => ValueLocation::Reg(reg),
            None => self.home(value),
        }
    }

    /// Where a value can be found at any time.
    fn home(&mut self, value: VReg) -> ValueLocation {
        if self.body.vregs[value].remat.is_some() {
            return super::unassigned(self.body, value);
        }
        let slot = self.state(value).slot.expand().unwrap_or_else(|| self.find_slot(value));
        self.values[value.index()].slot = slot.into();
        ValueLocation::Slot(slot)
    }

    /// A slot for a value that is last read from memory here.
    fn find_slot(&mut self, value: VReg) -> FrameSlot {
        let width = self.body.vregs[value].width;
        let lives_on = self.loop_headers.peek().is_some_and(|&header| header > self.state(value).defining_block);
        let vacant = &mut self.slots.vacant[spill_slots::size_class(width)];
        if let Some(&VacantSlot { slot, until }) = vacant.front()
            && until > self.inst
            && !lives_on
        {
            vacant.pop_front();
            return slot;
        }
        let slot = FrameSlot::new(self.body.slots.len() + self.slots.widths.len());
        self.slots.widths.push(width);
        slot
    }

    /// The walk has reached the value's definition.
    #[inline]
    fn vacate_slot(&mut self, value: VReg) {
        if let Some(slot) = self.state(value).slot.expand()
            && !self.body.calls_setjmp
        {
            let size_class = spill_slots::size_class(self.body.vregs[value].width);
            self.slots.vacant[size_class].push_back(VacantSlot { slot, until: self.inst });
        }
    }

    #[inline]
    fn add_move(&mut self, value: VReg, from: ValueLocation, to: ValueLocation) {
        if from != to {
            let data = self.body.vregs[value];
            if data.remat != Some(Remat::Undefined) {
                self.out.moves.push(Move { from, to, class: data.class, width: data.width });
            }
        }
    }

    #[inline]
    fn state(&self, value: VReg) -> ValueState {
        self.values[value.index()]
    }

    #[inline]
    fn allowed(&self, value: VReg) -> RegSet {
        let data = &self.body.vregs[value];
        self.registers.for_width(data.class, data.width) - self.registers.extended
    }
}
