//! Objects, each a run of bytes at an address. A byte may be poison.

use std::collections::BTreeMap;
use std::rc::Rc;

use graver_eval::{BigUint, Datum};
use graver_ir::{Align, Type};

use crate::Stop;

/// `None` is poison.
pub(crate) type Byte = Option<u8>;

const MAX_OBJECT_SIZE: u64 = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Freed, or outside its lifetime.
    Dead,
    Read,
    Write,
}

#[derive(Clone)]
struct Object {
    /// Shared between runs until one writes.
    bytes: Rc<Vec<Byte>>,
    access: Access,
}

#[derive(Clone, Default)]
pub struct Memory {
    objects: BTreeMap<u64, Object>,
    buffers: u64,
    temporaries: u64,
}

impl Memory {
    /// Makes an object whose address is the same in every run.
    pub fn allocate(&mut self, bytes: &[u8]) -> u64 {
        self.buffers += 1;
        let address = (1 << 44) + self.buffers * 0x3_1415_9000;
        self.place(address, bytes.iter().map(|&byte| Some(byte)).collect(), Access::Write);
        address
    }

    /// Makes an object for `alloca` or `malloc`. A pass may add or drop those, so nothing may depend on the address,
    /// and each seed changes all of its bytes.
    pub(crate) fn allocate_temporary(&mut self, bytes: Vec<Byte>, align: Align, seed: u64) -> u64 {
        self.temporaries += 1;
        let place = (1 << 60) + (seed % 8) * 0x0101_0101_0101_0100 + self.temporaries * 0x2_7182_8000;
        let address = place.next_multiple_of(2 * align.bytes()) + (2 * (seed % 8) + 1) * align.bytes();
        self.place(address, bytes, Access::Write);
        address
    }

    pub(crate) fn place(&mut self, address: u64, bytes: Vec<Byte>, access: Access) {
        self.objects.insert(address, Object { bytes: Rc::new(bytes), access });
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

    pub(crate) fn access(&self, start: u64) -> Access {
        self.objects.get(&start).map_or(Access::Dead, |object| object.access)
    }

    pub(crate) fn set_access(&mut self, start: u64, access: Access) {
        self.objects.entry(start).and_modify(|object| object.access = access);
    }

    /// The contents of the object at `start`, as they are now.
    pub(crate) fn snapshot(&self, start: u64) -> Rc<Vec<Byte>> {
        let object = self.objects.get(&start).filter(|object| object.access != Access::Dead);
        object.map(|object| object.bytes.clone()).unwrap_or_default()
    }

    /// The start of the live object that holds these bytes.
    fn holder(&self, address: u64, size: u64) -> Result<u64, Stop> {
        let (start, _) = self
            .bounds(address)
            .filter(|&(_, end)| size <= end - address)
            .ok_or(Stop::Undefined("access outside any object"))?;
        if self.access(start) == Access::Dead { Err(Stop::Undefined("access to a dead object")) } else { Ok(start) }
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
        let object = self.objects.get_mut(&start).filter(|object| object.access == Access::Write);
        let object = object.ok_or(Stop::Undefined("write to a constant"))?;
        Rc::make_mut(&mut object.bytes)[(address - start) as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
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
        let bytes = self.read(address, ty.store_size().into())?;
        // Only the lanes of this type are read, so a vector may have more bytes than `Type::MAX_LANES`.
        Ok(Datum::from_lanes(Type::I8, bytes.iter().map(|byte| byte.map(BigUint::from))).reinterpret(ty))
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

pub(crate) fn bytes_of(value: &Datum) -> Vec<Byte> {
    let low_byte = |lane: &BigUint| lane.iter_u32_digits().next().unwrap_or(0) as u8;
    value.regroup(8, value.ty.store_size() as usize).map(|lane| lane.as_ref().map(low_byte)).collect()
}
