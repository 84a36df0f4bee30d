//! What the graph knows of managed code.
//!
//! graver knows no object model. A high-level operation is a call of one of the embedder's functions, whose
//! declaration gives it a [`Role`]; it stays a call while the optimizer reasons about it, and is inlined last. So its
//! meaning is that of its body.
//!
//! A *state* (a deoptimization state) tells the runtime how to go on without the compiled code. Its values are the
//! last operands of a call, where every pass sees them as ordinary uses, and [`Bundle`]s say how they are grouped.

use std::ops::Range;
use std::sync::Arc;

use crate::{FnAttrs, Function, Module, Op, RuntimeFn, Type, Value};

impl Type {
    /// A pointer into an object that the collector may move, or null.
    pub const REFERENCE: Type = Type::ptr(1);
    /// A value of a dynamic language, which may be a tagged reference.
    pub const DYNAMIC: Type = Type::ptr(2);
    /// Only in a state, and only as a constant: the number of one of its [`BundleKind::Object`]s.
    pub const VIRTUAL_OBJECT: Type = Type::ptr(3);

    /// Whether the collector must know of a value of this type, or of its lanes.
    #[inline]
    pub const fn is_managed(self) -> bool {
        matches!(self.address_space(), 1 | 2)
    }
}

/// What the optimizer may assume of the calls of a function.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// Nothing.
    Opaque,
    /// The result depends on the arguments alone, and nothing else happens.
    Pure,
    /// A second call with the same arguments does nothing, and gives the same result.
    Once,
    /// Gives a new object, which is zero past its header, and changes nothing else that the program can see.
    Allocate,
    /// Changes nothing that the program can see.
    Poll,
    /// Tells the collector of an access to the object that is its first argument.
    Barrier,
    /// A barrier that an object doesn't need until the first safepoint after its allocation.
    OldBarrier,
    /// No embedder's: deoptimizes unless its first argument is true.
    Guard,
    /// No embedder's: leaves the frame, inlined ones included, and has the runtime finish its work.
    Deoptimize,
    /// No embedder's: does nothing, but the optimizer may put guards here.
    Checkpoint,
}

impl Role {
    /// The roles that the embedder's functions can have.
    pub const NAMED: [(&str, Role); 7] = [
        ("opaque", Role::Opaque),
        ("pure", Role::Pure),
        ("once", Role::Once),
        ("allocate", Role::Allocate),
        ("poll", Role::Poll),
        ("barrier", Role::Barrier),
        ("old-barrier", Role::OldBarrier),
    ];

    /// The role that goes with a function's name.
    pub fn of_name(name: &[u8]) -> Option<Role> {
        match name {
            b"graver.guard" | b"llvm.experimental.guard" => Some(Role::Guard),
            b"graver.checkpoint" => Some(Role::Checkpoint),
            b"llvm.experimental.deoptimize" | b"__llvm_deoptimize" => Some(Role::Deoptimize),
            _ => name.starts_with(b"llvm.experimental.deoptimize.").then_some(Role::Deoptimize),
        }
    }

    pub fn is_built_in(self) -> bool {
        matches!(self, Role::Guard | Role::Deoptimize | Role::Checkpoint)
    }
}

/// A function that has a role.
#[derive(Clone, Debug)]
pub struct Operation {
    pub role: Role,
    /// For an allocation, how many bytes at the start of the object may be other than zero.
    pub header_bytes: u32,
    pub folds: Vec<Fold>,
    /// What its calls become, once the optimizer has set the body aside.
    pub expansion: Option<Arc<Function>>,
}

impl Operation {
    pub fn new(role: Role) -> Operation {
        Operation { role, header_bytes: 0, folds: Vec::new(), expansion: None }
    }
}

/// What a pure operation gives when its first argument is the result of the function named `producer`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Fold {
    pub producer: Box<[u8]>,
    pub outcome: FoldOutcome,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FoldOutcome {
    /// This argument of the producer.
    Argument(u32),
    Constant(i64),
}

/// A run of the values of a state.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Bundle {
    pub kind: BundleKind,
    pub len: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum BundleKind {
    /// LLVM's state: values that mean nothing to graver. It stands alone.
    Deopt,
    /// A method and a position in it, both constants, and then a value for each virtual register; poison if it is
    /// dead. Callers come first.
    Frame,
    /// An object that was never allocated: the number of the allocation's arguments, those, and then an offset and a
    /// value for each field that may not be zero. Objects follow the frames.
    Object,
}

impl BundleKind {
    pub const ALL: [BundleKind; 3] = [BundleKind::Deopt, BundleKind::Frame, BundleKind::Object];

    pub fn name(self) -> &'static str {
        match self {
            BundleKind::Deopt => "deopt",
            BundleKind::Frame => "graver.frame",
            BundleKind::Object => "graver.object",
        }
    }
}

/// What holds for all the managed code of a module.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ManagedSettings {
    /// Any access to an address below this faults.
    pub guard_bytes: u32,
    /// A stress test: every guard deoptimizes.
    pub fails_guards: bool,
}

impl Default for ManagedSettings {
    fn default() -> ManagedSettings {
        ManagedSettings { guard_bytes: 4096, fails_guards: false }
    }
}

impl Module {
    /// The operation that `node` calls, if it is such a call.
    #[inline]
    pub fn operation(&self, f: &Function, node: Value) -> Option<&Operation> {
        if !matches!(f.op(node), Op::Call | Op::Invoke) {
            return None;
        }
        let callee = f.callee(node)?;
        self.symbols[callee].as_function()?.operation.as_deref()
    }

    #[inline]
    pub fn role(&self, f: &Function, node: Value) -> Option<Role> {
        if f.op(node) == Op::Call && f.as_runtime(f.operand(node, 0)) == Some(RuntimeFn::DEOPTIMIZE) {
            return Some(Role::Deoptimize);
        }
        self.operation(f, node).map(|operation| operation.role)
    }
}

impl Function {
    #[inline]
    pub fn is_managed(&self) -> bool {
        self.attrs.intersects(FnAttrs::MANAGED.union(FnAttrs::COLLECTED).union(FnAttrs::SETS_THREAD))
    }

    /// Marks the function as managed if `node`, which a reader or a builder has just made, calls for it.
    #[inline]
    pub fn note_managed(&mut self, module: &Module, node: Value) {
        let is_managed = match self.op(node) {
            Op::Publish | Op::Thread | Op::RefToInt | Op::IntToRef => true,
            Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast | Op::PtrMask => {
                self.ty(node).is_managed() || self.operands(node).iter().any(|&it| self.ty(it).is_managed())
            }
            Op::Call | Op::Invoke => module.operation(self, node).is_some(),
            _ => false,
        };
        if is_managed {
            self.attrs |= FnAttrs::MANAGED;
        }
    }

    /// Whether the bytes that a `MemCopy` or a `MemMove` carries may be references. They must then not become integers,
    /// which passes may keep across a safepoint unknown to the collector.
    #[inline]
    pub fn may_copy_references(&self, node: Value) -> bool {
        matches!(self.op(node), Op::MemCopy | Op::MemMove)
            && (self.is_managed() || self.operands(node).iter().any(|&operand| self.ty(operand).is_managed()))
    }

    /// Whether `node` is a call with a state.
    #[inline]
    pub fn has_state(&self, node: Value) -> bool {
        self.op(node).is_call() && self.call_site(node).state.is_some()
    }

    /// The values of all of a call's bundles.
    pub fn state_values(&self, call: Value) -> &[Value] {
        &self.operands(call)[1 + self.call_args(call).len()..]
    }

    /// Each bundle of a call, with the places of its values among the operands.
    pub fn bundles(&self, call: Value) -> impl Iterator<Item = (BundleKind, Range<usize>)> + '_ {
        let mut end = 1 + self.call_args(call).len();
        self.call_site(call).bundles().iter().map(move |bundle| {
            end += bundle.len as usize;
            (bundle.kind, end - bundle.len as usize..end)
        })
    }

    /// Replaces a call's state. With no bundles it has none.
    pub fn set_state(&mut self, call: Value, bundles: &[Bundle], values: &[Value]) {
        self.truncate_operands(call, 1 + self.call_args(call).len());
        for &value in values {
            self.push_operand(call, value);
        }
        self.call_site_mut(call).set_state(bundles);
        self.attrs |= FnAttrs::MANAGED;
    }

    /// Whether the runtime may look at this frame during the call `node`, so that it needs a stack map.
    pub fn is_safepoint(&self, node: Value) -> bool {
        matches!(self.op(node), Op::Call | Op::Invoke)
            && (self.has_state(node)
                || self.attrs.intersects(FnAttrs::COLLECTED)
                    && !self.call_site(node).attrs.contains(FnAttrs::GC_LEAF)
                    && self.op(self.operand(node, 0)) != Op::Runtime)
    }
}
