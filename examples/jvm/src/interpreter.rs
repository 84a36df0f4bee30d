//! The first tier. It resolves names, initializes classes and keeps the profile, and it takes over whatever compiled
//! code gives up. It is written to be plain, not quick.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use cafebabe::MethodAccessFlags;
use smallvec::SmallVec;

use crate::arithmetic;
use crate::class::{Class, Field, Method, MethodSource};
use crate::code::{ClassLink, FieldLink, Instruction, Literal, MethodBody, NamedCallee, Op, ResolvedCallee};
use crate::kind::Kind;
use crate::natives::Native;
use crate::object;
use crate::vm::{Outcome, Thrown, Vm, stack_pointer};

/// Calls stop at half of this; the rest is for rebuilt frames.
const MAX_REGISTERS: usize = 1 << 24;
/// The position of a frame whose work compiled code has taken over. It holds no roots.
const REPLACED: u64 = u64::MAX;
/// The stack that making a `StackOverflowError` may take.
const SPARE_STACK: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct InterpreterFrame {
    pub method: &'static Method,
    pub body: &'static MethodBody,
    pub position: &'static Cell<u64>,
    pub registers: &'static [Cell<u64>],
}

pub struct InterpreterStack {
    active: RefCell<Vec<InterpreterFrame>>,
    cells: &'static [Cell<u64>],
    used: Cell<usize>,
}

impl InterpreterStack {
    pub fn new() -> InterpreterStack {
        let cells = Cell::from_mut(vec![0; MAX_REGISTERS].leak()).as_slice_of_cells();
        InterpreterStack { active: RefCell::default(), cells, used: Cell::new(0) }
    }

    pub fn push(&self, method: &'static Method) -> InterpreterFrame {
        let body = method.body();
        let start = self.used.replace(self.used.get() + 1 + body.registers);
        let frame = InterpreterFrame {
            method,
            body,
            position: &self.cells[start],
            registers: &self.cells[start + 1..self.used.get()],
        };
        self.active.borrow_mut().push(frame);
        frame
    }

    pub fn pop(&self) {
        let frame = self.active.borrow_mut().pop().expect("it was pushed");
        self.used.set(self.used.get() - 1 - frame.registers.len());
    }

    pub fn top(&self) -> InterpreterFrame {
        *self.active.borrow().last().expect("the program starts in the interpreter")
    }

    pub fn update_roots(&self, forward: &dyn Fn(u64) -> u64) {
        for frame in self.active.borrow().iter().filter(|frame| frame.position.get() != REPLACED) {
            let live = frame.registers.iter().zip(&frame.instruction().live);
            for (register, _) in live.filter(|(_, kind)| **kind == Kind::Ref) {
                register.update(forward);
            }
        }
    }
}

impl InterpreterFrame {
    pub fn instruction(self) -> &'static Instruction {
        &self.body.instructions[self.position.get() as usize]
    }

    /// Ends the present instruction with this result.
    pub fn complete(self, result: u64) {
        if let Some((register, _)) = self.instruction().output {
            self.registers[register].set(result);
        }
        self.position.update(|position| position + 1);
    }

    fn input(self, instruction: &Instruction, index: usize) -> u64 {
        let (register, _) = instruction.inputs[index];
        self.registers[register].get()
    }
}

impl Vm {
    /// Runs a method in whichever tier suits it. Its class has been initialized.
    pub fn call(&self, method: &'static Method, args: &[u64]) -> Outcome {
        if stack_pointer() < self.thread.stack_limit.get() || self.frames.used.get() > MAX_REGISTERS / 2 {
            return self.overflow();
        }
        if let MethodSource::Native(native) = &method.source {
            let result = native.run(self, args)?;
            return Ok(if method.result == Kind::Ref { self.safepoint(result) } else { result });
        }
        if self.note_call(method) {
            return self.call_compiled(method, args);
        }
        let frame = self.frames.push(method);
        frame.position.set(0);
        for (register, &arg) in frame.registers.iter().zip(args) {
            register.set(arg);
        }
        let outcome = self.interpret(frame, Ok(()));
        self.frames.pop();
        outcome
    }

    #[cold]
    fn overflow(&self) -> Outcome {
        let limit = self.thread.stack_limit.replace(stack_pointer() - SPARE_STACK);
        let frame = self.frames.push(self.support("stackOverflow"));
        frame.position.set(0);
        let outcome = self.interpret(frame, Ok(()));
        self.frames.pop();
        self.thread.stack_limit.set(limit);
        outcome
    }

    /// Runs the top frame to its end, starting with its present instruction or with an exception from that.
    pub fn interpret(&self, frame: InterpreterFrame, mut status: Outcome<()>) -> Outcome {
        loop {
            if let Err(exception) = status {
                self.catch(frame, exception)?;
            }
            status = match self.run(frame) {
                Ok(ControlFlow::Break(result)) => return Ok(result),
                Ok(ControlFlow::Continue(())) => {
                    let start = frame.position.replace(REPLACED);
                    let outcome = self.enter_loop(frame, start as usize);
                    // If the loop has deoptimized, the frame is ours again.
                    if frame.position.get() == REPLACED {
                        return outcome;
                    }
                    outcome.map(drop)
                }
                Err(exception) => Err(exception),
            };
        }
    }

    fn catch(&self, frame: InterpreterFrame, exception: Thrown) -> Outcome<()> {
        let class = object::class_of(exception.0);
        let fits = |link: &ClassLink| class.is_subtype_of(self.link_class(link));
        let mut handlers = frame.body.handlers_at(frame.position.get() as usize);
        let handler = handlers.find(|handler| handler.class.as_ref().is_none_or(fits)).ok_or(exception)?;
        frame.registers[frame.body.exception_register].set(exception.0);
        frame.position.set(handler.start as u64);
        Ok(())
    }

    /// Stops with the method's result, or to go on in a loop that has been compiled.
    fn run(&self, frame: InterpreterFrame) -> Outcome<ControlFlow<u64>> {
        loop {
            let instruction = frame.instruction();
            let input = |index| frame.input(instruction, index);
            let profile = &instruction.profile;
            profile.runs.update(|runs| runs + 1);
            let target = match instruction.op {
                Op::Jump(target) => target,
                Op::Branch { relation, unordered, target } => {
                    if !relation.holds(arithmetic::compare(instruction.inputs[0].1, input(0), input(1), unordered)) {
                        frame.complete(0);
                        continue;
                    }
                    profile.jumps.update(|jumps| jumps + 1);
                    target
                }
                Op::Switch { ref cases, default } => cases
                    .binary_search_by_key(&(input(0) as i32), |&(value, _)| value)
                    .map_or(default, |at| cases[at].1),
                Op::Return => return Ok(ControlFlow::Break(if instruction.inputs.is_empty() { 0 } else { input(0) })),
                _ => {
                    frame.complete(match instruction.op {
                        Op::Constant(bits) => bits,
                        Op::Move => input(0),
                        Op::Call(_) => self.invoke(frame, instruction)?,
                        _ => self.evaluate(frame, instruction)?,
                    });
                    continue;
                }
            };
            let source = frame.position.replace(target as u64);
            let is_backward = target as u64 <= source;
            if is_backward && self.note_loop(frame.method, target) {
                return Ok(ControlFlow::Continue(()));
            }
        }
    }

    /// Inputs are read after anything that may collect. It isn't inlined, so that recursion takes little stack.
    #[inline(never)]
    fn evaluate(&self, frame: InterpreterFrame, instruction: &Instruction) -> Outcome {
        let input = |index| frame.input(instruction, index);
        let kind = || instruction.inputs[0].1;
        let fail = |name, args: &[u64]| self.fail(instruction, name, args);
        let object = || if input(0) != 0 { Ok(input(0)) } else { fail("nullPointer", &[]) };
        let element = |kind| match object::length(object()?) {
            length if (input(1) as u32) < length => Ok(object::element(input(0), kind, input(1) as u32)),
            length => fail("outOfBounds", &[input(1), length.into()]),
        };
        let is_instance = |link| {
            instruction.profile.note_object(input(0));
            input(0) != 0 && object::class_of(input(0)).is_subtype_of(self.link_class(link))
        };
        Ok(match instruction.op {
            Op::Literal(ref link) => object::read(link.resolve(|literal| match literal {
                Literal::String(text) => self.literal(text),
                Literal::Class(name) => self.class(name).hub.mirror.as_ptr().expose_provenance() as u64,
            })),
            Op::Negate => arithmetic::negate(kind(), input(0)),
            Op::Convert(to) => arithmetic::convert(kind(), to, input(0)),
            Op::Binary(op) => match arithmetic::binary(op, kind(), input(0), input(1)) {
                Some(result) => result,
                None => fail("divisionByZero", &[])?,
            },
            Op::Compare(unordered) => arithmetic::compare(kind(), input(0), input(1), unordered) as u64,
            Op::Throw => return Err(Thrown(object()?)),
            Op::CheckNull => object()?,
            Op::GetField(ref link) => {
                let field = self.link_field(link, false)?;
                object::load(object()? + field.place, field.kind)
            }
            Op::PutField(ref link) => {
                let field = self.link_field(link, false)?;
                self.store(object()?, input(0) + field.place, field.kind, input(1));
                0
            }
            Op::GetStatic(ref link) => {
                let field = self.link_field(link, true)?;
                object::load(field.place, field.kind)
            }
            Op::PutStatic(ref link) => {
                let field = self.link_field(link, true)?;
                object::store(field.place, field.kind, input(0));
                0
            }
            Op::GetElement(kind) => object::load(element(kind)?, kind),
            Op::PutElement(kind) => {
                let address = element(kind)?;
                if kind == Kind::Ref {
                    instruction.profile.note_object(input(0));
                    if !object::accepts(input(0), input(2)) {
                        return fail("wrongElement", &[input(2)]);
                    }
                }
                self.store(input(0), address, kind, input(2));
                0
            }
            Op::Length => object::length(object()?).into(),
            Op::New(ref link) => {
                self.initialize(self.link_class(link))?;
                self.new_object(self.link_class(link), 0)
            }
            Op::NewArray(_) if (input(0) as i32) < 0 => fail("negativeSize", &[input(0)])?,
            Op::NewArray(ref link) => self.new_object(self.link_class(link), input(0) as u32),
            Op::Cast(ref link) if is_instance(link) || input(0) == 0 => input(0),
            Op::Cast(ref link) => fail("wrongClass", &[input(0), self.link_class(link).hub.mirror.get()])?,
            Op::InstanceOf(ref link) => is_instance(link).into(),
            _ => unreachable!("`run` does the others"),
        })
    }

    #[cold]
    fn fail(&self, instruction: &Instruction, name: &str, args: &[u64]) -> Outcome {
        instruction.profile.has_failed.set(true);
        self.throw(name, args)
    }

    fn invoke(&self, frame: InterpreterFrame, instruction: &Instruction) -> Outcome {
        let Op::Call(link) = &instruction.op else { unreachable!("it is a call") };
        let method = match link.resolve(|callee| self.link_call(frame.method.class, callee, instruction)) {
            ResolvedCallee::Direct(method) if method.is_static() => {
                self.initialize(method.class)?;
                method
            }
            _ if frame.input(instruction, 0) == 0 => return self.fail(instruction, "nullPointer", &[]),
            ResolvedCallee::Direct(method) => method,
            ResolvedCallee::Virtual { selector, .. } => {
                instruction.profile.note_object(frame.input(instruction, 0));
                self.select(object::class_of(frame.input(instruction, 0)), selector)
            }
        };
        let args: SmallVec<[u64; 6]> =
            instruction.inputs.iter().map(|&(register, _)| frame.registers[register].get()).collect();
        self.call(method, &args)
    }

    fn link_class(&self, link: &ClassLink) -> &'static Class {
        link.resolve(|name| self.class(name))
    }

    fn link_field(&self, link: &FieldLink, is_static: bool) -> Outcome<&'static Field> {
        let field = link.resolve(|member| self.field(member, is_static));
        if is_static {
            self.initialize(field.class)?;
        }
        Ok(field)
    }

    #[cold]
    #[inline(never)]
    fn link_call(&self, host: &'static Class, callee: &NamedCallee, instruction: &Instruction) -> ResolvedCallee {
        ResolvedCallee::Direct(match *callee {
            NamedCallee::Static(member) => self.method(member, true),
            NamedCallee::Special(member) => self.method(member, false),
            NamedCallee::Virtual(member) => match self.method(member, false) {
                method if method.is_virtual() && !method.flags.contains(MethodAccessFlags::FINAL) => {
                    return ResolvedCallee::Virtual {
                        declared: self.class(&member.class_name),
                        selector: self.selector(method),
                    };
                }
                method => method,
            },
            NamedCallee::Dynamic(site) => self.link_dynamic(host, site),
            NamedCallee::MultiArray(ref name) => {
                let descriptor = format!("({}){name}", "I".repeat(instruction.inputs.len()));
                let source = MethodSource::Native(Native::MultiArray(self.class(name)));
                Box::leak(Box::new(self.new_method(host, "new", &descriptor, MethodAccessFlags::STATIC, source)))
            }
        })
    }
}
