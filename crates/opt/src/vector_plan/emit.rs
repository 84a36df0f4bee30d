//! Turns the steps of a plan into nodes.

use graver_ir::{Builder, Flags, Function, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::{Plan, Step, StepId, StepKind};

type Values = SmallVec<[Value; 8]>;

/// The values of the steps that have been emitted.
pub(crate) struct Emitted {
    values: Vec<Option<Value>>,
}

impl std::ops::Index<StepId> for Emitted {
    type Output = Value;

    fn index(&self, id: StepId) -> &Value {
        self.values[id.index()].as_ref().expect("a live step that came earlier")
    }
}

impl Emitted {
    pub fn set(&mut self, id: StepId, value: Value) {
        self.values[id.index()] = Some(value);
    }
}

impl Plan {
    pub fn nothing_emitted(&self) -> Emitted {
        Emitted { values: vec![None; self.steps.len()] }
    }

    /// Emits one step in front of `anchor`. Those that shape a loop are left to whoever builds the loop.
    pub fn emit_step(&self, f: &mut Function, anchor: Value, id: StepId, emitted: &mut Emitted) {
        let step = &self[id];
        let inputs: Values = step.inputs.iter().map(|&input| emitted[input]).collect();
        let mut b = Builder { loc: f.loc(step.origin), ..f.before(anchor) };
        emitted.set(id, nodes_of(&mut b, step, &inputs));
    }
}

fn nodes_of(b: &mut Builder, step: &Step, inputs: &[Value]) -> Value {
    let ty = step.ty;
    match step.kind {
        StepKind::Input(value) => value,
        StepKind::Sum(ref sum) => sum.emit(b, ty),
        StepKind::Constant(bits) => b.f.constant(ty, bits),
        StepKind::Series { first, step } => {
            let number = |lane: u32| first.wrapping_add(step.wrapping_mul(lane.into()));
            let lanes: Values = (0..ty.lanes()).map(|lane| b.f.signed_constant(ty.element(), number(lane))).collect();
            b.f.vector_constant(&lanes)
        }
        StepKind::Splat => b.splat(inputs[0], ty.lanes()),
        StepKind::Build => build(b, inputs),
        StepKind::Extract(lane) => b.extract_lane(inputs[0], lane),
        StepKind::Widen(data) => b.node(data, inputs),
        StepKind::Blend => b.select(inputs[0], inputs[1], inputs[2]),
        StepKind::Shuffle(ref indices) => pick(b, inputs, indices.iter().copied()),
        StepKind::Interleave => interleave(b, inputs),
        StepKind::Deinterleave { member } => {
            let factor = b.f.ty(inputs[0]).lanes() / ty.lanes();
            pick(b, inputs, (0..ty.lanes()).map(|lane| lane * factor + member))
        }
        StepKind::Reduce(op, flags) => b.node(NodeData::new(op, ty).with_flags(flags), inputs),
        StepKind::Address { scale, offset } => address(b, inputs, scale, offset),
        StepKind::Access(op, operand) => b.node(NodeData::memory(op, ty, operand), inputs),
        StepKind::Iterations
        | StepKind::Start(_)
        | StepKind::Carried
        | StepKind::Resumed
        | StepKind::Last
        | StepKind::ExitIf => {
            unreachable!("a step of a loop in straight code")
        }
    }
}

/// Inserts the lanes that are not constant into a constant.
fn build(b: &mut Builder, scalars: &[Value]) -> Value {
    let is_number = |f: &Function, scalar: Value| matches!(f.op(scalar), Op::Const | Op::Undef | Op::Poison);
    let poison = b.f.poison(b.f.ty(scalars[0]));
    let numbers: Values = scalars.iter().map(|&scalar| if is_number(b.f, scalar) { scalar } else { poison }).collect();
    let mut vector = b.f.vector_constant(&numbers);
    for (lane, &scalar) in (0..).zip(scalars) {
        if !is_number(b.f, scalar) {
            vector = b.insert_lane(vector, scalar, lane);
        }
    }
    vector
}

/// A shuffle of one vector or two.
fn pick(b: &mut Builder, sources: &[Value], indices: impl Iterator<Item = u32>) -> Value {
    let second = sources.get(1).copied().unwrap_or_else(|| b.f.poison(b.f.ty(sources[0])));
    b.shuffle([sources[0], second], indices)
}

fn interleave(b: &mut Builder, members: &[Value]) -> Value {
    let factor = members.len() as u32;
    let lanes = b.f.ty(members[0]).lanes();
    let mut parts = Values::from(members);
    if factor.is_power_of_two() {
        // Rounds of the interleaving of two, which every target has an instruction for.
        while parts.len() > 1 {
            let length = b.f.ty(parts[0]).lanes();
            let (low, high) = parts.split_at(parts.len() / 2);
            let by_turns = || (0..2 * length).map(|lane| lane / 2 + lane % 2 * length);
            parts = low.iter().zip(high).map(|(&low, &high)| b.shuffle([low, high], by_turns())).collect();
        }
        return parts[0];
    }
    while parts.len() > 2 {
        let length = b.f.ty(parts[0]).lanes();
        parts = parts.chunks(2).map(|pair| pick(b, pair, 0..2 * length)).collect();
    }
    pick(b, &parts, (0..factor * lanes).map(|lane| lane % factor * lanes + lane / factor))
}

fn address(b: &mut Builder, inputs: &[Value], scale: i64, offset: i64) -> Value {
    let mut pointer = inputs[0];
    if let Some(mut index) = inputs.get(1).copied() {
        if scale < 0 {
            let zero = b.f.constant(b.f.ty(pointer).with_element(Type::I64), 0);
            index = b.binary(Op::Sub, zero, index);
        }
        pointer = match b.f.const_signed(index) {
            Some(count) => b.offset(pointer, count.wrapping_mul(scale.wrapping_abs()), Flags::NONE),
            None => b.ptr_add(pointer, index, scale.unsigned_abs(), Flags::NONE),
        };
    }
    b.offset(pointer, offset, Flags::NONE)
}
