//! The system's unwinder, which is libgcc's or LLVM's.
//!
//! Both have `__register_frame`. libgcc's takes a whole table, and LLVM's one frame description entry (FDE).

#[cfg(target_env = "gnu")]
mod groups;

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use crate::pages::Pool;

unsafe extern "C" {
    fn __register_frame(entry: usize);
    fn __deregister_frame(entry: usize);
    fn _Unwind_Find_FDE(address: usize, bases: &mut [usize; 3]) -> usize;
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, &mut Search) -> c_int, search: &mut Search) -> c_int;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// How to give the unwinder a table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    EachDescription,
    WholeTable,
    #[cfg(target_env = "gnu")]
    InGroups,
}

static METHOD: LazyLock<Method> = LazyLock::new(find_method);

/// The unwind tables in the pages of one pool.
#[derive(Default)]
pub(crate) struct UnwindTables {
    #[cfg(target_env = "gnu")]
    groups: std::sync::Mutex<groups::Groups>,
}

/// An `.eh_frame` section, which the unwinder knows for as long as this lives.
pub(crate) struct UnwindTable {
    start: usize,
    #[cfg_attr(not(target_env = "gnu"), expect(dead_code))]
    pool: Arc<Pool>,
}

impl UnwindTable {
    /// # Safety
    ///
    /// A well-formed table with 32-bit lengths and a terminator lies at `place`, among the pages of its code, which are
    /// the pool's. It outlives the result.
    pub unsafe fn register(pool: &Arc<Pool>, _base: usize, place: Range<usize>) -> io::Result<UnwindTable> {
        let start = place.start;
        // SAFETY: By this function's contract.
        unsafe {
            match *METHOD {
                Method::EachDescription => frame_descriptions(start).into_iter().for_each(|it| __register_frame(it)),
                Method::WholeTable => __register_frame(start),
                #[cfg(target_env = "gnu")]
                Method::InGroups => {
                    let reservation = pool.reservation_of(start);
                    crate::lock(&pool.unwind_tables.groups)
                        .insert(groups::Table { start, size: place.len() }, reservation);
                }
            }
        }
        Ok(UnwindTable { start, pool: pool.clone() })
    }
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        // SAFETY: `register` has registered it, and it is still there.
        unsafe {
            match *METHOD {
                Method::EachDescription => {
                    frame_descriptions(self.start).into_iter().for_each(|it| __deregister_frame(it));
                }
                Method::WholeTable => __deregister_frame(self.start),
                #[cfg(target_env = "gnu")]
                Method::InGroups => crate::lock(&self.pool.unwind_tables.groups).remove(self.start),
            }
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

#[derive(Default)]
#[repr(C)]
struct Description {
    length: u32,
    distance_to_common: u32,
    start: usize,
    size: AtomicUsize,
}

/// A small table that describes a part of itself, where no code runs.
#[derive(Default)]
#[repr(C)]
struct Probe {
    /// The common information entry (CIE).
    common: [u8; 16],
    descriptions: [Description; 2],
    terminator: u64,
    /// The entries describe the first two.
    code: [[u8; 16]; 3],
}

impl Probe {
    /// It must not move afterwards.
    fn describe_itself(&mut self) {
        // Version 1, no augmentation, factors of 1 and -8, the return address in register 16, and no instructions.
        self.common = [12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0, 0, 0];
        for (index, description) in self.descriptions.iter_mut().enumerate() {
            let offset = offset_of!(Probe, descriptions) + index * size_of::<Description>();
            *description = Description {
                length: size_of::<Description>() as u32 - 4,
                distance_to_common: offset as u32 + 4,
                start: self.code[index].as_ptr() as usize,
                size: self.code[index].len().into(),
            };
        }
    }

    /// Of the first FDE, which suits both unwinders.
    fn start(&self) -> usize {
        &raw const *self as usize + offset_of!(Probe, descriptions)
    }

    fn described(&self, index: usize) -> usize {
        self.code[index].as_ptr() as usize + 8
    }
}

fn is_known(address: usize) -> bool {
    // SAFETY: A search has no preconditions.
    unsafe { _Unwind_Find_FDE(address, &mut [0; 3]) != 0 }
}

/// Registers the first FDE of a probe, and sees whether the second is found. Then it sees whether a later change of
/// the second is: GCC 13 files a table at once in a tree, and earlier versions look at it only when they search.
fn find_method() -> Method {
    let mut probe = Probe::default();
    probe.describe_itself();
    // SAFETY: The table is well-formed, and describes no address where code runs.
    unsafe { __register_frame(probe.start()) };
    let takes_whole_tables = is_known(probe.described(1));
    let size = &probe.descriptions[1].size;
    let registered_size = size.fetch_add(probe.code[2].len(), Ordering::SeqCst);
    let keeps_a_list = is_known(probe.described(2));
    size.store(registered_size, Ordering::SeqCst);
    // SAFETY: It is as it was registered.
    unsafe { __deregister_frame(probe.start()) };
    match (takes_whole_tables, keeps_a_list) {
        (false, _) => Method::EachDescription,
        #[cfg(target_env = "gnu")]
        (true, true) => Method::InGroups,
        (true, _) => Method::WholeTable,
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
