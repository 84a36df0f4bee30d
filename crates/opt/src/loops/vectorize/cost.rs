//! How many lanes a loop should get, if any.

use graver_ir::{CpuId, Function, Op, TargetCosts, Type, Value};

use super::dependences::Dependences;
use super::plan::{Carried, Plan};
use crate::loops::induction::Trips;

/// Stepping the counter, and testing it.
const LOOP_COST: u32 = 2;
/// Counting the iterations, and resuming the scalar loop.
const ENTRY_COST: u32 = 6;
const REDUCTION_COST: u32 = 6;
/// A body that costs at most this gets vectors of two registers.
const MAX_DOUBLED_COST: u32 = 12;
/// The vector form must save a quarter, as the estimates are rough.
const MAX_COST_PERCENT: u32 = 75;
const MAX_KNOWN_TRIPS: u64 = 64;

pub(super) struct Costs<'a> {
    pub target: &'a dyn TargetCosts,
    pub cpu: Option<CpuId>,
    pub register_bits: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub lanes: u32,
    /// With fewer iterations, the way in and out costs more than the vectors save.
    pub min_trips: u32,
}

/// The type of the lanes that a node computes on. A mask is as wide as what was compared.
fn lane_type(f: &Function, node: Value) -> Type {
    match f.op(node) {
        Op::Store => f.ty(f.operand(node, 1)),
        Op::ICmp | Op::FCmp => f.ty(f.operand(node, 0)),
        _ => f.ty(node),
    }
}

impl Costs<'_> {
    pub fn choose(&self, f: &Function, plan: &Plan, dependences: &Dependences, trips: &Trips) -> Option<Choice> {
        let widths = || plan.widened.iter().map(|&node| lane_type(f, node).bits()).filter(|&bits| bits > 1);
        let known_trips = trips.constant(MAX_KNOWN_TRIPS).unwrap_or(u64::MAX);
        let max_lanes = dependences.max_lanes.min(known_trips);
        let mut lanes = self.register_bits / widths().max()?;
        while u64::from(lanes) > max_lanes && lanes > 1 {
            lanes /= 2;
        }
        let mut cost = self.of_body(f, plan, lanes).filter(|_| lanes > 1)?;
        let leaves_little = known_trips == u64::MAX || known_trips.is_multiple_of(u64::from(2 * lanes));
        if cost <= MAX_DOUBLED_COST && u64::from(2 * lanes) <= max_lanes && leaves_little {
            lanes *= 2;
            cost = self.of_body(f, plan, lanes)?;
        }
        let scalar_cost = lanes * (plan.widened.iter().map(|&node| scalar_cost(f, node)).sum::<u32>() + LOOP_COST);
        if 100 * cost > MAX_COST_PERCENT * scalar_cost {
            return None;
        }
        let reductions = plan.phis.iter().filter(|phi| matches!(phi.1, Carried::Reduction(_))).count() as u32;
        let overhead = ENTRY_COST + dependences.check_cost() + REDUCTION_COST * reductions;
        let min_trips = lanes * overhead.div_ceil(scalar_cost - cost);
        (u64::from(min_trips) <= known_trips).then_some(Choice { lanes, min_trips })
    }

    fn of_body(&self, f: &Function, plan: &Plan, lanes: u32) -> Option<u32> {
        plan.widened.iter().try_fold(LOOP_COST, |sum, &node| Some(sum + self.of_node(f, plan, node, lanes)?))
    }

    fn of_node(&self, f: &Function, plan: &Plan, node: Value, lanes: u32) -> Option<u32> {
        let registers = |ty: Type| (ty.bits() * lanes).div_ceil(self.register_bits);
        let (op, ty) = (f.op(node), lane_type(f, node));
        let cost_of = |op, lane: Type| self.target.vector_cost(self.cpu, op, lane);
        let from = f.operands(node).first().map_or(ty, |&operand| f.ty(operand));
        let each = match op {
            Op::Phi => match plan.carried(node) {
                Carried::Counter(_) => 1,
                Carried::Reduction(_) => 0,
                Carried::Delay => 1 + cost_of(Op::Shuffle, ty)?,
            },
            Op::Load | Op::Store => match plan.stream(node).stride() {
                1 => 1,
                -1 | 0 => 1 + cost_of(Op::Shuffle, ty)?,
                _ => 2 + cost_of(Op::Shuffle, ty)?,
            },
            Op::And | Op::Or | Op::Xor | Op::Bitcast | Op::Freeze => 1,
            Op::ZExt | Op::SExt if from == Type::I1 => 2,
            Op::ZExt | Op::SExt | Op::FpExt => cost_of(op, ty)? * (ty.bits() / from.bits()).ilog2(),
            Op::Trunc | Op::FpTrunc => return Some(cost_of(op, from)? * registers(from)),
            Op::SiToFp | Op::UiToFp => return Some(cost_of(op, from)? * registers(from).max(registers(ty))),
            Op::FpToSi | Op::FpToUi => return Some(cost_of(op, ty)? * registers(from).max(registers(ty))),
            _ if f.operands(node).last().is_some_and(|&last| f.ty(last) != ty) => return None,
            _ => cost_of(op, ty)?,
        };
        Some(each * registers(ty))
    }
}

fn scalar_cost(f: &Function, node: Value) -> u32 {
    match f.op(node) {
        Op::Phi | Op::Trunc | Op::Freeze => 0,
        Op::ZExt | Op::SExt if f.op(f.operand(node, 0)) == Op::Load => 0,
        Op::FMulAdd | Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs => 2,
        Op::FDiv | Op::Sqrt => 4,
        _ => 1,
    }
}
