//! Stores and checks the stack protector's canary, in the two scratch registers. `graver_codegen` decides where.

use graver_codegen::{Class, Emission, FrameSlot, InstTraits, RegSet, RelocTarget};
use graver_ir::{Diagnostic, GuardSource, Loc, StackGuard};
use graver_platform::Canary;

use crate::backend::Current;
use crate::encode::copies::load_from_table;
use crate::encode::exits::{call_directly, runtime};
use crate::encode::words::WordWriter;
use crate::inst::{Inst, MemBase};
use crate::opcodes::{Cond, LoadStore, SETS_FLAGS, SUB, SystemRegister, WIDE};
use crate::registers::{SCRATCH, SPARE, number};
use crate::select::Lowering;

const LOAD: LoadStore = LoadStore::new(Class::General, 8, true);
const STORE: LoadStore = LoadStore::new(Class::General, 8, false);

/// Where the canary comes from.
#[derive(Clone, Copy)]
pub enum CanarySource {
    Global,
    At(SystemRegister, i32),
}

impl CanarySource {
    pub fn new(asked: &StackGuard, usual: Canary) -> Result<CanarySource, Diagnostic> {
        let refuse =
            |what: &str| Diagnostic::unsupported(Loc::UNKNOWN, format_args!("on AArch64, a stack guard {what}"));
        match (asked.source, asked.register.as_deref(), asked.offset) {
            (GuardSource::Global, ..) => Ok(CanarySource::Global),
            (GuardSource::Platform, ..) if usual == Canary::Global => Ok(CanarySource::Global),
            (GuardSource::Platform | GuardSource::Segment, ..) => Err(refuse("in thread-local storage")),
            (GuardSource::SystemRegister, Some(name), Some(offset)) => match SystemRegister::named(name) {
                Some(register) => Ok(CanarySource::At(register, offset)),
                None => Err(refuse(&format!("in `{name}`"))),
            },
            (GuardSource::SystemRegister, ..) => Err(refuse("in a system register, without its name and an offset,")),
        }
    }

    fn load_into_spare(self, e: &mut Emission) {
        let offset = match self {
            CanarySource::Global => {
                load_from_table(e.asm, SPARE, RelocTarget::Runtime(runtime("__stack_chk_guard")), 0);
                0
            }
            CanarySource::At(register, offset) => {
                e.asm.put(register.read(), [SPARE]);
                offset
            }
        };
        e.asm.access(LOAD, number(SPARE), SPARE, offset);
    }
}

impl Lowering<'_, '_> {
    pub fn select_canary_store(&mut self) {
        if let Some(slot) = self.s.body.canary {
            self.push(Inst::StoreCanary(slot), InstTraits::USES_FRAME, RegSet::EMPTY, &[]);
        }
    }

    #[inline]
    pub fn select_canary_check(&mut self) {
        if let Some(slot) = self.s.canary_to_check() {
            self.push(Inst::CheckCanary(slot), InstTraits::USES_FRAME, RegSet::EMPTY, &[]);
            self.own.frame.has_hidden_calls = true;
        }
    }
}

impl Current {
    pub fn encode_canary_store(&self, e: &mut Emission, guard: CanarySource, slot: FrameSlot) {
        guard.load_into_spare(e);
        self.access_fixed(e, STORE, number(SPARE), MemBase::Slot(slot), 0);
    }

    pub fn encode_canary_check(&self, e: &mut Emission, guard: CanarySource, slot: FrameSlot) {
        guard.load_into_spare(e);
        self.access_fixed(e, LOAD, number(SCRATCH), MemBase::Slot(slot), 0);
        e.asm.put(SUB | SETS_FLAGS | WIDE, [SPARE, SPARE, SCRATCH]);
        let intact = e.asm.new_label();
        e.asm.branch_if(Cond::EQ, intact);
        call_directly(e, RelocTarget::Runtime(runtime("__stack_chk_fail")));
        e.asm.bind(intact);
    }
}
