//! Comparisons and choices.
//!
//! Between nodes a mask is a vector whose lanes are all ones or zero, on every processor. An AVX-512 instruction that
//! wants it in a mask register makes it there afresh from the comparisons, so that the vector is mostly never made.

use graver_ir::{FloatPred, Function, IntPred, Op, Value, low_mask};

use super::integers::LaneSizes;
use super::pattern::Pick;
use super::plan::{InstructionPlan, StepInput, by_lane};
use super::table::VectorOpcode::*;
use crate::Features;

/// How deep the logic on masks is followed.
const MAX_DEPTH: u32 = 4;

/// The truth table of `a ? b : c`, for `vpternlog`.
const BITWISE_SELECT: u8 = 0xca;

/// The immediate of `cmpps`, and whether the operands change places. Those past 7 need AVX.
fn float_immediate(pred: FloatPred) -> (u8, bool) {
    match pred {
        FloatPred::Oeq => (0, false),
        FloatPred::Olt | FloatPred::Ogt => (1, pred == FloatPred::Ogt),
        FloatPred::Ole | FloatPred::Oge => (2, pred == FloatPred::Oge),
        FloatPred::Uno => (3, false),
        FloatPred::Une => (4, false),
        FloatPred::Uge | FloatPred::Ule => (5, pred == FloatPred::Ule),
        FloatPred::Ugt | FloatPred::Ult => (6, pred == FloatPred::Ult),
        FloatPred::Ord => (7, false),
        FloatPred::Ueq => (8, false),
        FloatPred::False => (11, false),
        FloatPred::One => (12, false),
        FloatPred::True => (15, false),
    }
}

fn integer_immediate(pred: IntPred) -> u8 {
    match pred.to_signed() {
        IntPred::Eq => 0,
        IntPred::Slt => 1,
        IntPred::Sle => 2,
        IntPred::Ne => 4,
        IntPred::Sge => 5,
        IntPred::Sgt => 6,
        _ => unreachable!("the predicate is signed"),
    }
}

/// The lanes whose bits an integer holds, if it is the legalizer's pattern for those.
#[inline]
pub(super) fn behind_bits(f: &Function, word: Value) -> Option<Value> {
    let inner = |value: Value, op| (f.op(value) == op).then(|| f.operand(value, 0));
    let bits = inner(word, Op::ZExt).unwrap_or(word);
    let mask = inner(bits, Op::Bitcast)?;
    let is_mask = f.ty(mask).is_vector() && f.ty(mask).bits() == 1;
    if is_mask { inner(mask, Op::Trunc) } else { None }
}

impl InstructionPlan<'_> {
    /// The sign extension of a comparison, or of the bits of an integer.
    pub fn extend_mask(&mut self, node: Value) -> Option<StepInput> {
        let mask = self.f.operand(node, 0);
        let lanes = LaneSizes::of(self.f.ty(node));
        let direct = match self.comparison(mask) {
            Some((opposite, true)) => self.bitwise(Op::Xor, lanes.size, [opposite, StepInput::Ones]),
            Some((result, false)) => Some(result),
            None => None,
        };
        let by_register = self.bits_in_register(mask).and_then(|register| self.expand_register(register, lanes));
        self.cheapest([direct, by_register])
    }

    /// Turns each bit of a mask register into a lane.
    fn expand_register(&mut self, register: StepInput, LaneSizes { size, lane }: LaneSizes) -> Option<StepInput> {
        if let Some(expanded) = self.op(by_lane(lane, &[Vpmovm2b, Vpmovm2w, Vpmovm2d, Vpmovm2q])?, size, &[register]) {
            return Some(expanded);
        }
        let ones = self.op(by_lane(lane, &[Vmovdqu32, Vmovdqu64])?, size, &[StepInput::Ones])?;
        self.mask_last(register, StepInput::Zeros)?;
        Some(ones)
    }

    /// The lanes of a comparison, and whether they are the opposite of what it asks.
    fn comparison(&mut self, compare: Value) -> Option<(StepInput, bool)> {
        let op = self.f.op(compare);
        if !matches!(op, Op::ICmp | Op::FCmp) {
            return None;
        }
        let ty = self.f.ty(self.f.operand(compare, 0));
        let [a, b] = self.inputs(compare);
        let lanes = LaneSizes::of(ty);
        if op == Op::FCmp {
            let (immediate, is_swapped) = float_immediate(self.f.float_pred(compare));
            if immediate >= 8 && !self.features.contains(Features::AVX) {
                return None;
            }
            let opcode = by_lane(lanes.lane, &[Cmpps, Cmppd])?;
            let inputs = if is_swapped { [b, a] } else { [a, b] };
            return Some((self.op_imm(opcode, lanes.size, &inputs, immediate)?, false));
        }
        let pred = self.f.int_pred(compare);
        if pred.is_equality() {
            return Some((self.equal(lanes, [a, b])?, pred == IntPred::Ne));
        }
        // Each of the others is `x > y` or its opposite.
        let is_strict = !pred.accepts(std::cmp::Ordering::Equal);
        let [x, y] = if pred.accepts(std::cmp::Ordering::Greater) == is_strict { [a, b] } else { [b, a] };
        if pred.is_signed() {
            return Some((self.greater(lanes, [x, y])?, !is_strict));
        }
        // These two find `low <= high`, which a strict comparison with a constant can be written as.
        let ([low, high], is_opposite) = match (pred, self.splat_bits(self.f.operand(compare, 1))) {
            (IntPred::Ult, Some(bound @ 1..)) => ([a, self.splat(lanes.size, lanes.lane, bound - 1)], false),
            (IntPred::Ugt, Some(bound)) if bound < low_mask(ty.bits()) => {
                ([self.splat(lanes.size, lanes.lane, bound + 1), a], false)
            }
            _ => ([x, y], is_strict),
        };
        if let Some(least) = self.simple(Op::UMin, lanes, &[low, high]) {
            return Some((self.equal(lanes, [least, low])?, is_opposite));
        }
        if let Some(excess) = self.simple(Op::USubSat, lanes, &[low, high]) {
            return Some((self.equal(lanes, [excess, StepInput::Zeros])?, is_opposite));
        }
        let sign = self.splat(lanes.size, lanes.lane, lanes.sign());
        let flipped = [self.op(Pxor, lanes.size, &[x, sign])?, self.op(Pxor, lanes.size, &[y, sign])?];
        Some((self.greater(lanes, flipped)?, !is_strict))
    }

    fn equal(&mut self, LaneSizes { size, lane }: LaneSizes, inputs: [StepInput; 2]) -> Option<StepInput> {
        self.op(by_lane(lane, &[Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpeqq])?, size, &inputs).or_else(|| {
            let halves = self.op(Pcmpeqd, size, &inputs)?;
            let swapped = self.op_imm(Pshufd, size, &[halves], 0b10_11_00_01)?;
            self.op(Pand, size, &[swapped, halves])
        })
    }

    fn greater(&mut self, LaneSizes { size, lane }: LaneSizes, [a, b]: [StepInput; 2]) -> Option<StepInput> {
        self.op(by_lane(lane, &[Pcmpgtb, Pcmpgtw, Pcmpgtd, Pcmpgtq])?, size, &[a, b]).or_else(|| {
            // Where the upper halves are equal, that of the difference is the borrow of the lower ones.
            let tie = [self.op(Psubq, size, &[b, a])?, self.op(Pcmpeqd, size, &[a, b])?];
            let either = [self.op(Pand, size, &tie)?, self.op(Pcmpgtd, size, &[a, b])?];
            let upper = self.op(Por, size, &either)?;
            self.op_imm(Pshufd, size, &[upper], 0b11_11_01_01)
        })
    }

    /// A comparison, or the bits of an integer, in a mask register. The bits past its lanes are arbitrary.
    fn bits_in_register(&mut self, mask: Value) -> Option<StepInput> {
        let f = self.f;
        let first = self.f.operand(mask, 0);
        if f.op(mask) == Op::Bitcast {
            return self.word_in_register(first, f.ty(mask).lanes());
        }
        let LaneSizes { size, lane } = LaneSizes::of(f.ty(first));
        let [a, b] = self.inputs(mask);
        if f.op(mask) == Op::FCmp {
            let (immediate, is_swapped) = float_immediate(f.float_pred(mask));
            let opcode = by_lane(lane, &[VcmppsMask, VcmppdMask])?;
            return self.op_imm(opcode, size, &if is_swapped { [b, a] } else { [a, b] }, immediate);
        }
        let pred = f.int_pred(mask);
        if pred.is_equality() && b == StepInput::Zeros {
            let tested = if f.op(first) == Op::And { self.inputs(first) } else { [a, a] };
            let tests = [[Vptestmb, Vptestnmb], [Vptestmw, Vptestnmw], [Vptestmd, Vptestnmd], [Vptestmq, Vptestnmq]];
            return self.op(by_lane(lane, &tests)?[usize::from(pred == IntPred::Eq)], size, &tested);
        }
        let compares = [[Vpcmpb, Vpcmpub], [Vpcmpw, Vpcmpuw], [Vpcmpd, Vpcmpud], [Vpcmpq, Vpcmpuq]];
        self.op_imm(by_lane(lane, &compares)?[usize::from(pred.is_unsigned())], size, &[a, b], integer_immediate(pred))
    }

    /// The low `count` bits of an integer in a mask register.
    pub fn word_in_register(&mut self, mut word: Value, count: u32) -> Option<StepInput> {
        // Masks travel between intrinsics as narrow integers.
        while matches!(self.f.op(word), Op::ZExt | Op::Trunc) && behind_bits(self.f, word).is_none() {
            match self.f.operand(word, 0) {
                inner if self.f.ty(inner).bits() >= count => word = inner,
                _ => break,
            }
        }
        let computed = behind_bits(self.f, word).filter(|&lanes| self.f.ty(lanes).lanes() >= count);
        (computed.and_then(|lanes| self.mask_register(lanes)))
            .or_else(|| self.intrinsic_mask(word, count))
            .or_else(|| self.op(if count <= 16 { Kmovw } else { Kmovq }, 16, &[StepInput::Value(word)]))
    }

    /// Lanes that are all ones or zero, in a mask register.
    pub fn mask_register(&mut self, mask: Value) -> Option<StepInput> {
        let LaneSizes { size, lane } = LaneSizes::of(self.f.ty(mask));
        let input = self.input(mask);
        (self.recomputed(mask, MAX_DEPTH))
            .or_else(|| self.op(by_lane(lane, &[Vptestmb, Vptestmw, Vptestmd, Vptestmq])?, size, &[input, input]))
    }

    /// As [`InstructionPlan::mask_register`], unless a blend of vectors of `size` bytes would do as well.
    pub fn cheap_mask_register(&mut self, mask: Value, size: usize) -> Option<StepInput> {
        if size == 64 { self.mask_register(mask) } else { self.recomputed(mask, MAX_DEPTH) }
    }

    /// Makes a mask from its comparisons, without its lanes.
    fn recomputed(&mut self, mask: Value, depth: u32) -> Option<StepInput> {
        let f = self.f;
        let depth = depth.checked_sub(1)?;
        let is_short = self.f.ty(mask).lanes() <= 16;
        if let Some(lanes) = self.constant_lanes(mask) {
            let is_mask = lanes.iter().all(|&lane| lane == 0 || lane == low_mask(f.ty(mask).bits()));
            let bits = is_mask.then(|| lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane & 1))?;
            return self.op(if is_short { Kmovw } else { Kmovq }, 16, &[StepInput::Integer(bits)]);
        }
        let logic = match f.op(mask) {
            Op::SExt if f.ty(f.operand(mask, 0)).bits() == 1 => return self.bits_in_register(f.operand(mask, 0)),
            Op::SExt | Op::Trunc => return self.recomputed(f.operand(mask, 0), depth),
            Op::And => [Kandq, Kandw],
            Op::Or => [Korq, Korw],
            Op::Xor => [Kxorq, Kxorw],
            _ => return None,
        };
        let [a, b] = f.args(mask).map(|operand| self.recomputed(operand, depth));
        self.op(logic[usize::from(is_short)], 32, &[a?, b?])
    }

    /// One bit for each lane of a mask, and zeros above.
    pub fn mask_bits(&mut self, mask: Value) -> Option<StepInput> {
        let f = self.f;
        let count = self.f.ty(mask).lanes();
        let LaneSizes { size, lane } = LaneSizes::of(f.ty(mask));
        if size == 64 {
            let register = self.mask_register(mask)?;
            return self.register_bits(register, count);
        }
        // Only the signs are read.
        let compare = (f.op(mask) == Op::SExt).then(|| f.operand(mask, 0)).filter(|&inner| f.op(inner) == Op::ICmp);
        let sign_test =
            compare.filter(|&compare| f.int_pred(compare) == IntPred::Slt && f.is_zero(f.operand(compare, 1)));
        let signs = self.input(sign_test.map_or(mask, |compare| f.operand(compare, 0)));
        let (bits, found) = if lane == 2 {
            let high = if size == 32 { self.permute(signs, 16, 16, |_| Pick::from(0, 1))? } else { signs };
            let bytes = self.op(Packsswb, 16, &[signs, high])?;
            (self.op(Pmovmskb, 16, &[bytes])?, 16)
        } else {
            (self.op(by_lane(lane, &[Movmskps, Movmskpd]).unwrap_or(Pmovmskb), size, &[signs])?, size / lane)
        };
        if found as u32 == count { Some(bits) } else { self.low_bits(bits, count) }
    }

    pub fn register_bits(&mut self, register: StepInput, count: u32) -> Option<StepInput> {
        let bits = self.op(if count <= 16 { KmovwOut } else { KmovqOut }, 16, &[register])?;
        self.low_bits(bits, count)
    }

    fn low_bits(&mut self, bits: StepInput, count: u32) -> Option<StepInput> {
        match count {
            ..8 => self.op_imm(AndImm, 16, &[bits], low_mask(count) as u8),
            8 => self.op(MovzxByte, 16, &[bits]),
            32 => self.op(Mov, 16, &[bits]),
            _ => Some(bits),
        }
    }

    pub fn choice(&mut self, node: Value) -> Option<StepInput> {
        let f = self.f;
        let ty = self.f.ty(node);
        let [condition, ..] = self.f.args::<3>(node);
        let LaneSizes { size, lane } = LaneSizes::of(ty);
        let [_, if_true, if_false] = self.inputs(node);
        if !f.ty(condition).is_vector() {
            let bit = self.op(Movd, 16, &[StepInput::Value(condition)])?;
            let word = self.op_imm(PslldImm, 16, &[bit], 31).and_then(|top| self.op_imm(PsradImm, 16, &[top], 31))?;
            let mask = self.permute(word, size, 4, |_| Pick::from(0, 0))?;
            return self.blend(size, 4, ty.is_float(), [mask, if_true, if_false]);
        }
        let mask = f.operand(condition, 0);
        let compare = (f.op(mask) == Op::SExt && f.has_one_use(mask)).then(|| f.operand(mask, 0));
        if let Some(extremum) = compare.and_then(|compare| self.float_extremum(node, compare)) {
            return Some(extremum);
        }
        let register = self.cheap_mask_register(mask, size);
        if let Some(chosen) =
            register.and_then(|register| self.masked_move(LaneSizes { size, lane }, register, if_true, if_false))
        {
            return Some(chosen);
        }
        let (mask, is_inverted) =
            compare.and_then(|compare| self.comparison(compare)).unwrap_or((self.input(mask), false));
        let when_on = f.operand(node, if is_inverted { 2 } else { 1 });
        if ty.is_int() && self.splat_bits(when_on) == Some(graver_ir::low_mask(ty.bits())) {
            return self.bitwise(Op::Or, size, [mask, if is_inverted { if_true } else { if_false }]);
        }
        self.blend(
            size,
            lane,
            ty.is_float(),
            if is_inverted { [mask, if_false, if_true] } else { [mask, if_true, if_false] },
        )
    }

    pub fn masked_move(
        &mut self,
        LaneSizes { size, lane }: LaneSizes,
        mask: StepInput,
        on: StepInput,
        off: StepInput,
    ) -> Option<StepInput> {
        let (moved, others) = match off {
            StepInput::Zeros => {
                (self.op(by_lane(lane, &[Vmovdqu8, Vmovdqu16, Vmovdqu32, Vmovdqu64])?, size, &[on])?, off)
            }
            _ => {
                let opcode = by_lane(lane, &[Vpblendmb, Vpblendmw, Vpblendmd, Vpblendmq])?;
                (self.op(opcode, size, &[off, on])?, StepInput::Undefined)
            }
        };
        self.mask_last(mask, others)?;
        Some(moved)
    }

    /// `minps` is exactly `a < b ? a : b`, for NaN and zeros too.
    fn float_extremum(&mut self, select: Value, compare: Value) -> Option<StepInput> {
        if self.f.op(compare) != Op::FCmp {
            return None;
        }
        let [_, a, b] = self.f.args(select);
        let pred = match self.f.args(compare) {
            compared if compared == [a, b] => self.f.float_pred(compare),
            compared if compared == [b, a] => self.f.float_pred(compare).swapped(),
            _ => return None,
        };
        let (opcodes, operands) = match pred {
            FloatPred::Olt => ([Minps, Minpd], [a, b]),
            FloatPred::Ogt => ([Maxps, Maxpd], [a, b]),
            FloatPred::Ule => ([Minps, Minpd], [b, a]),
            FloatPred::Uge => ([Maxps, Maxpd], [b, a]),
            _ => return None,
        };
        let lanes = LaneSizes::of(self.f.ty(select));
        self.op(by_lane(lanes.lane, &opcodes)?, lanes.size, &operands.map(|operand| self.input(operand)))
    }

    /// Chooses by a mask whose lanes of `lane` bytes are all ones or zero.
    pub fn blend(
        &mut self,
        size: usize,
        lane: usize,
        is_float: bool,
        [mask, on, off]: [StepInput; 3],
    ) -> Option<StepInput> {
        match (on, off) {
            (_, StepInput::Undefined) => return Some(on),
            (_, StepInput::Zeros) => return self.bitwise(Op::And, size, [mask, on]),
            (StepInput::Zeros, _) => return self.and_not(size, [mask, off]),
            _ => {}
        }
        let opcode = if lane >= 4 && (is_float || !self.has(Pblendvb, size)) { Blendvps } else { Pblendvb };
        let direct = self
            .op_imm(Vpternlogd, size, &[mask, on, off], BITWISE_SELECT)
            .or_else(|| self.op(opcode, size, &[off, on, mask]));
        direct.or_else(|| {
            let parts = [self.bitwise(Op::And, size, [on, mask])?, self.and_not(size, [mask, off])?];
            self.bitwise(Op::Or, size, parts)
        })
    }
}
