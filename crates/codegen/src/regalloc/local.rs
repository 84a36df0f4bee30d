//! The local allocator, for code that is not optimized: one walk from the last instruction to the first, without live
//! ranges.
//!
//! Walking backwards, a value takes a register at its last use and frees it at its definition. A value that must leave
//! its register in between is *evicted*: it is reloaded there, and gets a slot that its definition will fill. Registers
//! carry values only within an extended basic block, and into phis.
//!
//! Moves are made in reverse. Those between two instructions run in this order, so that none overwrites the source of
//! another: stores and copies of the first one's results, reloads, and copies into the second one's fixed operands.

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

#[derive(Default)]
pub(super) struct LocalAllocator {
    values: Vec<ValueState>,
    /// The widths of the new slots, which the body gets only if the walk succeeds.
    slot_widths: Vec<u8>,
    edge_moves: Vec<Move>,
    sequencer: Sequencer,
}

struct Walk<'a> {
    body: &'a MachineBody,
    registers: &'a Registers,
    out: &'a mut Allocation,
    values: &'a mut [ValueState],
    slot_widths: &'a mut Vec<u8>,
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
        self.slot_widths.clear();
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
            slot_widths: &mut self.slot_widths,
            holders: [Holder { value: VReg::new(0), next_use: 0 }; 64],
            occupied: RegSet::EMPTY,
            paid_for: RegSet(u64::MAX) - registers.callee_saved,
            inst: 0,
        };
        walk.hint_fixed_results();
        for block in (0..body.blocks.len() as u32).rev() {
            walk.block(block)?;
        }
        let paid_for = walk.paid_for;

        out.moves.reverse();
        for start in &mut out.move_starts {
            *start = out.moves.len() as u32 - *start;
        }
        for &width in &self.slot_widths {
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
    fn hint_fixed_results(&mut self) {
        for operand in &self.body.operands {
            if let (true, Constraint::Fixed(reg)) = (operand.is_def(), operand.constraint) {
                self.values[operand.vreg.index()].hint = Some(reg);
            }
        }
    }

    fn block(&mut self, number: u32) -> Option<()> {
        let body = self.body;
        let block = body.block(number);
        self.inst = block.insts.end - 1;
        let is_jump = body.terminator(number).traits.contains(InstTraits::JUMP);
        for edge in &body.edges[block.succs.range()] {
            self.pass_arguments(edge, is_jump);
        }
        for inst in (block.insts.start..block.insts.end).rev() {
            self.inst = inst;
            self.instruction(&body.insts[inst as usize])?;
        }
        for index in block.params.range() {
            self.out.locations[index] = self.receive_parameter(body.operands[index].vreg);
        }
        let extends_previous = matches!(body.preds_of(number), &[edge] if body.edge(edge).from + 1 == number);
        if !extends_previous || !block.params.is_empty() {
            self.evict_all(self.occupied);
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
        let data = self.body.vregs[value];
        if data.remat.is_some() {
            return super::unassigned(self.body, value);
        }
        let slot = &mut self.values[value.index()].slot;
        if slot.is_none() {
            *slot = FrameSlot::new(self.body.slots.len() + self.slot_widths.len()).into();
            self.slot_widths.push(data.width);
        }
        ValueLocation::Slot(slot.unwrap())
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
