//! The optimizing tier: when to compile, how to enter the code, and when to stop using it.
//!
//! - [`operations`] tells graver of the object model.
//! - [`flow`], [`instructions`], [`checks`] and [`calls`] translate a method, and those that it inlines.
//! - [`runtime`] is what compiled code calls: to allocate, to throw, to deoptimize.

mod calls;
mod checks;
mod flow;
mod instructions;
mod operations;
mod runtime;
mod statistics;

use std::cell::{Cell, RefCell};
use std::time::Instant;

use graver::{Error, Jit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::operations::Operations;
use self::runtime::RuntimeCalls;
use self::statistics::Statistics;
use crate::VmOptions;
use crate::class::{Class, Method};
use crate::interpreter::InterpreterFrame;
use crate::kind::Kind;
use crate::vm::{Outcome, Thread, Thrown, Vm, fatal};

/// A call heats a method as much as this many turns of a loop.
const CALL_HEAT: u64 = 10;

/// Calls compiled code, with the thread, the code, its first argument, and the others in memory.
type Adapter = extern "C" fn(&Thread, *const u8, u64, *const u64);

pub struct OptimizingTier {
    jit: Jit,
    runtime: RuntimeCalls,
    operations: std::cell::OnceCell<Operations>,
    /// The heat at which a method is first compiled.
    threshold: u64,
    /// By address. Nothing is freed, so frames can go on in code that has been discarded.
    compiled: RefCell<FxHashMap<*const u8, &'static CompiledMethod>>,
    /// By the kinds of the parameters and, last, of the result.
    adapters: RefCell<FxHashMap<Vec<Kind>, Adapter>>,
    pub statistics: RefCell<Statistics>,
}

/// How far a method has come.
#[derive(Default)]
pub struct Tier {
    heat: Cell<u64>,
    discards: Cell<u64>,
    adapter: Cell<Option<Adapter>>,
    /// The instructions in its latest compilation, with those that were inlined.
    size: Cell<usize>,
    loops: RefCell<Vec<OsrEntry>>,
}

/// Code that takes over a running frame at the start of a loop: on-stack replacement (OSR).
#[derive(Clone, Copy)]
struct OsrEntry {
    start: usize,
    code: *const u8,
    adapter: Adapter,
}

struct CompiledMethod {
    address: *const u8,
    method: &'static Method,
    is_for_loop: bool,
    assumptions: Vec<Assumption>,
}

/// Every subtype of `declared` that can have instances selects `target`.
struct Assumption {
    declared: &'static Class,
    selector: usize,
    target: &'static Method,
}

impl OptimizingTier {
    pub fn new(options: &VmOptions) -> Result<OptimizingTier, Error> {
        let jit = Jit::new(settings()).perf_map(options.perf_map).catch_null_faults()?;
        let calls = options.threshold.unwrap_or(if options.stress_gc || options.stress_deopt { 20 } else { 1000 });
        Ok(OptimizingTier {
            runtime: RuntimeCalls::new(&jit)?,
            jit,
            operations: Default::default(),
            threshold: if options.interpret { u64::MAX } else { CALL_HEAT * u64::from(calls.max(1)) },
            compiled: RefCell::default(),
            adapters: RefCell::default(),
            statistics: RefCell::default(),
        })
    }

    /// After a wrong guess, the profile gets longer and longer to settle.
    fn is_hot(&self, tier: &Tier, added: u64) -> bool {
        tier.heat.update(|heat| heat + added);
        tier.heat.get() > self.threshold.saturating_add(self.threshold.saturating_mul(tier.discards.get()) / 4)
    }
}

fn settings() -> graver::Compiler {
    graver::Compiler::new().cpu("native").verify_each(cfg!(debug_assertions))
}

impl Vm {
    /// Gives whether the method has compiled code.
    pub fn note_call(&self, method: &'static Method) -> bool {
        let is_compiled = || method.entry.get() != self.compiler.interpreter_entry();
        if !is_compiled() && self.compiler.is_hot(&method.tier, CALL_HEAT) {
            method.entry.set(self.compile(method, None));
            method.tier.adapter.set(Some(self.adapter(&method.params, method.result)));
        }
        is_compiled()
    }

    /// Gives whether the loop that has just gone back to `start` has compiled code.
    pub fn note_loop(&self, method: &'static Method, start: usize) -> bool {
        let mut loops = method.tier.loops.borrow_mut();
        let is_compiled = loops.iter().any(|entry| entry.start == start);
        let turns = method.body().instructions[start].profile.runs.get();
        let is_hot = !is_compiled && self.compiler.is_hot(&method.tier, 1) && turns > self.compiler.threshold / 2;
        if is_hot {
            let code = self.compile(method, Some(start));
            let adapter = self.adapter(&[], method.result);
            loops.push(OsrEntry { start, code, adapter });
        }
        is_compiled || is_hot
    }

    pub fn call_compiled(&self, method: &Method, args: &[u64]) -> Outcome {
        let adapter = method.tier.adapter.get().expect("it comes with the code");
        self.enter(adapter, method.entry.get(), method.address(), args)
    }

    pub fn enter_loop(&self, frame: InterpreterFrame, start: usize) -> Outcome {
        let found = frame.method.tier.loops.borrow().iter().find(|entry| entry.start == start).copied();
        let OsrEntry { code, adapter, .. } = found.expect("`note_loop` has found it");
        self.enter(adapter, code, frame.registers.as_ptr().expose_provenance() as u64, &[])
    }

    fn enter(&self, adapter: Adapter, code: *const u8, first: u64, args: &[u64]) -> Outcome {
        adapter(self.thread, code, first, args.as_ptr());
        match self.thread.exception.take() {
            0 => Ok(self.thread.result.get()),
            exception => Err(Thrown(exception)),
        }
    }

    fn operations(&self) -> &Operations {
        self.compiler.operations.get_or_init(|| Operations::new(&self.heap).unwrap_or_else(|error| fatal(error)))
    }

    #[inline(never)]
    fn compile(&self, method: &'static Method, loop_start: Option<usize>) -> *const u8 {
        let name = format!("{method}{}", loop_start.map_or(String::new(), |start| format!(" from {start}")));
        let attempt = || {
            let start = Instant::now();
            let mut module = self.operations().module.clone();
            let summary = flow::translate(self, &mut module, &name, method, loop_start)?;
            if self.options.trace {
                eprintln!("compiling {name}\n{}", settings().optimize(module.clone())?);
            }
            let code: &graver::Code = Box::leak(Box::new(self.compiler.jit.add(module)?));
            self.compiler.statistics.borrow_mut().add(&summary, code.managed_counts(), start.elapsed());
            Ok((code.address(&name)?, summary))
        };
        let (address, summary) = attempt().unwrap_or_else(|error: Error| fatal(format_args!("in {name}: {error}")));
        method.tier.size.set(summary.size);
        let compiled =
            CompiledMethod { address, method, is_for_loop: loop_start.is_some(), assumptions: summary.assumptions };
        self.compiler.compiled.borrow_mut().insert(address, Box::leak(Box::new(compiled)));
        address
    }

    #[expect(unsafe_code)]
    #[inline(never)]
    fn adapter(&self, params: &[Kind], result: Kind) -> Adapter {
        let make = || {
            let code = Box::leak(Box::new(self.compiler.jit.add(operations::adapter(params, result)?)?));
            // SAFETY: That is the function's type, it is never freed, and `enter` gets it only with fitting code.
            unsafe { code.function(operations::ADAPTER) }
        };
        let mut adapters = self.compiler.adapters.borrow_mut();
        *adapters.entry([params, &[result]].concat()).or_insert_with(|| make().unwrap_or_else(|error| fatal(error)))
    }

    /// Sends further calls back to the interpreter.
    fn discard(&self, code: &CompiledMethod) {
        let Method { entry, tier, .. } = code.method;
        let is_current = entry.get() == code.address;
        if is_current {
            entry.set(self.compiler.interpreter_entry());
        }
        if is_current || tier.loops.borrow_mut().extract_if(.., |entry| entry.code == code.address).count() > 0 {
            tier.heat.set(0);
            tier.discards.update(|count| count + 1);
        }
    }

    /// The only method that a virtual call can reach, among the classes loaded so far.
    fn only_target(&self, declared: &Class, selector: usize) -> Option<&'static Method> {
        let classes = self.classes.all.borrow();
        let receivers = classes.iter().filter(|class| !class.is_abstract && class.is_subtype_of(declared));
        let mut targets: SmallVec<[_; 8]> = receivers.map(|class| self.select(class, selector)).collect();
        targets.dedup();
        (targets.len() == 1).then(|| targets[0])
    }

    /// Invalidates the code that a new class proves wrong.
    pub fn check_assumptions(&self, class: &'static Class) {
        let breaks = |it: &Assumption| class.is_subtype_of(it.declared) && self.select(class, it.selector) != it.target;
        if !class.is_abstract {
            self.invalidate(|code| code.assumptions.iter().any(breaks));
        }
    }

    pub fn invalidate_all(&self) {
        self.invalidate(|_| true);
    }

    /// Discards code, and has its frames deoptimize as soon as control comes back to them.
    fn invalidate(&self, is_wrong: impl Fn(&CompiledMethod) -> bool) {
        let compiled = self.compiler.compiled.borrow();
        let wrong: Vec<_> = compiled.values().filter(|code| is_wrong(code)).collect();
        if !wrong.is_empty() {
            for code in &wrong {
                self.discard(code);
            }
            self.compiler.invalidate_frames(usize::MAX, |function| wrong.iter().any(|code| code.address == function));
        }
    }
}
