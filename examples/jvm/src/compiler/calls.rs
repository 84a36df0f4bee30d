//! Calls: finding their targets, inlining, and the methods that become instructions.

use std::mem::offset_of;

use graver::{Access, Callee, IntCmp, Signature, Type, Value};

use super::Assumption;
use super::flow::{TrackedValue, Translated, Translator};
use super::operations::{USUAL, signature, thread_field, type_of};
use super::runtime::Reason;
use crate::class::{Class, ClassState, Hub, Method, MethodSource};
use crate::code::ResolvedCallee;
use crate::kind::Kind;
use crate::natives::{JavaIntrinsic, Native};
use crate::vm::Thread;

/// Sizes count the instructions that have run, but for the trivial ones. A tiny method is always inlined.
const TINY: usize = 8;
const MAX_INLINED: usize = 120;
/// Nor is a method inlined that has grown larger than this by its own inlining.
const MAX_GROWN: usize = 250;
const MAX_TOTAL: usize = 800;
const MAX_DEPTH: usize = 12;
/// A call is cold if its method has been entered this many times as often.
const COLD: u64 = 50;

type Called = Translated<Option<TrackedValue>>;

impl Translator<'_> {
    pub fn call(&mut self, target: ResolvedCallee, args: &[TrackedValue]) -> Called {
        let mut args = args.to_vec();
        match target {
            ResolvedCallee::Direct(method) if method.is_static() => self.require_initialized(method.class)?,
            _ => args[0] = self.check_null(args[0]),
        }
        match target {
            ResolvedCallee::Direct(method) => self.call_method(method, &args),
            ResolvedCallee::Virtual { declared, selector } => self.call_virtual(declared, selector, &args),
        }
    }

    pub fn require_initialized(&mut self, class: &Class) -> Translated {
        if class.state.get() >= ClassState::Initializing { Ok(()) } else { self.deoptimize(Reason::WrongGuess) }
    }

    fn call_virtual(&mut self, declared: &'static Class, selector: usize, args: &[TrackedValue]) -> Called {
        let call_on = |t: &mut Self, class| {
            let receiver = t.learn(TrackedValue { class: Some(class), ..args[0] });
            t.call_method(t.vm.select(class, selector), &[&[receiver], &args[1..]].concat())
        };
        // A profile that was taken for other callers can put a class here that never gets here.
        if let Some(class) = args[0].class.filter(|class| class.is_subtype_of(declared)) {
            return call_on(self, class);
        }
        if let Some(target) = self.vm.only_target(declared, selector) {
            self.summary.assumptions.push(Assumption { declared, selector, target });
            return self.call_method(target, args);
        }
        let seen = self.scope().instruction().profile.classes();
        let Some((&(rarest, _), others)) = seen.split_last() else { return self.dispatch(selector, args) };
        let mut paths = Vec::new();
        for (index, &(class, count)) in others.iter().enumerate() {
            let fits = self.has_class(args[0], class);
            let rest = seen[index + 1..].iter().map(|&(_, count)| count).sum();
            paths.extend(self.fork(fits, [count, rest], |t| call_on(t, class)));
        }
        let registers = self.scope().registers.clone();
        self.guard_class(args[0], rarest);
        let last = call_on(self, rarest);
        if !others.is_empty() {
            self.scope().registers = registers;
        }
        self.rejoin(paths, last)
    }

    /// Looks the method up in the receiver's hub.
    fn dispatch(&mut self, selector: usize, args: &[TrackedValue]) -> Called {
        let hub = self.hub_of(args[0]);
        let access = Access::new().class(self.b.alias_class("dispatch"));
        let address = self.b.offset(hub, (offset_of!(Hub, methods) + 8 * selector) as i64);
        let cached = self.b.load_with(Type::PTR, address, access);
        let is_missing = self.compare_with_zero(IntCmp::Eq, cached);
        let found = self.fork(is_missing, [1, USUAL.into()], |t| {
            let selector = t.b.int(Type::I64, selector as i64);
            Ok(Some(t.b.call(t.operations.select, &[hub, selector])[0].into()))
        });
        let method = self.rejoin(found, Ok(Some(cached.into())))?.expect("both paths have one").value;
        let instruction = self.scope().instruction();
        let params: Vec<Kind> = instruction.inputs.iter().map(|&(_, kind)| kind).collect();
        let result = instruction.output.map_or(Kind::Void, |(_, kind)| kind);
        self.call_entry(method, &signature(&params, result), args)
    }

    pub fn call_method(&mut self, method: &'static Method, args: &[TrackedValue]) -> Called {
        match method.source {
            MethodSource::Native(Native::Intrinsic(intrinsic, _)) => Ok(Some(self.intrinsic(intrinsic, method, args))),
            MethodSource::Native(Native::Mathematical(function)) => {
                let function = self.address(function as usize as u64);
                let signature = Signature::new(&[Type::F64; 2], &[Type::F64]);
                Ok(Some(self.b.call((function, &signature), &[args[0].value, args[args.len() - 1].value])[0].into()))
            }
            _ if self.should_inline(method) => self.inline(method, args),
            _ => {
                let address = self.address(method.address());
                match self.own {
                    Some(own) if self.scopes[0].method == method => self.emit_call(own.into(), address, args),
                    _ => self.call_entry(address, &signature(&method.params, method.result), args),
                }
            }
        }
    }

    fn should_inline(&mut self, method: &Method) -> bool {
        if self.scopes.len() >= MAX_DEPTH {
            return false;
        }
        let Some(body) = method.body.get() else { return false };
        let size = body.instructions.iter().filter(|it| !it.op.is_trivial() && it.profile.runs.get() > 0).count();
        let entries = self.scope().body.instructions[0].profile.runs.get();
        let is_warm = self.scope().instruction().profile.runs.get() * COLD > entries;
        let is_small = size <= MAX_INLINED && method.tier.size.get() <= MAX_GROWN;
        self.scopes.iter().filter(|scope| scope.method == method).count() < 2
            && self.summary.size < 2 * MAX_TOTAL
            && (size <= TINY || is_warm && is_small && self.summary.size + size <= MAX_TOTAL)
    }

    fn inline(&mut self, method: &'static Method, args: &[TrackedValue]) -> Called {
        self.summary.inlined_calls += 1;
        let scope = self.method(method, 0, args.iter().copied().map(Some).collect());
        if let Ok(exception) = self.join(scope.throws) {
            self.throw_aside(exception[0].expect("it is thrown"));
        }
        Ok(self.join(scope.returns)?[0])
    }

    /// Throws on a path that leaves the present one.
    fn throw_aside(&mut self, exception: TrackedValue) {
        let registers = self.scope().registers.clone();
        _ = self.throw::<()>(exception);
        self.scope().registers = registers;
    }

    /// A `Method` starts with its entry.
    fn call_entry(&mut self, method: Value, signature: &Signature, args: &[TrackedValue]) -> Called {
        let access = Access::new().class(self.b.alias_class("dispatch"));
        let entry = self.b.load_with(Type::PTR, method, access);
        self.emit_call((entry, signature).into(), method, args)
    }

    fn emit_call(&mut self, callee: Callee, method: Value, args: &[TrackedValue]) -> Called {
        self.has_calls = true;
        let args: Vec<Value> = [method].into_iter().chain(args.iter().map(|arg| arg.value)).collect();
        let state = self.state_during();
        if self.scopes.iter().all(|scope| scope.body.handlers_at(scope.position).next().is_none()) {
            return Ok(self.b.call(callee.with_state(&state), &args).pop().map(TrackedValue::from));
        }
        let pad = self.b.block();
        let result = self.b.invoke(callee.with_state(&state), &args, pad).pop();
        let next = self.b.current_block();
        self.b.switch_to(pad);
        self.b.landing_pad(self.operations.personality, &[None]);
        let (address, access) = thread_field(&mut self.b, offset_of!(Thread, exception));
        let exception = self.b.load_with(Type::REF, address, access);
        let null = self.b.int(Type::REF, 0);
        self.b.store_with(address, null, access);
        self.throw_aside(TrackedValue { is_non_null: true, ..exception.into() });
        self.b.switch_to(next);
        Ok(result.map(TrackedValue::from))
    }

    fn intrinsic(&mut self, intrinsic: JavaIntrinsic, method: &Method, args: &[TrackedValue]) -> TrackedValue {
        let x = args[0].value;
        let count = match intrinsic {
            JavaIntrinsic::GetClass => {
                let hub = self.hub_of(args[0]);
                let address = self.b.offset(hub, offset_of!(Hub, mirror) as i64);
                let mirror = self.b.load_with(Type::REF, address, Access::new().invariant());
                return TrackedValue { is_non_null: true, ..mirror.into() };
            }
            JavaIntrinsic::Copy => {
                let args: Vec<Value> = args.iter().map(|arg| arg.value).collect();
                return self.b.call(self.operations.copy_elements, &args)[0].into();
            }
            JavaIntrinsic::Bitcast => return self.b.bitcast(x, type_of(method.result)).into(),
            JavaIntrinsic::Sqrt => return self.b.sqrt(x).into(),
            JavaIntrinsic::Floor => return self.b.floor(x).into(),
            JavaIntrinsic::Ceil => return self.b.ceil(x).into(),
            JavaIntrinsic::Rint => return self.b.round_even(x).into(),
            JavaIntrinsic::BitCount => self.b.ctpop(x),
            JavaIntrinsic::LeadingZeros => self.b.ctlz(x),
            JavaIntrinsic::TrailingZeros => self.b.cttz(x),
        };
        self.b.trunc(count, Type::I32).into()
    }
}
