//! Integer arithmetic on vectors. What has no good sequence here is left to the legalizer.

use graver_ir::{Op, Value, low_mask};

use super::pattern::{Pick, ShuffleMask};
use super::plan::{InstructionPlan, StepInput, by_lane, by_small_lane, lane_size, register_size};
use super::table::VectorOpcode::{self, *};

/// The one instruction for an operation, by the size of its lanes.
fn instruction(op: Op, lane: usize) -> Option<VectorOpcode> {
    let choices: &[VectorOpcode] = match op {
        Op::Add => &[Paddb, Paddw, Paddd, Paddq],
        Op::Sub => &[Psubb, Psubw, Psubd, Psubq],
        Op::SMin => &[Pminsb, Pminsw, Pminsd, Vpminsq],
        Op::SMax => &[Pmaxsb, Pmaxsw, Pmaxsd, Vpmaxsq],
        Op::UMin => &[Pminub, Pminuw, Pminud, Vpminuq],
        Op::UMax => &[Pmaxub, Pmaxuw, Pmaxud, Vpmaxuq],
        Op::Abs => &[Pabsb, Pabsw, Pabsd, Vpabsq],
        Op::Ctpop => &[Vpopcntb, Vpopcntw, Vpopcntd, Vpopcntq],
        Op::SAddSat => &[Paddsb, Paddsw],
        Op::SSubSat => &[Psubsb, Psubsw],
        Op::UAddSat => &[Paddusb, Paddusw],
        Op::USubSat => &[Psubusb, Psubusw],
        Op::Ctlz => return by_lane(lane, &[Vplzcntd, Vplzcntq]),
        Op::Mul => return by_lane(lane, &[Pmullw, Pmulld, Vpmullq]),
        Op::UMulHigh => return (lane == 2).then_some(Pmulhuw),
        Op::ByteDistance => return (lane == 8).then_some(Psadbw),
        Op::PairProduct => return (lane == 4).then_some(Pmaddwd),
        Op::SMulHigh => return (lane == 2).then_some(Pmulhw),
        _ => &[],
    };
    by_small_lane(lane, choices)
}

/// The length of a register and of its lanes, in bytes.
#[derive(Clone, Copy)]
pub(super) struct LaneSizes {
    pub size: usize,
    pub lane: usize,
}

impl LaneSizes {
    pub fn of(ty: graver_ir::Type) -> LaneSizes {
        LaneSizes { size: register_size(ty), lane: lane_size(ty) }
    }

    pub fn bits(self) -> u32 {
        8 * self.lane as u32
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }
}

impl InstructionPlan<'_> {
    /// An operation that is one instruction.
    pub fn simple(&mut self, op: Op, lanes: LaneSizes, inputs: &[StepInput]) -> Option<StepInput> {
        self.op(instruction(op, lanes.lane)?, lanes.size, inputs)
    }

    /// `And`, `Or` or `Xor`. AVX without AVX2 has them only for floats.
    pub fn bitwise(&mut self, op: Op, size: usize, inputs: [StepInput; 2]) -> Option<StepInput> {
        let (for_integers, for_floats) = match op {
            Op::And => (Pand, Andps),
            Op::Or => (Por, Orps),
            Op::Xor => (Pxor, Xorps),
            _ => return None,
        };
        self.op(for_integers, size, &inputs).or_else(|| self.op(for_floats, size, &inputs))
    }

    /// `!inputs[0] & inputs[1]`.
    pub fn and_not(&mut self, size: usize, inputs: [StepInput; 2]) -> Option<StepInput> {
        self.op(Pandn, size, &inputs).or_else(|| self.op(Andnps, size, &inputs))
    }

    /// The value whose complement this is.
    pub fn complement_of(&self, mut value: Value) -> Option<Value> {
        if self.f.op(value) == Op::Bitcast && self.f.ty(self.f.operand(value, 0)).is_vector() {
            value = self.f.operand(value, 0);
        }
        self.with_splat(value, Op::Xor, low_mask(self.f.ty(value).bits()))
    }

    pub fn integer(&mut self, node: Value) -> Option<StepInput> {
        let op = self.f.op(node);
        let lanes = LaneSizes::of(self.f.ty(node));
        let operands = self.f.operands(node);
        let first = operands[0];
        let last = operands[operands.len() - 1];
        let size = lanes.size;
        let a = self.input(first);
        let b = self.input(last);
        if op == Op::Mul
            && lanes.lane == 8
            && let Some(product) = self.product_of_halves(size, [first, last])
        {
            return Some(product);
        }
        if op == Op::Mul && lanes.lane == 4 && [first, last].iter().all(|&factor| self.fits_word(factor)) {
            // With one upper word cleared, only the product of the lower words is left of the sum.
            let mask = self.splat(size, 4, 0xffff);
            if let Some(product) =
                self.bitwise(Op::And, size, [b, mask]).and_then(|low| self.op(Pmaddwd, size, &[a, low]))
            {
                return Some(product);
            }
        }
        if let Some(result) = self.simple(op, lanes, &[a, b][..operands.len().min(2)]) {
            return Some(result);
        }
        match op {
            Op::And => match (self.complement_of(first), self.complement_of(last)) {
                (Some(inverted), _) => self.and_not(size, [self.input(inverted), b]),
                (_, Some(inverted)) => self.and_not(size, [self.input(inverted), a]),
                _ => self.bitwise(op, size, [a, b]),
            },
            Op::Or | Op::Xor => self.bitwise(op, size, [a, b]),
            Op::Mul => self.multiply(lanes, a, b),
            Op::SMulHigh if lanes.lane == 4 && !self.has(Pmuldq, size) => {
                // As an unsigned number, a negative factor is too great by 2^32.
                let mut high = self.pairs_of_products(Pmuludq, size, [a, b], 1)?;
                for (factor, other) in [(first, b), (last, a)] {
                    let excess = match self.splat_bits(factor) {
                        Some(bits) if bits & lanes.sign() == 0 => continue,
                        Some(_) => other,
                        None => {
                            let sign = self.shift_by(Op::AShr, lanes, self.input(factor), 31)?;
                            self.op(Pand, size, &[sign, other])?
                        }
                    };
                    high = self.op(Psubd, size, &[high, excess])?;
                }
                Some(high)
            }
            Op::UMulHigh | Op::SMulHigh if lanes.lane == 4 => {
                self.pairs_of_products(if op == Op::UMulHigh { Pmuludq } else { Pmuldq }, size, [a, b], 1)
            }
            Op::UMin | Op::UMax if lanes.lane == 2 => {
                let excess = self.op(Psubusw, size, &[a, b])?;
                if op == Op::UMin { self.op(Psubw, size, &[a, excess]) } else { self.op(Paddw, size, &[excess, b]) }
            }
            Op::Abs => self.absolute(lanes, a),
            Op::Ctpop => self.count_ones(lanes, a),
            Op::Bswap => self.permute(a, size, 1, |at| Pick::from(0, at ^ (lanes.lane - 1))),
            Op::Shl | Op::LShr | Op::AShr => self.shift(op, lanes, a, last),
            Op::Fshl | Op::Fshr if first == operands[1] => self.rotate(op, lanes, a, last),
            _ => None,
        }
    }

    /// A 64-bit product of two numbers that are extended from 32 bits.
    fn product_of_halves(&mut self, size: usize, factors: [Value; 2]) -> Option<StepInput> {
        let unsigned = factors.map(|factor| {
            self.with_splat(factor, Op::And, u32::MAX.into()).or(self.fits_half(factor).then_some(factor))
        });
        let signed = factors.map(|factor| {
            let in_register =
                self.with_splat(factor, Op::AShr, 32).and_then(|raised| self.with_splat(raised, Op::Shl, 32));
            let is_extended = self.f.op(factor) == Op::SExt && self.f.ty(self.f.operand(factor, 0)).bits() <= 32;
            in_register.or(is_extended.then_some(factor))
        });
        match (unsigned, signed) {
            ([Some(a), Some(b)], _) => self.op(Pmuludq, size, &[self.input(a), self.input(b)]),
            (_, [Some(a), Some(b)]) => self.op(Pmuldq, size, &[self.input(a), self.input(b)]),
            _ => None,
        }
    }

    /// Whether each 32-bit lane is known to be a signed number of 16 bits.
    fn fits_word(&self, value: Value) -> bool {
        match self.f.op(value) {
            Op::SExt => self.f.ty(self.f.operand(value, 0)).bits() <= 16,
            Op::ZExt => self.f.ty(self.f.operand(value, 0)).bits() < 16,
            _ => self
                .constant_lanes(value)
                .is_some_and(|lanes| lanes.iter().all(|&lane| i16::try_from(lane as i32).is_ok())),
        }
    }

    /// Whether the upper half of each 64-bit lane is known to be zero.
    fn fits_half(&self, value: Value) -> bool {
        match self.f.op(value) {
            Op::ZExt => self.f.ty(self.f.operand(value, 0)).bits() <= 32,
            Op::LShr => self.splat_bits(self.f.operand(value, 1)).is_some_and(|amount| amount >= 32),
            _ => self.constant_lanes(value).is_some_and(|lanes| lanes.iter().all(|&lane| lane >> 32 == 0)),
        }
    }

    pub fn multiply(&mut self, lanes: LaneSizes, a: StepInput, b: StepInput) -> Option<StepInput> {
        let size = lanes.size;
        self.simple(Op::Mul, lanes, &[a, b]).or_else(|| match lanes.lane {
            1 => {
                let low_bytes = self.splat(size, 2, 0xff);
                let even = self.op(Pmullw, size, &[a, b])?;
                let odd = [self.op_imm(PsrlwImm, size, &[a], 8)?, self.and_not(size, [low_bytes, b])?];
                let both = [self.op(Pand, size, &[even, low_bytes])?, self.op(Pmullw, size, &odd)?];
                self.op(Por, size, &both)
            }
            4 => self.pairs_of_products(Pmuludq, size, [a, b], 0),
            8 => {
                let [high_a, high_b] = [a, b].map(|factor| self.op_imm(PsrlqImm, size, &[factor], 32));
                let cross = [self.op(Pmuludq, size, &[high_a?, b])?, self.op(Pmuludq, size, &[high_b?, a])?];
                let cross = self.op(Paddq, size, &cross)?;
                let parts = [self.op_imm(PsllqImm, size, &[cross], 32)?, self.op(Pmuludq, size, &[a, b])?];
                self.op(Paddq, size, &parts)
            }
            _ => None,
        })
    }

    /// Multiplies the even and the odd 32-bit lanes in full, and takes one half of each product.
    fn pairs_of_products(
        &mut self,
        opcode: VectorOpcode,
        size: usize,
        factors: [StepInput; 2],
        half: usize,
    ) -> Option<StepInput> {
        let f = self.f;
        let is_uniform = |value: Value| {
            f.ty(value).bits() <= 32
                && (f.op(value) == Op::Const || f.op(value) == Op::Shuffle && f.op(f.operand(value, 2)) == Op::Const)
        };
        let [a, b] = factors.map(|factor| match factor {
            StepInput::Value(value) if is_uniform(value) => Some(factor),
            _ => self.op_imm(Pshufd, size, &[factor], 0b11_11_01_01),
        });
        let products = [self.op(opcode, size, &factors)?, self.op(opcode, size, &[a?, b?])?];
        let pattern = ShuffleMask::of_lanes(size, 4, |at| Pick::from(at % 2, at / 2 * 2 + half));
        self.shuffle(products, &pattern, false)
    }

    fn absolute(&mut self, lanes: LaneSizes, value: StepInput) -> Option<StepInput> {
        if lanes.lane <= 2 {
            let negated = self.simple(Op::Sub, lanes, &[StepInput::Zeros, value])?;
            return self.simple(if lanes.lane == 1 { Op::UMin } else { Op::SMax }, lanes, &[negated, value]);
        }
        let sign = self.shift_by(Op::AShr, lanes, value, lanes.bits() - 1)?;
        let flipped = self.op(Pxor, lanes.size, &[value, sign])?;
        self.simple(Op::Sub, lanes, &[flipped, sign])
    }

    /// Looks up each nibble in a table, and sums the bytes of each lane.
    fn count_ones(&mut self, LaneSizes { size, lane }: LaneSizes, value: StepInput) -> Option<StepInput> {
        let table = self.lanes(size, 1, |at| (at % 16).count_ones().into());
        let mask = self.splat(size, 1, 15);
        let [low, high] = [value, self.op_imm(PsrlwImm, size, &[value], 4)?].map(|nibbles| {
            let nibbles = self.op(Pand, size, &[nibbles, mask])?;
            self.op(Pshufb, size, &[table, nibbles])
        });
        let bytes = self.op(Paddb, size, &[low?, high?])?;
        let ones = [self.splat(size, 1, 1), self.splat(size, 2, 1)];
        let words = self.op(Pmaddubsw, size, &[bytes, ones[0]])?;
        let sums = [
            bytes,
            words,
            self.op(Pmaddwd, size, &[words, ones[1]])?,
            self.op(Psadbw, size, &[bytes, StepInput::Zeros])?,
        ];
        by_lane(lane, &sums)
    }
}
