//! Which types and nodes selection covers. The legalizer rewrites the rest.

use std::sync::Arc;

use graver_codegen::{Class, Conventions, representation};
use graver_ir::{CallConv, FloatPred, Function, Kind, Op, Ordering, Param, ParamFlags, RmwOp, Type, Value};
use graver_legalize::{Legality, PassingRules, ShuffleTraits, Substitute, WideAtomics};
use graver_platform::{AbiName, Platform};

use crate::Features;
use crate::vector::{self, TargetIntrinsics};

pub struct Abilities {
    pub platform: Platform,
    pub conventions: &'static Conventions,
    pub features: Features,
    /// Those that the function itself names. Only they decide how it passes vectors.
    pub declared: Features,
    pub intrinsics: Arc<TargetIntrinsics>,
}

/// `float` or `double`.
pub fn is_sse(ty: Type) -> bool {
    ty == Type::F32 || ty == Type::F64
}

impl Legality for Abilities {
    fn platform(&self) -> &Platform {
        &self.platform
    }

    #[inline]
    fn is_legal_type(&self, ty: Type) -> bool {
        if ty.is_vector() {
            return vector::is_legal_type(self.features, ty) && !self.is_integer_only();
        }
        ty.kind() != Kind::Int || matches!(ty.bits(), 1 | 8 | 16 | 32 | 64)
    }

    fn can_select(&self, f: &Function, node: Value) -> bool {
        let ty = f.ty(node);
        let has = |features| self.features.contains(features);
        let input = || f.ty(f.operand(node, 0));
        let is_word = |ty: Type| ty == Type::I32 || ty == Type::I64;
        let is_real = |ty: Type| is_sse(ty) || ty == Type::F80;
        match f.op(node) {
            Op::Gather | Op::Scatter if self.is_segment(input().address_space()) => false,
            _ if vector::owns(f, node) => vector::can_select(self.features, &self.intrinsics, f, node),
            Op::Load | Op::Store if f.mem(node).ordering() == Ordering::NotAtomic => true,
            Op::Load | Op::Store => match f.accessed_type(node) {
                Type::F128 => self.wide_atomics() == WideAtomics::ExchangeAndMoves,
                accessed => !accessed.is_float(),
            },
            Op::CmpXchgPair => has(Features::CX16) && f.mem(node).align().bytes() >= 16,
            Op::And | Op::Or | Op::Xor | Op::Trunc | Op::ZExt | Op::SExt | Op::Opaque => true,
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::LShr | Op::AShr => ty != Type::I1,
            Op::ICmp => input() != Type::I1,
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::UMulHigh | Op::SMulHigh | Op::Bswap => is_word(ty),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs | Op::Ctlz | Op::Cttz => is_word(ty),
            Op::Ctpop => is_word(ty) && has(Features::POPCNT),
            Op::Fshl | Op::Fshr => is_word(ty) || ty != Type::I1 && f.operand(node, 0) == f.operand(node, 1),
            Op::UAddOverflow | Op::SAddOverflow | Op::USubOverflow | Op::SSubOverflow => ty != Type::I1,
            Op::UAddSat | Op::USubSat => ty != Type::I1,
            Op::UMulOverflow | Op::SMulOverflow | Op::UAddCarry | Op::USubBorrow => is_word(ty),

            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNeg | Op::FAbs | Op::Sqrt => is_real(ty),
            Op::FCmp => is_real(input()) && !matches!(f.float_pred(node), FloatPred::False | FloatPred::True),
            Op::CopySign | Op::FMulAdd => is_sse(ty),
            Op::Fma => is_sse(ty) && has(Features::FMA),
            Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundEven | Op::Rint | Op::NearbyInt => {
                is_sse(ty) && has(Features::SSE4_1)
            }
            Op::FpExt | Op::FpTrunc => is_real(ty) && is_real(input()),
            Op::FpToSi => is_sse(input()) && is_word(ty) || input() == Type::F80 && ty == Type::I64,
            Op::SiToFp => is_sse(ty) && is_word(input()) || ty == Type::F80 && input() == Type::I64,
            Op::Bitcast => ty.bits() <= 64,

            Op::AtomicRmw => match f.mem(node).rmw_op() {
                RmwOp::Xchg | RmwOp::Add => ty.is_int(),
                // Their instructions don't give the old value.
                RmwOp::And | RmwOp::Or | RmwOp::Xor | RmwOp::Sub => !f.has_uses(node),
                _ => false,
            },
            Op::VaArg if f.signature.conv.is_win64_on(&self.platform) => false,
            Op::VaArg => !ty.is_float() && !ty.is_vector() || ty == Type::F64,
            Op::FrameAddress | Op::ReturnAddress => f.const_bits(f.operand(node, 0)).is_some_and(|depth| depth < 1024),
            Op::Select | Op::Phi | Op::Freeze | Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast | Op::PtrAdd => true,
            Op::ThreadLocalAddress | Op::Alloca | Op::DynAlloca | Op::CmpXchg | Op::Fence | Op::Prefetch => true,
            Op::LifetimeStart | Op::LifetimeEnd | Op::StackSave | Op::StackRestore | Op::VaStart => true,
            Op::Trap | Op::DebugTrap | Op::Call | Op::Asm | Op::LandingPad | Op::EhTypeId => true,
            op => op.is_terminator(),
        }
    }

    fn shuffle_traits(&self, ty: Type) -> ShuffleTraits {
        let permutes = match ty.bits() {
            8 => Features::AVX512VBMI,
            16 => Features::AVX512BW,
            _ => Features::AVX512F,
        };
        let picks_freely = self.features.contains(permutes | Features::AVX512VL);
        // `vpermt2b` and `vpermt2w` are slower than a pack.
        let unzips = ty.bits() >= 32 && (picks_freely || ty.store_size() <= 16);
        let has_sse4_1 = self.features.contains(Features::SSE4_1);
        ShuffleTraits { picks_freely, unzips, blends: has_sse4_1, extends_far: has_sse4_1 }
    }

    fn passing_rules(&self) -> PassingRules {
        PassingRules {
            shortest_bits: 128,
            longest_bits: 8 * vector::longest_register(self.declared),
            promotes_lanes: false,
            widens_any_halves: true,
            longest_mask: if self.declared.contains(Features::AVX512BW) { 64 } else { 32 },
            narrowest_piece: 1,
        }
    }

    /// Only vectors use all four vector registers. A `float` or a `double` goes on to the x87 stack instead.
    fn place_results(&self, conv: CallConv, pieces: &mut [Type]) -> bool {
        if self.platform.abi == AbiName::Win64 && pieces.contains(&Type::F80) {
            return false;
        }
        let for_floats = match conv {
            CallConv::Swift => 4,
            CallConv::Fast | CallConv::Tail => 3,
            _ => 2,
        };
        let mut taken = 0;
        for piece in pieces.iter_mut() {
            match *piece {
                Type::F32 | Type::F64 if taken >= for_floats => *piece = Type::F80,
                Type::F16 | Type::BF16 if taken >= 3 => return false,
                Type::F128 if taken >= 2 && conv != CallConv::Swift => return false,
                ty => taken += usize::from(representation(ty).class == Class::Vector),
            }
        }
        self.conventions.get(conv).assign_results(pieces.iter().copied()).is_some()
    }

    fn callee_copies_arguments(&self, conv: CallConv) -> bool {
        self.conventions.get(conv).narrow_args.is_some()
    }

    fn win64_substitute(&self, Param { ty, attrs }: Param, _: bool) -> Option<Substitute> {
        (ty.is_vector() || ty.store_size() > 8 || attrs.flags.contains(ParamFlags::BY_VALUE))
            .then_some(Substitute::Address)
    }

    #[inline]
    fn is_integer_only(&self) -> bool {
        !self.features.contains(Features::SSE2)
    }

    /// Processors with AVX move 16 aligned bytes at once.
    fn wide_atomics(&self) -> WideAtomics {
        if !self.features.contains(Features::CX16) {
            WideAtomics::Library
        } else if self.features.contains(Features::AVX) {
            WideAtomics::ExchangeAndMoves
        } else {
            WideAtomics::Exchange
        }
    }

    /// Relative to `gs`, `fs` and `ss`.
    fn is_segment(&self, address_space: u32) -> bool {
        matches!(address_space, 256..=258)
    }

    fn widest_copy(&self) -> Type {
        if self.is_integer_only() {
            return Type::I64;
        }
        Type::I64.vector(if self.features.contains(Features::AVX2) { 4 } else { 2 })
    }

    fn va_list_size(&self) -> u64 {
        24
    }
}
