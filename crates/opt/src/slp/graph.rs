//! A graph: the plan that grows from some seeds, and the scalars that its steps stand for.

use graver_ir::analysis::Snapshot;
use graver_ir::{Block, Function, NodeData, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Lanes;
use super::schedule::{Schedule, Slot};
use super::seeds::Reduction;
use crate::analysis::cost::CostModel;
use crate::analysis::terms::identity;
use crate::memory::alias::Aliases;
use crate::vector_plan::{Plan, StepId, StepKind};

/// How many lanes the bundles of one seed may have in all.
const MAX_LANES_PER_SEED: usize = 1024;
const MAX_USERS: usize = 8;

/// What all graphs of a function share.
pub(super) struct Surroundings<'a> {
    pub aliases: Aliases<'a>,
    pub analyses: Snapshot<'a>,
    pub schedule: &'a mut Schedule,
    pub model: CostModel<'a>,
    pub work_left: usize,
    /// How many bundles of its own width the next seed may grow.
    pub bundles_per_seed: usize,
}

/// A scalar that a lane of a step computes too.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub scalar: Value,
    pub step: StepId,
    pub lane: u32,
}

/// Scalar accesses that one step does.
pub(super) struct JointAccess {
    pub step: StepId,
    pub scalars: Lanes,
    pub region: usize,
}

/// Where a step belongs.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub slot: Slot,
    /// Otherwise it may wait for its inputs.
    pub is_fixed: bool,
}

pub(super) struct Graph<'g, 'a> {
    pub f: &'g Function,
    pub around: &'g mut Surroundings<'a>,
    pub plan: Plan,
    /// The step of each bundle so far.
    pub bundles: Vec<(Lanes, StepId)>,
    pub members: Vec<Member>,
    /// A scalar's place in `members`, which has it only once.
    pub member_places: FxHashMap<Value, usize>,
    pub homes: FxHashMap<StepId, Home>,
    pub accesses: Vec<JointAccess>,
    /// The seeds' own nodes, which die for certain.
    pub absorbed: Vec<Value>,
    /// The one of those that has users, and what they get instead.
    pub replacement: Option<(Value, StepId)>,
    pub lanes_left: usize,
    /// It loads from a row so long that it is an array or a whole object, not a few fields.
    pub loads_in_bulk: bool,
}

impl<'g, 'a> Graph<'g, 'a> {
    pub fn new(f: &'g Function, around: &'g mut Surroundings<'a>, origin: Value) -> Self {
        Graph {
            f,
            around,
            plan: Plan::new(origin),
            bundles: Vec::new(),
            members: Vec::new(),
            member_places: FxHashMap::default(),
            homes: FxHashMap::default(),
            accesses: Vec::new(),
            absorbed: Vec::new(),
            replacement: None,
            lanes_left: 0,
            loads_in_bulk: false,
        }
    }

    pub fn member(&self, scalar: Value) -> Option<Member> {
        self.member_places.get(&scalar).map(|&place| self.members[place])
    }

    pub fn add_member(&mut self, scalar: Value, step: StepId, lane: u32) {
        if !self.member_places.contains_key(&scalar) {
            self.member_places.insert(scalar, self.members.len());
            self.members.push(Member { scalar, step, lane });
        }
    }

    pub fn last_slot(&mut self, nodes: &[Value]) -> Slot {
        let slots = nodes.iter().map(|&node| self.around.schedule.before(self.f, node));
        slots.max_by_key(|slot| slot.index).expect("a lane")
    }

    /// The vector of a seed's lanes, unless there is no better way to it than inserting them.
    fn seed(&mut self, lanes: &[Value]) -> Option<StepId> {
        self.lanes_left = MAX_LANES_PER_SEED.min(self.around.bundles_per_seed * lanes.len());
        let step = self.bundle(lanes, 0)?.step;
        let is_gathered =
            self.plan[step].kind == StepKind::Build && lanes.iter().any(|&lane| !self.f.is_constant(lane));
        (!is_gathered).then_some(step)
    }

    /// `stores` are neighbours, by rising address.
    pub fn add_stores(&mut self, stores: &[Value]) -> Option<()> {
        let f = self.f;
        let region = self.common_region(stores)?;
        self.absorbed.extend_from_slice(stores);
        let values: Lanes = stores.iter().map(|&store| f.operand(store, 1)).collect();
        let vector = self.seed(&values)?;
        self.plan.origin = stores[0];
        let address = self.plan.input(f, f.operand(stores[0], 0));
        let step =
            self.plan.store(address, vector, None, f.joint_operand(stores.iter().copied(), f.mem(stores[0]).align()));
        let slot = self.last_slot(stores);
        self.homes.insert(step, Home { slot, is_fixed: true });
        self.accesses.push(JointAccess { step, scalars: stores.into(), region });
        Some(())
    }

    pub fn common_region(&mut self, accesses: &[Value]) -> Option<usize> {
        let Surroundings { schedule, aliases, .. } = &mut *self.around;
        let region = schedule.region(self.f, aliases, accesses[0])?;
        accesses[1..].iter().all(|&access| schedule.region(self.f, aliases, access) == Some(region)).then_some(region)
    }

    /// `insertions` start with the last.
    pub fn add_insertions(&mut self, insertions: &[Value], lanes: &[Value]) -> Option<()> {
        let vector = self.seed(lanes)?;
        self.absorbed.extend_from_slice(insertions);
        self.replace(insertions[0], vector);
        Some(())
    }

    pub fn add_phis(&mut self, phis: &[Value]) -> Option<()> {
        let vector = self.seed(phis)?;
        self.plan.keep(vector);
        if self.plan[vector].kind != StepKind::Carried {
            return None;
        }
        // Otherwise their lanes would be extracted on every trip.
        let f = self.f;
        for position in 0..f.operands(phis[0]).len() {
            let incoming: Lanes = phis.iter().map(|&phi| f.operand(phi, position)).collect();
            if let Some(step) = self.phis_after_loop(&incoming, f.block(phis[0])).and_then(|exits| self.seed(&exits)) {
                self.plan.keep(step);
            }
        }
        Some(())
    }

    /// For each lane, a phi that takes it, all in one block outside the loop.
    fn phis_after_loop(&self, lanes: &[Value], header: Block) -> Option<Lanes> {
        let f = self.f;
        let loops = self.around.analyses.loops();
        let id = loops.headed_by(header)?;
        let phi_users = |lane: Value| {
            let is_inside = f.defining_block(lane).is_some_and(|block| loops.contains(id, block));
            f.users(lane).take(if is_inside { MAX_USERS } else { 0 }).filter(|&user| f.op(user) == Op::Phi)
        };
        let exit = phi_users(lanes[0]).map(|phi| f.block(phi)).find(|&block| !loops.contains(id, block))?;
        lanes.iter().map(|&lane| phi_users(lane).find(|&phi| f.block(phi) == exit)).collect()
    }

    /// Combines as many vectors of `lanes` terms as there are, reduces the result, and adds the terms that are left.
    pub fn add_reduction(&mut self, reduction: &Reduction, lanes: usize) -> Option<()> {
        let f = self.f;
        let root = reduction.nodes[0];
        let op = f.op(root);
        let data = NodeData::new(op, f.ty(root)).with_flags(reduction.flags & op.info().flags);
        let mut vectors: SmallVec<[StepId; 4]> = SmallVec::new();
        let mut scalars: SmallVec<[StepId; 4]> = SmallVec::new();
        for terms in reduction.groups.iter().flat_map(|group| group.chunks(lanes)) {
            match (terms.len() == lanes).then(|| self.seed(terms)).flatten() {
                Some(vector) => vectors.push(vector),
                None => scalars.extend(terms.iter().map(|&term| self.plan.input(f, term))),
            }
        }
        self.plan.origin = root;
        let plan = &mut self.plan;
        let combined = vectors.into_iter().reduce(|all, vector| plan.widen(data, &[all, vector]))?;
        let mut operands: SmallVec<[StepId; 2]> = SmallVec::new();
        if matches!(op, Op::FAdd | Op::FMul) {
            let neutral = identity(op, data.ty)?;
            operands.push(scalars.pop().unwrap_or_else(|| plan.constant(data.ty, neutral)));
        }
        operands.push(combined);
        let reduced = plan.reduce(op.reduction()?, data.flags, &operands);
        let total = scalars.into_iter().fold(reduced, |total, term| plan.widen(data, &[total, term]));
        self.absorbed.extend_from_slice(&reduction.nodes);
        self.replace(root, total);
        Some(())
    }

    fn replace(&mut self, root: Value, step: StepId) {
        self.plan.keep(step);
        self.replacement = Some((root, step));
    }
}
