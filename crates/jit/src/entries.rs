//! Entry points whose destination can change while other threads call them.
//!
//! An entry is a jump through a slot one page further on. Only the slot is ever written, so no thread can see half an
//! instruction, and no page changes its protection.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::pages::{Pool, SealedPages};
use crate::system::memory::page_size;

#[derive(Default)]
pub(crate) struct Entries(Mutex<EntryPages>);

#[derive(Default)]
struct EntryPages {
    pages: Vec<SealedPages>,
    free: Vec<usize>,
}

pub struct Entry {
    entries: Arc<Entries>,
    address: usize,
}

impl Entries {
    /// `jump` gives the code of an entry whose slot is so many bytes on. It must be the same in every call.
    pub fn take<const N: usize>(
        self: &Arc<Entries>,
        pool: &Arc<Pool>,
        jump: fn(i32) -> [u8; N],
        destination: usize,
    ) -> io::Result<Entry> {
        let mut tables = lock(&self.0);
        if tables.free.is_empty() {
            let page = page_size();
            let jump = jump(page as i32);
            let mut pages = pool.take(2 * page)?;
            let (jumps, _) = pages.bytes()[..page].as_chunks_mut();
            jumps.fill(jump);
            let pages = pages.seal(page, page)?;
            tables.free.extend((pages.start()..pages.start() + page).step_by(N));
            tables.pages.push(pages);
        }
        let address = tables.free.pop().expect("a table was just added");
        let entry = Entry { entries: self.clone(), address };
        entry.set_slot(destination);
        Ok(entry)
    }
}

impl Entry {
    pub fn address(&self) -> usize {
        self.address
    }

    /// # Safety
    ///
    /// Whoever calls the entry must be able to call `destination` instead.
    pub unsafe fn redirect(&self, destination: usize) {
        self.set_slot(destination);
    }

    fn set_slot(&self, destination: usize) {
        // SAFETY: The slot is aligned, writable, ours alone, and kept alive by `entries`.
        let slot = unsafe { AtomicUsize::from_ptr((self.address + page_size()) as *mut usize) };
        slot.store(destination, Ordering::Release);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.set_slot(0);
        lock(&self.entries.0).free.push(self.address);
    }
}
