//! Compiles the virtual machine's programs. Every state says to run its instruction again, but that of a call, which
//! says that the call is under way.

use graver::managed::FrameState;
use graver::{Attribute, Block, Builder, Callee, IntCmp, Linkage, Module, Signature, Symbol, Type, Value, Variable};

use crate::heap::{INTEGERS, LINK};
use crate::machine::{DYNAMICS, FLOAT, INTS, Op, PASSED, Program, REFS, REGISTERS};

fn type_of(register: usize) -> Type {
    let kinds = [(INTS, Type::I32), (REFS, Type::REF), (DYNAMICS, Type::DYNAMIC)];
    kinds.into_iter().find(|kind| kind.0.contains(&register)).map_or(Type::F64, |kind| kind.1)
}

/// The module's function `name` takes the heap, and runs method 0.
pub fn translate(program: &Program, name: &str) -> Module {
    let mut module = Module::parse("operations.ll", include_str!("operations.ll")).unwrap();
    module.declare_function("invalidate", &Signature::new(&[], &[])).unwrap();
    let signature = Signature::new(&PASSED.map(type_of), &[Type::I32]);
    for (number, code) in program.iter().enumerate() {
        let method = module.declare_function(&format!("{name}.{number}"), &signature).unwrap();
        module.add_attribute(method, Attribute::Managed).unwrap();
        module.set_linkage(method, if number % 2 == 1 { Linkage::Internal } else { Linkage::External }).unwrap();
        match code.len() % 3 {
            0 => {}
            1 if number > 0 => module.add_attribute(method, Attribute::AlwaysInline).unwrap(),
            _ => module.add_attribute(method, Attribute::NoInline).unwrap(),
        }
    }
    let names = module.clone();
    for (number, code) in program.iter().enumerate() {
        let mut b = module.define(names.symbol(&format!("{name}.{number}")).unwrap());
        let registers = (0..REGISTERS).map(|register| b.variable(type_of(register))).collect();
        Method { b, names: &names, name, registers, number, position: 0 }.translate(code);
    }
    let main = module.declare_function(name, &Signature::new(&[Type::PTR], &[Type::I32])).unwrap();
    module.add_attribute(main, Attribute::SetsThread).unwrap();
    let mut b = module.define(main);
    let args = PASSED.map(|register| b.bits(type_of(register), &[0]));
    let result = b.call(names.symbol(&format!("{name}.0")).unwrap(), &args);
    b.ret(&result);
    b.finish().unwrap();
    module
}

struct Method<'m> {
    b: Builder<'m>,
    names: &'m Module,
    name: &'m str,
    registers: Vec<Variable>,
    number: usize,
    position: usize,
}

impl Method<'_> {
    fn translate(mut self, code: &[Op]) {
        for (index, register) in PASSED.into_iter().enumerate() {
            let param = self.b.param(index);
            self.set(register, param);
        }
        let blocks: Vec<_> = (0..=code.len()).map(|_| self.b.block()).collect();
        self.b.jump(blocks[0]);
        for (position, &op) in code.iter().enumerate() {
            self.position = position;
            self.b.switch_to(blocks[position]);
            let next = blocks[position + 1];
            match op {
                Op::SkipIfOdd(tested, target) => {
                    let value = self.get(tested);
                    let is_odd = self.b.trunc(value, Type::BOOL);
                    if position % 4 == 0 {
                        self.b.branch(is_odd, blocks[target], next);
                    } else {
                        self.invoke(self.symbol("throw_if").into(), &[is_odd], blocks[target]);
                        self.b.jump(next);
                    }
                }
                Op::Loop(counter, limit, start) => {
                    let [old, one, limit] = [self.get(counter), self.int(1), self.int(limit)];
                    let new = self.b.add(old, one);
                    self.set(counter, new);
                    let goes_on = self.b.icmp(IntCmp::Slt, new, limit);
                    self.b.branch(goes_on, blocks[start], next);
                }
                _ => {
                    self.simple(op, next);
                    self.b.jump(next);
                }
            }
        }
        self.b.switch_to(blocks[code.len()]);
        let float = self.get(FLOAT);
        let wide = self.b.fptosi(float, Type::I64);
        let first = self.get(0);
        let second = self.b.trunc(wide, Type::I32);
        let result = self.mix(first, second);
        self.b.ret(&[result]);
        self.b.finish().unwrap();
    }

    fn simple(&mut self, op: Op, next: Block) {
        let (to, value) = match op {
            Op::Set(to, value) => (to, self.int(value)),
            Op::Mix(to, from) => {
                let [first, second] = [self.get(to), self.get(from)];
                (to, self.mix(first, second))
            }
            Op::AddToFloat(from) => {
                let [sum, added] = [self.get(FLOAT), self.get(from)];
                let added = self.b.uitofp(added, Type::F64);
                (FLOAT, self.b.fadd(sum, added))
            }
            Op::Move(to, from) => (to, self.get(from)),
            Op::New(to, count) => {
                let words = self.b.int(Type::I64, (INTEGERS / 8 + count) as i64);
                (to, self.call_or_invoke(self.symbol("new").into(), &[words], next))
            }
            Op::GetField(to, object, field) => {
                let address = self.field(object, field);
                (to, self.b.load(type_of(to), address))
            }
            Op::GetElement(to, object, index) => {
                let address = self.element(object, index);
                (to, self.b.load(Type::I32, address))
            }
            Op::SetField(object, field, from) => {
                let [address, value] = [self.field(object, field), self.get(from)];
                return self.b.store(address, value);
            }
            Op::CopyFields(to, from, size) => {
                let to = self.field(to, LINK);
                let from = self.field(from, LINK);
                let size = self.b.int(Type::I64, size as i64);
                return self.b.memmove(to, from, size);
            }
            Op::SetElement(from, object, index) => {
                let [address, value] = [self.element(object, index), self.get(from)];
                return self.b.store(address, value);
            }
            Op::Walk(to, object) => return self.walk(to, object),
            Op::Box(to, from) => {
                let name = if from == FLOAT {
                    "box_float"
                } else {
                    ["box_reference", "box_int"][usize::from(INTS.contains(&from))]
                };
                let value = self.get(from);
                (to, self.call(name, &[value]))
            }
            Op::Unbox(to, from) => {
                let kind = if INTS.contains(&to) { "int" } else { "reference" };
                let boxed = self.get(from);
                let fits = self.call(&format!("is_{kind}"), &[boxed]);
                let state = self.state();
                self.b.guard(fits, &[], &state);
                (to, self.call(&format!("unbox_{kind}"), &[boxed]))
            }
            Op::Call(to, callee) => {
                let args = PASSED.map(|register| self.get(register));
                let state = self.state();
                let callee = Callee::from(self.symbol(&format!("{}.{callee}", self.name)));
                (to, self.call_or_invoke(callee.with_state(&state), &args, next))
            }
            Op::Poll => return drop(self.b.call(self.symbol("poll"), &[])),
            Op::Invalidate => {
                let state = self.state();
                return drop(self.b.call(Callee::from(self.symbol("invalidate")).with_state(&state), &[]));
            }
            Op::Checkpoint => {
                let state = self.state();
                return self.b.checkpoint(&[], &state);
            }
            Op::SkipIfOdd(..) | Op::Loop(..) => unreachable!("these end their blocks"),
        };
        self.set(to, value);
    }

    fn walk(&mut self, to: usize, object: usize) {
        let first = self.field(object, INTEGERS);
        let object = self.get(object);
        let words = self.call("size", &[object]);
        let cursor = self.b.variable(Type::REF);
        let [body, done] = [self.b.block(), self.b.block()];
        let end = self.b.index(object, words, 8);
        self.b.set(cursor, first);
        self.b.jump(body);
        self.b.switch_to(body);
        let at = self.b.get(cursor);
        let next = self.b.offset(at, 8);
        let goes_on = self.b.icmp(IntCmp::Ne, next, end);
        self.b.call(self.symbol("poll"), &[]);
        let [sum, element] = [self.get(to), self.b.load(Type::I32, at)];
        let sum = self.mix(sum, element);
        self.set(to, sum);
        self.b.set(cursor, next);
        self.b.branch(goes_on, body, done);
        self.b.switch_to(done);
    }

    fn field(&mut self, object: usize, offset: u64) -> Value {
        let object = self.get(object);
        let state = self.state();
        self.b.guard_non_null(object, &[], &state);
        self.b.offset(object, offset as i64)
    }

    fn element(&mut self, object: usize, index: usize) -> Value {
        let [first, object, index] = [self.field(object, INTEGERS), self.get(object), self.get(index)];
        let words = self.call("size", &[object]);
        let [words, others] = [self.b.trunc(words, Type::I32), self.int(INTEGERS as u32 / 8)];
        let length = self.b.sub(words, others);
        let is_inside = self.b.icmp(IntCmp::Ult, index, length);
        let state = self.state();
        self.b.guard(is_inside, &[], &state);
        let index = self.b.zext(index, Type::I64);
        self.b.index(first, index, 8)
    }

    fn mix(&mut self, first: Value, second: Value) -> Value {
        let three = self.int(3);
        let product = self.b.mul(first, three);
        self.b.add(product, second)
    }

    fn state(&mut self) -> FrameState {
        let registers: Vec<_> = (0..REGISTERS).map(|register| Some(self.get(register))).collect();
        FrameState::new(self.number as u64, self.position as u64, registers)
    }

    /// An exception leads to `target`.
    fn invoke(&mut self, callee: Callee, args: &[Value], target: Block) -> Vec<Value> {
        let [pad, returned] = [self.b.block(), self.b.block()];
        let results = self.b.invoke(callee, args, pad);
        self.b.jump(returned);
        self.b.switch_to(pad);
        self.b.landing_pad(self.symbol("__gcc_personality_v0"), &[None]);
        self.b.jump(target);
        self.b.switch_to(returned);
        results
    }

    /// For a callee that in fact never throws.
    fn call_or_invoke(&mut self, callee: Callee, args: &[Value], next: Block) -> Value {
        if self.position % 5 == 4 { self.invoke(callee, args, next)[0] } else { self.b.call(callee, args)[0] }
    }

    fn symbol(&self, name: &str) -> Symbol {
        self.names.symbol(name).unwrap()
    }

    fn call(&mut self, name: &str, args: &[Value]) -> Value {
        self.b.call(self.symbol(name), args)[0]
    }

    fn int(&mut self, value: u32) -> Value {
        self.b.int(Type::I32, value.into())
    }

    fn get(&mut self, register: usize) -> Value {
        self.b.get(self.registers[register])
    }

    fn set(&mut self, register: usize, value: Value) {
        self.b.set(self.registers[register], value);
    }
}
