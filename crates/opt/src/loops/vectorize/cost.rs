//! How many lanes a loop should get, if any.

use graver_ir::{CostKind, Function, Op, Type, Value};

use super::dependences::Dependences;
use super::plan::{Carried, VectorPlan};
use super::widths::Widths;
use crate::analysis::cost::CostModel;

/// Stepping the index, and testing it.
const LOOP_COST: u32 = 2;
/// Resuming the scalar loop.
const ENTRY_COST: u32 = 2;
const REDUCTION_COST: u32 = 6;
/// A body that costs at most this gets vectors of two registers.
const MAX_DOUBLED_COST: u32 = 16;
/// The vector form must save a quarter, as the estimates are rough.
const MAX_COST_PERCENT: u32 = 75;

pub(super) struct VectorCosts<'a> {
    pub model: CostModel<'a>,
    pub register_bits: u32,
}

#[derive(Clone, Copy)]
pub(super) struct VectorFactor {
    pub lanes: u32,
    /// With fewer iterations, the way in and out costs more than the vectors save.
    pub min_trips: u32,
}

impl VectorCosts<'_> {
    pub fn choose(
        &self,
        f: &Function,
        plan: &VectorPlan,
        widths: &Widths,
        dependences: &Dependences,
    ) -> Option<VectorFactor> {
        let widest = plan.widened.iter().map(|&node| widths.lane(f, node).bits()).filter(|&bits| bits > 1).max()?;
        let known_trips = plan.exits.known_trips().unwrap_or(u64::MAX);
        let max_lanes = dependences.max_lanes.min(known_trips);
        let mut lanes = self.register_bits / widest;
        while u64::from(lanes) > max_lanes && lanes > 1 {
            lanes /= 2;
        }
        if lanes <= 1 {
            return None;
        }
        let mut cost = self.of_body(f, plan, widths, lanes)?;
        let leaves_little = known_trips == u64::MAX || known_trips.is_multiple_of(u64::from(2 * lanes));
        if cost <= MAX_DOUBLED_COST && u64::from(2 * lanes) <= max_lanes && leaves_little {
            lanes *= 2;
            cost = self.of_body(f, plan, widths, lanes)?;
        }
        let work: u32 = plan.widened.iter().map(|&node| self.model.of_node(f, node, CostKind::Throughput)).sum();
        let scalar_cost = lanes * (work + LOOP_COST + plan.exits.test_count() - 1);
        if 100 * cost > MAX_COST_PERCENT * scalar_cost {
            return None;
        }
        let reductions =
            plan.phis.iter().filter(|(_, carried)| matches!(carried, Carried::Reduction(_))).count() as u32;
        let overhead = ENTRY_COST + plan.exits.counting_cost() + dependences.check_cost() + REDUCTION_COST * reductions;
        let min_trips = lanes * overhead.div_ceil(scalar_cost - cost);
        (u64::from(min_trips) <= known_trips).then_some(VectorFactor { lanes, min_trips })
    }

    fn of_body(&self, f: &Function, plan: &VectorPlan, widths: &Widths, lanes: u32) -> Option<u32> {
        let mut cost = LOOP_COST;
        for &node in &plan.widened {
            cost += self.of_node(f, plan, widths, node, lanes)?;
            for &input in
                f.operands(node).iter().filter(|&&input| f.ty(input).bits() > 1 && plan.widened.contains(&input))
            {
                let from = widths.lane(f, input);
                let to = widths.operand_lane(f, node, input);
                cost += self.of_resize(widths.extension(input), from, to, lanes)?;
            }
        }
        Some(cost)
    }

    fn per_register(&self, op: Op, lane: Type) -> Option<u32> {
        // Two lanes of any type fit one register.
        self.model.of_op(op, lane.vector(2), CostKind::Throughput)
    }

    fn registers(&self, lane: Type, lanes: u32) -> u32 {
        (lane.bits() * lanes).div_ceil(self.register_bits)
    }

    /// Lanes double or halve in each step.
    fn of_resize(&self, extension: Op, from: Type, to: Type, lanes: u32) -> Option<u32> {
        let narrow = from.bits().min(to.bits());
        let wide = from.bits().max(to.bits());
        let op = if from.bits() < to.bits() { extension } else { Op::Trunc };
        let steps = (narrow.ilog2() + 1..=wide.ilog2()).map(|log2| Type::int(1 << log2));
        steps.map(|lane| Some(self.per_register(op, lane)? * self.registers(lane, lanes))).sum()
    }

    fn of_node(&self, f: &Function, plan: &VectorPlan, widths: &Widths, node: Value, lanes: u32) -> Option<u32> {
        let registers = |ty: Type| self.registers(ty, lanes);
        let Some(operation) = widths.operation(f, node) else { return Some(0) };
        let op = operation.op;
        let ty = widths.lane(f, node);
        let cost_of = |op, lane: Type| self.per_register(op, lane);
        let from = f.operands(node).first().map_or(ty, |&operand| f.ty(operand));
        let each = match op {
            Op::Phi => match plan.carried(node) {
                Carried::Induction(_) => 1,
                Carried::Reduction(_) => 0,
                Carried::FirstOrderRecurrence => 1 + cost_of(Op::Shuffle, ty)?,
            },
            Op::Load | Op::Store => match plan.stream(node).stride() {
                0 => 0,
                1 => 1,
                -1 => 1 + cost_of(Op::Shuffle, ty)?,
                _ => 2 + cost_of(Op::Shuffle, ty)?,
            },
            Op::And | Op::Or | Op::Xor | Op::Bitcast | Op::Freeze => 1,

            Op::ZExt | Op::SExt => 2,
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => {
                let is_shift = f.const_bits(f.operand(node, 1))?.is_power_of_two();
                let high = if matches!(op, Op::SDiv | Op::SRem) { Op::SMulHigh } else { Op::UMulHigh };
                let product = if matches!(op, Op::URem | Op::SRem) && !is_shift { cost_of(Op::Mul, ty)? } else { 0 };
                2 * cost_of(Op::AShr, ty)? + 2 + product + if is_shift { 0 } else { cost_of(high, ty)? }
            }
            Op::FpExt => cost_of(op, ty)?,
            Op::FpTrunc => return Some(cost_of(op, from)? * registers(from)),
            Op::SiToFp | Op::UiToFp => return Some(cost_of(op, from)? * registers(from).max(registers(ty))),
            Op::FpToSi | Op::FpToUi => return Some(cost_of(op, ty)? * registers(from).max(registers(ty))),
            _ if f.operands(node).last().is_some_and(|&last| widths.operand_lane(f, node, last) != ty) => return None,
            _ => cost_of(op, ty)?,
        };
        Some(each * registers(ty))
    }
}
