//! A pool of pages, cut from large reservations.
//!
//! A free page is private, zero, writable and not resident, so handing it out takes no system call.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::system::memory::{self, page_size};
use crate::system::unwinder::UnwindTables;

const RESERVATION: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Pool {
    reservations: Mutex<Vec<Range<usize>>>,
    free: Mutex<FreeRuns>,
    #[cfg_attr(not(all(unix, target_env = "gnu")), expect(dead_code))]
    pub unwind_tables: UnwindTables,
}

/// Runs of free pages, no two of them adjacent.
#[derive(Default)]
struct FreeRuns {
    size_by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
}

impl FreeRuns {
    /// From the smallest run that will do.
    fn take(&mut self, size: usize) -> Option<usize> {
        let &(found, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start);
        if found > size {
            self.give(start + size, found - size);
        }
        Some(start)
    }

    fn give(&mut self, mut start: usize, mut size: usize) {
        size += self.remove(start + size).unwrap_or(0);
        if let Some((&before, &size_before)) = self.size_by_start.range(..start).next_back()
            && before + size_before == start
        {
            self.remove(before);
            start = before;
            size += size_before;
        }
        self.size_by_start.insert(start, size);
        self.by_size.insert((size, start));
    }

    fn remove(&mut self, start: usize) -> Option<usize> {
        let size = self.size_by_start.remove(&start)?;
        self.by_size.remove(&(size, start));
        Some(size)
    }
}

/// libgcc's unwinder takes a function whose address has 32 low bits of zero for one that a linker has discarded.
fn is_fit_for_code(addresses: Range<usize>) -> bool {
    (addresses.start as u64).next_multiple_of(1 << 32) >= addresses.end as u64
}

impl Pool {
    /// The start of the reservation that one of the pool's addresses lies in.
    #[cfg(all(unix, target_env = "gnu"))]
    pub fn reservation_of(&self, address: usize) -> usize {
        lock(&self.reservations).iter().find(|it| it.contains(&address)).expect("the address is the pool's").start
    }

    /// At least one page, all zero and writable.
    pub fn take(self: &Arc<Pool>, size: usize) -> io::Result<Pages> {
        let size = size.max(1).next_multiple_of(page_size());
        let mut free = lock(&self.free);
        loop {
            if let Some(start) = free.take(size) {
                return Ok(Pages { pool: self.clone(), start, size });
            }
            let reserved = size.max(RESERVATION);
            let start = memory::map(reserved)?;
            lock(&self.reservations).push(start..start + reserved);
            // An unfit reservation stays mapped, so that the next one is elsewhere.
            if is_fit_for_code(start..start + reserved) {
                free.give(start, reserved);
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for reservation in lock(&self.reservations).drain(..) {
            // SAFETY: Every `Pages` holds a reference to the pool, so none is left.
            unsafe { memory::unmap(reservation) };
        }
    }
}

/// Pages that are still being written.
pub(crate) struct Pages {
    pool: Arc<Pool>,
    start: usize,
    size: usize,
}

/// Pages with their final protection. Rust no longer has references into them.
pub(crate) struct SealedPages(Pages);

impl Pages {
    pub fn start(&self) -> usize {
        self.start
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: The pages are ours alone, initialized, and writable until `seal` consumes them.
        unsafe { std::slice::from_raw_parts_mut(self.start as *mut u8, self.size) }
    }

    /// Makes the pages before `code_end` executable, and those up to `constants_end` read-only.
    pub fn seal(self, code_end: usize, constants_end: usize) -> io::Result<SealedPages> {
        assert!(code_end <= constants_end && constants_end <= self.size);
        for (range, is_code) in [(0..code_end, true), (code_end..constants_end, false)] {
            if !range.is_empty() {
                // SAFETY: The range lies in our pages, and no reference to them outlives `self`.
                unsafe { memory::seal(self.start + range.start..self.start + range.end, is_code) }?;
            }
        }
        Ok(SealedPages(self))
    }
}

impl SealedPages {
    pub fn start(&self) -> usize {
        self.0.start
    }

    /// `None` unless they are aligned, and in these pages. Running code may be writing them.
    pub fn read_words(&self, address: usize, count: usize) -> Option<Vec<u64>> {
        let end = address.checked_sub(self.0.start)?.checked_add(count.checked_mul(8)?)?;
        if end > self.0.size || !address.is_multiple_of(8) {
            return None;
        }
        // SAFETY: The word is aligned, and all sealed pages can be read. A relaxed load needs no more.
        let read = |index| unsafe { AtomicU64::from_ptr((address + 8 * index) as *mut u64) }.load(Ordering::Relaxed);
        Some((0..count).map(read).collect())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: The pages are ours, and whoever called their code has promised to be done.
        if unsafe { memory::refresh(self.start..self.start + self.size) }.is_ok() {
            lock(&self.pool.free).give(self.start, self.size);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_page_is_at_a_multiple_of_four_gibibytes() {
        let pool = Arc::<Pool>::default();
        let held: Vec<Pages> = (0..160).map(|_| pool.take(RESERVATION).unwrap()).collect();
        assert!(held.iter().all(|pages| (pages.start - 1) >> 32 == (pages.start + pages.size - 1) >> 32));
    }

    #[test]
    fn freed_pages_merge_and_come_back_zero() {
        let pool = Arc::<Pool>::default();
        let mut held: Vec<Pages> = (1..20).map(|count| pool.take(count * page_size()).unwrap()).collect();
        held.iter_mut().for_each(|pages| pages.bytes().fill(1));
        let first = held[0].start();
        while !held.is_empty() {
            held.swap_remove(held.len() * 7 / 11).seal(page_size(), page_size()).unwrap();
        }
        let mut all = pool.take(RESERVATION).unwrap();
        assert_eq!(all.start(), first);
        assert!(all.bytes()[..200 * page_size()].iter().all(|&byte| byte == 0));
    }
}
