//! Proves an allocation right by running it symbolically. It shares no reasoning with the allocator.
//!
//! The state is a set of facts, "this location holds this value". A move copies facts, a definition replaces them, and
//! where paths join only the facts of all paths hold. At the fixed point, each operand must find its value.

use graver_ir::EntityRef;
use std::collections::BTreeSet;

use super::{Allocation, Move};
use crate::{Constraint, InstTraits, MachineBody, MachineOperand, OperandRole, Registers, Remat, VReg, ValueLocation};

#[derive(Clone, Default)]
struct LocationContents {
    by_location: BTreeSet<(ValueLocation, VReg)>,
    by_value: BTreeSet<(VReg, ValueLocation)>,
}

const FIRST_LOCATION: ValueLocation = ValueLocation::Reg(crate::Reg(0));

impl LocationContents {
    fn add(&mut self, location: ValueLocation, value: VReg) {
        self.by_location.insert((location, value));
        self.by_value.insert((value, location));
    }

    fn remove(&mut self, location: ValueLocation, value: VReg) {
        self.by_location.remove(&(location, value));
        self.by_value.remove(&(value, location));
    }

    fn values_in(&self, location: ValueLocation) -> Vec<VReg> {
        if let ValueLocation::Remat(value) = location {
            return vec![value];
        }
        let facts = self.by_location.range((location, VReg::from_u32(0))..);
        facts.take_while(|&&(at, _)| at == location).map(|&(_, value)| value).collect()
    }

    fn locations_of(&self, value: VReg) -> Vec<ValueLocation> {
        self.by_value
            .range((value, FIRST_LOCATION)..)
            .take_while(|&&(held, _)| held == value)
            .map(|&(_, location)| location)
            .collect()
    }

    fn overwrite(&mut self, location: ValueLocation) {
        for value in self.values_in(location) {
            self.remove(location, value);
        }
    }

    fn forget(&mut self, value: VReg) {
        for location in self.locations_of(value) {
            self.remove(location, value);
        }
    }

    fn copy(&mut self, body: &MachineBody, copy: &Move) {
        let values = self.values_in(copy.from);
        self.overwrite(copy.to);
        for value in values.into_iter().filter(|&v| body.vregs[v].width <= copy.width) {
            self.add(copy.to, value);
        }
    }

    /// Returns whether a fact was lost.
    fn keep_common(&mut self, other: &LocationContents) -> bool {
        let lost: Vec<_> = self.by_location.difference(&other.by_location).copied().collect();
        for &(location, value) in &lost {
            self.remove(location, value);
        }
        !lost.is_empty()
    }
}

struct AllocationChecker<'a> {
    body: &'a MachineBody,
    registers: &'a Registers,
    allocation: &'a Allocation,
}

/// Says what is wrong, if anything is.
pub(crate) fn check(body: &MachineBody, registers: &Registers, allocation: &Allocation) -> Result<(), String> {
    let checker = AllocationChecker { body, registers, allocation };
    let mut entries: Vec<Option<LocationContents>> = vec![None; body.blocks.len()];
    let pinned = entries[0].insert(LocationContents::default());
    for (vreg, data) in &body.vregs {
        if let Some(Remat::Pinned(reg)) = data.remat {
            pinned.add(ValueLocation::Reg(reg), vreg);
        }
    }
    let mut pending = BTreeSet::from([0]);
    // Facts only ever get fewer, so an operand that fails now would fail at the fixed point too.
    while let Some(block) = pending.pop_first() {
        let mut facts = entries[block as usize].clone().expect("a block that was reached");
        let data = body.block(block);
        for inst in data.insts.start..data.insts.end {
            checker
                .run_inst(&mut facts, inst)
                .map_err(|fault| format!("instruction {inst} of block {block}: {fault}"))?;
        }
        for edge in data.succs.start..data.succs.end {
            checker.check_edge_moves(edge).map_err(|fault| format!("edge {edge} of block {block}: {fault}"))?;
            let arriving = checker.run_edge(facts.clone(), edge);
            let to = body.edge(edge).to;
            let has_changed = match &mut entries[to as usize] {
                Some(known) => known.keep_common(&arriving),
                unreached => {
                    *unreached = Some(arriving);
                    true
                }
            };
            if has_changed {
                pending.insert(to);
            }
        }
    }
    Ok(())
}

impl AllocationChecker<'_> {
    fn run_inst(&self, facts: &mut LocationContents, number: u32) -> Result<(), String> {
        let inst = &self.body.insts[number as usize];
        let operands = || inst.operands.range().map(|at| (self.body.operands[at], self.allocation.locations[at]));
        for copy in self.allocation.moves_before(number) {
            if inst.traits.contains(InstTraits::ARRIVAL) && operands().any(|(_, location)| location == copy.to) {
                return Err(format!("{copy:?} overwrites a value that has just arrived"));
            }
            self.check_saved(copy.to)?;
            facts.copy(self.body, copy);
        }
        for (operand, location) in operands() {
            self.check_constraint(operand, location, inst.traits)?;
        }
        let read = |facts: &LocationContents, role: OperandRole| {
            let lost = operands().filter(|(operand, _)| operand.role == role).find(|&(operand, location)| {
                !self.is_undefined(operand.vreg) && !facts.values_in(location).contains(&operand.vreg)
            });
            lost.map_or(Ok(()), |(operand, location)| Err(format!("{} is not in {location:?}", operand.vreg)))
        };
        let write = |facts: &mut LocationContents, role: OperandRole| {
            for (operand, location) in operands().filter(|(operand, _)| operand.role == role) {
                facts.forget(operand.vreg);
                if !matches!(location, ValueLocation::Remat(_)) {
                    facts.overwrite(location);
                    facts.add(location, operand.vreg);
                }
            }
        };
        write(facts, OperandRole::EarlyDef);
        read(facts, OperandRole::Use)?;
        for reg in inst.clobbers.iter() {
            facts.overwrite(ValueLocation::Reg(reg));
        }
        write(facts, OperandRole::Def);
        read(facts, OperandRole::LateUse)?;
        read(facts, OperandRole::Updated)?;
        // Only the copy that the stack map names is right from now on.
        write(facts, OperandRole::Updated);
        Ok(())
    }

    /// They must write only saved registers, and keep the values that arrive in the edge's target.
    fn check_edge_moves(&self, edge: u32) -> Result<(), String> {
        let body = self.body;
        let first = &body.insts[body.block(body.edge(edge).to).insts.start as usize];
        let arrivals = if first.traits.contains(InstTraits::ARRIVAL) { first.operands.range() } else { 0..0 };
        let mut arrivals = arrivals.map(|at| (self.allocation.locations[at], body.operands[at].vreg));
        let mut facts = LocationContents::default();
        for (location, value) in arrivals.clone() {
            facts.add(location, value);
        }
        for copy in self.allocation.moves_on(edge) {
            self.check_saved(copy.to)?;
            facts.copy(body, copy);
        }
        match arrivals.find(|&(location, value)| !facts.values_in(location).contains(&value)) {
            Some((location, value)) => Err(format!("{value} is overwritten after it arrives in {location:?}")),
            None => Ok(()),
        }
    }

    fn run_edge(&self, mut facts: LocationContents, number: u32) -> LocationContents {
        let body = self.body;
        let edge = self.body.edge(number);
        for copy in self.allocation.moves_on(number) {
            facts.copy(body, copy);
        }
        let mut renamed = Vec::new();
        for (arg, param) in edge.args.range().zip(body.block(edge.to).params.range()) {
            let value = body.operands[arg].vreg;
            let own_location = self.allocation.locations[param];
            let mut locations = facts.locations_of(value);
            if self.is_undefined(value) {
                // Whatever any location holds will do. These are the ones that the phi may be read from.
                locations = body.slots.keys().map(ValueLocation::Slot).chain([own_location]).collect();
            }
            renamed.push((body.operands[param].vreg, locations));
        }
        for &(param, _) in &renamed {
            facts.forget(param);
        }
        for (param, locations) in renamed {
            for location in locations {
                facts.add(location, param);
            }
        }
        facts
    }

    fn is_undefined(&self, value: VReg) -> bool {
        self.body.vregs[value].remat == Some(Remat::Undefined)
    }

    fn check_constraint(
        &self,
        operand: MachineOperand,
        location: ValueLocation,
        traits: InstTraits,
    ) -> Result<(), String> {
        let data = self.body.vregs[operand.vreg];
        let is_met = match (operand.constraint, location) {
            (Constraint::Fixed(reg), _) => location == ValueLocation::Reg(reg),
            (Constraint::Memory, ValueLocation::Reg(_)) => false,
            (_, ValueLocation::Reg(reg)) if data.remat == Some(Remat::Pinned(reg)) => true,
            (_, ValueLocation::Reg(reg)) if self.registers.extended.contains(reg) => {
                self.registers.of(data.class).contains(reg) && !self.body.is_restricted[operand.vreg.index()]
            }
            (_, ValueLocation::Reg(reg)) => self.registers.for_width(data.class, data.width).contains(reg),
            (Constraint::Any | Constraint::Memory, ValueLocation::Slot(slot)) => {
                self.body.slots[slot].size >= data.width.into()
            }
            (Constraint::Any | Constraint::Memory, ValueLocation::Remat(_)) => {
                data.remat.is_some_and(|remat| remat.is_memory() || traits.contains(InstTraits::MATERIALIZE))
            }
            (Constraint::Reg, _) => false,
        };
        if !is_met {
            return Err(format!("{location:?} doesn't suit {operand:?}"));
        }
        self.check_saved(location)
    }

    fn check_saved(&self, location: ValueLocation) -> Result<(), String> {
        match location.as_reg() {
            Some(reg) if (self.registers.callee_saved - self.allocation.saved).contains(reg) => {
                Err(format!("{reg:?} is used but not saved"))
            }
            _ => Ok(()),
        }
    }
}
