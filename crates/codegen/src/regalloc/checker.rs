//! Proves an allocation right by running it symbolically. It shares no reasoning with the allocator.
//!
//! The state is a set of facts, "this location holds this value". A move copies facts, a definition replaces them, and
//! where paths join only the facts of all paths hold. At the fixed point, each operand must find its value.

use std::collections::BTreeSet;

use super::{Allocation, Move};
use crate::{Body, Constraint, Location, Operand, Registers, Remat, Role, Traits, VReg};

#[derive(Clone, Default)]
struct Contents {
    by_location: BTreeSet<(Location, VReg)>,
    by_value: BTreeSet<(VReg, Location)>,
}

const FIRST_LOCATION: Location = Location::Reg(crate::Reg(0));

impl Contents {
    fn add(&mut self, location: Location, value: VReg) {
        self.by_location.insert((location, value));
        self.by_value.insert((value, location));
    }

    fn remove(&mut self, location: Location, value: VReg) {
        self.by_location.remove(&(location, value));
        self.by_value.remove(&(value, location));
    }

    fn values_in(&self, location: Location) -> Vec<VReg> {
        if let Location::Remat(value) = location {
            return vec![value];
        }
        let facts = self.by_location.range((location, VReg::from_u32(0))..);
        facts.take_while(|&&(at, _)| at == location).map(|&(_, value)| value).collect()
    }

    fn locations_of(&self, value: VReg) -> Vec<Location> {
        self.by_value
            .range((value, FIRST_LOCATION)..)
            .take_while(|&&(held, _)| held == value)
            .map(|&(_, location)| location)
            .collect()
    }

    fn overwrite(&mut self, location: Location) {
        for value in self.values_in(location) {
            self.remove(location, value);
        }
    }

    fn forget(&mut self, value: VReg) {
        for location in self.locations_of(value) {
            self.remove(location, value);
        }
    }

    fn copy(&mut self, body: &Body, copy: &Move) {
        let values = self.values_in(copy.from);
        self.overwrite(copy.to);
        for value in values.into_iter().filter(|&v| body.vregs[v].width <= copy.width) {
            self.add(copy.to, value);
        }
    }

    /// Returns whether a fact was lost.
    fn keep_common(&mut self, other: &Contents) -> bool {
        let lost: Vec<_> = self.by_location.difference(&other.by_location).copied().collect();
        for &(location, value) in &lost {
            self.remove(location, value);
        }
        !lost.is_empty()
    }
}

struct Checker<'a> {
    body: &'a Body,
    registers: &'a Registers,
    allocation: &'a Allocation,
}

/// Says what is wrong, if anything is.
pub(crate) fn check(body: &Body, registers: &Registers, allocation: &Allocation) -> Result<(), String> {
    let checker = Checker { body, registers, allocation };
    let mut entries: Vec<Option<Contents>> = vec![None; body.blocks.len()];
    let pinned = entries[0].insert(Contents::default());
    for (vreg, data) in &body.vregs {
        if let Some(Remat::Pinned(reg)) = data.remat {
            pinned.add(Location::Reg(reg), vreg);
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

impl Checker<'_> {
    fn run_inst(&self, facts: &mut Contents, number: u32) -> Result<(), String> {
        let inst = &self.body.insts[number as usize];
        let operands = || inst.operands.range().map(|at| (self.body.operands[at], self.allocation.locations[at]));
        for copy in self.allocation.moves_before(number) {
            if inst.traits.contains(Traits::ARRIVAL) && operands().any(|(_, location)| location == copy.to) {
                return Err(format!("{copy:?} overwrites a value that has just arrived"));
            }
            self.check_saved(copy.to)?;
            facts.copy(self.body, copy);
        }
        for (operand, location) in operands() {
            self.check_constraint(operand, location, inst.traits)?;
        }
        let read = |facts: &Contents, role: Role| {
            let lost = operands().filter(|(operand, _)| operand.role == role).find(|&(operand, location)| {
                !self.is_undefined(operand.vreg) && !facts.values_in(location).contains(&operand.vreg)
            });
            lost.map_or(Ok(()), |(operand, location)| Err(format!("{} is not in {location:?}", operand.vreg)))
        };
        let write = |facts: &mut Contents, role: Role| {
            for (operand, location) in operands().filter(|(operand, _)| operand.role == role) {
                facts.forget(operand.vreg);
                if !matches!(location, Location::Remat(_)) {
                    facts.overwrite(location);
                    facts.add(location, operand.vreg);
                }
            }
        };
        write(facts, Role::EarlyDef);
        read(facts, Role::Use)?;
        for reg in inst.clobbers.iter() {
            facts.overwrite(Location::Reg(reg));
        }
        write(facts, Role::Def);
        read(facts, Role::LateUse)?;
        read(facts, Role::Updated)?;
        // Only the copy that the stack map names is right from now on.
        write(facts, Role::Updated);
        Ok(())
    }

    fn run_edge(&self, mut facts: Contents, number: u32) -> Contents {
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
                locations = body.slots.keys().map(Location::Slot).chain([own_location]).collect();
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

    fn check_constraint(&self, operand: Operand, location: Location, traits: Traits) -> Result<(), String> {
        let data = self.body.vregs[operand.vreg];
        let is_met = match (operand.constraint, location) {
            (Constraint::Fixed(reg), _) => location == Location::Reg(reg),
            (Constraint::Memory, Location::Reg(_)) => false,
            (_, Location::Reg(reg)) if data.remat == Some(Remat::Pinned(reg)) => true,
            (_, Location::Reg(reg)) => self.registers.for_width(data.class, data.width).contains(reg),
            (Constraint::Any | Constraint::Memory, Location::Slot(slot)) => {
                self.body.slots[slot].size >= data.width.into()
            }
            (Constraint::Any | Constraint::Memory, Location::Remat(_)) => {
                data.remat.is_some_and(|remat| remat.is_memory() || traits.contains(Traits::MATERIALIZE))
            }
            (Constraint::Reg, _) => false,
        };
        if !is_met {
            return Err(format!("{location:?} doesn't suit {operand:?}"));
        }
        self.check_saved(location)
    }

    fn check_saved(&self, location: Location) -> Result<(), String> {
        match location.as_reg() {
            Some(reg) if (self.registers.callee_saved - self.allocation.saved).contains(reg) => {
                Err(format!("{reg:?} is used but not saved"))
            }
            _ => Ok(()),
        }
    }
}
