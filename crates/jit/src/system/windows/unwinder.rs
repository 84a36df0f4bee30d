//! Gives Windows' unwinder the table of an image's functions.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use windows_sys::Win32::System::Diagnostics::Debug::{RtlAddFunctionTable, RtlDeleteFunctionTable};

use crate::pages::Pool;

#[derive(Default)]
pub(crate) struct UnwindTables {}

/// The start and the end of each function and the place of its unwind codes, which the unwinder knows for as long as
/// this lives.
pub(crate) struct UnwindTable(Vec<[u32; 3]>);

impl UnwindTable {
    /// # Safety
    ///
    /// A well-formed `.pdata` lies at `place`, and counts from `base`. What it describes outlives the result.
    pub unsafe fn register(_: &Arc<Pool>, base: usize, place: Range<usize>) -> io::Result<UnwindTable> {
        // SAFETY: By this function's contract.
        let entries = unsafe { std::slice::from_raw_parts(place.start as *const [u32; 3], place.len() / 12) };
        let mut entries = entries.to_vec();
        entries.sort_unstable();
        // SAFETY: The entries are sorted, and stay where they are until they are withdrawn.
        if unsafe { RtlAddFunctionTable(entries.as_ptr().cast(), entries.len() as u32, base as u64) } {
            Ok(UnwindTable(entries))
        } else {
            Err(io::ErrorKind::OutOfMemory.into())
        }
    }
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        // SAFETY: `register` has added it.
        unsafe { RtlDeleteFunctionTable(self.0.as_ptr().cast()) };
    }
}

/// Only a runtime call asks, and there is none here.
pub(crate) fn end_of_frame(_stack_pointer: usize) -> Option<usize> {
    None
}
