//! Floating-point operations as calls of libm, and of the support library for `fp128`.

use graver_ir::{FloatPred, IntPred, Kind, Op, Type, Value};
use graver_platform::LongDouble;
use smallvec::smallvec;

use super::format::mode;
use crate::rewriter::{Replacements, Rewriter, Values, one};

impl Rewriter<'_> {
    pub(super) fn call_library(&mut self, node: Value) -> Replacements {
        let op = self.f.op(node);
        let mut args = Values::from(self.f.operands(node));
        let ty = self.ty(args[0]);
        let long_double = self.legality.platform().long_double();
        let suffix = match ty.kind() {
            _ if ty.is_vector() => return None,
            Kind::Float => "f",
            Kind::Double => "",
            Kind::Quad if long_double == LongDouble::Quad => "l",
            Kind::Quad => "f128",
            Kind::X87 if long_double == LongDouble::X87 => "l",
            // No library has such functions.
            Kind::X87 => "f80",
            Kind::Half | Kind::BFloat | Kind::Int | Kind::Ptr | Kind::Void => return None,
        };
        let name = match op {
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => format!("__{}{}3", &op.name()[1..], mode(ty)),
            Op::PowInt => format!("__powi{}2", mode(ty)),
            Op::FRem => format!("fmod{suffix}"),
            _ => format!("{}{suffix}", op.name()),
        };
        match op {
            Op::FCmp => return one(self.call_comparison(self.f.float_pred(node), &args)?),
            Op::SinCos if !self.legality.platform().has_runtime_function(&name) => {
                return Some(smallvec![self.op(Op::Sin, &args), self.op(Op::Cos, &args)]);
            }
            Op::Frexp | Op::Modf | Op::SinCos => return self.call_with_out_pointers(node, &name),
            Op::Ldexp => args[1] = self.clamp_to_int(args[1]),
            Op::RoundToInt | Op::RintToInt => {
                let rounded = self.call_runtime(&name, &args, Type::I64)?;
                return one(self.resize(Op::SExt, rounded, self.ty(node)));
            }
            _ => {}
        }
        one(self.call_runtime(&name, &args, ty)?)
    }

    /// Each function gives a number that compares with zero as its name says, or doesn't if there is a NaN.
    fn call_comparison(&mut self, pred: FloatPred, args: &[Value]) -> Option<Value> {
        let accepts_nan = pred.accepts(None);
        let ordered = if accepts_nan { pred.inverse() } else { pred };
        let (name, test) = match ordered {
            FloatPred::Oeq => ("eq", IntPred::Eq),
            FloatPred::Ogt => ("gt", IntPred::Sgt),
            FloatPred::Oge => ("ge", IntPred::Sge),
            FloatPred::Olt => ("lt", IntPred::Slt),
            FloatPred::Ole => ("le", IntPred::Sle),
            FloatPred::Ord => ("unord", IntPred::Eq),
            _ => return None,
        };
        let order = self.call_runtime(&format!("__{name}{}2", mode(self.ty(args[0]))), args, Type::I32)?;
        Some(self.icmp(if accepts_nan { test.inverse() } else { test }, order, 0))
    }

    fn call_with_out_pointers(&mut self, node: Value, name: &str) -> Replacements {
        let op = self.f.op(node);
        let ty = self.ty(node);
        let value = self.f.operand(node, 0);
        let second = if op == Op::Frexp { Type::I32 } else { ty };
        let (slot, operand) = self.temporary(second);
        let first = if op == Op::SinCos {
            let (sine, _) = self.temporary(ty);
            self.call_runtime(name, &[value, sine, slot], Type::VOID)?;
            self.load(ty, sine, 0, operand)
        } else {
            self.call_runtime(name, &[value, slot], ty)?
        };
        let second = self.load(second, slot, 0, operand);
        Some(smallvec![first, self.resize(Op::SExt, second, self.ty(self.f.result(node, 1)))])
    }

    fn clamp_to_int(&mut self, mut exponent: Value) -> Value {
        if self.ty(exponent).bits() > 32 {
            exponent = self.binary(Op::SMin, exponent, i32::MAX);
            exponent = self.binary(Op::SMax, exponent, i32::MIN);
        }
        self.resize(Op::SExt, exponent, Type::I32)
    }
}
