//! A plan for vector code: a list of steps that is costed first, and emitted only if it pays.
//!
//! The loop vectorizer and the SLP vectorizer both make one. They decide what is legal; this module knows what each
//! step costs on the target, and which nodes it becomes. Making a plan leaves the function untouched.
//!
//! - A step comes after its inputs, and accesses of memory run in the order of their steps.
//! - Equal steps without effects are shared.
//! - Only *live* steps are costed and emitted: those with effects, those that are [kept](Plan::keep), and their inputs.
//! - A vector may be of any length. Legalization splits one that spans several registers.

mod cost;
mod emit;
mod loops;
mod shuffles;

use std::hash::BuildHasher;

use graver_ir::{Flags, Function, MemOperand, NodeData, Op, Type, Value, low_mask, sign_extend};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

pub(crate) use self::cost::prefers_windows;
pub(crate) use self::emit::Emitted;
use crate::analysis::scalar_evolution::Linear;

/// Most plans have no more steps than this.
const USUAL_STEPS: usize = 56;

/// A step's place in its plan, which also names its result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) struct StepId(u32);

impl StepId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// For each lane of a shuffle's result, its place in the inputs laid end to end.
pub(crate) type LaneIndices = SmallVec<[u32; 8]>;

/// What a step does. Its inputs are given in brackets.
#[derive(Clone, PartialEq, Debug)]
pub(crate) enum StepKind {
    /// A value that the function has already.
    Input(Value),
    /// A scalar sum of such values.
    Sum(Linear),
    /// These bits in every lane.
    Constant(u64),
    /// Constant integers: `first + step * lane`.
    Series { first: i64, step: i64 },
    /// \[scalar\]: that in every lane.
    Splat,
    /// \[a scalar for each lane\]
    Build,
    /// \[vector\]: one of its lanes.
    Extract(u32),
    /// \[operands\]: a pure operation on each lane, or on scalars.
    Widen(NodeData),
    /// \[mask, if on, if off\]
    Blend,
    /// \[one vector, or two of one type\]
    Shuffle(LaneIndices),
    /// \[members\]: the first lane of each member, then the second of each, and so on.
    Interleave,
    /// \[group\]: one member of what [`StepKind::Interleave`] gives.
    Deinterleave { member: u32 },
    /// \[the operands of the `Reduce*` operation\]
    Reduce(Op, Flags),
    /// \[base\] or \[base, index\]: `base + index * scale + offset`, which an addressing mode is expected to compute.
    Address { scale: i64, offset: i64 },
    /// \[the operands of the operation\]: a load or a store, which may be masked, or a gather or a scatter.
    Access(Op, MemOperand),
    /// How many iterations of the scalar loop are done: on entry, at the top of the body, or on exit.
    Iterations,
    /// What a phi of the scalar loop is when the vector loop is entered.
    Start(Value),
    /// \[start, next\]: a phi of the vector loop. Only here may an input come later than its user.
    Carried,
    /// \[carried\]: what that would be in the iteration that the vector loop didn't do.
    Resumed,
    /// \[step of the body\]: what that was in the last iteration.
    Last,
    /// \[condition\]: leaves the vector loop as if this iteration had not begun. It precedes every store.
    ExitIf,
}

impl StepKind {
    /// Tells apart most steps that have the same type and inputs.
    fn digest(&self) -> u64 {
        match self {
            StepKind::Input(value) | StepKind::Start(value) => value.as_u32().into(),
            StepKind::Sum(sum) => sum.constant as u64,
            StepKind::Constant(bits) => *bits,
            StepKind::Extract(lane) => (*lane).into(),
            StepKind::Address { offset, .. } => *offset as u64,
            _ => 0,
        }
    }
}

/// Where a step of a loop runs. A plan for straight code can ignore this.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Region {
    Entry,
    Body,
    Exit,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub kind: StepKind,
    pub inputs: SmallVec<[StepId; 3]>,
    /// Of the result; `VOID` if there is none.
    pub ty: Type,
    pub region: Region,
    /// The scalar node that it was made for, whose source location it gets.
    pub origin: Value,
    is_kept: bool,
}

#[derive(Clone)]
pub(crate) struct Plan {
    steps: Vec<Step>,
    /// The steps without effects, each with its hash.
    shared: HashTable<(u64, StepId)>,
    /// The origin of the steps that are added next.
    pub origin: Value,
}

impl std::ops::Index<StepId> for Plan {
    type Output = Step;

    fn index(&self, id: StepId) -> &Step {
        &self.steps[id.index()]
    }
}

impl Plan {
    pub fn new(origin: Value) -> Plan {
        Plan { steps: Vec::with_capacity(USUAL_STEPS), shared: HashTable::with_capacity(USUAL_STEPS), origin }
    }

    pub fn ty(&self, id: StepId) -> Type {
        self[id].ty
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Makes a step live although no other uses it.
    pub fn keep(&mut self, id: StepId) {
        self.steps[id.index()].is_kept = true;
    }

    /// The live steps, in order.
    pub fn live_steps(&self) -> Vec<StepId> {
        let ids = || (0..self.steps.len() as u32).map(StepId);
        let mut is_live = vec![false; self.steps.len()];
        let mut pending: Vec<StepId> = ids().filter(|&id| self[id].is_kept || self.ty(id) == Type::VOID).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_live[id.index()], true) {
                pending.extend_from_slice(&self[id].inputs);
            }
        }
        ids().filter(|id| is_live[id.index()]).collect()
    }

    /// Adds a step that is never shared.
    fn push(&mut self, region: Region, kind: StepKind, ty: Type, inputs: &[StepId]) -> StepId {
        let inputs = SmallVec::from_slice(inputs);
        self.steps.push(Step { kind, inputs, ty, region, origin: self.origin, is_kept: false });
        StepId(self.steps.len() as u32 - 1)
    }

    /// Finds or adds a step without effects. It runs as early as its inputs allow.
    fn pure(&mut self, kind: StepKind, ty: Type, inputs: &[StepId]) -> StepId {
        let hash = FxBuildHasher.hash_one((kind.digest(), ty, inputs));
        let is_equal = |step: &Step| step.ty == ty && step.inputs[..] == *inputs && step.kind == kind;
        if let Some(&(_, known)) = self.shared.find(hash, |&(other, id)| other == hash && is_equal(&self[id])) {
            return known;
        }
        let region = inputs.iter().map(|&input| self[input].region).max().unwrap_or(Region::Entry);
        let id = self.push(region, kind, ty, inputs);
        self.shared.insert_unique(hash, (hash, id), |&(hash, _)| hash);
        id
    }

    pub fn input(&mut self, f: &Function, value: Value) -> StepId {
        match f.const_bits(value) {
            Some(bits) => self.constant(f.ty(value), bits),
            None => self.pure(StepKind::Input(value), f.ty(value), &[]),
        }
    }

    pub fn sum(&mut self, sum: Linear, ty: Type) -> StepId {
        match sum.as_constant() {
            Some(constant) => self.constant(ty, constant as u64),
            None => self.pure(StepKind::Sum(sum), ty, &[]),
        }
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> StepId {
        self.pure(StepKind::Constant(bits & low_mask(ty.bits().min(u64::BITS))), ty, &[])
    }

    /// The bits in every lane of a constant.
    pub fn constant_bits(&self, id: StepId) -> Option<u64> {
        if let StepKind::Constant(bits) = self[id].kind { Some(bits) } else { None }
    }

    pub fn series(&mut self, ty: Type, first: i64, step: i64) -> StepId {
        self.pure(StepKind::Series { first, step }, ty, &[])
    }

    pub fn splat(&mut self, scalar: StepId, lanes: u32) -> StepId {
        let ty = self.ty(scalar).vector(lanes);
        match self.constant_bits(scalar) {
            Some(bits) => self.constant(ty, bits),
            None => self.pure(StepKind::Splat, ty, &[scalar]),
        }
    }

    /// Whether all lanes are known to be the same.
    pub fn is_uniform(&self, id: StepId) -> bool {
        matches!(self[id].kind, StepKind::Constant(_) | StepKind::Splat)
    }

    pub fn build(&mut self, scalars: &[StepId]) -> StepId {
        let lanes = scalars.len() as u32;
        if scalars.iter().all(|&scalar| scalar == scalars[0]) {
            return self.splat(scalars[0], lanes);
        }
        self.pure(StepKind::Build, self.ty(scalars[0]).vector(lanes), scalars)
    }

    pub fn extract(&mut self, vector: StepId, lane: u32) -> StepId {
        let ty = self.ty(vector).element();
        match self[vector].kind {
            StepKind::Constant(bits) => self.constant(ty, bits),
            StepKind::Splat => self[vector].inputs[0],
            StepKind::Build => self[vector].inputs[lane as usize],
            _ => self.pure(StepKind::Extract(lane), ty, &[vector]),
        }
    }

    /// The operation `data` on as many lanes as its first operand has. Only the lane type of `data.ty` counts.
    pub fn widen(&mut self, data: NodeData, operands: &[StepId]) -> StepId {
        if let (Op::Select, &[mask, if_on, if_off]) = (data.op, operands) {
            return self.blend(mask, if_on, if_off);
        }
        let ty = self.ty(operands[0]).with_element(data.ty.element());
        self.fold(data.op, ty, operands)
            .unwrap_or_else(|| self.pure(StepKind::Widen(NodeData { ty, ..data }), ty, operands))
    }

    /// The few simplifications without which making a plan would add to its cost. The combiner does the rest.
    fn fold(&mut self, op: Op, ty: Type, operands: &[StepId]) -> Option<StepId> {
        let first = operands[0];
        let bits = self.constant_bits(operands[operands.len() - 1]).filter(|_| ty.bits() <= u64::BITS)?;
        let is_all_ones = bits == low_mask(ty.bits());
        match (op, self.constant_bits(first)) {
            (Op::Trunc | Op::ZExt, _) => Some(self.constant(ty, bits)),
            (Op::SExt, _) => Some(self.constant(ty, sign_extend(bits, self.ty(first).bits()) as u64)),
            (Op::Add | Op::Or | Op::Xor, Some(0)) => Some(operands[1]),
            (Op::Add | Op::Or | Op::Xor, _) if bits == 0 => Some(first),
            (Op::Mul, _) if bits == 1 => Some(first),
            (Op::And, _) if is_all_ones => Some(first),
            (Op::Xor, _) if is_all_ones => self.inverted(first),
            _ => None,
        }
    }

    /// The mask that this one is the opposite of.
    fn inverted(&self, mask: StepId) -> Option<StepId> {
        let Step { kind, inputs, ty, .. } = &self[mask];
        let is_xor = matches!(kind, StepKind::Widen(data) if data.op == Op::Xor);
        (is_xor && ty.bits() == 1 && self.constant_bits(inputs[1]) == Some(1)).then(|| inputs[0])
    }

    pub fn not(&mut self, mask: StepId) -> StepId {
        let all = self.constant(self.ty(mask), 1);
        self.binary(Op::Xor, mask, all)
    }

    /// A mask without poison. What is compared is frozen where that will do, since that takes no instruction.
    pub fn freeze_mask(&mut self, mask: StepId) -> StepId {
        let Step { kind, inputs, .. } = self[mask].clone();
        match kind {
            StepKind::Widen(data) if matches!(data.op, Op::ICmp | Op::FCmp) => {
                let operands = [inputs[0], inputs[1]].map(|operand| self.freeze(operand));
                self.widen(data.with_flags(Flags::NONE), &operands)
            }
            _ if self.inverted(mask).is_some() => {
                let opposite = self.freeze_mask(inputs[0]);
                self.not(opposite)
            }
            _ => self.freeze(mask),
        }
    }

    fn freeze(&mut self, id: StepId) -> StepId {
        match self[id].kind {
            StepKind::Constant(_) => id,
            StepKind::Splat => {
                let scalar = self.freeze(self[id].inputs[0]);
                self.splat(scalar, self.ty(id).lanes())
            }
            _ => self.widen(NodeData::new(Op::Freeze, self.ty(id)), &[id]),
        }
    }

    /// The same bits as lanes of another type of their size.
    pub fn reinterpret(&mut self, id: StepId, lane: Type) -> StepId {
        if self.ty(id).element() == lane { id } else { self.widen(NodeData::new(Op::Bitcast, lane), &[id]) }
    }

    /// An operation without flags, whose result has its operands' type.
    pub fn binary(&mut self, op: Op, left: StepId, right: StepId) -> StepId {
        self.widen(NodeData::new(op, self.ty(left)), &[left, right])
    }

    /// Truncates integers, extends them with `extend`, or leaves them, to give them the type `lane`.
    pub fn resize(&mut self, extend: Op, id: StepId, lane: Type) -> StepId {
        match self.ty(id).bits().cmp(&lane.bits()) {
            std::cmp::Ordering::Less => self.widen(NodeData::new(extend, lane), &[id]),
            std::cmp::Ordering::Equal => id,
            std::cmp::Ordering::Greater => self.widen(NodeData::new(Op::Trunc, lane), &[id]),
        }
    }

    pub fn blend(&mut self, mask: StepId, if_on: StepId, if_off: StepId) -> StepId {
        if let Some(opposite) = self.inverted(mask) {
            return self.blend(opposite, if_off, if_on);
        }
        let choices = (self.ty(if_on) == self.ty(mask)).then(|| [if_on, if_off].map(|id| self.constant_bits(id)));
        match self.constant_bits(mask) {
            Some(0) => if_off,
            Some(_) => if_on,
            None if if_on == if_off => if_on,
            None if choices == Some([Some(1), Some(0)]) => mask,
            None if choices == Some([Some(0), Some(1)]) => self.not(mask),
            None => self.pure(StepKind::Blend, self.ty(if_on), &[mask, if_on, if_off]),
        }
    }

    /// `operands` are those of the `Reduce*` operation: the vector comes last.
    pub fn reduce(&mut self, op: Op, flags: Flags, operands: &[StepId]) -> StepId {
        let ty = self.ty(operands[operands.len() - 1]).element();
        self.pure(StepKind::Reduce(op, flags), ty, operands)
    }

    /// `base + index * scale + offset`, where the index is an `i64`.
    pub fn address(&mut self, base: StepId, index: Option<(StepId, i64)>, offset: i64) -> StepId {
        let ty = self.ty(base);
        match index {
            Some((index, scale)) if scale != 0 => self.pure(StepKind::Address { scale, offset }, ty, &[base, index]),
            _ if offset == 0 => base,
            _ => self.pure(StepKind::Address { scale: 0, offset }, ty, &[base]),
        }
    }

    /// Loads a scalar or neighbouring lanes, or gathers from a vector of addresses. Lanes that are off read as zero.
    pub fn load(&mut self, ty: Type, address: StepId, mask: Option<StepId>, operand: MemOperand) -> StepId {
        let is_gather = self.ty(address).is_vector();
        if mask.is_none() && !is_gather {
            return self.push(Region::Body, StepKind::Access(Op::Load, operand), ty, &[address]);
        }
        let mask = mask.unwrap_or_else(|| self.constant(ty.with_element(Type::I1), 1));
        let zeros = self.constant(ty, 0);
        let op = if is_gather { Op::Gather } else { Op::MaskedLoad };
        self.push(Region::Body, StepKind::Access(op, operand), ty, &[address, mask, zeros])
    }

    /// The counterpart of [`Plan::load`].
    pub fn store(&mut self, address: StepId, value: StepId, mask: Option<StepId>, operand: MemOperand) -> StepId {
        let is_scatter = self.ty(address).is_vector();
        if mask.is_none() && !is_scatter {
            return self.push(Region::Body, StepKind::Access(Op::Store, operand), Type::VOID, &[address, value]);
        }
        let mask = mask.unwrap_or_else(|| self.constant(self.ty(value).with_element(Type::I1), 1));
        let op = if is_scatter { Op::Scatter } else { Op::MaskedStore };
        self.push(Region::Body, StepKind::Access(op, operand), Type::VOID, &[address, value, mask])
    }
}
