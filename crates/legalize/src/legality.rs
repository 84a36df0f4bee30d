//! What a target tells the legalizer.

use graver_ir::{Function, Type, Value};

/// The abilities of one target with one set of features.
pub trait Legality: Sync {
    /// Whether the selector can hold a value of this type. `i1`, `i8`, `i16`, `i32`, `i64`, pointers, `float` and
    /// `double` always are legal.
    fn is_legal_type(&self, ty: Type) -> bool;

    /// Whether the selector covers a node, all of whose operands and results have legal types.
    fn can_select(&self, f: &Function, node: Value) -> bool;

    /// The widest type that is good for copying and filling memory at any alignment.
    fn widest_copy(&self) -> Type;

    /// The size in bytes of a `va_list`.
    fn va_list_size(&self) -> u64;
}
