//! The expressions of a loop over arrays.

use graver_ir::Type;

use super::Kernel;
use super::access::{Indexing, MAX_DISTANCE};
use crate::body::{Body, Val};

const EXTREMA: [&str; 4] = ["smin", "smax", "umin", "umax"];

impl Body<'_> {
    /// With either sign. A float stays one.
    pub(super) fn converted(&mut self, value: &Val, to: Type) -> Val {
        let op = if to.is_float() { self.pick(&["sitofp", "uitofp"]) } else { self.pick(&["sext", "zext"]) };
        if to.is_float() { self.cast(op, value, to) } else { self.resize(op, value, to) }
    }

    pub(super) fn extended_element(&mut self, kernel: &Kernel) -> Val {
        let array = self.pick(&kernel.arrays);
        let distance = match array.indexing {
            Indexing::Stride(stride @ 2..) => self.below(MAX_DISTANCE.min(stride as u32)),
            _ if self.one_in(6) => self.below(MAX_DISTANCE + 1),
            _ => 0,
        };
        let element = self.element_past(kernel, &array, distance);
        if kernel.ty.is_float() {
            self.converted(&element, kernel.ty)
        } else {
            self.cast(array.extension, &element, kernel.ty)
        }
    }

    /// A value that changes from one iteration to the next.
    pub(super) fn kernel_value(&mut self, kernel: &Kernel, depth: u32) -> Val {
        let ty = kernel.ty;
        if depth == 0 {
            return if self.one_in(12) { self.converted(&kernel.index(), ty) } else { self.extended_element(kernel) };
        }
        let x = self.kernel_value(kernel, depth - 1);
        match self.below(16) {
            0 | 1 => {
                let condition = self.kernel_condition(kernel, depth - 1);
                let other = self.kernel_operand(kernel, 0);
                self.either(&condition, &x, &other)
            }
            _ if ty.is_float() => {
                let op = self.pick(&["fadd", "fsub", "fmul", "fdiv"]);
                let y = self.kernel_operand(kernel, depth - 1);
                self.binary(op, &x, &y)
            }
            2..=6 => {
                let y = self.kernel_operand(kernel, depth - 1);
                self.extremum(&x, &y)
            }
            7 | 10 => {
                let op = self.pick(&["shl", "lshr", "ashr"]);
                let reach = self.pick(&[4, 8, ty.bits()]);
                let amount = Val::splat(ty, self.below(reach));
                self.binary(op, &x, &amount)
            }
            8 => {
                let narrow = self.pick(&[Type::I8, Type::I16]);
                let cut = self.converted(&x, narrow);
                self.converted(&cut, ty)
            }
            9 if self.one_in(2) => self.intrinsic(ty, "abs", &[x, Val::new(Type::I1, "false")]),
            9 => {
                let op = self.pick(&["udiv", "sdiv", "urem", "srem"]);
                let divisor = Val::splat(ty, self.pick(&[2, 3, 8, 10, 127]));
                self.binary(op, &x, &divisor)
            }
            _ => {
                let op = self.pick(&["add", "add", "sub", "sub", "mul", "and", "or", "xor"]);
                let y = self.kernel_operand(kernel, depth - 1);
                if self.one_in(4) { self.binary(op, &y, &x) } else { self.binary(op, &x, &y) }
            }
        }
    }

    /// Often an invariant, or a constant at the edge of a narrow type.
    pub(super) fn kernel_operand(&mut self, kernel: &Kernel, depth: u32) -> Val {
        let narrow = match self.below(5) {
            0 | 1 => self.pick(&kernel.invariants),
            2 => {
                let ty = self.pick(&[Type::I8, Type::I8, Type::I16, kernel.ty]);
                self.constant(ty)
            }
            _ => return self.kernel_value(kernel, depth),
        };
        self.converted(&narrow, kernel.ty)
    }

    pub(super) fn kernel_condition(&mut self, kernel: &Kernel, depth: u32) -> Val {
        let x = self.kernel_value(kernel, depth);
        let y = self.kernel_operand(kernel, 0);
        self.any_comparison(&x, &y)
    }

    pub(super) fn extremum(&mut self, x: &Val, y: &Val) -> Val {
        if self.one_in(4) {
            let name = self.pick(&EXTREMA);
            return self.intrinsic(x.leaf(), name, &[x.clone(), y.clone()]);
        }
        let test = self.pick(&["icmp slt", "icmp sgt", "icmp slt", "icmp sgt", "icmp ult", "icmp ugt"]);
        let takes_x = self.compare(test, x, y);
        self.either(&takes_x, x, y)
    }

    /// By a `select`, or by the branch that `?:` starts as, which passes see through only late.
    pub(super) fn either(&mut self, condition: &Val, x: &Val, y: &Val) -> Val {
        if self.one_in(3) {
            return self.select(condition, x, y);
        }
        let chosen = self.variable(y);
        self.only_if(condition, |body| body.set(&chosen, x));
        self.get(&chosen, x.leaf())
    }
}
