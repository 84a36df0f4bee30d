//! Emulated thread-local storage.
//!
//! Code for a shared library asks `__tls_get_addr` for each variable, with a key that the linker made. An image is
//! given [`address_of`] under that name, so its code is no different. A thread's copy of a block is made on first use,
//! and freed when the thread ends or, once the image is gone, when the thread next makes a copy.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::RefCell;
use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Key {
    /// The address of a [`Storage`] in an `Arc`.
    pub storage: usize,
    pub offset: usize,
}

pub(crate) enum Storage {
    /// An image's variables, and the address of their initial contents.
    Block { initial: usize, layout: Layout },
    /// A variable of a shared library, which the dynamic linker finds for each thread.
    Host { library: usize, name: CString },
}

impl Storage {
    pub fn key(self: &Arc<Storage>, offset: usize) -> Key {
        Key { storage: Arc::as_ptr(self) as usize, offset }
    }
}

/// One thread's instance of a storage.
struct Instance {
    /// Also keeps another storage from taking the same address.
    storage: Weak<Storage>,
    start: *mut u8,
    owned: Option<Layout>,
}

impl Instance {
    fn new(storage: &Arc<Storage>) -> Instance {
        let (start, owned) = match **storage {
            // SAFETY: The layout is not empty, and the image, whose code is running, holds as many initial bytes.
            Storage::Block { initial, layout } => unsafe {
                let start = alloc(layout);
                if start.is_null() {
                    handle_alloc_error(layout);
                }
                start.copy_from_nonoverlapping(initial as *const u8, layout.size());
                (start, Some(layout))
            },
            Storage::Host { library, ref name } => {
                // SAFETY: Libraries are never closed.
                (unsafe { libc::dlsym(library as *mut _, name.as_ptr()) }.cast(), None)
            }
        };
        Instance { storage: Arc::downgrade(storage), start, owned }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        self.owned.inspect(|&layout| unsafe { dealloc(self.start, layout) });
    }
}

/// Frees a thread's instances as it ends. Those of the main thread stay, for the handlers that `exit` runs.
struct Reaper;

impl Drop for Reaper {
    fn drop(&mut self) {
        // SAFETY: Neither call has preconditions.
        if unsafe { libc::gettid() != libc::getpid() } {
            INSTANCES.with(|instances| instances.take());
        }
    }
}

thread_local! {
    /// Without a destructor, so that other destructors can still use it.
    static INSTANCES: ManuallyDrop<RefCell<FxHashMap<usize, Instance>>> = ManuallyDrop::default();
    static REAPER: Reaper = const { Reaper };
}

/// # Safety
///
/// The key's storage is alive.
pub(crate) unsafe extern "C" fn address_of(key: &Key) -> *mut u8 {
    INSTANCES.with(|instances| {
        let mut instances = instances.borrow_mut();
        if !instances.contains_key(&key.storage) {
            _ = REAPER.try_with(|_| ());
            instances.retain(|_, instance| instance.storage.strong_count() > 0);
            // SAFETY: The address came from a live `Arc`, whose count this leaves alone.
            let storage = ManuallyDrop::new(unsafe { Arc::from_raw(key.storage as *const Storage) });
            instances.insert(key.storage, Instance::new(&storage));
        }
        instances[&key.storage].start.wrapping_add(key.offset)
    })
}
