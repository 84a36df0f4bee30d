//! Turns LLVM's concepts into graver's, whichever syntax they came in.
//!
//! A reader describes a module's types, constants, metadata and globals to a [`ModuleImporter`], in any order, and then
//! each body to a [`BodyImporter`], one instruction at a time. Nothing is folded. What graver can't honour is refused.

mod addresses;
mod asm_goto;
mod attachments;
mod attributes;
mod body;
mod calls;
mod constants;
mod data;
mod data_layout;
pub mod debug;
mod globals;
mod instructions;
mod intrinsics;
mod loop_hints;
mod managed;
mod materialize;
mod memory;
mod metadata;
mod module;
mod module_flags;
mod profile;
mod refusals;
mod results;
mod scopes;
mod symbols;
mod treatment;
mod types;

use graver_ir::{Align, Diagnostic, Loc};

pub use attachments::Annotation;
pub use attributes::{
    ARRAY_ATTR, FunctionAttr, FunctionAttrs, MemoryKind, ModRef, PIECE_ATTRS, ValueAttr, ValueAttrs,
    calling_convention, convention_name, function_attr, refused_convention, value_attr, zeroing_modes,
};
pub use body::{BodyBuffers, BodyImporter, InputValue};
pub use calls::{Call, InputCallee};
pub use constants::{Const, ConstId, ConstantPool, Constants};
pub use globals::{GlobalDefinition, GlobalId, GlobalKind, GlobalMeaning};
pub use graver_ir::Span;
pub use instructions::LandingClause;
pub use intrinsics::{KnownIntrinsic, predicate_named, supported_intrinsics};
pub use managed::{COLLECTORS, OPERATION_KEYS};
pub use memory::Atomicity;
pub use metadata::{Item, Metadata, MetadataHint, NamedMetadata, NodeId};
pub use module::{Declarations, ModuleImporter};
pub use refusals::refusal;
pub use results::RESULT_LAYOUT_KEY;
pub use treatment::{Treatment, hint};
pub use types::{CompoundKind, FunctionType, LlvmType, Types};

use crate::limits::MAX_ALIGN_LOG2;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

#[inline]
pub fn alignment(bytes: u64, loc: Loc) -> Result<Align> {
    if bytes.is_power_of_two() && bytes <= 1 << MAX_ALIGN_LOG2 {
        Ok(Align::new(bytes))
    } else {
        Err(Diagnostic::new(loc, format!("an alignment must be a power of two, at most 2^{MAX_ALIGN_LOG2}")))
    }
}

pub fn default_address_space(space: u64, loc: Loc) -> Result<()> {
    if space == 0 {
        Ok(())
    } else {
        Err(Diagnostic::unsupported(loc, format!("code or storage in address space {space}")))
    }
}

/// A name from the input, fit for a message.
pub fn shown(name: &[u8]) -> String {
    const LONGEST: usize = 200;
    let text = String::from_utf8_lossy(&name[..name.len().min(LONGEST)]).replace(char::is_control, "?");
    if name.len() > LONGEST { text + "..." } else { text }
}
