//! Operations on one lane of IEEE floats, in the default environment.

use std::cmp::Ordering;

use graver_ir::{Flags, FloatPred, Kind, Op, Type};

use super::{LaneOp, LaneResult};
use crate::terms::{Term, Terms};

/// The flags that allow computing something else. They have no formal meaning, so here they allow nothing.
pub const LICENCES: Flags = Flags::ARCP.union(Flags::CONTRACT).union(Flags::AFN).union(Flags::REASSOC);

/// The bits of the exponent, and those of the significand with its leading one.
#[derive(Clone, Copy)]
struct Format {
    exponent: u32,
    precision: u32,
}

impl Format {
    fn of(ty: Type) -> Option<Format> {
        let is_ieee = ty.is_float() && ty.kind() != Kind::X87;
        is_ieee.then(|| Format { exponent: ty.bits() - ty.precision(), precision: ty.precision() })
    }

    fn conversion(self, name: &str) -> String {
        format!("(_ {name} {} {})", self.exponent, self.precision)
    }

    fn decode(self, t: &mut Terms, bits: Term) -> Term {
        t.uses_floats = true;
        t.define(0, format!("({} {bits})", self.conversion("to_fp")))
    }

    fn encode(self, t: &mut Terms, float: String) -> Term {
        t.uses_floats = true;
        t.define(self.exponent + self.precision, format!("(fp.to_ieee_bv {float})"))
    }

    /// When `nnan` or `ninf` rules the float out.
    fn is_excluded(self, t: &mut Terms, flags: Flags, bits: Term) -> Term {
        let mut is_excluded = Term::FALSE;
        for (flag, test) in [(Flags::NNAN, "fp.isNaN"), (Flags::NINF, "fp.isInfinite")] {
            if flags.contains(flag) {
                let float = self.decode(t, bits);
                let is_of_class = t.unary(test, float);
                is_excluded = t.or(is_excluded, is_of_class);
            }
        }
        is_excluded
    }
}

/// Whether two floats have the same bits, or are both NaN. `None` for any other type.
pub fn is_same_float(t: &mut Terms, ty: Type, a: Term, b: Term) -> Option<Term> {
    let format = Format::of(ty)?;
    if a == b {
        return Some(Term::TRUE);
    }
    let [a, b] = [a, b].map(|bits| format.decode(t, bits));
    Some(t.equal(a, b))
}

/// Applies `nnan`, `ninf` and `nsz` to a result. Gives its bits, and when it is poison.
pub(super) fn under_flags(t: &mut Terms, flags: Flags, ty: Type, bits: Term) -> Option<(Term, Term)> {
    let format = Format::of(ty)?;
    let is_excluded = format.is_excluded(t, flags, bits);
    if !flags.contains(Flags::NSZ) {
        return Some((bits, is_excluded));
    }
    let float = format.decode(t, bits);
    let is_zero = t.unary("fp.isZero", float);
    let wants_other_sign = t.choice(0);
    let changes_sign = t.and(is_zero, wants_other_sign);
    let sign = t.sign_bit(bits.bits);
    let negated = t.binary("bvxor", bits, sign);
    Some((t.ite(changes_sign, negated, bits), is_excluded))
}

pub(super) fn apply(t: &mut Terms, op: &LaneOp) -> Option<LaneResult> {
    let to = op.data.ty.element();
    let flags = op.data.flags;
    if !op.input.is_float() {
        let format = Format::of(to)?;
        let name = if op.data.op == Op::SiToFp { "to_fp" } else { "to_fp_unsigned" };
        let bits = format.encode(t, format!("({} RNE {})", format.conversion(name), op.args[0]));
        let poison = if flags.contains(Flags::NNEG) { t.is_negative(op.args[0]) } else { Term::FALSE };
        return Some(LaneResult::new(bits, poison));
    }
    let format = Format::of(op.input)?;
    let mut result = compute(t, op, format)?;
    for &arg in op.args {
        let is_excluded = format.is_excluded(t, flags, arg);
        result.poison = t.or(result.poison, is_excluded);
    }
    if to.is_float() {
        let (bits, is_excluded) = under_flags(t, flags, to, result.first)?;
        result = LaneResult::new(bits, t.or(result.poison, is_excluded));
    }
    Some(result)
}

fn compute(t: &mut Terms, op: &LaneOp, format: Format) -> Option<LaneResult> {
    use Op::*;
    let to = op.data.ty.element();
    let x = format.decode(t, op.args[0]);
    let mut float = |index: usize| format.decode(t, op.args[index]);
    let rounded = match op.data.op {
        FAdd => format!("(fp.add RNE {x} {})", float(1)),
        FSub => format!("(fp.sub RNE {x} {})", float(1)),
        FMul => format!("(fp.mul RNE {x} {})", float(1)),
        FDiv => format!("(fp.div RNE {x} {})", float(1)),
        Fma => format!("(fp.fma RNE {x} {} {})", float(1), float(2)),
        FMulAdd => {
            let [y, z] = [1, 2].map(float);
            format!("(ite {} (fp.fma RNE {x} {y} {z}) (fp.add RNE (fp.mul RNE {x} {y}) {z}))", t.choice(0))
        }
        Sqrt => format!("(fp.sqrt RNE {x})"),
        Floor => format!("(fp.roundToIntegral RTN {x})"),
        Ceil => format!("(fp.roundToIntegral RTP {x})"),
        RoundToZero => format!("(fp.roundToIntegral RTZ {x})"),
        Round => format!("(fp.roundToIntegral RNA {x})"),
        RoundEven | Rint | NearbyInt => format!("(fp.roundToIntegral RNE {x})"),
        FpExt | FpTrunc => format!("({} RNE {x})", Format::of(to)?.conversion("to_fp")),
        FNeg | FAbs | CopySign => return Some(LaneResult::new(with_sign(t, op), Term::FALSE)),
        FCmp => {
            let y = float(1);
            return Some(LaneResult::new(compare(t, FloatPred::ALL[op.data.payload as usize], x, y), Term::FALSE));
        }
        FpToSi | FpToUi => return Some(to_integer(t, x, to.bits(), op.data.op == FpToSi)),
        _ => return None,
    };
    Some(LaneResult::new(Format::of(to)?.encode(t, rounded), Term::FALSE))
}

fn with_sign(t: &mut Terms, op: &LaneOp) -> Term {
    let top = op.input.bits() - 1;
    let magnitude = t.extract(op.args[0], 0, top);
    let last_sign = t.extract(op.args[op.args.len() - 1], top, 1);
    let sign = match op.data.op {
        Op::FNeg => t.unary("bvnot", last_sign),
        Op::FAbs => t.number(1, 0),
        _ => last_sign,
    };
    t.concat(&[magnitude, sign])
}

fn compare(t: &mut Terms, pred: FloatPred, x: Term, y: Term) -> Term {
    let outcomes = [
        (Some(Ordering::Less), format!("(fp.lt {x} {y})")),
        (Some(Ordering::Equal), format!("(fp.eq {x} {y})")),
        (Some(Ordering::Greater), format!("(fp.gt {x} {y})")),
        (None, format!("(or (fp.isNaN {x}) (fp.isNaN {y}))")),
    ];
    let mut holds = Term::FALSE;
    for (_, test) in outcomes.into_iter().filter(|&(order, _)| pred.accepts(order)) {
        let test = t.define(0, test);
        holds = t.or(holds, test);
    }
    t.to_bit(holds)
}

fn to_integer(t: &mut Terms, x: Term, bits: u32, is_signed: bool) -> LaneResult {
    // The bounds are powers of two, which this format holds exactly whatever the width.
    const QUAD: Format = Format { exponent: 15, precision: 113 };
    const QUAD_BIAS: u32 = 16383;
    let whole = t.define(0, format!("({} RNE (fp.roundToIntegral RTZ {x}))", QUAD.conversion("to_fp")));
    let exponent = QUAD_BIAS + bits - u32::from(is_signed);
    let limit = t.define(0, format!("(fp #b0 (_ bv{exponent} 15) (_ bv0 112))"));
    let least = if is_signed { format!("(fp.neg {limit})") } else { "(_ +zero 15 113)".into() };
    let fits = t.define(0, format!("(and (fp.leq {least} {whole}) (fp.lt {whole} {limit}))"));
    let name = if is_signed { "fp.to_sbv" } else { "fp.to_ubv" };
    LaneResult::new(t.define(bits, format!("((_ {name} {bits}) RTZ {x})")), t.not(fits))
}
