//! Constrained floating-point operations: they depend on the rounding mode, or the program looks at their exceptions.
//!
//! Each is the ordinary operation between fences: its operands and its result pass through volatile memory. So no pass
//! can fold it, drop it, or move it past a call. Where the legalizer's expansion would assume rounding to nearest, or
//! raise an exception of its own, the operation is spelled out here.

use graver_ir::{
    Align, CallSite, FloatPred, FnAttrs, IntPred, MemOperand, NodeData, Op, RuntimeFn, StackShape, Type, Value,
};
use smallvec::SmallVec;

use crate::import::{BodyImporter, Result};

pub const PREFIX: &str = "experimental.constrained.";

/// The name of each operation and, if it is left to the mathematical library, that of its function for `double`.
#[rustfmt::skip]
pub const OPERATIONS: &[(&str, Op, &str)] = &[
    ("fadd", Op::FAdd, ""), ("fsub", Op::FSub, ""), ("fmul", Op::FMul, ""), ("fdiv", Op::FDiv, ""),
    ("fmuladd", Op::FMulAdd, ""), ("sqrt", Op::Sqrt, ""), ("powi", Op::PowInt, ""), ("fcmp", Op::FCmp, ""),
    ("fcmps", Op::FCmp, ""), ("fpext", Op::FpExt, ""), ("fptrunc", Op::FpTrunc, ""), ("fptosi", Op::FpToSi, ""),
    ("fptoui", Op::FpToUi, ""), ("sitofp", Op::SiToFp, ""), ("uitofp", Op::UiToFp, ""),
    ("frem", Op::FRem, "fmod"), ("fma", Op::Fma, "fma"), ("floor", Op::Floor, "floor"), ("ceil", Op::Ceil, "ceil"),
    ("trunc", Op::RoundToZero, "trunc"), ("round", Op::Round, "round"), ("roundeven", Op::RoundEven, "roundeven"),
    ("rint", Op::Rint, "rint"), ("nearbyint", Op::NearbyInt, "nearbyint"), ("minnum", Op::MinNum, "fmin"),
    ("maxnum", Op::MaxNum, "fmax"), ("lrint", Op::RintToInt, "llrint"), ("llrint", Op::RintToInt, "llrint"),
    ("lround", Op::RoundToInt, "llround"), ("llround", Op::RoundToInt, "llround"), ("ldexp", Op::Ldexp, "ldexp"),
    ("sin", Op::Sin, "sin"), ("cos", Op::Cos, "cos"), ("tan", Op::Tan, "tan"), ("asin", Op::Asin, "asin"),
    ("acos", Op::Acos, "acos"), ("atan", Op::Atan, "atan"), ("atan2", Op::Atan2, "atan2"), ("sinh", Op::Sinh, "sinh"),
    ("cosh", Op::Cosh, "cosh"), ("tanh", Op::Tanh, "tanh"), ("exp", Op::Exp, "exp"), ("exp2", Op::Exp2, "exp2"),
    ("log", Op::Log, "log"), ("log2", Op::Log2, "log2"), ("log10", Op::Log10, "log10"), ("pow", Op::Pow, "pow"),
];

/// A comparison's predicate comes as a string of metadata.
pub fn predicate_named(name: &[u8]) -> Option<u8> {
    FloatPred::ALL.iter().position(|pred| pred.name().as_bytes() == name).map(|index| index as u8)
}

impl BodyImporter<'_> {
    /// The same value, of which no pass knows anything.
    pub(super) fn fence_value(&mut self, value: Value) -> Value {
        let ty = self.f.ty(value);
        let align = Align::new(16);
        let size = u64::from(ty.store_size()).next_multiple_of(16);
        let slot = match self.fence_slot {
            Some(slot) if self.f.stack_shape(slot).size >= size => slot,
            _ => self.f.add_alloca(StackShape::new(size, align), self.loc),
        };
        self.fence_slot = Some(slot);
        let operand = MemOperand::aligned(align).with_volatile(true);
        let mut b = self.build();
        b.store(slot, value, operand);
        b.load(ty, slot, operand)
    }

    /// A vector is taken lane by lane, since a lane added for padding could raise an exception.
    pub(super) fn strict(&mut self, row: usize, args: &[Value], ty: Type) -> Result<Value> {
        if !ty.is_vector() {
            return self.strict_scalar(row, args, ty);
        }
        let mut result = self.f.poison(ty);
        for lane in 0..ty.lanes() {
            let mut b = self.build();
            let lane_of = |&arg: &Value| if b.f.ty(arg).is_vector() { b.extract_lane(arg, lane) } else { arg };
            let lanes: SmallVec<[Value; 3]> = args.iter().map(lane_of).collect();
            let element = self.strict_scalar(row, &lanes, ty.element())?;
            result = self.build().insert_lane(result, element, lane);
        }
        Ok(result)
    }

    fn strict_scalar(&mut self, row: usize, args: &[Value], ty: Type) -> Result<Value> {
        let (name, op, function) = OPERATIONS[row];
        let Some(from) = args.first().map(|&first| self.f.ty(first)) else { return Err(self.wrong_signature()) };
        for ty in [from, ty] {
            // The runtime library converts to and from `i128`, in the current rounding mode.
            let is_for_library = ty == Type::I128 && matches!(op, Op::SiToFp | Op::UiToFp | Op::FpToSi | Op::FpToUi);
            let is_too_wide = !ty.is_float() && ty.bits() > 64 && !is_for_library;
            // Computed as `float`, it would be rounded twice.
            let is_fused_half = ty == Type::F16 && op == Op::Fma;
            if ty.is_vector() || ty == Type::BF16 || is_too_wide || is_fused_half {
                return Err(self.unsupported(format!("`llvm.{PREFIX}{name}` of `{ty}`")));
            }
        }
        // The library takes an `int`.
        if let (Op::Ldexp, &[_, exponent]) = (op, args)
            && self.f.ty(exponent) != Type::I32
        {
            return Err(
                self.unsupported(format!("`llvm.{PREFIX}{name}` with an exponent of `{}`", self.f.ty(exponent)))
            );
        }
        let has_half = from == Type::F16 || ty == Type::F16;
        if has_half && !matches!(op, Op::FpExt | Op::FpTrunc | Op::FMulAdd) {
            return self.strict_as_float(row, args, ty);
        }
        let predicate = args.last().and_then(|&last| FloatPred::ALL.get(self.f.const_bits(last)? as usize));
        let args: SmallVec<[Value; 3]> = args.iter().map(|&arg| self.fence_value(arg)).collect();
        let result = match (op, &args[..], predicate) {
            _ if !function.is_empty() => self.call_library(function, op, &args, ty)?,
            (Op::FMulAdd, &[left, right, addend], _) => {
                let product = self.build().binary(Op::FMul, left, right);
                self.build().binary(Op::FAdd, product, addend)
            }
            (Op::FCmp, &[left, right, _], Some(&predicate)) if from.is_float() => {
                if name == "fcmps" {
                    self.signal_if_unordered(left, right);
                }
                self.build().fcmp(predicate, left, right)
            }
            (Op::FCmp, ..) => return Err(self.wrong_signature()),
            (Op::FpToUi, &[value], _) if ty == Type::I64 && matches!(from, Type::F32 | Type::F64) => {
                self.convert_to_unsigned(value)
            }
            (Op::UiToFp, &[value], _) if from.is_int() && from != Type::I128 && matches!(ty, Type::F32 | Type::F64) => {
                self.of_unsigned(value, ty)
            }
            _ => self.build().node(NodeData::new(op, ty), &args),
        };
        Ok(self.fence_value(result))
    }

    /// Computes with `float` in place of `half`. That has over twice the precision, so rounding twice does no harm.
    fn strict_as_float(&mut self, row: usize, args: &[Value], ty: Type) -> Result<Value> {
        let mut args = SmallVec::<[Value; 3]>::from_slice(args);
        for arg in &mut args {
            if self.f.ty(*arg) == Type::F16 {
                let half = self.fence_value(*arg);
                *arg = self.build().cast(Op::FpExt, half, Type::F32);
            }
        }
        if ty != Type::F16 {
            return self.strict_scalar(row, &args, ty);
        }
        let wide = self.strict_scalar(row, &args, Type::F32)?;
        let half = self.build().cast(Op::FpTrunc, wide, Type::F16);
        Ok(self.fence_value(half))
    }

    fn call_library(&mut self, function: &str, op: Op, args: &[Value], ty: Type) -> Result<Value> {
        let suffix = match self.f.ty(args[0]) {
            Type::F32 => "f",
            Type::F64 => "",
            Type::F80 => "l",
            Type::F128 => "f128",
            _ => return Err(self.wrong_signature()),
        };
        let callee = self.f.runtime(RuntimeFn::named(&[function, suffix].concat()).expect("the library has it"));
        let site =
            CallSite { attrs: FnAttrs::NO_UNWIND | FnAttrs::NO_BUILTIN | FnAttrs::STRICT_FP, ..CallSite::default() };
        let returned = if matches!(op, Op::RintToInt | Op::RoundToInt) && ty.is_int() { Type::I64 } else { ty };
        let result = self.build().call(callee, args, &[returned], site, &[]);
        Ok(if returned == ty { result } else { self.build().cast(Op::Trunc, result, ty) })
    }

    /// Dividing zero by zero raises what an ordered comparison of a NaN must.
    fn signal_if_unordered(&mut self, left: Value, right: Value) {
        let zero = self.float(Type::F32, 0.0);
        let one = self.float(Type::F32, 1.0);
        let is_unordered = self.build().fcmp(FloatPred::Uno, left, right);
        let divisor = self.build().select(is_unordered, zero, one);
        let dividend = self.fence_value(zero);
        let divisor = self.fence_value(divisor);
        let quotient = self.build().binary(Op::FDiv, dividend, divisor);
        self.fence_value(quotient);
    }

    /// `ty` is `float` or `double`.
    fn float(&mut self, ty: Type, value: f32) -> Value {
        self.f.constant(ty, if ty == Type::F32 { value.to_bits().into() } else { f64::from(value).to_bits() })
    }

    /// One conversion, after a subtraction that is exact.
    fn convert_to_unsigned(&mut self, value: Value) -> Value {
        let ty = self.f.ty(value);
        let zero = self.float(ty, 0.0);
        let half = self.float(ty, (1u64 << 63) as f32);
        let is_high = self.build().fcmp(FloatPred::Oge, value, half);
        let excess = self.build().select(is_high, half, zero);
        let excess = self.fence_value(excess);
        let mut b = self.build();
        let low = b.binary(Op::FSub, value, excess);
        let low = b.cast(Op::FpToSi, low, Type::I64);
        let top = b.cast(Op::ZExt, is_high, Type::I64);
        let top = b.binary_imm(Op::Shl, top, 63);
        b.binary(Op::Xor, low, top)
    }

    /// One conversion, and a doubling that is exact. Halving keeps the last bit as a sticky bit, so that it rounds alike.
    fn of_unsigned(&mut self, value: Value, ty: Type) -> Value {
        let one = self.float(ty, 1.0);
        let two = self.float(ty, 2.0);
        let mut b = self.build();
        let value = b.resize(Op::ZExt, value, Type::I64);
        let is_high = b.icmp_imm(IntPred::Slt, value, 0);
        let half = b.binary_imm(Op::LShr, value, 1);
        let last = b.binary_imm(Op::And, value, 1);
        let half = b.binary(Op::Or, half, last);
        let signed = b.select(is_high, half, value);
        let factor = b.select(is_high, two, one);
        let signed = self.fence_value(signed);
        let converted = self.build().cast(Op::SiToFp, signed, ty);
        self.build().binary(Op::FMul, converted, factor)
    }
}
