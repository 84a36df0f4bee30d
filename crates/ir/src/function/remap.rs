//! Renumbers all that a body says about its module, so that it can stand in another.

use super::{Function, Value};
use crate::debug::{EntryId, FileId, PlaceId};
use crate::{AliasTag, Diagnostic, Op, Payload, RangeId, SymbolId};

/// What each module-level id that a body can hold becomes in another module. It is asked only for ids in use, so it
/// may fill that module as it goes, as [`crate::Mover`] does.
pub trait IdMap {
    /// Labels are symbols too.
    fn symbol(&mut self, symbol: SymbolId) -> Result<SymbolId, Diagnostic>;
    /// `None` drops the hint.
    fn alias_tag(&mut self, tag: AliasTag) -> Option<AliasTag>;
    /// `None` drops the hint.
    fn range(&mut self, range: RangeId) -> Option<RangeId>;
    /// Must keep the order of positions.
    fn position(&self, position: usize) -> usize;
    fn debug_entry(&mut self, entry: EntryId) -> EntryId;
    fn debug_file(&mut self, file: FileId) -> FileId;
    fn debug_place(&mut self, place: PlaceId) -> PlaceId;
}

impl Function {
    /// Makes this a body of the module that `ids` leads to. After an error it is a body of neither.
    pub fn remap(&mut self, ids: &mut impl IdMap) -> Result<(), Diagnostic> {
        self.remap_symbols(ids)?;
        for block in &mut self.blocks {
            if let Some(label) = block.label.expand() {
                block.label = ids.symbol(label)?.into();
            }
        }
        for node in self.values() {
            self.set_loc(node, self.loc(node).remapped(ids));
            self.remap_payload(node, ids);
        }
        self.locations.remap(ids);
        if let Some(bindings) = &mut self.bindings {
            bindings.remap(ids);
        }
        Ok(())
    }

    /// Addresses are interned by their symbol, so each that is in use is made anew, and all the old ones are removed.
    fn remap_symbols(&mut self, ids: &mut impl IdMap) -> Result<(), Diagnostic> {
        let newest = self.last_symbol.take();
        let addresses: Vec<Value> = std::iter::successors(newest, |&address| self.prev(address)).collect();
        let nodes = &self.nodes;
        self.constants.retain(|constant| nodes[constant.0 as usize].op != Op::Symbol);
        for old in addresses.into_iter().rev() {
            if self.has_uses(old) {
                let (symbol, offset) = self.as_symbol(old).expect("the list holds only addresses");
                let new = self.symbol(ids.symbol(symbol)?, offset);
                self.replace_uses(old, new);
            }
            let removed = self.node_mut(old);
            removed.op = Op::Removed;
            removed.prev = None.into();
        }
        Ok(())
    }

    /// Lists every kind of payload, so that a new one fails to compile until it is considered.
    fn remap_payload(&mut self, node: Value, ids: &mut impl IdMap) {
        match self.op(node).info().payload {
            Payload::Memory => {
                let operand = self.mem(node);
                let tag = operand.alias_tag().and_then(|tag| ids.alias_tag(tag));
                let range = operand.range().and_then(|range| ids.range(range));
                self.set_mem(node, operand.with_alias_tag(tag).with_range(range));
            }
            // Done by `remap_symbols`.
            Payload::Symbol => {}
            Payload::None
            | Payload::Number
            | Payload::Bits
            | Payload::IntPred
            | Payload::FloatPred
            | Payload::Scale
            | Payload::Stack
            | Payload::Call
            | Payload::Landing => {}
        }
    }
}
