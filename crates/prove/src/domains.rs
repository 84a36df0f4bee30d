//! The transfer functions of known bits and of ranges, at the widths that machines have.
//!
//! Their operands are sampled; for each sample, the result is proved for all the numbers that they stand for. The tests
//! of `graver-opt` try all operands at up to four bits.

use anyhow::Result;
use graver_ir::values::{IntRange, KnownBits};
use graver_ir::{Flags, NodeData, Op, Props, Type, low_mask};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::semantics::{self, Lane, Symbolic};
use crate::terms::{Term, Terms};
use crate::{Answer, Report, Solver, Verdict};

const UNARY: [Op; 8] = [Op::Trunc, Op::ZExt, Op::SExt, Op::Abs, Op::Ctlz, Op::Cttz, Op::Ctpop, Op::Bswap];

trait Domain: Copy + std::fmt::Debug {
    const NAME: &str;
    fn sample(random: &mut SmallRng, bits: u32) -> Self;
    fn holds(self, t: &mut Terms, number: Term) -> Term;
    fn transfer(data: NodeData, operands: &[Self]) -> Self;
}

/// Small ones, ones near a power of two, and any.
fn sample_number(random: &mut SmallRng, bits: u32) -> u64 {
    let number = match random.random_range(0..3) {
        0 => random.random_range(-4..i64::from(bits)) as u64,
        1 => (1u64 << random.random_range(0..bits)).wrapping_add_signed(random.random_range(-2..2)),
        _ => (random.random::<i64>() >> random.random_range(0..64)) as u64,
    };
    number & low_mask(bits)
}

pub(crate) fn has_bits(t: &mut Terms, number: Term, known: KnownBits) -> Term {
    let mut holds = Term::TRUE;
    if known.zeros | known.ones != 0 {
        let mask = t.number(known.bits, known.zeros | known.ones);
        let masked = t.binary("bvand", number, mask);
        holds = t.equal_to(masked, known.ones);
    }
    if known.sign_bits > 1 {
        let significant = t.extract(number, 0, known.bits - known.sign_bits + 1);
        let extended = t.resize(significant, known.bits, true);
        let has_sign_bits = t.equal(extended, number);
        holds = t.and(holds, has_sign_bits);
    }
    holds
}

impl Domain for KnownBits {
    const NAME: &str = "known bits";

    fn sample(random: &mut SmallRng, bits: u32) -> KnownBits {
        let count = random.random_range(1..4);
        let members = (0..count).map(|_| KnownBits::exactly(bits, sample_number(random, bits)));
        members.reduce(KnownBits::join).expect("there is one")
    }

    fn holds(self, t: &mut Terms, number: Term) -> Term {
        if self.has_conflict() { Term::FALSE } else { has_bits(t, number, self) }
    }

    fn transfer(data: NodeData, operands: &[KnownBits]) -> KnownBits {
        match *operands {
            [a, b] => KnownBits::of_binary(data.op, data.flags, a, b),
            _ => KnownBits::of_unary(data.op, data.flags, operands[0], data.ty.bits()),
        }
    }
}

impl Domain for IntRange {
    const NAME: &str = "range";

    fn sample(random: &mut SmallRng, bits: u32) -> IntRange {
        let first = sample_number(random, bits);
        IntRange::between(first, first.wrapping_add(sample_number(random, bits)) & low_mask(bits), bits)
    }

    fn holds(self, t: &mut Terms, number: Term) -> Term {
        let first = t.number(self.bits(), self.first());
        let span = t.number(self.bits(), self.span());
        let distance = t.binary("bvsub", number, first);
        t.test("bvule", distance, span)
    }

    fn transfer(data: NodeData, operands: &[IntRange]) -> IntRange {
        match *operands {
            [a, b] => IntRange::of_binary(data.op, data.flags, a, b),
            _ => IntRange::of_unary(data.op, data.flags, operands[0], data.ty.bits()),
        }
    }
}

/// Tries so many samples for each domain and operation.
pub fn prove(solver: &mut Solver, bits: u32, samples: u32, report: &mut Report) -> Result<()> {
    let mut random = SmallRng::seed_from_u64(bits.into());
    let binary = Op::ALL.iter().copied().filter(|op| op.has(Props::BINARY));
    for op in binary.chain(UNARY) {
        let result_bits = match op {
            Op::Trunc => bits / 2,
            Op::ZExt | Op::SExt if bits == 64 => continue,
            Op::ZExt | Op::SExt => 2 * bits,
            Op::Bswap if bits == 8 => continue,
            _ => bits,
        };
        for _ in 0..samples {
            let flags = op.info().flags & Flags::from_bits_truncate(random.random());
            let data = NodeData::new(op, Type::int(result_bits)).with_flags(flags);
            prove_sample::<KnownBits>(solver, data, bits, &mut random, report)?;
            prove_sample::<IntRange>(solver, data, bits, &mut random, report)?;
        }
    }
    Ok(())
}

fn prove_sample<D: Domain>(
    solver: &mut Solver,
    data: NodeData,
    bits: u32,
    random: &mut SmallRng,
    report: &mut Report,
) -> Result<()> {
    let count = if data.op.has(Props::BINARY) { 2 } else { 1 };
    let elements: Vec<D> = (0..count).map(|_| D::sample(random, bits)).collect();
    let claimed = D::transfer(data, &elements);

    let mut t = Terms::default();
    let mut premise = Term::TRUE;
    let mut operands = Vec::new();
    for element in &elements {
        let number = t.variable(bits);
        let is_member = element.holds(&mut t, number);
        premise = t.and(premise, is_member);
        operands.push(Symbolic { ty: Type::int(bits), lanes: vec![Lane::new(number, Term::FALSE)] });
    }
    let effect = semantics::apply(&mut t, data, &operands).expect("integer operations are modelled");
    let result = effect.results[0].lanes[0];
    let is_member = claimed.holds(&mut t, result.bits);
    let claim = t.any([effect.undefined, result.poison, is_member]);
    let theorem = t.implies(premise, claim);
    let verdict = match solver.solve(&t.refutation_of(theorem))? {
        Answer::NoCounterexample => Verdict::Proved,
        Answer::Counterexample => Verdict::Refuted(format!("{data:?} of {elements:?} gives {claimed:?}")),
        Answer::Unknown => Verdict::timed_out(),
    };
    report.count(&format!("the {} of `{}` at {bits} bits", D::NAME, data.op.name()), verdict);
    Ok(())
}
