//! A semispace collector, and NaN-boxed values.
//!
//! An object is a header, which holds its size in words, two words that the collector scans, and integers. The
//! operations in `operations.ll` agree with this.

use graver::managed::Stack;

pub const LINK: u64 = 8;
pub const DYNAMIC: u64 = 16;
pub const INTEGERS: u64 = 24;
/// The interpreter never collects, so a space must hold all that a program allocates. Most pages are never touched.
const SPACE_WORDS: usize = 1 << 23;
const FORWARDED: u64 = 1;

const INT_TAG: u64 = 0xfffe << 48;
const FLOAT_OFFSET: u64 = 1 << 49;

pub fn box_int(value: u32) -> u64 {
    INT_TAG | u64::from(value)
}

pub fn box_float(value: f64) -> u64 {
    value.to_bits() + FLOAT_OFFSET
}

pub fn is_int(value: u64) -> bool {
    value >= INT_TAG
}

pub fn is_reference(value: u64) -> bool {
    value >> 48 == 0
}

/// The thread register points here.
#[repr(C)]
pub struct Heap {
    top: u64,
    /// Generated code allocates below this.
    limit: u64,
    /// Nonzero if each poll should collect.
    is_stressed: u64,
    spaces: [Vec<u64>; 2],
    /// How much of the idle space was used, and is not zero.
    stale_words: usize,
    pub collections: usize,
}

pub fn load(address: u64) -> u64 {
    // SAFETY: Tests pass only addresses in a heap.
    unsafe { *(address as *const u64) }
}

pub fn store(address: u64, value: u64) {
    // SAFETY: Tests pass only addresses in a heap.
    unsafe { *(address as *mut u64) = value }
}

impl Heap {
    /// A stressed heap moves everything at every safepoint.
    pub fn new(is_stressed: bool) -> Heap {
        let spaces = [vec![0; SPACE_WORDS], vec![0; SPACE_WORDS]];
        let mut heap =
            Heap { top: 0, limit: 0, is_stressed: is_stressed.into(), spaces, stale_words: 0, collections: 0 };
        heap.top = heap.spaces[0].as_mut_ptr() as u64;
        heap.set_limit();
        heap
    }

    fn set_limit(&mut self) {
        self.limit = if self.is_stressed != 0 { 0 } else { self.top + 1024 };
    }

    /// Never collects.
    pub fn allocate(&mut self, words: u64) -> u64 {
        let object = self.top;
        self.top += 8 * words;
        assert!(self.top <= self.spaces[0].as_ptr_range().end as u64 - 1024, "the test's heap is full");
        store(object, words << 1);
        object
    }

    pub fn collect(&mut self, stack: &Stack) {
        let used = (self.top - self.spaces[0].as_ptr() as u64) as usize / 8;
        self.spaces.swap(0, 1);
        self.spaces[0][..self.stale_words].fill(0);
        // Even an object that is copied first gets a new address.
        self.collections += 1;
        self.top = self.spaces[0].as_mut_ptr() as u64 + 8 * (self.collections as u64 % 7);
        let mut scan = self.top;
        // SAFETY: `forward` gives where it has put each object.
        unsafe { stack.update_roots(|_, value| self.forward(value)) };
        while scan < self.top {
            for field in [LINK, DYNAMIC] {
                store(scan + field, self.forward(load(scan + field)));
            }
            scan += 4 * load(scan);
        }
        self.spaces[1][..used].fill(0x0bad_0bad_0bad_0bad);
        self.stale_words = used;
        self.set_limit();
    }

    fn forward(&mut self, value: u64) -> u64 {
        if value == 0 || !is_reference(value) {
            return value;
        }
        assert!(self.spaces[1].as_ptr_range().contains(&(value as *const u64)), "{value:#x} is stale");
        if load(value) & FORWARDED == 0 {
            let words = load(value) >> 1;
            let copy = self.allocate(words);
            for word in 1..words {
                store(copy + 8 * word, load(value + 8 * word));
            }
            store(value, copy | FORWARDED);
        }
        load(value) & !FORWARDED
    }
}
