//! Translates control flow, building SSA form on the way.
//!
//! A method is walked in the order of its positions, so all paths to a position have arrived before it is translated,
//! except those that close a loop. Code that has never run is left out. Entering in the middle of nested loops would
//! make them irreducible, so each outer loop is translated anew once the walk has jumped back to it.

use std::collections::BTreeMap;
use std::mem::offset_of;

use graver::{Access, Attribute, Block, Builder, Error, IntCmp, Module, Symbol, Type, Value};
use rustc_hash::FxHashMap;

use super::Assumption;
use super::operations::{Operations, signature, thread_field, type_of};
use super::runtime::Reason;
use crate::class::{Class, Method};
use crate::code::{Instruction, MethodBody, Op};
use crate::kind::Kind;
use crate::vm::{Thread, Vm};

/// A value, and what is known of it if it is a reference.
#[derive(Clone, Copy, PartialEq)]
pub struct TrackedValue {
    pub value: Value,
    pub is_non_null: bool,
    /// Exactly this class. Implies `is_non_null`.
    pub class: Option<&'static Class>,
}

impl From<Value> for TrackedValue {
    fn from(value: Value) -> TrackedValue {
        TrackedValue { value, is_non_null: false, class: None }
    }
}

/// Control doesn't get past this point.
pub struct Ended;

pub type Translated<T = ()> = Result<T, Ended>;

/// A block that has not been ended, and the values that it takes to a join.
pub struct Path {
    block: Block,
    values: Vec<Option<TrackedValue>>,
}

/// The translation of one method: the compiled one, or one that is inlined.
pub struct MethodScope {
    pub method: &'static Method,
    pub body: &'static MethodBody,
    pub position: usize,
    pub registers: Vec<Option<TrackedValue>>,
    /// The object whose final fields this constructor sets.
    pub constructed: Option<Value>,
    /// The paths that leave the method, with a result or with an exception.
    pub returns: Vec<Path>,
    pub throws: Vec<Path>,
    /// By position, the paths that go forward, and those that go back to a loop that hasn't been entered.
    ahead: BTreeMap<usize, Vec<Path>>,
    behind: BTreeMap<usize, Vec<Path>>,
    /// Each loop's first block, and the registers that have phis there.
    loops: BTreeMap<usize, (Block, Vec<(usize, Value)>)>,
}

#[derive(Default)]
pub struct CompilationSummary {
    pub(super) assumptions: Vec<Assumption>,
    pub size: usize,
    pub inlined_calls: usize,
    pub exits: usize,
    pub barriers: usize,
}

pub struct Translator<'t> {
    pub b: Builder<'t>,
    pub vm: &'t Vm,
    pub operations: &'t Operations,
    /// The function that is being built, if calls can go to it.
    pub own: Option<Symbol>,
    /// Callers first.
    pub scopes: Vec<MethodScope>,
    pub has_calls: bool,
    /// Those of the arrays that are constants.
    pub lengths: FxHashMap<Value, u32>,
    pub summary: CompilationSummary,
}

pub fn translate(
    vm: &Vm,
    module: &mut Module,
    name: &str,
    method: &'static Method,
    loop_start: Option<usize>,
) -> Result<CompilationSummary, Error> {
    let params = if loop_start.is_some() { &[] } else { &method.params[..] };
    let function = module.declare_function(name, &signature(params, method.result))?;
    module.add_attribute(function, Attribute::Managed)?;
    module.add_attribute(function, Attribute::NoInline)?;
    let b = module.define(function);
    let own = loop_start.is_none().then_some(function);
    let operations = vm.operations();
    let mut t = Translator {
        b,
        vm,
        operations,
        own,
        scopes: Vec::new(),
        has_calls: false,
        lengths: FxHashMap::default(),
        summary: CompilationSummary::default(),
    };

    let args = t.arguments(method, loop_start);
    let entry = t.b.current_block();
    let first = t.b.block();
    t.b.switch_to(first);
    let scope = t.method(method, loop_start.unwrap_or(0), args.clone());
    if let Ok(result) = t.join(scope.returns) {
        t.b.ret(&result.into_iter().flatten().map(|result| result.value).collect::<Vec<_>>());
    }
    if let Ok(exception) = t.join(scope.throws) {
        t.b.call(operations.throw, &[exception[0].expect("it is thrown").value]);
        t.b.unreachable();
        t.summary.exits += 1;
    }
    t.b.switch_to(entry);
    if t.has_calls && loop_start.is_none() {
        t.scopes.push(MethodScope::new(method, 0, args));
        t.check_stack();
    }
    t.b.jump(first);
    t.b.finish().map(|()| t.summary)
}

impl MethodScope {
    fn new(method: &'static Method, position: usize, mut registers: Vec<Option<TrackedValue>>) -> MethodScope {
        let has_final_fields = || method.class.fields().iter().any(|field| field.is_final && !field.is_static);
        registers.resize(method.body().registers, None);
        let constructed = match registers[0] {
            Some(this) if method.name == "<init>" && has_final_fields() => Some(this.value),
            _ => None,
        };
        MethodScope {
            method,
            body: method.body(),
            position,
            registers,
            constructed,
            returns: Vec::new(),
            throws: Vec::new(),
            ahead: BTreeMap::new(),
            behind: BTreeMap::new(),
            loops: BTreeMap::new(),
        }
    }

    pub fn instruction(&self) -> &'static Instruction {
        &self.body.instructions[self.position]
    }
}

impl Translator<'_> {
    pub fn scope(&mut self) -> &mut MethodScope {
        self.scopes.last_mut().expect("a method is being translated")
    }

    fn arguments(&mut self, method: &Method, loop_start: Option<usize>) -> Vec<Option<TrackedValue>> {
        let Some(start) = loop_start else {
            let param = |index| {
                let is_non_null = index == 1 && !method.is_static();
                Some(TrackedValue { is_non_null, ..self.b.param(index).into() })
            };
            return (1..=method.params.len()).map(param).collect();
        };
        let registers = self.b.param(0);
        let live = &method.body().instructions[start].live;
        let mut load = |index: i64, kind| {
            // The interpreter's frame is no longer a root, so the load must not move past an allocation.
            let address = self.b.offset(registers, 8 * index);
            self.b.load_with(type_of(kind), address, Access::new().volatile()).into()
        };
        (0..).zip(live).map(|(index, &kind)| (kind != Kind::Void).then(|| load(index, kind))).collect()
    }

    /// The interpreter takes over if the stack is full, and throws at its next call.
    fn check_stack(&mut self) {
        let (address, access) = thread_field(&mut self.b, offset_of!(Thread, stack_limit));
        let pointer = self.b.stack_save();
        let limit = self.b.load_with(Type::PTR, address, access);
        let has_room = self.b.icmp(IntCmp::Uge, pointer, limit);
        self.guard(has_room, Reason::Pause);
    }

    /// Translates a method from the present block on, and gives the paths that leave it.
    pub fn method(
        &mut self,
        method: &'static Method,
        start: usize,
        registers: Vec<Option<TrackedValue>>,
    ) -> MethodScope {
        self.scopes.push(MethodScope::new(method, start, registers));
        let path = self.path_to(start);
        self.scope().ahead.insert(start, vec![path]);
        loop {
            let scope = self.scope();
            let (position, paths) = if let Some(next) = scope.ahead.pop_first() {
                next
            } else if let Some(outer_loop) = scope.behind.pop_last() {
                scope.loops.clear();
                outer_loop
            } else {
                break;
            };
            scope.position = position;
            let Err(Ended) = self.run(paths);
        }
        self.scopes.pop().expect("it was pushed")
    }

    /// Translates from a join to the next.
    fn run(&mut self, paths: Vec<Path>) -> Translated<std::convert::Infallible> {
        self.scope().registers = self.join(paths)?;
        self.enter_loop();
        loop {
            let instruction = self.scope().instruction();
            if instruction.profile.runs.get() == 0 {
                return self.deoptimize(Reason::WrongGuess);
            }
            if !instruction.op.is_trivial() {
                self.summary.size += 1;
                self.stress();
            }
            let registers = &self.scope().registers;
            let inputs: Vec<_> =
                instruction.inputs.iter().map(|&(register, _)| registers[register].expect("it is live")).collect();
            let result = self.instruction(instruction, &inputs)?;
            let scope = self.scope();
            if let Some((register, _)) = instruction.output {
                scope.registers[register] = result;
            }
            let next = scope.position + 1;
            if scope.ahead.contains_key(&next) || scope.body.instructions[next].loop_span.is_some() {
                return self.go_to(next);
            }
            scope.position = next;
        }
    }

    /// If a loop starts here, gives a phi to each live register that it changes.
    fn enter_loop(&mut self) {
        let body = self.scope().body;
        let position = self.scope().position;
        let start = self.scope().instruction();
        let Some(span) = start.loop_span.clone() else { return };
        if !start.profile.has_failed_early.get() {
            let reason = self.int(Reason::Loop as i32);
            let state = self.state_before();
            self.b.checkpoint(&[reason], &state);
        }
        let mut is_changed = vec![false; body.registers];
        for instruction in &body.instructions[span] {
            if let Some((register, _)) = instruction.output {
                is_changed[register] = true;
            }
        }
        is_changed[body.exception_register] = true;

        let before = self.b.current_block();
        let header = self.b.block();
        let mut phis = Vec::new();
        self.b.jump(header);
        self.b.switch_to(header);
        for (register, &kind) in start.live.iter().enumerate() {
            if kind == Kind::Void || !is_changed[register] {
                continue;
            }
            let phi = self.b.phi(type_of(kind));
            let first = self.scope().registers[register].replace(phi.into()).expect("it is live");
            self.b.incoming(phi, before, first.value);
            phis.push((register, phi));
        }
        self.scope().loops.insert(position, (header, phis));
    }

    fn path_to(&mut self, target: usize) -> Path {
        let block = self.b.current_block();
        let scope = self.scope();
        let live = scope.registers.iter().zip(&scope.body.instructions[target].live);
        let values = live.map(|(&operand, &kind)| if kind == Kind::Void { None } else { operand }).collect();
        Path { block, values }
    }

    pub fn go_to<T>(&mut self, target: usize) -> Translated<T> {
        let path = self.path_to(target);
        let scope = self.scope();
        if target > scope.position {
            scope.ahead.entry(target).or_default().push(path);
        } else if let Some((header, phis)) = scope.loops.get(&target).cloned() {
            for (register, phi) in phis {
                self.b.incoming(phi, path.block, path.values[register].expect("it is live").value);
            }
            self.b.jump(header);
        } else {
            scope.behind.entry(target).or_default().push(path);
        }
        Err(Ended)
    }

    /// Goes on where the paths meet, and gives their values there.
    pub fn join(&mut self, mut paths: Vec<Path>) -> Translated<Vec<Option<TrackedValue>>> {
        if paths.len() <= 1 {
            let only = paths.pop().ok_or(Ended)?;
            self.b.switch_to(only.block);
            return Ok(only.values);
        }
        let joint = self.b.block();
        for path in &paths {
            self.b.switch_to(path.block);
            self.b.jump(joint);
        }
        self.b.switch_to(joint);
        let merge = |index: usize| {
            let operands = paths.iter().map(|path| path.values[index]).collect::<Option<Vec<_>>>()?;
            let TrackedValue { mut value, class, .. } = operands[0];
            if operands.iter().any(|operand| operand.value != value) {
                let ty = self.b.type_of(value);
                value = self.b.phi(ty);
                for (path, operand) in paths.iter().zip(&operands) {
                    self.b.incoming(value, path.block, operand.value);
                }
            }
            let class = if operands.iter().all(|operand| operand.class == class) { class } else { None };
            Some(TrackedValue { value, is_non_null: operands.iter().all(|operand| operand.is_non_null), class })
        };
        Ok((0..paths[0].values.len()).map(merge).collect())
    }

    /// The present block, as a path with one value or none.
    pub fn path_with(&self, value: Option<TrackedValue>) -> Path {
        Path { block: self.b.current_block(), values: vec![value] }
    }

    /// Translates `side` for where `condition` holds, and goes on where it doesn't. The weights are in that order. What
    /// the side learns or does to the registers stays with it.
    pub fn fork(
        &mut self,
        condition: Value,
        weights: [u64; 2],
        side: impl FnOnce(&mut Self) -> Translated<Option<TrackedValue>>,
    ) -> Option<Path> {
        // Counts are scaled down to 24 bits.
        let scale = (weights[0].max(weights[1]) >> 24) + 1;
        let [taken_weight, other_weight] = weights.map(|weight| (weight / scale) as u32);
        let taken = self.b.block();
        let other = self.b.block();
        self.b.weighted_branch(condition, (taken, taken_weight), (other, other_weight));
        self.b.switch_to(taken);
        let registers = self.scope().registers.clone();
        let path = side(self).ok().map(|value| self.path_with(value));
        self.scope().registers = registers;
        self.b.switch_to(other);
        path
    }

    /// Joins the paths of forks with the present one, which gives `own`.
    pub fn rejoin(
        &mut self,
        paths: impl IntoIterator<Item = Path>,
        own: Translated<Option<TrackedValue>>,
    ) -> Translated<Option<TrackedValue>> {
        let own = own.ok().map(|value| self.path_with(value));
        Ok(self.join(paths.into_iter().chain(own).collect())?[0])
    }

    pub fn branch<T>(&mut self, condition: Value, target: usize) -> Translated<T> {
        let profile = &self.scope().instruction().profile;
        let next = self.scope().position + 1;
        let jumps = profile.jumps.get();
        let falls = profile.runs.get() - profile.jumps.get();
        // A method that has been wrong this often keeps all the code that it can.
        let is_bold = self.scopes[0].method.tier.discards.get() < 8;
        if is_bold && (jumps == 0 || falls == 0) {
            let expected = if jumps == 0 { self.not(condition) } else { condition };
            self.guard(expected, Reason::WrongGuess);
            return self.go_to(if jumps == 0 { next } else { target });
        }
        self.fork(condition, [jumps, falls], |t| t.go_to(target));
        self.go_to(next)
    }

    pub fn switch<T>(&mut self, subject: Value, op: &Op) -> Translated<T> {
        let Op::Switch { cases, default } = op else { unreachable!("it is a switch") };
        let mut blocks = BTreeMap::new();
        let mut block_of = |target| *blocks.entry(target).or_insert_with(|| self.b.block());
        let cases: Vec<_> = cases.iter().map(|&(value, target)| (value.into(), block_of(target))).collect();
        let default = block_of(*default);
        self.b.switch(subject, &cases, default);
        for (target, block) in blocks {
            self.b.switch_to(block);
            _ = self.go_to::<()>(target);
        }
        Err(Ended)
    }

    pub fn leave<T>(&mut self, result: Option<TrackedValue>) -> Translated<T> {
        if let Some(object) = self.scope().constructed {
            self.b.publish(object);
            self.summary.barriers += 1;
        }
        let path = self.path_with(result);
        self.scope().returns.push(path);
        Err(Ended)
    }

    /// Takes an exception to the method's handlers, or else out of it.
    pub fn throw<T>(&mut self, exception: TrackedValue) -> Translated<T> {
        let body = self.scope().body;
        let position = self.scope().position;
        self.scope().registers[body.exception_register] = Some(exception);
        for handler in body.handlers_at(position) {
            let Some(link) = &handler.class else { return self.go_to(handler.start) };
            let Some(class) = link.get() else { return self.deoptimize(Reason::Thrown) };
            match exception.class.map(|own| own.is_subtype_of(class)) {
                Some(true) => return self.go_to(handler.start),
                Some(false) => {}
                None => {
                    let fits = self.is_instance(exception, class);
                    self.fork(fits, [1, 1], |t| t.go_to(handler.start));
                }
            }
        }
        let path = self.path_with(Some(exception));
        self.scope().throws.push(path);
        Err(Ended)
    }
}
