//! One thread's x86-64 code generator: what selection leaves for encoding.

use graver_codegen::{Backend, Convention, FrameSlot, MachineBody, RegSet, Registers, Survey, probe_interval};
use graver_ir::{FnAttrs, Function, Loc, Module, SymbolId, Type, Value};
use graver_platform::{Platform, UnwindFormat};

use crate::encode::frame::FrameLayout;
use crate::inst::Inst;
use crate::registers::{GENERAL, RBP, mask, xmm};
use crate::{Features, X64};

pub struct X64Backend<'a> {
    pub target: &'a X64,
    pub features: Features,
    pub allows_x87: bool,
    pub attrs: FnAttrs,
    pub loc: Loc,
    pub survey: Survey,
    pub convention: &'static Convention,
    /// The convention's, less those that hold results.
    pub callee_saved: RegSet,
    /// The bytes of arguments that a return removes from the stack.
    pub popped_bytes: u32,
    pub insts: Vec<Inst>,
    pub statements: Vec<crate::inline_asm::Statement>,
    pub frame: FrameLayout,
    /// Where a variadic function keeps its argument registers.
    pub register_save_area: Option<FrameSlot>,
    /// It stores them beside its arguments on the stack instead.
    pub homes_arguments: bool,
    /// Some call or the entry has an argument in `rbp`.
    pub has_argument_in_rbp: bool,
    /// Whether any value is wider than 16 bytes, once that has been asked.
    pub has_wide_values: Option<bool>,
    /// How many results a return leaves on the x87 stack.
    pub x87_results: usize,
    /// A division that is yet to be selected, and a later one that it is to compute too.
    pub waiting_division: Option<(Value, Value)>,
    /// Sixteen bytes for any instruction's own use.
    pub scratch: Option<FrameSlot>,
}

impl<'a> X64Backend<'a> {
    pub fn intrinsics(&self) -> &'a crate::vector::TargetIntrinsics {
        self.target.intrinsics()
    }

    /// Whether frames must be as Windows' unwinder expects them.
    #[inline]
    pub fn has_windows_frame(&self) -> bool {
        self.target.platform.unwinding == UnwindFormat::Prologue
    }

    /// Those that the allocator may use.
    pub fn vector_registers(&self) -> RegSet {
        if self.features.contains(Features::SSE2) { RegSet::span(xmm(0), xmm(15)) } else { RegSet::EMPTY }
    }

    pub fn new(target: &'a X64) -> Self {
        X64Backend {
            target,
            features: Features::BASELINE,
            allows_x87: true,
            attrs: FnAttrs::empty(),
            loc: Loc::UNKNOWN,
            survey: Survey::default(),
            convention: &target.conventions.c,
            callee_saved: RegSet::EMPTY,
            popped_bytes: 0,
            insts: Vec::new(),
            statements: Vec::new(),
            frame: FrameLayout::default(),
            register_save_area: None,
            homes_arguments: false,
            has_argument_in_rbp: false,
            has_wide_values: None,
            x87_results: 0,
            waiting_division: None,
            scratch: None,
        }
    }
}

impl Backend for X64Backend<'_> {
    const LARGEST_FREE_SCALE: u64 = 8;

    fn platform(&self) -> &Platform {
        &self.target.platform
    }

    fn begin(&mut self, module: &Module, id: SymbolId, f: &Function, survey: Survey) {
        let mut insts = std::mem::take(&mut self.insts);
        insts.clear();
        let symbol = &module.symbols[id];
        let convention = self.target.conventions.get(f.signature.conv);
        let has_argument_in_rbp = convention.general_args.contains(&RBP);
        *self = X64Backend {
            features: self.target.features_of(module.cpu_of(id)),
            allows_x87: self.target.allows_x87(module.cpu_of(id)),
            attrs: if has_argument_in_rbp { f.attrs - FnAttrs::FRAME_POINTER } else { f.attrs },
            has_argument_in_rbp,
            x87_results: f.signature.results.iter().filter(|&&ty| ty == Type::F80).count(),
            loc: symbol.loc,
            survey,
            convention,
            callee_saved: convention.preserved(f.signature.results.iter().copied()),
            popped_bytes: if convention.callee_pops {
                convention.popped_bytes(&convention.incoming(&f.signature))
            } else {
                0
            },
            insts,
            frame: FrameLayout::new(
                probe_interval(&self.target.platform, module, id, f.attrs),
                convention,
                &f.signature,
            ),
            ..X64Backend::new(self.target)
        };
    }

    fn registers(&mut self, body: &mut MachineBody) -> Registers {
        let general = GENERAL - self.target.reserved - self.reserve_frame_registers(body);
        let vector = self.vector_registers();
        let extended = self.upper_registers(body);
        let allocatable = [general, vector | extended, RegSet::span(mask(1), mask(7)), RegSet::EMPTY];
        Registers {
            allocatable,
            callee_saved: self.callee_saved & (general | vector),
            half_saved: RegSet::EMPTY,
            extended,
        }
    }

    fn has_reserved_registers(&self) -> bool {
        self.has_argument_in_rbp
    }
}
