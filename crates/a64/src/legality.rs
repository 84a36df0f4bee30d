//! Which types and nodes selection covers. The legalizer rewrites the rest.

use graver_codegen::Conventions;
use graver_ir::{CallConv, FloatPred, Function, Kind, Op, Ordering, Param, RmwOp, Type, Value};
use graver_legalize::{Legality, PassingRules, ShuffleTraits, Substitute, WideAtomics};
use graver_platform::Platform;

use crate::opcodes::LoadStore;
use crate::select::{floats, vector};

pub struct Abilities {
    pub platform: Platform,
    pub conventions: &'static Conventions,
    pub intrinsics: vector::TargetIntrinsics,
    pub is_integer_only: bool,
}

fn is_word(ty: Type) -> bool {
    ty == Type::I32 || ty == Type::I64
}

pub fn is_real(ty: Type) -> bool {
    ty == Type::F32 || ty == Type::F64
}

pub fn can_pair(low: Type, high: Type) -> bool {
    low.store_size() >= 4 && is_legal_type(low) && is_legal_type(high) && LoadStore::load(low) == LoadStore::load(high)
}

#[inline]
pub fn is_legal_type(ty: Type) -> bool {
    match ty.kind() {
        _ if ty.is_vector() => vector::is_legal_type(ty),
        Kind::Int => matches!(ty.bits(), 1 | 8 | 16 | 32 | 64),
        kind => kind != Kind::X87,
    }
}

impl Legality for Abilities {
    fn platform(&self) -> &Platform {
        &self.platform
    }

    #[inline]
    fn is_legal_type(&self, ty: Type) -> bool {
        is_legal_type(ty) && !(self.is_integer_only && ty.is_vector())
    }

    fn can_select(&self, f: &Function, node: Value) -> bool {
        let op = f.op(node);
        let ty = f.ty(node);
        let input = || f.ty(f.operand(node, 0));
        let is_plain_or_integer =
            |ty: Type| f.mem(node).ordering() == Ordering::NotAtomic || !ty.is_float() && !ty.is_vector();
        match op {
            _ if vector::owns(f, node) => vector::can_select(f, node),
            Op::Load | Op::Store => is_plain_or_integer(f.accessed_type(node)),
            Op::LoadPair => can_pair(ty, f.ty(f.result(node, 1))),
            Op::StorePair => can_pair(f.ty(f.operand(node, 1)), f.ty(f.operand(node, 2))),
            Op::And | Op::Or | Op::Xor | Op::Trunc | Op::ZExt | Op::SExt | Op::Opaque => true,
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::LShr | Op::AShr | Op::Bswap => ty != Type::I1,
            Op::ICmp => input() != Type::I1,
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::UMulHigh | Op::SMulHigh | Op::BitReverse => is_word(ty),
            // It takes a vector register.
            Op::Ctpop if self.is_integer_only => false,
            Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs | Op::Ctlz | Op::Cttz | Op::Ctpop => is_word(ty),
            Op::UAddOverflow | Op::SAddOverflow | Op::USubOverflow | Op::SSubOverflow => is_word(ty),
            Op::UAddCarry | Op::USubBorrow => is_word(ty),
            Op::UMulOverflow | Op::SMulOverflow | Op::UAddSat | Op::USubSat => is_word(ty),
            Op::Fshl | Op::Fshr => {
                is_word(ty) && (f.operand(node, 0) == f.operand(node, 1) || f.const_bits(f.operand(node, 2)).is_some())
            }

            Op::FCmp => is_real(input()) && !matches!(f.float_pred(node), FloatPred::False | FloatPred::True),
            Op::FpExt | Op::FpTrunc => [ty, input()].into_iter().all(|ty| is_real(ty) || ty == Type::F16),
            Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat => is_real(input()) && is_word(ty),
            Op::RoundToInt | Op::RintToInt => is_real(input()) && is_word(ty),
            Op::SiToFp | Op::UiToFp => is_real(ty) && is_word(input()),
            Op::Fma | Op::FMulAdd | Op::CopySign => is_real(ty),
            Op::Bitcast => true,

            Op::AtomicRmw => {
                use RmwOp::*;
                let how = f.mem(node).rmw_op();
                !ty.is_float() && matches!(how, Xchg | Add | Sub | And | Nand | Or | Xor | Max | Min | UMax | UMin)
            }
            Op::CmpXchgPair => f.mem(node).align().bytes() >= 16,
            // A shorter vector of integers is passed with wider lanes.
            Op::VaArg => !ty.is_vector() || ty.is_float() || ty.total_bits() >= 64,
            Op::Asm => true,
            Op::Intrinsic => self.intrinsics.can_select(f, node),
            Op::FrameAddress | Op::ReturnAddress => f.const_bits(f.operand(node, 0)).is_some_and(|depth| depth < 1024),
            Op::Select | Op::Phi | Op::Freeze | Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast | Op::PtrAdd => true,
            Op::ThreadLocalAddress | Op::Alloca | Op::DynAlloca | Op::CmpXchg | Op::Fence | Op::Prefetch => true,
            Op::LifetimeStart | Op::LifetimeEnd | Op::StackSave | Op::StackRestore | Op::VaStart => true,
            Op::Publish | Op::Trap | Op::DebugTrap | Op::Call | Op::LandingPad | Op::EhTypeId => true,
            _ => op.is_terminator() || is_real(ty) && floats::opcode(op).is_some(),
        }
    }

    fn widest_copy(&self) -> Type {
        if self.is_integer_only { Type::I64 } else { Type::I64.vector(2) }
    }

    fn shuffle_traits(&self, ty: Type) -> ShuffleTraits {
        ShuffleTraits { picks_freely: ty.lanes() == 2, unzips: true, blends: true, extends_far: false }
    }

    fn passing_rules(&self) -> PassingRules {
        PassingRules {
            shortest_bits: 64,
            longest_bits: 128,
            promotes_lanes: true,
            widens_any_halves: false,
            longest_mask: 16,
            narrowest_piece: 32,
        }
    }

    fn place_results(&self, _: CallConv, pieces: &mut [Type]) -> bool {
        self.conventions.c.assign_results(pieces.iter().copied()).is_some()
    }

    fn callee_copies_arguments(&self, conv: CallConv) -> bool {
        self.conventions.get(conv).narrow_args.is_some()
    }

    fn win64_substitute(&self, Param { ty, .. }: Param, is_variadic: bool) -> Option<Substitute> {
        (is_variadic && ty.is_float() && !ty.is_vector() && ty.bits() <= 64).then_some(Substitute::Bits)
    }

    fn is_integer_only(&self) -> bool {
        self.is_integer_only
    }

    fn wide_atomics(&self) -> WideAtomics {
        WideAtomics::Exchange
    }

    fn va_list_size(&self) -> u64 {
        32
    }
}
