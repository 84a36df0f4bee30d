//! Outer-loop vectorization: each lane of a vector is one iteration of the root, and all go through the inner loops
//! together. An inner recurrence becomes a vector phi, so each sum keeps its order.
//!
//! The vector work is a [`Plan`]. Its inputs name values of the original, and stand for their copies in the first lane,
//! which is kept as scalars as far as it is uniform or affine.

use graver_ir::{Function, IntPred, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::accesses::Access;
use super::forms::{Carried, Parameter};
use super::nest::Nest;
use super::obstacle::Obstacle;
use super::strips::Strips;
use super::trace::Step;
use super::version::Version;
use crate::analysis::cost::CostModel;
use crate::analysis::dependence::Polynomial;
use crate::duplicate::Cloner;
use crate::lanes::{is_lane_type, is_lanewise};
use crate::vector_plan::{Plan, StepId, StepKind};

/// The registers that one vector spans, which is as many sums as can overlap.
const REGISTERS: u32 = 4;
const MAX_LANES: u32 = 64;
/// With more recurrences in one loop, a vector spans half as many registers.
const FEW_RECURRENCES: usize = 2;

pub(super) struct OuterVectors {
    pub width: u32,
    /// What the vector steps of each level cost.
    pub work: Vec<u32>,
    plan: Plan,
    /// The live steps of the plan, each with the position in the trace that it belongs to.
    schedule: Vec<(usize, StepId)>,
}

impl OuterVectors {
    /// Wide strips, and then strips of one register for what those leave.
    pub fn stages(f: &Function, costs: CostModel, nest: &Nest) -> Result<[OuterVectors; 2], Obstacle> {
        let trace = &nest.trace;
        if nest.recurrences(0).next().is_some() {
            return Err(Obstacle::Recurrence);
        }
        if trace.has_branches(0..trace.steps.len()) {
            return Err(Obstacle::Branches);
        }
        let levels = 1..trace.loops.len();
        let accessed = nest.accesses.list.iter().map(|access| access.node);
        let carried = levels.clone().flat_map(|level| nest.recurrences(level)).map(|carried| carried.phi);
        let varying = accessed.chain(carried).filter(|&node| nest.is_varying(node));
        let widest = varying.map(|node| f.accessed_type(node).bits()).max().ok_or(Obstacle::Unprofitable)?;
        let lanes = costs.vector_bits() / widest.next_power_of_two();
        if !(2..=MAX_LANES / 2).contains(&lanes) {
            return Err(Obstacle::NoVectorForm);
        }
        let is_crowded = levels.into_iter().any(|level| nest.recurrences(level).count() > FEW_RECURRENCES);
        let wide = (lanes * (REGISTERS >> u32::from(is_crowded))).min(MAX_LANES);
        let stage = |width| OuterVectors::of(f, costs, nest, width).ok_or(Obstacle::NoVectorForm);
        Ok([stage(wide)?, stage(lanes)?])
    }

    fn of(f: &Function, costs: CostModel, nest: &Nest, width: u32) -> Option<OuterVectors> {
        let plan = Plan::new(nest.anchor(f));
        let mut planner = Planner { f, nest, width, plan, vectors: FxHashMap::default() };
        let mut ends = Vec::new();
        for position in 0..nest.trace.steps.len() {
            planner.add_step(position)?;
            ends.push(planner.plan.step_count());
        }
        let plan = planner.plan;
        let position_of = |id: StepId| ends.partition_point(|&end| end <= id.index());
        let schedule: Vec<_> = plan.live_steps().into_iter().map(|id| (position_of(id), id)).collect();
        let mut work = vec![0; nest.trace.loops.len()];
        for &(position, id) in &schedule {
            let is_invariant = |&input: &StepId| match plan[input].kind {
                StepKind::Input(value) => nest.forms.is_invariant(value),
                _ => false,
            };
            let cost = plan.step_cost(costs, id)?;
            if !plan[id].inputs.iter().all(is_invariant) {
                work[nest.trace.level_at(position).unwrap_or(0)] += cost;
            }
        }
        Some(OuterVectors { width, work, plan, schedule })
    }

    pub fn emit(stages: &[OuterVectors], f: &mut Function, version: Version, strips: Strips, cloner: &mut Cloner) {
        let mut done = f.constant(Type::I64, 0);
        for stage in stages {
            let end = strips.covered(f, &version, stage.width);
            let has_strips = version.builder(f).icmp(IntPred::Ne, done, end);
            version.only_if(f, has_strips, |f| stage.emit_strips(f, &version, cloner, done, end));
            done = end;
        }
        strips.finish(f, version, cloner, done);
    }

    fn emit_strips(&self, f: &mut Function, version: &Version, cloner: &mut Cloner, first: Value, end: Value) {
        let nest = version.nest;
        let plan = &self.plan;
        let zero = f.constant(Type::I64, 0);
        let mut emitted = plan.nothing_emitted();
        let mut schedule = self.schedule.iter().peekable();
        // Each loop that is open, with the steps that are its phis.
        let mut opened = Vec::new();
        for (position, &step) in nest.trace.steps.iter().enumerate() {
            // The first values of a loop's phis are computed in front of it.
            let mut phis = Vec::new();
            if let Step::Node(_) | Step::Copy { .. } = step {
                let is_scalar = |value| !nest.is_varying(value) || nest.forms.is_affine(value);
                version.copy_run(f, cloner, position..position + 1, is_scalar);
            }
            while let Some(&(_, id)) = schedule.next_if(|&&(own, _)| own == position) {
                match plan[id].kind {
                    StepKind::Carried => phis.push(id),
                    StepKind::Input(value) => emitted.set(id, cloner.value(value)),
                    StepKind::Access(..) => {
                        plan.emit_step(f, version.cursor, id, &mut emitted);
                        version.annotate(f, plan[id].origin, emitted[id]);
                    }
                    _ => plan.emit_step(f, version.cursor, id, &mut emitted),
                }
            }
            match step {
                Step::Enter(level) => {
                    let open = version.open_loop(f, if level == 0 { first } else { zero });
                    let is_scalar = |phi| !nest.is_varying(phi) || nest.forms.is_affine(phi);
                    version.set_iteration(f, cloner, level, open.index, is_scalar);
                    for &id in &phis {
                        emitted.set(id, f.add_phi(open.header, plan.ty(id), &[emitted[plan[id].inputs[0]]]));
                    }
                    opened.push((open, phis));
                }
                Step::Leave(level) => {
                    let (open, phis) = opened.pop().expect("a loop is open");
                    let (stride, end) = if level == 0 { (self.width, end) } else { (1, version.trip_count(f, level)) };
                    version.close_loop(f, &open, level, stride, end);
                    phis.into_iter().for_each(|id| f.push_operand(emitted[id], emitted[plan[id].inputs[1]]));
                }
                _ => {}
            }
        }
    }
}

struct Planner<'a> {
    f: &'a Function,
    nest: &'a Nest<'a>,
    width: u32,
    plan: Plan,
    /// For the varying values that have a vector form. One that lacks it matters only if it is needed.
    vectors: FxHashMap<Value, StepId>,
}

impl Planner<'_> {
    fn add_step(&mut self, position: usize) -> Option<()> {
        let nest = self.nest;
        match nest.trace.steps[position] {
            Step::Node(node) if nest.is_varying(node) => {
                self.plan.origin = node;
                match nest.accesses.of_node(node) {
                    Some(access) => self.add_access(access)?,
                    None => self.add_operation(node),
                }
            }
            Step::Copy { phi, source } if nest.is_varying(phi) => {
                let vector = self.vector(source);
                self.vectors.extend(vector.map(|vector| (phi, vector)));
            }
            Step::Enter(level) => {
                for carried in nest.recurrences(level) {
                    let start = self.vector(carried.start).filter(|_| is_lane_type(self.f.ty(carried.phi)))?;
                    self.vectors.insert(carried.phi, self.plan.carried(start));
                }
            }
            Step::Leave(level) => {
                for carried in nest.recurrences(level) {
                    let next = self.vector(carried.next)?;
                    self.plan.close(self.vectors[&carried.phi], next);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn vector(&mut self, value: Value) -> Option<StepId> {
        let ty = self.f.ty(value);
        if !is_lane_type(ty) && ty != Type::I1 {
            return None;
        }
        if !self.nest.is_varying(value) {
            let scalar = self.plan.input(self.f, value);
            return Some(self.plan.splat(scalar, self.width));
        }
        match self.nest.induction_variables(0).find(|carried| carried.phi == value) {
            Some(carried) => self.index_vector(carried),
            None => self.vectors.get(&value).copied(),
        }
    }

    fn index_vector(&mut self, carried: &Carried) -> Option<StepId> {
        let step =
            carried.step.as_ref()?.polynomial.as_constant().filter(|_| self.nest.forms.is_affine(carried.phi))?;
        let first = self.plan.input(self.f, carried.phi);
        let first = self.plan.splat(first, self.width);
        let offsets = self.plan.series(self.plan.ty(first), 0, step);
        Some(self.plan.binary(Op::Add, first, offsets))
    }

    fn add_operation(&mut self, node: Value) {
        let f = self.f;
        let has_vector_form = is_lanewise(f, node) && (is_lane_type(f.ty(node)) || f.ty(node) == Type::I1);
        let operands: Option<Vec<StepId>> = f.operands(node).iter().map(|&operand| self.vector(operand)).collect();
        if let Some(operands) = operands.filter(|_| has_vector_form) {
            self.vectors.insert(node, self.plan.widen(f.data(node), &operands));
        }
    }

    fn add_access(&mut self, access: &Access) -> Option<()> {
        let f = self.f;
        let node = access.node;
        let ty = Some(f.accessed_type(node)).filter(|&ty| is_lane_type(ty))?;
        let size = i64::from(ty.store_size());
        let stride = access.stride(0)?;
        let stored = if access.writes { Some(self.vector(f.operand(node, 1))?) } else { None };
        let address = self.plan.input(f, f.operand(node, 0));
        let operand = f.joint_operand([node], f.mem(node).align());
        let loaded = match (stride.as_constant(), stored) {
            (Some(0), None) => {
                let scalar = self.plan.load(ty, address, None, operand);
                self.plan.splat(scalar, self.width)
            }
            (Some(stride), _) if stride.unsigned_abs() == size as u64 => {
                let lowest = self.plan.address(address, None, stride.min(0) * i64::from(self.width - 1));
                let in_order = |plan: &mut Plan, vector| if stride < 0 { plan.reverse(vector) } else { vector };
                if let Some(stored) = stored {
                    let stored = in_order(&mut self.plan, stored);
                    self.plan.store(lowest, stored, None, operand);
                    return Some(());
                }
                let loaded = self.plan.load(ty.vector(self.width), lowest, None, operand);
                in_order(&mut self.plan, loaded)
            }
            // Unroll-and-jam does better with an innermost loop that would go lane by lane.
            _ if self.nest.trace.is_innermost(self.nest.trace.level_at(access.position)?) => return None,
            _ => {
                let stride = self.invariant(&stride)?;
                let mut scalars = Vec::new();
                for lane in 0..self.width {
                    let address = self.plan.address(address, Some((stride, lane.into())), 0);
                    if let Some(stored) = stored {
                        let scalar = self.plan.extract(stored, lane);
                        self.plan.store(address, scalar, None, operand);
                    } else {
                        scalars.push(self.plan.load(ty, address, None, operand));
                    }
                }
                if stored.is_some() {
                    return Some(());
                }
                self.plan.build(&scalars)
            }
        };
        self.vectors.insert(node, loaded);
        Some(())
    }

    /// A polynomial in integer parameters, as an `i64`.
    fn invariant(&mut self, polynomial: &Polynomial) -> Option<StepId> {
        let mut sum = self.plan.constant(Type::I64, 0);
        for (monomial, factor) in polynomial.terms() {
            let mut product = self.plan.constant(Type::I64, factor as u64);
            for variable in monomial.variables() {
                let Parameter::Value(value) = self.nest.forms.parameters[variable.parameter_number()?] else {
                    return None;
                };
                let narrow = self.plan.input(self.f, Some(value).filter(|&value| self.f.ty(value).is_int())?);
                let wide = self.plan.resize(Op::SExt, narrow, Type::I64);
                product = self.plan.binary(Op::Mul, wide, product);
            }
            sum = self.plan.binary(Op::Add, product, sum);
        }
        Some(sum)
    }
}
