//! The forward data flow of variables and of the locations of their values. Where paths join, only what holds on all
//! of them stays.

use std::collections::BinaryHeap;
use std::hash::{Hash, Hasher};

use graver_ir::debug::VariableId;
use graver_ir::{EntitySet, Loc, SecondaryMap};
use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;

use super::{BindingEvent, DescriptionId, MachineBindings, MachineValue};
use crate::{Allocation, InstTraits, MachineBody, Move, OperandRole, RegSet, Remat, VReg, ValueLocation};

/// The entries of states that may be looked at: for a function, and for each instruction.
const FREE_WORK: usize = 1 << 20;
const WORK_PER_INST: usize = 1024;
/// A variable in more fragments than this is left out.
const MAX_FRAGMENTS: usize = 128;

#[derive(Clone, Default)]
pub(super) struct State {
    /// Which locations hold which values.
    pub held: Vec<(ValueLocation, VReg)>,
    /// Includes the registers among those.
    occupied: RegSet,
    /// By variable.
    pub bound: Vec<(VariableId, DescriptionId)>,
}

impl State {
    /// A slot is preferred, since it is overwritten later.
    pub fn location_of(&self, value: VReg) -> Option<ValueLocation> {
        self.held.iter().filter(|&&(_, held)| held == value).map(|&(location, _)| location).max()
    }

    pub fn description_of(&self, variable: VariableId) -> Option<DescriptionId> {
        let index = self.bound.binary_search_by_key(&variable, |&(variable, _)| variable).ok()?;
        Some(self.bound[index].1)
    }

    /// Returns whether anything was lost.
    fn keep_common(&mut self, other: &State) -> bool {
        let before = self.len();
        self.held.retain(|fact| other.held.contains(fact));
        self.bound.retain(|&(variable, description)| other.description_of(variable) == Some(description));
        self.len() < before
    }

    fn len(&self) -> usize {
        self.held.len() + self.bound.len()
    }
}

/// What is the same at all points of a function.
pub(super) struct Problem<'a> {
    pub body: &'a MachineBody,
    pub allocation: &'a Allocation,
    pub bindings: &'a MachineBindings,
    /// The homes that hold throughout, and those that hold until an event.
    pub fixed_homes: Vec<(VariableId, DescriptionId)>,
    first_homes: Vec<(VariableId, DescriptionId)>,
    is_tracked: EntitySet<VReg>,
    defining_blocks: SecondaryMap<VReg, u32>,
    /// The instruction after which it no longer matters where a value is.
    last_needs: SecondaryMap<VReg, u32>,
    /// The last block in which a variable may be in scope. `None` if it is left out.
    last_blocks: SecondaryMap<VariableId, Option<u32>>,
    /// The other fragments that share some bytes with each.
    rivals: SecondaryMap<VariableId, SmallVec<[VariableId; 2]>>,
    /// Where the events of each instruction start.
    event_starts: Vec<u32>,
}

impl<'a> Problem<'a> {
    pub fn new(body: &'a MachineBody, allocation: &'a Allocation, bindings: &'a MachineBindings) -> Problem<'a> {
        let mut event_starts = Vec::with_capacity(body.insts.len() + 1);
        for (index, event) in (0..).zip(&bindings.events) {
            event_starts.resize(event.inst as usize + 1, index);
        }
        event_starts.resize(body.insts.len() + 1, bindings.events.len() as u32);
        let mut problem = Problem {
            body,
            allocation,
            bindings,
            fixed_homes: Vec::new(),
            first_homes: Vec::new(),
            is_tracked: EntitySet::new(),
            defining_blocks: SecondaryMap::new(),
            last_needs: SecondaryMap::new(),
            last_blocks: SecondaryMap::new(),
            rivals: SecondaryMap::new(),
            event_starts,
        };
        problem.find_scopes();
        problem.find_rivals();
        problem.sort_homes();
        problem.find_values();
        problem.find_last_needs();
        problem
    }

    /// The variable of an inlined call is of no use after that call's last block.
    fn find_scopes(&mut self) {
        let locations = &self.bindings.locations;
        let mut last_blocks = FxHashMap::<Loc, u32>::default();
        for (number, block) in self.body.blocks.iter().enumerate().rev() {
            for inst in &self.body.insts[block.insts.range()] {
                let mut call = locations.inlined_at(inst.loc);
                while let Some(loc) = call.filter(|loc| !last_blocks.contains_key(loc)) {
                    last_blocks.insert(loc, number as u32);
                    call = locations.inlined_at(loc);
                }
            }
        }
        let bound = self.bindings.events.iter().map(|event| event.variable);
        for variable in bound.chain(self.bindings.homes.iter().map(|&(variable, _)| variable)) {
            self.last_blocks[variable] = match locations.inlined_at(self.bindings.variables[variable].loc) {
                Some(call) => last_blocks.get(&call).copied(),
                None => Some(u32::MAX),
            };
        }
    }

    /// A debugger can't tell apart the copies of one call, so neither does this.
    fn find_rivals(&mut self) {
        let MachineBindings { variables, locations, .. } = self.bindings;
        let identity = |id: VariableId| {
            let variable = &variables[id];
            let mut hasher = FxHasher::default();
            variable.declared_at.inlined_at.hash(&mut hasher);
            for call in std::iter::successors(locations.inlined_at(variable.loc), |&call| locations.inlined_at(call)) {
                locations.position(call).hash(&mut hasher);
            }
            ((variable.entry, hasher.finish()), id)
        };
        let mut sorted: Vec<_> = variables.keys().filter(|&id| self.last_blocks[id].is_some()).map(identity).collect();
        sorted.sort_unstable();
        for group in sorted.chunk_by(|(a, _), (b, _)| a == b).filter(|group| group.len() > 1) {
            for &(_, id) in group {
                if group.len() > MAX_FRAGMENTS {
                    self.last_blocks[id] = None;
                    continue;
                }
                let others = group.iter().map(|&(_, other)| other).filter(|&other| other != id);
                self.rivals[id] = others.filter(|&other| variables[id].overlaps(&variables[other])).collect();
            }
        }
    }

    fn sort_homes(&mut self) {
        let mut has_event = EntitySet::new();
        has_event.extend(self.bindings.events.iter().map(|event| event.variable));
        let mut has_home = EntitySet::new();
        has_home.extend(self.bindings.homes.iter().map(|&(variable, _)| variable));
        for &home @ (variable, _) in &self.bindings.homes {
            let rivals = &self.rivals[variable];
            if self.last_blocks[variable].is_none() || rivals.iter().any(|&rival| has_home.contains(rival)) {
                continue;
            }
            if has_event.contains(variable) || !rivals.is_empty() {
                self.first_homes.push(home);
            } else {
                self.fixed_homes.push(home);
            }
        }
        self.first_homes.sort_by_key(|&(variable, _)| variable);
        self.first_homes.dedup_by_key(|&mut (variable, _)| variable);
    }

    /// Tracks the values of variables and of arguments, and the inputs of phis, which become their results.
    fn find_values(&mut self) {
        let body = self.body;
        for description in self.bindings.descriptions.values() {
            if let MachineValue::Register(value) = description.value {
                self.is_tracked.insert(value);
            }
        }
        for call in &self.bindings.calls {
            let operands = &body.operands[body.insts[call.inst as usize].operands.range()];
            let passed = operands.iter().filter(|operand| !operand.is_def()).map(|operand| operand.vreg);
            self.is_tracked.extend(passed.filter(|&value| body.vregs[value].remat.is_none()));
        }
        for edge in body.edges.iter().rev() {
            for (arg, param) in edge.args.range().zip(body.block(edge.to).params.range()) {
                if self.is_tracked.contains(body.operands[param].vreg) {
                    self.is_tracked.insert(body.operands[arg].vreg);
                }
            }
        }
        for (number, block) in (0..).zip(&body.blocks) {
            let operands = body.insts[block.insts.range()].iter().flat_map(|inst| inst.operands.range());
            for operand in operands.chain(block.params.range()).map(|index| body.operands[index]) {
                if operand.is_def() {
                    self.defining_blocks[operand.vreg] = number;
                }
            }
        }
    }

    /// A variable's value matters even when it is dead. Any other matters only until it is last read, or throughout if
    /// that is in a loop that starts after its definition.
    fn find_last_needs(&mut self) {
        let body = self.body;
        // The targets of the backward edges that pass over the block in hand.
        let mut loop_headers = BinaryHeap::<u32>::new();
        for number in (0..body.blocks.len() as u32).rev() {
            let block = body.block(number);
            let edges = &body.edges[block.succs.range()];
            loop_headers.extend(edges.iter().map(|edge| edge.to).filter(|&to| to <= number));
            let header = loop_headers.peek().copied().unwrap_or(0);
            let on_edges = edges.iter().map(|edge| (block.insts.end, edge.args));
            let in_block = (block.insts.start..block.insts.end).map(|inst| (inst, body.insts[inst as usize].operands));
            for (inst, operands) in on_edges.chain(in_block) {
                for value in body.operands[operands.range()].iter().map(|operand| operand.vreg) {
                    if self.is_tracked.contains(value) {
                        let need = if header > self.defining_blocks[value] { u32::MAX } else { inst };
                        self.last_needs[value] = need.max(self.last_needs[value]);
                    }
                }
            }
            while loop_headers.peek() == Some(&number) {
                loop_headers.pop();
            }
        }
        for description in self.bindings.descriptions.values() {
            if let MachineValue::Register(value) = description.value {
                self.last_needs[value] = u32::MAX;
            }
        }
    }

    pub fn events_before(&self, inst: u32) -> &'a [BindingEvent] {
        let range = self.event_starts[inst as usize] as usize..self.event_starts[inst as usize + 1] as usize;
        &self.bindings.events[range]
    }

    /// The state at the start of each block. `None` if that takes too long.
    pub fn solve(&self) -> Option<Vec<Option<State>>> {
        let body = self.body;
        let mut budget = FREE_WORK + WORK_PER_INST * body.insts.len();
        let mut entries: Vec<Option<State>> = vec![None; body.blocks.len()];
        entries[0] = Some(State { bound: self.first_homes.clone(), ..State::default() });
        let mut is_pending = vec![false; body.blocks.len()];
        is_pending[0] = true;
        let mut walker = Walker::new(self);
        let mut arriving = Walker::new(self);
        let mut number = 0;
        while number < body.blocks.len() {
            let mut next = number + 1;
            if std::mem::take(&mut is_pending[number]) {
                let block = &body.blocks[number];
                walker.load(entries[number].as_ref()?);
                walker.run_block(number as u32);
                let work = (1 + walker.state.len()) * (4 * block.succs.len() + block.insts.len() / 4 + 1);
                budget = budget.checked_sub(work)?;
                for edge in block.succs.start..block.succs.end {
                    arriving.load(&walker.state);
                    arriving.cross(edge);
                    let to = body.edge(edge).to as usize;
                    is_pending[to] |= match &mut entries[to] {
                        Some(known) => known.keep_common(&arriving.state),
                        unreached => unreached.replace(arriving.state.clone()).is_none(),
                    };
                }
            }
            // A loop's back edges are all followed before it is walked again.
            if next == body.blocks.len()
                && let Some(first) = is_pending.iter().position(|&is_pending| is_pending)
            {
                budget = budget.checked_sub(body.blocks.len())?;
                next = first;
            }
            number = next;
        }
        Some(entries)
    }
}

/// Takes a state through the code, and lists what changes.
pub(super) struct Walker<'a> {
    problem: &'a Problem<'a>,
    pub state: State,
    pub moved_values: Vec<VReg>,
    pub rebound_variables: Vec<VariableId>,
}

impl<'a> Walker<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Walker<'a> {
        Walker { problem, state: State::default(), moved_values: Vec::new(), rebound_variables: Vec::new() }
    }

    /// Forgets the changes so far.
    pub fn load(&mut self, state: &State) {
        self.state.held.clone_from(&state.held);
        self.state.bound.clone_from(&state.bound);
        self.state.occupied = state.occupied;
        self.moved_values.clear();
        self.rebound_variables.clear();
    }

    pub fn run_block(&mut self, block: u32) {
        let insts = self.problem.body.block(block).insts;
        for inst in insts.start..insts.end {
            self.apply_events(inst);
            for copy in self.problem.allocation.moves_before(inst) {
                self.copy(copy);
            }
            self.start(inst);
            self.finish(inst);
        }
    }

    pub fn apply_events(&mut self, inst: u32) {
        let problem = self.problem;
        for event in problem.events_before(inst).iter().filter(|event| problem.last_blocks[event.variable].is_some()) {
            for &rival in &problem.rivals[event.variable] {
                self.bind(rival, None);
            }
            self.bind(event.variable, event.description);
        }
    }

    fn bind(&mut self, variable: VariableId, description: Option<DescriptionId>) {
        let bound = &mut self.state.bound;
        match (bound.binary_search_by_key(&variable, |&(variable, _)| variable), description) {
            (Ok(index), Some(description)) => bound[index] = (variable, description),
            (Err(index), Some(description)) => bound.insert(index, (variable, description)),
            (Ok(index), None) => drop(bound.remove(index)),
            (Err(_), None) => return,
        }
        self.rebound_variables.push(variable);
    }

    pub fn forget(&mut self, is_lost: impl Fn(ValueLocation, VReg) -> bool) {
        let lost = self.state.held.extract_if(.., |&mut (location, value)| is_lost(location, value));
        self.moved_values.extend(lost.map(|(_, value)| value));
    }

    fn overwrite_registers(&mut self, registers: RegSet) {
        if !(self.state.occupied & registers).is_empty() {
            self.forget(|location, _| location.as_reg().is_some_and(|reg| registers.contains(reg)));
            self.state.occupied = self.state.occupied - registers;
        }
    }

    fn overwrite(&mut self, location: ValueLocation) {
        match location {
            ValueLocation::Reg(reg) => self.overwrite_registers(reg.into()),
            ValueLocation::Slot(_) => self.forget(|other, _| other == location),
            ValueLocation::Remat(_) => {}
        }
    }

    fn hold(&mut self, location: ValueLocation, value: VReg) {
        if self.problem.is_tracked.contains(value) && !matches!(location, ValueLocation::Remat(_)) {
            if let Some(reg) = location.as_reg() {
                self.state.occupied |= reg;
            }
            self.state.held.push((location, value));
            self.moved_values.push(value);
        }
    }

    pub fn copy(&mut self, copy: &Move) {
        if copy.from == copy.to {
            return;
        }
        self.overwrite(copy.to);
        if let ValueLocation::Remat(value) = copy.from {
            return self.hold(copy.to, value);
        }
        for index in 0..self.state.held.len() {
            let (location, value) = self.state.held[index];
            if location == copy.from && self.problem.body.vregs[value].width <= copy.width {
                self.hold(copy.to, value);
            }
        }
    }

    /// From its first byte on, an instruction may have overwritten all that it writes.
    pub fn start(&mut self, number: u32) {
        let Problem { body, allocation, .. } = *self.problem;
        let inst = &body.insts[number as usize];
        if inst.traits.contains(InstTraits::CALL) && body.managed.safepoint_at(number).is_some() {
            // A collector updates only the copies that it is told of.
            self.forget(|_, _| true);
        }
        self.overwrite_registers(inst.clobbers);
        for index in inst.operands.range().filter(|&index| body.operands[index].is_def()) {
            self.overwrite(allocation.locations[index]);
        }
    }

    /// A value is not held anywhere before its definition, since it isn't on the first path that leads there.
    pub fn finish(&mut self, number: u32) {
        let problem = self.problem;
        let Problem { body, allocation, .. } = *problem;
        let inst = &body.insts[number as usize];
        if inst.traits.contains(InstTraits::CALL) {
            // Arguments would pile up in slots that nothing overwrites.
            self.forget(|_, value| problem.last_needs[value] <= number);
        }
        for index in inst.operands.range() {
            let operand = body.operands[index];
            if operand.is_def() || operand.role == OperandRole::Updated {
                self.hold(allocation.locations[index], operand.vreg);
            }
        }
    }

    fn cross(&mut self, number: u32) {
        let problem = self.problem;
        let Problem { body, allocation, bindings, .. } = *problem;
        let edge = body.edge(number);
        for copy in allocation.moves_on(number) {
            self.copy(copy);
        }
        let mut passed = SmallVec::<[(ValueLocation, VReg); 16]>::new();
        for (arg, param) in edge.args.range().zip(body.block(edge.to).params.range()) {
            let argument = body.operands[arg].vreg;
            let result = body.operands[param].vreg;
            if !problem.is_tracked.contains(result) {
                continue;
            }
            if body.vregs[argument].remat == Some(Remat::Undefined) {
                passed.push((allocation.locations[param], result));
            }
            let holders = self.state.held.iter().filter(|&&(_, value)| value == argument);
            passed.extend(holders.map(|&(location, _)| (location, result)));
        }
        // What the target or a later block defines is about to be defined anew.
        let is_back_edge = edge.to <= edge.from;
        let is_renewed = |value: VReg| is_back_edge && problem.defining_blocks[value] >= edge.to;
        self.forget(|_, value| is_renewed(value) && body.vregs[value].remat.is_none());
        for (location, value) in passed {
            self.hold(location, value);
        }

        let mut bound = std::mem::take(&mut self.state.bound);
        bound.retain(|&(variable, description)| {
            let description = &bindings.descriptions[description];
            let may_be_found = match description.value {
                MachineValue::Register(value) if description.entry_register.is_none() => {
                    problem.defining_blocks[value] >= edge.to || self.state.location_of(value).is_some()
                }
                _ => true,
            };
            may_be_found && problem.last_blocks[variable] >= Some(edge.to)
        });
        self.state.bound = bound;
    }
}
