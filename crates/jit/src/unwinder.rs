//! The system's unwinder, which is libgcc's or LLVM's.
//!
//! Both have `__register_frame`. libgcc's takes a whole table, and LLVM's one frame description entry (FDE).

use std::ffi::{c_int, c_void};
use std::mem::offset_of;
use std::sync::LazyLock;

unsafe extern "C" {
    fn __register_frame(entry: usize);
    fn __deregister_frame(entry: usize);
    fn _Unwind_Find_FDE(address: usize, bases: &mut [usize; 3]) -> usize;
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, &mut Search) -> c_int, search: &mut Search) -> c_int;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// An `.eh_frame` section, which the unwinder knows for as long as this lives.
pub(crate) struct UnwindTable {
    registered: Vec<usize>,
}

impl UnwindTable {
    /// # Safety
    ///
    /// A well-formed table with 32-bit lengths and a terminator lies at `start`, and outlives the result.
    pub unsafe fn register(start: usize) -> UnwindTable {
        static TAKES_WHOLE_TABLES: LazyLock<bool> = LazyLock::new(takes_whole_tables);
        // SAFETY: By this function's contract.
        unsafe {
            let registered = if *TAKES_WHOLE_TABLES { vec![start] } else { frame_descriptions(start) };
            for &entry in &registered {
                __register_frame(entry);
            }
            UnwindTable { registered }
        }
    }
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        for &entry in &self.registered {
            // SAFETY: `register` has registered it.
            unsafe { __deregister_frame(entry) };
        }
    }
}

/// # Safety
///
/// As for [`UnwindTable::register`].
unsafe fn frame_descriptions(mut entry: usize) -> Vec<usize> {
    // SAFETY: Each entry starts with its length and, unless that is zero, the distance to its CIE.
    let word = |address: usize| unsafe { (address as *const u32).read_unaligned() } as usize;
    let mut descriptions = Vec::new();
    while word(entry) != 0 {
        if word(entry + 4) != 0 {
            descriptions.push(entry);
        }
        entry += 4 + word(entry);
    }
    descriptions
}

/// Registers the first FDE of a small table, which suits both unwinders, and sees whether the second is found.
fn takes_whole_tables() -> bool {
    #[derive(Default)]
    #[repr(C)]
    struct Description {
        length: u32,
        distance_to_common: u32,
        start: usize,
        size: usize,
    }
    #[derive(Default)]
    #[repr(C)]
    struct Probe {
        /// The common information entry (CIE).
        common: [u8; 16],
        descriptions: [Description; 2],
        terminator: u64,
        /// What the entries describe.
        code: [[u8; 16]; 2],
    }
    // Version 1, no augmentation, factors of 1 and -8, the return address in register 16, and no instructions.
    let common = [12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0, 0, 0];
    let mut probe = Probe { common, ..Probe::default() };
    for (index, code) in probe.code.iter().enumerate() {
        let offset = offset_of!(Probe, descriptions) + index * size_of::<Description>();
        probe.descriptions[index] = Description {
            length: size_of::<Description>() as u32 - 4,
            distance_to_common: offset as u32 + 4,
            start: code.as_ptr() as usize,
            size: code.len(),
        };
    }
    let first = &raw const probe as usize + offset_of!(Probe, descriptions);
    let second = first + size_of::<Description>();
    // SAFETY: The table is well-formed, and describes no address where code runs.
    unsafe {
        __register_frame(first);
        let found = _Unwind_Find_FDE(probe.descriptions[1].start + 8, &mut [0; 3]);
        __deregister_frame(first);
        found == second
    }
}

#[repr(C)]
struct Search {
    stack_pointer: usize,
    is_reached: bool,
    /// Zero until it is found.
    end: usize,
}

/// Where the running thread's frame ends that has this stack pointer, if it has an unwind table.
pub(crate) fn end_of_frame(stack_pointer: usize) -> Option<usize> {
    unsafe extern "C" fn visit(context: *mut c_void, search: &mut Search) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 4;
        // SAFETY: The unwinder has passed the context.
        let boundary = unsafe { _Unwind_GetCFA(context) };
        if search.is_reached {
            search.end = boundary;
            return STOP;
        }
        search.is_reached = boundary == search.stack_pointer;
        GO_ON
    }
    let mut search = Search { stack_pointer, is_reached: false, end: 0 };
    // SAFETY: The callback has the type that the unwinder expects.
    unsafe { _Unwind_Backtrace(visit, &mut search) };
    (search.end > stack_pointer).then_some(search.end)
}
