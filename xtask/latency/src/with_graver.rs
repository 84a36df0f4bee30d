//! A program through graver's builder and JIT.

use graver::{Builder, Code, Compiler, IntCmp, Jit, Module, OptLevel, Signature, Type, Value, Variable};

use crate::program::{Operand, Operator, Program, Statement};
use crate::{Contender, Function};

pub struct Graver {
    jit: Jit,
    compiled: Vec<Code>,
}

impl Graver {
    pub fn new(level: OptLevel) -> Graver {
        Graver { jit: Jit::new(Compiler::new().cpu("native").opt_level(level)), compiled: Vec::new() }
    }
}

impl Contender for Graver {
    fn compile(&mut self, program: &Program) -> Function {
        let mut module = Module::new();
        let function = module.declare_function("f", &Signature::new(&[Type::PTR], &[Type::I64])).unwrap();
        let mut b = module.define(function);
        let variables = (0..program.variables).map(|_| b.variable(Type::I64)).collect();
        let mut translator = Translator { words: b.param(0), b, variables };
        (0..program.variables).for_each(|to| translator.statement(&Statement::Load { to, offset: 8 * to as i32 }));
        translator.statements(&program.body);
        let Translator { mut b, variables, .. } = translator;
        let values: Vec<Value> = variables.iter().map(|&variable| b.get(variable)).collect();
        let sum = values.into_iter().reduce(|sum, value| b.add(sum, value)).unwrap();
        b.ret(&[sum]);
        b.finish().unwrap();

        let code = self.jit.add(module).unwrap();
        // SAFETY: The type is the function's, and the code lives as long as `self`.
        let function = unsafe { code.function("f").unwrap() };
        self.compiled.push(code);
        function
    }
}

struct Translator<'m> {
    b: Builder<'m>,
    words: Value,
    variables: Vec<Variable>,
}

impl Translator<'_> {
    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Update { to, operator, operand } => {
                let x = self.b.get(self.variables[to]);
                let y = self.operand(operand);
                let value = match operator {
                    Operator::Add => self.b.add(x, y),
                    Operator::Sub => self.b.sub(x, y),
                    Operator::Mul => self.b.mul(x, y),
                    Operator::Xor => self.b.xor(x, y),
                };
                self.b.set(self.variables[to], value);
            }
            Statement::Load { to, offset } => {
                let address = self.b.offset(self.words, offset.into());
                let value = self.b.load(Type::I64, address);
                self.b.set(self.variables[to], value);
            }
            Statement::Store { from, offset } => {
                let address = self.b.offset(self.words, offset.into());
                let value = self.b.get(self.variables[from]);
                self.b.store(address, value);
            }
            Statement::IfLess { left, right, ref then, ref otherwise } => {
                let x = self.b.get(self.variables[left]);
                let y = self.operand(right);
                let is_less = self.b.icmp(IntCmp::Slt, x, y);
                let [then_block, else_block, join] = [(); 3].map(|()| self.b.block());
                self.b.branch(is_less, then_block, else_block);
                for (block, arm) in [(then_block, then), (else_block, otherwise)] {
                    self.b.switch_to(block);
                    self.statements(arm);
                    self.b.jump(join);
                }
                self.b.switch_to(join);
            }
            Statement::Repeat { count, ref body } => {
                let [zero, one, seven] = [0, 1, 7].map(|value| self.b.int(Type::I64, value));
                let count = self.b.get(self.variables[count]);
                let left = self.b.variable(Type::I64);
                let count = self.b.and(count, seven);
                self.b.set(left, count);
                let [head, done] = [(); 2].map(|()| self.b.block());
                self.b.jump(head);
                self.b.switch_to(head);
                self.statements(body);
                let count = self.b.get(left);
                let fewer = self.b.sub(count, one);
                let goes_on = self.b.icmp(IntCmp::Ne, count, zero);
                self.b.set(left, fewer);
                self.b.branch(goes_on, head, done);
                self.b.switch_to(done);
            }
        }
    }

    fn operand(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Variable(number) => self.b.get(self.variables[number]),
            Operand::Constant(value) => self.b.int(Type::I64, value),
        }
    }
}
