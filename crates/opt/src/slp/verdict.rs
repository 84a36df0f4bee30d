//! Decides whether a graph pays, and if so puts it in place of its scalars.

use graver_ir::{Function, Op, Use, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, JointAccess, Member};
use super::placement::Placement;
use super::schedule::{Schedule, Slot, TimedAccess};
use crate::vector_plan::{Plan, StepId, StepKind};

/// The estimates are rough, so the vector form may cost at most this share of the scalar one. Processors do more scalar
/// integer operations at once than vector ones, but no more of floating point.
const MAX_INTEGER_SHARE: f32 = 0.75;
const MAX_FLOAT_SHARE: f32 = 0.9;
/// A scalar with more uses stays.
const MAX_USES: usize = 64;

/// What becomes of the members' other users.
#[derive(Default)]
struct Fates {
    /// The members that are still computed as scalars.
    staying: FxHashSet<Value>,
    /// Those of them whose operands are yet to be seen to.
    pending: Vec<Value>,
    /// The uses that can take a lane from a vector instead, and the slot before which they need it.
    extracted: Vec<(Value, Use, Slot)>,
}

#[derive(Clone, Copy)]
pub(super) enum Refusal {
    Stall,
    Order,
    Cost,
    Dependence,
}

impl Refusal {
    pub fn reason(self) -> &'static str {
        match self {
            Refusal::Stall => "two lanes of integers aren't worth a load that may have to wait for narrower stores",
            Refusal::Order => "a lane is needed before the others are computed",
            Refusal::Cost => "the vector form would cost too much",
            Refusal::Dependence => "accesses that may overlap would change their order",
        }
    }
}

/// A graph that is legal and pays.
pub(super) struct Accepted {
    plan: Plan,
    slots: Placement,
    accesses: Vec<JointAccess>,
    members: Vec<Member>,
    dying: Vec<Value>,
    extractions: Vec<(Use, StepId)>,
    replacement: Option<(Value, StepId)>,
}

impl Graph<'_, '_> {
    pub fn judge(mut self) -> Result<Accepted, Refusal> {
        let live = self.plan.live_steps();
        if self.may_stall(&live) {
            return Err(Refusal::Stall);
        }
        self.members.retain(|member| live.binary_search(&member.step).is_ok());
        self.member_places = self.members.iter().enumerate().map(|(place, member)| (member.scalar, place)).collect();
        let mut slots = self.place(&live).ok_or(Refusal::Order)?;
        let fates = self.fates(&live, &slots).ok_or(Refusal::Order)?;
        let extractions = self.extract(&mut slots, &fates);
        let scalars = self.members.iter().map(|member| member.scalar);
        let dying: Vec<Value> =
            scalars.filter(|scalar| !fates.staying.contains(scalar)).chain(self.absorbed.iter().copied()).collect();
        if self.pays(&slots, &dying) != Some(true) {
            return Err(Refusal::Cost);
        }
        let is_dying: FxHashSet<Value> = dying.iter().copied().collect();
        if !self.keeps_order(&slots, |node| is_dying.contains(&node)) {
            return Err(Refusal::Dependence);
        }
        let Graph { plan, accesses, members, replacement, .. } = self;
        Ok(Accepted { plan, slots, accesses, members, dying, extractions, replacement })
    }

    /// A wide load of what was just stored in pieces stalls, which two lanes of integers don't make up for.
    fn may_stall(&self, live: &[StepId]) -> bool {
        let is_pair_load =
            |&id: &StepId| matches!(self.plan[id].kind, StepKind::Access(Op::Load, _)) && self.plan.ty(id).lanes() == 2;
        self.absorbed.len() <= 2 && !self.loads_in_bulk && live.iter().any(is_pair_load) && !self.computes_floats(live)
    }

    fn computes_floats(&self, live: &[StepId]) -> bool {
        live.iter().any(|&id| matches!(self.plan[id].kind, StepKind::Widen(_)) && self.plan.ty(id).is_float())
    }

    fn pays(&self, slots: &Placement, dying: &[Value]) -> Option<bool> {
        let frequencies = self.around.analyses.frequencies();
        let live = self.plan.live_steps();
        let mut cost = 0.0;
        for &id in &live {
            let own = self.plan.step_cost(self.around.model, id)?;
            cost += slots.get(&id).map_or(0.0, |slot| frequencies.of(slot.block) * own as f32);
        }
        let saving: f32 =
            dying.iter().map(|&node| frequencies.of(self.f.block(node)) * self.scalar_cost(node) as f32).sum();
        let share = if self.computes_floats(&live) { MAX_FLOAT_SHARE } else { MAX_INTEGER_SHARE };
        Some(saving > 0.0 && cost <= share * saving)
    }

    /// `None` if the plan needs a node that it is to replace, or would repeat a freeze.
    fn fates(&mut self, live: &[StepId], slots: &Placement) -> Option<Fates> {
        let f = self.f;
        let absorbed: FxHashSet<Value> = self.absorbed.iter().copied().collect();
        let mut fates = Fates::default();
        for &id in live {
            if let StepKind::Input(value) = self.plan[id].kind {
                if absorbed.contains(&value) {
                    return None;
                }
                self.keep(&mut fates, value);
            }
        }
        for Member { scalar, .. } in self.members.clone() {
            if absorbed.contains(&scalar) {
                return None;
            }
            if f.uses(scalar).nth(MAX_USES).is_some() {
                self.keep(&mut fates, scalar);
                continue;
            }
            for used in f.uses(scalar) {
                if !absorbed.contains(&f.user(used)) && self.member(f.user(used)).is_none() {
                    self.serve(&mut fates, slots, scalar, used);
                }
            }
        }
        while let Some(user) = fates.pending.pop() {
            for &operand in f.operands(user) {
                if self.member(operand).is_some() && !fates.staying.contains(&operand) {
                    for used in f.uses(operand).filter(|&used| f.user(used) == user) {
                        self.serve(&mut fates, slots, operand, used);
                    }
                }
            }
        }
        // A freeze that stays may choose another value than its lane.
        fates.staying.iter().all(|&scalar| f.op(scalar) != Op::Freeze).then_some(fates)
    }

    fn keep(&self, fates: &mut Fates, value: Value) {
        if self.member(value).is_some() && fates.staying.insert(value) {
            fates.pending.push(value);
        }
    }

    /// Sees to a use of a member by a node that stays. A load or an extraction is no dearer than a new extraction.
    fn serve(&mut self, fates: &mut Fates, slots: &Placement, scalar: Value, used: Use) {
        let f = self.f;
        let user = f.user(used);
        let schedule = &mut *self.around.schedule;
        let deadline = match f.op(user) {
            Op::Phi => Some(schedule.end_of(f, f.use_block(used))),
            _ if schedule.is_original(user) => Some(schedule.before(f, user)),
            _ => None,
        };
        let step = self.member(scalar).expect("a member").step;
        match deadline {
            Some(slot)
                if !matches!(f.op(scalar), Op::Load | Op::ExtractElement) && self.is_ready(slots, step, slot) =>
            {
                fates.extracted.push((scalar, used, slot));
            }
            _ => self.keep(fates, scalar),
        }
    }

    /// Adds the extractions. Each stands by its vector, or by its users if they run less often.
    fn extract(&mut self, slots: &mut Placement, fates: &Fates) -> Vec<(Use, StepId)> {
        let frequencies = self.around.analyses.frequencies();
        let mut wanted: FxHashMap<StepId, Slot> = FxHashMap::default();
        let mut extractions = Vec::new();
        for &(scalar, used, slot) in fates.extracted.iter().filter(|(scalar, ..)| !fates.staying.contains(scalar)) {
            let member = self.member(scalar).expect("a member");
            self.plan.origin = scalar;
            let step = self.plan.extract(member.step, member.lane);
            self.plan.keep(step);
            extractions.push((used, step));
            if !matches!(self.plan[step].kind, StepKind::Extract(_)) {
                continue;
            }
            let late = wanted.get(&step).map_or(slot, |&known| self.before_both(known, slot));
            wanted.insert(step, late);
            let early = self.ready_at(slots, member.step);
            let early = early.filter(|early| frequencies.of(early.block) < frequencies.of(late.block));
            slots.insert(step, early.unwrap_or(late));
        }
        extractions
    }
}

impl Accepted {
    pub fn replaced(&self) -> usize {
        self.dying.len()
    }

    pub fn emit(self, f: &mut Function, schedule: &mut Schedule) {
        let live = self.plan.live_steps();
        let mut emitted = self.plan.nothing_emitted();
        let entry = schedule.end_of(f, Function::ENTRY);
        for &id in &live {
            // A step without a slot makes no instruction.
            let slot = self.slots.get(&id).copied().unwrap_or(entry);
            if self.plan[id].kind == StepKind::Carried {
                emitted.set(id, f.add_phi(slot.block, self.plan.ty(id), &[]));
            } else {
                self.plan.emit_step(f, schedule.anchor(slot), id, &mut emitted);
            }
            schedule.note_new_values(f, slot);
        }
        for &phi in live.iter().filter(|&&id| self.plan[id].kind == StepKind::Carried) {
            for &input in &self.plan[phi].inputs[1..] {
                f.push_operand(emitted[phi], emitted[input]);
            }
        }
        for &(used, step) in &self.extractions {
            f.set_operand(f.user(used), f.operand_index(used), emitted[step]);
        }
        if let Some((root, step)) = self.replacement {
            f.replace_uses(root, emitted[step]);
        }
        for member in &self.members {
            let vector = emitted[member.step];
            if f.defining_block(vector) == Some(f.block(member.scalar)) {
                schedule.vectors.insert(member.scalar, (vector, member.lane));
            }
        }
        for &node in &self.dying {
            schedule.retire(f, node);
        }
        self.move_accesses(schedule);
    }

    /// The scalars' descriptions stand for the vector accesses, since they say more.
    fn move_accesses(&self, schedule: &mut Schedule) {
        let placed = || self.accesses.iter().filter_map(|joint| Some((joint, *self.slots.get(&joint.step)?)));
        for (joint, slot) in placed() {
            let accesses = &mut schedule.regions[joint.region].accesses;
            let scalars =
                accesses.iter().filter(|timed| timed.is_scalar() && joint.scalars.contains(&timed.access.node));
            let moved: Vec<TimedAccess> = scalars.map(|timed| TimedAccess { time: slot.time(), ..*timed }).collect();
            accesses.extend(moved);
        }
        for (joint, _) in placed() {
            schedule.drop_retired_accesses(joint.region);
        }
    }
}
