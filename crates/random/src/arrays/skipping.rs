//! Loops with accesses that only some iterations make, and that may be undefined where none does.

use graver_ir::Type;

use super::Kernel;
use super::access::Array;
use crate::body::{Body, Val};

impl Body<'_> {
    /// What [`Self::gated_condition`] takes. Only running the program shows whether it is open.
    pub(super) fn gate(&mut self, is_open: bool) -> Val {
        self.hidden(&Val::splat(Type::I8, if is_open { 5 } else { 0 }))
    }

    /// A condition that changes from one iteration to the next, but never holds if the gate is shut.
    pub(super) fn gated_condition(&mut self, kernel: &Kernel, gate: &Val) -> Val {
        let term = self.integer_term(kernel, Type::I8);
        self.passes_gate(&term, gate)
    }

    fn passes_gate(&mut self, byte: &Val, gate: &Val) -> Val {
        let passed = self.binary("and", byte, gate);
        self.compare("icmp ne", &passed, &Val::splat(Type::I8, 0))
    }

    /// Reaches one row by two sums. One of them makes a promise, and is used only if that is kept.
    pub(super) fn loop_with_promised_row(&mut self, most_trips: u32) {
        let mut kernel = self.dense_kernel(most_trips, 2);
        let [x, y] = [(); 2].map(|()| i64::from(self.pick(&[0, 1, 1, 2, 3, 3])));
        let (op, terms, is_kept) = match self.below(6) {
            0 => ("add nuw", [x + 1, -1], false),
            1 => ("add nsw", [i64::MIN + x, i64::MIN + y], false),
            _ => ("or disjoint", [x, y], x & y == 0),
        };
        let [x, y] = terms.map(|term| self.hidden(&Val::splat(Type::I64, term)));
        let array = self.pick(&kernel.arrays[1..]);
        let [promised, plain] = [op, "add"].map(|op| {
            let sum = self.binary(op, &x, &y);
            let start = emit!(self, Type::PTR, "getelementptr {}, {}, {sum}", array.ty, array.start);
            Array { start, ..array.clone() }
        });
        let gate = self.gate(is_kept);
        let counting = self.counting(most_trips);
        self.for_each_index(&mut kernel, &counting, |body, kernel, _| {
            let operand = body.kernel_operand(kernel, 0);
            let extra = body.variable(&operand);
            let condition = body.gated_condition(kernel, &gate);
            body.only_if(&condition, |body| {
                let element = body.element(kernel, &promised);
                let value = body.converted(&element, kernel.ty);
                body.set(&extra, &value);
                if body.one_in(4) {
                    let byte = body.constant(Type::I8);
                    body.set_element(kernel, &promised, &byte);
                }
            });
            let element = body.element(kernel, &plain);
            let value = body.converted(&element, kernel.ty);
            let extra = body.get(&extra, kernel.ty);
            let sum = body.binary(if kernel.ty.is_float() { "fadd" } else { "add" }, &value, &extra);
            body.set_element(kernel, &kernel.arrays[0], &sum);
        });
        self.observe_kernel(&mut kernel);
    }

    /// Its only stores are conditional, and go to variables of the module. One that is never written may be a constant.
    pub(super) fn loop_with_rare_stores(&mut self, most_trips: u32) {
        let mut kernel = self.kernel(|body, ty| body.array(ty, most_trips));
        let ty = self.pick(&[Type::I8, Type::I32, Type::I64]);
        let is_open = !self.one_in(3);
        // Any load from an array might read a hidden place, so such a loop has none.
        let is_hidden = self.one_in(3);
        let kind = if is_hidden && !is_open { "constant" } else { "global" };
        let mut places = Vec::new();
        for _ in 0..self.pick(&[1, 1, 2]) {
            let first = self.constant(ty);
            let place = Val::new(Type::PTR, self.shared.variable(&format!("{kind} {first}")));
            places.push(if is_hidden { self.hidden(&place) } else { place });
        }
        let gate = self.gate(is_open);
        let counting = self.counting(most_trips);
        self.for_each_index(&mut kernel, &counting, |body, kernel, exit| {
            for _ in 0..=body.below(3) {
                let term = if is_hidden { body.converted(&kernel.index(), ty) } else { body.integer_term(kernel, ty) };
                let byte = body.converted(&term, Type::I8);
                let place = body.pick(&places);
                let old = body.get(&place, ty);
                let condition = body.passes_gate(&byte, &gate);
                body.only_if(&condition, |body| {
                    let new = if body.one_in(2) { body.binary("add", &old, &term) } else { term };
                    body.set(&place, &new);
                });
                if body.one_in(5) {
                    let wanted = body.constant(Type::I8);
                    let is_found = body.compare("icmp eq", &byte, &wanted);
                    body.leave_if(&is_found, exit);
                }
            }
        });
        for place in &places {
            let last = self.get(place, ty);
            self.observe(&last);
        }
    }
}
