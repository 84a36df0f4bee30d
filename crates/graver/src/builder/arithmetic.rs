//! Instructions that compute a value from their operands.

use graver_ir::{self as ir, Flags, FloatPred, IntPred, NodeData, Op};

use super::{Builder, Value};
use crate::{Type, mirror};

mirror! {
    /// A comparison of integers or addresses.
    IntCmp => IntPred {
        "Equal." Eq => IntPred::Eq,
        "Not equal." Ne => IntPred::Ne,
        "Signed and less." Slt => IntPred::Slt,
        "Signed, and less or equal." Sle => IntPred::Sle,
        "Signed and greater." Sgt => IntPred::Sgt,
        "Signed, and greater or equal." Sge => IntPred::Sge,
        "Unsigned and less." Ult => IntPred::Ult,
        "Unsigned, and less or equal." Ule => IntPred::Ule,
        "Unsigned and greater." Ugt => IntPred::Ugt,
        "Unsigned, and greater or equal." Uge => IntPred::Uge,
    }
}

mirror! {
    /// A comparison of floats. If an operand is NaN, those that start with `O` fail and those with `U` hold.
    FloatCmp => FloatPred {
        "C's `==`." Oeq => FloatPred::Oeq,
        "C's `!=`." Une => FloatPred::Une,
        "C's `<`." Olt => FloatPred::Olt,
        "C's `<=`." Ole => FloatPred::Ole,
        "C's `>`." Ogt => FloatPred::Ogt,
        "C's `>=`." Oge => FloatPred::Oge,
        "Less or greater." One => FloatPred::One,
        "Neither is NaN." Ord => FloatPred::Ord,
        "Either is NaN." Uno => FloatPred::Uno,
        "Neither less nor greater." Ueq => FloatPred::Ueq,
        "Not `>=`." Ult => FloatPred::Ult,
        "Not `>`." Ule => FloatPred::Ule,
        "Not `<=`." Ugt => FloatPred::Ugt,
        "Not `<`." Uge => FloatPred::Uge,
    }
}

mirror! {
    /// A promise about an instruction, which gives poison if it is broken, or a licence to be inexact.
    Flag => Flags {
        "No signed overflow." NoSignedWrap => Flags::NSW,
        "No unsigned overflow." NoUnsignedWrap => Flags::NUW,
        "A division or a right shift loses no bits." Exact => Flags::EXACT,
        "An address stays within its object." InBounds => Flags::INBOUNDS | Flags::NSW,
        "A product and a sum may be fused." Contract => Flags::CONTRACT,
        "All of LLVM's `fast`: no NaN, no infinity, and algebra as with real numbers." FastMath => Flags::FAST,
    }
}

/// Methods whose result has the type of their first operand.
macro_rules! uniform {
    ($($doc:literal $name:ident($first:ident $($rest:ident)*) $op:ident;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $name(&mut self, $first: Value $(, $rest: Value)*) -> Value {
            let ty = self.type_of($first);
            self.emit(NodeData::new(Op::$op, ty.0), &[$first $(, $rest)*])
        }
    )*};
}

macro_rules! shifts {
    ($($doc:literal $name:ident($first:ident $($second:ident)?) $op:ident;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $name(&mut self, $first: Value, $($second: Value,)? amount: Value) -> Value {
            let ty = self.type_of($first).0;
            let amount = self.shift_amount(Op::$op, amount, ty.bits());
            self.emit(NodeData::new(Op::$op, ty), &[$first, $($second,)? amount])
        }
    )*};
}

macro_rules! overflowing {
    ($($doc:literal $name:ident $trapping:ident $op:ident;)*) => {$(
        #[doc = concat!("The wrapped ", $doc, ", and whether it overflowed.")]
        #[track_caller]
        pub fn $name(&mut self, x: Value, y: Value) -> (Value, Value) {
            let ty = self.type_of(x).0;
            self.emit_pair(NodeData::new(Op::$op, ty), &[x, y], [ty, ty.with_element(ir::Type::I1)])
        }

        #[doc = concat!("The ", $doc, ". It [traps](Self::trap_if) on overflow, so building goes on in a new block.")]
        #[track_caller]
        pub fn $trapping(&mut self, x: Value, y: Value) -> Value {
            let (result, overflows) = self.$name(x, y);
            let overflows = if self.type_of(x).0.is_vector() { self.reduce_or(overflows) } else { overflows };
            self.trap_if(overflows);
            result
        }
    )*};
}

macro_rules! conversions {
    ($($doc:literal $name:ident $op:ident;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $name(&mut self, x: Value, to: Type) -> Value {
            self.convert(Op::$op, x, to)
        }
    )*};
}

macro_rules! reductions {
    ($($doc:literal $name:ident($($start:ident)?) $op:ident;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $name(&mut self, $($start: Value,)? vector: Value) -> Value {
            let ty = self.type_of(vector).element();
            self.emit(NodeData::new(Op::$op, ty.0), &[$($start,)? vector])
        }
    )*};
}

/// # Integers
///
/// These work on vectors too, lane by lane.
impl Builder<'_> {
    uniform! {
        "The wrapped sum." add(x y) Add;
        "The wrapped difference." sub(x y) Sub;
        "The wrapped product." mul(x y) Mul;
        "The upper half of the signed product." smul_high(x y) SMulHigh;
        "The upper half of the unsigned product." umul_high(x y) UMulHigh;
        "The signed quotient. Dividing by zero, or the least integer by -1, is undefined behaviour." sdiv(x y) SDiv;
        "The unsigned quotient. Dividing by zero is undefined behaviour." udiv(x y) UDiv;
        "The remainder of [`sdiv`](Self::sdiv), undefined where that is." srem(x y) SRem;
        "The remainder of [`udiv`](Self::udiv), undefined where that is." urem(x y) URem;
        "The bits set in both." and(x y) And;
        "The bits set in either." or(x y) Or;
        "The bits set in just one." xor(x y) Xor;
        "The signed minimum." smin(x y) SMin;
        "The signed maximum." smax(x y) SMax;
        "The unsigned minimum." umin(x y) UMin;
        "The unsigned maximum." umax(x y) UMax;
        "The wrapped magnitude." abs(x) Abs;
        "The number of leading zeros." ctlz(x) Ctlz;
        "The number of trailing zeros." cttz(x) Cttz;
        "The number of ones." ctpop(x) Ctpop;
        "The bytes in reverse." bswap(x) Bswap;
        "The bits in reverse." bit_reverse(x) BitReverse;
        "The signed sum, saturated." sadd_sat(x y) SAddSat;
        "The unsigned sum, saturated." uadd_sat(x y) UAddSat;
        "The signed difference, saturated." ssub_sat(x y) SSubSat;
        "The unsigned difference, saturated." usub_sat(x y) USubSat;
    }

    shifts! {
        "Shifts left. As in the other shifts, the amount is unsigned and of any width, and one of the width of `x` or more gives poison."
            shl(x) Shl;
        "Shifts right, filling with zeros." lshr(x) LShr;
        "Shifts right, filling with the sign." ashr(x) AShr;
        "The upper half of `high:low` shifted left, modulo the width. With equal halves, a rotation." fshl(high low) Fshl;
        "The lower half of `high:low` shifted right, modulo the width." fshr(high low) Fshr;
    }

    overflowing! {
        "signed sum" sadd_overflow sadd_or_trap SAddOverflow;
        "unsigned sum" uadd_overflow uadd_or_trap UAddOverflow;
        "signed difference" ssub_overflow ssub_or_trap SSubOverflow;
        "unsigned difference" usub_overflow usub_or_trap USubOverflow;
        "signed product" smul_overflow smul_or_trap SMulOverflow;
        "unsigned product" umul_overflow umul_or_trap UMulOverflow;
    }

    /// Compares integers or addresses.
    #[track_caller]
    pub fn icmp(&mut self, comparison: IntCmp, x: Value, y: Value) -> Value {
        let ty = self.type_of(x);
        self.emit(NodeData::icmp(comparison.inner(), ty.0), &[x, y])
    }

    #[track_caller]
    fn shift_amount(&mut self, op: Op, mut amount: Value, bits: u32) -> Value {
        let ty = self.type_of(amount);
        // Truncation keeps the remainder only by a power of two.
        if matches!(op, Op::Fshl | Op::Fshr) && ty.0.is_int() && ty.0.bits() > bits && !bits.is_power_of_two() {
            amount = self.urem(amount, self.int(ty, bits.into()));
        }
        self.resize(Op::ZExt, amount, bits)
    }

    /// An integer, or each lane, extended or truncated to a width. Anything else is left for the verifier.
    #[track_caller]
    pub(super) fn resize(&mut self, extension: Op, value: Value, bits: u32) -> Value {
        let ty = self.type_of(value).0;
        if !ty.is_int() {
            return value;
        }
        let op = if ty.bits() < bits { extension } else { Op::Trunc };
        self.convert(op, value, Type(ty.with_element(ir::Type::int(bits))))
    }
}

/// # Floats
///
/// These work on vectors too. Some call the mathematical library.
impl Builder<'_> {
    uniform! {
        "The sum." fadd(x y) FAdd;
        "The difference." fsub(x y) FSub;
        "The product." fmul(x y) FMul;
        "The quotient." fdiv(x y) FDiv;
        "The remainder, as C's `fmod`." frem(x y) FRem;
        "With the other sign." fneg(x) FNeg;
        "Without the sign." fabs(x) FAbs;
        "`x` with the sign of `y`." copysign(x y) CopySign;
        "The square root." sqrt(x) Sqrt;
        "`x * y + z`, rounded once." fma(x y z) Fma;
        "`x * y + z`, rounded once or twice, whichever is quicker." fmuladd(x y z) FMulAdd;
        "Rounds to an integer, in the current rounding mode." rint(x) Rint;
        "The minimum; a NaN only if both are." minnum(x y) MinNum;
        "The maximum; a NaN only if both are." maxnum(x y) MaxNum;
        "The minimum; a NaN if either is." minimum(x y) Minimum;
        "The maximum; a NaN if either is." maximum(x y) Maximum;
        "Rounds down." floor(x) Floor;
        "Rounds up." ceil(x) Ceil;
        "Rounds toward zero." round_to_zero(x) RoundToZero;
        "Rounds to the nearest integer, a tie away from zero." round(x) Round;
        "Rounds to the nearest integer, a tie to the even one." round_even(x) RoundEven;
        "The sine." sin(x) Sin;
        "The cosine." cos(x) Cos;
        "The tangent." tan(x) Tan;
        "The inverse sine." asin(x) Asin;
        "The inverse cosine." acos(x) Acos;
        "The inverse tangent." atan(x) Atan;
        "The angle of the point (`x`, `y`)." atan2(y x) Atan2;
        "The hyperbolic sine." sinh(x) Sinh;
        "The hyperbolic cosine." cosh(x) Cosh;
        "The hyperbolic tangent." tanh(x) Tanh;
        "e to the power `x`." exp(x) Exp;
        "2 to the power `x`." exp2(x) Exp2;
        "10 to the power `x`." exp10(x) Exp10;
        "The binary logarithm." log2(x) Log2;
        "The decimal logarithm." log10(x) Log10;
        "`x` to the power of an `i32`." powi(x exponent) PowInt;
        "`x` times 2 to the power of an integer." ldexp(x exponent) Ldexp;
        "The natural logarithm." log(x) Log;
        "`x` to the power `y`." pow(x y) Pow;
    }

    /// Compares floats.
    #[track_caller]
    pub fn fcmp(&mut self, comparison: FloatCmp, x: Value, y: Value) -> Value {
        let ty = self.type_of(x);
        self.emit(NodeData::fcmp(comparison.inner(), ty.0), &[x, y])
    }
}

/// # Conversions, choices and promises
///
/// An extension, a truncation or a `bitcast` to a value's own type gives the value itself.
impl Builder<'_> {
    conversions! {
        "The low bits of an integer." trunc Trunc;
        "A wider integer, filled with zeros." zext ZExt;
        "A wider integer, filled with the sign." sext SExt;
        "A narrower float." fptrunc FpTrunc;
        "A wider float." fpext FpExt;
        "A float as a signed integer, rounded toward zero. Out of range it is poison." fptosi FpToSi;
        "A float as an unsigned integer, rounded toward zero. Out of range it is poison." fptoui FpToUi;
        "A float as a signed integer, as with Rust's `as`." fptosi_sat FpToSiSat;
        "A float as an unsigned integer, as with Rust's `as`." fptoui_sat FpToUiSat;
        "A signed integer as a float." sitofp SiToFp;
        "An unsigned integer as a float." uitofp UiToFp;
        "An address as an `i64`." ptrtoint PtrToInt;
        "An `i64` as an address." inttoptr IntToPtr;
        "The same bits in a type of the same size." bitcast Bitcast;
    }

    uniform! {
        "`x` or, if that is poison, some fixed value." freeze(x) Freeze;
        "`x`, which most often equals the constant `usual`." expect(x usual) Expect;
        "The constant `x`, kept in one register instead of being folded into its users." opaque(x) Opaque;
    }

    #[track_caller]
    fn convert(&mut self, op: Op, x: Value, to: Type) -> Value {
        let can_be_needless = match op {
            Op::Trunc | Op::ZExt | Op::SExt => to.0.is_int(),
            Op::FpTrunc | Op::FpExt => to.0.is_float(),
            _ => op == Op::Bitcast,
        };
        if can_be_needless && self.type_of(x) == to { x } else { self.emit(NodeData::new(op, to.0), &[x]) }
    }

    /// One of two values.
    #[track_caller]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let ty = self.type_of(if_true);
        self.emit(NodeData::new(Op::Select, ty.0), &[condition, if_true, if_false])
    }

    /// Promises that a condition holds.
    #[track_caller]
    pub fn assume(&mut self, condition: Value) {
        self.emit(NodeData::new(Op::Assume, ir::Type::VOID), &[condition]);
    }

    /// Adds a flag to the instruction that computed `value`.
    #[track_caller]
    pub fn set_flag(&mut self, value: Value, flag: Flag) {
        let node = self.own(value);
        if self.f.op(node).info().flags.contains(flag.inner()) {
            self.f.set_flags(node, self.f.flags(node) | flag.inner());
        } else {
            self.fail(format!("`{}` can't have the flag `{flag:?}`", self.f.op(node).name()));
        }
    }
}

/// # Vectors
impl Builder<'_> {
    uniform! {
        "The vector with one lane replaced." insert_lane(vector element index) InsertElement;
    }

    reductions! {
        "The wrapped sum of the lanes." reduce_add() ReduceAdd;
        "The wrapped product of the lanes." reduce_mul() ReduceMul;
        "The bits set in every lane." reduce_and() ReduceAnd;
        "The bits set in any lane." reduce_or() ReduceOr;
        "The bits set in an odd number of lanes." reduce_xor() ReduceXor;
        "The least lane, signed." reduce_smin() ReduceSMin;
        "The greatest lane, signed." reduce_smax() ReduceSMax;
        "The least lane, unsigned." reduce_umin() ReduceUMin;
        "The greatest lane, unsigned." reduce_umax() ReduceUMax;
        "`start` plus each lane, in order." reduce_fadd(start) ReduceFAdd;
        "`start` times each lane, in order." reduce_fmul(start) ReduceFMul;
        "The least lane, as by [`minnum`](Self::minnum)." reduce_fmin() ReduceFMin;
        "The greatest lane, as by [`maxnum`](Self::maxnum)." reduce_fmax() ReduceFMax;
    }

    /// One lane of a vector.
    #[track_caller]
    pub fn extract_lane(&mut self, vector: Value, index: Value) -> Value {
        let ty = self.type_of(vector).element();
        self.emit(NodeData::new(Op::ExtractElement, ty.0), &[vector, index])
    }

    /// The lanes that `indices` name, which count through `first` and then `second`.
    #[track_caller]
    pub fn shuffle(&mut self, first: Value, second: Value, indices: &[u32]) -> Value {
        let Some(ty) = self.type_of(first).element().vector(indices.len().try_into().unwrap_or(0)) else {
            return self.fail("a vector has from 1 to 4096 lanes");
        };
        let lanes: Vec<_> = indices.iter().map(|&index| self.f.constant(ir::Type::I32, index.into())).collect();
        let mask = self.f.vector_constant(&lanes);
        self.emit(NodeData::new(Op::Shuffle, ty.0), &[first, second, self.wrap(mask)])
    }

    /// A vector with `element` in each of its `lanes`.
    #[track_caller]
    pub fn splat(&mut self, element: Value, lanes: u32) -> Value {
        let Some(ty) = self.type_of(element).vector(lanes) else {
            return self.fail("a vector has from 1 to 4096 lanes, which are not vectors");
        };
        let empty = self.poison(ty);
        let zero = self.int(Type::I64, 0);
        let first = self.insert_lane(empty, element, zero);
        self.shuffle(first, empty, &vec![0; lanes as usize])
    }
}
