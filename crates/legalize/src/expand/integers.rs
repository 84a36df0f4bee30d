//! Integer operations in terms of basic arithmetic, comparison and selection.

use graver_ir::{Flags, IntPred, NodeData, Op, Type, Value, low_mask};
use smallvec::smallvec;

use crate::build::extension;
use crate::rewriter::{Replacements, Rewriter, one};

/// A word in which runs of `run` ones and as many zeros alternate.
fn alternating(run: u32) -> u64 {
    u64::MAX / ((1 << run) + 1)
}

impl Rewriter<'_> {
    pub(super) fn expand_integer(&mut self, node: Value) -> Replacements {
        use Op::*;
        let op = self.f.op(node);
        let ty = self.ty(node);
        let a = self.f.operand(node, 0);
        let b = *self.f.operands(node).last()?;
        one(match op {
            SMin => self.extremum(IntPred::Slt, a, b),
            SMax => self.extremum(IntPred::Sgt, a, b),
            UMin => self.extremum(IntPred::Ult, a, b),
            UMax => self.extremum(IntPred::Ugt, a, b),
            Abs => {
                let is_negative = self.icmp(IntPred::Slt, a, 0);
                let negated = self.negate(a);
                self.select(is_negative, negated, a)
            }
            Ctpop => self.count_ones(a),
            Ctlz | Cttz => self.count_zeros(op, a, self.f.flags(node)),
            Bswap => self.swap_runs(a, 8, ty.bits()),
            BitReverse => {
                let swapped = if ty.bits() > 8 { self.op(Bswap, &[a]) } else { a };
                self.swap_runs(swapped, 1, 8)
            }
            Fshl | Fshr => self.funnel_shift(op, self.f.args(node)),
            UAddSat | USubSat | SAddSat | SSubSat => self.saturate(op, a, b),
            UAddOverflow | USubOverflow | SAddOverflow | SSubOverflow | UMulOverflow | SMulOverflow => {
                let (result, overflowed) = self.detect_overflow(op, a, b);
                return Some(smallvec![result, overflowed]);
            }
            UAddCarry | USubBorrow => {
                let step = if op == UAddCarry { UAddOverflow } else { USubOverflow };
                let [a, b, carry] = self.f.args(node);
                let carry = self.cast(ZExt, carry, ty);
                let (partial, first_carry) = self.detect_overflow(step, a, b);
                let (result, second_carry) = self.detect_overflow(step, partial, carry);
                return Some(smallvec![result, self.or(first_carry, second_carry)]);
            }
            UCmp | SCmp => {
                let above = if op == SCmp { IntPred::Sgt } else { IntPred::Ugt };
                let [greater, less] = [above, above.swapped()].map(|pred| {
                    let holds = self.icmp(pred, a, b);
                    self.cast(ZExt, holds, ty)
                });
                self.sub(greater, less)
            }
            // A product of two words is itself built on these.
            UMulHigh | SMulHigh if ty.bits() != 64 => {
                let double = ty.with_element(Type::int(2 * ty.bits()));
                let [a, b] = [a, b].map(|value| self.cast(extension(op == SMulHigh), value, double));
                let product = self.mul(a, b);
                let high = self.lshr(product, ty.bits());
                self.cast(Trunc, high, ty)
            }
            UDiv | SDiv | URem | SRem if !ty.is_vector() => self.expand_division(node)?,
            _ => return None,
        })
    }

    fn extremum(&mut self, prefers_first: IntPred, a: Value, b: Value) -> Value {
        let takes_first = self.icmp(prefers_first, a, b);
        self.select(takes_first, a, b)
    }

    /// Sums neighbouring fields of 1, 2 and 4 bits, and then the bytes.
    fn count_ones(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let odd = self.lshr(value, 1);
        let odd = self.and(odd, alternating(1));
        let pairs = self.sub(value, odd);
        let upper = self.lshr(pairs, 2);
        let [upper, lower] = [upper, pairs].map(|fields| self.and(fields, alternating(2)));
        let nibbles = self.add(upper, lower);
        let upper = self.lshr(nibbles, 4);
        let bytes = self.add(upper, nibbles);
        let mut sums = self.and(bytes, alternating(4));
        if ty.is_vector() && self.has_operation(Op::ByteDistance, ty.bits()) {
            let zeros = self.constant(ty, 0);
            return self.op(Op::ByteDistance, &[sums, zeros]);
        }
        if ty.is_vector() {
            for log in 3..ty.bits().ilog2() {
                let raised = self.shl(sums, 1u32 << log);
                sums = self.add(sums, raised);
            }
        } else {
            sums = self.mul(sums, u64::MAX / 0xff);
        }
        self.lshr(sums, ty.bits() - 8)
    }

    fn count_zeros(&mut self, op: Op, value: Value, flags: Flags) -> Value {
        let ty = self.ty(value);
        if !ty.is_vector() && !flags.contains(Flags::EDGE_POISON) {
            // The target may have an instruction that can't take zero.
            let count = self.node(NodeData::new(op, ty).with_flags(Flags::EDGE_POISON), &[value]);
            let is_zero = self.icmp(IntPred::Eq, value, 0);
            return self.select(is_zero, ty.bits(), count);
        }
        // Sets every bit but the zeros that are counted.
        let mut others = value;
        if op == Op::Cttz {
            let negated = self.negate(value);
            others = self.or(value, negated);
        } else {
            for log in 0..ty.bits().ilog2() {
                let lowered = self.lshr(others, 1u32 << log);
                others = self.or(others, lowered);
            }
        }
        let counted = self.not(others);
        self.op(Op::Ctpop, &[counted])
    }

    /// Reverses the order of the runs of `run` bits within each field of `field` bits.
    fn swap_runs(&mut self, mut value: Value, run: u32, field: u32) -> Value {
        for run in (run.ilog2()..field.ilog2()).map(|log| 1u32 << log) {
            let mask = alternating(run) & low_mask(self.ty(value).bits());
            let lower = self.and(value, mask);
            let upper = self.lshr(value, run);
            let raised = self.shl(lower, run);
            let lowered = self.and(upper, mask);
            value = self.or(raised, lowered);
        }
        value
    }

    fn funnel_shift(&mut self, op: Op, [high, low, amount]: [Value; 3]) -> Value {
        let ty = self.ty(high);
        let is_left = op == Op::Fshl;
        let bits = ty.bits();
        let words = self.f.const_words(amount).filter(|words| words[1..].iter().all(|&word| word == 0));
        let constant_amount = match words {
            Some(words) => Some((words[0] % u64::from(bits)) as u32),
            None if bits == 1 => Some(0),
            None => None,
        };
        let (raised, lowered) = match constant_amount {
            Some(0) => return if is_left { high } else { low },
            Some(amount) => {
                let amount = if is_left { amount } else { bits - amount };
                (self.shl(high, amount), self.lshr(low, bits - amount))
            }
            None => {
                let amount = if bits.is_power_of_two() {
                    self.and(amount, bits - 1)
                } else {
                    self.binary(Op::URem, amount, bits)
                };
                // The other operand moves in two steps, since one might be by the whole width.
                let top = self.constant(ty, bits - 1);
                let rest = self.sub(top, amount);
                if is_left {
                    let low = self.lshr(low, 1);
                    (self.shl(high, amount), self.lshr(low, rest))
                } else {
                    let high = self.shl(high, 1);
                    (self.shl(high, rest), self.lshr(low, amount))
                }
            }
        };
        self.or(raised, lowered)
    }

    fn saturate(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let (checked, limit) = match op {
            Op::UAddSat => (Op::UAddOverflow, self.constant(ty, -1)),
            Op::USubSat => (Op::USubOverflow, self.constant(ty, 0)),
            _ => {
                // The result overflows in the direction of the first operand's sign.
                let sign = self.sign_fill(a);
                let greatest = self.low_ones(ty, ty.bits() - 1);
                (if op == Op::SAddSat { Op::SAddOverflow } else { Op::SSubOverflow }, self.xor(sign, greatest))
            }
        };
        let (result, overflowed) = self.plain().overflowing(checked, a, b);
        self.select(overflowed, limit, result)
    }

    fn detect_overflow(&mut self, op: Op, a: Value, b: Value) -> (Value, Value) {
        let arithmetic = match op {
            Op::UAddOverflow | Op::SAddOverflow => Op::Add,
            Op::USubOverflow | Op::SSubOverflow => Op::Sub,
            Op::UMulOverflow | Op::SMulOverflow => Op::Mul,
            _ => unreachable!("not an operation that detects overflow"),
        };
        let result = self.binary(arithmetic, a, b);
        let overflowed = match op {
            Op::UAddOverflow => self.icmp(IntPred::Ult, result, a),
            Op::USubOverflow => self.icmp(IntPred::Ult, a, b),
            Op::SAddOverflow | Op::SSubOverflow => {
                let changed = self.xor(result, a);
                let could_not = self.xor(if op == Op::SAddOverflow { result } else { a }, b);
                let wrong_sign = self.and(changed, could_not);
                self.icmp(IntPred::Slt, wrong_sign, 0)
            }
            Op::UMulOverflow => {
                let high = self.binary(Op::UMulHigh, a, b);
                self.icmp(IntPred::Ne, high, 0)
            }
            _ => {
                let high = self.binary(Op::SMulHigh, a, b);
                let sign = self.sign_fill(result);
                self.icmp(IntPred::Ne, high, sign)
            }
        };
        (result, overflowed)
    }
}
