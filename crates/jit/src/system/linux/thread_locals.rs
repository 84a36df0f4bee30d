//! Emulated thread-local storage.
//!
//! Code for a shared library asks `__tls_get_addr` for each variable, with a key that the linker made. An image is
//! given [`address_of`] under that name, so its code is no different.
//!
//! Each image with such variables has a slot, and each thread a table with its copy of each slot's block. A copy is
//! made on first use. That may be in a signal handler, so it takes no lock and no memory from the allocator.
//!
//! Code can use a variable until its thread's last instruction, after every destructor. So a thread that is ending only
//! puts its table on a list, and a later one frees it once the kernel says that the thread is gone. The copy of an
//! image that is gone is also freed when its thread uses the slot for another.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::placement::ThreadBlock;
use crate::system::Key;
use crate::system::memory::{self, page_size};
use crate::{LinkError, lock};

/// Only the pages of a table that are used take memory.
const MAX_SLOTS: usize = 1 << 16;

unsafe extern "C" {
    fn __tls_get_addr(key: &Key) -> *mut u8;
}

pub(crate) enum Storage {
    Block(Template),
    /// The variables of a shared library, by the dynamic linker's number for it.
    Library {
        module: usize,
    },
}

/// How to make a copy of an image's variables.
pub(crate) struct Template {
    slot: usize,
    /// Tells it from the slot's earlier users. Never zero.
    serial: usize,
    /// The address of the bytes that a copy starts with.
    contents: usize,
    initialized: usize,
    size: usize,
    align: usize,
    exit_key: libc::pthread_key_t,
}

struct Slots {
    free: Vec<usize>,
    count: usize,
    last_serial: usize,
    /// Its destructor tells of a thread's end.
    exit_key: Option<libc::pthread_key_t>,
}

static SLOTS: Mutex<Slots> = Mutex::new(Slots { free: Vec::new(), count: 0, last_serial: 0, exit_key: None });

impl Slots {
    fn exit_key(&mut self) -> io::Result<libc::pthread_key_t> {
        if let Some(key) = self.exit_key {
            return Ok(key);
        }
        let mut key = 0;
        // SAFETY: The key's values will be tables.
        match unsafe { libc::pthread_key_create(&raw mut key, Some(on_thread_end)) } {
            0 => Ok(*self.exit_key.insert(key)),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }

    fn take(&mut self) -> Result<usize, LinkError> {
        if let Some(slot) = self.free.pop() {
            return Ok(slot);
        }
        if self.count == MAX_SLOTS {
            return Err(LinkError::Unsupported(format!("having over {MAX_SLOTS} modules with thread-local variables")));
        }
        self.count += 1;
        Ok(self.count - 1)
    }
}

impl Storage {
    /// For the block of an image at `base`.
    pub fn block(block: &ThreadBlock, base: usize) -> Result<Arc<Storage>, LinkError> {
        let &ThreadBlock { start, initialized, size, align } = block;
        let mut slots = lock(&SLOTS);
        let exit_key = slots.exit_key()?;
        let slot = slots.take()?;
        slots.last_serial += 1;
        let serial = slots.last_serial;
        let contents = base + start;
        Ok(Arc::new(Storage::Block(Template { slot, serial, contents, initialized, size, align, exit_key })))
    }

    pub fn library(module: usize) -> Arc<Storage> {
        Arc::new(Storage::Library { module })
    }

    pub fn key(self: &Arc<Storage>, offset: usize) -> Key {
        Key { storage: Arc::as_ptr(self) as usize, offset }
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        lock(&SLOTS).free.push(self.slot);
    }
}

/// One thread's copies. It starts as all zeros.
#[repr(C)]
struct BlockTable {
    /// Set as the thread ends: its process, its own number, and the next table in [`ENDING`].
    process: libc::pid_t,
    thread: libc::pid_t,
    next: *mut BlockTable,
    /// No later slot has a copy.
    used_slots: usize,
    copies: [Instance; MAX_SLOTS],
}

#[repr(C)]
struct Instance {
    /// That of its template, or zero. It is atomic because a signal handler may set it.
    serial: AtomicUsize,
    start: usize,
    mapping: usize,
    mapping_size: usize,
}

thread_local! {
    /// Without a destructor, so that it lasts as long as the thread.
    static TABLE: AtomicPtr<BlockTable> = const { AtomicPtr::new(null_mut()) };
}

/// The tables of the threads that have begun to end.
static ENDING: AtomicPtr<BlockTable> = AtomicPtr::new(null_mut());

/// What an image gets as `__tls_get_addr`.
pub(crate) fn finder() -> Result<usize, LinkError> {
    Ok(address_of as *const () as usize)
}

/// # Safety
///
/// The key's storage is alive, and so is its image.
pub(crate) unsafe extern "C" fn address_of(key: &Key) -> *mut u8 {
    // SAFETY: By this function's contract. The linker took a library's number and offset from the dynamic linker.
    unsafe {
        match &*(key.storage as *const Storage) {
            Storage::Block(template) => {
                let start = existing_copy(template).unwrap_or_else(|| first_use(template));
                start.wrapping_add(key.offset) as *mut u8
            }
            &Storage::Library { module } => __tls_get_addr(&Key { storage: module, offset: key.offset }),
        }
    }
}

fn existing_copy(template: &Template) -> Option<usize> {
    let table = TABLE.with(|table| table.load(Ordering::Acquire));
    if table.is_null() {
        return None;
    }
    // SAFETY: A table outlives its thread. A copy doesn't change while its template lives.
    unsafe {
        let copy = &raw const (*table).copies[template.slot];
        ((*copy).serial.load(Ordering::Acquire) == template.serial).then(|| (*copy).start)
    }
}

/// # Safety
///
/// The template's image is alive.
#[cold]
unsafe fn first_use(template: &Template) -> usize {
    let mut all = MaybeUninit::uninit();
    let mut before = MaybeUninit::uninit();
    // SAFETY: Each set is filled before it is read. Signals are blocked for `make_copy`.
    unsafe {
        let errno = *libc::__errno_location();
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        // A handler may have made it meanwhile.
        let start = existing_copy(template).unwrap_or_else(|| make_copy(template));
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
        *libc::__errno_location() = errno;
        start
    }
}

/// # Safety
///
/// The template's image is alive, the thread has no copy of it, and signals are blocked.
unsafe fn make_copy(template: &Template) -> usize {
    let map = |size| memory::map(size).expect("there is no memory for a thread's variables");
    let mut table = TABLE.with(|table| table.load(Ordering::Acquire));
    if table.is_null() {
        table = map(size_of::<BlockTable>()) as *mut BlockTable;
        TABLE.with(|own| own.store(table, Ordering::Release));
        // SAFETY: The key is never deleted. If this fails, the table is only leaked.
        unsafe { libc::pthread_setspecific(template.exit_key, table.cast()) };
    }
    let mapping_size = template.size.max(1) + template.align.saturating_sub(page_size());
    let mapping = map(mapping_size);
    let start = mapping.next_multiple_of(template.align);
    // SAFETY: Only this thread uses its copies, and the slot's old one belongs to an image that is gone.
    unsafe {
        (start as *mut u8).copy_from_nonoverlapping(template.contents as *const u8, template.initialized);
        let copy = Instance { serial: template.serial.into(), start, mapping, mapping_size };
        (&raw mut (*table).copies[template.slot]).replace(copy).free();
        (*table).used_slots = (*table).used_slots.max(template.slot + 1);
    }
    start
}

impl Instance {
    /// # Safety
    ///
    /// Nothing uses the copy any more.
    unsafe fn free(&self) {
        if self.mapping != 0 {
            // SAFETY: `make_copy` has mapped it.
            unsafe { memory::unmap(self.mapping..self.mapping + self.mapping_size) };
        }
    }
}

/// # Safety
///
/// Only the C library may call this, with the running thread's table.
unsafe extern "C" fn on_thread_end(own: *mut c_void) {
    // SAFETY: Taking the list gives us its tables' headers, and the rest of those whose threads are gone.
    unsafe {
        let process = libc::getpid();
        let mut table = ENDING.swap(null_mut(), Ordering::Acquire);
        while !table.is_null() {
            let next = (*table).next;
            // After a fork, a thread of the parent may live on under another number.
            let is_gone = (*table).process == process
                && libc::syscall(libc::SYS_tgkill, process, (*table).thread, 0) != 0
                && *libc::__errno_location() == libc::ESRCH;
            if is_gone {
                free_table(table);
            } else {
                add_to_ending(table);
            }
            table = next;
        }
        let own = own.cast::<BlockTable>();
        (*own).process = process;
        (*own).thread = libc::gettid();
        add_to_ending(own);
    }
}

/// # Safety
///
/// The table is alive, and not on the list.
unsafe fn add_to_ending(table: *mut BlockTable) {
    let mut first = ENDING.load(Ordering::Relaxed);
    loop {
        // SAFETY: By this function's contract, nobody else uses the link.
        unsafe { (*table).next = first };
        match ENDING.compare_exchange_weak(first, table, Ordering::Release, Ordering::Relaxed) {
            Ok(_) => return,
            Err(current) => first = current,
        }
    }
}

/// # Safety
///
/// The table's thread is gone, and the table is not on the list.
unsafe fn free_table(table: *mut BlockTable) {
    // SAFETY: By this function's contract.
    unsafe {
        for slot in 0..(*table).used_slots {
            (*table).copies[slot].free();
        }
        libc::munmap(table.cast(), size_of::<BlockTable>());
    }
}
