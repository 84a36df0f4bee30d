//! What a block is made of, and how values reach the checksum.

use graver_ir::Type;
use rand::seq::SliceRandom;

use crate::body::{Body, Val};
use crate::calls::Callee;
use crate::module::observed_variables;
use crate::palette::{Feature, Ty};

/// Most accesses go to this many words at the start of a buffer.
const BUSY_WORDS: u32 = 3;

impl Body<'_> {
    /// `nesting` is how many more levels of branches and loops it may open.
    pub fn statement(&mut self, nesting: u32) {
        if self.scope.focus.is_some() {
            match self.below(20) {
                0..=10 => return self.touch(),
                11..=13 if nesting > 0 => return self.diamond(nesting - 1),
                14 if nesting > 0 => return self.counted_loop(nesting - 1),
                15 | 16 if !self.scope.forbidden.is_empty() || self.one_in(4) => return self.forbidden_access(),
                _ => {}
            }
        }
        match self.below(24) {
            0..=3 => self.store(),
            4 => self.move_bytes(),
            5 | 6 if nesting > 0 => self.diamond(nesting - 1),
            7 if nesting > 0 => self.counted_loop(nesting - 1),
            8 | 9 if !self.callees.is_empty() && self.calls_left > 0 => self.any_call(nesting),
            10..=13 if nesting > 0 && self.features_left > 0 && !self.palette.features.is_empty() => {
                let feature = self.pick(&self.palette.features);
                self.show(feature, nesting - 1);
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

    pub fn statements(&mut self, count: u32, nesting: u32) {
        for _ in 0..count {
            self.statement(nesting);
        }
    }

    /// Shows off some features at the start of a function, where they are sure to run.
    pub fn opening(&mut self) {
        if self.result_buffer.is_some() && self.may_fail {
            self.any_call(0);
        }
        let mut features = self.palette.features.clone();
        features.shuffle(self.random);
        for feature in features {
            if self.features_left > 0 && self.one_in(2) {
                self.show(feature, 1);
            }
        }
    }

    /// A few statements that are about one feature.
    fn show(&mut self, feature: Feature, nesting: u32) {
        self.features_left -= 1;
        match feature {
            Feature::Accessors => self.accessor_calls(),
            Feature::Addresses => match self.below(4) {
                0 => self.pointer_equal_to_constant(),
                1 => self.distant_offset(),
                _ => self.constant_addresses(),
            },
            Feature::AliasScopes => self.alias_scopes(nesting),
            Feature::AliasTypes | Feature::Heap | Feature::NoAlias | Feature::Promises => self.revisit(nesting),
            Feature::Arrays => {
                for _ in 0..=self.below(3) {
                    self.array_loop();
                }
            }
            Feature::Copies => self.struct_copy(),
            Feature::Failures if self.one_in(4) => self.scopes_across_failure(nesting),
            Feature::Failures => self.failure(nesting),
            Feature::Lanes => (0..=self.below(3)).for_each(|_| self.alike_lanes()),
            Feature::Lifetimes => self.lifetimes(nesting),
            Feature::Lookups => self.lookups(),
            Feature::Merges => (0..=self.below(2)).for_each(|_| self.tested_merge()),
            Feature::Neighbours => self.neighbouring_accesses(),
            Feature::Nests => self.loop_nest(),
            Feature::Retyping => self.retyping(),
            Feature::Results => self.any_call(nesting),
            Feature::Undefined => match self.below(8) {
                0 | 1 => (0..=self.below(3)).for_each(|_| self.bounded_undef()),
                2 => self.unary_with_holes(),
                3 => self.frozen_loop_condition(),
                4 => self.question_about_poison(),
                _ => self.partly_defined_memory(),
            },
            Feature::Profile => self.diamond(0),
        }
    }

    /// The body of `@run`.
    pub fn call_each(&mut self, callees: &[Callee]) {
        for callee in callees.iter().chain(callees.last()) {
            self.guarded_call(callee, 0);
        }
        for (name, size) in observed_variables(self.palette) {
            self.observe_words(&Val::new(Type::PTR, name), size / 8);
        }
        let total = self.publish_checksum();
        self.effect(format_args!("ret {total}"));
    }

    /// Returns from a function, after observing some values that have had to live until now.
    pub fn leave(&mut self, result: Option<Ty>) {
        let rarity = self.pick(&[2, 4, 16]);
        for value in self.scope.pool.clone() {
            if self.one_in(rarity) {
                self.observe(&value);
            }
        }
        if self.may_fail && !self.one_in(4) {
            self.fail_sometimes();
        }
        let result = result.map_or("void".into(), |ty| self.value(ty, 2).to_string());
        self.publish_checksum();
        for buffer in self.allocations.clone() {
            self.effect(format_args!("call void @free({buffer})"));
        }
        self.effect(format_args!("ret {result}"));
    }

    pub fn publish_checksum(&mut self) -> Val {
        let earlier = emit!(self, Type::I64, "load i64, ptr @checksum");
        self.observe(&earlier);
        let total = self.checksum.clone();
        self.effect(format_args!("store {total}, ptr @checksum"));
        total
    }

    /// Observes a value on one arm of a branch, towards which a pass may move what computes it.
    pub fn observe_unless(&mut self, skips: &Val, value: &Val) {
        let [then, join] = ["then", "join"].map(|name| self.fresh(name));
        let mut checksum = self.open_phi(Type::I64);
        self.arrive(&mut checksum, &self.checksum);
        self.branch_on(skips, &join, &then);
        self.start_block(&then);
        self.observe(value);
        // An effect keeps the branch from becoming a `select`.
        self.effect("store volatile i64 0, ptr @zero");
        self.arrive(&mut checksum, &self.checksum);
        self.effect(format_args!("br label %{join}"));
        self.start_block(&join);
        self.checksum = self.finish_phi(checksum);
    }

    /// Mixes every bit of a value into the checksum.
    pub fn observe(&mut self, value: &Val) {
        let ty = match value.ty {
            Ty::Leaf(Type::PTR) => return self.observe_words(value, BUSY_WORDS),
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
