//! A body's blocks, values and attachments.

use graver_ir::debug::SourcePlace;
use graver_ir::{Anchor, Block, BoundOperand, EntityRef, Function, Module, PackedOption, SymbolId, Value};
use rustc_hash::FxHashMap;

use super::codes::{block, instruction};
use super::constants::{Assemblies, ConstantReader};
use super::debug::EncodedRecord;
use super::malformed;
use super::metadata::NodeNumbering;
use super::module::{BitcodeIndex, BodyBlock};
use super::stream::{BlockExtent, RecordFields, StreamEntry};
use crate::import::{
    BodyBuffers, BodyImporter, Const, ConstantPool, Constants, GlobalMeaning, InputValue, LlvmType, Result,
};

/// What one thread keeps from one body to the next.
#[derive(Default)]
pub struct BitcodeBuffers {
    values: BodyValues,
    fields: Vec<u64>,
}

#[derive(Default)]
pub(super) struct BodyValues {
    /// Those numbered after the module's. A constant is `Void` until it is needed.
    own: Vec<InputValue>,
    constants: Constants,
    pub assemblies: Assemblies,
    /// The placeholders of forward references whose definitions are yet to come.
    early: FxHashMap<u32, InputValue>,
    /// For each instruction, the node that its attachments apply to.
    subjects: Vec<PackedOption<Value>>,
}

/// An operand that has been decoded. Only a forward reference has a type.
#[derive(Clone, Copy)]
pub(super) struct ValueReference {
    pub id: u32,
    ty: LlvmType,
}

pub(super) struct BodyDecoder<'a> {
    pub b: BodyImporter<'a>,
    pub index: &'a BitcodeIndex<'a>,
    pub values: &'a mut BodyValues,
    /// How many values the module has.
    shared: u32,
    /// How many blocks the body declares, and how many of them it has begun.
    block_count: usize,
    blocks_begun: usize,
    /// The records of the operand bundles of the next call.
    pub bundles: Vec<Vec<u64>>,
    pub numbering: NodeNumbering,
    pub last_place: Option<SourcePlace>,
    /// A call of `llvm.dbg.*` whose place is yet to come.
    pub pending_record: Option<EncodedRecord>,
    /// The point before the last instruction. The records for it follow that instruction.
    pub anchor: Anchor,
}

pub fn read_body(
    module: &Module,
    index: &BitcodeIndex<'_>,
    function: SymbolId,
    importing: &mut BodyBuffers,
    buffers: &mut BitcodeBuffers,
    f: &mut Function,
) -> Result<()> {
    let BitcodeBuffers { values, fields } = buffers;
    values.own.clear();
    values.assemblies.clear();
    values.subjects.clear();
    values.early.clear();
    let b = BodyImporter::new(module, &index.declarations, importing, function, f);
    let shared = index.constants.next_id();
    let body = index.bodies[function];
    let mut decoder = BodyDecoder {
        b,
        index,
        values,
        shared,
        block_count: 0,
        blocks_begun: 0,
        bundles: Vec::new(),
        numbering: body.numbering,
        last_place: None,
        pending_record: None,
        anchor: Anchor::Start(Function::ENTRY),
    };
    decoder.read(body, fields)?;
    decoder.finish(function)
}

impl BodyDecoder<'_> {
    fn read(&mut self, body: BodyBlock, buffer: &mut Vec<u64>) -> Result<()> {
        for &ty in self.index.declarations.types.function(body.ty).params {
            self.values.own.push(self.b.next_param(ty)?);
        }
        self.values.constants.restart(self.next_id());
        let mut reader = self.index.stream.open(body.extent);
        loop {
            match reader.next(buffer)? {
                StreamEntry::Record(code) => {
                    if let Err(error) = self.record(code, RecordFields { rest: buffer, loc: reader.loc() }, body.extent)
                    {
                        return Err(error.with_origin(self.b.module, self.next_place(reader, buffer)));
                    }
                }
                StreamEntry::Block(extent) if extent.id == block::CONSTANTS => self.constants(extent, buffer)?,
                StreamEntry::Block(extent) if extent.id == block::ATTACHMENTS => {
                    self.attachments(extent, body, buffer)?
                }
                StreamEntry::Block(_) => {}
                StreamEntry::End => return Ok(()),
            }
        }
    }

    #[inline(always)]
    fn record(&mut self, code: u64, mut fields: RecordFields<'_>, body: BlockExtent) -> Result<()> {
        match code {
            instruction::DECLARE_BLOCKS => {
                let count = fields.next()? as usize;
                // Each needs a terminator, which takes some bits.
                if self.block_count != 0 || count > body.bits() / 4 {
                    return Err(fields.invalid("number of blocks"));
                }
                for _ in 1..count {
                    self.b.f.add_block();
                }
                self.block_count = count;
            }
            instruction::BUNDLE => self.bundles.push(fields.rest.to_vec()),
            instruction::LOCATION => {
                self.last_place = self.decode_place(fields.take()?);
                self.locate();
            }
            instruction::SAME_LOCATION => self.locate(),
            instruction::LABEL_USERS => {}
            instruction::DEBUG_VALUE..=instruction::DEBUG_DECLARE_VALUE => self.debug_record(code, fields)?,
            _ => {
                if !self.b.is_block_open() {
                    self.b.start_block(self.block(self.blocks_begun as u64, &fields)?);
                    self.blocks_begun += 1;
                }
                self.b.loc = fields.loc;
                if self.b.module.debug.is_some() {
                    self.anchor = self.b.anchor();
                }
                let result = self.instruction(code, &mut fields)?;
                self.values.subjects.push(self.b.take_subject().into());
                if !matches!(result, InputValue::Void) {
                    self.define(result)?;
                }
            }
        }
        Ok(())
    }

    fn constants(&mut self, extent: BlockExtent, buffer: &mut Vec<u64>) -> Result<()> {
        if !self.values.subjects.is_empty() {
            return Err(malformed(extent.loc(), "constants follow an instruction"));
        }
        let index = self.index;
        let BodyValues { constants, assemblies, own, .. } = &mut *self.values;
        let mut reader =
            ConstantReader { table: &index.types, types: &index.declarations.types, constants, assemblies };
        reader.read(index.stream.open(extent), buffer, |mut fields| {
            let [_, function, block] = fields.take()?;
            index.labels.get(&[function, block]).copied().ok_or_else(|| fields.invalid("block"))
        })?;
        own.resize((constants.next_id() - self.shared) as usize, InputValue::Void);
        Ok(())
    }

    fn attachments(&mut self, extent: BlockExtent, body: BodyBlock, buffer: &mut Vec<u64>) -> Result<()> {
        let BitcodeIndex { stream, kinds, declarations, .. } = self.index;
        let mut reader = stream.open(extent);
        while let Some((_, fields)) = reader.next_record(buffer)? {
            // Pairs of a kind and a node, after an instruction's number unless they are the function's.
            let (instruction, pairs) = fields.rest.as_rchunks();
            for &[kind, node] in pairs {
                let meaning = kinds.get(kind as usize).ok_or_else(|| fields.invalid("kind of metadata"))?;
                let annotation = meaning.as_ref().map_err(|refusal| refusal.clone().at(fields.loc))?;
                let hint = declarations.hints.get(body.numbering.node(node) as usize);
                let (&Some(annotation), Some(&hint)) = (annotation, hint) else { continue };
                let &[instruction] = instruction else {
                    self.b.count_entries(hint);
                    continue;
                };
                if let Some(subject) = self.values.subjects.get(instruction as usize).and_then(|it| it.expand()) {
                    self.b.annotate(subject, annotation, hint);
                }
            }
        }
        Ok(())
    }

    fn finish(self, function: SymbolId) -> Result<()> {
        if self.b.is_block_open() || self.blocks_begun != self.block_count.max(1) || !self.values.early.is_empty() {
            return Err(malformed(self.b.loc, "a body lacks some of its blocks or values"));
        }
        for &(block, label) in self.index.labels_in.get(&function).into_iter().flatten() {
            if !(1..self.block_count as u64).contains(&block) {
                return Err(malformed(self.b.module.symbols[label].loc, "the address of no block is taken"));
            }
            self.b.f.set_label(Block::new(block as usize), Some(label));
        }
        self.b.finish()
    }

    #[inline(always)]
    pub(super) fn next_id(&self) -> u32 {
        self.shared + self.values.own.len() as u32
    }

    #[inline(always)]
    fn define(&mut self, value: InputValue) -> Result<()> {
        if !self.values.early.is_empty()
            && let Some(placeholder) = self.values.early.remove(&self.next_id())
        {
            self.b.expect_type(value, self.b.type_of(placeholder), "the result, unlike its earlier use,")?;
            self.b.resolve(placeholder, value);
        }
        self.values.own.push(value);
        Ok(())
    }

    #[inline]
    pub(super) fn block(&self, number: u64, fields: &RecordFields<'_>) -> Result<Block> {
        if number < self.block_count as u64 { Ok(Block::new(number as usize)) } else { Err(fields.invalid("block")) }
    }

    #[inline]
    pub(super) fn take_block(&self, fields: &mut RecordFields<'_>) -> Result<Block> {
        self.block(fields.next()?, fields)
    }

    /// A value's distance back from the next one, followed by its type if it is yet to come.
    #[inline(always)]
    pub(super) fn take_reference(&self, fields: &mut RecordFields<'_>) -> Result<ValueReference> {
        let id = self.next_id().wrapping_sub(fields.next()? as u32);
        Ok(ValueReference { id, ty: if id < self.next_id() { LlvmType::VOID } else { self.index.types.take(fields)? } })
    }

    #[inline(always)]
    pub(super) fn operand(&mut self, ValueReference { id, ty }: ValueReference) -> Result<InputValue> {
        match self.values.own.get(id.wrapping_sub(self.shared) as usize) {
            Some(&operand) if !matches!(operand, InputValue::Void) => Ok(operand),
            _ => self.constant_or_placeholder(id, ty),
        }
    }

    /// A value as a binding's operand. No constant is added to the graph for it.
    pub(super) fn bound_operand(&self, id: u32) -> BoundOperand {
        if let Some(&InputValue::Value(value)) = self.values.own.get(id.wrapping_sub(self.shared) as usize) {
            return self.b.f.bound_operand(value);
        }
        if let Some(&GlobalMeaning::Symbol(symbol)) = self.index.declarations.globals.get(id as usize) {
            return BoundOperand::Symbol(symbol, 0);
        }
        let pool = ConstantPool { shared: &self.index.constants, local: &self.values.constants };
        match pool.get(id) {
            (LlvmType::Value(ty), _) if ty.is_vector() || ty.bits() > 64 => BoundOperand::Unknown,
            (LlvmType::Value(_), Const::Zero) => BoundOperand::Bits(0),
            (LlvmType::Value(_), Const::Bits(bits)) => BoundOperand::Bits(bits),
            _ => BoundOperand::Unknown,
        }
    }

    fn constant_or_placeholder(&mut self, id: u32, ty: LlvmType) -> Result<InputValue> {
        if id >= self.next_id() {
            return match self.values.early.get(&id) {
                Some(&placeholder) => Ok(placeholder),
                None => {
                    let placeholder = self.b.placeholder(ty)?;
                    self.values.early.insert(id, placeholder);
                    Ok(placeholder)
                }
            };
        }
        if (id as usize) < self.index.declarations.globals.len() {
            return self.b.global(id).map(InputValue::Value);
        }
        let operand =
            self.b.constant(ConstantPool { shared: &self.index.constants, local: &self.values.constants }, id)?;
        // An expression becomes instructions at each use.
        if let (Some(own), InputValue::Value(value)) = (id.checked_sub(self.shared), operand)
            && self.b.f.is_constant(value)
        {
            self.values.own[own as usize] = operand;
        }
        Ok(operand)
    }

    #[inline(always)]
    pub(super) fn take_operand(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        self.operand(self.take_reference(fields)?)
    }

    /// An operand that is a scalar or a vector.
    #[inline(always)]
    pub(super) fn value(&mut self, reference: ValueReference) -> Result<Value> {
        let operand = self.operand(reference)?;
        self.b.scalar(operand)
    }

    #[inline(always)]
    pub(super) fn take_value(&mut self, fields: &mut RecordFields<'_>) -> Result<Value> {
        self.value(self.take_reference(fields)?)
    }

    /// An operand whose type the instruction implies, by its distance back.
    #[inline(always)]
    pub(super) fn implied(&mut self, distance: u64, ty: LlvmType) -> Result<InputValue> {
        let operand = self.operand(ValueReference { id: self.next_id().wrapping_sub(distance as u32), ty })?;
        self.b.expect_type(operand, ty, "an operand")?;
        Ok(operand)
    }

    #[inline(always)]
    pub(super) fn implied_value(&mut self, distance: u64, ty: LlvmType) -> Result<Value> {
        let operand = self.implied(distance, ty)?;
        self.b.scalar(operand)
    }

    /// As [`BodyDecoder::implied_value`], for the few operands that are given by their number.
    pub(super) fn numbered_value(&mut self, id: u64, ty: LlvmType) -> Result<Value> {
        self.implied_value(u64::from(self.next_id()).wrapping_sub(id), ty)
    }
}
