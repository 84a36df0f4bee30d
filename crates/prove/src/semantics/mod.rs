//! What each pure operation computes, as terms. A test holds this to `graver-eval`, which the interpreter uses.

mod floats;
mod integers;
mod pointers;
mod vectors;

use graver_ir::{NodeData, Op, Props, Type};

use crate::terms::{Term, Terms};
pub use floats::LICENCES;
use floats::is_same_float;
pub use pointers::Object;
pub use vectors::{freeze, regroup};

#[derive(Clone, Copy)]
pub struct Lane {
    pub bits: Term,
    pub poison: Term,
    /// What a pointer points into.
    pub object: Option<Object>,
}

impl Lane {
    pub fn new(bits: Term, poison: Term) -> Lane {
        Lane { bits, poison, object: None }
    }
}

#[derive(Clone)]
pub struct Symbolic {
    pub ty: Type,
    pub lanes: Vec<Lane>,
}

pub struct Effect {
    pub results: Vec<Symbolic>,
    /// When the operation is undefined behaviour.
    pub undefined: Term,
}

/// One operation on one lane of each operand, none of them poison.
struct LaneOp<'a> {
    data: NodeData,
    /// The first operand's lane type.
    input: Type,
    args: &'a [Term],
}

/// What it gives: its first result, perhaps a second, and when they are poison.
struct LaneResult {
    first: Term,
    second: Option<Term>,
    poison: Term,
}

impl LaneResult {
    fn new(first: Term, poison: Term) -> LaneResult {
        LaneResult { first, second: None, poison }
    }
}

/// `None` for an operation that is not modelled.
pub fn apply(t: &mut Terms, data: NodeData, operands: &[Symbolic]) -> Option<Effect> {
    if !data.op.is_pure() {
        return None;
    }
    if let Some(whole) = vectors::apply(t, data, operands) {
        return Some(Effect { results: vec![whole], undefined: Term::FALSE });
    }
    if data.op.has(Props::REDUCES) {
        return reduce(t, data, operands);
    }
    let input = operands[0].ty.element();
    let mut first = Symbolic { ty: data.ty, lanes: Vec::new() };
    let mut second = Symbolic { ty: data.ty.with_element(Type::I1), lanes: Vec::new() };
    let mut undefined = Term::FALSE;
    for index in 0..data.ty.lanes() as usize {
        // A scalar operand of a vector operation serves every lane.
        let lanes: Vec<Lane> = operands.iter().map(|it| *it.lanes.get(index).unwrap_or(&it.lanes[0])).collect();
        if data.op == Op::PtrAdd {
            first.lanes.push(pointers::add(t, data, lanes[0], lanes[1]));
            continue;
        }
        if matches!(data.op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
            let traps = integers::division_traps(t, data.op, lanes[0], lanes[1]);
            undefined = t.or(undefined, traps);
        }
        let args: Vec<Term> = lanes.iter().map(|lane| lane.bits).collect();
        let op = LaneOp { data, input, args: &args };
        let result = if data.op.has(Props::FLOAT) { floats::apply(t, &op) } else { integers::apply(t, &op) }?;
        let poison = t.any(lanes.iter().map(|lane| lane.poison).chain([result.poison]));
        first.lanes.push(Lane::new(result.first, poison));
        second.lanes.extend(result.second.map(|bits| Lane::new(bits, poison)));
    }
    let results = [first, second].into_iter().filter(|result| !result.lanes.is_empty()).collect();
    Some(Effect { results, undefined })
}

fn reduce(t: &mut Terms, data: NodeData, operands: &[Symbolic]) -> Option<Effect> {
    let step = NodeData { op: data.op.reduction_step()?, ..data };
    let mut lanes = operands.iter().flat_map(|it| &it.lanes).map(|&lane| Symbolic { ty: data.ty, lanes: vec![lane] });
    let mut total = lanes.next()?;
    for lane in lanes {
        total = apply(t, step, &[total, lane])?.results.swap_remove(0);
    }
    Some(Effect { results: vec![total], undefined: Term::FALSE })
}

/// `a` if the condition holds, and else `b`.
pub fn choose(t: &mut Terms, condition: Term, a: Lane, b: Lane) -> Lane {
    let object = a
        .object
        .zip(b.object)
        .map(|(a, b)| Object { start: t.ite(condition, a.start, b.start), end: t.ite(condition, a.end, b.end) });
    Lane { bits: t.ite(condition, a.bits, b.bits), poison: t.ite(condition, a.poison, b.poison), object }
}

/// Whether `new` may stand for `old`: it is the same wherever that is not poison. Any NaN may stand for any other.
pub fn refines(t: &mut Terms, old: &Symbolic, new: &Symbolic) -> Term {
    let mut holds = Term::TRUE;
    for (old_lane, new_lane) in old.lanes.iter().zip(&new.lanes) {
        let is_same = is_same_float(t, old.ty.element(), old_lane.bits, new_lane.bits);
        let is_same = is_same.unwrap_or_else(|| t.equal(old_lane.bits, new_lane.bits));
        let is_defined = t.not(new_lane.poison);
        let agrees = t.and(is_defined, is_same);
        let is_allowed = t.or(old_lane.poison, agrees);
        holds = t.and(holds, is_allowed);
    }
    holds
}
