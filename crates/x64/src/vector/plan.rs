//! A plan: the instructions for one node, before any has a register.
//!
//! Adding a step fails if the processor lacks the instruction, so a rule needs no list of features: it tries the best
//! sequence and then the next. Steps that the result doesn't depend on are ignored, so nothing need be undone.

use graver_codegen::Class;
use graver_ir::{Function, Op, Type, Value};
use smallvec::SmallVec;

use super::TargetIntrinsics;
use super::opcode::{OpcodeDetails, OperandShape, VectorEncoding};
use super::table::VectorOpcode;
use crate::Features;

const MAX_REPEATS: u8 = 8;

pub(super) type VectorBytes = SmallVec<[u8; 64]>;

/// An input of a step. Where a register is longer than the value, the other bytes are arbitrary.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum StepInput {
    Value(Value),
    Step(u32),
    /// One of the plan's constants.
    Constant(u32),
    Zeros,
    Ones,
    Undefined,
    /// A number in a general register.
    Integer(u64),
    /// The memory that this pointer points to.
    Memory(Value),
}

/// Which lanes an AVX-512 instruction writes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Masking {
    pub mask: StepInput,
    /// The passthrough: what the other lanes become. A store or a comparison has `Undefined` here.
    pub others: StepInput,
}

#[derive(Clone, Debug)]
pub(super) struct VectorStep {
    pub opcode: VectorOpcode,
    pub encoding: VectorEncoding,
    /// The length of its vectors in bytes.
    pub size: usize,
    pub inputs: SmallVec<[StepInput; 4]>,
    /// For a gather or a scatter, the scale.
    pub immediate: u8,
    pub masking: Option<Masking>,
    /// The result is whether this condition holds afterwards.
    pub condition: Option<FlagCondition>,
    /// A rounding mode in place of the current one. It suppresses exceptions.
    pub rounding: Option<u8>,
    cost: u32,
}

impl VectorStep {
    /// An extraction whose first input is memory is a store.
    pub fn shape(&self) -> OperandShape {
        match (self.opcode.shape(), self.inputs[0]) {
            (OperandShape::Extract, StepInput::Memory(_)) => OperandShape::Store,
            (shape, _) => shape,
        }
    }

    pub fn result_class(&self) -> Option<Class> {
        match self.shape() {
            _ if self.condition.is_some() => Some(Class::General),
            OperandShape::Store | OperandShape::Scatter | OperandShape::Test => None,
            _ => Some(self.opcode.result_class()),
        }
    }

    /// The bit that chooses a rounding mode means something else with memory.
    pub fn takes_memory(&self) -> bool {
        !self.opcode.has(OpcodeDetails::NO_MEMORY) && self.rounding.is_none()
    }

    pub fn sources(&self) -> impl Iterator<Item = StepInput> + '_ {
        self.inputs.iter().copied().chain(self.masking.iter().flat_map(|masking| [masking.mask, masking.others]))
    }
}

/// The processor's number for a condition, or one of two that take the parity flag into account.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum FlagCondition {
    Overflow = 0,
    Carry = 2,
    NoCarry = 3,
    Zero = 4,
    Above = 7,
    Sign = 8,
    OrderedEqual = 16 | 4,
    UnorderedOrUnequal = 16 | 5,
}

pub(super) struct InstructionPlan<'a> {
    pub f: &'a Function,
    pub features: Features,
    pub intrinsics: &'a TargetIntrinsics,
    pub steps: Vec<VectorStep>,
    pub constants: Vec<VectorBytes>,
    /// How many more calls of intrinsics may be done again for their masks.
    pub repeats_left: u8,
}

/// The length of the register that holds a vector.
pub(super) fn register_size(ty: Type) -> usize {
    (ty.store_size() as usize).max(16)
}

/// The size of a lane in bytes.
pub(super) fn lane_size(ty: Type) -> usize {
    ty.bits() as usize / 8
}

/// The choice for lanes of `lane` bytes, where the choices end with that for 8.
pub(super) fn by_lane<T: Copy>(lane: usize, choices: &[T]) -> Option<T> {
    choices.get((lane.ilog2() as usize + choices.len()).checked_sub(4)?).copied()
}

/// As [`by_lane`], where the choices start with that for single bytes.
pub(super) fn by_small_lane<T: Copy>(lane: usize, choices: &[T]) -> Option<T> {
    choices.get(lane.ilog2() as usize).copied()
}

impl<'a> InstructionPlan<'a> {
    pub fn new(f: &'a Function, features: Features, intrinsics: &'a TargetIntrinsics) -> InstructionPlan<'a> {
        InstructionPlan { f, features, intrinsics, steps: Vec::new(), constants: Vec::new(), repeats_left: MAX_REPEATS }
    }

    pub fn has(&self, opcode: VectorOpcode, size: usize) -> bool {
        opcode.encoding(size, self.features).is_some()
    }

    pub fn op(&mut self, opcode: VectorOpcode, size: usize, inputs: &[StepInput]) -> Option<StepInput> {
        self.op_imm(opcode, size, inputs, 0)
    }

    pub fn op_imm(
        &mut self,
        opcode: VectorOpcode,
        size: usize,
        inputs: &[StepInput],
        immediate: u8,
    ) -> Option<StepInput> {
        let encoding = opcode.encoding(size, self.features)?;
        let distinct = inputs.iter().enumerate().filter(|&(index, input)| !inputs[..index].contains(input));
        let cost = distinct.fold(2u32, |sum, (_, &input)| sum.saturating_add(self.cost(input)));
        let inputs = inputs.into();
        self.steps.push(VectorStep {
            opcode,
            encoding,
            size,
            inputs,
            immediate,
            masking: None,
            condition: None,
            rounding: None,
            cost,
        });
        Some(StepInput::Step(self.steps.len() as u32 - 1))
    }

    /// The step that has just been added.
    pub fn last(&mut self) -> &mut VectorStep {
        self.steps.last_mut().expect("a step")
    }

    /// Puts the step that has just been added under a mask.
    pub fn mask_last(&mut self, mask: StepInput, others: StepInput) -> Option<()> {
        let features = self.features;
        let step = self.last();
        step.encoding = VectorEncoding::Evex;
        step.masking = Some(Masking { mask, others });
        step.opcode.has_evex(step.size, features).then_some(())
    }

    /// In halves of an instruction.
    pub fn cost(&self, source: StepInput) -> u32 {
        match source {
            StepInput::Step(index) => self.steps[index as usize].cost,
            StepInput::Constant(_) | StepInput::Zeros | StepInput::Ones => 1,
            _ => 0,
        }
    }

    /// The first of the cheapest.
    pub fn cheapest(&self, choices: impl IntoIterator<Item = Option<StepInput>>) -> Option<StepInput> {
        choices.into_iter().flatten().min_by_key(|&choice| self.cost(choice))
    }

    pub fn input(&self, mut value: Value) -> StepInput {
        let f = self.f;
        // This lets a load fold, whatever type it has.
        while f.op(value) == Op::Bitcast && f.has_one_use(value) && f.ty(value).is_vector() {
            match f.operand(value, 0) {
                inner if f.ty(inner).is_vector() => value = inner,
                _ => break,
            }
        }
        let is_in_vector_register = f.ty(value).is_vector() || f.ty(value).is_float();
        if is_in_vector_register && f.is_undef_or_poison(value) {
            StepInput::Undefined
        } else if is_in_vector_register && f.is_zero(value) {
            StepInput::Zeros
        } else {
            StepInput::Value(value)
        }
    }

    pub fn inputs<const N: usize>(&self, node: Value) -> [StepInput; N] {
        self.f.args(node).map(|operand| self.input(operand))
    }

    pub fn constant(&mut self, bytes: impl IntoIterator<Item = u8>) -> StepInput {
        self.constants.push(bytes.into_iter().collect());
        StepInput::Constant(self.constants.len() as u32 - 1)
    }

    /// A constant of `size` bytes whose lanes, of `lane` bytes each, follow from their numbers.
    pub fn lanes(&mut self, size: usize, lane: usize, value: impl Fn(usize) -> u64) -> StepInput {
        self.constant((0..size).map(|byte| (value(byte / lane) >> (byte % lane * 8)) as u8))
    }

    pub fn splat(&mut self, size: usize, lane: usize, value: u64) -> StepInput {
        self.lanes(size, lane, |_| value)
    }

    /// The lanes of a constant vector, with zero for undefined ones.
    pub fn constant_lanes(&self, value: Value) -> Option<SmallVec<[u64; 16]>> {
        let f = self.f;
        let bits = |lane: Value| if f.is_undef_or_poison(lane) { Some(0) } else { f.const_bits(lane) };
        match f.op(value) {
            Op::ConstVector => f.operands(value).iter().map(|&lane| bits(lane)).collect(),
            _ => Some(SmallVec::from_elem(bits(value)?, f.ty(value).lanes() as usize)),
        }
    }

    /// The number in all defined lanes of a constant.
    pub fn splat_bits(&self, value: Value) -> Option<u64> {
        self.f.splat(value).map(|splat| splat.bits)
    }

    /// The first operand of `value`, if that is an `op` whose second has `bits` in every lane.
    pub fn with_splat(&self, value: Value, op: Op, bits: u64) -> Option<Value> {
        let is_match = self.f.op(value) == op && self.splat_bits(self.f.operand(value, 1)) == Some(bits);
        is_match.then(|| self.f.operand(value, 0))
    }
}
