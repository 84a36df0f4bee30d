//! Expressions of integers and conditions, scalar or vector.

use graver_ir::{FloatPred, IntPred, Type};
use rand::Rng;

use crate::body::{Body, Val, mangled};

impl Body<'_> {
    pub fn int_literal(&mut self, bits: u32) -> String {
        let power = 1i128 << self.below(bits.min(128));
        let number = match self.below(7) {
            0 | 1 => self.random.random_range(-2..10),
            2 => power,
            3 => power.wrapping_sub(1),
            4 => power.wrapping_neg(),
            5 => (1i128 << (bits.min(128) - 1)).wrapping_add(self.random.random_range(-2..2)),
            _ => self.random.random::<i128>() >> self.below(128),
        };
        let spare = 128 - bits.min(128);
        (number << spare >> spare).to_string()
    }

    pub fn int_expression(&mut self, ty: Type, depth: u32) -> Val {
        match self.below(20) {
            0..=6 => {
                let op = self.pick(&["add", "add", "sub", "mul", "and", "and", "or", "xor"]);
                let a = self.value(ty, depth);
                let b = self.operand(ty, depth);
                if self.one_in(6) { self.binary(op, &b, &a) } else { self.binary(op, &a, &b) }
            }
            7..=9 => self.shift(ty, depth),
            10 => self.division(ty, depth),
            11..=14 => {
                let from = ty.with_element(self.palette.int(self.random));
                let x = self.value(from, depth);
                let extend = self.pick(&["zext", "sext"]);
                self.resize(extend, &x, ty)
            }
            15 => self.checked_arithmetic(ty, depth),
            16 => self.rotation(ty, depth),
            17 if !self.palette.floats.is_empty() => self.rounded_float(ty, depth),
            _ => self.int_intrinsic(ty, depth),
        }
    }

    pub fn resize(&mut self, extend: &str, x: &Val, to: Type) -> Val {
        self.cast(if x.leaf().bits() > to.bits() { "trunc" } else { extend }, x, to)
    }

    /// A value below the type's width.
    fn amount(&mut self, ty: Type, depth: u32) -> Val {
        if !self.one_in(3) {
            return Val::splat(ty, self.below(ty.bits()));
        }
        let any = self.operand(ty, depth);
        self.binary("and", &any, &Val::splat(ty, (1u32 << ty.bits().ilog2()) - 1))
    }

    fn shift(&mut self, ty: Type, depth: u32) -> Val {
        let op = self.pick(&["shl", "lshr", "ashr"]);
        let x = self.value(ty, depth);
        if ty.bits() > 1 && self.one_in(8) {
            let amount = self.value(ty, depth);
            let shifted = self.binary(op, &x, &amount);
            let is_valid = self.compare("icmp ult", &amount, &Val::splat(ty, ty.bits()));
            return self.select(&is_valid, &shifted, &Val::splat(ty, 0));
        }
        let amount = self.amount(ty, depth);
        let shifted = self.binary(op, &x, &amount);
        match op {
            _ if !self.one_in(5) => shifted,
            "shl" => {
                let back = self.pick(&["lshr exact", "ashr exact"]);
                self.binary(back, &shifted, &amount)
            }
            "lshr" => self.binary("shl nuw", &shifted, &amount),
            _ => self.binary("shl nsw", &shifted, &amount),
        }
    }

    fn division(&mut self, ty: Type, depth: u32) -> Val {
        let op = if ty.bits() == 1 { "udiv" } else { self.pick(&["udiv", "sdiv", "urem", "srem"]) };
        let x = self.value(ty, depth);
        let y = self.operand(ty, depth);
        let mut is_unsafe = self.compare("icmp eq", &y, &Val::splat(ty, 0));
        if op.starts_with('s') {
            let may_overflow = self.compare("icmp eq", &y, &Val::splat(ty, -1));
            is_unsafe = self.binary("or", &is_unsafe, &may_overflow);
        }
        let divisor = self.select(&is_unsafe, &Val::splat(ty, 1), &y);
        self.binary(op, &x, &divisor)
    }

    /// Arithmetic that reports overflow, or that promises none and is shielded where it would.
    fn checked_arithmetic(&mut self, ty: Type, depth: u32) -> Val {
        let op = self.pick(&["add", "sub", "mul"]);
        let sign = self.pick(&["s", "u"]);
        let a = self.value(ty, depth);
        let b = self.operand(ty, depth);
        let mask = ty.with_element(Type::I1);
        let pair = format!("{{ {ty}, {mask} }}");
        let both = emit!(self, ty, "call {pair} @llvm.{sign}{op}.with.overflow.{}({a}, {b})", mangled(ty));
        let overflows = emit!(self, mask, "extractvalue {pair} {both:#}, 1");
        let overflows = self.keep(overflows);
        if self.one_in(2) {
            return emit!(self, ty, "extractvalue {pair} {both:#}, 0");
        }
        let promised = self.binary(&format!("{op} n{sign}w"), &a, &b);
        let other = self.operand(ty, 0);
        self.select(&overflows, &other, &promised)
    }

    /// Two shifts that make a rotation, or nearly.
    fn rotation(&mut self, ty: Type, depth: u32) -> Val {
        let x = self.value(ty, depth);
        let by = self.amount(ty, depth);
        let bits = ty.bits();
        let rest = match by.name.parse::<u32>() {
            Ok(by) => Val::splat(ty, (bits - by + u32::from(self.one_in(6))) % bits),
            Err(_) => {
                let negated = self.binary("sub", &Val::splat(ty, 0), &by);
                self.binary("and", &negated, &Val::splat(ty, (1u32 << bits.ilog2()) - 1))
            }
        };
        let right = self.pick(&["lshr", "lshr", "lshr", "ashr"]);
        let join = self.pick(&["or", "or", "add", "xor"]);
        let high = self.binary("shl", &x, &by);
        let low = self.binary(right, &x, &rest);
        self.binary(join, &high, &low)
    }

    fn int_intrinsic(&mut self, ty: Type, depth: u32) -> Val {
        let mut args = vec![self.value(ty, depth)];
        let name = match self.below(9) {
            0 if ty.bits().is_multiple_of(16) => "bswap",
            1 => self.pick(&["ctpop", "bitreverse"]),
            2 | 3 => {
                args.push(Val::new(Type::I1, "false"));
                self.pick(&["abs", "ctlz", "cttz"])
            }
            4 => {
                args.extend([self.value(ty, 0), self.operand(ty, depth)]);
                self.pick(&["fshl", "fshr"])
            }
            5 if ty.bits() > 1 => {
                let name = self.pick(&["scmp", "ucmp"]);
                let other = self.operand(ty, depth);
                return self.intrinsic(ty, &format!("{name}.{}", mangled(ty)), &[args.remove(0), other]);
            }
            _ => {
                args.push(self.operand(ty, depth));
                self.pick(&["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"])
            }
        };
        self.intrinsic(ty, name, &args)
    }

    pub fn condition(&mut self, ty: Type, depth: u32) -> Val {
        let compared = ty.with_element(self.palette.scalar(self.random));
        let x = self.value(compared, depth);
        let y = self.operand(compared, depth);
        let first = self.any_comparison(&x, &y);
        if !self.one_in(4) {
            return first;
        }
        let x = if self.one_in(3) { self.value(compared, depth) } else { x };
        let y = self.operand(compared, 0);
        let second = self.any_comparison(&x, &y);
        match self.pick(&["and", "or", "xor", "&&", "||"]) {
            "&&" => self.select(&first, &second, &Val::splat(ty, 0)),
            "||" => self.select(&first, &Val::splat(ty, 1), &second),
            op => self.binary(op, &first, &second),
        }
    }

    pub fn any_comparison(&mut self, x: &Val, y: &Val) -> Val {
        let op = if x.leaf().is_float() {
            format!("fcmp {}", self.pick(&FloatPred::ALL).name())
        } else {
            format!("icmp {}", self.pick(&IntPred::ALL).name())
        };
        self.compare(&op, x, y)
    }
}
