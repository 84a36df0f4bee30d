//! `.llvm_stackmaps` (version 3) and `.llvm_faultmaps`, as LLVM writes them for statepoints and implicit null checks.
//!
//! Each has a header with counts, so each is written whole once all functions have their places.

use graver_codegen::{ManagedTables, StackMap, StackMapLocation};
use graver_ir::{Align, BundleKind, CallConv, Diagnostic, Loc, SymbolId, Type, sign_extend};
use graver_platform::{SectionFlags, SectionKind};

use crate::layout::ObjectBuilder;
use crate::model::Symbol;

/// The identifier of a statepoint that was given none.
const STATEPOINT_ID: u64 = 0xABCD_EF00;
/// What stands for a value that is undefined.
const DEAD: i32 = 0xFEFE_FEFE_u32 as i32;

/// The contents of a section, and where in it the address of which function goes.
#[derive(Default)]
struct TableBytes {
    bytes: Vec<u8>,
    addresses: Vec<(usize, SymbolId)>,
}

impl TableBytes {
    fn put<const N: usize>(&mut self, fields: impl IntoIterator<Item = [u8; N]>) {
        self.bytes.extend(fields.into_iter().flatten());
    }

    fn put_address(&mut self, function: SymbolId) {
        self.addresses.push((self.bytes.len(), function));
        self.put([[0; 8]]);
    }

    fn pad(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
    }
}

impl ObjectBuilder<'_> {
    /// `functions` are the tables of each function that has any, and a symbol for its code.
    pub(crate) fn place_managed_tables(&mut self, functions: &[(SymbolId, &ManagedTables)]) -> Result<(), Diagnostic> {
        let with_maps: Vec<_> = functions.iter().copied().filter(|it| !it.1.stack_maps.is_empty()).collect();
        let with_faults: Vec<_> = functions.iter().copied().filter(|it| !it.1.faults.is_empty()).collect();
        if !with_maps.is_empty() {
            self.place_table(b".llvm_stackmaps", b"__LLVM_StackMaps", stack_maps(&with_maps)?)?;
        }
        if !with_faults.is_empty() {
            self.place_table(b".llvm_faultmaps", b"__LLVM_FaultMaps", fault_maps(&with_faults))?;
        }
        Ok(())
    }

    /// A runtime finds the table by `label`. As in LLVM, that is local.
    fn place_table(&mut self, name: &[u8], label: &'static [u8], table: TableBytes) -> Result<(), Diagnostic> {
        // Writable, so that the addresses can be relocated in a position-independent program.
        let section = self.named_section(name, SectionKind::Bytes, SectionFlags::LOADED | SectionFlags::WRITABLE, None);
        let start = self.append(section, &table.bytes, table.bytes.len() as u64, Align::new(8), Loc::UNKNOWN)?;
        for (offset, symbol) in table.addresses {
            self.store_address(section, start + offset as u64, symbol);
        }
        self.object.symbols.push(Symbol { is_temporary: false, ..Symbol::temporary(label, section, start) });
        Ok(())
    }
}

fn stack_maps(functions: &[(SymbolId, &ManagedTables)]) -> Result<TableBytes, Diagnostic> {
    let mut records = TableBytes::default();
    let mut constants = Vec::new();
    let mut count = 0;
    for map in functions.iter().flat_map(|function| &function.1.stack_maps) {
        let locations = locations(map);
        let too_many = || Diagnostic::unsupported(Loc::UNKNOWN, "a stack map of more than 65,535 locations");
        records.put([STATEPOINT_ID.to_le_bytes()]);
        records.put([map.offset.to_le_bytes()]);
        records.put([0, u16::try_from(locations.len()).map_err(|_| too_many())?].map(u16::to_le_bytes));
        for (ty, place) in locations {
            let size = ty.store_size() as u16;
            let (kind, size, register, offset) = match place {
                StackMapLocation::Register(register) => (1, size, register, 0),
                StackMapLocation::Memory { register, offset } => (3, size, register, offset),
                StackMapLocation::Dead => (4, 8, 0, DEAD),
                StackMapLocation::Constant(bits) => {
                    let value = if ty.is_int() { sign_extend(bits, ty.bits()) } else { bits as i64 };
                    i32::try_from(value).map(|small| (4, 8, 0, small)).unwrap_or_else(|_| {
                        constants.push(value);
                        (5, 8, 0, constants.len() as i32 - 1)
                    })
                }
            };
            records.put([kind, size, register, 0].map(u16::to_le_bytes));
            records.put([offset.to_le_bytes()]);
        }
        // No registers are listed as live.
        records.pad();
        records.put([[0; 8]]);
        count += 1;
    }
    let mut table = TableBytes::default();
    table.put([3, functions.len() as u32, constants.len() as u32, count].map(u32::to_le_bytes));
    for &(symbol, tables) in functions {
        table.put_address(symbol);
        table.put(
            [tables.frame_bytes.map_or(u64::MAX, u64::from), tables.stack_maps.len() as u64].map(u64::to_le_bytes),
        );
    }
    table.put(constants.into_iter().map(i64::to_le_bytes));
    table.bytes.append(&mut records.bytes);
    Ok(table)
}

/// The convention, the flags and the length of the state; the state; and a base and a pointer for each root.
fn locations(map: &StackMap) -> Vec<(Type, StackMapLocation)> {
    let number = |value: u64| (Type::I64, StackMapLocation::Constant(value));
    let mut state = Vec::new();
    let mut values = map.state.iter().copied();
    for bundle in map.bundles.as_deref().unwrap_or_default() {
        if bundle.kind != BundleKind::Deopt {
            state.extend([number(bundle.kind as u64), number(bundle.len.into())]);
        }
        for (ty, place) in values.by_ref().take(bundle.len as usize) {
            // graver's own states are typed.
            state.extend((bundle.kind != BundleKind::Deopt).then(|| number(type_code(ty))));
            state.push((ty, place));
        }
    }
    let conv = match map.conv {
        CallConv::C => 0,
        CallConv::Fast => 8,
        CallConv::Cold => 9,
        CallConv::Ghc => 10,
        CallConv::PreserveMost => 14,
        CallConv::PreserveAll => 15,
        CallConv::Swift => 16,
        CallConv::Tail => 18,
        CallConv::PreserveNone => 21,
        CallConv::FastTls => 17,
        CallConv::SysV64 => 78,
        CallConv::Win64 => 79,
    };
    let roots = map.roots.iter().flat_map(|root| [(root.ty, root.base), (root.ty, root.place)]);
    [conv, 0, state.len() as u64].map(number).into_iter().chain(state).chain(roots).collect()
}

/// An integer's width; 100 more than a float's; 200 more than a pointer's address space.
fn type_code(ty: Type) -> u64 {
    u64::from(if ty.is_ptr() { 200 + ty.address_space() } else { ty.bits() + 100 * u32::from(ty.is_float()) })
}

fn fault_maps(functions: &[(SymbolId, &ManagedTables)]) -> TableBytes {
    let mut table = TableBytes::default();
    table.put([1, functions.len() as u32].map(u32::to_le_bytes));
    for &(symbol, tables) in functions {
        table.put_address(symbol);
        table.put([tables.faults.len() as u32, 0].map(u32::to_le_bytes));
        for site in &tables.faults {
            table.put([if site.is_store { 3 } else { 1 }, site.offset, site.handler].map(u32::to_le_bytes));
        }
    }
    table
}
