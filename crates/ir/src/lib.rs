//! The one graph that graver uses from import to instruction selection.
//!
//! A [`Module`] declares symbols; a [`Function`] is a control-flow graph of blocks with ordered nodes and phis. The
//! meaning of each [`Op`] is that of the LLVM 22 Language Reference, poison included.
//!
//! A function owns its constants and its [`Locations`], and a [`Type`] describes itself, so threads share nothing
//! that changes. [`IdMap`] lists what a body says of its module, and a [`Mover`] takes it into another.
//!
//! There are no aggregates: a struct is its leaves, and a node may have several results.
//!
//! This crate is internal to graver and makes no promise of stability.

pub mod analysis;
mod builder;
mod call;
pub mod compare;
pub mod debug;
mod diagnostic;
mod flags;
mod function;
mod link;
mod locations;
mod loop_hints;
mod managed;
mod memory;
mod module;
mod mover;
mod opcode;
mod options;
mod predicate;
mod profile;
mod result_layout;
mod runtime;
mod span;
mod stopwatch;
mod target;
mod treatment;
mod types;
pub mod values;
mod verify;

pub use builder::{Builder, Position};
pub use call::{CallConv, CallSite, FnAttrs, InlineAsm, Param, ParamAttrs, ParamFlags, Signature};
pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap, entity_impl, packed_option::PackedOption};
pub use diagnostic::Diagnostic;
pub use flags::Flags;
pub use function::{
    Anchor, Binding, Bindings, Block, BoundOperand, Copier, Edge, Function, IdMap, LandingClauses, NodeData, Pred,
    Repetition, ScopeSet, ScopeSetId, Splat, StackContents, StackShape, Succ, Use, Value,
};
pub use link::{AssemblyNames, LinkError, Linker, internalize, words};
pub use locations::{Loc, Locations};
pub use loop_hints::{LoopFlags, LoopHints};
pub use managed::{Bundle, BundleKind, Fold, FoldOutcome, ManagedSettings, Operation, Role};
pub use memory::{AliasTag, AliasTags, AliasType, Align, MemOperand, Ordering, RangeId, RmwOp};
pub use module::{
    Bodies, Comdat, ComdatId, Cpu, CpuId, Data, DataReloc, DllStorage, FunctionDecl, Linkage, Module, Structor, Symbol,
    SymbolId, SymbolKind, TlsModel, Variable, Visibility, defined, defined_mut,
};
pub use mover::Mover;
pub use opcode::{Op, OpInfo, OpShape, Payload, Props, TypeClass, TypeRule};
pub use options::{
    AllocSize, CallComplaint, CodeOptions, FunctionOptions, GuardSource, Protections, SizeGoal, StackGuard,
};
pub use predicate::{FloatPred, IntPred};
pub use profile::{CallTargets, Guid, HOT_SHARE, Temperature, never_ran};
pub use result_layout::ResultLayout;
pub use runtime::RuntimeFn;
pub use span::Span;
pub use stopwatch::Stopwatch;
pub use target::{CostKind, OpCosts, ShuffleKind, TargetCosts};
pub use treatment::{Treatment, hint};
pub use types::{Kind, Type, low_mask, sign_extend};
pub use verify::Verifier;
