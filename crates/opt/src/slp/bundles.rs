//! Finds the steps that put some scalars into the lanes of one vector.
//!
//! Each way comes with a rough balance, which takes its scalars to die. Where that is worse than inserting the scalars
//! one by one, the way is withdrawn; its steps stay in the plan, but nothing uses them.

use graver_ir::{CostKind, Flags, NodeData, Op, Props, Type, Value};
use smallvec::SmallVec;

use super::Lanes;
use super::graph::{Graph, Home};
use super::operands::{LaneOperation, Operand};
use crate::lanes::is_lane_type;
use crate::vector_plan::StepId;

/// Bounds the recursion.
const MAX_DEPTH: u32 = 40;
const MAX_PREDS: usize = 4;
/// How many vectors the lanes of a bundle may be picked from.
pub(super) const MAX_SOURCES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Bundled {
    pub step: StepId,
    /// The cost of the new steps, less that of the scalars that they stand for.
    pub balance: i32,
}

impl Graph<'_, '_> {
    /// `None` only for masks, which are never built lane by lane.
    pub fn bundle(&mut self, lanes: &[Value], depth: u32) -> Option<Bundled> {
        if let Some(&(_, step)) = self.bundles.iter().find(|(known, _)| known[..] == *lanes) {
            return Some(Bundled { step, balance: 0 });
        }
        let f = self.f;
        let gathered = self.gather(lanes);
        let is_trivial = lanes.iter().all(|&lane| lane == lanes[0]) || lanes.iter().all(|&lane| f.is_constant(lane));
        if is_trivial || depth == MAX_DEPTH || !self.spend(lanes.len()) {
            return gathered;
        }
        let known_bundles = self.bundles.len();
        let known_members = self.members.len();
        let found = self.vectorize(lanes, depth);
        let best = match (found, gathered) {
            (Some(found), Some(gathered)) if found.balance <= gathered.balance => found,
            (Some(found), None) => found,
            _ => {
                self.bundles.truncate(known_bundles);
                for member in self.members.drain(known_members..) {
                    self.member_places.remove(&member.scalar);
                }
                gathered?
            }
        };
        self.bundles.push((Lanes::from_slice(lanes), best.step));
        Some(best)
    }

    fn spend(&mut self, lanes: usize) -> bool {
        self.lanes_left = self.lanes_left.saturating_sub(lanes);
        self.around.work_left = self.around.work_left.saturating_sub(lanes);
        self.lanes_left > 0 && self.around.work_left > 0
    }

    pub fn priced(&self, step: StepId) -> Option<Bundled> {
        Some(Bundled { step, balance: self.plan.step_cost(self.around.model, step)? as i32 })
    }

    pub fn scalar_cost(&self, node: Value) -> i32 {
        self.around.model.of_node(self.f, node, CostKind::Throughput) as i32
    }

    fn gather(&mut self, lanes: &[Value]) -> Option<Bundled> {
        if self.f.ty(lanes[0]) == Type::I1 && lanes.iter().any(|&lane| lane != lanes[0]) {
            return None;
        }
        let scalars: SmallVec<[StepId; 8]> = lanes.iter().map(|&lane| self.plan.input(self.f, lane)).collect();
        let step = self.plan.build(&scalars);
        self.priced(step)
    }

    fn vectorize(&mut self, lanes: &[Value], depth: u32) -> Option<Bundled> {
        let f = self.f;
        let are_all = |op: Op| lanes.iter().all(|&lane| f.op(lane) == op);
        if are_all(Op::Load)
            && let Some(loaded) = self.loads(lanes)
        {
            return Some(loaded);
        }
        if let Some(places) = lanes.iter().map(|&lane| self.locate(lane)).collect::<Option<SmallVec<[_; 8]>>>()
            && let Some(picked) = self.pick(&places)
        {
            return Some(picked);
        }
        let mut distinct = Lanes::new();
        for &lane in lanes {
            if !distinct.contains(&lane) {
                distinct.push(lane);
            }
        }
        if distinct.len() < lanes.len() && distinct.len().is_power_of_two() {
            return self.repeat(lanes, &distinct, depth);
        }
        if !are_all(Op::FNeg) && lanes.iter().any(|&lane| f.op(lane) == Op::FNeg) {
            return self.partly_negated(lanes, depth);
        }
        if are_all(Op::Phi) { self.phis(lanes, depth) } else { self.operations(lanes, depth) }
    }

    /// A vector that has the scalar already, and its lane there.
    pub fn locate(&mut self, scalar: Value) -> Option<(StepId, u32)> {
        let f = self.f;
        if let Some(member) = self.member(scalar) {
            return Some((member.step, member.lane));
        }
        let (vector, lane) = match self.around.schedule.vectors.get(&scalar) {
            Some(&place) => place,
            None if f.op(scalar) == Op::ExtractElement => {
                let [vector, index] = f.args(scalar);
                let lane = f.const_bits(index).filter(|&lane| lane < f.ty(vector).lanes().into())?;
                (vector, lane as u32)
            }
            None => return None,
        };
        let step = self.plan.input(f, vector);
        if f.op(scalar) == Op::ExtractElement {
            self.add_member(scalar, step, lane);
        }
        Some((step, lane))
    }

    /// The vector of these lanes of others, if those are few and of one type.
    pub fn pick(&mut self, places: &[(StepId, u32)]) -> Option<Bundled> {
        let mut sources: SmallVec<[StepId; MAX_SOURCES]> = SmallVec::new();
        let mut indices: SmallVec<[u32; 8]> = SmallVec::new();
        let ty = self.plan.ty(places[0].0);
        for &(source, lane) in places {
            let position = sources.iter().position(|&known| known == source).unwrap_or(sources.len());
            if position == sources.len() {
                sources.push(source);
            }
            indices.push(position as u32 * ty.lanes() + lane);
        }
        if sources.len() > MAX_SOURCES || sources.iter().any(|&source| self.plan.ty(source) != ty) {
            return None;
        }
        let mut balance = 0;
        while sources.len() > 2 {
            let joined_lanes = 2 * self.plan.ty(sources[0]).lanes();
            if joined_lanes > Type::MAX_LANES {
                return None;
            }
            let mut joined = SmallVec::new();
            for pair in sources.chunks(2) {
                let step = self.plan.shuffle(&[pair[0], pair[pair.len() - 1]], 0..joined_lanes);
                balance += self.priced(step)?.balance;
                joined.push(step);
            }
            sources = joined;
        }
        let step = self.plan.shuffle(&sources, indices);
        let own = if sources.contains(&step) { 0 } else { self.priced(step)?.balance };
        Some(Bundled { step, balance: balance + own })
    }

    fn repeat(&mut self, lanes: &[Value], distinct: &[Value], depth: u32) -> Option<Bundled> {
        let short = self.bundle(distinct, depth + 1)?;
        let indices = lanes.iter().filter_map(|lane| distinct.iter().position(|other| other == lane));
        let step = self.plan.shuffle(&[short.step], indices.map(|index| index as u32));
        Some(Bundled { step, balance: short.balance + self.priced(step)?.balance })
    }

    /// As in a complex product. Only a sign bit changes, so the other lanes come through as they are.
    fn partly_negated(&mut self, lanes: &[Value], depth: u32) -> Option<Bundled> {
        let f = self.f;
        let is_negation = |lane: Value| f.op(lane) == Op::FNeg;
        let plain: Lanes =
            lanes.iter().map(|&lane| if is_negation(lane) { f.operand(lane, 0) } else { lane }).collect();
        let plain = self.bundle(&plain, depth + 1)?;
        let ty = f.ty(lanes[0]);
        let integer = Type::int(ty.bits());
        let sign = |&lane: &Value| self.plan.constant(integer, u64::from(is_negation(lane)) << (ty.bits() - 1));
        let signs: SmallVec<[StepId; 8]> = lanes.iter().map(sign).collect();
        let signs = self.plan.build(&signs);
        let bits = self.plan.widen(NodeData::new(Op::Bitcast, integer), &[plain.step]);
        let flipped = self.plan.binary(Op::Xor, bits, signs);
        let step = self.plan.widen(NodeData::new(Op::Bitcast, ty), &[flipped]);
        let mut balance = plain.balance + self.priced(flipped)?.balance;
        let negations: Lanes = lanes.iter().copied().filter(|&lane| is_negation(lane)).collect();
        if negations.iter().all(|&lane| self.is_lanewise(lane) && f.block(lane) == f.block(negations[0])) {
            let slot = self.last_slot(&negations);
            self.homes.entry(step).or_insert(Home { slot, is_fixed: false });
            for (lane, &negation) in (0..).zip(lanes).filter(|&(_, &lane)| is_negation(lane)) {
                self.add_member(negation, step, lane);
                balance -= self.scalar_cost(negation);
            }
        }
        Some(Bundled { step, balance })
    }

    /// The inputs of the step, after a first that means nothing, arrive over the block's edges in order.
    fn phis(&mut self, lanes: &[Value], depth: u32) -> Option<Bundled> {
        let f = self.f;
        let block = f.block(lanes[0]);
        let ty = f.ty(lanes[0]);
        let is_here = |&lane: &Value| f.block(lane) == block && self.around.schedule.is_original(lane);
        if !is_lane_type(ty) || f.preds(block).len() > MAX_PREDS || !lanes.iter().all(is_here) {
            return None;
        }
        self.plan.origin = lanes[0];
        let nothing = self.plan.constant(ty.vector(lanes.len() as u32), 0);
        let step = self.plan.carried(nothing);
        let slot = self.around.schedule.before(f, lanes[0]);
        self.homes.insert(step, Home { slot, is_fixed: true });
        self.bundles.push((lanes.into(), step));
        for (lane, &phi) in (0..).zip(lanes) {
            self.add_member(phi, step, lane);
        }
        let frequencies = self.around.analyses.frequencies();
        let mut balance = 0.0;
        for (index, pred) in f.preds(block).iter().enumerate() {
            let incoming: Lanes = lanes.iter().map(|&phi| f.operand(phi, index)).collect();
            let input = self.bundle(&incoming, depth + 1)?;
            self.plan.close(step, input.step);
            let share = (frequencies.of(pred.block) / frequencies.of(block)).min(1.0);
            balance += share * input.balance as f32;
        }
        Some(Bundled { step, balance: balance as i32 })
    }

    /// Lanes that do one operation or, as in a butterfly, either of two. Then both are done, and blended.
    fn operations(&mut self, lanes: &[Value], depth: u32) -> Option<Bundled> {
        let operations = self.align_operations(lanes)?;
        let mut balance = 0;
        let mut inputs: SmallVec<[StepId; 3]> = SmallVec::new();
        for position in 0..operations[0].operands.len() {
            let column = self.column(&operations, position, depth)?;
            balance += column.balance;
            inputs.push(column.step);
        }
        let first = operations[0].data.op;
        // A second copy of a freeze may choose another value.
        let has_lane =
            |(lane, &scalar): (usize, &Value)| self.member(scalar).is_some() || lanes[..lane].contains(&scalar);
        if first == Op::Freeze && lanes.iter().enumerate().any(has_lane) {
            return None;
        }
        let second = operations.iter().map(|operation| operation.data.op).find(|&op| op != first);
        let mut steps: SmallVec<[StepId; 2]> = SmallVec::new();
        for op in std::iter::once(first).chain(second) {
            let own = self.operation(&operations, op, &inputs)?;
            balance += own.balance;
            steps.push(own.step);
        }
        let place = |(lane, operation): (u32, &LaneOperation)| (steps[usize::from(operation.data.op != first)], lane);
        let places: SmallVec<[_; 8]> = (0..).zip(&operations).map(place).collect();
        let blended = self.pick(&places)?;
        Some(Bundled { step: blended.step, balance: balance + blended.balance })
    }

    fn column(&mut self, operations: &[LaneOperation], position: usize, depth: u32) -> Option<Bundled> {
        let operands = || operations.iter().map(|operation| operation.operands[position]);
        let as_value = |operand| if let Operand::Value(value) = operand { Some(value) } else { None };
        if let Some(lanes) = operands().map(as_value).collect::<Option<Lanes>>() {
            return self.bundle(&lanes, depth + 1);
        }
        let scalar = |operand| match operand {
            Operand::Value(value) => self.plan.input(self.f, value),
            Operand::Number(bits) => self.plan.constant(operations[0].data.ty, bits),
        };
        let scalars: SmallVec<[StepId; 8]> = operands().map(scalar).collect();
        let step = self.plan.build(&scalars);
        self.priced(step)
    }

    /// The step for the lanes that do `op`.
    fn operation(&mut self, operations: &[LaneOperation], op: Op, inputs: &[StepId]) -> Option<Bundled> {
        let own = || (0..).zip(operations).filter(|(_, operation)| operation.data.op == op);
        let nodes: Lanes = own().filter_map(|(_, operation)| operation.node).collect();
        let flags = own().fold(Flags::all(), |flags, (_, operation)| flags & operation.data.flags);
        let (_, model) = own().next()?;
        self.plan.origin = nodes[0];
        let step = self.plan.widen(NodeData { flags, ..model.data }, inputs);
        let mut bundled = self.priced(step)?;
        let slot = self.last_slot(&nodes);
        self.homes.entry(step).or_insert(Home { slot, is_fixed: false });
        for (lane, node) in own().filter_map(|(lane, operation)| Some((lane, operation.node?))) {
            self.add_member(node, step, lane);
            bundled.balance -= self.scalar_cost(node);
        }
        Some(bundled)
    }

    /// Whether a node may be a lane of the same operation on vectors.
    pub fn is_lanewise(&self, node: Value) -> bool {
        let f = self.f;
        let op = f.op(node);
        let fits = |value: Value| is_lane_type(f.ty(value)) || f.ty(value) == Type::I1;
        (op.has(Props::INTEGER | Props::FLOAT | Props::CAST) || matches!(op, Op::Select | Op::Freeze))
            && !op.has(Props::TRAPS | Props::LIBM)
            && op != Op::IsFpClass
            && f.result_count(node) == 1
            && fits(node)
            && f.operands(node).iter().all(|&operand| fits(operand))
            && self.around.schedule.is_original(node)
    }
}
