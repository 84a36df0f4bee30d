//! Reads a load's value out of the initializer of a constant variable.

use graver_ir::{Data, Function, Module, Op, Type, Value};
use smallvec::SmallVec;

use crate::analysis::address::{Address, Base};

/// What a load of `ty` gives, if the address is a fixed place in a constant variable.
pub(super) fn read(module: &Module, f: &mut Function, address: &Address, ty: Type) -> Option<Value> {
    let Base::Symbol(symbol) = address.base else { return None };
    let symbol = &module.symbols[symbol];
    let offset = u64::try_from(address.offset).ok()?;
    let is_inside = offset + u64::from(ty.store_size()) <= symbol.as_variable()?.size;
    if !is_inside || address.has_terms() {
        return None;
    }
    let data = symbol.constant_data()?;
    if !ty.is_vector() {
        return read_scalar(f, data, offset, ty);
    }
    let lane_size = ty.bits().is_multiple_of(8).then_some(u64::from(ty.bits() / 8))?;
    let lanes = (0..ty.lanes().into()).map(|lane| read_scalar(f, data, offset + lane * lane_size, ty.element()));
    let lanes = lanes.collect::<Option<SmallVec<[Value; 16]>>>()?;
    // A constant vector holds only numbers.
    lanes.iter().all(|&lane| f.op(lane) == Op::Const).then(|| f.vector_constant(&lanes))
}

fn read_scalar(f: &mut Function, data: &Data, offset: u64, ty: Type) -> Option<Value> {
    let size = u64::from(ty.store_size());
    let first = data.relocs.partition_point(|reloc| reloc.offset + u64::from(reloc.size) <= offset);
    if let Some(reloc) = data.relocs.get(first).filter(|reloc| reloc.offset < offset + size) {
        let is_whole = ty == Type::PTR && (reloc.offset, reloc.size.into(), reloc.base) == (offset, size, None);
        let addend = i32::try_from(reloc.addend).ok()?;
        return if is_whole { Some(f.symbol(reloc.target, addend)) } else { None };
    }
    let bytes = data.bytes.get(offset as usize..).unwrap_or_default();
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let words: SmallVec<[u64; 2]> = bytes[..bytes.len().min(size as usize)].chunks(8).map(word).collect();
    Some(f.wide_constant(ty, &words))
}
