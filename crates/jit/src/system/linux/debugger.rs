//! Tells GDB about generated code.

use std::ptr::{NonNull, null_mut};
use std::sync::Mutex;

use crate::{LinkError, lock};

#[repr(C)]
struct CodeEntry {
    next: *mut CodeEntry,
    previous: *mut CodeEntry,
    file: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut CodeEntry,
    first: *mut CodeEntry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

// GDB finds these two by name. They are weak, since another JIT compiler in the program may define them too.
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code,\"ax\"",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code,%function",
    "__jit_debug_register_code: ret",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor,\"aw\"",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor,%object",
    ".balign 8",
    "__jit_debug_descriptor: .long 1, 0",
    ".quad 0, 0",
    ".popsection",
);

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    fn __jit_debug_register_code();
}

/// Guards the descriptor and its list.
static LIST: Mutex<()> = Mutex::new(());

/// An ELF file in GDB's list.
pub(crate) struct GdbRegistration {
    entry: NonNull<CodeEntry>,
    _file: Vec<u8>,
}

// SAFETY: The entry is touched only under `LIST`.
unsafe impl Send for GdbRegistration {}
// SAFETY: A shared reference gives access to nothing.
unsafe impl Sync for GdbRegistration {}

impl GdbRegistration {
    /// The file is written here, since another system's code may have relocations that ELF lacks.
    pub fn new(write_file: impl FnOnce() -> Vec<u8>) -> Result<GdbRegistration, LinkError> {
        let file = write_file();
        let entry = CodeEntry { next: null_mut(), previous: null_mut(), file: file.as_ptr(), size: file.len() as u64 };
        let entry = NonNull::from(Box::leak(Box::new(entry)));
        let _guard = lock(&LIST);
        // SAFETY: We hold the lock, and every entry in the list is alive.
        unsafe {
            let next = __jit_debug_descriptor.first;
            (*entry.as_ptr()).next = next;
            if !next.is_null() {
                (*next).previous = entry.as_ptr();
            }
            __jit_debug_descriptor.first = entry.as_ptr();
            notify(REGISTER, entry);
        }
        Ok(GdbRegistration { entry, _file: file })
    }
}

impl Drop for GdbRegistration {
    fn drop(&mut self) {
        let _guard = lock(&LIST);
        // SAFETY: We hold the lock, every entry in the list is alive, and `new` leaked this one from a box.
        unsafe {
            let CodeEntry { next, previous, .. } = *self.entry.as_ptr();
            if !next.is_null() {
                (*next).previous = previous;
            }
            if previous.is_null() {
                __jit_debug_descriptor.first = next;
            } else {
                (*previous).next = next;
            }
            notify(UNREGISTER, self.entry);
            drop(Box::from_raw(self.entry.as_ptr()));
        }
    }
}

/// # Safety
///
/// The caller holds `LIST`.
unsafe fn notify(action: u32, entry: NonNull<CodeEntry>) {
    // SAFETY: By this function's contract. The function only returns; GDB keeps a breakpoint in it.
    unsafe {
        __jit_debug_descriptor.action = action;
        __jit_debug_descriptor.relevant = entry.as_ptr();
        __jit_debug_register_code();
    }
}
