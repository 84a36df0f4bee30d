//! Any shuffle of two registers.
//!
//! One instruction is best. Failing that, a shuffle is taken apart in several ways, each into simpler ones, and the
//! cheapest wins. Simpler means: shorter, within rows, without zeros, of one input, or of larger lanes, in that order.
//! So the search ends, and with SSE2 alone it always succeeds.

use smallvec::SmallVec;

use super::pattern::{Pick, ShuffleMask};
use super::plan::{InstructionPlan, StepInput, by_small_lane};
use super::single::{Goal, unpacked};
use super::table::VectorOpcode::*;

pub(super) struct Shuffler<'p, 'a> {
    pub plan: &'p mut InstructionPlan<'a>,
    pub is_float: bool,
}

impl InstructionPlan<'_> {
    pub fn shuffle(&mut self, inputs: [StepInput; 2], pattern: &ShuffleMask, is_float: bool) -> Option<StepInput> {
        Shuffler { plan: self, is_float }.shuffle(inputs, pattern)
    }

    /// Whether a step has cleared every byte that `pattern` wants to be zero.
    fn has_zeros_of(&self, source: StepInput, pattern: &ShuffleMask) -> bool {
        let StepInput::Step(index) = source else { return false };
        let step = &self.steps[index as usize];
        let written = step.opcode.memory_size(step.size);
        matches!(step.opcode, Movd | Movq | MovqLow)
            && pattern.size() == 16
            && !pattern.0[..written].contains(&Pick::Zero)
    }

    /// Rearranges the integer lanes of one register. `pick` speaks of lanes of `lane` bytes.
    pub fn permute(
        &mut self,
        input: StepInput,
        size: usize,
        lane: usize,
        pick: impl Fn(usize) -> Pick,
    ) -> Option<StepInput> {
        self.shuffle([input, StepInput::Undefined], &ShuffleMask::of_lanes(size, lane, pick), false)
    }
}

impl Shuffler<'_, '_> {
    fn permute(&mut self, input: StepInput, pattern: &ShuffleMask) -> Option<StepInput> {
        self.shuffle([input, StepInput::Undefined], pattern)
    }

    fn shuffle(&mut self, mut inputs: [StepInput; 2], pattern: &ShuffleMask) -> Option<StepInput> {
        let mut pattern = pattern.map(|_, input, byte| match inputs[input] {
            StepInput::Undefined => Pick::Any,
            StepInput::Zeros => Pick::Zero,
            source => Pick::from(usize::from(source != inputs[0]), byte),
        });
        if !pattern.uses(0) {
            inputs[0] = inputs[1];
            pattern = pattern.map(|_, _, byte| Pick::from(0, byte));
        }
        let size = pattern.size();
        let goal = Goal { inputs, pattern: &pattern };
        if !pattern.uses(0) {
            return Some(if pattern.has_zeros() { StepInput::Zeros } else { StepInput::Undefined });
        }
        if pattern.is_in_place() && !pattern.uses(1) && !pattern.has_zeros() {
            return Some(inputs[0]);
        }
        if pattern.is_in_place() && !pattern.uses(1) && self.plan.has_zeros_of(inputs[0], &pattern) {
            return Some(inputs[0]);
        }
        if size > 16 {
            let [low, high] = pattern.halves();
            if high.moves().next().is_none() {
                let low = self.shuffle(inputs, &low)?;
                // A VEX prefix clears the rest of the register. The source may be in memory, at any alignment.
                return if high.has_zeros() { self.plan.op(Movups, size / 2, &[low]) } else { Some(low) };
            }
        }
        if pattern.reach() > size {
            return self.narrowing(goal);
        }
        if let Some(found) = self.single(goal) {
            return Some(found);
        }
        if !pattern.uses(1)
            && let Some(found) = self.single_with_constant(goal)
        {
            return Some(found);
        }
        let whole = if pattern.stays_in_rows() { self.in_rows(goal) } else { self.crossing(goal) };
        let with_constant = self.single_with_constant(goal);
        let best = self.plan.cheapest([whole, with_constant]);
        let is_worth_splitting = best.is_none() || !pattern.stays_in_rows() && with_constant.is_none();
        let split = if size > 16 && is_worth_splitting { self.in_halves(goal) } else { None };
        self.plan.cheapest([best, split])
    }

    /// The result is shorter than the inputs.
    fn narrowing(&mut self, goal: Goal) -> Option<StepInput> {
        let pattern = goal.pattern;
        let reach = goal.pattern.reach();
        let by_pieces = [reach / 4, reach / 2].into_iter().filter(|&piece| piece >= pattern.size()).find_map(|piece| {
            let pieces = distinct(pattern.moves().map(|(_, input, byte)| (input, byte / piece)), 2)?;
            let mut inputs = [StepInput::Undefined; 2];
            for (extracted, &(input, index)) in inputs.iter_mut().zip(&pieces) {
                *extracted = match (index, piece) {
                    (0, _) => goal.inputs[input],
                    (1, 16) => self.plan.op_imm(Vextractf128, 32, &[goal.inputs[input]], 1)?,
                    (_, 16) => self.plan.op_imm(Vextractf32x4, 64, &[goal.inputs[input]], index as u8)?,
                    _ => self.plan.op_imm(Vextractf64x4, 64, &[goal.inputs[input]], 1)?,
                };
            }
            let place = |input, byte| Pick::from(usize::from(pieces[0] != (input, byte / piece)), byte % piece);
            self.shuffle(inputs, &pattern.map(|_, input, byte| place(input, byte)))
        });
        let padded = pattern.padded(reach);
        let long = Goal { pattern: &padded, ..goal };
        let whole = self.single(long).or_else(|| self.single_with_constant(long));
        self.plan.cheapest([by_pieces, whole]).or_else(|| self.each_then_blend(goal))
    }

    fn in_halves(&mut self, goal: Goal) -> Option<StepInput> {
        let size = goal.pattern.size();
        let [low, high] = goal.pattern.halves();
        let halves = [self.shuffle(goal.inputs, &low)?, self.shuffle(goal.inputs, &high)?];
        self.plan.op_imm(if size == 32 { Vinsertf128 } else { Vinsertf64x4 }, size, &halves, 1)
    }

    /// Some bytes change rows.
    fn crossing(&mut self, goal: Goal) -> Option<StepInput> {
        let pattern = goal.pattern;
        let size = goal.pattern.size();
        if pattern.has_zeros() {
            return self.then_clear(goal);
        }
        let gathered = [16, 8].map(|lane| self.gather_then_permute(goal, lane));
        let other = if pattern.uses(1) {
            self.each_then_blend(goal)
        } else if size == 32 {
            let swapped =
                self.single(Goal { pattern: &ShuffleMask::new(size, |at| Pick::from(0, at ^ 16)), ..goal })?;
            let nearby =
                pattern.map(|at, _, byte| Pick::from(usize::from(at / 16 != byte / 16), at / 16 * 16 + byte % 16));
            self.shuffle([goal.inputs[0], swapped], &nearby)
        } else {
            None
        };
        let sorted = self.rows_then_permute(goal);
        self.plan.cheapest(gathered.into_iter().chain([other, sorted]))
    }

    /// Forms each 8 bytes of the result in the row that they all come from, and then moves them with one instruction.
    fn rows_then_permute(&mut self, goal: Goal) -> Option<StepInput> {
        let pattern = goal.pattern;
        let size = pattern.size();
        let mut first = ShuffleMask::new(size, |_| Pick::Any);
        let mut taken: SmallVec<[usize; 4]> = SmallVec::from_elem(0, size / 16);
        let mut places: SmallVec<[Pick; 8]> = SmallVec::new();
        for word in pattern.0.chunks(8) {
            let Some(&row) = distinct(word.iter().filter_map(|pick| Some(pick.byte()? / 16)), 1)?.first() else {
                places.push(Pick::Any);
                continue;
            };
            if *taken.get(row)? == 2 {
                return None;
            }
            let place = 2 * row + taken[row];
            taken[row] += 1;
            first.0[8 * place..][..8].copy_from_slice(word);
            places.push(Pick::from(0, place));
        }
        let formed = self.shuffle(goal.inputs, &first)?;
        let second = ShuffleMask::of_lanes(size, 8, |at| places[at]);
        let second = Goal { inputs: [formed, StepInput::Undefined], pattern: &second };
        self.single(second).or_else(|| self.single_with_constant(second))
    }

    /// Brings into each row the lanes of `lane` bytes that it needs, with one instruction, and then orders the bytes.
    fn gather_then_permute(&mut self, goal: Goal, lane: usize) -> Option<StepInput> {
        let pattern = goal.pattern;
        let size = goal.pattern.size();
        let room = 16 / lane;
        let needs =
            |row| pattern.moves().filter(move |&(at, ..)| at / 16 == row).map(|(_, input, byte)| (input, byte / lane));
        let rows: SmallVec<[_; 4]> = (0..size / 16).map(|row| distinct(needs(row), room)).collect::<Option<_>>()?;
        let first = ShuffleMask::of_lanes(size, lane, |at| {
            rows[at / room].get(at % room).map_or(Pick::Any, |&(input, index)| Pick::from(input, index))
        });
        let first = Goal { pattern: &first, ..goal };
        let gathered = self.single(first).or_else(|| self.single_with_constant(first))?;
        let second = pattern.map(|at, input, byte| {
            let slot = usize::from(rows[at / 16][0] != (input, byte / lane));
            Pick::from(0, at / 16 * 16 + slot * lane + byte % lane)
        });
        self.permute(gathered, &second)
    }

    fn in_rows(&mut self, goal: Goal) -> Option<StepInput> {
        let pattern = goal.pattern;
        if pattern.has_zeros() {
            let cleared = self.then_clear(goal);
            let unpacked = self.each_then_unpack(goal);
            let merged = self.each_then_merge(goal);
            return self.plan.cheapest([cleared, unpacked, merged]);
        }
        if !pattern.uses(1) {
            // With `pshufb` this is never reached.
            return match (pattern.size(), pattern.grain()) {
                (16, 1) => self.bytes(goal),
                (16, _) => self.words(goal),
                _ => None,
            };
        }
        if pattern.is_in_place() {
            return self.single_with_constant(goal);
        }
        let choices = [
            self.combine_then_permute(goal),
            self.each_then_unpack(goal),
            self.packing(goal),
            self.each_then_blend(goal),
            self.each_then_merge(goal),
        ];
        self.plan.cheapest(choices)
    }

    fn then_clear(&mut self, goal: Goal) -> Option<StepInput> {
        let shuffled = self.shuffle(goal.inputs, &goal.pattern.without_zeros())?;
        self.permute(shuffled, &goal.pattern.map(|at, _, _| Pick::from(0, at)))
    }

    fn each_then_blend(&mut self, Goal { inputs, pattern }: Goal) -> Option<StepInput> {
        let placed = [self.permute(inputs[0], &pattern.only(0))?, self.permute(inputs[1], &pattern.only(1))?];
        self.shuffle(placed, &pattern.map(|at, input, _| Pick::from(input, at)))
    }

    /// `pshufb` can clear the bytes that the other input supplies.
    fn each_then_merge(&mut self, Goal { inputs, pattern }: Goal) -> Option<StepInput> {
        if !pattern.uses(1) || !self.plan.has(Pshufb, pattern.size()) {
            return None;
        }
        let [first, second] = [0, 1].map(|own| {
            let alone = pattern.map(|_, input, byte| if input == own { Pick::from(0, byte) } else { Pick::Zero });
            self.permute(inputs[own], &alone)
        });
        self.plan.op(Por, pattern.size(), &[first?, second?])
    }

    /// The lanes of the result come by turns from two sides, each of which is one input or zeros.
    fn each_then_unpack(&mut self, Goal { inputs, pattern }: Goal) -> Option<StepInput> {
        let size = pattern.size();
        let mut best = None;
        for (lane, is_high) in [8, 4, 2, 1].into_iter().flat_map(|lane| [(lane, false), (lane, true)]) {
            let mut sides = [(); 2].map(|()| ShuffleMask::new(size, |_| Pick::Any));
            for (at, &pick) in pattern.0.iter().enumerate() {
                let (side, byte) = unpacked(lane, is_high, at);
                sides[side].0[byte] = pick;
            }
            let kinds =
                |side: &ShuffleMask| u8::from(side.uses(0)) + u8::from(side.uses(1)) + u8::from(side.has_zeros());
            let is_extension = !pattern.uses(1) && !sides[1].uses(0) && sides[1].has_zeros();
            let opcode = self.unpack_opcode(size, lane, is_high);
            if (sides.iter().all(|side| kinds(side) == 1) || is_extension && !is_high && lane > 1)
                && self.plan.has(opcode, size)
            {
                let [even, odd] = sides.map(|side| self.shuffle(inputs, &side));
                let unpacked = even.zip(odd).and_then(|(even, odd)| self.plan.op(opcode, size, &[even, odd]));
                best = self.plan.cheapest([best, unpacked]);
            }
        }
        best
    }

    /// One instruction brings all the bytes into one register.
    fn combine_then_permute(&mut self, goal: Goal) -> Option<StepInput> {
        let pattern = goal.pattern;
        let grain = goal.pattern.grain();
        let interleaved =
            |input: usize, byte: usize| byte / 16 * 16 + byte % 8 / grain * 2 * grain + input * grain + byte % grain;
        let fours = [0, 1].map(|own| {
            distinct(pattern.moves().filter(|&(_, input, _)| input == own).map(|(_, _, byte)| byte % 16 / 4), 2)
        });
        let paired = |input: usize, byte: usize| {
            let slot = fours[input].as_ref().is_some_and(|lanes| lanes[0] != byte % 16 / 4);
            byte / 16 * 16 + input * 8 + usize::from(slot) * 4 + byte % 4
        };
        let places: [&dyn Fn(usize, usize) -> usize; 3] = [&|_, byte| byte, &interleaved, &paired];
        let choices = places.map(|place| {
            let mut first = ShuffleMask::new(pattern.size(), |_| Pick::Any);
            for (_, input, byte) in pattern.moves() {
                let old = std::mem::replace(&mut first.0[place(input, byte)], Pick::from(input, byte));
                if old != Pick::Any && old != Pick::from(input, byte) {
                    return None;
                }
            }
            let combined = self.single(Goal { pattern: &first, ..goal })?;
            self.permute(combined, &pattern.map(|_, input, byte| Pick::from(0, place(input, byte))))
        });
        self.plan.cheapest(choices)
    }

    /// Every other lane of one or two bytes: they are extended in place, so that packing doesn't saturate.
    fn packing(&mut self, goal: Goal) -> Option<StepInput> {
        let size = goal.pattern.size();
        [(1, 0), (1, 1), (2, 0), (2, 1)].into_iter().find_map(|(lane, side)| {
            let byte = |at: usize| at / 16 * 16 + (at % 8 / lane * 2 + side) * lane + at % lane;
            let [low, high] = goal.unify(|at| Pick::from(at / 8 % 2, byte(at)))?;
            let mut extend = |source| match (lane, side) {
                (1, 0) => self.keep(source, size, |at| at % 2 == 0),
                (1, _) => self.plan.op_imm(PsrlwImm, size, &[source], 8),
                _ => {
                    let raised = if side == 0 { self.plan.op_imm(PslldImm, size, &[source], 16)? } else { source };
                    self.plan.op_imm(PsradImm, size, &[raised], 16)
                }
            };
            let first = extend(low)?;
            let second = if high == low { first } else { extend(high)? };
            self.plan.op(by_small_lane(lane, &[Packuswb, Packssdw])?, size, &[first, second])
        })
    }

    /// Words of one input, with SSE2.
    fn words(&mut self, goal: Goal) -> Option<StepInput> {
        let input = goal.inputs[0];
        let pattern = goal.pattern;
        if pattern.moves().all(|(at, _, byte)| at / 8 == byte / 8) {
            let low = self
                .permute(input, &ShuffleMask::new(16, |at| if at < 8 { pattern.0[at] } else { Pick::from(0, at) }))?;
            return self.permute(low, &pattern.map(|at, _, byte| Pick::from(0, if at < 8 { at } else { byte })));
        }
        let choices =
            [self.pairs_then_words(goal), self.words_then_pairs(goal), self.packing(goal), self.doubling(goal)];
        self.plan.cheapest(choices).or_else(|| {
            let swapped = self.plan.op_imm(Pshufd, 16, &[input], 0b01_00_11_10)?;
            let nearby = pattern.map(|at, _, byte| Pick::from(usize::from(at / 8 != byte / 8), at / 8 * 8 + byte % 8));
            self.each_then_blend(Goal { inputs: [input, swapped], pattern: &nearby })
        })
    }

    /// Brings into each half the two pairs of words that it needs.
    fn pairs_then_words(&mut self, Goal { inputs, pattern }: Goal) -> Option<StepInput> {
        let needs = |half| distinct(pattern.moves().filter(|&(at, ..)| at / 8 == half).map(|(_, _, byte)| byte / 4), 2);
        let halves = [needs(0)?, needs(1)?];
        let pick = |at: usize| halves[at / 2].get(at % 2).map_or(Pick::Any, |&pair| Pick::from(0, pair));
        let gathered = self.permute(inputs[0], &ShuffleMask::of_lanes(16, 4, pick))?;
        let place = |at: usize, byte: usize| at / 8 * 8 + usize::from(halves[at / 8][0] != byte / 4) * 4 + byte % 4;
        self.permute(gathered, &pattern.map(|at, _, byte| Pick::from(0, place(at, byte))))
    }

    /// Forms each pair of words in the half that holds both, and then moves the pairs.
    fn words_then_pairs(&mut self, Goal { inputs, pattern }: Goal) -> Option<StepInput> {
        let mut first = ShuffleMask::new(16, |_| Pick::Any);
        let mut slots = [0; 4];
        for (pair, slot) in pattern.0.chunks(4).zip(&mut slots) {
            let Some(&half) = distinct(pair.iter().filter_map(|pick| Some(pick.byte()? / 8)), 1)?.first() else {
                continue;
            };
            let fits = |held: &[Pick]| pair.iter().zip(held).all(|(&a, &b)| a == b || a == Pick::Any || b == Pick::Any);
            *slot = (2 * half..2 * half + 2).find(|&slot| fits(&first.0[4 * slot..]))?;
            for (held, &pick) in first.0[4 * *slot..].iter_mut().zip(pair) {
                if pick != Pick::Any {
                    *held = pick;
                }
            }
        }
        let formed = self.permute(inputs[0], &first)?;
        self.permute(formed, &pattern.map(|at, _, _| Pick::from(0, slots[at / 4] * 4 + at % 4)))
    }

    /// Each lane stands twice in a row, and all are from one half: unpacking makes lanes of twice the size.
    fn doubling(&mut self, Goal { inputs, pattern }: Goal) -> Option<StepInput> {
        let lane = pattern.grain();
        let half = *distinct(pattern.moves().map(|(_, _, byte)| byte / 8), 1)?.first()?;
        let second = pattern.map(|at, _, byte| Pick::from(0, byte % 8 / lane * 2 * lane + at % (2 * lane)));
        second.in_lanes(2 * lane)?;
        let doubled = self.plan.op(self.unpack_opcode(16, lane, half == 1), 16, &[inputs[0], inputs[0]])?;
        self.permute(doubled, &second)
    }

    /// Bytes of one input, with SSE2. Each byte comes from a word of the input, shifted if it changes sides.
    fn bytes(&mut self, goal: Goal) -> Option<StepInput> {
        let input = goal.inputs[0];
        let pattern = goal.pattern;
        if let Some(found) = self.doubling(goal).or_else(|| self.packing(goal)) {
            return Some(found);
        }
        let swaps = pattern.moves().all(|(at, _, byte)| at % 2 != byte % 2);
        let words = pattern.map(|_, _, byte| Pick::from(0, byte ^ 1));
        if swaps && words.grain() > 1 {
            let halves = [self.plan.op_imm(PsllwImm, 16, &[input], 8)?, self.plan.op_imm(PsrlwImm, 16, &[input], 8)?];
            let swapped = self.plan.op(Por, 16, &halves)?;
            return self.permute(swapped, &words);
        }
        let mut merged = None;
        for (to, from) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let is_own = |at: usize| at % 2 == to && pattern.0[at].byte().is_some_and(|byte| byte % 2 == from);
            if !(0..16).any(is_own) {
                continue;
            }
            let words = pattern.map(|at, _, byte| if is_own(at) { Pick::from(0, byte - from + to) } else { Pick::Any });
            let shifted =
                if to == from { input } else { self.plan.op_imm([PsrlwImm, PsllwImm][to], 16, &[input], 8)? };
            let placed = self.permute(shifted, &words)?;
            let own = self.keep(placed, 16, is_own)?;
            merged = match merged {
                Some(others) => Some(self.plan.op(Por, 16, &[others, own])?),
                None => Some(own),
            };
        }
        merged
    }
}

/// The distinct items, if there are at most `limit`.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>, limit: usize) -> Option<SmallVec<[T; 2]>> {
    let mut found = SmallVec::new();
    for item in items {
        if !found.contains(&item) {
            if found.len() == limit {
                return None;
            }
            found.push(item);
        }
    }
    Some(found)
}
