//! Counters that go along with a loop and never end it. Some are `undef` or become poison, while nothing depends on them.

use graver_ir::Type;

use super::Kernel;
use crate::body::{Body, Val};

pub(super) struct SideCounter {
    variable: Val,
    /// A variable for what it held before its last step.
    previous: Val,
    op: &'static str,
    step: Val,
    is_defined: bool,
}

impl Body<'_> {
    pub(super) fn side_counter(&mut self) -> SideCounter {
        let ty = self.pick(&[Type::I8, Type::I32, Type::I64, Type::I64, Type::I64]);
        let greatest = i64::MAX >> (64 - ty.bits());
        let (first, op, is_defined) = match self.below(8) {
            0 | 1 => (self.operand(Type::I1, 0), self.pick(&["add", "add", "sub", "xor"]), true),
            2 => (self.operand(ty, 0), self.pick(&["add", "sub"]), true),
            3 | 4 => (Val::new(ty, self.pick(&["undef", "undef", "poison"])), "add", false),
            5 | 6 => (Val::splat(ty, 0), "or disjoint", false),
            _ if self.one_in(2) => (Val::splat(ty, greatest - i64::from(self.below(4))), "add nsw", false),
            _ => (Val::splat(ty, self.pick(&[-1, -3])), "add nuw", false),
        };
        let step = if first.leaf() == Type::I1 { 1 } else { self.pick(&[1, 1, 1, 1, 2, 4, -1]) };
        let [variable, previous] = [(); 2].map(|()| self.variable(&first));
        SideCounter { variable, previous, op, step: Val::splat(first.leaf(), step), is_defined }
    }

    pub(super) fn step_side_counter(&mut self, kernel: &Kernel, counter: &SideCounter) {
        let current = self.get(&counter.variable, counter.step.leaf());
        if counter.is_defined && self.one_in(2) {
            let target = kernel.target(self);
            self.set_element(kernel, &target, &current);
        } else if self.one_in(3) {
            // Nothing reads this, but it keeps the counter in use.
            let slot = self.alloca(current.ty);
            self.effect(format_args!("store volatile {current}, {slot}"));
        }
        let next = self.binary(counter.op, &current, &counter.step);
        self.set(&counter.previous, &current);
        self.set(&counter.variable, &next);
    }

    pub(super) fn observe_side_counter(&mut self, counter: &SideCounter) {
        let variable = self.pick(&[&counter.variable, &counter.previous]);
        let mut last = self.get(variable, counter.step.leaf());
        if !counter.is_defined {
            // No pass can tell a square from the trip count, so the counter stays.
            let square = self.binary("mul", &last, &last);
            let never = self.never();
            last = self.select(&never, &square, &counter.step);
        }
        self.observe(&last);
    }
}
