//! The limits on input, which `docs/llvm-ir.md` lists. Each is far above what front ends emit.

/// Of types, constant expressions and metadata. It bounds every recursion in this crate.
pub const MAX_NESTING: u32 = 256;

/// The scalars and vectors in one value of a struct or an array type.
pub const MAX_LEAVES: u32 = 4096;

/// The bytes of one variable or one `alloca`.
pub const MAX_OBJECT_SIZE: u64 = graver_ir::Variable::MAX_SIZE;

/// The bytes of all initializers together, not counting the zeros at the end of each.
pub const MAX_INITIALIZED_BYTES: u64 = 1 << 30;

/// The operations and operands in one constant expression.
pub const MAX_EXPRESSION_SIZE: u32 = 1 << 16;

pub const MAX_ALIGN_LOG2: u32 = graver_ir::Align::MAX_LOG2;

pub const MAX_INPUT_SIZE: usize = graver_ir::Loc::MAX_OFFSET;
