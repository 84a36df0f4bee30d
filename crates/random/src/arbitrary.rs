//! Values that may be `undef`, of which only what holds for every choice is observed.

use graver_ir::Type;

use crate::body::{Body, Val};

impl Body<'_> {
    /// Extends or masks such a value, and asks whether the result lies outside its range.
    pub fn bounded_undef(&mut self) {
        let ty = self.pick(&[Type::I8, Type::I32, Type::I32, Type::I64]);
        let arbitrary = self.maybe_undef(ty);
        let bits = self.pick(&[1, 7, 8, 16, 17, 32, 33, 64]).min(ty.bits());
        let narrow = self.cast("trunc", &arbitrary, Type::int(bits));
        let wide = Type::int(self.pick(&[32, 64, 128]).max((bits + 1).next_power_of_two()));
        let greatest = Val::splat(wide, u64::MAX >> (64 - bits));
        let (mut bounded, offset, greatest) = match self.below(5) {
            0 | 1 => (self.cast("zext", &narrow, wide), 0, greatest),
            2 | 3 => (self.cast("sext", &narrow, wide), 1u64 << (bits - 1), greatest),
            _ => {
                let word = self.value(Type::I64, 1);
                let mask = self.cast("trunc", &word, narrow.leaf());
                (self.binary("and", &mask, &narrow), 0, mask)
            }
        };
        if !self.one_in(4) {
            bounded = self.hidden(&bounded);
        }
        let distance = self.binary("add", &bounded, &Val::splat(bounded.leaf(), offset));
        let is_outside = self.compare("icmp ugt", &distance, &greatest);
        // The run that finds the checksum takes `undef` for poison, and freezes that to false, which is the right answer.
        let is_outside = emit!(self, Type::I1, "freeze {is_outside}");
        self.observe(&is_outside);
    }

    /// A loop that tests a comparison of such a value, frozen before it. Either every trip passes the test, or none.
    pub fn frozen_loop_condition(&mut self) {
        let ty = self.pick(&[Type::I8, Type::I32, Type::I32, Type::I64]);
        let arbitrary = if self.one_in(2) { Val::new(ty, "undef") } else { self.maybe_undef(ty) };
        let bound = Val::splat(ty, self.below(3));
        let unknown = self.any_comparison(&arbitrary, &bound);
        let frozen = emit!(self, Type::I1, "freeze {unknown}");
        let trips = Val::splat(Type::I32, 3 + self.below(3));
        let passes = self.variable(&Val::splat(Type::I32, 0));
        // A call keeps the loop from being unswitched, and changes the registers that may stand for `undef`.
        let definition = "(i32 %x) noinline {\n  store volatile i64 0, ptr @zero\n  ret i32 %x\n}";
        let identity = self.shared.function(Type::I32, definition);
        let [passed, latch, exit] = ["passed", "latch", "exit"].map(|name| self.fresh(name));
        let failed = if self.one_in(3) { &exit } else { &latch };
        // The loop observes nothing, and its phi for the checksum is not needed.
        let checksum = self.checksum.clone();
        self.repeat(&trips, |body, index| {
            body.named(&format!("call i32 {identity}({index})"));
            body.branch_on(&frozen, &passed, failed);
            body.start_block(&passed);
            let count = body.get(&passes, Type::I32);
            let more = body.binary("add", &count, &Val::splat(Type::I32, 1));
            body.set(&passes, &more);
            body.effect(format_args!("br label %{latch}"));
            body.start_block(&latch);
        });
        self.effect(format_args!("br label %{exit}"));
        self.start_block(&exit);
        self.checksum = checksum;
        let count = self.get(&passes, Type::I32);
        let rest = self.binary("urem", &count, &trips);
        self.observe(&rest);
    }

    /// Asks whether a value that may be poison is a constant. Either answer will do, but poison would not.
    pub fn question_about_poison(&mut self) {
        let ty = self.pick(&[Type::I8, Type::I32, Type::I64]);
        let subject = match self.below(4) {
            0 => Val::new(ty, "poison"),
            1 => self.maybe_undef(ty),
            _ => {
                // The shift is too long, which passes learn only once they have promoted the variable.
                let variable = self.variable(&Val::splat(ty, ty.bits() + 8));
                let amount = self.get(&variable, ty);
                self.binary("shl", &Val::splat(ty, 1), &amount)
            }
        };
        let answer = self.intrinsic(Type::I1, "is.constant", &[subject]);
        if self.one_in(2) {
            return self.only_if(&answer, |body| body.effect("store volatile i64 0, ptr @zero"));
        }
        let number = self.cast("zext", &answer, Type::I32);
        let either = self.binary("or", &number, &Val::splat(Type::I32, 7));
        self.observe(&either);
    }

    fn maybe_undef(&mut self, ty: Type) -> Val {
        let undef = Val::new(ty, "undef");
        match self.below(5) {
            0 => undef,
            1 | 2 => self.merge(ty, |body| if body.one_in(2) { undef.clone() } else { body.extended_value(ty) }),
            _ => {
                let condition = self.condition(Type::I1, 1);
                let other = self.extended_value(ty);
                self.select(&condition, &undef, &other)
            }
        }
    }

    /// An operation whose one operand is a constant with undefined lanes. The other lanes are observed.
    pub fn unary_with_holes(&mut self) {
        let element = self.pick(&[Type::I16, Type::I32, Type::I64, Type::F32, Type::F64, Type::F64]);
        let ty = self.small_vector(element);
        let is_kept: Vec<bool> = (0..ty.lanes()).map(|_| !self.one_in(3)).collect();
        let hole = self.pick(&["undef", "undef", "poison"]);
        let common = self.one_in(2).then(|| self.constant(element));
        let operand =
            self.lanes_or(ty, &is_kept, hole, |body| common.clone().unwrap_or_else(|| body.constant(element)).name);
        let result = match (element.is_float(), self.below(3)) {
            (true, 0) => {
                let name = self.pick(&["fabs", "sqrt", "floor"]);
                self.intrinsic(ty, name, &[operand])
            }
            (true, 1) => {
                // These are not folded. Libraries round them differently, but agree on which results are NaN.
                let name = self.pick(&["sin", "cos", "exp"]);
                let rounded = self.intrinsic(ty, name, &[operand]);
                self.store();
                self.compare("fcmp uno", &rounded, &Val::splat(ty, "0.0"))
            }
            (true, _) => emit!(self, ty, "fneg {operand}"),
            (false, 0) => self.cast("sitofp", &operand, ty.with_element(Type::F32)),
            (false, 1) => self.resize("sext", &operand, ty.with_element(Type::I32)),
            (false, _) => {
                let name = self.pick(&["ctpop", "bswap", "bitreverse"]);
                self.intrinsic(ty, name, &[operand])
            }
        };
        for lane in (0..is_kept.len()).filter(|&lane| is_kept[lane]) {
            let value = emit!(self, result.leaf().element(), "extractelement {result}, i32 {lane}");
            self.observe(&value);
        }
    }
}
