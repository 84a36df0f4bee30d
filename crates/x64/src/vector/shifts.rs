//! Shifts and rotations of each lane.

use graver_ir::{Op, Value};
use graver_legalize::shuffle_indices;

use super::integers::LaneSizes;
use super::pattern::{Pick, ShuffleMask};
use super::plan::{InstructionPlan, StepInput, by_lane};
use super::table::VectorOpcode::{self, *};

/// The instructions for one shift of one size of lane.
#[derive(Clone, Copy)]
struct ShiftForms {
    by_immediate: VectorOpcode,
    /// One count in a register, for all lanes.
    by_one: VectorOpcode,
    /// A count for each lane.
    by_each: VectorOpcode,
}

fn forms(op: Op, lane: usize) -> Option<ShiftForms> {
    let choices = match op {
        Op::Shl => [[PsllwImm, Psllw, Vpsllvw], [PslldImm, Pslld, Vpsllvd], [PsllqImm, Psllq, Vpsllvq]],
        Op::LShr => [[PsrlwImm, Psrlw, Vpsrlvw], [PsrldImm, Psrld, Vpsrlvd], [PsrlqImm, Psrlq, Vpsrlvq]],
        Op::AShr => [[PsrawImm, Psraw, Vpsravw], [PsradImm, Psrad, Vpsravd], [VpsraqImm, Vpsraq, Vpsravq]],
        _ => return None,
    };
    let [by_immediate, by_one, by_each] = by_lane(lane, &choices)?;
    Some(ShiftForms { by_immediate, by_one, by_each })
}

/// The shift that takes its count from a register, for one that takes an immediate.
pub(super) fn with_count(by_immediate: VectorOpcode) -> Option<VectorOpcode> {
    let all = [Op::Shl, Op::LShr, Op::AShr].into_iter().flat_map(|op| [2, 4, 8].map(|lane| forms(op, lane)));
    all.flatten().find(|forms| forms.by_immediate == by_immediate).map(|forms| forms.by_one)
}

impl InstructionPlan<'_> {
    pub fn shift_by(&mut self, op: Op, lanes: LaneSizes, value: StepInput, amount: u32) -> Option<StepInput> {
        let size = lanes.size;
        let amount = amount.min(lanes.bits() - 1);
        if op == Op::Shl && amount == 1 {
            return self.simple(Op::Add, lanes, &[value, value]);
        }
        let direct =
            forms(op, lanes.lane).and_then(|forms| self.op_imm(forms.by_immediate, size, &[value], amount as u8));
        direct.or_else(|| match (op, lanes.lane, amount) {
            (Op::AShr, 1, 7) => self.op(Pcmpgtb, size, &[StepInput::Zeros, value]),
            (Op::AShr, 8, 63) => {
                let signs = self.op_imm(PsradImm, size, &[value], 31)?;
                self.op_imm(Pshufd, size, &[signs], 0b11_11_01_01)
            }
            (Op::AShr, 1 | 8, _) => {
                let shifted = self.shift_by(Op::LShr, lanes, value, amount)?;
                let sign = self.splat(size, lanes.lane, lanes.sign() >> amount);
                self.extend_from(lanes, shifted, sign)
            }
            (_, 1, _) => {
                let words = self.op_imm(forms(op, 2)?.by_immediate, size, &[value], amount as u8)?;
                let kept = self.splat(size, 1, if op == Op::Shl { 0xff << amount } else { 0xff >> amount });
                self.op(Pand, size, &[words, kept])
            }
            _ => None,
        })
    }

    /// Copies the bit `sign` of each lane into the zeros above it.
    fn extend_from(&mut self, lanes: LaneSizes, value: StepInput, sign: StepInput) -> Option<StepInput> {
        let flipped = self.op(Pxor, lanes.size, &[value, sign])?;
        self.simple(Op::Sub, lanes, &[flipped, sign])
    }

    pub fn shift(&mut self, op: Op, lanes: LaneSizes, value: StepInput, amounts: Value) -> Option<StepInput> {
        if let Some(amount) = self.splat_bits(amounts) {
            return self.shift_by(op, lanes, value, amount.min(64) as u32);
        }
        let size = lanes.size;
        let ShiftForms { by_one, by_each, .. } = forms(op, lanes.lane)?;
        if op == Op::AShr && lanes.lane == 8 && !self.has(by_one, size) {
            let sign = self.splat(size, 8, lanes.sign());
            let [shifted, sign] = [value, sign].map(|source| self.shift(Op::LShr, lanes, source, amounts));
            return self.extend_from(lanes, shifted?, sign?);
        }
        // This is no slower than a shift by one count, and in a loop the counts are at hand.
        if let Some(shifted) = self.op(by_each, size, &[value, self.input(amounts)]) {
            return Some(shifted);
        }
        if let Some((vector, number)) = self.splat_source(amounts) {
            let count = self.count(vector, lanes.lane, number)?;
            return self.op(by_one, size, &[value, count]);
        }
        if op == Op::Shl
            && lanes.lane < 8
            && let Some(amounts) = self.constant_lanes(amounts)
        {
            let factors = self.lanes(size, lanes.lane, |at| 1 << (amounts.get(at).unwrap_or(&0) % 64));
            return self.multiply(lanes, value, factors);
        }
        if size > 16 || lanes.lane < 4 {
            return None;
        }
        // The whole vector is shifted once for each lane.
        (0..self.f.ty(amounts).lanes() as usize).try_fold(StepInput::Undefined, |done, number| {
            let count = self.count(amounts, lanes.lane, number)?;
            let shifted = self.op(by_one, size, &[value, count])?;
            let pick = |at| if at > number { Pick::Any } else { Pick::from(usize::from(at == number), at) };
            self.shuffle([done, shifted], &ShuffleMask::of_lanes(size, lanes.lane, pick), false)
        })
    }

    /// The vector and the lane that a shuffle repeats.
    fn splat_source(&self, value: Value) -> Option<(Value, usize)> {
        if self.f.op(value) != Op::Shuffle {
            return None;
        }
        let indices = shuffle_indices(self.f, value);
        let vector = self.f.operand(value, 0);
        let first = indices.iter().flatten().next()?;
        let is_splat = indices.iter().flatten().all(|index| index == first) && *first < self.f.ty(vector).lanes();
        is_splat.then_some((vector, *first as usize))
    }

    /// One lane as the 64-bit count that a shift takes.
    fn count(&mut self, amounts: Value, lane: usize, number: usize) -> Option<StepInput> {
        if let Some(amounts) = self.constant_lanes(amounts) {
            return Some(self.splat(16, 8, amounts[number]));
        }
        let pick = |at: usize| match at * lane {
            0 => Pick::from(0, number),
            1..8 => Pick::Zero,
            _ => Pick::Any,
        };
        self.shuffle_values([amounts; 2], ShuffleMask::of_lanes(16, lane, pick), false)
    }

    pub fn rotate(&mut self, op: Op, lanes: LaneSizes, value: StepInput, amounts: Value) -> Option<StepInput> {
        let LaneSizes { size, lane } = lanes;
        let bits = u64::from(lanes.bits());
        let Some(amount) = self.splat_bits(amounts) else {
            let opcode = by_lane(lane, if op == Op::Fshl { &[Vprolvd, Vprolvq] } else { &[Vprorvd, Vprorvq] })?;
            return self.op(opcode, size, &[value, self.input(amounts)]);
        };
        let left = (if op == Op::Fshl { amount } else { amount.wrapping_neg() } % bits) as usize;
        let direct =
            by_lane(lane, &[Vprold, Vprolq]).and_then(|opcode| self.op_imm(opcode, size, &[value], left as u8));
        direct.or_else(|| {
            let pick = |at: usize| Pick::from(0, at / lane * lane + (at + lane - left / 8) % lane);
            if !left.is_multiple_of(8) {
                return None;
            }
            let moved = self.permute(value, size, 1, pick)?;
            // Two shifts and an `or` take three instructions.
            (self.cost(moved) < 6).then_some(moved)
        })
    }
}
