//! Runs nodes one after another. Calls push frames on a stack of our own, so recursion in the program costs none here.

use graver_eval::{BigUint, Choices, Datum, Failure};
use graver_ir::{Edge, EntityRef, Flags, FnAttrs, Function, Op, Props, SymbolId, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::calls::{Argument, Host};
use crate::effects::AllowedEffects;
use crate::exceptions::JumpTarget;
use crate::memory::Memory;
use crate::provenance::{Origin, Provenance};
use crate::scopes::ScopeHistory;
use crate::{Program, Stop, definite, library};

type Observer<'a> = dyn FnMut(&Function, Value, &[Datum], &Memory) + 'a;

pub struct Machine<'a> {
    pub(crate) program: &'a Program<'a>,
    pub memory: Memory,
    pub(crate) choices: Choices,
    pub(crate) host: Option<Box<dyn Host + 'a>>,
    pub(crate) frames: Vec<CallFrame<'a>>,
    pub(crate) provenance: Provenance,
    /// The type descriptor of each C++ exception.
    pub(crate) thrown_types: FxHashMap<u64, u64>,
    /// The exceptions whose handlers are running, innermost last.
    pub(crate) caught: Vec<u64>,
    pub(crate) jump_targets_made: u64,
    pub(crate) is_undef_poison: bool,
    observer: Option<Box<Observer<'a>>>,
    steps_left: u64,
}

pub(crate) struct CallFrame<'a> {
    pub f: &'a Function,
    /// The node to run next, or the call that is under way.
    pub node: Value,
    /// Of type `VOID` until first computed.
    pub values: Vec<Datum>,
    /// What each value is based on.
    pub origins: Vec<Origin>,
    /// How many of the [`Provenance`]'s promises are its callers'.
    pub outer_promises: usize,
    pub allowed_effects: Option<AllowedEffects>,
    pub scopes: ScopeHistory,
    pub jump_targets: Vec<JumpTarget>,
    /// The objects that die when the function returns, oldest first.
    pub stack: Vec<u64>,
    /// Where the unnamed arguments lie.
    pub varargs: u64,
    /// The exception that unwinding last brought here.
    pub exception: u64,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program<'a>) -> Machine<'a> {
        let memory = program.initial_memory.clone();
        Machine {
            program,
            memory,
            choices: Choices::default(),
            host: None,
            observer: None,
            frames: Vec::new(),
            provenance: Provenance::default(),
            thrown_types: FxHashMap::default(),
            caught: Vec::new(),
            jump_targets_made: 0,
            is_undef_poison: false,
            steps_left: 10_000_000,
        }
    }

    /// Lets `host` answer the calls of declared functions that are not built in.
    pub fn with_host(self, host: impl Host + 'a) -> Machine<'a> {
        Machine { host: Some(Box::new(host)), ..self }
    }

    /// Shows `observer` each node but a phi, with the values of its operands, just before it runs.
    pub fn with_observer(self, observer: impl FnMut(&Function, Value, &[Datum], &Memory) + 'a) -> Machine<'a> {
        Machine { observer: Some(Box::new(observer)), ..self }
    }

    pub fn with_choices(self, choices: Choices) -> Machine<'a> {
        Machine { choices, ..self }
    }

    /// Takes `undef` and uninitialized memory for poison, so that one run shows that a result depends on neither.
    pub fn with_undef_as_poison(self) -> Machine<'a> {
        Machine { is_undef_poison: true, ..self }
    }

    /// How many nodes may run, in all calls together.
    pub fn with_step_limit(self, steps_left: u64) -> Machine<'a> {
        Machine { steps_left, ..self }
    }

    pub fn call(&mut self, name: &str, args: &[Datum]) -> Result<Vec<Datum>, Stop> {
        let symbol =
            self.program.find(name.as_bytes()).ok_or_else(|| Stop::Unsupported(format!("a missing `{name}`")))?;
        self.call_symbol(symbol, args)
    }

    pub fn call_symbol(&mut self, symbol: SymbolId, args: &[Datum]) -> Result<Vec<Datum>, Stop> {
        let f = self.program.body(symbol).ok_or_else(|| Stop::Unsupported("a function without a body".into()))?;
        self.frames.clear();
        self.provenance.truncate(0);
        self.enter(f, args.iter().cloned().map(Argument::plain).collect(), FnAttrs::empty())?;
        loop {
            self.steps_left = self.steps_left.checked_sub(1).ok_or(Stop::Limit)?;
            match self.step() {
                Ok(None) => {}
                Ok(Some(results)) => return Ok(results),
                Err(Stop::Unwind(exception)) => self.unwind(exception)?,
                Err(stop) => return Err(stop),
            }
        }
    }

    pub(crate) fn frame(&mut self) -> &mut CallFrame<'a> {
        self.frames.last_mut().expect("a running function")
    }

    /// Runs one node. Gives the results once the outermost function returns.
    fn step(&mut self) -> Result<Option<Vec<Datum>>, Stop> {
        let CallFrame { f, node, .. } = *self.frame();
        let args = f.operands(node).iter().map(|&operand| self.value(operand)).collect::<Result<Vec<_>, _>>()?;
        if let Some(observer) = &mut self.observer {
            observer(f, node, &args, &self.memory);
        }
        self.trace_origins(f, node, &args);
        let leave = |index: usize| Edge::new(f.block(node), index);
        match f.op(node) {
            Op::Jump => self.follow(leave(0))?,
            Op::Branch => {
                let is_taken = definite(&args[0])? != 0;
                self.follow(leave(if is_taken { 0 } else { 1 }))?;
            }
            Op::Switch => {
                if args[0].lanes[0].is_none() {
                    return Err(Stop::Undefined("switch on poison"));
                }
                let case = (1..args.len()).find(|&index| args[index] == args[0]);
                self.follow(leave(case.unwrap_or(0)))?;
            }
            Op::IndirectBranch => {
                let label = self.program.symbol_at(definite(&args[0])?);
                let index = f.succs(f.block(node)).iter().position(|s| label.is_some() && f.label(s.block) == label);
                self.follow(leave(index.ok_or(Stop::Undefined("computed goto to an unlisted address"))?))?;
            }
            Op::Return => return self.return_with(args),
            Op::Resume => return Err(Stop::Unwind(definite(&args[0])?)),
            Op::Unreachable => return Err(Stop::Undefined("`unreachable` was reached")),
            Op::Trap | Op::DebugTrap => return Err(Stop::Trap),
            Op::Thread => {
                let thread = self.thread();
                self.finish([thread])?;
            }
            op if op.is_call() => self.run_call(f, node, args)?,
            op if op.is_pure() => {
                let results = self.compute(f, node, &args)?;
                self.finish(results)?;
            }
            _ => {
                let results = self.run_effect(f, node, &args)?;
                self.finish(results)?;
            }
        }
        Ok(None)
    }

    /// Records the current node's results and moves on.
    pub(crate) fn finish(&mut self, results: impl IntoIterator<Item = Datum>) -> Result<(), Stop> {
        let frame = self.frame();
        let f = frame.f;
        let node = frame.node;
        let mut results = results.into_iter();
        for slot in f.results(node) {
            let result = results.next().filter(|result| result.ty == f.ty(slot));
            frame.values[slot.index()] = result.ok_or(Stop::Undefined("a result of the wrong type"))?;
        }
        match f.next(node) {
            Some(next) => frame.node = next,
            None => self.follow(Edge::new(f.block(node), 0))?,
        }
        Ok(())
    }

    pub(crate) fn value(&mut self, value: Value) -> Result<Datum, Stop> {
        let Machine { program, frames, choices, is_undef_poison, .. } = self;
        let CallFrame { f, values, .. } = frames.last().expect("a running function");
        if !f.is_constant(value) {
            let datum = Some(&values[value.index()]).filter(|datum| datum.ty != Type::VOID);
            return datum.cloned().ok_or_else(|| Stop::Unsupported(format!("a use of {value} before its definition")));
        }
        let address_or_undef = |lane: Value| match (f.as_symbol(lane), f.as_runtime(lane)) {
            (Some((symbol, offset)), _) => Some(program.address(symbol).wrapping_add_signed(offset.into()).into()),
            (_, Some(function)) => Some(Program::runtime_address(function).into()),
            _ if f.op(lane) == Op::Undef => Some(choices.bits(f.ty(lane).bits())),
            _ => None,
        };
        let datum = Datum::of_constant(f, value, address_or_undef);
        let mut datum = datum.ok_or_else(|| Stop::Unsupported(format!("the constant {value}")))?;
        if *is_undef_poison {
            for (index, lane) in datum.lanes.iter_mut().enumerate() {
                let source = if f.op(value) == Op::ConstVector { f.operand(value, index) } else { value };
                if f.op(source) == Op::Undef {
                    *lane = None;
                }
            }
        }
        Ok(datum)
    }

    /// Enters a block. Its phis all read before any is written.
    pub(crate) fn follow(&mut self, edge: Edge) -> Result<(), Stop> {
        let f = self.frame().f;
        let succ = f.succ(edge);
        let mut incoming = Vec::new();
        for phi in f.phis(succ.block) {
            let value = f.operand(phi, succ.pred_index as usize);
            incoming.push((self.value(value)?, self.origin(value)));
        }
        let frame = self.frame();
        frame.node = f.nodes(succ.block).nth(incoming.len()).expect("a terminator");
        for (phi, (datum, origin)) in f.phis(succ.block).zip(incoming) {
            frame.values[phi.index()] = datum;
            frame.origins[phi.index()] = origin;
        }
        Ok(())
    }

    fn compute(&mut self, f: &Function, node: Value, args: &[Datum]) -> Result<SmallVec<[Datum; 2]>, Stop> {
        let data = f.data(node);
        let second = f.results(node).nth(1).map_or(Type::VOID, |result| f.ty(result));
        let operands: SmallVec<[&Datum; 3]> = args.iter().collect();
        let mut results = match graver_eval::evaluate(data, second, &operands, &mut self.choices) {
            Ok(results) => results,
            Err(Failure::Undefined(what)) => return Err(Stop::Undefined(what)),
            Err(Failure::NotDetermined) if data.op.has(Props::LIBM) => library::approximate(data.op, args)?,
            Err(Failure::NotDetermined) if data.op == Op::ThreadLocalAddress => args.into(),
            // The compiler decides what `is.constant` and `objectsize` say.
            Err(Failure::NotDetermined) if matches!(data.op, Op::IsConstant | Op::ObjectSize) => {
                smallvec::smallvec![Datum::new(data.ty, self.choices.bits(data.ty.bits()))]
            }
            Err(Failure::NotDetermined) => return Err(Stop::Unsupported(format!("`{}`", data.op.name()))),
        };
        if data.op == Op::PtrAdd && data.flags.contains(Flags::INBOUNDS) {
            for (lane, base) in results[0].lanes.iter_mut().zip(&args[0].lanes) {
                let object = |lane: &Option<BigUint>| self.memory.bounds(lane.as_ref()?.try_into().ok()?);
                let may_be_null_based = f.attrs.contains(FnAttrs::NULL_IS_VALID) && object(base).is_none();
                if lane != base && !may_be_null_based && (object(base).is_none() || object(base) != object(lane)) {
                    *lane = None;
                }
            }
        }
        Ok(results)
    }
}
