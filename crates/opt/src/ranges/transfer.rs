//! The interval of an operation's result, from those of its operands. Results that are poison may lie outside it.

use graver_ir::{Flags, Op, low_mask};

use super::Interval;

type Bounds = (i128, i128);

fn unsigned(interval: Interval) -> Bounds {
    let (least, greatest) = interval.unsigned();
    (least.into(), greatest.into())
}

fn signed(interval: Interval) -> Bounds {
    let (least, greatest) = interval.signed();
    (least.into(), greatest.into())
}

pub(crate) fn unary(op: Op, flags: Flags, a: Interval, bits: u32) -> Interval {
    let (least, greatest) = match op {
        Op::Trunc => a.unrolled(),
        Op::ZExt if flags.contains(Flags::NNEG) => (signed(a).0.max(0), signed(a).1.max(0)),
        Op::ZExt => unsigned(a),
        Op::SExt => signed(a),
        Op::Ctlz | Op::Cttz | Op::Ctpop => (0, bits.into()),
        Op::Abs => {
            let most = signed(a).0.abs().max(signed(a).1.abs());
            (0, if flags.contains(Flags::EDGE_POISON) { most.min(signed(Interval::full(bits)).1) } else { most })
        }
        _ => return Interval::full(bits),
    };
    Interval::wrapping(least, greatest, bits)
}

pub(crate) fn binary(op: Op, flags: Flags, a: Interval, b: Interval) -> Interval {
    let bits = a.bits();
    let (a_least, a_most) = unsigned(a);
    let (b_least, b_most) = unsigned(b);
    let amount = b.constant().filter(|&amount| amount < bits.into());
    let (least, greatest) = match op {
        Op::Add => return arithmetic(flags, a, b, |a, b| Some((a.0 + b.0, a.1 + b.1))),
        Op::Sub => return arithmetic(flags, a, b, |a, b| Some((a.0 - b.1, a.1 - b.0))),
        Op::Mul => return arithmetic(flags, a, b, product),
        Op::Shl if let Some(amount) = amount => {
            return arithmetic(flags, a, b, |a, _| product(a, (1 << amount, 1 << amount)));
        }
        Op::And | Op::Or | Op::Xor if a_least == a_most && b_least == b_most => {
            let both = a_least & b_least;
            let either = a_least | b_least;
            let exact = if op == Op::And {
                both
            } else if op == Op::Or {
                either
            } else {
                either - both
            };
            (exact, exact)
        }
        Op::And => (0, a_most.min(b_most)),
        Op::Or | Op::Xor => {
            let most = low_mask(128 - (a_most | b_most).leading_zeros());
            (if op == Op::Or { a_least.max(b_least) } else { 0 }, most.into())
        }
        Op::LShr => (a_least >> b_most.min(64), a_most >> b_least.min(64)),
        Op::AShr if let Some(amount) = amount => (signed(a).0 >> amount, signed(a).1 >> amount),
        Op::AShr => (signed(a).0.min(0), signed(a).1.max(0)),
        Op::UDiv => (a_least / b_most.max(1), a_most / b_least.max(1)),
        Op::URem => (0, a_most.min(b_most.max(1) - 1)),
        Op::SDiv if signed(b).0 > 0 => ((signed(a).0 / b_least).min(0), (signed(a).1 / b_least).max(0)),
        Op::SRem if signed(b).0 > 0 => (signed(a).0.clamp(1 - b_most, 0), signed(a).1.clamp(0, b_most - 1)),
        Op::UMin => (a_least.min(b_least), a_most.min(b_most)),
        Op::UMax => (a_least.max(b_least), a_most.max(b_most)),
        Op::SMin => (signed(a).0.min(signed(b).0), signed(a).1.min(signed(b).1)),
        Op::SMax => (signed(a).0.max(signed(b).0), signed(a).1.max(signed(b).1)),
        _ => return Interval::full(bits),
    };
    Interval::wrapping(least, greatest, bits)
}

fn product(a: Bounds, b: Bounds) -> Option<Bounds> {
    let corners = [a.0.checked_mul(b.0)?, a.0.checked_mul(b.1)?, a.1.checked_mul(b.0)?, a.1.checked_mul(b.1)?];
    Some((corners.into_iter().min()?, corners.into_iter().max()?))
}

/// `exact` is the operation on unbounded integers. A flag rules out the results that would wrap.
#[inline]
fn arithmetic(flags: Flags, a: Interval, b: Interval, exact: impl Fn(Bounds, Bounds) -> Option<Bounds>) -> Interval {
    let full = Interval::full(a.bits());
    let wrapped = |(least, greatest)| Interval::wrapping(least, greatest, a.bits());
    let mut result = exact(a.unrolled(), b.unrolled()).map_or(full, wrapped);
    for (flag, view) in [(Flags::NSW, signed as fn(Interval) -> Bounds), (Flags::NUW, unsigned)] {
        if flags.contains(flag)
            && let Some((least, greatest)) = exact(view(a), view(b))
        {
            let (bottom, top) = view(full);
            result =
                result.intersect(wrapped((least.clamp(bottom, top), greatest.clamp(bottom, top)))).unwrap_or(result);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use graver_eval::{Choices, Datum, evaluate_one};
    use graver_ir::{NodeData, Type};

    use super::*;

    const BITS: u32 = 3;

    /// `None` for poison and for undefined behaviour.
    fn evaluate(data: NodeData, operands: &[u64]) -> Option<u64> {
        let operands: Vec<Datum> = operands.iter().map(|&bits| Datum::new(Type::int(BITS), bits)).collect();
        evaluate_one(data, &operands.iter().collect::<Vec<_>>(), &mut Choices::new(0)).ok()?.to_u64()
    }

    fn variants(op: Op, bits: u32) -> impl Iterator<Item = NodeData> {
        let flags = [Flags::NONE, Flags::NSW, Flags::NUW, Flags::WRAP, Flags::NNEG, Flags::EDGE_POISON];
        let allowed = flags.into_iter().filter(move |&flags| op.info().flags.contains(flags));
        allowed.map(move |flags| NodeData::new(op, Type::int(bits)).with_flags(flags))
    }

    #[test]
    fn binary_results_stay_within_their_interval() {
        use Op::*;
        let ops = [Add, Sub, Mul, Shl, LShr, AShr, And, Or, Xor, UDiv, SDiv, URem, SRem, UMin, UMax, SMin, SMax];
        for data in ops.into_iter().flat_map(|op| variants(op, BITS)) {
            let table: Vec<_> =
                (0..1 << (2 * BITS)).map(|i| evaluate(data, &[i >> BITS, i & low_mask(BITS)])).collect();
            for (a, b) in Interval::all(BITS).flat_map(|a| Interval::all(BITS).map(move |b| (a, b))) {
                let result = binary(data.op, data.flags, a, b);
                let pairs = a.members().flat_map(|x| b.members().map(move |y| (x << BITS | y) as usize));
                assert!(pairs.filter_map(|i| table[i]).all(|z| result.contains(z)), "{data:?} {a:?} {b:?}");
            }
        }
    }

    #[test]
    fn unary_results_stay_within_their_interval() {
        let ops = [(Op::Trunc, 2), (Op::ZExt, 5), (Op::SExt, 5), (Op::Abs, BITS), (Op::Ctlz, BITS), (Op::Ctpop, BITS)];
        for data in ops.into_iter().flat_map(|(op, bits)| variants(op, bits)) {
            for a in Interval::all(BITS) {
                let result = unary(data.op, data.flags, a, data.ty.bits());
                assert!(a.members().filter_map(|x| evaluate(data, &[x])).all(|z| result.contains(z)), "{data:?} {a:?}");
            }
        }
    }
}
