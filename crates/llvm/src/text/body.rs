//! A body's blocks, local names, operands and attachments.

use graver_ir::debug::SourcePlace;
use graver_ir::{Block, Diagnostic, Function, Loc, Module, SymbolId, Value};
use smallvec::SmallVec;

use super::cursor::Cursor;
use super::module::{BodyText, LabelKey, TextIndex};
use super::names::{NameTable, WrittenName};
use super::{NameScope, Parser, defined_twice, undefined};
use crate::import::debug::VariableRole;
use crate::import::{
    Annotation, BodyBuffers, BodyImporter, ConstantPool, Constants, GlobalId, InputValue, LlvmType, MetadataHint,
    Result, Types,
};

/// What a name means so far. Values and blocks share their names. An *early* one is a forward reference.
#[derive(Clone, Copy, Default)]
enum LocalName {
    #[default]
    Unknown,
    Value(InputValue),
    Block(Block),
    EarlyValue(InputValue),
    EarlyBlock(Block),
}

/// What one thread keeps from one body to the next.
#[derive(Default)]
pub struct TextBuffers {
    locals: NameTable<LocalName>,
    constants: Constants,
    /// Where each name that was not yet defined was first used.
    early_uses: Vec<Loc>,
}

pub(super) struct BodyScope<'a> {
    pub b: BodyImporter<'a>,
    pub index: &'a TextIndex,
    /// The whole input. The cursor's own view of it ends with the body.
    pub source: &'a [u8],
    buffers: &'a mut TextBuffers,
    /// How many of the early uses have had their definition.
    resolved: usize,
    /// For a value or a block without a name.
    next_number: u32,
}

impl BodyScope<'_> {
    /// The scalar or the vector that a name has been defined as.
    #[inline(always)]
    pub fn defined_value(&self, name: WrittenName<'_>) -> Option<Value> {
        if let LocalName::Value(InputValue::Value(value)) = self.buffers.locals.get(name) { Some(value) } else { None }
    }

    /// What a node of metadata says, if it is defined.
    #[inline(always)]
    pub fn hint(&self, node: WrittenName<'_>) -> Option<MetadataHint> {
        self.index.nodes.get(node).map(|node| self.index.declarations.hints[node.meaning as usize])
    }
}

impl NameScope for BodyScope<'_> {
    #[inline]
    fn types(&mut self) -> &mut Types {
        self.b.types_mut()
    }

    fn constants(&mut self) -> &mut Constants {
        &mut self.buffers.constants
    }

    #[inline]
    fn named_type(&mut self, name: WrittenName<'_>, loc: Loc) -> Result<LlvmType> {
        self.index.types.get(name).map(|entry| entry.meaning).ok_or_else(|| undefined('%', name, loc))
    }

    #[inline]
    fn global(&mut self, name: WrittenName<'_>, loc: Loc) -> Result<GlobalId> {
        self.index.globals.get(name).map(|entry| entry.meaning).ok_or_else(|| undefined('@', name, loc))
    }

    fn label(&mut self, function: GlobalId, block: WrittenName<'_>, loc: Loc) -> Result<u32> {
        self.index.labels.get(&LabelKey::new(function, block)).copied().ok_or_else(|| undefined('%', block, loc))
    }
}

pub fn read_body(
    source: &[u8],
    module: &Module,
    index: &TextIndex,
    function: SymbolId,
    importing: &mut BodyBuffers,
    buffers: &mut TextBuffers,
    f: &mut Function,
) -> Result<()> {
    let BodyText { span, brace, profile } = index.bodies[function];
    buffers.locals.reset(span.range().len());
    buffers.early_uses.clear();
    let mut b = BodyImporter::new(module, &index.declarations, importing, function, f);
    if let Some(node) = profile {
        b.count_entries(index.declarations.hints[node as usize]);
    }
    let scope = BodyScope { b, index, source, buffers, resolved: 0, next_number: 0 };
    let mut parser = Parser { text: Cursor::new(&source[..span.end as usize], span.start as usize), scope, depth: 0 };
    parser.name_parameters()?;
    parser.text.move_to(brace as usize + 1);
    parser.blocks().map_err(|error| error.with_origin(module, parser.next_place(&source[..span.end as usize])))?;
    parser.finish(source, function)
}

impl<'s> Parser<'s, BodyScope<'s>> {
    fn name_parameters(&mut self) -> Result<()> {
        self.text.expect(b'(')?;
        let mut is_first = true;
        while self.text.has_item(b')', &mut is_first)? && !self.text.eat_word(b"...") {
            let ty = self.ty()?;
            self.value_attrs()?;
            self.scope.b.loc = self.text.loc();
            let name = if self.text.peek() == b'%' { Some(self.text.name()?) } else { None };
            let param = self.scope.b.next_param(ty)?;
            self.define_value(name, param)?;
        }
        Ok(())
    }

    /// The place of the instruction at hand or, if it has none, of the next that has.
    #[cold]
    fn next_place(&self, body: &[u8]) -> Option<SourcePlace> {
        const MARK: &[u8] = b"!dbg ";
        let start = self.scope.b.loc.offset()?;
        let node = start + memchr::memmem::find(body.get(start..)?, MARK)? + MARK.len();
        self.scope.b.place(self.scope.hint(Cursor::new(body, node).name_after(b'!').ok()?)?)
    }

    fn blocks(&mut self) -> Result<()> {
        self.start_block(Some(Function::ENTRY))?;
        loop {
            while self.scope.b.is_block_open() {
                self.statement()?;
            }
            if self.text.eat(b'}') {
                return if self.text.is_at_end() { Ok(()) } else { Err(self.text.error("the braces don't match")) };
            }
            self.start_block(None)?;
        }
    }

    #[inline(always)]
    fn name_or_number(&mut self, name: Option<WrittenName<'s>>) -> WrittenName<'s> {
        let name = name.unwrap_or(WrittenName::Number(self.scope.next_number));
        if let WrittenName::Number(number) = name {
            self.scope.next_number = number.saturating_add(1);
        }
        name
    }

    fn start_block(&mut self, entry: Option<Block>) -> Result<()> {
        let loc = self.text.loc();
        let name = self.text.label();
        let name = self.name_or_number(name);
        let slot = self.scope.buffers.locals.slot(name);
        let block = match *slot {
            LocalName::Unknown => entry.unwrap_or_else(|| self.scope.b.f.add_block()),
            LocalName::EarlyBlock(block) => {
                self.scope.resolved += 1;
                block
            }
            LocalName::EarlyValue(_) => return Err(Diagnostic::new(loc, format!("`%{name}` was used as a value"))),
            LocalName::Value(_) | LocalName::Block(_) => return Err(defined_twice('%', name, loc)),
        };
        *slot = LocalName::Block(block);
        self.scope.b.start_block(block);
        Ok(())
    }

    #[inline(always)]
    fn statement(&mut self) -> Result<()> {
        self.scope.b.loc = self.text.loc();
        let name = match self.text.peek() {
            b'%' if let Some(name) = self.quick_definition() => Some(name),
            b'%' => {
                let name = self.text.name()?;
                self.text.expect(b'=')?;
                Some(name)
            }
            b'#' => return self.debug_record(),
            _ => None,
        };
        let result = self.instruction()?;
        let subject = self.scope.b.take_subject();
        while self.text.eat(b',') {
            self.attachment(subject)?;
        }
        match (result, name) {
            (InputValue::Void, None) => Ok(()),
            (InputValue::Void, Some(_)) => Err(self.scope.b.error("an instruction without a result can't have a name")),
            _ => self.define_value(name, result),
        }
    }

    fn debug_record(&mut self) -> Result<()> {
        if !self.text.rest().starts_with(b"#dbg_") {
            return Err(self.text.expected("an instruction"));
        }
        let kind = self.text.name()?;
        let arguments = self.text;
        self.text.skip_group(b'(', b')')?;
        let role = match kind {
            WrittenName::Plain(b"dbg_declare") => VariableRole::Declare,
            WrittenName::Plain(b"dbg_value") => VariableRole::Value,
            WrittenName::Plain(b"dbg_assign") => VariableRole::Assign,
            _ => return Ok(()),
        };
        self.variable_record(role, arguments);
        Ok(())
    }

    #[inline(always)]
    fn define_value(&mut self, name: Option<WrittenName<'s>>, value: InputValue) -> Result<()> {
        let name = self.name_or_number(name);
        match std::mem::replace(self.scope.buffers.locals.slot(name), LocalName::Value(value)) {
            LocalName::Unknown => Ok(()),
            earlier => self.resolve(name, earlier, value),
        }
    }

    fn resolve(&mut self, name: WrittenName<'_>, earlier: LocalName, value: InputValue) -> Result<()> {
        let b = &mut self.scope.b;
        match earlier {
            LocalName::EarlyValue(placeholder) if b.type_of(placeholder) == b.type_of(value) => {
                b.resolve(placeholder, value);
                self.scope.resolved += 1;
                Ok(())
            }
            LocalName::EarlyValue(placeholder) => {
                b.expect_type(value, b.type_of(placeholder), &format!("`%{name}`, unlike its earlier use,"))
            }
            LocalName::EarlyBlock(_) => Err(b.error(format!("`%{name}` was used as a block"))),
            _ => Err(defined_twice('%', name, b.loc)),
        }
    }

    fn finish(self, source: &[u8], function: SymbolId) -> Result<()> {
        let BodyScope { b, index, buffers, resolved, .. } = self.scope;
        let name_at = |loc: Loc| Cursor::new(source, loc.offset().unwrap_or(0)).name();
        if resolved < buffers.early_uses.len() {
            for &loc in &buffers.early_uses {
                let name = name_at(loc)?;
                if matches!(buffers.locals.get(name), LocalName::EarlyValue(_) | LocalName::EarlyBlock(_)) {
                    return Err(undefined('%', name, loc));
                }
            }
        }
        for &label in index.labels_in.get(&function).into_iter().flatten() {
            let loc = b.module.symbols[label].loc;
            let name = name_at(loc)?;
            match buffers.locals.get(name) {
                LocalName::Block(block) if block != Function::ENTRY => b.f.set_label(block, Some(label)),
                _ => return Err(Diagnostic::new(loc, format!("`%{name}` is not a block whose address can be taken"))),
            }
        }
        b.finish()
    }

    /// `label %name`.
    #[inline]
    pub(super) fn successor(&mut self) -> Result<Block> {
        self.text.expect_word(b"label")?;
        self.block()
    }

    #[inline]
    pub(super) fn block(&mut self) -> Result<Block> {
        let loc = self.text.loc();
        let name = self.text.name_after(b'%')?;
        let TextBuffers { locals, early_uses, .. } = &mut *self.scope.buffers;
        match locals.slot(name) {
            LocalName::Block(block) | LocalName::EarlyBlock(block) => Ok(*block),
            slot @ LocalName::Unknown => {
                let block = self.scope.b.f.add_block();
                *slot = LocalName::EarlyBlock(block);
                early_uses.push(loc);
                Ok(block)
            }
            _ => Err(Diagnostic::new(loc, format!("`%{name}` is a value, not a block"))),
        }
    }

    #[inline(always)]
    pub(super) fn operand(&mut self, ty: LlvmType) -> Result<InputValue> {
        if self.text.peek() != b'%' {
            return self.constant_operand(ty);
        }
        let position = self.text.position();
        let name = self.text.name()?;
        match self.scope.buffers.locals.get(name) {
            LocalName::Value(InputValue::Value(value)) if LlvmType::Value(self.scope.b.f.ty(value)) == ty => {
                Ok(InputValue::Value(value))
            }
            local => self.unusual_local(local, name, ty, Loc::at(position)),
        }
    }

    fn unusual_local(&mut self, local: LocalName, name: WrittenName<'_>, ty: LlvmType, loc: Loc) -> Result<InputValue> {
        let b = &mut self.scope.b;
        match local {
            LocalName::Value(value) | LocalName::EarlyValue(value) if b.type_of(value) == ty => Ok(value),
            LocalName::Value(value) | LocalName::EarlyValue(value) => {
                Err(b.types().mismatch(&format!("`%{name}`"), b.type_of(value), ty, loc))
            }
            LocalName::Unknown => {
                let placeholder = b.placeholder(ty)?;
                *self.scope.buffers.locals.slot(name) = LocalName::EarlyValue(placeholder);
                self.scope.buffers.early_uses.push(loc);
                Ok(placeholder)
            }
            _ => Err(Diagnostic::new(loc, format!("`%{name}` is a block, not a value"))),
        }
    }

    fn constant_operand(&mut self, ty: LlvmType) -> Result<InputValue> {
        if let LlvmType::Value(scalar) = ty
            && scalar.is_scalar_int()
            && let Some(number) = self.text.short_integer()
        {
            return Ok(InputValue::Value(self.scope.b.f.signed_constant(scalar, number)));
        }
        if ty == LlvmType::PTR && self.text.peek() == b'@' {
            let loc = self.text.loc();
            let name = self.text.name()?;
            let global = self.scope.global(name, loc)?;
            return self.scope.b.global(global).map(InputValue::Value);
        }
        self.scope.buffers.constants.restart(0);
        let constant = self.constant(ty)?;
        self.scope.b.constant(ConstantPool::of(&self.scope.buffers.constants), constant)
    }

    #[inline(always)]
    pub(super) fn typed_operand(&mut self) -> Result<InputValue> {
        let ty = self.ty()?;
        self.operand(ty)
    }

    /// A type and an operand that is a scalar or a vector.
    #[inline]
    pub(super) fn typed_value(&mut self) -> Result<Value> {
        match self.quick_value(false) {
            Some(value) => Ok(value),
            None => self.any_typed_value(),
        }
    }

    #[inline(never)]
    fn any_typed_value(&mut self) -> Result<Value> {
        let operand = self.typed_operand()?;
        self.scope.b.scalar(operand)
    }

    /// A comma, and then as [`Parser::typed_value`].
    #[inline]
    pub(super) fn next_value(&mut self) -> Result<Value> {
        self.text.expect(b',')?;
        self.typed_value()
    }

    #[inline]
    fn attachment(&mut self, subject: Option<Value>) -> Result<()> {
        let kind = if self.text.eat_bytes(b"!tbaa ") {
            Some(Annotation::AliasTag)
        } else if self.text.eat_bytes(b"!dbg ") {
            Some(Annotation::Place)
        } else {
            Annotation::named(&self.text.name_after(b'!')?.text(), self.scope.b.loc)?
        };
        let hint = if self.text.peek() == b'!' && self.text.peek_second().is_ascii_digit() {
            let loc = self.text.loc();
            let name = self.text.name()?;
            self.scope.hint(name).ok_or_else(|| undefined('!', name, loc))?
        } else {
            let weighed = if kind == Some(Annotation::Profile) { subject } else { None };
            self.inline_node(weighed)?;
            MetadataHint::None
        };
        match (subject, kind) {
            (_, Some(Annotation::Place)) => self.scope.b.set_place(self.scope.b.place(hint)),
            (Some(node), Some(kind)) => self.scope.b.annotate(node, kind, hint),
            _ => {}
        }
        Ok(())
    }

    /// The module's tables are closed by now, so of a node that is written in place, only branch weights count.
    fn inline_node(&mut self, weighed: Option<Value>) -> Result<()> {
        let mut tuple = self.text;
        self.text.skip_inline_node()?;
        if let Some(node) = weighed
            && tuple.eat_bytes(b"!{")
            && tuple.eat_bytes(b"!\"branch_weights\"")
        {
            let mut weights = SmallVec::<[u32; 8]>::new();
            while tuple.eat(b',') && tuple.eat_word(b"i32") {
                weights.push(tuple.integer(32)?[0] as u32);
            }
            self.scope.b.weigh(node, &weights);
        }
        Ok(())
    }
}
