//! One thread's AArch64 code generator: what selection leaves for encoding.

use graver_codegen::{Backend, Convention, FrameSlot, MachineBody, RegSet, Registers, Survey, probe_interval};
use graver_ir::{FnAttrs, Function, Loc, Module, SymbolId, Value};
use graver_platform::{AbiName, Platform};
use smallvec::SmallVec;

use crate::A64;
use crate::encode::frame::FrameLayout;
use crate::features::Features;
use crate::inline_asm::Statement;
use crate::inst::Inst;
use crate::registers::{GENERAL, HALF_SAVED, VECTOR};

pub struct A64Backend<'a> {
    pub target: &'a A64,
    pub insts: Vec<Inst>,
    pub convention: &'static Convention,
    pub own: Current,
}

/// An access that is yet to be selected, and the later `PtrAdd` whose work it is to do too, as a post-index.
#[derive(Clone, Copy)]
pub struct WaitingStep {
    pub access: Value,
    pub sum: Value,
    pub step: i32,
}

/// The state of the function in hand.
#[derive(Default)]
pub struct Current {
    pub features: Features,
    pub attrs: FnAttrs,
    pub loc: Loc,
    pub survey: Survey,
    pub callee_saved: RegSet,
    /// It saves just the registers that a C function does.
    pub saves_like_c: bool,
    /// The bytes of arguments that a return removes from the stack.
    pub popped_bytes: u32,
    pub frame: FrameLayout,
    /// Where a variadic function keeps its argument registers.
    pub register_save_area: Option<FrameSlot>,
    pub statements: Vec<Statement>,
    pub steps: SmallVec<[WaitingStep; 8]>,
}

impl Current {
    pub fn vector_registers(&self) -> RegSet {
        if self.features.is_integer_only { RegSet::EMPTY } else { VECTOR }
    }
}

impl<'a> A64Backend<'a> {
    pub fn new(target: &'a A64) -> Self {
        A64Backend { target, insts: Vec::new(), convention: &target.conventions.c, own: Current::default() }
    }
}

impl Backend for A64Backend<'_> {
    const LARGEST_FREE_SCALE: u64 = 1 << 63;

    fn platform(&self) -> &Platform {
        &self.target.platform
    }

    fn begin(&mut self, module: &Module, id: SymbolId, f: &Function, survey: Survey) {
        let symbol = &module.symbols[id];
        let convention = self.target.conventions.get(f.signature.conv);
        let popped = || convention.popped_bytes(&convention.incoming(&f.signature));
        let is_for_apple = self.target.platform.abi == AbiName::AppleArm64;
        let mut attrs = f.attrs;
        // There `x29` must always point to a frame record.
        if is_for_apple && !attrs.contains(FnAttrs::FRAME_POINTER) {
            attrs |= FnAttrs::FRAME_POINTER | FnAttrs::FRAMELESS_LEAF;
        }
        self.insts.clear();
        self.convention = convention;
        self.own = Current {
            features: self.target.features_of(module.cpu_of(id)),
            attrs,
            loc: symbol.loc,
            survey,
            callee_saved: convention.callee_saved,
            saves_like_c: convention.callee_saved == self.target.conventions.c.callee_saved,
            popped_bytes: if convention.callee_pops { popped() } else { 0 },
            frame: FrameLayout::new(probe_interval(&self.target.platform, module, id, f.attrs), is_for_apple),
            ..Current::default()
        };
    }

    fn registers(&mut self, body: &mut MachineBody) -> Registers {
        let general =
            GENERAL - self.target.reserved - self.own.reserve_frame_registers(body) - self.own.features.reserved;
        let vector = self.own.vector_registers();
        let allocatable = [general, vector, RegSet::EMPTY, RegSet::EMPTY];
        Registers {
            allocatable,
            callee_saved: self.own.callee_saved & (general | vector),
            half_saved: HALF_SAVED,
            extended: RegSet::EMPTY,
        }
    }

    fn has_reserved_registers(&self) -> bool {
        !self.own.features.reserved.is_empty()
    }
}
