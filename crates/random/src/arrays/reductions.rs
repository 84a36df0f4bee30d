//! Variables that gather something from every iteration of a loop.

use graver_ir::Type;

use super::{ARENA_SIZE, ARENAS, Kernel};
use crate::body::{Body, Val, mangled};

const NAN: &str = "0x7FF8000000000000";
const INFINITY: &str = "0x7FF0000000000000";

pub(super) struct Reduction {
    kind: ReductionKind,
    ty: Type,
    /// A variable, or memory that the loop's arrays may overlap.
    accumulator: Val,
    /// A variable for the index at which the accumulator last changed.
    position: Val,
    is_conditional: bool,
    /// A shut gate, if it gathers nothing. It then keeps its first value, whatever the flags of its steps allow.
    gate: Option<Val>,
}

#[derive(Clone, Copy)]
enum ReductionKind {
    Operation(&'static str),
    Extremum,
    /// The extremum and where it is, by a comparison that is strict or not.
    ExtremumAt(&'static str),
    /// Of floats that are small integers, so that any order gives the same result.
    ExactSum,
    ExactProduct,
    ExactExtremum,
    Count,
    AnyOf,
    LastValue,
    FirstIndex,
    LastIndex,
}

impl Body<'_> {
    pub(super) fn loop_reduction(&mut self, kernel: &Kernel) -> Reduction {
        use ReductionKind::*;
        let float = self.pick(&[Type::F32, Type::F64]);
        let int = if kernel.ty.is_int() { kernel.ty } else { Type::I32 };
        let index = self.pick(&[Type::I32, Type::I64]);
        let (kind, ty) = match self.below(16) {
            0..=4 => (Operation(self.pick(&["add", "add", "add", "sub", "mul", "and", "or", "xor"])), int),
            5 | 6 => (Extremum, int),
            7 => (ExtremumAt(self.pick(&["icmp slt", "icmp sge", "icmp ugt", "icmp ule"])), int),
            8 | 9 => (self.pick(&[ExactSum, ExactSum, ExactProduct]), float),
            10 => (ExactExtremum, float),
            11 => (Count, index),
            12 => (self.pick(&[AnyOf, LastValue]), int),
            13 => (FirstIndex, index),
            _ => (LastIndex, index),
        };
        let first = match kind {
            ExactSum | ExactProduct | ExactExtremum => Val::splat(ty, self.pick(&["1.0", "-2.0", "3.0"])),
            FirstIndex => Val::splat(ty, -1),
            LastIndex if self.one_in(2) => Val::splat(ty, -1),
            _ => self.operand(ty, 0),
        };
        let accumulator = if matches!(kind, Operation(_) | Extremum) && self.one_in(4) {
            let arena = Val::new(Type::PTR, self.pick(&ARENAS));
            let offset = self.pick(&[16, ARENA_SIZE - 8]);
            let place = self.offset_by(&arena, offset);
            self.hidden(&place)
        } else {
            self.variable(&first)
        };
        let position = self.variable(&Val::splat(Type::I64, -1));
        Reduction { kind, ty, accumulator, position, is_conditional: self.one_in(4), gate: None }
    }

    /// A reduction of floats that gathers nothing, and starts as what its flags would rule out.
    pub(super) fn loop_with_idle_reduction(&mut self, most_trips: u32) {
        use ReductionKind::*;
        let mut kernel = self.dense_kernel(most_trips, 1);
        let ty = self.pick(&[Type::F32, Type::F64]);
        let (kind, usual) = self.pick(&[(ExactSum, "-0.0"), (ExactExtremum, NAN)]);
        let kind = if self.one_in(8) { ExactProduct } else { kind };
        let first = Val::splat(ty, self.pick(&[usual, usual, usual, "-0.0", NAN, INFINITY]));
        let first = if self.one_in(4) { first } else { self.hidden(&first) };
        let accumulator = self.variable(&first);
        let position = self.variable(&Val::splat(Type::I64, -1));
        let reduction =
            Reduction { kind, ty, accumulator, position, is_conditional: true, gate: Some(self.gate(false)) };
        let counting = self.counting(most_trips);
        self.for_each_index(&mut kernel, &counting, |body, kernel, _| body.reduce(kernel, &reduction));
        self.observe_reduction(&reduction);
    }

    pub(super) fn reduce(&mut self, kernel: &Kernel, reduction: &Reduction) {
        let condition = match &reduction.gate {
            Some(gate) => self.gated_condition(kernel, gate),
            None if reduction.is_conditional => self.kernel_condition(kernel, 0),
            None => return self.accumulate(kernel, reduction),
        };
        if reduction.ty.is_int() || self.one_in(2) {
            return self.only_if(&condition, |body| body.accumulate(kernel, reduction));
        }
        let old = self.get(&reduction.accumulator, reduction.ty);
        self.accumulate(kernel, reduction);
        let new = self.get(&reduction.accumulator, reduction.ty);
        let chosen = self.select(&condition, &new, &old);
        self.set(&reduction.accumulator, &chosen);
    }

    fn accumulate(&mut self, kernel: &Kernel, &Reduction { kind, ty, ref accumulator, ref position, .. }: &Reduction) {
        let term = self.integer_term(kernel, if ty.is_int() { ty } else { Type::I8 });
        let old = self.get(accumulator, ty);
        let flags = self.pick(&["fast", "reassoc nsz nnan", "reassoc"]);
        let new = match kind {
            ReductionKind::Operation(op) => self.binary(op, &old, &term),
            ReductionKind::Extremum => self.extremum(&old, &term),
            ReductionKind::ExtremumAt(test) => {
                let is_better = self.compare(test, &term, &old);
                return self.only_if(&is_better, |body| {
                    body.set(accumulator, &term);
                    body.set(position, &kernel.index());
                });
            }
            ReductionKind::ExactSum => {
                let term = self.converted(&term, ty);
                let op = self.pick(&["fadd", "fadd", "fsub"]);
                self.binary(&format!("{op} {flags}"), &old, &term)
            }
            ReductionKind::ExactProduct => {
                let is_negative = self.compare("icmp slt", &term, &Val::splat(Type::I8, 0));
                let factor = self.select(&is_negative, &Val::splat(ty, "-1.0"), &Val::splat(ty, "1.0"));
                self.binary(&format!("fmul {flags}"), &old, &factor)
            }
            ReductionKind::ExactExtremum => {
                let term = self.converted(&term, ty);
                self.float_extremum(flags, old, term)
            }
            ReductionKind::Count => {
                let condition = self.kernel_condition(kernel, 0);
                let one = self.cast("zext", &condition, ty);
                self.binary("add", &old, &one)
            }
            ReductionKind::AnyOf | ReductionKind::LastValue | ReductionKind::FirstIndex | ReductionKind::LastIndex => {
                self.replacement(kernel, kind, &old, term)
            }
        };
        self.set(accumulator, &new);
    }

    pub(super) fn integer_term(&mut self, kernel: &Kernel, ty: Type) -> Val {
        let depth = self.below(2);
        let value = self.kernel_value(kernel, depth);
        let value = self.without_nan(value);
        let bits = self.cast("bitcast", &value, Type::int(kernel.ty.bits()));
        self.converted(&bits, ty)
    }

    fn float_extremum(&mut self, flags: &str, old: Val, term: Val) -> Val {
        if self.one_in(2) {
            let name = self.pick(&["maxnum", "minnum", "maximum", "minimum"]);
            let flags = self.pick(&["", flags, flags]);
            let ty = old.leaf();
            return emit!(self, ty, "call {flags} {ty} @llvm.{name}.{}({old}, {term})", mangled(ty));
        }
        let test = self.pick(&["ogt", "olt", "uge"]);
        let takes_term = self.compare(&format!("fcmp {flags} {test}"), &term, &old);
        emit!(self, old.ty, "select {flags} {takes_term}, {term}, {old}")
    }

    /// The old value, unless a condition holds.
    fn replacement(&mut self, kernel: &Kernel, kind: ReductionKind, old: &Val, term: Val) -> Val {
        let ty = old.leaf();
        let mut condition = self.kernel_condition(kernel, 0);
        if matches!(kind, ReductionKind::FirstIndex) {
            let is_first = self.compare("icmp slt", old, &Val::splat(ty, 0));
            condition = self.binary("and", &condition, &is_first);
        }
        let new = match kind {
            ReductionKind::AnyOf => self.constant(ty),
            ReductionKind::LastValue => term,
            _ => self.converted(&kernel.index(), ty),
        };
        self.either(&condition, &new, old)
    }

    pub(super) fn observe_reduction(&mut self, reduction: &Reduction) {
        let mut result = self.get(&reduction.accumulator, reduction.ty);
        if reduction.ty.is_float() && reduction.gate.is_none() {
            // This drops the sign of a zero, which the flags leave open.
            result = self.cast("fptosi", &result, Type::I32);
        }
        self.observe(&result);
        let position = self.get(&reduction.position, Type::I64);
        self.observe(&position);
    }
}
