//! Turns groups of sections into COFF's comdats, of which each is one section.
//!
//! A section that defines a global symbol is a *leader*: the linker keeps one section for that symbol. The others are
//! *associated* with a leader, and dropped with it.

use graver_ir::{ComdatId, SecondaryMap, SymbolId};
use graver_platform::RuntimeLibrary;

use crate::model::{Definition, ObjectFile, SectionId};

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Selection {
    /// It is no comdat.
    #[default]
    Always,
    Leader(SymbolId),
    AssociatedWith(SectionId),
    /// The linker keeps one section of this name. GNU ld knows no other way to drop a function's unwind tables.
    ByName,
}

pub fn selections(object: &ObjectFile) -> SecondaryMap<SectionId, Selection> {
    let group_of =
        |section: SectionId| object.sections[section].comdat.filter(|&it| object.module.comdats[it].deduplicates);
    let mut selections = SecondaryMap::new();
    let mut leaders = SecondaryMap::<ComdatId, Option<SectionId>>::new();
    for (id, symbol) in object.symbols.iter().filter(|(_, symbol)| !symbol.is_local()) {
        let Definition::At(section, _) = symbol.definition else { continue };
        let Some(group) = group_of(section) else { continue };
        let is_key = *symbol.name == *object.module.comdats[group].name;
        if is_key || selections[section] == Selection::Always {
            selections[section] = Selection::Leader(id);
        }
        if is_key || leaders[group].is_none() {
            leaders[group] = Some(section);
        }
    }
    for (id, section) in &object.sections {
        let Some(leader) = group_of(id).and_then(|group| leaders[group]) else { continue };
        if selections[id] != Selection::Always {
            continue;
        }
        let code = section.link.filter(|&code| matches!(selections[code], Selection::Leader(_)));
        let is_named_after = |code: SectionId| suffix(&object.sections[code].name) == suffix(&section.name);
        selections[id] = match code {
            Some(code) if object.platform.library == RuntimeLibrary::MinGw && is_named_after(code) => Selection::ByName,
            Some(code) => Selection::AssociatedWith(code),
            None => Selection::AssociatedWith(leader),
        };
    }
    selections
}

fn suffix(name: &[u8]) -> Option<&[u8]> {
    name.splitn(2, |&byte| byte == b'$').nth(1)
}
