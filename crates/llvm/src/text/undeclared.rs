//! Since LLVM 21 a module may call an intrinsic that it doesn't declare. A target's intrinsic needs a symbol, so its
//! first call serves as its declaration. That has no attributes, and so may have any effect.

use graver_ir::CallConv;
use memchr::{memmem, memrchr};

use super::Parser;
use super::cursor::Cursor;
use super::module::{ModuleScope, next_number};
use super::types::Members;
use crate::import::{CompoundKind, FunctionAttrs, GlobalDefinition, GlobalKind, LlvmType, Result, Span};

/// Where bodies name a target's intrinsic.
pub(super) struct IntrinsicMentions {
    finder: memmem::Finder<'static>,
    positions: Vec<usize>,
}

impl IntrinsicMentions {
    pub fn new() -> IntrinsicMentions {
        IntrinsicMentions { finder: memmem::Finder::new(b"@llvm."), positions: Vec::new() }
    }

    /// `start` is where the body lies in the input.
    pub fn search(&mut self, body: &[u8], start: usize) {
        let is_for_target = |name: &[u8]| name.starts_with(b"@llvm.x86.") || name.starts_with(b"@llvm.aarch64.");
        let offsets = self.finder.find_iter(body).filter(|&offset| is_for_target(&body[offset..]));
        self.positions.extend(offsets.map(|offset| start + offset));
    }
}

impl Parser<'_, ModuleScope> {
    pub(super) fn declare_called_intrinsics(&mut self) {
        const CALL: &[u8] = b"call ";
        let source = self.text.source;
        for position in std::mem::take(&mut self.scope.intrinsic_mentions.positions) {
            if Cursor::new(source, position).name().map_or(true, |name| self.scope.globals.contains(name)) {
                continue;
            }
            let line = memrchr(b'\n', &source[..position]).unwrap_or(0);
            let before = &source[line..position];
            if let Some(call) = memmem::rfind(before, CALL).filter(|_| !before.contains(&b';')) {
                self.text = Cursor::new(source, line + call + CALL.len());
                // Reading the body reports whatever is wrong with the call.
                self.declare_callee().ok();
            }
        }
    }

    /// The cursor is past the word `call`.
    fn declare_callee(&mut self) -> Result<()> {
        self.text.flags();
        self.value_attrs()?;
        let mut members = Members::from_slice(&[self.ty()?]);
        let loc = self.text.loc();
        let name = self.text.name_after(b'@')?;
        self.text.expect(b'(')?;
        let mut is_first = true;
        while self.text.has_item(b')', &mut is_first)? {
            let ty = self.ty()?;
            members.push(ty);
            self.value_attrs()?;
            self.skip_operand(ty)?;
        }

        let ModuleScope { importer, globals, global_count, .. } = &mut self.scope;
        let global = globals.define(name, loc, || next_number(global_count))?;
        let mut symbol = GlobalDefinition::blank_symbol(loc);
        symbol.name = name.text().into();
        let first_attrs = importer.value_attrs.len();
        importer.value_attrs.resize_with(first_attrs + members.len(), Default::default);
        let entity = GlobalKind::Function {
            ty: importer.types.literal_id(CompoundKind::Function { is_variadic: false }, &members),
            conv: CallConv::C,
            value_attrs: Span::new(first_attrs, importer.value_attrs.len()),
            personality: None,
            prefix: None,
            is_defined: false,
        };
        let attrs = FunctionAttrs::default();
        importer.definitions.push(GlobalDefinition { global, symbol, entity, attrs, is_appending: false });
        Ok(())
    }

    fn skip_operand(&mut self, ty: LlvmType) -> Result<()> {
        if self.text.peek() == b'%' { self.text.name().map(drop) } else { self.constant(ty).map(drop) }
    }
}
