//! The layout of objects, and all access to their memory.
//!
//! A reference is an address, held as a `u64`. An object starts with the address of its class's [`Hub`]. An array goes
//! on with a 32-bit length, and has its elements from byte 16.
//!
//! Safety: an address here is that of a root, or lies in a live object. That rests on the class files being as `javac`
//! wrote them, which this machine, having no verifier, takes on trust.

#![expect(unsafe_code)]

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use memmap2::MmapOptions;

use crate::class::{Class, Hub, ObjectLayout};
use crate::kind::Kind;
use crate::vm::fatal;

pub const HEADER: u64 = 8;
pub const LENGTH: u64 = 8;
pub const ELEMENTS: u64 = 16;

/// Zeros that are never freed, and take no memory until they are written.
pub fn reserve(bytes: u64) -> u64 {
    let map = MmapOptions::new().len(bytes as usize).no_reserve_swap().map_anon();
    let map = map.unwrap_or_else(|error| fatal(format_args!("can't reserve {bytes} bytes: {error}")));
    Box::leak(Box::new(map)).as_mut_ptr().expose_provenance() as u64
}

pub fn new_hub(number: usize) -> &'static Hub {
    // Hubs that all began a page would compete for a few lines of the cache.
    let offset = number as u64 % 64 * 64;
    // SAFETY: The memory is aligned and lasts for ever, and zeros are a valid `Hub`.
    unsafe { &*with_exposed_provenance((reserve(size_of::<Hub>() as u64 + offset) + offset) as usize) }
}

pub fn read<T: Copy>(address: u64) -> T {
    // SAFETY: See the module's comment.
    unsafe { with_exposed_provenance::<T>(address as usize).read() }
}

pub fn write<T: Copy>(address: u64, value: T) {
    // SAFETY: See the module's comment.
    unsafe { with_exposed_provenance_mut::<T>(address as usize).write(value) }
}

/// The two places may overlap.
pub fn copy(from: u64, to: u64, bytes: u64) {
    let from = with_exposed_provenance::<u8>(from as usize);
    let to = with_exposed_provenance_mut(to as usize);
    // SAFETY: See the module's comment.
    unsafe { from.copy_to(to, bytes as usize) }
}

pub fn fill(address: u64, byte: u8, bytes: u64) {
    // SAFETY: See the module's comment.
    unsafe { with_exposed_provenance_mut::<u8>(address as usize).write_bytes(byte, bytes as usize) }
}

/// A value, as a register holds it. The upper half of a 32-bit one means nothing.
pub fn load(address: u64, kind: Kind) -> u64 {
    match kind {
        Kind::Byte => read::<i8>(address) as u64,
        Kind::Short => read::<i16>(address) as u64,
        Kind::Char => read::<u16>(address).into(),
        Kind::Int | Kind::Float => read::<u32>(address).into(),
        _ => read(address),
    }
}

pub fn store(address: u64, kind: Kind, value: u64) {
    match kind.size() {
        1 => write(address, value as u8),
        2 => write(address, value as u16),
        4 => write(address, value as u32),
        _ => write(address, value),
    }
}

/// The class whose hub is at this address.
pub fn class_at(hub: u64) -> &'static Class {
    read::<Option<&Class>>(hub).expect("a hub has its class before it has objects")
}

pub fn class_of(object: u64) -> &'static Class {
    class_at(read(object))
}

pub fn length(array: u64) -> u32 {
    read(array + LENGTH)
}

pub fn element(array: u64, kind: Kind, index: u32) -> u64 {
    array + ELEMENTS + kind.size() * u64::from(index)
}

/// The bytes of an object of this class; `length` matters only to an array.
pub fn size(class: &Class, length: impl FnOnce() -> u32) -> u64 {
    let bytes = match class.layout {
        ObjectLayout::Instance { size, .. } => size,
        ObjectLayout::Array { kind, .. } => element(0, kind, length()),
    };
    bytes.next_multiple_of(8)
}

pub fn size_of_object(object: u64) -> u64 {
    size(class_of(object), || length(object))
}

/// Whether an array of references may hold `value`.
pub fn accepts(array: u64, value: u64) -> bool {
    value == 0 || class_of(value).hub.is_subtype[class_of(array).hub.element.get()].get()
}
