//! What compiled code calls: to allocate, to reach the interpreter, to throw and to deoptimize.

use std::cell::Cell;

use graver::managed::{self, DEOPTIMIZE, RuntimeCall, Slot, Stack, State};
use graver::{Error, Jit};
use smallvec::SmallVec;

use super::OptimizingTier;
use crate::class::Method;
use crate::interpreter::InterpreterFrame;
use crate::kind::Kind;
use crate::object;
use crate::vm::{self, Outcome, Thrown, Vm};

pub const ALLOCATE: &str = "allocate";
pub const COPY_ELEMENTS: &str = "copy_elements";
pub const SELECT: &str = "select";
pub const THROW: &str = "throw";
/// Landing pads must name one, but only the system's unwinder would call it, and that never runs.
pub const PERSONALITY: &str = "personality";

/// How many of the newest frames `--stress-deopt` invalidates at a time.
const STRESSED_FRAMES: usize = 16;

/// Why compiled code leaves. Unless this says otherwise, the interpreter starts the state's last instruction anew, and
/// notes in the profile whatever was unexpected.
#[derive(Clone, Copy)]
pub enum Reason {
    WrongGuess,
    /// A guard that stood for the checks of a whole loop has failed.
    Loop,
    /// The instruction has thrown what is in the exception register, at a handler that no exception has tried before.
    Thrown,
    /// Nothing is wrong with the code: the stack is full, or this is a stress test.
    Pause,
}

pub struct RuntimeCalls {
    interpreter_entry: RuntimeCall,
    on_return: RuntimeCall,
    _named: Vec<RuntimeCall>,
    /// That of the innermost call from compiled code, or null.
    stack: Cell<*const ()>,
}

impl RuntimeCalls {
    pub fn new(jit: &Jit) -> Result<RuntimeCalls, Error> {
        let call = |body: fn(&Vm, &Stack)| {
            jit.runtime_call(move |stack| {
                let vm = vm::current();
                let outer = vm.compiler.runtime.stack.replace(std::ptr::from_ref(stack).cast());
                body(vm, stack);
                vm.compiler.runtime.stack.set(outer);
            })
        };
        let named = [(ALLOCATE, call(allocate)?), (THROW, call(throw)?), (DEOPTIMIZE, call(deoptimize)?)];
        for (name, call) in &named {
            jit.define(name, call.address());
        }
        jit.define(SELECT, select as *const u8);
        jit.define(COPY_ELEMENTS, crate::natives::copy_elements as *const u8);
        jit.define(PERSONALITY, std::process::abort as *const u8);
        Ok(RuntimeCalls {
            interpreter_entry: call(call_interpreter)?,
            on_return: call(return_to_invalid_frame)?,
            _named: named.map(|(_, call)| call).into(),
            stack: Cell::new(std::ptr::null()),
        })
    }
}

impl OptimizingTier {
    /// The entry of every method that isn't compiled.
    pub fn interpreter_entry(&self) -> *const u8 {
        self.runtime.interpreter_entry.address()
    }

    #[expect(unsafe_code)]
    fn with_stack(&self, action: impl FnOnce(&Stack)) {
        // SAFETY: The pointer is set only while its call lasts, and we are within that call.
        let stack = unsafe { self.runtime.stack.get().cast::<Stack>().as_ref() };
        if let Some(stack) = stack {
            action(stack);
        }
    }

    #[expect(unsafe_code)]
    pub fn update_roots(&self, forward: &dyn Fn(u64) -> u64) {
        // SAFETY: Only the collector calls this, and `forward` gives where it has put each object.
        self.with_stack(|stack| unsafe { stack.update_roots(|_, object| forward(object)) });
    }

    /// A frame without a state is an adapter, or is throwing, and so runs no more Java code.
    pub(super) fn invalidate_frames(&self, limit: usize, is_wrong: impl Fn(*const u8) -> bool) {
        self.with_stack(|stack| {
            for frame in stack.frames().take(limit).filter(|it| !it.is_invalidated() && is_wrong(it.function())) {
                if frame.state().is_some() {
                    assert!(frame.invalidate(&self.runtime.on_return));
                }
            }
        });
    }
}

/// Sets the result of a call from compiled code. Nothing may collect afterwards.
#[expect(unsafe_code)]
fn give(stack: &Stack, result: u64) {
    // SAFETY: Each result comes straight from the heap or the interpreter, and has the type that the code expects.
    unsafe { stack.set_result(result) }
}

fn allocate(vm: &Vm, stack: &Stack) {
    let mut args = stack.arguments();
    let class = object::class_at(args.integer());
    let length = args.integer() as u32;
    give(stack, vm.new_object(class, length));
}

extern "C" fn select(hub: u64, selector: usize) -> u64 {
    vm::current().select(object::class_at(hub), selector).address()
}

fn call_interpreter(vm: &Vm, stack: &Stack) {
    let mut args = stack.arguments();
    let method = Method::at(args.integer());
    let next = |kind: &Kind| if kind.is_float() { args.float() } else { args.integer() };
    match vm.call(method, &method.params.iter().map(next).collect::<SmallVec<[u64; 6]>>()) {
        Ok(result) => give(stack, result),
        Err(exception) => unwind(vm, stack, stack.top(), exception),
    }
}

fn throw(vm: &Vm, stack: &Stack) {
    let caller = stack.top().and_then(|thrower| thrower.caller());
    let exception = Thrown(stack.arguments().integer());
    unwind(vm, stack, caller, exception);
}

/// Takes an exception to the nearest landing pad, starting with the call that `frame` is making.
fn unwind(vm: &Vm, stack: &Stack, mut frame: Option<managed::Frame>, mut exception: Thrown) {
    loop {
        let here = frame.expect("an adapter catches everything");
        if here.has_handler() && !here.is_invalidated() {
            vm.thread.exception.set(exception.0);
            assert!(here.unwind_to_handler());
            return;
        }
        if here.has_handler() {
            vm.compiler.statistics.borrow_mut().invalidated_frames += 1;
            match finish(vm, &here, |_| Err(exception)) {
                Ok(result) => return leave(vm, stack, &here, Ok(result)),
                Err(next) => exception = next,
            }
        }
        frame = here.caller();
    }
}

fn deoptimize(vm: &Vm, stack: &Stack) {
    let top = stack.top().expect("an exit has a stack map");
    let reason = stack.arguments().integer() as u32;
    if reason != Reason::Pause as u32 {
        vm.discard(vm.compiler.compiled.borrow()[&top.function()]);
    } else if vm.options.stress_deopt {
        let random = (vm.compiler.statistics.borrow().deoptimizations as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // The top three bits choose a bound from 4 to 512.
        let most_fuel = 4 << (random >> 61);
        vm.thread.fuel.set((random >> 32) % most_fuel);
        if (random >> 40).is_multiple_of(4) {
            vm.compiler.invalidate_frames(STRESSED_FRAMES, |_| true);
        }
    }
    let outcome = finish(vm, &top, |frame| {
        if reason == Reason::Loop as u32 {
            frame.instruction().profile.has_failed_early.set(true);
        }
        let exception = frame.registers[frame.body.exception_register].get();
        if reason == Reason::Thrown as u32 { Err(Thrown(exception)) } else { Ok(()) }
    });
    leave(vm, stack, &top, outcome);
}

fn return_to_invalid_frame(vm: &Vm, stack: &Stack) {
    let top = stack.top().expect("only a frame with a stack map is invalidated");
    vm.compiler.statistics.borrow_mut().invalidated_frames += 1;
    let outcome = finish(vm, &top, |frame| {
        frame.complete(stack.returned(frame.instruction().output.is_some_and(|(_, kind)| kind.is_float())));
        Ok(())
    });
    leave(vm, stack, &top, outcome);
}

fn leave(vm: &Vm, stack: &Stack, frame: &managed::Frame, outcome: Outcome) {
    match outcome {
        Ok(result) => {
            give(stack, result);
            assert!(frame.return_to_caller());
        }
        Err(exception) => unwind(vm, stack, frame.caller(), exception),
    }
}

/// Does the rest of a compiled frame's work in the interpreter. `prepare` gets the innermost of the rebuilt frames
/// before anything can collect, and says how that starts.
///
/// The code of a loop has replaced a frame that is still on top of the interpreter's. That one is only brought up to
/// date, and goes on when the compiled frame has gone, so that entering and leaving a loop takes no stack.
fn finish(vm: &Vm, compiled: &managed::Frame, prepare: impl FnOnce(InterpreterFrame) -> Outcome<()>) -> Outcome {
    let state = compiled.state().expect("every call of Java code has a state");
    let is_for_loop = vm.compiler.compiled.borrow()[&compiled.function()].is_for_loop;
    record(vm, &state);
    let objects = rebuild_objects(vm, &state);
    let mut frames = Vec::with_capacity(state.frames.len());
    for (depth, frame) in state.frames.iter().enumerate() {
        let rebuilt =
            if is_for_loop && depth == 0 { vm.frames.top() } else { vm.frames.push(Method::at(frame.method)) };
        rebuilt.position.set(frame.position);
        for (register, &slot) in rebuilt.registers.iter().zip(&frame.registers) {
            register.set(bits(slot, &objects));
        }
        frames.push(rebuilt);
    }
    let run_top = |status| {
        let outcome = vm.interpret(vm.frames.top(), status);
        vm.frames.pop();
        outcome
    };
    let mut status = prepare(vm.frames.top());
    for caller in frames.iter().rev().skip(1) {
        status = match run_top(status) {
            Ok(result) => {
                caller.complete(result);
                Ok(())
            }
            Err(exception) => Err(exception),
        };
    }
    if is_for_loop { status.map(|()| 0) } else { run_top(status) }
}

/// Allocates the objects that graver has replaced by their fields.
fn rebuild_objects(vm: &Vm, state: &State) -> Vec<u64> {
    let allocate = |args: &[Slot]| {
        vm.heap.allocate(object::class_at(args[0].bits()), args.get(1).map_or(0, |length| length.bits() as u32))
    };
    let objects: Vec<u64> = state.objects.iter().map(|object| allocate(&object.arguments)).collect();
    for (&object, description) in objects.iter().zip(&state.objects) {
        for &(offset, slot) in &description.fields {
            let kind = match slot {
                Slot::Dead => continue,
                Slot::Int { bits: 8, .. } => Kind::Byte,
                Slot::Int { bits: 16, .. } => Kind::Short,
                Slot::Int { bits: 32, .. } | Slot::F32(_) => Kind::Int,
                _ => Kind::Long,
            };
            object::store(object + offset, kind, bits(slot, &objects));
        }
    }
    objects
}

fn bits(slot: Slot, objects: &[u64]) -> u64 {
    if let Slot::Object(number) = slot { objects[number] } else { slot.bits() }
}

fn record(vm: &Vm, state: &State) {
    let mut statistics = vm.compiler.statistics.borrow_mut();
    statistics.deoptimizations += 1;
    statistics.inlined_frames += state.frames.len() - 1;
    statistics.rebuilt_objects += state.objects.len();
    if vm.options.trace {
        let places: Vec<_> =
            state.frames.iter().map(|it| format!("{} at {}", Method::at(it.method), it.position)).collect();
        eprintln!("deoptimizing {}", places.join(" > "));
    }
}
