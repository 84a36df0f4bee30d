//! The builder of function bodies.
//!
//! Methods never fail. The first mistake is kept, with the line that made it, and the verifier finds the rest when the
//! body is finished. So each method checks only what the graph itself can't represent.

mod arithmetic;
mod c_values;
mod calls;
mod control;
mod intrinsics;
mod lines;
mod managed;
mod memory;
mod variables;

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

use graver_ir::{self as ir, Diagnostic, EntityRef, Function, Loc, NodeData, Op, SymbolId, Verifier};

pub use arithmetic::{Flag, FloatCmp, IntCmp};
pub use calls::Callee;
pub(crate) use lines::SourceFiles;
pub use memory::{Access, AtomicOp, Ordering};
pub use variables::Variable;

use crate::c_abi::Lowered;
use crate::module::{is_reserved, new_stamp};
use crate::{Error, Module, Symbol, Type};

const FOREIGN_VALUE: &str = "the value belongs to another function";

/// A constant, a parameter or an instruction's result, in one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Value {
    form: ValueForm,
    stamp: u32,
}

/// A constant enters the graph only when it is used, so making one doesn't borrow the builder mutably.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum ValueForm {
    Node(ir::Value),
    /// Above the low word, all bits are ones if `is_negative`, which only a wider type is.
    Number {
        ty: ir::Type,
        low_word: u64,
        is_negative: bool,
    },
    Poison(ir::Type),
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
/// let (old_sum, old_count) = (b.get(sum), b.get(count));
/// let new_count = b.add(old_count, b.int(Type::I64, 1));
/// let new_sum = b.add(old_sum, new_count);
/// b.set(count, new_count);
/// b.set(sum, new_sum);
/// let goes_on = b.icmp(IntCmp::Slt, new_count, b.param(0));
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
    variables: Vec<variables::LastAccess>,
    personality: Option<SymbolId>,
    mistake: Option<Diagnostic>,
    /// A mistake of a method that takes `&self`.
    early_mistake: OnceLock<(&'static Location<'static>, String)>,
    /// If the function has a C signature, how that is passed, and its parameters.
    c_signature: Option<Arc<Lowered>>,
    c_params: Vec<Value>,
    lines: lines::Lines,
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
        if let (Some(symbol), None) = (symbol, &mistake) {
            module.unfinished.insert(symbol, block_locs[0]);
        }
        let c_function = symbol.and_then(|symbol| module.c_functions.get(&symbol)).zip(module.bound_platform);
        let c_signature = c_function.map(|(c, platform)| Arc::new(c.lower(&platform, &[]).expect("it was declared")));
        let mut builder = Builder {
            module,
            symbol,
            f,
            stamp,
            current: Function::ENTRY,
            block_locs,
            incoming,
            variables: Vec::new(),
            personality: None,
            mistake,
            early_mistake: OnceLock::new(),
            c_signature: None,
            c_params: Vec::new(),
            lines: lines::Lines::default(),
        };
        if let Some(lowered) = c_signature {
            if lowered.signature.params.len() == builder.f.params().len() {
                builder.c_params = builder.receive_c_params(&lowered);
                builder.c_signature = Some(lowered);
            } else {
                builder.fail("the modules that were linked give the function different parameters");
            }
        }
        builder
    }

    /// Verifies the body and adds it to the module.
    pub fn finish(mut self) -> Result<(), Error> {
        if let Some(symbol) = self.symbol {
            self.module.unfinished.remove(&symbol);
        }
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
        self.f.locations = self.lines.locations();
        self.module.unit.bodies[symbol] = Some(self.f);
        Ok(())
    }

    /// Gives the function's symbol, or the first mistake.
    fn complete_and_verify(&mut self) -> Result<SymbolId, Diagnostic> {
        self.take_early_mistake();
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
    pub fn param(&self, index: usize) -> Value {
        let param = match self.c_signature {
            Some(_) => self.c_params.get(index).copied(),
            None => self.f.params().get(index).map(|&param| self.wrap(param)),
        };
        let caller = Location::caller();
        param.unwrap_or_else(|| self.fail_early(caller, format!("the function has no parameter {index}")))
    }

    /// The type of a value.
    #[track_caller]
    pub fn type_of(&self, value: Value) -> Type {
        if !self.is_own(value) {
            self.fail_early(Location::caller(), FOREIGN_VALUE.into());
            return Type::I64;
        }
        match value.form {
            ValueForm::Node(node) => Type(self.f.ty(node)),
            ValueForm::Number { ty, .. } | ValueForm::Poison(ty) => Type(ty),
        }
    }

    /// An integer or an address, truncated or sign-extended to fit. For a vector, in every lane.
    ///
    /// Like the other constants and the parameters, it can be written among the arguments of another method, as in
    /// `b.add(b.param(0), b.int(Type::I64, 1))`.
    #[track_caller]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        if ty.0.is_float() {
            return self.fail_early(Location::caller(), format!("`int` can't make a `{ty}`"));
        }
        self.number(ty, value as u64, value < 0)
    }

    /// A constant [`Type::BOOL`].
    pub fn bool(&self, value: bool) -> Value {
        self.number(Type::BOOL, value.into(), false)
    }

    /// A constant `f32`.
    pub fn f32(&self, value: f32) -> Value {
        self.number(Type::F32, value.to_bits().into(), false)
    }

    /// A constant `f64`.
    pub fn f64(&self, value: f64) -> Value {
        self.number(Type::F64, value.to_bits(), false)
    }

    /// A constant of any type from its bits, low word first, truncated or zero-extended. For a vector, in every lane.
    pub fn bits(&mut self, ty: Type, words: &[u64]) -> Value {
        match *words {
            [] => self.number(ty, 0, false),
            [word] => self.number(ty, word, false),
            _ => {
                let constant = self.f.wide_constant(ty.0, words);
                self.wrap(constant)
            }
        }
    }

    /// A value that must not affect the program's behaviour.
    pub fn poison(&self, ty: Type) -> Value {
        Value { form: ValueForm::Poison(ty.0), stamp: self.stamp }
    }

    fn number(&self, Type(ty): Type, word: u64, is_negative: bool) -> Value {
        let low_word = word & ir::low_mask(ty.bits().min(64));
        Value {
            form: ValueForm::Number { ty, low_word, is_negative: is_negative && ty.bits() > 64 },
            stamp: self.stamp,
        }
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

    fn wrap(&self, node: ir::Value) -> Value {
        Value { form: ValueForm::Node(node), stamp: self.stamp }
    }

    fn is_own(&self, value: Value) -> bool {
        let is_beyond = matches!(value.form, ValueForm::Node(node) if node.index() >= self.f.value_count());
        value.stamp == self.stamp && !is_beyond
    }

    #[track_caller]
    fn own(&mut self, value: Value) -> ir::Value {
        let value = if self.is_own(value) { value } else { self.fail(FOREIGN_VALUE) };
        match value.form {
            ValueForm::Node(node) => node,
            ValueForm::Number { ty, low_word, is_negative: true } => self.f.signed_constant(ty, low_word as i64),
            ValueForm::Number { ty, low_word, is_negative: false } => self.f.constant(ty, low_word),
            ValueForm::Poison(ty) => self.f.poison(ty),
        }
    }

    /// The location of what is being built.
    #[track_caller]
    fn here(&mut self) -> Loc {
        let position = self.module.origins.here();
        self.lines.note(position);
        position
    }

    #[cold]
    fn fail_early(&self, caller: &'static Location<'static>, complaint: String) -> Value {
        self.early_mistake.get_or_init(|| (caller, complaint));
        self.poison(Type::I64)
    }

    fn take_early_mistake(&mut self) {
        if let Some((caller, complaint)) = self.early_mistake.take() {
            let loc = self.module.origins.of(caller);
            self.mistake.get_or_insert_with(|| Diagnostic::new(loc, complaint));
        }
    }

    /// Records a mistake, and returns something to go on with.
    #[cold]
    #[track_caller]
    fn fail(&mut self, complaint: impl Into<String>) -> Value {
        self.take_early_mistake();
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
        let loc = self.here();
        let node = self.f.at_end(self.current, loc).node_with_results(data, &owned, results);
        self.f.note_managed(&self.module.unit.module, node);
        self.wrap(node)
    }

    #[track_caller]
    fn emit_pair(&mut self, data: NodeData, operands: &[Value], results: [ir::Type; 2]) -> (Value, Value) {
        let first = self.emit_with_results(data, operands, &results);
        let node = self.own(first);
        (first, self.wrap(self.f.result(node, 1)))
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
