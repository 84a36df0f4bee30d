//! The `llvm.x86` intrinsics. A name gives the instruction, and the types give its length.

use std::collections::BTreeMap;

use graver_codegen::{Class, representation};
use graver_ir::{Function, Module, Op, SymbolId, Type, Value, low_mask};
use smallvec::SmallVec;

use self::ArgumentRole::*;
use super::fixed::{self, Fixed};
use super::names;
use super::opcode::{OpcodeDetails, OperandShape, VectorEncoding};
use super::plan::{FlagCondition, InstructionPlan, StepInput, by_lane, lane_size, register_size};
use super::table::VectorOpcode::{self, *};
use crate::Features;

/// In a rounding argument.
const CURRENT_MODE: u64 = 4;

/// What an argument of an intrinsic is to its instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum ArgumentRole {
    /// The instruction's inputs, in the order that its [`OperandShape`] lists them.
    In0,
    In1,
    In2,
    In3,
    Imm,
    /// The amount of a shift, which need not be constant.
    Amount,
    /// The write mask, as an integer.
    Mask,
    /// The same, where the lanes that it leaves out become zero.
    ZeroMask,
    /// The passthrough: the values of the lanes that the mask leaves out.
    Passthru,
    /// The rounding mode. It comes last, and only the 512-bit and scalar forms have it.
    Rounding,
}

#[derive(Clone, Copy)]
pub(super) enum TargetIntrinsic {
    Plain {
        opcode: VectorOpcode,
        roles: &'static [ArgumentRole],
        /// The result is whether this condition holds afterwards.
        condition: Option<FlagCondition>,
    },
    /// One instruction for each size of lane, from bytes up.
    ByLaneSize {
        opcodes: &'static [VectorOpcode; 4],
        roles: &'static [ArgumentRole],
    },
    /// One instruction for each pair of lane sizes: 32 and 32, 32 and 64, 64 and 32, 64 and 64 bits. The first is that
    /// of the index or the source, and the second that of the data or the result. Then come the same for a gather or a
    /// scatter of floats, or the conversions from 16, 32 and 64 bits to 16.
    ByLanePair {
        opcodes: &'static [VectorOpcode],
        roles: &'static [ArgumentRole],
    },
    Fixed(&'static Fixed),
}

/// What the symbols of a module stand for.
#[derive(Default)]
pub struct TargetIntrinsics(BTreeMap<SymbolId, TargetIntrinsic>);

/// A name without its instruction set, its length and its overloaded types.
fn stem(name: &str) -> &str {
    const SETS: [&str; 15] = [
        "sse",
        "sse2",
        "sse3",
        "ssse3",
        "sse41",
        "sse42",
        "avx",
        "avx2",
        "avx512",
        "aesni",
        "bmi",
        "fma",
        "sse4a",
        "avx512bf16",
        "avx512fp16",
    ];
    let mut stem = match name.split_once('.') {
        Some((set, rest)) if SETS.contains(&set) => rest,
        _ => name,
    };
    while let Some((rest, last)) = stem.rsplit_once('.')
        && matches!(last.as_bytes(), b"128" | b"256" | b"512" | [b'v', b'0'..=b'9', ..])
    {
        stem = rest;
    }
    stem
}

fn named(name: &str) -> Option<TargetIntrinsic> {
    const GATHERS: &[VectorOpcode] =
        &[Vpgatherdd, Vpgatherdq, Vpgatherqd, Vpgatherqq, Vgatherdps, Vgatherdpd, Vgatherqps, Vgatherqpd];
    const SCATTERS: &[VectorOpcode] =
        &[Vpscatterdd, Vpscatterdq, Vpscatterqd, Vpscatterqq, Vscatterdps, Vscatterdpd, Vscatterqps, Vscatterqpd];
    let by_size = |opcodes, roles| Some(TargetIntrinsic::ByLaneSize { opcodes, roles });
    let by_pair = |opcodes: &'static [VectorOpcode], roles| Some(TargetIntrinsic::ByLanePair { opcodes, roles });
    match stem(name) {
        "mask.compress" => by_size(&[Vpcompressb, Vpcompressw, Vpcompressd, Vpcompressq], &[In0, Passthru, Mask]),
        "mask.expand" => by_size(&[Vpexpandb, Vpexpandw, Vpexpandd, Vpexpandq], &[In0, Passthru, Mask]),
        "sitofp.round" => {
            by_pair(&[Cvtdq2ps, Cvtdq2pd, Vcvtqq2ps, Vcvtqq2pd, Vcvtw2ph, Vcvtdq2ph, Vcvtqq2ph], &[In0, Rounding])
        }
        "uitofp.round" => by_pair(
            &[Vcvtudq2ps, Vcvtudq2pd, Vcvtuqq2ps, Vcvtuqq2pd, Vcvtuw2ph, Vcvtudq2ph, Vcvtuqq2ph],
            &[In0, Rounding],
        ),
        _ if name.starts_with("avx2.gather.") => by_pair(GATHERS, &[In2, In0, In1, In3, Imm]),
        // Older names, which Rust uses, take the mask as an integer.
        stem if stem.starts_with("mask.gather") || stem.starts_with("gather") => {
            by_pair(GATHERS, &[In2, In0, In1, Mask, Imm])
        }
        stem if stem.starts_with("mask.scatter") || stem.starts_with("scatter") => {
            by_pair(SCATTERS, &[In0, Mask, In1, In2, Imm])
        }
        stem => {
            names::plain(stem).or_else(|| fixed::named(stem).or_else(|| fixed::named(name)).map(TargetIntrinsic::Fixed))
        }
    }
}

impl TargetIntrinsics {
    pub fn of(module: &Module) -> TargetIntrinsics {
        let known = module.symbols.iter().filter_map(|(id, symbol)| {
            let name = str::from_utf8(symbol.name.strip_prefix(b"llvm.x86.")?).ok()?;
            Some((id, named(name)?))
        });
        TargetIntrinsics(known.collect())
    }

    fn get(&self, f: &Function, node: Value) -> Option<TargetIntrinsic> {
        if f.op(node) != Op::Intrinsic {
            return None;
        }
        self.0.get(&f.callee(node)?).copied()
    }

    pub(super) fn fixed(&self, features: Features, f: &Function, node: Value) -> Option<&'static Fixed> {
        let TargetIntrinsic::Fixed(fixed) = self.get(f, node)? else { return None };
        fixed.fits(features, f, node).then_some(fixed)
    }
}

/// The arguments of a call, sorted by their roles.
#[derive(Default)]
struct SortedArguments {
    inputs: SmallVec<[Value; 4]>,
    immediate: u8,
    amount: Option<Value>,
    mask: Option<Value>,
    others: Option<Value>,
    zeroes_others: bool,
    rounding: Option<u8>,
}

impl SortedArguments {
    fn sort(f: &Function, args: &[Value], roles: &[ArgumentRole]) -> Option<SortedArguments> {
        let required = roles.strip_suffix(&[Rounding]).unwrap_or(roles);
        if args.len() != roles.len() && args.len() != required.len() {
            return None;
        }
        let argument_for = |wanted| roles.iter().position(|&role| role == wanted).map(|index| args[index]);
        let inputs = [In0, In1, In2, In3].into_iter().filter_map(argument_for).collect();
        let mut sorted = SortedArguments { inputs, ..SortedArguments::default() };
        for (role, &arg) in roles.iter().zip(args) {
            let ty = f.ty(arg);
            match role {
                In0 | In1 | In2 | In3 => {}
                Imm => sorted.immediate = f.const_bits(arg)? as u8,
                Amount if ty.is_scalar_int() => sorted.amount = Some(arg),
                Mask | ZeroMask if ty.is_scalar_int() => {
                    sorted.mask = Some(arg);
                    sorted.zeroes_others = *role == ZeroMask;
                }
                Passthru if ty.is_vector() => sorted.others = Some(arg),
                Amount | Mask | ZeroMask | Passthru => return None,
                Rounding => {
                    sorted.rounding = match f.const_bits(arg)? {
                        CURRENT_MODE => None,
                        // The instruction can only name a mode together with suppressing exceptions.
                        mode @ 8..=12 => Some(mode as u8 & 3),
                        _ => return None,
                    }
                }
            }
        }
        Some(sorted)
    }
}

/// How many bits of its masks an instruction reads.
fn mask_lanes(opcode: VectorOpcode) -> u32 {
    8 * opcode.memory_size(16) as u32
}

/// A call that has been added to a plan.
struct PlannedCall {
    result: StepInput,
    class: Option<Class>,
    /// How many lanes its mask has.
    lanes: u32,
}

impl InstructionPlan<'_> {
    pub fn intrinsic(&mut self, node: Value) -> Option<StepInput> {
        let PlannedCall { result, class, lanes } = self.call(node)?;
        let found = (self.f.result_count(node) == 1).then(|| representation(self.f.ty(node)).class);
        match class {
            Some(Class::Mask) if found == Some(Class::General) => self.register_bits(result, lanes),
            _ => (class == found && self.f.result_count(node) <= 1).then_some(result),
        }
    }

    /// A call whose result is a mask of at least `count` lanes, done again into a mask register.
    pub fn intrinsic_mask(&mut self, node: Value, count: u32) -> Option<StepInput> {
        self.intrinsics.get(self.f, node)?;
        self.repeats_left = self.repeats_left.checked_sub(1)?;
        let PlannedCall { result, class, lanes } = self.call(node)?;
        (class == Some(Class::Mask) && lanes >= count).then_some(result)
    }

    fn call(&mut self, node: Value) -> Option<PlannedCall> {
        let f = self.f;
        let intrinsic = self.intrinsics.get(f, node)?;
        let (roles, condition) = match intrinsic {
            TargetIntrinsic::Plain { roles, condition, .. } => (roles, condition),
            TargetIntrinsic::ByLaneSize { roles, .. } | TargetIntrinsic::ByLanePair { roles, .. } => (roles, None),
            TargetIntrinsic::Fixed(_) => return None,
        };
        let args = SortedArguments::sort(f, f.call_args(node), roles)?;
        let mut vectors = args.inputs.iter().chain([&node]).map(|&value| f.ty(value)).filter(|ty| ty.is_vector());
        let mut size = vectors.clone().map(register_size).max().unwrap_or(16);
        let mut lanes = vectors.clone().map(Type::lanes).min();
        let opcode = match intrinsic {
            TargetIntrinsic::Plain { opcode, .. } => opcode,
            TargetIntrinsic::ByLaneSize { opcodes, .. } => by_lane(lane_size(vectors.next()?), opcodes)?,
            TargetIntrinsic::ByLanePair { opcodes, .. } => {
                let source = vectors.clone().next()?;
                let data = vectors.next_back()?;
                let is_indexed_float = opcodes[0].is_indexed() && data.is_float();
                let index = match [source.bits(), data.bits()] {
                    [first @ (32 | 64), last @ (32 | 64)] => {
                        4 * u32::from(is_indexed_float) + 2 * (first / 64) + last / 64
                    }
                    [first @ (16 | 32 | 64), 16] if !opcodes[0].is_indexed() => first.ilog2(),
                    _ => return None,
                };
                *opcodes.get(index as usize)?
            }
            TargetIntrinsic::Fixed(_) => return None,
        };
        if opcode.has(OpcodeDetails::SCALAR) {
            lanes = Some(1);
        } else if opcode.input_class() == Class::Mask {
            lanes = Some(mask_lanes(opcode));
            // Those of two masks that give a third are written as if they were 32 bytes long.
            size = if opcode.shape() == OperandShape::Binary { 32 } else { 16 };
        }
        let mut inputs: SmallVec<[StepInput; 4]> = args
            .inputs
            .iter()
            .enumerate()
            .map(|(index, &value)| self.argument(opcode, index, value))
            .collect::<Option<_>>()?;
        if opcode.shape() == OperandShape::Binary && inputs.len() == 1 {
            inputs.push(inputs[0]);
        }
        let is_needless = |&word: &Value| {
            let all = low_mask(lanes.unwrap_or(64));
            f.const_bits(word).is_some_and(|bits| bits & all == all) && !opcode.is_indexed()
        };
        let mask = match args.mask.filter(|word| !is_needless(word)) {
            Some(word) => Some(self.word_in_register(word, lanes?)?),
            None => None,
        };
        let result = match args.amount {
            Some(amount) => self.shift_by_scalar(opcode, size, inputs[0], amount)?,
            None => self.op_imm(opcode, size, &inputs, args.immediate)?,
        };
        if let Some(mask) = mask {
            let unstated = if args.zeroes_others { StepInput::Zeros } else { StepInput::Undefined };
            self.mask_last(mask, args.others.map_or(unstated, |others| self.input(others)))?;
        }
        let can_round = (size == 64 || opcode.has(OpcodeDetails::SCALAR)) && opcode.has_evex(size, self.features);
        let step = self.last();
        step.condition = condition;
        step.rounding = args.rounding;
        if args.rounding.is_some() {
            step.encoding = VectorEncoding::Evex;
        }
        let is_valid =
            (args.rounding.is_none() || can_round) && (!opcode.is_indexed() || matches!(args.immediate, 1 | 2 | 4 | 8));
        is_valid.then(|| PlannedCall { result, class: step.result_class(), lanes: lanes.unwrap_or(0) })
    }

    /// Checks that an argument is of the kind that its place takes: the declaration may be anything.
    fn argument(&mut self, opcode: VectorOpcode, index: usize, value: Value) -> Option<StepInput> {
        let ty = self.f.ty(value);
        let is_rm = Some(index) == opcode.shape().rm();
        match (opcode.shape(), index) {
            (OperandShape::Gather | OperandShape::Scatter, 0) | (OperandShape::Test, 2) => {
                (ty == Type::PTR).then_some(StepInput::Value(value))
            }
            (OperandShape::Extract, 0)
                if ty == Type::PTR && !opcode.has(OpcodeDetails::IMM | OpcodeDetails::NO_MEMORY) =>
            {
                Some(StepInput::Memory(value))
            }
            (shape, _) if is_rm && (shape == OperandShape::Store || opcode.has(OpcodeDetails::MEMORY_ONLY)) => {
                (ty == Type::PTR).then_some(StepInput::Memory(value))
            }
            (OperandShape::Strings, 2..) => ty.is_scalar_int().then_some(StepInput::Value(value)),
            _ if opcode.input_class() == Class::Mask && ty.is_scalar_int() => {
                self.word_in_register(value, mask_lanes(opcode))
            }
            _ if opcode.input_class() == Class::Mask => None,
            _ if opcode.input_class() == Class::General && (is_rm || opcode.result_class() == Class::General) => {
                ty.is_scalar_int().then_some(StepInput::Value(value))
            }
            (OperandShape::Fused, _) if opcode.has(OpcodeDetails::SCALAR) => {
                (representation(ty).class == Class::Vector && !ty.is_vector()).then(|| self.input(value))
            }
            _ => ty.is_vector().then(|| self.input(value)),
        }
    }

    /// Unlike the IR's shifts, these are defined for every amount.
    fn shift_by_scalar(
        &mut self,
        by_immediate: VectorOpcode,
        size: usize,
        value: StepInput,
        amount: Value,
    ) -> Option<StepInput> {
        if let Some(amount) = self.f.const_bits(amount) {
            return self.op_imm(by_immediate, size, &[value], amount.min(64) as u8);
        }
        let count = self.op(Movd, 16, &[StepInput::Value(amount)])?;
        self.op(super::shifts::with_count(by_immediate)?, size, &[value, count])
    }
}
