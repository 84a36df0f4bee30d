//! Objects, each a run of bytes at an address. A byte may be poison, and has the type that it was last stored as.

use std::collections::BTreeMap;
use std::rc::Rc;

use graver_eval::{BigUint, Datum};
use graver_ir::{AliasTag, Align, Type};

use crate::Stop;

/// `None` is poison.
pub(crate) type Byte = Option<u8>;

const MAX_OBJECT_SIZE: u64 = 1 << 26;
const FIRST_BUFFER: u64 = 1 << 44;
const FIRST_TEMPORARY: u64 = 1 << 60;
/// Large and irregular, so that a stray access misses the next object.
const BUFFER_SPACING: u64 = 0x3_1415_9000;
const TEMPORARY_SPACING: u64 = 0x2_7182_8000;
const ONE_IN_EACH_UPPER_BYTE: u64 = 0x0101_0101_0101_0100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Permission {
    /// Freed, or of a function that has returned.
    Dead,
    /// A stack object outside its lifetime. It reads as poison, so that a load of it can be speculated.
    Dormant,
    Read,
    Write,
}

#[derive(Clone)]
struct Object {
    /// Shared between runs until one writes.
    bytes: Rc<Vec<Byte>>,
    permission: Permission,
    /// The tag of each byte's last store. Empty until one has a tag.
    tags: Vec<Option<AliasTag>>,
    is_on_heap: bool,
}

#[derive(Clone, Default)]
pub struct Memory {
    objects: BTreeMap<u64, Object>,
    buffers: u64,
    temporaries: u64,
    temporaries_end: u64,
}

impl Memory {
    /// Makes an object whose address is the same in every run.
    pub fn allocate(&mut self, bytes: &[u8]) -> u64 {
        self.buffers += 1;
        let address = FIRST_BUFFER + self.buffers * BUFFER_SPACING;
        self.place(address, bytes.iter().map(|&byte| Some(byte)).collect(), Permission::Write);
        address
    }

    /// Makes an object for `alloca` or `malloc`. A pass may add or drop those, so nothing may depend on the address,
    /// and each seed changes all of its bytes.
    pub(crate) fn allocate_temporary(&mut self, bytes: Vec<Byte>, align: Align, seed: u64) -> u64 {
        self.temporaries += 1;
        let variant = seed % 8;
        let place = FIRST_TEMPORARY + variant * ONE_IN_EACH_UPPER_BYTE + self.temporaries * TEMPORARY_SPACING;
        // An odd multiple of the alignment, so that nothing can count on a higher one.
        let address = place.next_multiple_of(2 * align.bytes()) + (2 * variant + 1) * align.bytes();
        self.temporaries_end = address + bytes.len() as u64;
        self.place(address, bytes, Permission::Write);
        address
    }

    /// Every object lies below this address, and every later temporary will lie above it.
    pub(crate) fn objects_end(&self) -> u64 {
        self.temporaries_end.max(FIRST_TEMPORARY)
    }

    pub(crate) fn place(&mut self, address: u64, bytes: Vec<Byte>, permission: Permission) {
        self.objects.insert(address, Object { bytes: Rc::new(bytes), permission, tags: Vec::new(), is_on_heap: false });
    }

    /// Lets an object be freed.
    pub(crate) fn put_on_heap(&mut self, start: u64) {
        if let Some(object) = self.objects.get_mut(&start) {
            object.is_on_heap = true;
        }
    }

    /// Where an object that was there before the run came from is not known, so it too may be freed.
    pub(crate) fn free(&mut self, address: u64) -> Result<(), Stop> {
        let Some((start, _)) = self.bounds(address) else { return Err(Stop::Undefined("`free` of no object")) };
        let object = &self.objects[&start];
        let is_given = (FIRST_BUFFER..FIRST_TEMPORARY).contains(&start);
        if object.permission == Permission::Dead || !(is_given || object.is_on_heap && address == start) {
            return Err(Stop::Undefined("`free` of what is no live allocation"));
        }
        self.set_permission(start, Permission::Dead);
        Ok(())
    }

    /// Takes bytes out of an object. What lies before them, and what lies after, is then an object of its own.
    pub(crate) fn unmap(&mut self, address: u64, size: u64) -> Result<(), Stop> {
        let start = self.holder(address, size)?;
        let object = self.objects.remove(&start).expect("a holder is an object");
        let offset = (address - start) as usize;
        let end = offset + size as usize;
        for (start, bytes) in [(start, &object.bytes[..offset]), (address + size, &object.bytes[end..])] {
            if !bytes.is_empty() {
                self.place(start, bytes.to_vec(), object.permission);
            }
        }
        Ok(())
    }

    pub(crate) fn check_size(size: u64) -> Result<usize, Stop> {
        if size <= MAX_OBJECT_SIZE { Ok(size as usize) } else { Err(Stop::Limit) }
    }

    /// The start and the end of the object that `address` points into or just past.
    pub(crate) fn bounds(&self, address: u64) -> Option<(u64, u64)> {
        let (&start, object) = self.objects.range(..=address).next_back()?;
        let end = start + object.bytes.len() as u64;
        (address <= end).then_some((start, end))
    }

    pub(crate) fn permission(&self, start: u64) -> Permission {
        self.objects.get(&start).map_or(Permission::Dead, |object| object.permission)
    }

    pub(crate) fn set_permission(&mut self, start: u64, permission: Permission) {
        if let Some(object) = self.objects.get_mut(&start) {
            object.permission = permission;
        }
    }

    /// The contents of the object at `start`, as they are now.
    pub(crate) fn snapshot(&self, start: u64) -> Rc<Vec<Byte>> {
        let object = self.objects.get(&start).filter(|object| object.permission != Permission::Dead);
        object.map(|object| object.bytes.clone()).unwrap_or_default()
    }

    /// The start of the live object that holds these bytes.
    fn holder(&self, address: u64, size: u64) -> Result<u64, Stop> {
        let (start, _) = self
            .bounds(address)
            .filter(|&(_, end)| size <= end - address)
            .ok_or(Stop::Undefined("access outside any object"))?;
        if self.permission(start) == Permission::Dead {
            Err(Stop::Undefined("access to a dead object"))
        } else {
            Ok(start)
        }
    }

    /// `None` is a byte of poison.
    pub fn read(&self, address: u64, size: u64) -> Result<&[Option<u8>], Stop> {
        if size == 0 {
            return Ok(&[]);
        }
        let start = self.holder(address, size)?;
        Ok(&self.objects[&start].bytes[(address - start) as usize..][..size as usize])
    }

    pub fn write(&mut self, address: u64, bytes: &[Option<u8>]) -> Result<(), Stop> {
        if bytes.is_empty() {
            return Ok(());
        }
        let start = self.holder(address, bytes.len() as u64)?;
        let object = self.objects.get_mut(&start).expect("a holder is an object");
        match object.permission {
            Permission::Write => {}
            Permission::Read => return Err(Stop::Undefined("write to a constant")),
            Permission::Dormant | Permission::Dead => {
                return Err(Stop::Undefined("write to an object outside its lifetime"));
            }
        }
        let offset = (address - start) as usize;
        let written = offset..offset + bytes.len();
        Rc::make_mut(&mut object.bytes)[written.clone()].copy_from_slice(bytes);
        if let Some(tags) = object.tags.get_mut(written) {
            tags.fill(None);
        }
        Ok(())
    }

    /// Gives a type to bytes that were just written.
    pub(crate) fn set_tag(&mut self, address: u64, size: u64, tag: AliasTag) -> Result<(), Stop> {
        let start = self.holder(address, size)?;
        let object = self.objects.get_mut(&start).expect("a holder is an object");
        object.tags.resize(object.bytes.len(), None);
        object.tags[(address - start) as usize..][..size as usize].fill(Some(tag));
        Ok(())
    }

    /// The types that these bytes were last stored as.
    pub(crate) fn tags(&self, address: u64, size: u64) -> Result<impl Iterator<Item = AliasTag>, Stop> {
        let start = self.holder(address, size)?;
        let tags = self.objects[&start].tags.iter();
        Ok(tags.skip((address - start) as usize).take(size as usize).flatten().copied())
    }

    pub(crate) fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), Stop> {
        let bytes = self.read(from, size)?.to_vec();
        self.write(to, &bytes)
    }

    pub(crate) fn fill(&mut self, to: u64, byte: Byte, size: u64) -> Result<(), Stop> {
        self.read(to, size)?;
        self.write(to, &vec![byte; size as usize])
    }

    pub fn load(&self, address: u64, ty: Type) -> Result<Datum, Stop> {
        Ok(datum_of(self.read(address, ty.store_size().into())?, ty))
    }

    pub fn store(&mut self, address: u64, value: &Datum) -> Result<(), Stop> {
        self.write(address, &bytes_of(value))
    }

    /// The bytes of a C string, without its end; at most `limit` of them.
    pub fn string(&self, address: u64, limit: u64) -> Result<Vec<u8>, Stop> {
        let mut text = Vec::new();
        for offset in 0..limit {
            match self.read(address.wrapping_add(offset), 1)?[0].ok_or(Stop::Undefined("poison in a string"))? {
                0 => break,
                byte => text.push(byte),
            }
        }
        Ok(text)
    }
}

pub(crate) fn datum_of(bytes: &[Byte], ty: Type) -> Datum {
    // Only the lanes of this type are read, so a vector may have more bytes than `Type::MAX_LANES`.
    Datum::from_lanes(Type::I8, bytes.iter().map(|byte| byte.map(BigUint::from))).reinterpret(ty)
}

pub(crate) fn bytes_of(value: &Datum) -> Vec<Byte> {
    let low_byte = |lane: &BigUint| lane.iter_u32_digits().next().unwrap_or(0) as u8;
    value.regroup(8, value.ty.store_size() as usize).map(|lane| lane.as_ref().map(low_byte)).collect()
}
