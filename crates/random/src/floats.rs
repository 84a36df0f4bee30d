//! Expressions of floats, scalar or vector. Which NaN an operation gives is open, so no NaN's bits are ever looked at.

use graver_ir::Type;

use crate::body::{Body, Val, mangled};

/// Each is exact in `half`, and so in every type.
const NUMBERS: [f64; 12] = [0.0, 0.0, 1.0, 1.0, 2.0, 0.5, 1.5, 2.5, 3.0, 0.375, 255.0, 32768.0];

const DOUBLE_FRACTION_BITS: u32 = 52;
const DOUBLE_MAX_EXPONENT: u64 = 0x7ff;
const DOUBLE_BIAS: u64 = 0x3ff;
/// Of `x86_fp80` and `fp128`.
const WIDE_MAX_EXPONENT: u64 = 0x7fff;
const WIDE_BIAS: u64 = 0x3fff;

/// A literal for a number that the type can hold exactly.
fn literal(ty: Type, number: f64) -> String {
    let bits = number.to_bits();
    let exponent = match (bits >> DOUBLE_FRACTION_BITS) & DOUBLE_MAX_EXPONENT {
        0 => 0,
        DOUBLE_MAX_EXPONENT => WIDE_MAX_EXPONENT,
        biased => biased + WIDE_BIAS - DOUBLE_BIAS,
    };
    // Both wide formats start with the same 16 bits, and the fraction follows from its highest bit down.
    let head = u64::from(number.is_sign_negative()) << 15 | exponent;
    let fraction = bits << (64 - DOUBLE_FRACTION_BITS);
    match ty.element() {
        Type::F80 => format!("0xK{head:04X}{:016X}", u64::from(exponent != 0) << 63 | fraction >> 1),
        Type::F128 => format!("0xL{:016X}{:016X}", fraction << 48, head << 48 | fraction >> 16),
        _ => format!("0x{bits:016X}"),
    }
}

impl Body<'_> {
    pub fn float_literal(&mut self, ty: Type) -> String {
        let magnitude = match self.below(12) {
            0 => self.pick(&[f64::INFINITY, f64::NAN]),
            1 | 2 if ty.bits() >= 32 => self.pick(&[0.1f32, 1e-40, 3e38, 2147483648.0, 9.223372e18, 8388607.5]).into(),
            _ => self.pick(&NUMBERS),
        };
        literal(ty, if self.one_in(3) { -magnitude } else { magnitude })
    }

    /// Any other value as it is.
    pub fn without_nan(&mut self, x: Val) -> Val {
        let ty = x.leaf();
        if !ty.is_float() {
            return x;
        }
        let is_nan = self.compare("fcmp uno", &x, &x);
        self.select(&is_nan, &Val::splat(ty, literal(ty, 0.75)), &x)
    }

    pub fn float_expression(&mut self, ty: Type, depth: u32) -> Val {
        let kind = self.below(16);
        if kind < 3 {
            let from = ty.with_element(self.palette.scalar(self.random));
            let op = if !from.is_float() {
                self.pick(&["sitofp", "uitofp"])
            } else if from.bits() < ty.bits() {
                "fpext"
            } else {
                "fptrunc"
            };
            let x = self.value(from, depth);
            return self.cast(op, &x, ty);
        }
        let x = self.value(ty, depth);
        match kind {
            3 => emit!(self, ty, "fneg {x}"),
            4 | 5 => {
                let name = self.pick(&["fabs", "fabs", "sqrt", "floor", "ceil", "trunc", "round", "roundeven", "rint"]);
                self.intrinsic(ty, name, &[x])
            }
            6 => {
                let sign = self.operand(ty, depth);
                let args = [x, self.without_nan(sign)];
                self.intrinsic(ty, "copysign", &args)
            }
            7 => {
                let name = self.pick(&["minimum", "maximum", "minnum", "maxnum"]);
                let y = self.operand(ty, depth);
                let extremum = self.intrinsic(ty, name, &[x, y]);
                // `minnum` may give either of two zeros.
                let zero = Val::splat(ty, literal(ty, 0.0));
                if name.ends_with("num") { self.binary("fadd", &extremum, &zero) } else { extremum }
            }
            8 => {
                let args = [x, self.operand(ty, depth), self.operand(ty, 0)];
                self.intrinsic(ty, "fma", &args)
            }
            _ => {
                let op = self.pick(&["fadd", "fsub", "fmul", "fdiv"]);
                let y = self.operand(ty, depth);
                if self.one_in(6) { self.binary(op, &y, &x) } else { self.binary(op, &x, &y) }
            }
        }
    }

    /// A float as an integer: saturated, or shielded where it doesn't fit.
    pub fn rounded_float(&mut self, ty: Type, depth: u32) -> Val {
        let from = ty.with_element(self.pick(&self.palette.floats));
        let x = self.value(from, depth);
        let op = self.pick(&["fptosi", "fptoui"]);
        if self.one_in(3) {
            return self.intrinsic(ty, &format!("{op}.sat.{}", mangled(ty)), &[x]);
        }
        let exponent = (ty.bits() - u32::from(op == "fptosi")).min(if from.bits() == 16 { 15 } else { 127 });
        let end = 2f64.powi(exponent as i32);
        let [least, end] = [if op == "fptosi" { -end } else { 0.0 }, end].map(|x| Val::splat(from, literal(from, x)));
        let is_above = self.compare("fcmp oge", &x, &least);
        let is_below = self.compare("fcmp olt", &x, &end);
        let fits = self.binary("and", &is_above, &is_below);
        let rounded = self.cast(op, &x, ty);
        let other = self.constant(ty);
        self.select(&fits, &rounded, &other)
    }
}
