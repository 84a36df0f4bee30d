//! Stores and checks the stack protector's canary. `graver_codegen` decides where.

use graver_codegen::{Emission, FrameSlot, InstTraits, MachineOperand, Reg, RegSet};
use graver_ir::{Diagnostic, GuardSource, Loc, StackGuard, Type};
use graver_platform::Canary;

use crate::backend::X64Backend;
use crate::encode::bytes::ResolvedRm;
use crate::encode::exits::{call_directly, runtime};
use crate::inst::{Inst, SegmentRegister};
use crate::opcodes::{Alu, CondCode, LOAD, STORE};
use crate::select::Lowering;

/// Where the canary comes from.
#[derive(Clone, Copy)]
pub enum CanarySource {
    InSegment(SegmentRegister, i32),
    Global,
    /// A function that needs a canary is refused.
    Cookie,
}

impl CanarySource {
    pub fn new(asked: &StackGuard, usual: Canary) -> Result<CanarySource, Diagnostic> {
        let refuse =
            |what: &str| Diagnostic::unsupported(Loc::UNKNOWN, format_args!("on x86-64, a stack guard in {what}"));
        let segment = match (asked.source, asked.register.as_deref()) {
            (GuardSource::Global, _) => return Ok(CanarySource::Global),
            (GuardSource::Platform, _) if usual == Canary::Global => return Ok(CanarySource::Global),
            (GuardSource::Platform, _) if usual == Canary::Cookie => return Ok(CanarySource::Cookie),
            (GuardSource::SystemRegister, _) => return Err(refuse("a system register")),
            (GuardSource::Platform | GuardSource::Segment, None | Some("fs")) => SegmentRegister::Fs,
            (GuardSource::Platform | GuardSource::Segment, Some("gs")) => SegmentRegister::Gs,
            (GuardSource::Platform | GuardSource::Segment, Some(name)) => return Err(refuse(&format!("`{name}`"))),
        };
        match (asked.offset, usual) {
            (Some(offset), _) | (None, Canary::ThreadBlock { offset }) => Ok(CanarySource::InSegment(segment, offset)),
            (None, Canary::Global | Canary::Cookie) => Err(refuse("a segment, without an offset,")),
        }
    }
}

impl Lowering<'_, '_, '_> {
    pub fn select_canary_store(&mut self) {
        if let Some(slot) = self.s.body.canary {
            self.push_with_scratch(Inst::StoreCanary(slot));
        }
    }

    #[inline]
    pub fn select_canary_check(&mut self) {
        if let Some(slot) = self.s.canary_to_check() {
            if matches!(self.backend.target.guard, CanarySource::Cookie) {
                self.s.refuse("Microsoft's stack protector (`/GS`)");
            }
            self.push_with_scratch(Inst::CheckCanary(slot));
            self.leave_shadow_space();
            self.backend.frame.has_hidden_calls = true;
        }
    }

    fn push_with_scratch(&mut self, inst: Inst) {
        let scratch = MachineOperand::def(self.s.temp(Type::I64));
        self.push(inst, InstTraits::USES_FRAME, RegSet::EMPTY, &[scratch]);
    }
}

impl X64Backend<'_> {
    pub fn encode_canary_store(&self, e: &mut Emission, slot: FrameSlot, scratch: Reg) {
        self.load_guard(e, scratch);
        self.put(e, STORE.sized(64), scratch, self.frame.slot(e.slots.offset(slot) as i32));
    }

    /// A subtraction, unlike a comparison, leaves no copy of the canary in the register.
    pub fn encode_canary_check(&self, e: &mut Emission, slot: FrameSlot, scratch: Reg) {
        self.load_guard(e, scratch);
        self.put(e, Alu::Sub.to_reg().sized(64), scratch, self.frame.slot(e.slots.offset(slot) as i32));
        let intact = e.asm.new_label();
        e.asm.branch(CondCode::EQUAL.0.into(), intact);
        call_directly(e, runtime("__stack_chk_fail"));
        e.asm.bind(intact);
    }

    fn load_guard(&self, e: &mut Emission, dst: Reg) {
        let place = match self.target.guard {
            CanarySource::InSegment(segment, offset) => ResolvedRm::in_segment(segment, offset),
            CanarySource::Global => {
                self.load_from_table(e, dst, runtime("__stack_chk_guard"), 0);
                ResolvedRm::at(dst, 0)
            }
            CanarySource::Cookie => unreachable!("selection has refused it"),
        };
        self.put(e, LOAD.sized(64), dst, place);
    }
}
