//! Replays the emitted code, and finds the range of offsets over which each location holds.

use graver_ir::SecondaryMap;
use graver_ir::debug::VariableId;

use super::flow::{Problem, State, Walker};
use super::{
    DescribedCall, DescriptionId, LocatedVariable, LocationBase, MachineBindings, MachineValue, VariableLocation,
    VariableLocations,
};
use crate::{
    Allocation, Class, Constraint, Encoder, FrameAddress, FrameSlot, InstTraits, MachineBody, Move, Remat, SlotLayout,
    VReg, ValueLocation,
};

/// The bytes of a register that its DWARF number names.
const MAX_REGISTER_BYTES: u8 = 16;

/// What holds from some offset in the code on.
#[derive(Clone, Copy)]
pub(crate) enum CodeEvent {
    /// The function's first byte, before any prologue.
    Entry,
    Block {
        number: u32,
        is_framed: bool,
    },
    /// Code on an edge out of this block.
    Edge {
        from: u32,
        is_framed: bool,
    },
    Framed,
    /// The moves before this instruction come next.
    Reached(u32),
    Moved(Move),
    /// One byte into the instruction, which for a call is where a debugger looks while the callee runs.
    Started(u32),
    Finished(u32),
    /// One byte into the instruction that takes down the frame and leaves.
    Leaving,
    /// Nothing is known until the next block.
    Lost,
}

/// From each of the raw offsets `cuts` to the end of its block, the code serves several blocks or is gone.
pub(crate) fn forget_tails(events: &mut Vec<(u32, CodeEvent)>, mut cuts: Vec<u32>) {
    cuts.sort_unstable();
    let mut cuts = cuts.into_iter().peekable();
    let mut is_lost = false;
    for (offset, event) in std::mem::take(events) {
        while let Some(cut) = cuts.next_if(|&cut| cut < offset) {
            events.extend((!is_lost).then_some((cut, CodeEvent::Lost)));
            is_lost = true;
        }
        is_lost &= !matches!(event, CodeEvent::Block { .. } | CodeEvent::Edge { .. });
        events.extend((!is_lost).then_some((offset, event)));
    }
}

struct Replay<'a, E> {
    encoder: &'a E,
    slots: &'a SlotLayout,
    problem: &'a Problem<'a>,
    walker: Walker<'a>,
    is_framed: bool,
    /// The location that each variable has now, with the description that it serves.
    current: SecondaryMap<VariableId, Option<(LocationBase, DescriptionId)>>,
    /// The last range of a variable that has a location now ends at `u32::MAX`.
    ranges: SecondaryMap<VariableId, Vec<(std::ops::Range<u32>, VariableLocation)>>,
    calls: Vec<DescribedCall>,
}

/// `events` are by rising offset.
pub(crate) fn locate_variables(
    encoder: &impl Encoder,
    body: &MachineBody,
    allocation: &Allocation,
    slots: &SlotLayout,
    bindings: &MachineBindings,
    events: &[(u32, CodeEvent)],
) -> VariableLocations {
    let problem = &Problem::new(body, allocation, bindings);
    let mut replay = Replay {
        encoder,
        slots,
        problem,
        walker: Walker::new(problem),
        is_framed: true,
        current: SecondaryMap::new(),
        ranges: SecondaryMap::new(),
        calls: Vec::new(),
    };
    for &(variable, description) in &problem.fixed_homes {
        replay.set_location(variable, replay.base_of(description).map(|base| (base, description)), 0);
    }
    if !events.is_empty() {
        // Without the flow, each block starts from nothing.
        let entries = problem.solve().unwrap_or_default();
        for group in events.chunk_by(|(a, _), (b, _)| a == b) {
            let (offset, _) = group[0];
            for &(_, event) in group {
                replay.apply(event, offset, &entries);
            }
            replay.update(offset);
        }
    }
    let located = replay.ranges.iter_mut().filter(|(_, ranges)| !ranges.is_empty());
    let variables = located
        .map(|(id, ranges)| LocatedVariable { variable: bindings.variables[id], ranges: std::mem::take(ranges) });
    VariableLocations { variables: variables.collect(), calls: replay.calls }
}

impl<E: Encoder> Replay<'_, E> {
    fn apply(&mut self, event: CodeEvent, offset: u32, entries: &[Option<State>]) {
        let entry_of = |block: u32| entries.get(block as usize).and_then(Option::as_ref);
        match event {
            CodeEvent::Entry => {
                self.enter(entry_of(0), false);
                self.walker.apply_events(0);
                if self.problem.body.insts[0].traits.contains(InstTraits::ARRIVAL) {
                    self.walker.finish(0);
                }
            }
            CodeEvent::Block { number, is_framed } => self.enter(entry_of(number), is_framed),
            CodeEvent::Edge { from, is_framed } => {
                self.enter(entry_of(from), is_framed);
                self.walker.run_block(from);
            }
            CodeEvent::Framed => self.set_framed(true),
            CodeEvent::Reached(inst) => self.walker.apply_events(inst),
            CodeEvent::Moved(copy) => self.walker.copy(&copy),
            CodeEvent::Started(inst) => self.walker.start(inst),
            CodeEvent::Finished(inst) => {
                self.describe_call(inst, offset);
                self.walker.finish(inst);
            }
            CodeEvent::Leaving => {
                self.walker.forget(|_, _| true);
                self.set_framed(false);
            }
            CodeEvent::Lost => self.enter(None, false),
        }
    }

    fn enter(&mut self, state: Option<&State>, is_framed: bool) {
        let empty = State::default();
        let state = state.unwrap_or(&empty);
        let mut changed = std::mem::take(&mut self.walker.rebound_variables);
        let were_bound = self.walker.state.bound.iter().map(|&(variable, _)| variable);
        changed.extend(were_bound.filter(|&variable| state.description_of(variable).is_none()));
        self.walker.load(state);
        self.walker.rebound_variables = changed;
        self.set_framed(is_framed);
    }

    /// Also has every variable that is bound looked at again.
    fn set_framed(&mut self, is_framed: bool) {
        self.is_framed = is_framed;
        let Walker { state, rebound_variables, .. } = &mut self.walker;
        rebound_variables.extend(state.bound.iter().map(|&(variable, _)| variable));
    }

    /// Takes in the changes that hold from `offset`.
    fn update(&mut self, offset: u32) {
        let descriptions = &self.problem.bindings.descriptions;
        let Walker { state, moved_values, rebound_variables, .. } = &mut self.walker;
        if !moved_values.is_empty() {
            let has_moved = |id: DescriptionId| matches!(descriptions[id].value, MachineValue::Register(value) if moved_values.contains(&value));
            rebound_variables
                .extend(state.bound.iter().filter(|&&(_, id)| has_moved(id)).map(|&(variable, _)| variable));
            moved_values.clear();
        }
        while let Some(variable) = self.walker.rebound_variables.pop() {
            let description = self.walker.state.description_of(variable);
            let location = description.and_then(|id| Some((self.base_of(id)?, id)));
            self.set_location(variable, location, offset);
        }
    }

    fn set_location(&mut self, variable: VariableId, location: Option<(LocationBase, DescriptionId)>, offset: u32) {
        if self.current[variable] == location {
            return;
        }
        self.current[variable] = location;
        let ranges = &mut self.ranges[variable];
        if let Some((last, _)) = ranges.last_mut() {
            last.end = last.end.min(offset);
        }
        let Some((base, id)) = location else { return };
        let description = &self.problem.bindings.descriptions[id];
        let location = VariableLocation { base, steps: description.steps.clone(), is_address: description.is_address };
        match ranges.last_mut() {
            Some((last, same)) if last.end == offset && *same == location => last.end = u32::MAX,
            _ => ranges.push((offset..u32::MAX, location)),
        }
    }

    fn base_of(&self, id: DescriptionId) -> Option<LocationBase> {
        let description = &self.problem.bindings.descriptions[id];
        let found = match description.value {
            MachineValue::Register(value) => self.held(value),
            MachineValue::Made(remat) => self.made(remat),
            MachineValue::Unread => None,
        };
        found.or_else(|| Some(LocationBase::EntryValue(self.encoder.dwarf_register(description.entry_register?))))
    }

    fn held(&self, value: VReg) -> Option<LocationBase> {
        match self.walker.state.location_of(value)? {
            ValueLocation::Reg(reg) if self.problem.body.vregs[value].width <= MAX_REGISTER_BYTES => {
                Some(LocationBase::Register(self.encoder.dwarf_register(reg)))
            }
            ValueLocation::Slot(slot) => self.slot_address(slot, 0).map(LocationBase::Contents),
            ValueLocation::Reg(_) | ValueLocation::Remat(_) => None,
        }
    }

    fn made(&self, remat: Remat) -> Option<LocationBase> {
        let argument = |offset: u32| FrameAddress { register: None, offset: offset as i32 };
        match remat {
            Remat::Bits(bits) => Some(LocationBase::Bits(bits)),
            Remat::Symbol(symbol, offset) => Some(LocationBase::Symbol(symbol, offset)),
            Remat::SlotAddress(slot, offset) => self.slot_address(slot, offset).map(LocationBase::Address),
            Remat::ArgumentAddress(offset) => Some(LocationBase::Address(argument(offset))),
            Remat::Argument(offset) => Some(LocationBase::Contents(argument(offset))),
            Remat::Pinned(reg) => Some(LocationBase::Register(self.encoder.dwarf_register(reg))),
            Remat::Undefined
            | Remat::Runtime(_)
            | Remat::LiteralAddress(_)
            | Remat::Literal(_)
            | Remat::Repeated(..) => None,
        }
    }

    fn slot_address(&self, slot: FrameSlot, offset: i32) -> Option<FrameAddress> {
        if !self.is_framed {
            return None;
        }
        let start = self.encoder.slot_address(self.slots.offset(slot));
        Some(FrameAddress { offset: start.offset.checked_add(offset)?, ..start })
    }

    /// The call has overwritten what it does, but has no results yet.
    fn describe_call(&mut self, inst: u32, return_offset: u32) {
        let Problem { body, bindings, .. } = *self.problem;
        let Ok(index) = bindings.calls.binary_search_by_key(&inst, |call| call.inst) else { return };
        let call = bindings.calls[index];
        let mut arguments = Vec::new();
        for operand in body.operands[body.insts[inst as usize].operands.range()].iter().filter(|it| !it.is_def()) {
            let data = body.vregs[operand.vreg];
            let (Constraint::Fixed(reg), Class::General) = (operand.constraint, data.class) else { continue };
            let arrival = bindings.arrivals.iter().find(|&&(value, _)| value == operand.vreg);
            let entry_value = arrival.map(|&(_, reg)| LocationBase::EntryValue(self.encoder.dwarf_register(reg)));
            let kept = data.remat.map_or_else(|| self.held(operand.vreg), |remat| self.made(remat));
            // A tail call's own arguments may lie where the function's did.
            let kept = kept.filter(|base| !call.is_tail || matches!(base, LocationBase::Bits(_)));
            arguments.extend(kept.or(entry_value).map(|base| (self.encoder.dwarf_register(reg), base)));
        }
        if call.is_tail || !arguments.is_empty() {
            self.calls.push(DescribedCall { return_offset, callee: call.callee, is_tail: call.is_tail, arguments });
        }
    }
}
