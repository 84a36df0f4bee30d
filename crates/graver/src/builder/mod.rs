//! The builder of function bodies.
//!
//! Methods never fail. The first mistake is kept, with the line that made it, and the verifier finds the rest when the
//! body is finished. So each method checks only what the graph itself can't represent.

mod arithmetic;
mod calls;
mod control;
mod managed;
mod memory;

use std::fmt;

use graver_ir::{self as ir, Diagnostic, EntityRef, Function, Loc, NodeData, Op, SymbolId, Verifier};

pub use arithmetic::{Flag, FloatCmp, IntCmp};
pub use calls::Callee;
pub use memory::{Access, AtomicOp, Ordering, Variable};

use crate::module::{is_reserved, new_stamp};
use crate::{Error, Module, Symbol, Type};

/// A constant, a parameter or an instruction's result, in one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Value {
    inner: ir::Value,
    stamp: u32,
}

/// A run of instructions in one function, which ends in a jump, a branch or a return.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Block {
    inner: ir::Block,
    stamp: u32,
}

/// Builds the body of one function, starting in its entry block. [`Module::define`] makes one.
///
/// A mistake doesn't stop the building: [`Builder::finish`] reports the first, with the line that made it. Use
/// [variables](Builder::variable) for whatever changes, and no phis are needed.
///
/// ```
/// use graver::{IntCmp, Module, Signature, Type};
///
/// let mut module = Module::new();
/// let triangle = module.declare_function("triangle", &Signature::new(&[Type::I64], &[Type::I64]))?;
/// let mut b = module.define(triangle);
/// let (sum, count) = (b.variable(Type::I64), b.variable(Type::I64));
/// let (body, done) = (b.block(), b.block());
/// b.jump(body);
///
/// b.switch_to(body);
/// let (old_sum, old_count, one) = (b.get(sum), b.get(count), b.int(Type::I64, 1));
/// let new_count = b.add(old_count, one);
/// let new_sum = b.add(old_sum, new_count);
/// b.set(count, new_count);
/// b.set(sum, new_sum);
/// let limit = b.param(0);
/// let goes_on = b.icmp(IntCmp::Slt, new_count, limit);
/// b.branch(goes_on, body, done);
///
/// b.switch_to(done);
/// b.ret(&[new_sum]);
/// b.finish()?;
/// # Ok::<(), graver::Error>(())
/// ```
#[must_use = "a body is added to its module by `finish`"]
pub struct Builder<'m> {
    module: &'m mut Module,
    /// `None` after a mistake in `define`.
    symbol: Option<SymbolId>,
    f: Box<Function>,
    /// Tells this function's values and blocks from another's.
    stamp: u32,
    current: ir::Block,
    /// Where each block was made.
    block_locs: Vec<Loc>,
    incoming: Vec<control::PhiInput>,
    personality: Option<SymbolId>,
    mistake: Option<Diagnostic>,
}

impl<'m> Builder<'m> {
    #[track_caller]
    pub(crate) fn new(module: &'m mut Module, function: Symbol) -> Builder<'m> {
        let block_locs = vec![module.origins.here()];
        let (symbol, f, complaint) = match module.declaration(function) {
            Ok((id, declared)) => {
                let name = &module.unit.module.symbols[id].name;
                let complaint = if declared.is_defined {
                    Some("the function already has a body".to_owned())
                } else if is_reserved(name) {
                    Some("a built-in function can't have a body".to_owned())
                } else {
                    None
                };
                (Some(id), Function::new(&declared.signature, declared.attrs), complaint)
            }
            Err(complaint) => (None, Function::new(&Default::default(), Default::default()), Some(complaint)),
        };
        let mistake = complaint.map(|complaint| Diagnostic::new(block_locs[0], complaint));
        let f = Box::new(f);
        let stamp = new_stamp();
        let incoming = Vec::new();
        Builder { module, symbol, f, stamp, current: Function::ENTRY, block_locs, incoming, personality: None, mistake }
    }

    /// Verifies the body and adds it to the module.
    pub fn finish(mut self) -> Result<(), Error> {
        let symbol = match self.complete_and_verify() {
            Ok(symbol) => symbol,
            Err(mut mistake) => {
                if let Some(symbol) = self.symbol {
                    mistake = mistake.in_function(&self.module.unit.module.symbols[symbol].name);
                }
                return Err(self.module.origins.blame(mistake));
            }
        };
        for label in self.f.blocks().filter_map(|block| self.f.label(block)) {
            self.module.unit.module.symbols[label].is_dead = false;
        }
        let declaration = self.module.declaration_mut(symbol);
        declaration.is_defined = true;
        declaration.personality = self.personality;
        let entry = &mut self.module.unit.module.symbols[symbol];
        if entry.linkage == ir::Linkage::ExternWeak {
            entry.linkage = ir::Linkage::Weak;
        }
        self.module.unit.bodies[symbol] = Some(self.f);
        Ok(())
    }

    /// Gives the function's symbol, or the first mistake.
    fn complete_and_verify(&mut self) -> Result<SymbolId, Diagnostic> {
        if let Some(mistake) = self.mistake.take() {
            return Err(mistake);
        }
        self.close_blocks()?;
        self.fill_phis()?;
        let symbol = self.symbol.expect("a missing function is a mistake");
        Verifier::default().check_written(&self.module.unit.module, symbol, &self.f)?;
        Ok(symbol)
    }

    /// As [`Module::declare_function`], for a need that arises while building.
    #[track_caller]
    pub fn declare_function(&mut self, name: &str, signature: &crate::Signature) -> Result<Symbol, Error> {
        self.module.declare_function(name, signature)
    }

    /// As [`Module::add_global`], for a need that arises while building.
    #[track_caller]
    pub fn add_global(&mut self, name: &str, global: crate::Global) -> Result<Symbol, Error> {
        self.module.add_global(name, global)
    }

    /// The function's parameter `index`, counted from 0.
    #[track_caller]
    pub fn param(&mut self, index: usize) -> Value {
        match self.f.params().get(index) {
            Some(&param) => self.wrap(param),
            None => self.fail(format!("the function has no parameter {index}")),
        }
    }

    /// The type of a value.
    #[track_caller]
    pub fn type_of(&mut self, value: Value) -> Type {
        let value = self.own(value);
        Type(self.f.ty(value))
    }

    /// An integer or an address, truncated or sign-extended to fit. For a vector, in every lane.
    #[track_caller]
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        if ty.0.is_float() {
            return self.fail(format!("`int` can't make a `{ty}`"));
        }
        let constant = self.f.signed_constant(ty.0, value);
        self.wrap(constant)
    }

    /// A constant `f32`.
    pub fn f32(&mut self, value: f32) -> Value {
        self.bits(Type::F32, &[value.to_bits().into()])
    }

    /// A constant `f64`.
    pub fn f64(&mut self, value: f64) -> Value {
        self.bits(Type::F64, &[value.to_bits()])
    }

    /// A constant of any type from its bits, low word first, truncated or zero-extended. For a vector, in every lane.
    pub fn bits(&mut self, ty: Type, words: &[u64]) -> Value {
        let constant = self.f.wide_constant(ty.0, if words.is_empty() { &[0] } else { words });
        self.wrap(constant)
    }

    /// A value that must not affect the program's behaviour.
    pub fn poison(&mut self, ty: Type) -> Value {
        let constant = self.f.poison(ty.0);
        self.wrap(constant)
    }

    /// The address of a function or a variable; of a thread-local one, the running thread's.
    #[track_caller]
    pub fn address(&mut self, symbol: Symbol) -> Value {
        let id = match self.module.id(symbol) {
            Ok(id) => id,
            Err(complaint) => return self.fail(complaint),
        };
        let address = self.f.symbol(id, 0);
        if self.module.unit.module.is_thread_local(id) {
            self.emit(NodeData::new(Op::ThreadLocalAddress, ir::Type::PTR), &[self.wrap(address)])
        } else {
            self.wrap(address)
        }
    }

    fn wrap(&self, inner: ir::Value) -> Value {
        Value { inner, stamp: self.stamp }
    }

    #[track_caller]
    fn own(&mut self, value: Value) -> ir::Value {
        let is_own = value.stamp == self.stamp && value.inner.index() < self.f.value_count();
        if is_own { value.inner } else { self.fail("the value belongs to another function").inner }
    }

    /// Records a mistake, and returns something to go on with.
    #[cold]
    #[track_caller]
    fn fail(&mut self, complaint: impl Into<String>) -> Value {
        let loc = self.module.origins.here();
        self.mistake.get_or_insert_with(|| Diagnostic::new(loc, complaint));
        self.poison(Type::I64)
    }

    #[track_caller]
    fn accept<T>(&mut self, outcome: Result<T, String>) -> Option<T> {
        match outcome {
            Ok(value) => Some(value),
            Err(complaint) => {
                self.fail(complaint);
                None
            }
        }
    }

    #[track_caller]
    fn emit(&mut self, data: NodeData, operands: &[Value]) -> Value {
        let results = if data.ty == ir::Type::VOID { &[] } else { std::slice::from_ref(&data.ty) };
        self.emit_with_results(data, operands, results)
    }

    #[track_caller]
    fn emit_with_results(&mut self, data: NodeData, operands: &[Value], results: &[ir::Type]) -> Value {
        if self.is_terminated() {
            self.fail(format!("`{}` follows the end of its block", data.op.name()));
        }
        let mut owned = smallvec::SmallVec::<[ir::Value; 8]>::new();
        for &operand in operands {
            owned.push(self.own(operand));
        }
        let node = self.f.at_end(self.current, self.module.origins.here()).node_with_results(data, &owned, results);
        self.f.note_managed(&self.module.unit.module, node);
        self.wrap(node)
    }

    #[track_caller]
    fn emit_pair(&mut self, data: NodeData, operands: &[Value], results: [ir::Type; 2]) -> (Value, Value) {
        let first = self.emit_with_results(data, operands, &results);
        (first, self.wrap(self.f.result(first.inner, 1)))
    }
}

impl fmt::Debug for Builder<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Builder")
            .field("block", &self.current)
            .field("mistake", &self.mistake)
            .finish_non_exhaustive()
    }
}
