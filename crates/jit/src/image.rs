//! A linked object, and all that must be undone when it goes.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Once};

use crate::debugger::Registration;
use crate::host;
use crate::linker::Owner;
use crate::pages::SealedPages;
use crate::thread_locals::Storage;

pub struct Image {
    pub(crate) unwind_table: Option<usize>,
    /// What `__dso_handle` stands for.
    pub(crate) exit_handle: Option<usize>,
    /// In the order in which they run.
    pub(crate) constructors: Vec<usize>,
    pub(crate) destructors: Vec<usize>,
    pub(crate) constructed: Once,
    pub(crate) _debugger: Option<Registration>,
    pub(crate) _storages: Vec<Arc<Storage>>,
    pub(crate) managed: crate::managed::Registration,
    pub(crate) _pages: SealedPages,
    /// The images and entries that this one refers to.
    pub(crate) dependencies: Vec<Owner>,
}

impl Image {
    pub fn managed_counts(&self) -> crate::managed::Counts {
        self.managed.counts
    }

    /// Runs the constructors, once, with the arguments of `main`. The destructors then run when the image goes.
    ///
    /// # Safety
    ///
    /// Both must be safe to run, with these arguments.
    pub unsafe fn construct(&self, count: c_int, args: *const *const c_char, environment: *const *const c_char) {
        type Constructor = unsafe extern "C-unwind" fn(c_int, *const *const c_char, *const *const c_char);
        self.constructed.call_once(|| {
            for &address in &self.constructors {
                // SAFETY: By this function's contract.
                unsafe { std::mem::transmute::<usize, Constructor>(address)(count, args, environment) };
            }
        });
    }

    /// Has `exit` run the destructors of an image that is never dropped.
    ///
    /// # Safety
    ///
    /// They must be safe to run then.
    pub unsafe fn destroy_at_exit(&'static self) {
        for &address in self.destructors.iter().rev() {
            // SAFETY: By this function's contract. The code lives for ever.
            unsafe { libc::atexit(std::mem::transmute::<usize, extern "C" fn()>(address)) };
        }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: Exit handlers were registered by code that its caller vouched for, and the destructors were vouched
        // for by the caller of `construct`. The unwind table was registered when the image was made.
        unsafe {
            self.exit_handle.inspect(|&handle| host::__cxa_finalize(handle as *mut _));
            for &address in self.destructors.iter().filter(|_| self.constructed.is_completed()) {
                std::mem::transmute::<usize, unsafe extern "C" fn()>(address)();
            }
            self.unwind_table.inspect(|&table| host::__deregister_frame(table as *const u8));
        }
        // A chain of images, each of which alone holds the one before, may be too long for recursion.
        let mut released = std::mem::take(&mut self.dependencies);
        while let Some(owner) = released.pop() {
            if let Owner::Image(image) = owner
                && let Some(mut image) = Arc::into_inner(image)
            {
                released.append(&mut image.dependencies);
            }
        }
    }
}
