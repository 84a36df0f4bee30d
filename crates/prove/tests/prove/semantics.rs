//! The terms of each operation must give what the evaluator does.

use graver_eval::{BigUint, Choices, Datum, Failure, evaluate};
use graver_ir::{Flags, FloatPred, IntPred, NodeData, Op, Props, Type, TypeClass, TypeRule};
use graver_prove::semantics::{self, LICENCES, Lane, Symbolic};
use graver_prove::terms::{Term, Terms};
use graver_prove::{Answer, Solver};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::TIME_LIMIT;

/// For each operation. Each has flags and a predicate of its own.
const CASES: usize = 150;

fn lane(random: &mut SmallRng, ty: Type) -> Option<BigUint> {
    // Zeros, a denormal, halves, ones, the greatest, infinities and a NaN.
    const HALVES: [u64; 13] =
        [0, 0x8000, 1, 0x3800, 0xb800, 0x3c00, 0xbc00, 0x3e00, 0x4100, 0x7bff, 0x7c00, 0xfc00, 0x7e00];
    let sign = 1 << (ty.bits() - 1);
    let number = match random.random_range(0..12) {
        0 => return None,
        1..9 if ty == Type::F16 => *HALVES.choose(random).unwrap(),
        1..9 => *[0, 1, 2, 3, sign - 1, sign, u64::MAX, u64::MAX - 1].choose(random).unwrap(),
        _ => random.random(),
    };
    Datum::new(ty, number).lanes.swap_remove(0)
}

fn symbolic(t: &mut Terms, datum: &Datum) -> Symbolic {
    let lane = |lane: &Option<BigUint>| {
        let bits = t.big_number(datum.ty.bits(), &lane.clone().unwrap_or_default());
        Lane::new(bits, if lane.is_some() { Term::FALSE } else { Term::TRUE })
    };
    Symbolic { ty: datum.ty, lanes: datum.lanes.iter().map(lane).collect() }
}

/// A node of this operation, and the types of its operands. `None` for one whose types this test can't make.
fn node(random: &mut SmallRng, op: Op) -> Option<(NodeData, Vec<Type>)> {
    let shape = op.info().shape?;
    let int = if op == Op::Bswap { Type::I16 } else { Type::int(*[3, 4, 8].choose(random).unwrap()) };
    let ty = match shape.class {
        TypeClass::Float if op == Op::FpTrunc => Type::F32,
        TypeClass::Float => Type::F16,
        TypeClass::Ptr => Type::PTR,
        TypeClass::Int | TypeClass::IntOrPtr => int,
        TypeClass::Any | TypeClass::Vector | TypeClass::IntVector => int.vector(2),
        TypeClass::FloatVector => return None,
    };
    let type_of = |rule: &TypeRule| match rule {
        TypeRule::T => Some(ty),
        TypeRule::Element => Some(ty.element()),
        TypeRule::Mask | TypeRule::Condition => Some(ty.with_element(Type::I1)),
        TypeRule::IntLanes | TypeRule::AnyInt => Some(Type::I8),
        TypeRule::I64Lanes => Some(Type::I64),
        TypeRule::FloatLanes => Some(Type::F16),
        TypeRule::PtrLanes => Some(Type::PTR),
        TypeRule::Narrower => Some(if ty.is_float() { Type::F16 } else { Type::int(2) }),
        TypeRule::Wider => Some(if ty.is_float() { Type::F32 } else { Type::I16 }),
        TypeRule::SameSize => Some(Type::int(ty.total_bits())),
        _ => None,
    };
    let mut data = match op {
        Op::ICmp => NodeData::icmp(*IntPred::ALL.choose(random).unwrap(), ty),
        Op::FCmp => NodeData::fcmp(*FloatPred::ALL.choose(random).unwrap(), ty),
        Op::PtrAdd => NodeData::ptr_add(ty, *[1, 2, 12].choose(random).unwrap()),
        _ => NodeData::new(op, type_of(shape.results.first()?)?),
    };
    // The evaluator knows no objects, and takes only one of the ways that `nsz` leaves open.
    let allowed =
        if op == Op::Select { Flags::NONE } else { op.info().flags - LICENCES - Flags::INBOUNDS - Flags::NSZ };
    data.flags = allowed & Flags::from_bits_truncate(random.random::<u16>() & random.random::<u16>());
    Some((data, shape.operands.iter().map(type_of).collect::<Option<_>>()?))
}

/// That the terms agree with the evaluator on one node. `None` if the operation is not modelled.
fn agreement(t: &mut Terms, random: &mut SmallRng, op: Op) -> Option<Term> {
    let (data, types) = node(random, op)?;
    let mut datum = |ty: Type| Datum::from_lanes(ty, (0..ty.lanes()).map(|_| lane(random, ty.element())));
    let operands: Vec<Datum> = types.into_iter().map(&mut datum).collect();
    let symbolic_operands: Vec<Symbolic> = operands.iter().map(|operand| symbolic(t, operand)).collect();
    let effect = semantics::apply(t, data, &symbolic_operands)?;
    let second = if op.has(Props::OVERFLOWS) { Type::I1 } else { Type::VOID };
    let expected = match evaluate(data, second, &operands.iter().collect::<Vec<_>>(), &mut Choices::default()) {
        Ok(expected) => expected,
        Err(Failure::Undefined(_)) => return Some(effect.undefined),
        Err(Failure::NotDetermined) => panic!("only the terms know `{}`", op.name()),
    };
    let mut agrees = t.not(effect.undefined);
    for (ours, expected) in effect.results.iter().zip(&expected) {
        let expected = symbolic(t, expected);
        let both_ways = [semantics::refines(t, ours, &expected), semantics::refines(t, &expected, ours)];
        agrees = t.all(both_ways.into_iter().chain([agrees]));
    }
    Some(agrees)
}

#[test]
fn terms_agree_with_the_evaluator() {
    let mut solver = Solver::new(TIME_LIMIT).unwrap();
    let mut random = SmallRng::seed_from_u64(1);
    let mut modelled = 0;
    // Two leave a choice open; the planted rules cover the first.
    let is_determined = |op: &&Op| op.is_pure() && !matches!(op, Op::Freeze | Op::FMulAdd);
    for &op in Op::ALL.iter().filter(is_determined) {
        let mut t = Terms::default();
        let Some(cases) = (0..CASES).map(|_| agreement(&mut t, &mut random, op)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        let all = t.all(cases);
        assert_eq!(solver.solve(&t.refutation_of(all)).unwrap(), Answer::NoCounterexample, "{op:?}");
        modelled += 1;
    }
    assert!(modelled > 80, "only {modelled} operations were compared");
}
