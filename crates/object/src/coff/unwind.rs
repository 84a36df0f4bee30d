//! Windows' unwind tables. `.pdata` lists each function that has a frame, and `.xdata` holds the *unwind codes* that undo
//! its prologue, last instruction first, followed by its personality and that routine's table.

use graver_codegen::{CompiledFunction, UnwindStep};
use graver_ir::{Align, Diagnostic, SymbolId};
use graver_platform::{MachineRegister, RelocKind};

use crate::frame_state::{FrameState, prologue};
use crate::layout::{ObjectBuilder, OutputForm};
use crate::model::{Reloc, SectionId};
use crate::parts::CodePlace;
use crate::sections::SectionClass;

const VERSION: u8 = 1;
/// The personality is called both while a handler is searched for and while frames are unwound.
const HAS_HANDLERS: u8 = 0b11 << 3;

const PUSH_NONVOL: u8 = 0;
const ALLOC_LARGE: u8 = 1;
const ALLOC_SMALL: u8 = 2;
const SET_FPREG: u8 = 3;
const SAVE_XMM128: u8 = 8;
const SAVE_XMM128_FAR: u8 = 9;

const STACK_POINTER: MachineRegister = MachineRegister::General(4);

/// Their tables and their handlers have another form than a landing pad's.
const FUNCLET_PERSONALITIES: [&str; 4] =
    ["__CxxFrameHandler3", "__CxxFrameHandler4", "__C_specific_handler", "ProcessCLRException"];

#[derive(Default)]
struct UnwindCodes {
    /// In slots of two bytes.
    bytes: Vec<u8>,
    prologue_size: u8,
    /// Zero if there is none.
    frame_register: u8,
}

impl UnwindCodes {
    /// `None` if the prologue is too long to describe.
    fn of(function: &CompiledFunction) -> Option<UnwindCodes> {
        let steps = prologue(function);
        let saved = FrameState::after(steps).saved;
        let mut codes = UnwindCodes::default();
        // From the frame's address down to the stack pointer or, once it is set, the frame pointer.
        let mut depth = 8;
        for &(at, step) in steps {
            match step {
                UnwindStep::FrameAddress { register: STACK_POINTER, offset } => {
                    let bytes = offset - std::mem::replace(&mut depth, offset);
                    match saved.iter().find(|&&(_, place)| place == -offset) {
                        Some(&(MachineRegister::General(number), _)) => codes.add(at, PUSH_NONVOL, number, &[])?,
                        _ => codes.add_allocation(at, bytes as u32)?,
                    }
                }
                UnwindStep::FrameAddress { register: MachineRegister::General(number), offset } if offset == depth => {
                    codes.frame_register = number;
                    codes.add(at, SET_FPREG, 0, &[])?;
                }
                UnwindStep::Saved { register: MachineRegister::Vector(number), offset } => {
                    let height = (depth + offset) as u32;
                    match u16::try_from(height / 16) {
                        Ok(units) => codes.add(at, SAVE_XMM128, number, &units.to_le_bytes())?,
                        Err(_) => codes.add(at, SAVE_XMM128_FAR, number, &height.to_le_bytes())?,
                    }
                }
                // It has been pushed.
                UnwindStep::Saved { register: MachineRegister::General(_), .. } => {}
                _ => unreachable!("a prologue for Windows has no step {step:?}"),
            }
        }
        Some(codes)
    }

    fn add_allocation(&mut self, at: u32, bytes: u32) -> Option<()> {
        match u16::try_from(bytes / 8) {
            Ok(words @ ..=16) => self.add(at, ALLOC_SMALL, words as u8 - 1, &[]),
            Ok(words) => self.add(at, ALLOC_LARGE, 0, &words.to_le_bytes()),
            Err(_) => self.add(at, ALLOC_LARGE, 1, &bytes.to_le_bytes()),
        }
    }

    /// For the instruction that ends `at` this offset.
    fn add(&mut self, at: u32, operation: u8, info: u8, operand: &[u8]) -> Option<()> {
        self.prologue_size = at.try_into().ok()?;
        self.bytes.splice(..0, [self.prologue_size, operation | info << 4].into_iter().chain(operand.iter().copied()));
        Some(())
    }

    /// With its header, and room for the personality's address.
    fn to_unwind_info(&self, has_personality: bool) -> Vec<u8> {
        let flags = if has_personality { HAS_HANDLERS } else { 0 };
        let header = [VERSION | flags, self.prologue_size, (self.bytes.len() / 2) as u8, self.frame_register];
        let mut info = [&header[..], &self.bytes].concat();
        info.resize(info.len().next_multiple_of(4) + if has_personality { 4 } else { 0 }, 0);
        info
    }
}

impl ObjectBuilder<'_> {
    pub fn describe_prologue(
        &mut self,
        id: SymbolId,
        place: CodePlace,
        function: &CompiledFunction,
        personality: Option<SymbolId>,
    ) -> Result<(), Diagnostic> {
        let loc = self.module.symbols[id].loc;
        let refusal = |what: &str| Diagnostic::unsupported(loc, format_args!("on Windows, {what}"));
        if function.unwind.iter().any(|(_, step)| matches!(step, UnwindStep::Statement(_))) {
            return Err(refusal("inline assembly with `.cfi` directives"));
        }
        let is_for_funclets =
            |it: SymbolId| FUNCLET_PERSONALITIES.iter().any(|name| *name.as_bytes() == *self.module.symbols[it].name);
        if personality.is_some_and(is_for_funclets) && !function.handlers.is_empty() {
            return Err(refusal("a landing pad with a personality for funclets"));
        }
        let personality = personality.filter(|&it| !is_for_funclets(it));
        let codes = UnwindCodes::of(function).ok_or_else(|| refusal("a prologue of more than 255 bytes"))?;
        // The unwinder takes code that is not listed for a leaf without a frame.
        if codes.bytes.is_empty() {
            return Ok(());
        }

        let (text, _) = self.place_of(place.start).expect("the function has been placed");
        let size = self.object.symbols[id].size as u32;
        let xdata = self.table_beside(id, SectionClass::Exceptions, text);
        let info = codes.to_unwind_info(personality.is_some());
        let start = self.append(xdata, &info, info.len() as u64, Align::new(4), loc)?;
        if let Some(personality) = personality {
            self.add_image_offset(xdata, start + info.len() as u64 - 4, personality, 0);
            let code = place.pieces(0..size).next().expect("the function is in one part");
            self.place_exception_table(xdata, id, function, place, &code)?;
        }

        let info = self.add_temporary(xdata, start);
        let pdata = self.table_beside(id, SectionClass::Unwind, text);
        let entry = self.append(pdata, &[], 12, Align::new(4), loc)?;
        for (field, (symbol, addend)) in (0..).zip([(place.start, 0), (place.start, size), (info, 0)]) {
            self.add_image_offset(pdata, entry + 4 * field, symbol, addend);
        }
        Ok(())
    }

    fn table_beside(&mut self, function: SymbolId, class: SectionClass, text: SectionId) -> SectionId {
        if self.options.form == OutputForm::Memory {
            return self.shared_section(class);
        }
        let section = self.accompanying_section(function, class);
        if self.groups[function].is_some() {
            self.object.sections[section].link = Some(text);
        }
        section
    }

    fn add_image_offset(&mut self, section: SectionId, offset: u64, symbol: SymbolId, addend: u32) {
        let reloc = Reloc { offset: offset as u32, kind: RelocKind::ImageRelative32, symbol, addend: addend.into() };
        self.object.sections[section].relocs.push(reloc);
    }
}
