//! A program through Cranelift's builder and JIT, used as its own examples do: contexts are reused.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Value};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use crate::program::{Operand, Operator, Program, Statement};
use crate::{Contender, Function};

pub struct Cranelift {
    module: JITModule,
    context: Context,
    buffers: FunctionBuilderContext,
}

impl Cranelift {
    pub fn new(level: &str) -> Cranelift {
        let mut flags = settings::builder();
        flags.set("opt_level", level).unwrap();
        // It is on by default, but not in production.
        flags.set("enable_verifier", "false").unwrap();
        let isa = cranelift_native::builder().unwrap().finish(settings::Flags::new(flags)).unwrap();
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        Cranelift { context: module.make_context(), module, buffers: FunctionBuilderContext::new() }
    }
}

impl Contender for Cranelift {
    fn compile(&mut self, program: &Program) -> Function {
        let Cranelift { module, context, buffers } = self;
        context.func.signature.params.push(AbiParam::new(I64));
        context.func.signature.returns.push(AbiParam::new(I64));
        let id = module.declare_anonymous_function(&context.func.signature).unwrap();
        let mut b = FunctionBuilder::new(&mut context.func, buffers);
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        b.seal_block(entry);
        let variables = (0..program.variables).map(|_| b.declare_var(I64)).collect();
        let mut translator = Translator { words: b.block_params(entry)[0], b, variables };
        (0..program.variables).for_each(|to| translator.statement(&Statement::Load { to, offset: 8 * to as i32 }));
        translator.statements(&program.body);
        let Translator { mut b, variables, .. } = translator;
        let values: Vec<Value> = variables.iter().map(|&variable| b.use_var(variable)).collect();
        let sum = values.into_iter().reduce(|sum, value| b.ins().iadd(sum, value)).unwrap();
        b.ins().return_(&[sum]);
        b.finalize(module.target_config());

        module.define_function(id, context).unwrap();
        module.clear_context(context);
        module.finalize_definitions().unwrap();
        // SAFETY: The type is the function's, and the code is never freed.
        unsafe { std::mem::transmute::<*const u8, Function>(module.get_finalized_function(id)) }
    }
}

struct Translator<'f> {
    b: FunctionBuilder<'f>,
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
                let x = self.b.use_var(self.variables[to]);
                let y = self.operand(operand);
                let value = match operator {
                    Operator::Add => self.b.ins().iadd(x, y),
                    Operator::Sub => self.b.ins().isub(x, y),
                    Operator::Mul => self.b.ins().imul(x, y),
                    Operator::Xor => self.b.ins().bxor(x, y),
                };
                self.b.def_var(self.variables[to], value);
            }
            Statement::Load { to, offset } => {
                let value = self.b.ins().load(I64, MemFlagsData::trusted(), self.words, offset);
                self.b.def_var(self.variables[to], value);
            }
            Statement::Store { from, offset } => {
                let value = self.b.use_var(self.variables[from]);
                self.b.ins().store(MemFlagsData::trusted(), value, self.words, offset);
            }
            Statement::IfLess { left, right, ref then, ref otherwise } => {
                let x = self.b.use_var(self.variables[left]);
                let y = self.operand(right);
                let is_less = self.b.ins().icmp(IntCC::SignedLessThan, x, y);
                let [then_block, else_block, join] = [(); 3].map(|()| self.b.create_block());
                self.b.ins().brif(is_less, then_block, &[], else_block, &[]);
                for (block, arm) in [(then_block, then), (else_block, otherwise)] {
                    self.b.switch_to_block(block);
                    self.b.seal_block(block);
                    self.statements(arm);
                    self.b.ins().jump(join, &[]);
                }
                self.b.switch_to_block(join);
                self.b.seal_block(join);
            }
            Statement::Repeat { count, ref body } => {
                let [one, seven] = [1, 7].map(|value| self.b.ins().iconst(I64, value));
                let count = self.b.use_var(self.variables[count]);
                let left = self.b.declare_var(I64);
                let count = self.b.ins().band(count, seven);
                self.b.def_var(left, count);
                let [head, done] = [(); 2].map(|()| self.b.create_block());
                self.b.ins().jump(head, &[]);
                self.b.switch_to_block(head);
                self.statements(body);
                let count = self.b.use_var(left);
                let fewer = self.b.ins().isub(count, one);
                self.b.def_var(left, fewer);
                self.b.ins().brif(count, head, &[], done, &[]);
                self.b.seal_block(head);
                self.b.switch_to_block(done);
                self.b.seal_block(done);
            }
        }
    }

    fn operand(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Variable(number) => self.b.use_var(self.variables[number]),
            Operand::Constant(value) => self.b.ins().iconst(I64, value),
        }
    }
}
