//! `.eh_frame`: how to find each function's caller, from any instruction.

use gimli::write::{
    Address, CallFrameInstruction, CieId, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry,
    FrameTable, RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{DwEhPe, Encoding, Format, LittleEndian, Register};
use graver_codegen::{CompiledFunction, UnwindStep};
use graver_ir::{Align, Diagnostic, Loc, SymbolId};

use crate::layout::Layout;
use crate::model::Reloc;
use crate::sections::Class;

/// A pointer stored as a 32-bit distance from itself.
const RELATIVE: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
/// The same, to a slot that holds the pointer.
pub(crate) const INDIRECT: DwEhPe = DwEhPe(RELATIVE.0 | gimli::DW_EH_PE_indirect.0);

#[derive(Default)]
pub(crate) struct Frames {
    table: FrameTable,
    /// The common entry of the last function, and its personality.
    last_common: Option<(Option<SymbolId>, CieId)>,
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

pub(crate) fn address(symbol: SymbolId) -> Address {
    Address::Symbol { symbol: symbol.as_u32() as usize, addend: 0 }
}

impl Layout<'_> {
    /// Adds the entry of the function `id`, whose code starts at `start`.
    pub fn describe_frame(
        &mut self,
        id: SymbolId,
        start: SymbolId,
        function: &CompiledFunction,
    ) -> Result<(), Diagnostic> {
        let symbol = &self.module.symbols[id];
        let mut entry = FrameDescriptionEntry::new(address(start), self.object.symbols[id].size as u32);
        let mut personality = None;
        if !function.handlers.is_empty() {
            let declared = symbol.as_function().and_then(|function| function.personality);
            personality =
                Some(declared.ok_or_else(|| Diagnostic::new(symbol.loc, "a landing pad needs a personality"))?);
            entry.lsda = Some(address(self.place_exception_table(symbol, function)?));
        }
        let mut base = Some(self.object.machine().stack_pointer);
        for &(at, step) in &function.unwind {
            let instruction = match step {
                UnwindStep::FrameAddress { register, offset } if base.replace(register) == Some(register) => {
                    CallFrameInstruction::CfaOffset(offset)
                }
                UnwindStep::FrameAddress { register, offset } => CallFrameInstruction::Cfa(Register(register), offset),
                UnwindStep::Saved { register, offset } => CallFrameInstruction::Offset(Register(register), offset),
                UnwindStep::Restored { register } => CallFrameInstruction::Restore(Register(register)),
                UnwindStep::ToggleSignedReturn => CallFrameInstruction::NegateRaState,
                UnwindStep::RememberState => CallFrameInstruction::RememberState,
                UnwindStep::RestoreState => {
                    base = None;
                    CallFrameInstruction::RestoreState
                }
            };
            entry.add_instruction(at, instruction);
        }
        let common = self.common_entry(personality)?;
        self.frames.table.add_fde(common, entry);
        Ok(())
    }

    fn common_entry(&mut self, personality: Option<SymbolId>) -> Result<CieId, Diagnostic> {
        if let Some((_, id)) = self.frames.last_common.filter(|&(last, _)| last == personality) {
            return Ok(id);
        }
        let machine = self.object.machine();
        let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
        let return_address = Register(machine.return_address);
        let mut entry = CommonInformationEntry::new(encoding, machine.instruction_align, -8, return_address);
        entry.fde_address_encoding = RELATIVE;
        entry.add_instruction(CallFrameInstruction::Cfa(Register(machine.stack_pointer), machine.pushed_by_call));
        if machine.pushed_by_call != 0 {
            entry.add_instruction(CallFrameInstruction::Offset(return_address, -machine.pushed_by_call));
        }
        if let Some(personality) = personality {
            entry.personality = Some((INDIRECT, address(self.slot_for(personality)?)));
            entry.lsda_encoding = Some(RELATIVE);
        }
        let id = self.frames.table.add_cie(entry);
        self.frames.last_common = Some((personality, id));
        Ok(id)
    }

    pub fn place_frames(&mut self) -> Result<(), Diagnostic> {
        if self.frames.table.fde_count() == 0 {
            return Ok(());
        }
        let mut draft = EhFrame(Draft::default());
        self.frames.table.write_eh_frame(&mut draft).expect("unwind steps are aligned and in order");
        let Draft { bytes, relocs } = draft.0;
        let section = self.shared_section(Class::Unwind);
        self.append(section, bytes.slice(), bytes.slice().len() as u64, Align::new(8), Loc::UNKNOWN)?;
        let kind = self.object.machine().data_reloc(4, true).expect("every machine has 32-bit distances");
        self.object.sections[section].relocs.extend(relocs.iter().map(|reloc| {
            let RelocationTarget::Symbol(symbol) = reloc.target else { unreachable!("frames refer only to symbols") };
            Reloc { offset: reloc.offset as u32, kind, symbol: SymbolId::from_u32(symbol as u32), addend: reloc.addend }
        }));
        Ok(())
    }
}
