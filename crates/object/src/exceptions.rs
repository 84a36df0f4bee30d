//! The language-specific data area (LSDA): what a personality routine needs to know of a
//! function's landing pads.
//!
//! A table has four parts: call sites, which lead to chains of actions, which name types by a positive number and
//! filters by a negative one. The types lie in reverse before a base, and the filters after it.

use std::ops::Range;
use std::sync::Arc;

use gimli::leb128::write::Leb128;
use graver_codegen::{Clauses, CompiledFunction};
use graver_ir::{Align, Diagnostic, SymbolId};
use rustc_hash::FxHashMap;

use crate::layout::ObjectBuilder;
use crate::model::{Reloc, SectionId};
use crate::parts::{CodePiece, CodePlace};
use crate::unwind::{INDIRECT, RELATIVE};

#[derive(Default)]
struct Parts<'f> {
    call_sites: Vec<u8>,
    actions: Vec<u8>,
    filters: Vec<u8>,
    /// Actions by their type number and their successor, so that chains share their tails.
    known_actions: FxHashMap<(i64, usize), usize>,
    known_filters: FxHashMap<&'f [u32], i64>,
}

fn push_unsigned(bytes: &mut Vec<u8>, value: usize) {
    bytes.extend_from_slice(Leb128::unsigned(value as u64).bytes());
}

impl<'f> Parts<'f> {
    /// For the calls in `code`, from whose start they are counted.
    fn new(function: &'f CompiledFunction, code: &Range<u32>) -> Parts<'f> {
        let mut parts = Parts::default();
        // An exception at a call that is not listed ends the program, so the gaps are listed too.
        let mut covered = 0;
        let mut chains = FxHashMap::default();
        for handler in function.handlers.iter().filter(|handler| code.contains(&handler.start)) {
            let [start, end] = [handler.start, handler.end].map(|offset| offset - code.start);
            parts.add_call_site(covered, start, 0, 0);
            let action =
                *chains.entry(Arc::as_ptr(&handler.clauses)).or_insert_with(|| parts.add_chain(&handler.clauses));
            parts.add_call_site(start, end, handler.landing_pad, action);
            covered = end;
        }
        parts.add_call_site(covered, code.len() as u32, 0, 0);
        parts
    }

    fn add_call_site(&mut self, start: u32, end: u32, landing_pad: u32, action: usize) {
        if start < end {
            for field in [start as usize, (end - start) as usize, landing_pad as usize, action] {
                push_unsigned(&mut self.call_sites, field);
            }
        }
    }

    /// Returns one more than the offset of the first action; zero, for no action, means a cleanup.
    fn add_chain(&mut self, clauses: &'f Clauses) -> usize {
        if clauses.catches.is_empty() && clauses.filter.is_none() {
            return 0;
        }
        let mut next = if clauses.is_cleanup { self.add_action(0, 0) } else { 0 };
        if let Some(filter) = &clauses.filter {
            let number = *self.known_filters.entry(filter).or_insert_with(|| {
                let number = -1 - self.filters.len() as i64;
                filter.iter().chain(&[0]).for_each(|&selector| push_unsigned(&mut self.filters, selector as usize));
                number
            });
            next = self.add_action(number, next);
        }
        clauses.catches.iter().rfold(next, |next, &selector| self.add_action(selector.into(), next))
    }

    fn add_action(&mut self, number: i64, next: usize) -> usize {
        *self.known_actions.entry((number, next)).or_insert_with(|| {
            let action = self.actions.len() + 1;
            self.actions.extend_from_slice(Leb128::signed(number).bytes());
            let distance = if next == 0 { 0 } else { next as i64 - 1 - self.actions.len() as i64 };
            self.actions.extend_from_slice(Leb128::signed(distance).bytes());
            action
        })
    }

    /// The whole table, and the offset of its base. The types, and any base of the landing pads, are left zero.
    fn join(&self, type_count: usize, has_pad_base: bool) -> (Vec<u8>, usize) {
        let mut middle = vec![gimli::DW_EH_PE_uleb128.0];
        push_unsigned(&mut middle, self.call_sites.len());
        middle.extend_from_slice(&self.call_sites);
        middle.extend_from_slice(&self.actions);
        // Without a base, landing pads count from the start of the code.
        let mut table = if has_pad_base { vec![RELATIVE.0, 0, 0, 0, 0] } else { vec![gimli::DW_EH_PE_omit.0] };
        if self.actions.is_empty() {
            table.push(gimli::DW_EH_PE_omit.0);
        } else {
            table.push(INDIRECT.0);
            middle.resize(middle.len() + 4 * type_count, 0);
            push_unsigned(&mut table, middle.len());
        }
        table.extend_from_slice(&middle);
        let base = table.len();
        table.extend_from_slice(&self.filters);
        (table, base)
    }
}

impl ObjectBuilder<'_> {
    /// Places the table for one part of the function `owner`, which lies at `place`.
    pub fn place_exception_table(
        &mut self,
        section: SectionId,
        owner: SymbolId,
        function: &CompiledFunction,
        place: CodePlace,
        code: &CodePiece,
    ) -> Result<SymbolId, Diagnostic> {
        let parts = Parts::new(function, &code.range);
        let pads = function.handlers.first().filter(|_| place.cold.is_some()).map(|it| place.part_at(it.landing_pad));
        let types = if parts.actions.is_empty() { &[][..] } else { &function.exception_types };
        let (table, base) = parts.join(types.len(), pads.is_some());
        let start =
            self.append_atom(section, &table, table.len() as u64, Align::new(4), self.module.symbols[owner].loc)?;
        let kind = self.object.machine().data_reloc(4, true).expect("every machine has 32-bit distances");
        if let Some((symbol, base)) = pads {
            // The base is where the function would start if it were all in front of this part.
            let reloc = Reloc { offset: start as u32 + 1, kind, symbol, addend: -i64::from(base) };
            self.object.sections[section].relocs.push(reloc);
        }
        for (index, &ty) in types.iter().enumerate().rev() {
            if let Some(ty) = ty {
                let offset = (start as usize + base - 4 * (index + 1)) as u32;
                let symbol = self.slot_for(ty)?;
                self.object.sections[section].relocs.push(Reloc { offset, kind, symbol, addend: 0 });
            }
        }
        Ok(self.add_temporary(section, start))
    }
}
