//! Shuffles that take one instruction.
//!
//! Each instruction is described by what it does to bytes. An immediate is only guessed from the pattern; the
//! description is then unified with the pattern, which finds the operands and proves the guess.

use super::pattern::{Pick, ShuffleMask};
use super::plan::{StepInput, by_lane, by_small_lane};
use super::shuffle::Shuffler;
use super::table::VectorOpcode::{self, *};

/// The byte that a two-bit field of `immediate` chooses for the result's byte `at`, within a group of four lanes.
fn selected(immediate: u8, lane: usize, at: usize) -> usize {
    let group = 4 * lane;
    at / group * group + usize::from(immediate >> (at / lane % 4 * 2) & 3) * lane + at % lane
}

/// What an instruction that interleaves the low or the high lanes of each row does.
pub(super) fn unpacked(lane: usize, is_high: bool, at: usize) -> (usize, usize) {
    (at / lane % 2, at / 16 * 16 + usize::from(is_high) * 8 + at % 16 / (2 * lane) * lane + at % lane)
}

/// A pattern with its inputs.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    pub inputs: [StepInput; 2],
    pub pattern: &'a ShuffleMask,
}

impl Goal<'_> {
    /// The operands with which an instruction that does `effect` gives the pattern.
    pub fn unify(self, effect: impl Fn(usize) -> Pick) -> Option<[StepInput; 2]> {
        let mut operands = [None; 2];
        for (at, &wanted) in self.pattern.0.iter().enumerate().filter(|(_, wanted)| **wanted != Pick::Any) {
            let (operand, source) = match (wanted, effect(at)) {
                (Pick::Zero, Pick::Zero) => continue,
                (Pick::Zero, Pick::From(operand, _)) => (operand, StepInput::Zeros),
                (Pick::From(input, byte), Pick::From(operand, given)) if byte == given => {
                    (operand, self.inputs[usize::from(input)])
                }
                _ => return None,
            };
            if *operands[usize::from(operand)].get_or_insert(source) != source {
                return None;
            }
        }
        Some([operands[0].or(operands[1])?, operands[1].or(operands[0])?])
    }
}

impl Shuffler<'_, '_> {
    fn unary(
        &mut self,
        goal: Goal,
        opcode: VectorOpcode,
        immediate: u8,
        effect: impl Fn(usize) -> Pick,
    ) -> Option<StepInput> {
        if !self.plan.has(opcode, goal.pattern.size()) {
            return None;
        }
        let operands = goal.unify(effect)?;
        self.plan.op_imm(opcode, goal.pattern.size(), &operands[..1], immediate)
    }

    fn binary(
        &mut self,
        goal: Goal,
        opcode: VectorOpcode,
        immediate: u8,
        effect: impl Fn(usize) -> Pick,
    ) -> Option<StepInput> {
        if !self.plan.has(opcode, goal.pattern.size()) {
            return None;
        }
        let operands = goal.unify(effect)?;
        self.plan.op_imm(opcode, goal.pattern.size(), &operands, immediate)
    }

    /// The instruction for integers or that for floats: crossing between the two execution domains takes a cycle.
    pub fn either(&self, size: usize, for_integers: VectorOpcode, for_floats: VectorOpcode) -> VectorOpcode {
        let takes_floats = self.is_float && self.plan.has(for_floats, size) || !self.plan.has(for_integers, size);
        if takes_floats { for_floats } else { for_integers }
    }

    /// An instruction that needs no constant.
    pub fn single(&mut self, goal: Goal) -> Option<StepInput> {
        let found = self.broadcast(goal).or_else(|| self.extension(goal));
        if goal.pattern.stays_in_rows() {
            (found.or_else(|| self.blend_by_immediate(goal)))
                .or_else(|| self.permutation_in_rows(goal))
                .or_else(|| self.shift(goal))
                .or_else(|| self.unpacking(goal))
                .or_else(|| self.float_shuffle(goal))
                .or_else(|| self.rotation(goal))
        } else {
            found.or_else(|| self.across_rows(goal))
        }
    }

    fn broadcast(&mut self, goal: Goal) -> Option<StepInput> {
        [8, 4, 2, 1].into_iter().find_map(|lane| {
            let opcode = by_lane(lane, &[Vpbroadcastb, Vpbroadcastw, Vpbroadcastd, Vpbroadcastq])?;
            self.unary(goal, opcode, 0, |at| Pick::from(0, at % lane))
        })
    }

    fn extension(&mut self, goal: Goal) -> Option<StepInput> {
        let forms = [(Pmovzxbw, 1, 2), (Pmovzxwd, 2, 4), (Pmovzxdq, 4, 8), (Pmovzxbd, 1, 4), (Pmovzxwq, 2, 8)];
        let extended = forms.into_iter().chain([(Pmovzxbq, 1, 8)]).find_map(|(opcode, from, to)| {
            let effect = |at| if at % to < from { Pick::from(0, at / to * from + at % to) } else { Pick::Zero };
            self.unary(goal, opcode, 0, effect)
        });
        extended.or_else(|| self.unary(goal, MovqLow, 0, |at| if at < 8 { Pick::from(0, at) } else { Pick::Zero }))
    }

    fn blend_by_immediate(&mut self, goal: Goal) -> Option<StepInput> {
        let (_, first, _) = goal.pattern.moves().next()?;
        let size = goal.pattern.size();
        if !goal.pattern.is_in_place() {
            return None;
        }
        let blended =
            [(self.either(size, Vpblendd, Blendps), 4), (Pblendw, 2)].into_iter().find_map(|(opcode, lane)| {
                let others = (0..size).filter(|&at| !matches!(goal.pattern.0[at], Pick::Any));
                let others = others.filter(|&at| goal.pattern.0[at].input() != Some(first));
                let immediate = others.fold(0, |bits, at| bits | 1 << (at / lane % 8));
                self.binary(goal, opcode, immediate, |at| Pick::from(usize::from(immediate >> (at / lane % 8) & 1), at))
            });
        (blended.or_else(|| self.binary(goal, Movss, 0, |at| Pick::from(usize::from(at < 4), at))))
            .or_else(|| self.binary(goal, Movsd, 0, |at| Pick::from(usize::from(at < 8), at)))
    }

    fn permutation_in_rows(&mut self, goal: Goal) -> Option<StepInput> {
        let opcode = self.either(goal.pattern.size(), Pshufd, VpermilpsImm);
        let immediate = goal.pattern.selectors(4, 0, 16);
        self.unary(goal, opcode, immediate, |at| Pick::from(0, selected(immediate, 4, at))).or_else(|| {
            [(Pshuflw, 0), (Pshufhw, 8)].into_iter().find_map(|(opcode, start)| {
                let immediate = goal.pattern.selectors(2, start, 16);
                let byte = |at| if at & 8 == start { selected(immediate, 2, at) } else { at };
                self.unary(goal, opcode, immediate, |at| Pick::from(0, byte(at)))
            })
        })
    }

    fn shift(&mut self, goal: Goal) -> Option<StepInput> {
        let (to, _, from) = goal.pattern.moves().next()?;
        let forms = [(2, PsllwImm, PsrlwImm), (4, PslldImm, PsrldImm), (8, PsllqImm, PsrlqImm), (16, Pslldq, Psrldq)];
        forms.into_iter().find_map(|(lane, left, right)| {
            let effect = |at: usize| match (at % lane + from).checked_sub(to).filter(|&byte| byte < lane) {
                Some(byte) => Pick::from(0, at / lane * lane + byte),
                None => Pick::Zero,
            };
            let amount = to.abs_diff(from) * if lane == 16 { 1 } else { 8 };
            self.unary(goal, if to > from { left } else { right }, amount as u8, effect)
        })
    }

    pub fn unpack_opcode(&self, size: usize, lane: usize, is_high: bool) -> VectorOpcode {
        let (integers, floats) = if is_high {
            ([Punpckhbw, Punpckhwd, Punpckhdq, Punpckhqdq], [Unpckhps, Unpckhpd])
        } else {
            ([Punpcklbw, Punpcklwd, Punpckldq, Punpcklqdq], [Unpcklps, Unpcklpd])
        };
        let for_integers = integers[lane.ilog2() as usize];
        by_lane(lane, &floats).map_or(for_integers, |for_floats| self.either(size, for_integers, for_floats))
    }

    fn unpacking(&mut self, goal: Goal) -> Option<StepInput> {
        [8, 4, 2, 1].into_iter().flat_map(|lane| [(lane, false), (lane, true)]).find_map(|(lane, is_high)| {
            self.binary(goal, self.unpack_opcode(goal.pattern.size(), lane, is_high), 0, |at| {
                let (operand, byte) = unpacked(lane, is_high, at);
                Pick::from(operand, byte)
            })
        })
    }

    fn float_shuffle(&mut self, goal: Goal) -> Option<StepInput> {
        let fours = goal.pattern.selectors(4, 0, 16);
        let twos = goal.pattern.moves().fold(0, |bits, (at, _, byte)| bits | (byte / 8 % 2) << (at / 8));
        let by_twos = |at: usize| Pick::from(at / 8 % 2, at / 16 * 16 + (twos >> (at / 8) & 1) * 8 + at % 8);
        (self.binary(goal, Shufps, fours, |at| Pick::from(at / 8 % 2, selected(fours, 4, at))))
            .or_else(|| self.binary(goal, Shufpd, twos as u8, by_twos))
            .or_else(|| self.insertion(goal))
    }

    fn insertion(&mut self, goal: Goal) -> Option<StepInput> {
        if !self.plan.has(Insertps, goal.pattern.size()) {
            return None;
        }
        let lanes = goal.pattern.in_lanes(4)?;
        let zeros = (0..4).fold(0, |bits, lane| bits | usize::from(lanes[lane] == Pick::Zero) << lane);
        (0..4).find_map(|to| {
            let from = lanes[to].byte()?;
            self.binary(goal, Insertps, (from << 6 | to << 4 | zeros) as u8, |at| match at / 4 {
                lane if zeros >> lane & 1 != 0 => Pick::Zero,
                lane if lane == to => Pick::from(1, from * 4 + at % 4),
                _ => Pick::from(0, at),
            })
        })
    }

    fn rotation(&mut self, goal: Goal) -> Option<StepInput> {
        let (to, _, from) = goal.pattern.moves().next()?;
        let amount = (from + 16 - to) % 16;
        let effect = |at: usize| Pick::from(usize::from(at % 16 + amount < 16), at / 16 * 16 + (at + amount) % 16);
        self.binary(goal, Palignr, amount as u8, effect)
    }

    fn across_rows(&mut self, goal: Goal) -> Option<StepInput> {
        let pattern = goal.pattern;
        let half = goal.pattern.size() / 2;
        let (to, _, from) = pattern.moves().next()?;
        let words = pattern.selectors(8, 0, 32);
        let rows = pattern.selectors(16, 0, 64);
        let amount = (from + 2 * half - to) % (2 * half) / 4 * 4;
        let aligned = |at: usize| Pick::from(usize::from(at + amount < 2 * half), (at + amount) % (2 * half));
        let insertion = if half == 16 { Vinsertf128 } else { Vinsertf64x4 };
        (self.binary(goal, insertion, 1, |at| Pick::from(at / half, at % half)))
            .or_else(|| self.unary(goal, VpermqImm, words, |at| Pick::from(0, selected(words, 8, at))))
            .or_else(|| self.binary(goal, Vshufi64x2, rows, |at| Pick::from(at / 32, selected(rows, 16, at))))
            .or_else(|| self.choice_of_rows(goal))
            .or_else(|| self.binary(goal, Valignd, (amount / 4) as u8, aligned))
    }

    fn choice_of_rows(&mut self, goal: Goal) -> Option<StepInput> {
        if !self.plan.has(Vperm2f128, goal.pattern.size()) {
            return None;
        }
        let rows = goal.pattern.in_lanes(16)?;
        let field = |row: Pick| if let Pick::From(input, row) = row { 2 * input + row } else { 8 };
        let [first, second] = goal.inputs;
        let operands = [first, if goal.pattern.uses(1) { second } else { first }];
        self.plan.op_imm(Vperm2f128, 32, &operands, field(rows[0]) | field(rows[1]) << 4)
    }

    /// An instruction that takes its pattern from a constant.
    pub fn single_with_constant(&mut self, Goal { inputs, pattern }: Goal) -> Option<StepInput> {
        let size = pattern.size();
        let is_binary = pattern.uses(1);
        if pattern.is_in_place() && !is_binary {
            return self.keep(inputs[0], size, |at| pattern.0[at] != Pick::Zero);
        }
        if pattern.stays_in_rows() && !is_binary && self.plan.has(Pshufb, size) {
            let control =
                self.plan.constant(pattern.0.iter().map(|pick| pick.byte().map_or(0x80, |byte| byte as u8 % 16)));
            return self.plan.op(Pshufb, size, &[inputs[0], control]);
        }
        if pattern.has_zeros() {
            return None;
        }
        if pattern.is_in_place() {
            return self.blend_by_constant(inputs, pattern);
        }
        [8, 4, 2, 1].into_iter().find_map(|lane| {
            let opcode = if is_binary {
                by_small_lane(lane, &[Vpermt2b, Vpermt2w, Vpermt2d, Vpermt2q])?
            } else if lane == 4 && pattern.stays_in_rows() {
                Vpermilps
            } else {
                by_small_lane(lane, &[Vpermb, Vpermw, Vpermd, Vpermq])?
            };
            if !self.plan.has(opcode, size) {
                return None;
            }
            let picks = pattern.in_lanes(lane)?;
            let index = |pick: Pick| pick.input().unwrap_or(0) * picks.len() + pick.byte().unwrap_or(0);
            let control = self.plan.lanes(size, lane, |at| index(picks[at]) as u64);
            match opcode {
                Vpermilps => self.plan.op(opcode, size, &[inputs[0], control]),
                _ if is_binary => self.plan.op(opcode, size, &[inputs[0], control, inputs[1]]),
                _ => self.plan.op(opcode, size, &[control, inputs[0]]),
            }
        })
    }

    /// Clears the other bytes.
    pub fn keep(&mut self, source: StepInput, size: usize, is_kept: impl Fn(usize) -> bool) -> Option<StepInput> {
        let mask = self.plan.constant((0..size).map(|at| if is_kept(at) { 0xff } else { 0 }));
        self.plan.op(self.either(size, Pand, Andps), size, &[source, mask])
    }

    fn blend_by_constant(&mut self, [first, second]: [StepInput; 2], pattern: &ShuffleMask) -> Option<StepInput> {
        let mask = self.plan.constant(pattern.0.iter().map(|pick| if pick.input() == Some(1) { 0xff } else { 0 }));
        self.plan.blend(pattern.size(), 1, self.is_float, [mask, second, first])
    }
}
