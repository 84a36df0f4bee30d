//! What a block is made of, and how values reach the checksum.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::memory::GLOBAL_BUFFERS;
use crate::module::Callee;
use crate::palette::Ty;

impl Body<'_> {
    /// `nesting` is how many more levels of branches and loops it may open.
    pub fn statement(&mut self, nesting: u32) {
        match self.below(20) {
            0..=3 => self.store(),
            4 => self.move_bytes(),
            5 | 6 if nesting > 0 => self.diamond(nesting - 1),
            7 if nesting > 0 => self.counted_loop(nesting - 1),
            8 | 9 if !self.callees.is_empty() && self.calls_left > 0 => {
                self.calls_left -= 1;
                let callee = &self.callees[self.below(self.callees.len() as u32) as usize];
                let result = self.call(callee);
                self.keep(result);
            }
            _ => {
                let ty = self.palette.any(self.random);
                let value = self.value(ty, 3);
                if !self.one_in(4) {
                    self.observe(&value);
                }
                self.keep(value);
            }
        }
    }

    fn call(&mut self, callee: &Callee) -> Val {
        let args: Vec<Val> = callee.params.iter().map(|&(ty, _)| self.value(ty, 0)).collect();
        self.instruction(callee.result, &format!("call {}", callee.applied_to(&args)))
    }

    /// The body of `@run`.
    pub fn call_each(&mut self, callees: &[Callee]) {
        for callee in callees.iter().chain(callees.last()) {
            let result = self.call(callee);
            self.observe(&result);
        }
        for name in GLOBAL_BUFFERS {
            self.observe_buffer(&Val::new(Type::PTR, name), true);
        }
        let total = self.publish_checksum();
        self.effect(format_args!("ret {total}"));
    }

    /// Returns from a function, after observing some values that have had to live until now.
    pub fn leave(&mut self, result: Ty) {
        let rarity = self.pick(&[2, 4, 16]);
        for value in self.pool.clone() {
            if self.one_in(rarity) {
                self.observe(&value);
            }
        }
        let result = self.value(result, 2);
        self.publish_checksum();
        self.effect(format_args!("ret {result}"));
    }

    fn publish_checksum(&mut self) -> Val {
        let earlier = emit!(self, Type::I64, "load i64, ptr @checksum");
        self.observe(&earlier);
        let total = self.checksum.clone();
        self.effect(format_args!("store {total}, ptr @checksum"));
        total
    }

    /// Mixes every bit of a value into the checksum.
    pub fn observe(&mut self, value: &Val) {
        let ty = match value.ty {
            Ty::Leaf(Type::PTR) => return self.observe_buffer(value, false),
            Ty::Leaf(ty) => ty,
            Ty::Record(index) => {
                for (position, &ty) in self.palette.records[index].iter().enumerate() {
                    let field = emit!(self, ty, "extractvalue {value}, {position}");
                    self.observe(&field);
                }
                return;
            }
        };
        let value = self.without_nan(value.clone());
        let mut bits = self.cast("bitcast", &value, ty.with_element(Type::int(ty.bits())));
        if ty.is_vector() {
            // Distinct odd factors keep each lane's bits, and tell the lanes apart.
            let wide = ty.with_element(Type::int(ty.bits().max(8)));
            let factors = crate::body::list((0..ty.lanes()).map(|lane| format!("i{} {}", wide.bits(), 2 * lane + 1)));
            bits = self.cast("zext", &bits, wide);
            bits = self.binary("mul", &bits, &Val::new(wide, format!("<{factors}>")));
            bits = self.intrinsic(wide.element(), "vector.reduce.add", &[bits]);
        }
        for start in (0..ty.bits()).step_by(64) {
            let rest =
                if start == 0 { bits.clone() } else { self.binary("lshr", &bits, &Val::splat(bits.leaf(), start)) };
            let word = self.resize("zext", &rest, Type::I64);
            let earlier = self.checksum.clone();
            let turned = self.intrinsic(Type::I64, "fshl", &[earlier.clone(), earlier, Val::splat(Type::I64, 7)]);
            self.checksum = self.binary("add", &turned, &word);
        }
    }
}
