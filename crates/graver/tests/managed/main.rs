//! Runs random programs of a little virtual machine as compiled code, with a moving collector and deoptimization, and
//! compares them with its interpreter.

#![expect(unsafe_code)]

mod heap;
mod machine;
mod objects;
mod runtime_calls;
mod translate;

use std::cell::RefCell;

use graver::managed::{DEOPTIMIZE, RuntimeCall, Slot, Stack};
use graver::{Compiler, Jit, OptLevel};

use self::heap::Heap;
use self::machine::{Op, Program, REGISTERS, interpret};

/// How often each thing that the test is about has happened.
#[derive(Default, Debug)]
struct Coverage {
    collections: usize,
    exits: usize,
    exceptions: usize,
    invalidations: usize,
    inlined_frames: usize,
    rebuilt_objects: usize,
    implicit_checks: usize,
}

thread_local! {
    static WORLD: RefCell<(Program, Heap, Coverage)> = RefCell::new((Vec::new(), Heap::new(false), Coverage::default()));
}

/// Finishes the top frame in the interpreter. `returned` is the result of the call that it was in, if it was in one.
fn finish_frame(stack: &Stack, mut returned: Option<u64>) {
    let frame = stack.top().unwrap();
    let state = frame.state().unwrap();
    WORLD.with_borrow_mut(|(program, heap, coverage)| {
        *if returned.is_some() { &mut coverage.invalidations } else { &mut coverage.exits } += 1;
        coverage.inlined_frames += state.frames.len() - 1;
        coverage.rebuilt_objects += state.objects.len();
        let objects: Vec<u64> = state.objects.iter().map(|object| heap.allocate(object.arguments[0].bits())).collect();
        let bits = |slot: Slot| if let Slot::Object(number) = slot { objects[number] } else { slot.bits() };
        for (object, described) in objects.iter().zip(&state.objects) {
            described.fields.iter().for_each(|&(offset, slot)| heap::store(object + offset, bits(slot)));
        }
        for frame in state.frames.iter().rev() {
            let mut registers: Vec<u64> = frame.registers.iter().copied().map(bits).collect();
            let method = frame.method as usize;
            let position = frame.position as usize;
            if let (Op::Call(to, _), Some(result)) = (program[method][position], returned) {
                registers[to] = result & 0xffff_ffff;
            }
            let position = position + usize::from(returned.is_some());
            returned = Some(interpret(program, heap, method, position, &mut registers));
        }
    });
    // SAFETY: Every method returns an integer.
    unsafe { stack.set_result(returned.unwrap()) };
    assert!(frame.return_to_caller());
}

fn runtime(compiler: Compiler) -> (Jit, Vec<RuntimeCall>) {
    let jit = Jit::new(compiler).catch_null_faults().unwrap();

    let on_return = jit.runtime_call(|stack| finish_frame(stack, Some(stack.returned(false)))).unwrap();
    let calls = [
        (DEOPTIMIZE, jit.runtime_call(|stack| finish_frame(stack, None))),
        ("collect", jit.runtime_call(|stack| WORLD.with_borrow_mut(|world| world.1.collect(stack)))),
        (
            "collect_and_throw",
            jit.runtime_call(|stack| {
                WORLD.with_borrow_mut(|(_, heap, coverage)| {
                    heap.collect(stack);
                    coverage.exceptions += 1;
                });
                assert!(stack.top().unwrap().unwind_to_handler());
            }),
        ),
        (
            "allocate_slowly",
            jit.runtime_call(|stack| {
                WORLD.with_borrow_mut(|(_, heap, _)| {
                    heap.collect(stack);
                    // SAFETY: The object is new, and nothing collects afterwards.
                    unsafe { stack.set_result(heap.allocate(stack.arguments().integer())) };
                });
            }),
        ),
        (
            "invalidate",
            jit.runtime_call(move |stack| {
                for frame in stack.frames().filter(|frame| frame.state().is_some()) {
                    assert!(frame.invalidate(&on_return));
                }
                WORLD.with_borrow_mut(|world| world.1.collect(stack));
            }),
        ),
    ];
    let calls = calls.map(|(name, call)| call.inspect(|call| jit.define(name, call.address())).unwrap());
    (jit, calls.into())
}

fn run_programs(level: OptLevel, is_stressed: bool, fails_guards: bool) -> Coverage {
    let (jit, _calls) = runtime(Compiler::new().opt_level(level).verify_each(true));
    let first = 1000 * (level as u64 + 3 * u64::from(is_stressed) + 6 * u64::from(fails_guards));
    for seed in first..first + 24 * xtask::effort() {
        let program = machine::generate(seed);
        let expected = interpret(&program, &mut Heap::new(false), 0, 0, &mut [0; REGISTERS]);
        let mut module = translate::translate(&program, "main");
        module.fail_guards(fails_guards);
        let code = jit.add(module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let heap = WORLD.with_borrow_mut(|world| {
            world.0 = program;
            world.1 = Heap::new(is_stressed);
            &raw mut world.1
        });
        // SAFETY: The type is the function's, and the heap, the code and the runtime outlive the call.
        let result = unsafe { code.function::<extern "C" fn(*mut Heap) -> u32>("main").unwrap()(heap) };
        WORLD.with_borrow_mut(|(program, heap, coverage)| {
            assert_eq!(u64::from(result), expected, "seed {seed}: {program:?}");
            coverage.collections += heap.collections;
            coverage.implicit_checks += code.managed_counts().implicit_null_checks;
        });
    }
    WORLD.with_borrow_mut(|world| std::mem::take(&mut world.2))
}

#[test]
fn optimized() {
    let seen = run_programs(OptLevel::O2, false, false);
    assert!(seen.collections > 0 && seen.exits > 0 && seen.exceptions > 0 && seen.implicit_checks > 0, "{seen:?}");
}

#[test]
fn optimized_and_moving_at_every_safepoint() {
    let seen = run_programs(OptLevel::O2, true, false);
    assert!(seen.collections > 100 && seen.invalidations > 0 && seen.inlined_frames > 0, "{seen:?}");
}

#[test]
fn optimized_and_failing_every_guard() {
    let seen = run_programs(OptLevel::O2, true, true);
    assert!(seen.exits > 20 && seen.rebuilt_objects > 0, "{seen:?}");
}

#[test]
fn unoptimized_and_moving_at_every_safepoint() {
    let seen = run_programs(OptLevel::O0, true, false);
    assert!(seen.collections > 100 && seen.exits > 0, "{seen:?}");
}
