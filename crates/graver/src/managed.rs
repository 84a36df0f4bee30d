//! Support for languages with a garbage collector, speculation and deoptimization.
//!
//! graver knows no object model. The front end defines allocation, barriers, type tests and boxing as ordinary
//! functions, and gives each a [`Role`]. Calls of them stay whole while the optimizer reasons about them, and are
//! inlined last. A function with [`Attribute::Managed`](crate::Attribute::Managed) has a stack map at every call, and a
//! [`RuntimeCall`] sees those as a [`Stack`].
//!
//! ```
//! use graver::managed::{FrameState, Slot};
//! use graver::{Attribute, Compiler, IntCmp, Jit, Module, Signature, Type};
//!
//! // Halves a number, on the guess that it is even.
//! let mut module = Module::new();
//! let halve = module.declare_function("halve", &Signature::new(&[Type::I64], &[Type::I64]))?;
//! module.add_attribute(halve, Attribute::Managed)?;
//! let mut b = module.define(halve);
//! let (x, zero, one) = (b.param(0), b.int(Type::I64, 0), b.int(Type::I64, 1));
//! let low_bit = b.and(x, one);
//! let is_even = b.icmp(IntCmp::Eq, low_bit, zero);
//! b.guard(is_even, &[], &FrameState::new(7, 0, [Some(x)]));
//! let half = b.ashr(x, one);
//! b.ret(&[half]);
//! b.finish()?;
//!
//! // A real runtime would go on in its interpreter.
//! let jit = Jit::new(Compiler::new());
//! let exit = jit.runtime_call(|stack| {
//!     let state = stack.top().and_then(|frame| frame.state()).unwrap();
//!     let Slot::Int { value, .. } = state.frames[0].registers[0] else { unreachable!() };
//!     // SAFETY: The function returns an integer, and any will do.
//!     unsafe { stack.set_result(3 * value + 1) };
//! })?;
//! jit.define(graver::managed::DEOPTIMIZE, exit.address());
//! let code = jit.add(module)?;
//! // SAFETY: The type is that of the function, and `code` and `exit` outlive the calls.
//! let halve: extern "C" fn(i64) -> i64 = unsafe { code.function("halve")? };
//! assert_eq!([halve(10), halve(5)], [5, 16]);
//! # Ok::<(), graver::Error>(())
//! ```

use graver_ir::{self as ir, FnAttrs};
#[doc(inline)]
pub use graver_jit::managed::{
    Arguments, Counts, Frame, RootKind, RuntimeCall, Slot, Stack, State, VirtualFrame, VirtualObject,
};

use crate::module::located;
use crate::{Error, Module, Symbol, Value, misuse};

/// The function that a failed guard calls, with the guard's arguments and state. What it returns, the frame returns.
pub const DEOPTIMIZE: &str = "__llvm_deoptimize";

/// What the optimizer may assume of a function's calls. A broken promise is undefined behaviour.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Role {
    /// Nothing.
    Opaque,
    /// The result depends on the arguments alone, and nothing else happens: a type test, boxing, an array's length.
    Pure,
    /// A second call with the same arguments does nothing, and gives the same result: initializing or resolving.
    Once,
    /// Gives a new object, and changes nothing else that the program can see. The object is published.
    Allocate {
        /// The object is zero from this offset on.
        header_bytes: u32,
    },
    /// Changes nothing that the program can see, but may let the collector run.
    Poll,
    /// Tells the collector of an access to the object that is its first argument. It doesn't collect.
    Barrier,
    /// A barrier that an object doesn't need until the first safepoint after its allocation.
    OldBarrier,
}

/// What a pure operation gives for the result of another operation.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Fold {
    /// This argument of the other, counted from 0.
    Argument(u32),
    /// This integer.
    Constant(i64),
}

/// Accesses of two different classes never touch the same memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct AliasClass {
    pub(crate) tag: ir::AliasTag,
    pub(crate) stamp: u32,
}

/// How the runtime could go on from one point of a method. Inlining adds the frames of the callers.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct FrameState {
    /// Outermost first: the method and the position, and the registers.
    pub(crate) frames: Vec<([u64; 2], Vec<Option<Value>>)>,
}

impl FrameState {
    /// `method` and `position` mean nothing to graver. A register is a scalar of at most 64 bits, or `None` if dead.
    pub fn new(method: u64, position: u64, registers: impl IntoIterator<Item = Option<Value>>) -> FrameState {
        FrameState { frames: vec![([method, position], registers.into_iter().collect())] }
    }

    /// For a front end that inlines by itself: this state, within the call that has the state `caller`.
    #[must_use]
    pub fn within(self, caller: &FrameState) -> FrameState {
        FrameState { frames: caller.frames.iter().cloned().chain(self.frames).collect() }
    }
}

fn calls(body: &ir::Function, callee: ir::SymbolId) -> bool {
    let addresses = body.symbols().filter(|&(_, symbol)| symbol == callee);
    addresses.flat_map(|(address, _)| body.uses(address)).any(|slot| body.is_direct_call(slot))
}

/// # Managed code
impl Module {
    /// Makes a function an operation. Only such a function may convert between references and integers. Any call in it
    /// that can collect takes the state of the call that it is expanded at. Do this before building it or its calls.
    #[track_caller]
    pub fn set_role(&mut self, function: Symbol, role: Role) -> Result<(), Error> {
        let (id, declaration) = located(self.declaration(function))?;
        if declaration.is_defined {
            return Err(misuse("a function must get its role before its body"));
        }
        // A call is checked, and its function marked as managed, when it is built.
        if self.unit.bodies.values().flatten().any(|body| calls(body, id)) {
            return Err(misuse("a function must get its role before its calls"));
        }
        let (role, header_bytes) = match role {
            Role::Opaque => (ir::Role::Opaque, 0),
            // The optimizer would take the copies for unread, or for unwritten.
            Role::Pure | Role::Poll if self.uses_callers_copies(id) => (ir::Role::Opaque, 0),
            Role::Pure => (ir::Role::Pure, 0),
            Role::Once => (ir::Role::Once, 0),
            Role::Allocate { header_bytes } => (ir::Role::Allocate, header_bytes),
            Role::Poll => (ir::Role::Poll, 0),
            Role::Barrier => (ir::Role::Barrier, 0),
            Role::OldBarrier => (ir::Role::OldBarrier, 0),
        };
        let declaration = self.declaration_mut(id);
        declaration.operation = Some(Box::new(ir::Operation { header_bytes, ..ir::Operation::new(role) }));
        declaration.attrs |= FnAttrs::MANAGED;
        Ok(())
    }

    /// Says what the [pure](Role::Pure) operation `consumer` gives when its first argument is a result of the operation
    /// `producer`: that unboxing undoes boxing, say, or that a new array has the length that was asked for.
    #[track_caller]
    pub fn add_fold(&mut self, consumer: Symbol, producer: Symbol, fold: Fold) -> Result<(), Error> {
        let (consumer, _) = located(self.declaration(consumer))?;
        let (producer, _) = located(self.declaration(producer))?;
        let producer = self.unit.module.symbols[producer].name.clone();
        let outcome = match fold {
            Fold::Argument(index) => ir::FoldOutcome::Argument(index),
            Fold::Constant(value) => ir::FoldOutcome::Constant(value),
        };
        let operation = match &mut self.declaration_mut(consumer).operation {
            Some(operation) if operation.role == ir::Role::Pure => operation,
            _ => return Err(misuse("only a pure operation can have folds")),
        };
        if producer.contains(&b',') {
            return Err(misuse("a producer's name can't contain a comma"));
        }
        operation.folds.push(ir::Fold { producer, outcome });
        Ok(())
    }

    /// The alias class of this name: one for each field, say, and one for each type of array element.
    pub fn alias_class(&mut self, name: &str) -> AliasClass {
        const ROOT: &[u8] = b"graver alias classes";
        let ir::AliasTags { types, tags } = std::sync::Arc::make_mut(&mut self.unit.module.alias_tags);
        let known_root = types.iter().find(|(_, (type_name, _))| **type_name == *ROOT);
        let root = match known_root {
            Some((root, _)) => root,
            None => types.push((ROOT.into(), Vec::new())),
        };
        // A class is a scalar type directly below the root.
        let fields = vec![(0, root)];
        let known_tag = tags.iter().find(|&(_, &(ty, _, _))| {
            let (type_name, type_fields) = &types[ty];
            **type_name == *name.as_bytes() && *type_fields == fields
        });
        let tag = match known_tag {
            Some((tag, _)) => tag,
            None => {
                let ty = types.push((name.as_bytes().into(), fields));
                tags.push((ty, ty, 0))
            }
        };
        AliasClass { tag, stamp: self.stamp_of(name.as_bytes()) }
    }

    pub(crate) fn has_alias_class(&self, class: AliasClass) -> bool {
        let ir::AliasTags { types, tags } = &*self.unit.module.alias_tags;
        let Some(&(ty, _, _)) = tags.get(class.tag) else { return false };
        let (name, _) = &types[ty];
        self.stamp_of(name) == class.stamp
    }

    /// Promises that any access to an address below `bytes` faults, up to 16 MiB. The default is 4,096.
    pub fn set_guard_size(&mut self, bytes: u32) {
        self.unit.module.managed.guard_bytes = bytes.min(1 << 24);
    }

    /// Makes every guard fail, to test a runtime's deoptimization.
    pub fn fail_guards(&mut self, is_on: bool) {
        self.unit.module.managed.fails_guards = is_on;
    }
}
