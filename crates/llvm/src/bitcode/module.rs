//! The file and its module.

use graver_ir::{Diagnostic, Loc, Module, SecondaryMap, SymbolId};
use rustc_hash::FxHashMap;

use super::attributes::Attributes;
use super::codes::{block, constant};
use super::constants::{Assemblies, ConstantReader};
use super::metadata::NodeNumbering;
use super::stream::{Bitstream, BlockExtent, RecordFields, StreamEntry, text};
use super::types::TypeTable;
use super::{malformed, unwrapped};
use crate::import::{Annotation, Constants, Declarations, GlobalId, Item, ModuleImporter, Result, shown};

/// The versions of LLVM whose bitcode is read. A later one may give a field a new meaning.
pub const BITCODE_VERSIONS: std::ops::RangeInclusive<u32> = 14..=22;

/// What reading a body needs to know of the file.
pub struct BitcodeIndex<'s> {
    pub declarations: Declarations,
    pub(super) stream: Bitstream<'s>,
    pub(super) bodies: SecondaryMap<SymbolId, BodyBlock>,
    pub(super) types: TypeTable,
    pub(super) attributes: Attributes,
    /// The globals and the module's constants.
    pub(super) constants: Constants,
    pub(super) assemblies: Assemblies,
    pub(super) labels: Labels,
    /// For a function, the numbers and the labels of its blocks that have one.
    pub(super) labels_in: FxHashMap<SymbolId, Vec<(u64, SymbolId)>>,
    /// What each kind of attachment is to graver, or the error to report if it is used.
    pub(super) kinds: Vec<Result<Option<Annotation>>>,
    pub(super) bundle_tags: Vec<Vec<u8>>,
}

/// The number of the label for a function and a block's number.
pub type Labels = FxHashMap<[u64; 2], u32>;

#[derive(Clone, Copy, Default)]
pub(super) struct BodyBlock {
    pub extent: BlockExtent,
    /// The function's type.
    pub ty: u32,
    pub numbering: NodeNumbering,
}

impl BitcodeIndex<'_> {
    pub fn size(&self, function: SymbolId) -> usize {
        self.bodies[function].extent.bits() / 8
    }
}

pub(super) struct ModuleReader<'s> {
    pub stream: Bitstream<'s>,
    pub importer: ModuleImporter,
    pub types: TypeTable,
    pub attributes: Attributes,
    /// What each number for metadata stands for.
    pub items: Vec<Item>,
    pub kinds: Vec<Vec<u8>>,
    assemblies: Assemblies,
    labels: Labels,
}

pub fn index(source: &[u8]) -> Result<(Module, BitcodeIndex<'_>)> {
    let source = unwrapped(source)?;
    let stream = Bitstream::new(source);
    let mut buffer = Vec::new();
    let mut module = None;
    let mut strings = None;
    let mut producer = Vec::new();
    let mut epoch = None;
    for extent in stream.top_level() {
        let extent = extent?;
        let mut reader = stream.open(extent);
        match extent.id {
            block::IDENTIFICATION => {
                producer = reader.next_record(&mut buffer)?.map(|(_, fields)| text(fields.rest)).unwrap_or_default();
                epoch = reader.next_record(&mut buffer)?.and_then(|(_, fields)| fields.rest.first().copied());
            }
            block::MODULE if module.is_some() => {
                return Err(Diagnostic::unsupported(extent.loc(), "bitcode with more than one module"));
            }
            block::MODULE => module = Some(extent),
            block::STRINGS => {
                let has_record = reader.next_record(&mut buffer)?.is_some();
                strings = has_record.then_some(reader.blob);
            }
            _ => {}
        }
    }
    let cut_short = || malformed(Loc::at(source.len()), "it is cut short");
    let module = module.ok_or_else(cut_short)?;
    check_producer(&producer, epoch)?;
    let reader = ModuleReader {
        stream,
        importer: ModuleImporter::default(),
        types: TypeTable::default(),
        attributes: Attributes::new(),
        items: Vec::new(),
        kinds: Vec::new(),
        assemblies: Assemblies::new(),
        labels: Labels::default(),
    };
    reader.read(module, strings.ok_or_else(cut_short)?)
}

/// Of a producer other than LLVM, only the format's epoch says anything. There has been one so far.
fn check_producer(producer: &[u8], epoch: Option<u64>) -> Result<()> {
    let major = |name: &str| name.strip_prefix("LLVM")?.split('.').next()?.parse().ok();
    let name = if producer.is_empty() { "an unnamed producer".into() } else { shown(producer) };
    if epoch.is_none_or(|epoch| epoch == 0) && major(&name).is_none_or(|major| BITCODE_VERSIONS.contains(&major)) {
        return Ok(());
    }
    let help = format!("graver reads the bitcode of LLVM {} to {}", BITCODE_VERSIONS.start(), BITCODE_VERSIONS.end());
    Err(Diagnostic::unsupported(Loc::UNKNOWN, format!("bitcode from {name}")).with_help(help))
}

fn add_label(labels: &mut Labels, listed: &mut Vec<(GlobalId, Loc)>, mut fields: RecordFields<'_>) -> Result<u32> {
    let [_, function, block] = fields.take()?;
    Ok(*labels.entry([function, block]).or_insert_with(|| {
        listed.push((function.try_into().unwrap_or(GlobalId::MAX), fields.loc));
        listed.len() as u32 - 1
    }))
}

impl<'s> ModuleReader<'s> {
    /// Takes the blocks in the order in which they depend on each other, whatever the file's.
    fn read(mut self, module: BlockExtent, strings: &[u8]) -> Result<(Module, BitcodeIndex<'s>)> {
        let extents = self.nested_blocks(module)?;
        let buffer = &mut Vec::new();
        let all = |id| extents.iter().copied().filter(move |extent| extent.id == id);
        for extent in all(block::INFO) {
            self.stream.take_block_info(extent)?;
        }
        for extent in all(block::TYPES) {
            self.types.read(self.stream.open(extent), &mut self.importer.types)?;
        }
        for extent in all(block::ATTRIBUTE_GROUPS) {
            self.attributes.read_groups(self.stream.open(extent), &self.types)?;
        }
        for extent in all(block::ATTRIBUTE_LISTS) {
            self.attributes.read_lists(self.stream.open(extent))?;
        }
        let function_types = self.read_globals(module, strings)?;
        for extent in all(block::CONSTANTS) {
            self.read_constants(extent, buffer)?;
        }
        for extent in all(block::METADATA_KINDS) {
            self.read_kinds(extent)?;
        }
        for extent in all(block::METADATA) {
            self.read_metadata(extent, NodeNumbering::default(), buffer)?;
        }
        let mut bundle_tags = Vec::new();
        for mut reader in all(block::BUNDLE_TAGS).map(|extent| self.stream.open(extent)) {
            while let Some((_, fields)) = reader.next_record(buffer)? {
                bundle_tags.push(text(fields.rest));
            }
        }
        if all(block::FUNCTION).count() != function_types.len() {
            return Err(malformed(module.loc(), "the bodies don't match the functions"));
        }
        let shared = self.items.len() as u32;
        let mut bodies = Vec::with_capacity(function_types.len());
        for (extent, ty) in all(block::FUNCTION).zip(function_types) {
            let numbering = NodeNumbering { shared, first_own: self.items.len() as u32 };
            self.survey_body(extent, numbering, buffer)?;
            bodies.push(BodyBlock { extent, ty, numbering });
        }
        self.finish(bodies, bundle_tags)
    }

    fn nested_blocks(&self, module: BlockExtent) -> Result<Vec<BlockExtent>> {
        let mut reader = self.stream.open(module);
        let mut buffer = Vec::new();
        let mut extents = Vec::new();
        loop {
            match reader.next(&mut buffer)? {
                StreamEntry::Block(extent) => extents.push(extent),
                StreamEntry::Record(_) => {}
                StreamEntry::End => return Ok(extents),
            }
        }
    }

    fn read_constants(&mut self, extent: BlockExtent, buffer: &mut Vec<u64>) -> Result<()> {
        let ModuleImporter { types, constants, labels, .. } = &mut self.importer;
        let mut reader = ConstantReader { table: &self.types, types, constants, assemblies: &mut self.assemblies };
        reader.read(self.stream.open(extent), buffer, |fields| add_label(&mut self.labels, labels, fields))
    }

    /// Takes from the start of a body what goes into the module's tables: labels and metadata.
    fn survey_body(&mut self, body: BlockExtent, numbering: NodeNumbering, buffer: &mut Vec<u64>) -> Result<()> {
        let mut reader = self.stream.open(body);
        let mut metadata = None;
        // The first record counts the blocks.
        reader.next(buffer)?;
        while let StreamEntry::Block(extent) = reader.next(buffer)? {
            if extent.id == block::METADATA {
                metadata = Some(extent);
            } else if extent.id == block::CONSTANTS {
                let mut constants = self.stream.open(extent);
                while let Some((code, fields)) = constants.next_record(buffer)? {
                    if code == constant::BLOCK_ADDRESS {
                        add_label(&mut self.labels, &mut self.importer.labels, fields)?;
                    }
                }
            }
        }
        metadata.map_or(Ok(()), |extent| self.read_metadata(extent, numbering, buffer))
    }

    fn finish(self, listed: Vec<BodyBlock>, bundle_tags: Vec<Vec<u8>>) -> Result<(Module, BitcodeIndex<'s>)> {
        let ModuleReader { stream, importer, types, attributes, kinds, assemblies, labels, .. } = self;
        let (module, declarations, constants) = importer.finish()?;
        let mut bodies = SecondaryMap::new();
        for (&owner, body) in declarations.body_owners.iter().zip(listed) {
            if let Some(function) = owner {
                bodies[function] = body;
            }
        }
        let mut labels_in = FxHashMap::<_, Vec<_>>::default();
        for (&[function, block], &label) in &labels {
            let function = declarations.symbol(function as GlobalId);
            labels_in.entry(function).or_default().push((block, declarations.labels[label as usize]));
        }
        let kinds = kinds.iter().map(|name| Annotation::named(name, Loc::UNKNOWN)).collect();
        let index = BitcodeIndex {
            declarations,
            stream,
            bodies,
            types,
            attributes,
            constants,
            assemblies,
            labels,
            labels_in,
            kinds,
            bundle_tags,
        };
        Ok((module, index))
    }
}
