//! A moving, generational collector.
//!
//! Objects are born in the nursery, and those that survive one collection are copied to the old space. When that has
//! doubled, everything that lives is copied to its twin. A store of a reference marks the card that holds the object's
//! header; a minor collection scans the objects that start on marked cards.
//!
//! Allocation itself never collects: with the nursery full it uses the old space, and the machine collects at its next
//! convenient point. So the runtime needs no handles.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::class::{Class, ObjectLayout};
use crate::kind::Kind;
use crate::object::{self, LENGTH, read, write};
use crate::vm::{Thread, fatal};

pub const CARD_SHIFT: u32 = 9;
const NURSERY: u64 = 32 << 20;
const OLD_SPACE: u64 = 4 << 30;
/// The nursery is cleared in pieces that stay in the cache until they are used.
const CHUNK: u64 = 32 << 10;
const LARGE_OBJECT: u64 = 1 << 20;
/// In a header, says that the rest is the object's new address.
const FORWARDED: u64 = 1;
/// Under stress, fills the memory that objects have left, and faults when it is followed.
const POISON: u8 = 0xbe;

pub struct Heap {
    /// Holds the nursery's top, and the limit below which compiled code allocates by itself.
    thread: &'static Thread,
    /// The two old spaces follow the nursery.
    nursery: Range<u64>,
    /// Under stress, each collection starts the nursery elsewhere.
    young_start: Cell<u64>,
    old_start: Cell<u64>,
    old_top: Cell<u64>,
    /// A collection is a major one if the old space is larger than this.
    old_limit: Cell<u64>,
    /// The card of an address is at `cards + (address >> CARD_SHIFT)`, wrapping.
    pub cards: u64,
    /// Likewise, for each card of the old space, the offset in words of the first object that starts on it, plus one.
    starts: u64,
    /// The identity hashes that have been asked for, of young objects and of old ones.
    hashes: RefCell<[FxHashMap<u64, u32>; 2]>,
    last_hash: Cell<u32>,
    is_due: Cell<bool>,
    is_stressed: bool,
    /// Minor and major.
    pub collections: [Cell<u64>; 2],
}

impl Heap {
    pub fn new(thread: &'static Thread, is_stressed: bool) -> Heap {
        let bytes = NURSERY + 2 * OLD_SPACE;
        let start = object::reserve(bytes);
        let table = || object::reserve((bytes >> CARD_SHIFT) + 8).wrapping_sub(start >> CARD_SHIFT);
        thread.top.set(start);
        Heap {
            thread,
            nursery: start..start + NURSERY,
            young_start: start.into(),
            old_start: (start + NURSERY).into(),
            old_top: (start + NURSERY).into(),
            old_limit: if is_stressed { 0 } else { 2 * NURSERY }.into(),
            cards: table(),
            starts: table(),
            hashes: RefCell::default(),
            last_hash: 1.into(),
            is_due: false.into(),
            is_stressed,
            collections: Default::default(),
        }
    }

    pub fn is_due(&self) -> bool {
        self.is_due.get()
    }

    /// `length` matters only to an array.
    pub fn allocate(&self, class: &Class, length: u32) -> u64 {
        let size = object::size(class, || length);
        let mut object = self.thread.top.get();
        if object + size <= self.thread.limit.get() {
            self.thread.top.set(object + size);
        } else if size < LARGE_OBJECT && object + size + CHUNK <= self.nursery.end {
            let limit = object + size + if self.is_stressed { 0 } else { CHUNK };
            object::fill(object, 0, limit - object);
            self.thread.top.set(object + size);
            self.thread.limit.set(limit);
            self.is_due.set(self.is_due() || self.is_stressed);
        } else {
            object = self.allocate_old(size);
            object::fill(object, 0, size);
            // The compiler drops the barriers of an object that is new.
            self.mark(object);
            self.is_due.set(self.is_due() || size < LARGE_OBJECT || self.old_size() > self.old_limit.get());
        }
        write(object, class.address());
        if let ObjectLayout::Array { .. } = class.layout {
            write(object + LENGTH, length);
        }
        object
    }

    fn allocate_old(&self, size: u64) -> u64 {
        if self.old_size() + size > OLD_SPACE {
            fatal(format_args!("out of memory: the heap holds at most {} GiB", OLD_SPACE >> 30));
        }
        let object = self.old_top.replace(self.old_top.get() + size);
        let start = self.starts.wrapping_add(object >> CARD_SHIFT);
        if read::<u8>(start) == 0 {
            write(start, (object % (1 << CARD_SHIFT) / 8 + 1) as u8);
        }
        object
    }

    fn old_size(&self) -> u64 {
        self.old_top.get() - self.old_start.get()
    }

    /// The write barrier.
    pub fn mark(&self, object: u64) {
        write(self.cards.wrapping_add(object >> CARD_SHIFT), 1u8);
    }

    pub fn identity_hash(&self, object: u64) -> u32 {
        *self.hashes.borrow_mut()[usize::from(object >= self.nursery.end)].entry(object).or_insert_with(|| {
            self.last_hash.set(self.last_hash.get().wrapping_mul(0x9e37_79b1).wrapping_add(1));
            self.last_hash.get() >> 1
        })
    }

    /// `update_roots` must replace each root by what its argument gives for it.
    pub fn collect(&self, update_roots: impl FnOnce(&dyn Fn(u64) -> u64)) {
        let young = self.young_start.get()..self.thread.top.get();
        let old = self.old_start.get()..self.old_top.get();
        let is_major = self.old_size() > self.old_limit.get();
        let old_cards = old.start >> CARD_SHIFT..(old.end >> CARD_SHIFT) + 1;
        if is_major {
            self.old_start.set(self.nursery.end + if old.start == self.nursery.end { OLD_SPACE } else { 0 });
            self.old_top.set(self.old_start.get());
            for table in [self.cards, self.starts] {
                object::fill(table.wrapping_add(old_cards.start), 0, old_cards.end - old_cards.start);
            }
        }
        let moving = if is_major { old.clone() } else { 0..0 };
        let forward = |object: u64| {
            if self.nursery.contains(&object) || moving.contains(&object) { self.evacuate(object) } else { object }
        };
        let mut scanned = self.old_top.get();
        update_roots(&forward);
        // One read skips eight clean cards.
        for group in old_cards.step_by(8).filter(|&card| read::<u64>(self.cards.wrapping_add(card)) != 0) {
            for card in group..group + 8 {
                self.scan_card(card, old.end, forward);
            }
        }
        while scanned < self.old_top.get() {
            scanned += scan(scanned, forward);
        }
        self.move_hashes(is_major);

        self.collections[usize::from(is_major)].update(|count| count + 1);
        if self.is_stressed {
            for left in [&young, &moving] {
                object::fill(left.start.max(1), POISON, left.end - left.start);
            }
            self.young_start.set(if young.end < self.nursery.start + CHUNK { young.end } else { self.nursery.start });
        }
        if is_major {
            let live = self.old_size();
            let growth = if self.is_stressed { live / 16 } else { live.max(2 * NURSERY) };
            self.old_limit.set(live + growth);
        }
        self.thread.top.set(self.young_start.get());
        self.thread.limit.set(0);
        self.is_due.set(false);
    }

    #[inline]
    fn evacuate(&self, object: u64) -> u64 {
        if let Some(copy) = forwarded(object) {
            return copy;
        }
        let size = object::size_of_object(object);
        let copy = self.allocate_old(size);
        object::copy(object, copy, size);
        write(object, copy | FORWARDED);
        copy
    }

    fn scan_card(&self, card: u64, end: u64, forward: impl Fn(u64) -> u64 + Copy) {
        if read::<u8>(self.cards.wrapping_add(card)) != 0 {
            write(self.cards.wrapping_add(card), 0u8);
            let mut object = (card << CARD_SHIFT) + 8 * u64::from(read::<u8>(self.starts.wrapping_add(card)) - 1);
            while object < end && object >> CARD_SHIFT == card {
                object += scan(object, forward);
            }
        }
    }

    fn move_hashes(&self, is_major: bool) {
        let [young, old] = &mut *self.hashes.borrow_mut();
        let also_moved = if is_major { std::mem::take(old) } else { FxHashMap::default() };
        old.extend(young.drain().chain(also_moved).filter_map(|(object, hash)| Some((forwarded(object)?, hash))));
    }
}

fn forwarded(object: u64) -> Option<u64> {
    let header = read::<u64>(object);
    if header & FORWARDED != 0 { Some(header - FORWARDED) } else { None }
}

/// Updates an object's references, and gives its size.
#[inline]
fn scan(object: u64, forward: impl Fn(u64) -> u64) -> u64 {
    let update = |address: u64| write(address, forward(read(address)));
    match &object::class_of(object).layout {
        ObjectLayout::Instance { references, .. } => {
            for offset in references {
                update(object + offset);
            }
        }
        ObjectLayout::Array { kind: Kind::Ref, .. } => {
            for index in 0..object::length(object) {
                update(object::element(object, Kind::Ref, index));
            }
        }
        ObjectLayout::Array { .. } => {}
    }
    object::size_of_object(object)
}
