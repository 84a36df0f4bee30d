//! What emission asks of a target, and what it lets the target see.

use crate::managed::NullCheckProbe;
use crate::{
    Allocation, Assembler, BranchFormat, FrameAddress, InstTraits, Label, MAX_FRAME_BYTES, MachineBody, MachineInst,
    Move, Reg, RegSet, RelocTarget, SlotLayout, ValueLocation,
};
use graver_ir::{Align, Diagnostic, FnAttrs, Loc, Module};

pub trait Encoder: BranchFormat {
    /// The kind of an unconditional branch.
    const JUMP: u32;
    const FUNCTION_ALIGN: Align;
    /// All that a function has if it should be small.
    const INSTRUCTION_ALIGN: Align;
    /// Whether the jump through a jump table needs its targets marked, where others are.
    const TRACKS_JUMP_TABLES: bool;
    /// How far the longest branch reaches.
    const MAX_CODE_BYTES: usize = 1 << 31;

    /// Plans the frame. Returns whether its prologue can run anywhere but at the entry.
    fn plan_frame(&mut self, e: &mut Emission) -> Result<bool, Diagnostic>;

    /// Where this offset among the slots is, once the prologue has run.
    fn slot_address(&self, offset: u32) -> FrameAddress;

    /// The first instructions of the function, which run even on the paths that need no frame.
    fn start(&mut self, e: &mut Emission);

    /// Whether the processor is to check that indirect branches land on marked instructions.
    fn marks_branch_targets(&self) -> bool;

    /// Lets an indirect jump land here.
    fn mark_branch_target(&mut self, e: &mut Emission);

    /// It must keep every register that isn't callee-saved.
    fn prologue(&mut self, e: &mut Emission);

    /// Starts a piece of code, which need not have the frame that the one before it left.
    fn enter(&mut self, e: &mut Emission, is_hot_loop: bool);

    fn copy(&mut self, e: &mut Emission, copy: Move, keeps_flags: bool);

    /// `at` holds the location of each operand.
    fn inst(&mut self, e: &mut Emission, inst: &MachineInst, at: &[ValueLocation]);

    /// Follows a call that has a landing pad.
    fn end_invoke(&mut self, _e: &mut Emission) {}

    /// Fills a block that would be empty, but whose address must be its own.
    fn nop(&mut self, e: &mut Emission);

    fn dwarf_register(&self, reg: Reg) -> u16;

    /// A slot, or an argument on the stack, as a register plus an offset. The register is one that calls preserve.
    fn frame_address(&self, e: &Emission, location: ValueLocation) -> (Reg, i32);

    /// How far the prologue moves the stack pointer, at most.
    fn frame_bytes(&self) -> u32;

    /// Whether the stack pointer is exactly that far down at every call.
    fn has_fixed_frame(&self) -> bool;

    fn probe(&self, inst: &MachineInst, at: &[ValueLocation]) -> NullCheckProbe;
}

/// The state of emission, as an encoder sees it.
pub struct Emission<'a> {
    pub module: &'a Module,
    pub body: &'a MachineBody,
    pub allocation: &'a Allocation,
    pub slots: &'a SlotLayout,
    pub asm: &'a mut Assembler,
    /// Whether the prologue has run.
    pub is_framed: bool,
    /// Whether some paths run without the prologue.
    pub is_shrink_wrapped: bool,
    /// The edges of the block in hand lead here.
    pub(crate) successors: [Label; 2],
    pub(crate) is_second_likelier: bool,
    pub(crate) next: Option<Label>,
    pub(crate) goes_on_to: Option<Label>,
    /// Where the labels of the `asm goto` in hand lead.
    pub(crate) asm_exits: Vec<Label>,
}

impl Emission<'_> {
    /// Refuses a frame that is too large, or whose `reserved` registers are overwritten. Returns whether there are
    /// calls.
    pub fn check_frame(&self, reserved: RegSet, loc: Loc) -> Result<bool, Diagnostic> {
        if self.slots.size >= MAX_FRAME_BYTES || self.slots.align.bytes() >= MAX_FRAME_BYTES {
            return Err(Diagnostic::unsupported(loc, "a stack frame of 1 GiB or more"));
        }
        let mut has_calls = false;
        for inst in &self.body.insts {
            if !(inst.clobbers & reserved).is_empty() {
                return Err(Diagnostic::unsupported(
                    inst.loc,
                    "overwriting a register that this function's frame needs",
                ));
            }
            has_calls |= inst.traits.contains(InstTraits::CALL);
        }
        Ok(has_calls)
    }

    /// Whether a call loads its target from the global offset table, and so avoids the procedure linkage table.
    #[inline]
    pub fn calls_through_got(&self, target: RelocTarget) -> bool {
        let RelocTarget::Symbol(id) = target else { return self.module.options.runtime_uses_got };
        let symbol = &self.module.symbols[id];
        let is_eager = match symbol.as_function() {
            Some(function) => function.attrs.contains(FnAttrs::NON_LAZY_BIND),
            None => self.module.options.runtime_uses_got,
        };
        is_eager && !symbol.binds_locally()
    }

    /// Adds a statement of inline assembly, whose comments start with `comment`.
    pub fn statement(&mut self, text: Vec<u8>, comment: &str, loc: Loc) {
        self.asm.text(text, comment, loc, std::mem::take(&mut self.asm_exits));
    }

    /// For a terminator with two successors.
    #[inline]
    pub fn successors(&self) -> [Label; 2] {
        self.successors
    }

    /// Whether a conditional branch should go to the second successor, and so leave the first to [`Self::go_on_to`].
    #[inline]
    pub fn branches_to_second(&self) -> bool {
        self.is_next(self.successors[0]) || self.is_second_likelier && !self.is_next(self.successors[1])
    }

    #[inline]
    pub fn is_next(&self, label: Label) -> bool {
        self.next == Some(label)
    }

    /// Ends a terminator by falling through or by a jump.
    #[inline]
    pub fn go_on_to(&mut self, label: Label) {
        self.goes_on_to = Some(label);
    }
}
