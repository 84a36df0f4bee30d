//! What each image has for itself, as each ELF file gets it from `crtbegin.o` and `libc_nonshared.a`.
//!
//! A handler that code registers with the C library must not outlive that code. So `atexit` and its kin are stubs that
//! add the image's `__dso_handle` to the arguments, and the image withdraws its handlers by that handle when it goes.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, OnceLock, Weak};

use crate::Image;
use crate::machine::HOST;

type Destructor = unsafe extern "C-unwind" fn(*mut c_void);

// Only the addresses of the first two are used.
unsafe extern "C" {
    fn __cxa_at_quick_exit();
    fn __register_atfork();
    pub(crate) fn __cxa_atexit(handler: Destructor, object: *mut c_void, handle: *const c_void) -> c_int;
    fn __cxa_thread_atexit_impl(destructor: Destructor, object: *mut c_void, handle: *const c_void) -> c_int;
    fn __cxa_finalize(handle: *mut c_void);
}

/// A function that calls `target` with the handle as one more argument.
struct Forwarder {
    names: &'static [&'static [u8]],
    target: *const (),
    /// Counted from 0.
    handle_argument: usize,
}

const FORWARDERS: [Forwarder; 4] = [
    // The second argument is for the handler, which ignores it.
    Forwarder { names: &[b"atexit"], target: __cxa_atexit as _, handle_argument: 2 },
    Forwarder { names: &[b"at_quick_exit"], target: __cxa_at_quick_exit as _, handle_argument: 1 },
    Forwarder { names: &[b"pthread_atfork", b"__pthread_atfork"], target: __register_atfork as _, handle_argument: 3 },
    Forwarder {
        names: &[b"__cxa_thread_atexit", b"__cxa_thread_atexit_impl"],
        target: add_thread_destructor as _,
        handle_argument: 2,
    },
];

/// What lies at `__dso_handle`. The forwarders follow.
#[repr(C)]
struct Header {
    own_address: usize,
    image: *const OnceLock<Weak<Image>>,
}

const FORWARDER_SIZE: usize = 24;
pub(crate) const SIZE: usize = size_of::<Header>() + FORWARDERS.len() * FORWARDER_SIZE;

/// How far after the handle the function of this name is, if each image has its own.
pub(crate) fn offset_of(name: &[u8]) -> Option<usize> {
    let index = FORWARDERS.iter().position(|forwarder| forwarder.names.contains(&name))?;
    Some(size_of::<Header>() + index * FORWARDER_SIZE)
}

/// Runs and withdraws the handlers that were registered with this handle.
///
/// # Safety
///
/// They must be safe to run.
pub(crate) unsafe fn run_exit_handlers(handle: usize) {
    // SAFETY: By this function's contract.
    unsafe { __cxa_finalize(handle as *mut _) };
}

/// Leads from an image's `__dso_handle` back to the image.
#[derive(Default)]
pub(crate) struct Handle(Arc<OnceLock<Weak<Image>>>);

impl Handle {
    /// Fills the first [`SIZE`] bytes of `memory`, whose address is `address`.
    pub fn write(&self, memory: &mut [u8], address: usize) {
        let (header, stubs) = memory[..SIZE].split_at_mut(size_of::<Header>());
        header.copy_from_slice([address, Arc::as_ptr(&self.0) as usize].map(usize::to_le_bytes).as_flattened());
        for (index, forwarder) in FORWARDERS.iter().enumerate() {
            let offset = index * FORWARDER_SIZE;
            let distance_to_handle = -((size_of::<Header>() + offset) as i32);
            let stub = [
                (HOST.set_argument)(forwarder.handle_argument, distance_to_handle),
                (HOST.jump_through)(8),
                (forwarder.target as usize).to_le_bytes(),
            ];
            stubs[offset..][..FORWARDER_SIZE].copy_from_slice(stub.as_flattened());
        }
    }

    pub fn set_image(&self, image: &Arc<Image>) {
        self.0.get_or_init(|| Arc::downgrade(image));
    }
}

/// The destructor of a thread-local object. It keeps its code in memory until its thread ends.
struct ThreadDestructor {
    destructor: Destructor,
    object: *mut c_void,
    _image: Arc<Image>,
}

/// # Safety
///
/// The header is that of the calling image, and the destructor must be safe to run when the thread ends.
unsafe extern "C" fn add_thread_destructor(destructor: Destructor, object: *mut c_void, header: &Header) -> c_int {
    unsafe extern "C-unwind" fn run(pending: *mut c_void) {
        // SAFETY: The C library passes the box below, once.
        unsafe {
            let pending = Box::from_raw(pending.cast::<ThreadDestructor>());
            (pending.destructor)(pending.object);
        }
    }
    // SAFETY: The image holds its `Handle` for as long as its code can run.
    let image = unsafe { &*header.image }.get().and_then(Weak::upgrade);
    // An image that is running its own destructors will be gone before the thread is.
    let Some(image) = image else { return -1 };
    let pending = Box::into_raw(Box::new(ThreadDestructor { destructor, object, _image: image }));
    // SAFETY: `run` takes such a box. Its address names the file that holds it, which then can't be unloaded.
    unsafe { __cxa_thread_atexit_impl(run, pending.cast(), run as *const c_void) }
}
