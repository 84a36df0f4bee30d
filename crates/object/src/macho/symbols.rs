//! The symbol table: local symbols, then definitions, then references. Every atom starts with one of them.

use graver_ir::{EntityRef, Linkage, SecondaryMap, SymbolId, Visibility};
use object::macho::{self, SymbolDesc, SymbolFlags};
use object::write::macho::Nlist;

use super::file::Placement;
use crate::model::{Definition, ObjectFile, SectionId, SymbolBinding};

pub struct SymbolTable {
    pub entries: Vec<Nlist>,
    pub strings: Vec<u8>,
    pub local_count: u32,
    pub defined_count: u32,
    /// The entry of each symbol that has one.
    indices: SecondaryMap<SymbolId, Option<u32>>,
    /// The entry that starts each atom of a section.
    heads: SecondaryMap<SectionId, Vec<u32>>,
}

impl SymbolTable {
    pub fn new(object: &ObjectFile, placements: &SecondaryMap<SectionId, Placement>) -> SymbolTable {
        let is_listed = object.listed_symbols();
        let named = || object.symbols.iter().filter(|(id, symbol)| is_listed[id.index()] && !symbol.is_temporary);
        let mut table = SymbolTable {
            entries: Vec::new(),
            strings: vec![0],
            local_count: 0,
            defined_count: 0,
            indices: SecondaryMap::new(),
            heads: SecondaryMap::new(),
        };

        let mut owners = SecondaryMap::<SectionId, Vec<Option<SymbolId>>>::new();
        for (id, section) in &object.sections {
            owners[id] = vec![None; section.atoms.len()];
        }
        for (id, symbol) in named() {
            if let Definition::At(section, offset) = symbol.definition
                && let Ok(atom) = object.sections[section].atoms.binary_search(&offset)
            {
                owners[section][atom].get_or_insert(id);
            }
        }
        for (id, section) in &object.sections {
            table.heads[id] = vec![0; section.atoms.len()];
            for (atom, &offset) in section.atoms.iter().enumerate().filter(|&(atom, _)| owners[id][atom].is_none()) {
                // The linker leaves a name that starts with `l` out of the program.
                let name = format!("l.{}", table.entries.len());
                table.heads[id][atom] = table.add(name.as_bytes(), defined_at(&placements[id], offset));
            }
        }

        let rank = |id: SymbolId| match &object.symbols[id] {
            symbol if symbol.is_local() => 0,
            symbol if matches!(symbol.definition, Definition::At(..)) => 1,
            _ => 2,
        };
        let mut order: Vec<SymbolId> = named().map(|(id, _)| id).collect();
        order.sort_by_key(|&id| (rank(id), if rank(id) == 0 { &[][..] } else { &object.symbols[id].name }));
        let unnamed = table.entries.len();
        table.local_count = (unnamed + order.partition_point(|&id| rank(id) == 0)) as u32;
        table.defined_count = order.iter().filter(|&&id| rank(id) == 1).count() as u32;
        for id in order {
            table.indices[id] = Some(table.add(&object.symbols[id].name, entry_of(object, id, placements)));
        }
        for (section, owners) in owners.iter() {
            for (atom, owner) in owners.iter().enumerate() {
                if let Some(index) = owner.and_then(|owner| table.indices[owner]) {
                    table.heads[section][atom] = index;
                }
            }
        }
        table
    }

    fn add(&mut self, name: &[u8], entry: Nlist) -> u32 {
        self.entries.push(Nlist { n_strx: self.strings.len() as u32, ..entry });
        self.strings.extend_from_slice(name);
        self.strings.push(0);
        self.entries.len() as u32 - 1
    }

    /// The entry through which a symbol is reached, and the distance from there. `None` if it lies in no atom.
    pub fn reach(&self, object: &ObjectFile, symbol: SymbolId) -> Option<(u32, i64)> {
        match (self.indices[symbol], object.symbols[symbol].definition) {
            (Some(index), _) => Some((index, 0)),
            (None, Definition::At(section, offset)) => self.reach_place(object, section, offset),
            (None, Definition::Undefined | Definition::Common(_)) => None,
        }
    }

    pub fn reach_place(&self, object: &ObjectFile, section: SectionId, offset: u64) -> Option<(u32, i64)> {
        let atom = object.sections[section].atom_at(offset)?;
        Some((self.heads[section][atom], (offset - object.sections[section].atoms[atom]) as i64))
    }
}

fn defined_at(placement: &Placement, offset: u64) -> Nlist {
    let n_value = placement.address.wrapping_add(offset);
    Nlist { n_strx: 0, n_type: macho::N_SECT.into(), n_sect: placement.ordinal, n_desc: SymbolDesc(0), n_value }
}

fn entry_of(object: &ObjectFile, id: SymbolId, placements: &SecondaryMap<SectionId, Placement>) -> Nlist {
    let symbol = &object.symbols[id];
    let declared = object.module.symbols.get(id);
    let is_weak = symbol.binding == SymbolBinding::Weak;
    let mut entry = Nlist { n_strx: 0, n_type: SymbolFlags(0), n_sect: 0, n_desc: SymbolDesc(0), n_value: 0 };
    match symbol.definition {
        Definition::Undefined if is_weak => entry.n_desc = macho::N_WEAK_REF,
        Definition::Undefined => {}
        Definition::Common(align) => {
            entry.n_value = symbol.size;
            entry.n_desc = SymbolDesc((align.bytes().ilog2() as u16) << 8);
        }
        Definition::At(section, offset) => {
            entry = defined_at(&placements[section], offset);
            let atoms = &object.sections[section].atoms;
            // On a definition, `N_WEAK_REF` lets the linker hide it.
            let may_be_hidden = declared.is_some_and(|it| it.linkage == Linkage::LinkOnceOdr && it.is_unnamed_addr);
            for (holds, flag) in [
                (is_weak, macho::N_WEAK_DEF),
                (is_weak && may_be_hidden && symbol.visibility == Visibility::Default, macho::N_WEAK_REF),
                (declared.is_some_and(|it| it.is_retained_by_linker), macho::N_NO_DEAD_STRIP),
                (!atoms.is_empty() && atoms.binary_search(&offset).is_err(), macho::N_ALT_ENTRY),
            ] {
                if holds {
                    entry.n_desc |= flag;
                }
            }
        }
    }
    if !symbol.is_local() {
        entry.n_type |= macho::N_EXT;
        if symbol.visibility == Visibility::Hidden && symbol.definition != Definition::Undefined {
            entry.n_type |= macho::N_PEXT;
        }
    }
    entry
}
