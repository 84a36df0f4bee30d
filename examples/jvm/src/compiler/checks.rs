//! Frame states, guards, and the checks that the language demands.
//!
//! A check that has never failed is a guard: if it does fail, the interpreter throws. After that it is a branch to code
//! that throws by itself.

use std::mem::offset_of;

use graver::managed::FrameState;
use graver::{Access, IntCmp, Type, Value};

use super::flow::{Ended, MethodScope, TrackedValue, Translated, Translator};
use super::operations::{USUAL, thread_field};
use super::runtime::Reason;
use crate::class::{Class, Hub};
use crate::kind::Kind;
use crate::vm::Thread;

impl MethodScope {
    fn state(&self, is_live: impl Fn(usize) -> bool) -> FrameState {
        let value = |(register, operand): (usize, &Option<TrackedValue>)| {
            if is_live(register) { operand.map(|operand| operand.value) } else { None }
        };
        FrameState::new(self.method.address(), self.position as u64, self.registers.iter().enumerate().map(value))
    }
}

impl Translator<'_> {
    /// The state of all scopes. `is_live` chooses the registers of the innermost; the others are making calls.
    fn state(&self, is_live: impl Fn(&MethodScope, usize) -> bool) -> FrameState {
        let (own, callers) = self.scopes.split_last().expect("a method is being translated");
        let mut state = own.state(|register| is_live(own, register));
        for caller in callers.iter().rev() {
            state = state.within(&caller.state(|register| caller.body.outlives(caller.position, register)));
        }
        state
    }

    /// For starting the present instruction anew.
    pub fn state_before(&self) -> FrameState {
        self.state(|scope, register| scope.instruction().live[register] != Kind::Void)
    }

    /// For going on once the present instruction's call has ended.
    pub fn state_during(&self) -> FrameState {
        self.state(|scope, register| scope.body.outlives(scope.position, register))
    }

    pub fn guard(&mut self, condition: Value, reason: Reason) {
        let reason = self.int(reason as i32);
        let state = self.state_before();
        self.b.guard(condition, &[reason], &state);
        self.summary.exits += 1;
    }

    pub fn deoptimize<T>(&mut self, reason: Reason) -> Translated<T> {
        let state = match reason {
            Reason::Thrown => self.state(|it, register| {
                register == it.body.exception_register || it.body.outlives(it.position, register)
            }),
            _ => self.state_before(),
        };
        let reason = self.int(reason as i32);
        self.b.deoptimize(&[reason], &state);
        self.summary.exits += 1;
        Err(Ended)
    }

    /// What the interpreter has resolved. If it hasn't, it will now.
    pub fn resolved<T>(&mut self, meaning: Option<T>) -> Translated<T> {
        match meaning {
            Some(meaning) => Ok(meaning),
            None => self.deoptimize(Reason::WrongGuess),
        }
    }

    /// With `--stress-deopt`, a third of the instructions burn fuel, and deoptimize when it runs out.
    pub fn stress(&mut self) {
        if self.vm.options.stress_deopt && self.summary.size.is_multiple_of(3) {
            let (address, access) = thread_field(&mut self.b, offset_of!(Thread, fuel));
            let fuel = self.b.load_with(Type::I64, address, access);
            let one = self.b.int(Type::I64, 1);
            let has_fuel = self.b.icmp(IntCmp::Uge, fuel, one);
            let rest = self.b.sub(fuel, one);
            self.guard(has_fuel, Reason::Pause);
            self.b.store_with(address, rest, access);
        }
    }

    /// Unless `condition` holds, throws by the supporting method of this name.
    pub fn check(&mut self, condition: Value, thrower: &str, args: &[TrackedValue]) {
        if !self.scope().instruction().profile.has_failed.get() {
            return self.guard(condition, Reason::WrongGuess);
        }
        let has_failed = self.not(condition);
        self.fork(has_failed, [1, USUAL.into()], |t| {
            t.call_method(t.vm.support(thrower), args)?;
            t.b.unreachable();
            Err(Ended)
        });
    }

    pub fn check_null(&mut self, object: TrackedValue) -> TrackedValue {
        if object.is_non_null || !self.scope().instruction().profile.has_failed.get() {
            return self.guard_non_null(object);
        }
        let is_object = self.compare_with_zero(IntCmp::Ne, object.value);
        self.check(is_object, "nullPointer", &[]);
        self.learn(TrackedValue { is_non_null: true, ..object })
    }

    pub fn guard_non_null(&mut self, object: TrackedValue) -> TrackedValue {
        if !object.is_non_null {
            let reason = self.int(Reason::WrongGuess as i32);
            let state = self.state_before();
            self.b.guard_non_null(object.value, &[reason], &state);
            self.summary.exits += 1;
        }
        self.learn(TrackedValue { is_non_null: true, ..object })
    }

    /// `object` isn't null.
    pub fn guard_class(&mut self, object: TrackedValue, class: &'static Class) -> TrackedValue {
        let is_expected = self.has_class(object, class);
        self.guard(is_expected, Reason::WrongGuess);
        self.learn(TrackedValue { class: Some(class), ..object })
    }

    /// Guards that an object has the only class that the instruction has met, if there is one.
    pub fn guess_class(&mut self, object: TrackedValue) -> TrackedValue {
        match self.scope().instruction().profile.classes()[..] {
            [(class, _)] if object.class.is_none() => self.guard_class(object, class),
            _ => object,
        }
    }

    /// Tells every register that holds the value what is now known of it.
    pub fn learn(&mut self, known: TrackedValue) -> TrackedValue {
        let holders = self.scope().registers.iter_mut().flatten().filter(|operand| operand.value == known.value);
        for operand in holders {
            *operand = known;
        }
        known
    }

    /// `object` isn't null; likewise in the next three.
    pub fn hub_of(&mut self, object: TrackedValue) -> Value {
        match object.class {
            Some(class) => self.address(class.address()),
            None => self.b.call(self.operations.hub_of, &[object.value])[0],
        }
    }

    pub fn has_class(&mut self, object: TrackedValue, class: &Class) -> Value {
        let own = self.hub_of(object);
        let expected = self.address(class.address());
        self.b.icmp(IntCmp::Eq, own, expected)
    }

    pub fn is_instance(&mut self, object: TrackedValue, class: &Class) -> Value {
        match object.class {
            Some(own) => self.b.int(Type::BOOL, own.is_subtype_of(class).into()),
            None if class.is_final() => self.has_class(object, class),
            None => {
                let number = self.b.int(Type::I64, class.number as i64);
                self.is_instance_of_number(object, number)
            }
        }
    }

    pub fn is_instance_of_number(&mut self, object: TrackedValue, number: Value) -> Value {
        let hub = self.hub_of(object);
        let table = self.b.offset(hub, offset_of!(Hub, is_subtype) as i64);
        let address = self.b.index(table, number, 1);
        let flag = self.b.load_with(Type::I8, address, Access::new().invariant());
        self.compare_with_zero(IntCmp::Ne, flag)
    }
}
