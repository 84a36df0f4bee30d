//! The statements of a loop over arrays.

use graver_ir::Type;
use rand::seq::SliceRandom;

use super::Kernel;
use super::access::{Array, Indexing, MAX_DISTANCE};
use crate::body::{Body, Val};

impl Body<'_> {
    pub(super) fn kernel_statement(&mut self, kernel: &Kernel, exit: &str) {
        let target = kernel.target(self);
        if let Indexing::Stride(stride @ 2..=8) = target.indexing
            && !self.one_in(4)
        {
            return self.store_group(kernel, &target, stride as u32);
        }
        match self.below(20) {
            0..=7 if !kernel.carried.is_empty() => self.carry(kernel),
            8 => self.fill_or_copy(kernel),
            9..=11 => self.branches(kernel, 2),
            12 => {
                let element = self.extended_element(kernel);
                let wanted = self.kernel_operand(kernel, 0);
                let test = if kernel.ty.is_float() { "fcmp oeq" } else { "icmp eq" };
                let is_found = self.compare(test, &element, &wanted);
                self.leave_if(&is_found, exit);
            }
            13 | 14 => self.recurrence(kernel, &target),
            15..=18 if kernel.ty.is_int() => self.update_in_place(kernel, &target),
            _ => self.assignment(kernel),
        }
    }

    pub(super) fn assignment(&mut self, kernel: &Kernel) {
        let depth = self.pick(&[1, 1, 2, 3]);
        let value = self.kernel_value(kernel, depth);
        let target = kernel.target(self);
        self.set_element(kernel, &target, &value);
    }

    pub(super) fn leave_if(&mut self, condition: &Val, exit: &str) {
        let onward = self.fresh("onward");
        self.branch_on(condition, exit, &onward);
        self.start_block(&onward);
    }

    /// `if`, with or without `else`, at most `nesting` deep.
    fn branches(&mut self, kernel: &Kernel, nesting: u32) {
        let condition = if self.one_in(6) {
            let invariant = self.pick(&kernel.invariants);
            let other = self.constant(invariant.leaf());
            self.any_comparison(&invariant, &other)
        } else {
            self.kernel_condition(kernel, 0)
        };
        let [yes, no, other, join] = ["yes", "no", "other", "join"].map(|name| self.fresh(name));
        let mut arms = vec![(&yes, false), (&no, self.one_in(2))];
        if kernel.ty.is_int() && self.one_in(6) {
            let element = self.extended_element(kernel);
            let key = self.binary("and", &element, &Val::splat(kernel.ty, 3));
            let cases = format!("{0} 0, label %{yes} {0} 1, label %{other} {0} 3, label %{other}", kernel.ty);
            self.effect(format_args!("switch {key}, label %{no} [ {cases} ]"));
            arms.push((&other, false));
        } else {
            self.branch_on(&condition, &yes, &no);
        }
        for (arm, is_empty) in arms {
            self.aside(arm, |body| {
                match body.below(6) {
                    _ if is_empty => {}
                    0 if nesting > 1 => body.branches(kernel, nesting - 1),
                    1 if kernel.ty.is_int() => body.guarded_division(kernel),
                    _ => body.assignment(kernel),
                }
                body.effect(format_args!("br label %{join}"));
            });
        }
        self.start_block(&join);
    }

    /// It traps in a lane that is off.
    fn guarded_division(&mut self, kernel: &Kernel) {
        let divisor = self.extended_element(kernel);
        let is_safe = self.compare("icmp sgt", &divisor, &Val::splat(kernel.ty, 0));
        self.only_if(&is_safe, |body| {
            let dividend = body.kernel_operand(kernel, 0);
            let op = body.pick(&["sdiv", "urem"]);
            let result = body.binary(op, &dividend, &divisor);
            body.set_element(kernel, &kernel.arrays[0], &result);
        });
    }

    /// Stores the members of an interleaved group, in any order, and at times not all of them.
    fn store_group(&mut self, kernel: &Kernel, array: &Array, stride: u32) {
        let mut members: Vec<u32> = (0..stride).collect();
        if self.one_in(2) {
            members.shuffle(self.random);
        }
        if self.one_in(4) {
            members.pop();
        }
        for member in members {
            let depth = self.below(2);
            let value = self.kernel_value(kernel, depth);
            self.set_element_past(kernel, array, member, &value);
        }
    }

    /// `a[i + d] = a[i + e] op x`: a dependence at a short distance, in either direction.
    fn recurrence(&mut self, kernel: &Kernel, array: &Array) {
        let [read, written] = [[0, 0, 0, 0, 1, 4], [1, 1, 2, 4, 8, MAX_DISTANCE]].map(|choices| self.pick(&choices));
        let element = self.element_past(kernel, array, read);
        let old = self.converted(&element, kernel.ty);
        let operand = self.kernel_operand(kernel, 0);
        let new = self.binary(if kernel.ty.is_float() { "fadd" } else { "add" }, &old, &operand);
        self.set_element_past(kernel, array, written, &new);
    }

    pub(super) fn fill_or_copy(&mut self, kernel: &Kernel) {
        let value = match self.below(4) {
            0 => self.pick(&kernel.invariants),
            1 => Val::splat(Type::I8, self.pick(&[0, 0, -1, 7])),
            // A copy onto itself, or between two types, would be no idiom.
            _ => match kernel.arrays[1..].iter().find(|source| source.ty == kernel.arrays[0].ty) {
                Some(source) => self.element(kernel, source),
                None => Val::splat(Type::I8, 0),
            },
        };
        self.set_element(kernel, &kernel.arrays[0], &value);
    }

    /// `a[i] = a[i] op x`, which passes try to do in the elements' own width.
    fn update_in_place(&mut self, kernel: &Kernel, array: &Array) {
        let element = self.element(kernel, array);
        let old = self.cast(array.extension, &element, kernel.ty);
        let invariant = self.pick(&kernel.invariants);
        let operand = self.converted(&invariant, kernel.ty);
        let new = match self.below(4) {
            0 | 1 => self.extremum(&old, &operand),
            _ => {
                let op = self.pick(&["add", "sub", "mul", "and", "or", "xor"]);
                let changed = self.binary(op, &old, &operand);
                let condition = self.kernel_condition(kernel, 0);
                self.either(&condition, &changed, &old)
            }
        };
        self.set_element(kernel, array, &new);
    }

    /// A reduction, or a value that is delayed by one iteration.
    fn carry(&mut self, kernel: &Kernel) {
        let variable = self.pick(&kernel.carried);
        let depth = self.below(3);
        let value = self.kernel_value(kernel, depth);
        let old = self.get(&variable, kernel.ty);
        let new = match self.below(6) {
            0 => {
                self.set_element(kernel, &kernel.arrays[0], &old);
                value
            }
            _ if kernel.ty.is_float() => self.binary("fadd", &old, &value),
            1 | 2 => self.extremum(&old, &value),
            _ => {
                let op = self.pick(&["add", "add", "add", "sub", "xor", "or", "and"]);
                self.binary(op, &old, &value)
            }
        };
        self.set(&variable, &new);
    }
}
