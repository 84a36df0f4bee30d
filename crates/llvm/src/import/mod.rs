//! Turns LLVM's concepts into graver's, whichever syntax they came in.
//!
//! A reader describes a module's types, constants, metadata and globals to a [`ModuleImporter`], in any order, and then
//! each body to a [`BodyImporter`], one instruction at a time. Nothing is folded. What graver can't honour is refused.

mod attributes;
mod body;
mod calls;
mod constants;
mod data;
pub mod debug;
mod instructions;
mod intrinsics;
mod managed;
mod memory;
mod metadata;
mod module;
mod types;

use graver_ir::{Align, Diagnostic, Loc};

pub use attributes::{
    Access, FunctionAttr, FunctionAttrs, MemoryKind, PIECE_ATTRS, ValueAttr, ValueAttrs, calling_convention,
    convention_name, function_attr, value_attr,
};
pub use body::{BodyBuffers, BodyImporter, Operand};
pub use calls::{Call, Callee};
pub use constants::{Const, ConstId, Constants, Pool};
pub use intrinsics::{Intrinsic, predicate_named, supported_intrinsics};
pub use managed::{COLLECTORS, OPERATION_KEYS};
pub use memory::Atomicity;
pub use metadata::{Annotation, Hint, Item, Metadata, NodeId};
pub use module::{Declarations, Definition, Entity, Global, GlobalId, ModuleImporter, check_global_annotation};
pub use types::{Form, Ty, Types};

use crate::limits::MAX_ALIGN_LOG2;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A run of items in some array.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    /// Appends `items` to `array`, and says where they went.
    #[inline]
    pub fn append<T: Copy>(array: &mut Vec<T>, items: &[T]) -> Span {
        array.extend_from_slice(items);
        Span::new(array.len() - items.len(), array.len())
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn of<T>(self, array: &[T]) -> &[T] {
        &array[self.range()]
    }
}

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
