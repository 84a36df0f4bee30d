//! The records of the module itself: its properties, and its globals.

use graver_ir::{ComdatId, Diagnostic, DllStorage, EntityRef, Linkage, Symbol, TlsModel, Visibility};
use rustc_hash::FxHashSet;

use super::attributes::Attributes;
use super::codes::{self, module};
use super::module::ModuleReader;
use super::stream::{BlockExtent, RecordFields, text};
use super::types::TypeTable;
use crate::import::{
    Const, ConstId, FunctionAttrs, GlobalDefinition, GlobalKind, LlvmType, ModuleImporter, Result, Span,
    default_address_space, shown,
};

/// Records may share names and types, so a small file could describe a huge module. It may grow by this factor.
const MAX_EXPANSION: usize = 256;

const APPENDING: u64 = 2;
const COMDAT_ANY: u64 = 1;
const COMDAT_LARGEST: u64 = 3;
const COMDAT_NO_DEDUPLICATE: u64 = 4;

struct GlobalReader<'a> {
    importer: &'a mut ModuleImporter,
    types: &'a TypeTable,
    attributes: &'a Attributes,
    strings: &'a [u8],
    sections: Vec<Vec<u8>>,
    collectors: Vec<Vec<u8>>,
    names: FxHashSet<&'a [u8]>,
    /// The bytes of names, and the parameters, that the module may still have.
    budget: usize,
    defined_types: Vec<u32>,
}

impl ModuleReader<'_> {
    /// Returns the type of each function that has a body.
    pub(super) fn read_globals(&mut self, extent: BlockExtent, strings: &[u8]) -> Result<Vec<u32>> {
        let ModuleReader { stream, importer, types, attributes, .. } = self;
        let budget = MAX_EXPANSION * (extent.bits() / 8 + strings.len());
        let mut globals = GlobalReader {
            importer,
            types,
            attributes,
            strings,
            sections: Vec::new(),
            collectors: Vec::new(),
            names: FxHashSet::default(),
            budget,
            defined_types: Vec::new(),
        };
        let mut reader = stream.open(extent);
        let mut buffer = Vec::new();
        while let Some((code, fields)) = reader.next_record(&mut buffer)? {
            globals.record(code, fields)?;
        }
        Ok(globals.defined_types)
    }
}

impl<'a> GlobalReader<'a> {
    fn record(&mut self, code: u64, mut fields: RecordFields<'_>) -> Result<()> {
        match code {
            module::VERSION if fields.rest != [2] => return Err(fields.invalid("version")),
            module::TRIPLE => self.importer.set_triple(&text(fields.rest)),
            module::DATA_LAYOUT => self.importer.set_data_layout(&text(fields.rest), fields.loc)?,
            module::ASSEMBLY => self.importer.add_assembly(&text(fields.rest)),
            module::SOURCE_NAME => self.importer.module.source_name = text(fields.rest).into(),
            module::GC => self.collectors.push(text(fields.rest)),
            module::SECTION => self.sections.push(text(fields.rest)),
            module::COMDAT => {
                let name = self.take_name(&mut fields)?;
                let id = self.importer.add_comdat(name);
                let comdat = &mut self.importer.module.comdats[id];
                match fields.next()? {
                    COMDAT_ANY => {}
                    COMDAT_NO_DEDUPLICATE => comdat.deduplicates = false,
                    COMDAT_LARGEST => comdat.prefers_largest = true,
                    _ => return Err(Diagnostic::unsupported(fields.loc, "this kind of comdat")),
                }
            }
            module::VARIABLE | module::FUNCTION | module::ALIAS | module::IFUNC => self.global(code, fields)?,
            module::VERSION | module::SYMBOL_TABLE_OFFSET | module::HASH => {}
            _ => return Err(Diagnostic::unsupported(fields.loc, format!("a module's record of kind {code}"))),
        }
        Ok(())
    }

    fn spend(&mut self, amount: usize, fields: &RecordFields<'_>) -> Result<()> {
        let too_much = || Diagnostic::unsupported(fields.loc, format!("bitcode that expands {MAX_EXPANSION} times"));
        self.budget = self.budget.checked_sub(amount).ok_or_else(too_much)?;
        Ok(())
    }

    fn take_name(&mut self, fields: &mut RecordFields<'_>) -> Result<&'a [u8]> {
        let [start, length] = fields.take()?.map(|field| field as usize);
        let name =
            self.strings.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(|| fields.invalid("name"))?;
        self.spend(length, fields)?;
        Ok(name)
    }

    fn global(&mut self, code: u64, mut fields: RecordFields<'_>) -> Result<()> {
        let name = self.take_name(&mut fields)?;
        if !name.is_empty() && !self.names.insert(name) {
            return Err(Diagnostic::new(fields.loc, format!("`@{}` is defined twice", shown(name))));
        }
        let mut symbol = Symbol { name: name.into(), ..GlobalDefinition::blank_symbol(fields.loc) };
        // The linkage is at the same place in all four kinds of record.
        let is_appending = fields.rest.get(3) == Some(&APPENDING);
        let (entity, attrs) = match code {
            module::VARIABLE => self.variable(&mut symbol, fields)?,
            module::FUNCTION => self.function(&mut symbol, fields).map_err(|error| error.in_function(name))?,
            _ => (alias(code, &mut symbol, fields)?, FunctionAttrs::default()),
        };
        let global = self.importer.constants.next_id();
        self.importer.constants.add(LlvmType::PTR, Const::Global(global));
        self.importer.definitions.push(GlobalDefinition { global, symbol, entity, attrs, is_appending });
        Ok(())
    }

    fn variable(&mut self, symbol: &mut Symbol, mut fields: RecordFields<'_>) -> Result<(GlobalKind, FunctionAttrs)> {
        let ty = self.types.take(&mut fields)?;
        let [bits, init, linkage, align, section] = fields.take()?;
        let [visibility, tls, unnamed, external, storage, comdat, attrs, is_local, _, partition, sanitizer, model] =
            fields.optional();
        const MEMORY_TAGGING: u64 = 4;
        refuse_any(
            [("partition", partition), ("code_model", model), ("sanitize_memtag", sanitizer & MEMORY_TAGGING)],
            &fields,
        )?;
        // The address space follows two flags, of which the first says `constant`.
        default_address_space(bits >> 2, fields.loc)?;
        bind(symbol, [linkage, visibility, storage, unnamed, is_local], &fields)?;
        self.place(symbol, [align, section, comdat], &fields)?;
        let models = [TlsModel::GeneralDynamic, TlsModel::LocalDynamic, TlsModel::InitialExec, TlsModel::LocalExec];
        let tls =
            tls.checked_sub(1).map(|model| models.get(model as usize).copied().ok_or_else(|| fields.invalid("model")));
        let entity = GlobalKind::Variable {
            ty,
            init: init.checked_sub(1).map(|id| id as ConstId),
            is_constant: bits & 1 != 0,
            is_externally_initialized: external != 0,
            tls: tls.transpose()?,
        };
        Ok((entity, self.attributes.get(attrs, &fields)?.function.clone()))
    }

    fn function(&mut self, symbol: &mut Symbol, mut fields: RecordFields<'_>) -> Result<(GlobalKind, FunctionAttrs)> {
        let ty = self.types.take_function(&mut fields)?;
        let [conv, is_declared, linkage, attrs, align, section, visibility, gc] = fields.take()?;
        let [unnamed, prologue, storage, comdat, prefix, personality, is_local, space, _, partition] =
            fields.optional();
        refuse_any([("prologue", prologue), ("partition", partition)], &fields)?;
        default_address_space(space, fields.loc)?;
        bind(symbol, [linkage, visibility, storage, unnamed, is_local], &fields)?;
        self.place(symbol, [align, section, comdat], &fields)?;
        let attrs = self.attributes.get(attrs, &fields)?;
        let count = 1 + self.importer.types.function(ty).params.len();
        self.spend(count, &fields)?;
        let first = self.importer.value_attrs.len();
        self.importer.value_attrs.extend(attrs.values().take(count));
        if is_declared == 0 {
            self.defined_types.push(ty);
        }
        let entity = GlobalKind::Function {
            ty,
            conv: codes::convention(conv, fields.loc)?,
            value_attrs: Span::new(first, first + count),
            personality: personality.checked_sub(1).map(|id| id as ConstId),
            prefix: prefix.checked_sub(1).map(|id| id as ConstId),
            is_defined: is_declared == 0,
        };
        let mut attrs = attrs.function.clone();
        if let Some(index) = gc.checked_sub(1) {
            let name = self.collectors.get(index as usize).ok_or_else(|| fields.invalid("collector"))?;
            attrs.add_collector(name, fields.loc)?;
        }
        Ok((entity, attrs))
    }

    fn place(
        &mut self,
        symbol: &mut Symbol,
        [align, section, comdat]: [u64; 3],
        fields: &RecordFields<'_>,
    ) -> Result<()> {
        symbol.align = codes::align(align, fields.loc)?;
        if let Some(index) = section.checked_sub(1) {
            let name = self.sections.get(index as usize).ok_or_else(|| fields.invalid("section"))?;
            symbol.section = Some(name.as_slice().into());
            self.spend(name.len(), fields)?;
        }
        if comdat > self.importer.module.comdats.len() as u64 {
            return Err(fields.invalid("comdat"));
        }
        symbol.comdat = comdat.checked_sub(1).map(|index| ComdatId::new(index as usize));
        Ok(())
    }
}

fn alias(code: u64, symbol: &mut Symbol, mut fields: RecordFields<'_>) -> Result<GlobalKind> {
    let [_, space, target, linkage, visibility] = fields.take()?;
    default_address_space(space, fields.loc)?;
    let [storage, _, unnamed, is_local] =
        if code == module::ALIAS { fields.optional() } else { [0, 0, 0, fields.next()?] };
    let [_, partition] = fields.optional();
    refuse_any([("partition", partition)], &fields)?;
    bind(symbol, [linkage, visibility, storage, unnamed, is_local], &fields)?;
    Ok(if code == module::ALIAS { GlobalKind::Alias(target as ConstId) } else { GlobalKind::Ifunc(target as ConstId) })
}

fn refuse_any<const N: usize>(properties: [(&str, u64); N], fields: &RecordFields<'_>) -> Result<()> {
    match properties.iter().find(|&&(_, value)| value != 0) {
        Some((name, _)) => Err(Diagnostic::unsupported(fields.loc, format!("`{name}`"))),
        None => Ok(()),
    }
}

fn bind(
    symbol: &mut Symbol,
    [linkage, visibility, storage, unnamed, is_local]: [u64; 5],
    fields: &RecordFields<'_>,
) -> Result<()> {
    symbol.linkage = match linkage {
        // The numbers below 16 that LLVM no longer writes keep their meanings.
        0 | APPENDING | 5 | 6 | 15 => Linkage::External,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 | 13 | 14 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        1 | 16 => Linkage::Weak,
        10 | 17 => Linkage::WeakOdr,
        4 | 18 => Linkage::LinkOnce,
        11 | 19 => Linkage::LinkOnceOdr,
        _ => return Err(fields.invalid("linkage")),
    };
    let visibilities = [Visibility::Default, Visibility::Hidden, Visibility::Protected];
    symbol.visibility = *visibilities.get(visibility as usize).ok_or_else(|| fields.invalid("visibility"))?;
    let classes = [DllStorage::Default, DllStorage::Import, DllStorage::Export];
    symbol.dll_storage = *classes.get(storage as usize).ok_or_else(|| fields.invalid("storage class"))?;
    symbol.is_unnamed_addr = unnamed == 1;
    symbol.is_dso_local = is_local != 0;
    Ok(())
}
