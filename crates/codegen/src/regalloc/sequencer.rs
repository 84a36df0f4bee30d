//! Turns a parallel move into a sequence. Chains run from their ends, and a cycle is broken with a free register or a
//! spare slot.

use graver_ir::PrimaryMap;
use rustc_hash::FxHashMap;

use super::{Move, spill_slots};
use crate::{FrameSlot, FrameSlotData, MachineBody, RegSet, Registers, ValueLocation};

/// The registers that a sequence may use on its way.
#[derive(Clone, Copy)]
pub(super) struct Scratch<'a> {
    pub body: &'a MachineBody,
    pub registers: &'a Registers,
    /// Those that can be borrowed.
    pub paid_for: RegSet,
    /// Those of them that hold nothing.
    pub free: RegSet,
}

#[derive(Default)]
pub(super) struct Sequencer {
    /// The callee-saved registers that it has taken because none of their class was paid for.
    pub newly_saved: RegSet,
    moves: Vec<Move>,
    /// For each move, the move that overwrites its source.
    overwriters: Vec<Option<usize>>,
    /// For each move, how many others have yet to read its destination; `DONE` once it has run.
    readers: Vec<u32>,
    by_destination: FxHashMap<ValueLocation, usize>,
    /// Holds a value that is set aside to break a cycle.
    cycle_slot: Option<FrameSlot>,
    /// Holds a register that is borrowed for a move from memory to memory.
    scratch_slot: Option<FrameSlot>,
    /// For each class, how much of a register may be in use.
    widest: [Option<u8>; 4],
}

const DONE: u32 = u32::MAX;
/// Up to this many moves, searching them beats hashing.
pub(super) const FEW_MOVES: usize = 16;

/// A slot that is made when it is first needed, and holds any register.
fn spare_slot(slot: &mut Option<FrameSlot>, slots: &mut PrimaryMap<FrameSlot, FrameSlotData>) -> ValueLocation {
    ValueLocation::Slot(*slot.get_or_insert_with(|| slots.push(spill_slots::of_width(64))))
}

impl Sequencer {
    pub fn begin_function(&mut self) {
        self.newly_saved = RegSet::EMPTY;
        self.cycle_slot = None;
        self.scratch_slot = None;
        self.widest = Default::default();
    }

    pub fn run(
        &mut self,
        scratch: Scratch,
        parallel: impl Iterator<Item = Move>,
        slots: &mut PrimaryMap<FrameSlot, FrameSlotData>,
        out: &mut Vec<Move>,
    ) {
        self.moves.clear();
        self.moves.extend(parallel);
        let count = self.moves.len();
        self.overwriters.clear();
        if count <= FEW_MOVES {
            let overwriter = |copy: &Move| self.moves.iter().position(|other| other.to == copy.from);
            self.overwriters.extend(self.moves.iter().map(overwriter));
        } else {
            self.by_destination.clear();
            self.by_destination.extend(self.moves.iter().map(|copy| copy.to).zip(0..));
            self.overwriters.extend(self.moves.iter().map(|copy| self.by_destination.get(&copy.from).copied()));
        }
        graver_ir::analysis::refill(&mut self.readers, count, 0);
        for &index in self.overwriters.iter().flatten() {
            self.readers[index] += 1;
        }

        for index in 0..count {
            self.run_chain(scratch, Some(index), slots, out);
        }
        // Only cycles are left. Setting one source aside opens a cycle into a chain.
        for index in 0..count {
            if self.readers[index] != DONE {
                let copy = self.moves[index];
                let reg = (scratch.free & scratch.registers.of(copy.class)).first();
                let aside = reg.map_or_else(|| spare_slot(&mut self.cycle_slot, slots), ValueLocation::Reg);
                self.emit(scratch, Move { to: aside, ..copy }, slots, out);
                self.moves[index].from = aside;
                let next = self.overwriters[index].take().expect("a cycle");
                self.readers[next] -= 1;
                let free = reg.map_or(scratch.free, |reg| scratch.free - reg);
                self.run_chain(Scratch { free, ..scratch }, Some(next), slots, out);
            }
        }
    }

    fn run_chain(
        &mut self,
        scratch: Scratch,
        mut next: Option<usize>,
        slots: &mut PrimaryMap<FrameSlot, FrameSlotData>,
        out: &mut Vec<Move>,
    ) {
        while let Some(index) = next.filter(|&index| self.readers[index] == 0) {
            self.emit(scratch, self.moves[index], slots, out);
            self.readers[index] = DONE;
            next = self.overwriters[index];
            if let Some(next) = next {
                self.readers[next] -= 1;
            }
        }
    }

    fn emit(
        &mut self,
        scratch: Scratch,
        copy: Move,
        slots: &mut PrimaryMap<FrameSlot, FrameSlotData>,
        out: &mut Vec<Move>,
    ) {
        if copy.from.as_reg().or(copy.to.as_reg()).is_some() {
            return out.push(copy);
        }
        let Scratch { body, registers, paid_for, free } = scratch;
        let class = copy.class.for_copying();
        let usable = registers.of(class) & paid_for;
        let reg = (usable & free).first().or(usable.first()).or(registers.of(class).first());
        let reg = reg.expect("a class has a register");
        let through = ValueLocation::Reg(reg);
        let legs = [Move { to: through, class, ..copy }, Move { from: through, class, ..copy }];
        if !paid_for.contains(reg) {
            // No value has ever been in it.
            self.newly_saved |= reg;
            out.extend(legs);
        } else if !free.contains(reg) {
            let widths = body.vregs.values().filter(|data| data.class == class).map(|data| data.width);
            let width = *self.widest[class as usize].get_or_insert_with(|| widths.max().unwrap_or(copy.width));
            let save = Move { from: through, to: spare_slot(&mut self.scratch_slot, slots), class, width };
            out.extend([save, legs[0], legs[1], Move { from: save.to, to: through, ..save }]);
        } else {
            out.extend(legs);
        }
    }
}
