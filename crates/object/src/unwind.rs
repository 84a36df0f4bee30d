//! `.eh_frame` and `.debug_frame`: DWARF's call frame information (CFI), which finds each function's caller from any
//! instruction. A function has a frame description entry (FDE), and shares a common information entry (CIE).

use gimli::write::{
    Address, CallFrameInstruction, CieId, CommonInformationEntry, DebugFrame, EhFrame, EndianVec,
    FrameDescriptionEntry, FrameTable, RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{DwEhPe, Encoding, Format, LittleEndian, Register};
use graver_codegen::inline_asm::Statement;
use graver_codegen::{CompiledFunction, UnwindStep};
use graver_ir::{Align, Diagnostic, FnAttrs, Loc, SymbolId};
use graver_platform::{GotUse, ObjectFormat, Platform, RelocKind, UnwindFormat};

use crate::frame_directives::{self, FrameOffset};
use crate::frame_state::FrameState;
use crate::layout::{ObjectBuilder, OutputForm};
use crate::macho::CompactFrame;
use crate::model::Reloc;
use crate::parts::{CodePiece, CodePlace};
use crate::sections::SectionClass;

/// A pointer stored as a 32-bit distance from itself.
pub(crate) const RELATIVE: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
/// The same, to a slot that holds the pointer.
pub(crate) const INDIRECT: DwEhPe = DwEhPe(RELATIVE.0 | gimli::DW_EH_PE_indirect.0);

/// The unit of the offsets at which registers are saved.
pub(crate) const DATA_ALIGN: i8 = -8;

/// The personalities that are known to do nothing for a frame without landing pads.
const IDLE_PERSONALITIES: [&str; 7] = [
    "__gxx_personality_seh0",
    "__gcc_personality_seh0",
    "__gxx_personality_v0",
    "__gcc_personality_v0",
    "rust_eh_personality",
    "__objc_personality_v0",
    "__gnat_eh_personality",
];

#[derive(Default)]
pub(crate) struct UnwindTables {
    /// For the unwinder, and so for debuggers too.
    loaded: FrameTable,
    /// For debuggers alone.
    unloaded: FrameTable,
    /// The common entry of the last function.
    last_common: Option<(Common, CieId)>,
}

/// What the functions that share a common entry agree on.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Common {
    is_loaded: bool,
    personality: Option<SymbolId>,
    signs_with_key_b: bool,
}

impl UnwindTables {
    fn table(&mut self, common: Common) -> &mut FrameTable {
        if common.is_loaded { &mut self.loaded } else { &mut self.unloaded }
    }
}

/// A section that gimli writes, with the relocations that it asks for.
#[derive(Clone)]
pub(crate) struct Draft {
    pub bytes: EndianVec<LittleEndian>,
    pub relocs: Vec<Relocation>,
}

impl Default for Draft {
    fn default() -> Draft {
        Draft { bytes: EndianVec::new(LittleEndian), relocs: Vec::new() }
    }
}

impl RelocateWriter for Draft {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocs.push(relocation);
    }
}

fn address(symbol: SymbolId) -> Address {
    Address::Symbol { symbol: symbol.as_u32() as usize, addend: 0 }
}

impl ObjectBuilder<'_> {
    /// Adds an entry for each part of the function `id`.
    pub fn describe_frame(
        &mut self,
        id: SymbolId,
        place: CodePlace,
        function: &CompiledFunction,
    ) -> Result<(), Diagnostic> {
        let symbol = &self.module.symbols[id];
        let declaration = symbol.as_function().expect("only functions have code");
        let Platform { arch, unwinding, .. } = self.object.platform;
        let is_loaded = self.options.form == OutputForm::Memory
            || unwinding != UnwindFormat::Dwarf
            || !declaration.attrs.contains(FnAttrs::NO_UNWIND_TABLE | FnAttrs::NO_UNWIND)
            || declaration.personality.is_some();
        if !is_loaded && self.module.debug.is_none() {
            return Ok(());
        }
        if !function.handlers.is_empty() && declaration.personality.is_none() {
            return Err(Diagnostic::new(symbol.loc, "a landing pad needs a personality"));
        }
        let is_idle = |personality: SymbolId| {
            let personality = &self.module.symbols[personality];
            personality.is_dead || IDLE_PERSONALITIES.iter().any(|name| name.as_bytes() == &*personality.name)
        };
        let personality = declaration.personality.filter(|&it| !function.handlers.is_empty() || !is_idle(it));
        if unwinding == UnwindFormat::Prologue {
            return self.describe_prologue(id, place, function, personality);
        }
        let signs_with_key_b = declaration.attrs.contains(FnAttrs::SIGN_RETURN | FnAttrs::SIGN_WITH_KEY_B);
        let common = Common { is_loaded, personality, signs_with_key_b };
        let size = (function.code.bytes.len() as u32).max(self.object.symbols[id].size as u32);
        for code in place.pieces(0..size) {
            let mut table = None;
            if personality.is_some() {
                let section = self.accompanying_section(id, SectionClass::Exceptions);
                table = Some(self.place_exception_table(section, id, function, place, &code)?);
            }
            if unwinding == UnwindFormat::Compact {
                let encoding = CompactFrame::encoding_of(function, arch);
                let handler = personality.zip(table).filter(|_| encoding.is_some()).map(<[_; 2]>::from);
                self.place_compact_frame(id, &CompactFrame { start: code.part, size, encoding, handler })?;
                if encoding.is_some() {
                    continue;
                }
            }
            let mut entry = self.frame_entry(function, &code)?;
            entry.lsda = table.map(address);
            let common_entry = self.common_entry(common)?;
            self.frames.table(common).add_fde(common_entry, entry);
        }
        Ok(())
    }

    fn frame_entry(&self, function: &CompiledFunction, code: &CodePiece) -> Result<FrameDescriptionEntry, Diagnostic> {
        let mut entry = FrameDescriptionEntry::new(address(code.part), code.range.len() as u32);
        let (earlier, later) = function.unwind.split_at(function.unwind.partition_point(|&(at, _)| at < code.base));
        let inherited = FrameState::after(earlier).steps().into_iter().map(|step| (0, step));
        let own = later.iter().take_while(|&&(at, _)| at < code.range.end).map(|&(at, step)| (at - code.base, step));
        let arch = self.object.platform.arch;
        let column = |register| Register(arch.dwarf_number(register));
        let machine = self.object.machine();
        let mut base = Some(machine.stack_pointer);
        let mut frame_offset = FrameOffset { current: machine.pushed_by_call, remembered: Vec::new() };
        for (at, step) in inherited.chain(own) {
            let instruction = match step {
                UnwindStep::FrameAddress { register, offset } if Some(register) == base => {
                    frame_offset.current = offset;
                    CallFrameInstruction::CfaOffset(offset)
                }
                UnwindStep::FrameAddress { register, offset } => {
                    base = Some(register);
                    frame_offset.current = offset;
                    CallFrameInstruction::Cfa(column(register), offset)
                }
                UnwindStep::Saved { register, offset } => CallFrameInstruction::Offset(column(register), offset),
                UnwindStep::Restored { register } => CallFrameInstruction::Restore(column(register)),
                UnwindStep::ToggleSignedReturn => CallFrameInstruction::NegateRaState,
                UnwindStep::Statement(index) => {
                    let Statement { assembled, loc, .. } = &function.statements[index as usize];
                    let is_placeable = |&(offset, _): &(u32, _)| {
                        u64::from(offset) <= assembled.in_line().size
                            && offset % u32::from(machine.instruction_align) == 0
                    };
                    let rows = frame_directives::rows(&assembled.frame_table, arch, &mut frame_offset);
                    let refusal = || Diagnostic::unsupported(*loc, "inline assembly with these `.cfi` directives");
                    for (offset, row) in rows.filter(|rows| rows.iter().all(is_placeable)).ok_or_else(refusal)? {
                        entry.add_instruction(at + offset, row);
                    }
                    base = None;
                    continue;
                }
            };
            entry.add_instruction(at, instruction);
        }
        Ok(entry)
    }

    fn common_entry(&mut self, common: Common) -> Result<CieId, Diagnostic> {
        if let Some((_, id)) = self.frames.last_common.filter(|&(last, _)| last == common) {
            return Ok(id);
        }
        let machine = self.object.machine();
        let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
        let return_address = Register(machine.return_address_column);
        let stack_pointer = Register(self.object.platform.arch.dwarf_number(machine.stack_pointer));
        let mut entry = CommonInformationEntry::new(encoding, machine.instruction_align, DATA_ALIGN, return_address);
        // For Mach-O, lld takes a distance of four bytes for unsigned.
        let distance =
            if self.object.platform.format == ObjectFormat::MachO { gimli::DW_EH_PE_pcrel } else { RELATIVE };
        if common.is_loaded {
            entry.fde_address_encoding = distance;
            // See `mark_key_b`.
            entry.signal_trampoline = common.signs_with_key_b;
        }
        entry.add_instruction(CallFrameInstruction::Cfa(stack_pointer, machine.pushed_by_call));
        if machine.pushed_by_call != 0 {
            entry.add_instruction(CallFrameInstruction::Offset(return_address, -machine.pushed_by_call));
        }
        if let Some(personality) = common.personality {
            let target = if self.finds_personality_in_got() { personality } else { self.slot_for(personality)? };
            entry.personality = Some((INDIRECT, address(target)));
            entry.lsda_encoding = Some(distance);
        }
        let id = self.frames.table(common).add_cie(entry);
        self.frames.last_common = Some((common, id));
        Ok(id)
    }

    /// The linker for Mach-O looks for the personality itself.
    fn finds_personality_in_got(&self) -> bool {
        self.object.platform.format == ObjectFormat::MachO
    }

    pub fn place_frames(&mut self) -> Result<(), Diagnostic> {
        if self.frames.unloaded.fde_count() > 0 {
            let mut draft = DebugFrame(Draft::default());
            self.frames.unloaded.write_debug_frame(&mut draft).expect("unwind steps are aligned and in order");
            self.place_debug_sections(&[(gimli::SectionId::DebugFrame, draft.0.into())])?;
        }
        if self.frames.loaded.fde_count() == 0 {
            return Ok(());
        }
        let mut draft = EhFrame(Draft::default());
        self.frames.loaded.write_eh_frame(&mut draft).expect("unwind steps are aligned and in order");
        let Draft { bytes, relocs } = draft.0;
        let mut bytes = bytes.into_vec();
        mark_key_b(&mut bytes);
        let section = self.shared_section(SectionClass::Unwind);
        self.append(section, &bytes, bytes.len() as u64, Align::new(8), Loc::UNKNOWN)?;
        let uses_got = self.finds_personality_in_got();
        self.object.sections[section].relocs.extend(relocs.iter().map(|reloc| {
            let is_in_got = uses_got && reloc.eh_pe == Some(INDIRECT);
            let kind =
                if is_in_got { RelocKind::Got(GotUse::Relative) } else { RelocKind::Relative { bytes: reloc.size } };
            let RelocationTarget::Symbol(symbol) = reloc.target else { unreachable!("frames refer only to symbols") };
            Reloc { offset: reloc.offset as u32, kind, symbol: SymbolId::from_u32(symbol as u32), addend: reloc.addend }
        }));
        Ok(())
    }
}

/// gimli can't write the augmentation `B`. It writes `S`, which likewise has no data, and this changes the letter.
fn mark_key_b(mut table: &mut [u8]) {
    while let Some((&mut length, rest)) = table.split_first_chunk_mut() {
        let (entry, rest) = rest.split_at_mut(u32::from_le_bytes(length) as usize);
        // A common entry starts with a zero, its version and its augmentation.
        if let [0, 0, 0, 0, _, augmentation @ ..] = entry
            && let Some(letter) = augmentation.iter_mut().take_while(|letter| **letter != 0).find(|it| **it == b'S')
        {
            *letter = b'B';
        }
        table = rest;
    }
}
