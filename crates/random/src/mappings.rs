//! Pages that a program maps for itself.

use graver_ir::Type;

use crate::body::{Body, Val};

pub(crate) const MAPPING_FUNCTIONS: &str =
    "declare ptr @mmap(ptr, i64, i32, i32, i32, i64) nounwind\ndeclare i32 @munmap(ptr, i64) nounwind\n";
/// A multiple of any page size.
pub(crate) const PAGE: u32 = 1 << 16;
const READ_AND_WRITE: u32 = 3;
const PRIVATE_AND_ANONYMOUS: u32 = 0x22;

impl Body<'_> {
    /// The system may ignore the `hint` of where to put them.
    pub fn map(&mut self, hint: &Val, size: u32) -> Val {
        let mode = format!("i32 {READ_AND_WRITE}, i32 {PRIVATE_AND_ANONYMOUS}");
        emit!(self, Type::PTR, "call ptr @mmap({hint}, i64 {size}, {mode}, i32 -1, i64 0)")
    }

    pub fn unmap(&mut self, start: &Val, size: u32) {
        self.named(&format!("call i32 @munmap({start}, i64 {size})"));
    }
}
