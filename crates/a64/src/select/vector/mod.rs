//! NEON. A vector shorter than 16 bytes lies at the bottom of a register whose other bytes are arbitrary.

mod arithmetic;
mod intrinsics;
mod lanes;
mod masks;
pub mod opcodes;
mod permutations;

use graver_codegen::VReg;
use graver_ir::{FloatPred, Function, Op, Props, Type, Value};

pub use self::intrinsics::TargetIntrinsics;
use self::opcodes::{reduction, single};
use super::Lowering;
use crate::legality::is_real;

pub fn is_legal_type(ty: Type) -> bool {
    matches!(ty.bits(), 8 | 16 | 32 | 64) && ty.lanes() > 1 && ty.lanes().is_power_of_two() && ty.total_bits() <= 128
}

/// Whether a node is this module's to select. Others move whole registers, whatever is in them.
#[inline]
pub fn owns(f: &Function, node: Value) -> bool {
    let takes_vector = || f.ty(f.operand(node, 0)).is_vector();
    match f.op(node) {
        Op::Load | Op::LoadPair | Op::Phi | Op::Freeze | Op::Call | Op::Invoke | Op::Asm | Op::VaArg => false,
        Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast | Op::Intrinsic => false,
        Op::Select => takes_vector(),
        Op::Bitcast => takes_vector() && f.ty(f.operand(node, 0)).bits() == 1,
        Op::ExtractElement => true,
        op => f.ty(node).is_vector() || op.has(Props::REDUCES) && !op.has(Props::FLOAT),
    }
}

/// The cost, in instructions, of an operation that keeps the type of its lanes. `None` if NEON has no way.
pub fn cost(op: Op, lane: Type) -> Option<u32> {
    let steps_from_bytes = (lane.bits() / 8).max(1).ilog2();
    match op {
        _ if single(op, lane).is_some() => Some(1),
        Op::Fma | Op::FMulAdd | Op::CopySign if is_real(lane) => Some(1),
        _ if !lane.is_int() => None,
        Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::Bswap => Some(1),
        Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::BitReverse => Some(2),
        Op::SMulHigh | Op::UMulHigh if lane.bits() < 64 => Some(3),
        Op::Ctpop => Some(1 + steps_from_bytes),
        _ => None,
    }
}

/// For a node that this module [`owns`].
pub fn can_select(f: &Function, node: Value) -> bool {
    let op = f.op(node);
    let ty = f.ty(node);
    let Some(&first) = f.operands(node).first() else { return false };
    let from = f.ty(first).element();
    let to = ty.element();
    let names_lane =
        |index: usize| f.const_bits(f.operand(node, index)).is_some_and(|lane| lane < f.ty(first).lanes().into());
    match op {
        Op::SExt if from == Type::I1 => match f.op(first) {
            Op::FCmp => {
                is_real(f.ty(f.operand(first, 0)).element())
                    && !matches!(f.float_pred(first), FloatPred::False | FloatPred::True)
            }
            op => op == Op::ICmp,
        },
        Op::ExtractElement => names_lane(1),
        Op::InsertElement => names_lane(2),
        Op::Shuffle | Op::Select | Op::Trunc | Op::ZExt | Op::SExt => true,
        Op::TruncSat | Op::TruncSatUnsigned => from.bits() == 2 * to.bits(),
        Op::ByteDistance => to.bits() == 32,
        Op::FpExt => matches!((from, to), (Type::F16, Type::F32) | (Type::F32, Type::F64)),
        Op::FpTrunc => matches!((to, from), (Type::F16, Type::F32) | (Type::F32, Type::F64)),
        Op::FpToSi | Op::FpToUi => is_real(from),
        Op::FpToSiSat | Op::FpToUiSat => is_real(from) && to.bits() >= from.bits(),
        Op::SiToFp | Op::UiToFp => is_real(to) && from.bits() <= to.bits(),
        _ if !ty.is_vector() => reduction(op, f.ty(first)).is_some(),
        _ => cost(op, to).is_some(),
    }
}

/// An instruction that has no destination yet. It gets a node's register, or a temporary one on the way there.
#[derive(Clone, Copy)]
struct PendingInst {
    word: u32,
    first: VReg,
    second: Option<VReg>,
}

impl PendingInst {
    fn unary(word: u32, source: VReg) -> PendingInst {
        PendingInst { word, first: source, second: None }
    }

    fn binary(word: u32, first: VReg, second: VReg) -> PendingInst {
        PendingInst { word, first, second: Some(second) }
    }
}

impl Lowering<'_, '_> {
    pub fn vector(&mut self, node: Value) {
        let f = self.f;
        let op = self.f.op(node);
        match op {
            Op::Shuffle => self.shuffle(node),
            Op::ExtractElement => self.extract_lane(node),
            Op::InsertElement => self.insert_lane(node),
            Op::Select => self.blend(node),
            Op::Bitcast => self.mask_bits(node),
            Op::SExt if f.ty(f.operand(node, 0)).bits() == 1 => {
                let inst = self.compare_lanes(f.operand(node, 0));
                self.finish(node, inst);
            }
            _ if !f.ty(node).is_vector() => self.reduce(node),
            _ if op.has(graver_ir::Props::CAST)
                || matches!(op, Op::FpToSiSat | Op::FpToUiSat | Op::TruncSat | Op::TruncSatUnsigned) =>
            {
                self.convert_lanes(node)
            }
            _ => self.vector_arithmetic(node),
        }
    }

    /// Emits an instruction whose result is an intermediate one.
    fn emit_temp(&mut self, inst: PendingInst) -> VReg {
        let dst = self.s.temp(Type::F128);
        self.emit_into(dst, inst);
        dst
    }

    fn finish(&mut self, node: Value, inst: PendingInst) {
        let dst = self.s.def(node);
        self.emit_into(dst, inst);
    }

    fn emit_into(&mut self, dst: VReg, inst: PendingInst) {
        match inst.second {
            Some(second) => self.emit(inst.word, dst, &[Some(inst.first), Some(second)]),
            None => self.emit(inst.word, dst, &[Some(inst.first)]),
        }
    }

    /// An instruction on these values.
    fn inst_on(&mut self, word: u32, values: &[Value]) -> PendingInst {
        let first = self.s.reg(values[0]);
        let second = values.get(1).map(|&second| self.s.reg(second));
        PendingInst { word, first, second }
    }

    /// A register that holds 8 or 16 constant bytes.
    fn constant_bytes(&mut self, bytes: &[u8]) -> VReg {
        let remat = self.s.bytes_remat(graver_codegen::Class::Vector, bytes);
        self.s.make(remat, Type::I8.vector(bytes.len() as u32))
    }
}
