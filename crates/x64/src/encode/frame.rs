//! The frame, from the top: return address, `rbp` if it points here, saved general registers, saved vector
//! registers, padding, slots.
//!
//! Slots are reached from `rsp`; from `rbp` if the stack pointer moves; from a base register if it moves and was
//! realigned too.
//!
//! On Windows `rbp` points below all saved registers instead. The unwinder takes it for the frame's identity, and finds
//! the vector registers only at positive offsets from it.
//!
//! With probes, the stack pointer always rests less than one interval below the lowest word that has been touched, so
//! that not even the next push can step over a guard page.

use graver_codegen::{Class, Convention, Emission, MachineBody, Reg, RegSet, UnwindStep, registers_to_zero};
use graver_ir::{Align, Diagnostic, FnAttrs, ParamFlags, Signature};

use super::bytes::{ALWAYS, RegField, ResolvedRm, legacy, with_register};
use crate::Features;
use crate::backend::X64Backend;
use crate::opcodes::{Alu, CondCode, Immediate, LEA, LOAD, TEST};
use crate::registers::{GENERAL, R10, R11, R12, R13, R14, RAX, RBP, RBX, RSP, machine_register, mask, xmm};

const STACK_ALIGN: Align = Align::new(16);
/// A larger frame is made at the entry, and nowhere else.
const MAX_WRAPPED_BYTES: i32 = 4096;
/// A frame that needs more probes than this gets a loop.
const MAX_UNROLLED_PROBES: u64 = 8;

/// Those that calls preserve, but for the frame pointer and the thread register.
const BASE_REGISTERS: RegSet = RegSet::of(&[RBX, R12, R13, R14]);

// Opcodes to which a register's number is added.
const PUSH: u8 = 0x50;
const POP: u8 = 0x58;
/// Debuggers know the prologue by this encoding.
const MOV_RBP_RSP: &[u8] = &[0x48, 0x89, 0xe5];

#[derive(Default)]
pub struct FrameLayout {
    pub has_pointer: bool,
    /// How far below the canonical frame address it points.
    pointer_depth: i32,
    base: Option<Reg>,
    /// Some instruction needs an aligned stack pointer and writes below it, though it isn't marked as a call.
    pub has_hidden_calls: bool,
    /// The upper halves of the vector registers must be cleared before other code runs.
    pub(super) uses_wide_vectors: bool,
    is_dynamic: bool,
    /// But for the frame pointer.
    pub(super) saved: RegSet,
    saved_vectors: RegSet,
    /// How much of each of those is saved.
    vector_bytes: i32,
    /// What a return zeroes, if it holds no result.
    pub(super) zeroed: RegSet,
    /// Known only if registers are zeroed.
    pub(super) uses_x87: bool,
    /// How far the stack pointer moves after the pushes.
    size: i32,
    /// How much of the slots lies below the stack pointer.
    below: i32,
    align: Align,
    probe_interval: Option<i32>,
    /// The prologue probes in a loop, with its limit in `loop_register`.
    has_probe_loop: bool,
    /// One whose value on entry the body has no use for.
    loop_register: Option<Reg>,
    /// What the unwinding table says at this point of the code.
    described_address: Option<(Reg, i32)>,
    has_described_saves: bool,
}

impl FrameLayout {
    pub fn new(probe_interval: Option<i32>, convention: &Convention, signature: &Signature) -> FrameLayout {
        let has_chain = || signature.params.iter().any(|param| param.attrs.flags.contains(ParamFlags::NEST));
        let is_free = |reg: &Reg| {
            let is_argument = convention.general_args.contains(reg) || *reg == convention.static_chain && has_chain();
            !is_argument && !convention.kept_by_copies.contains(*reg)
        };
        let loop_register = if probe_interval.is_some() { [R11, R10, RAX].into_iter().find(is_free) } else { None };
        FrameLayout { probe_interval, loop_register, ..FrameLayout::default() }
    }

    /// The frame pointer and the base pointer, where it has them.
    fn reserved(&self) -> RegSet {
        let mut reserved = RegSet::EMPTY;
        if self.has_pointer {
            reserved |= RBP;
        }
        if let Some(base) = self.base {
            reserved |= base;
        }
        reserved
    }

    /// From the canonical frame address to the last pushed register.
    fn pushed_bytes(&self) -> i32 {
        8 * (1 + self.saved.len() as i32 + i32::from(self.has_pointer))
    }

    /// Without the return address, and with the most that realignment can add.
    pub(super) fn bytes(&self) -> u32 {
        let slack = self.align.bytes().saturating_sub(STACK_ALIGN.bytes());
        (self.pushed_bytes() + self.size - 8) as u32 + slack as u32
    }

    /// Whether the stack pointer neither moves nor is realigned.
    pub(super) fn is_fixed(&self, attrs: FnAttrs) -> bool {
        !self.is_dynamic && self.align <= STACK_ALIGN && !attrs.contains(FnAttrs::REALIGN_STACK)
    }

    /// Each pushed register, with its offset from the canonical frame address.
    pub(super) fn pushes(&self) -> impl Iterator<Item = (Reg, i32)> + use<> {
        self.has_pointer.then_some(RBP).into_iter().chain(self.saved.iter()).zip((2..).map(|index| -8 * index))
    }

    /// Each saved vector register, with its offset from the canonical frame address, which is a multiple of 16.
    fn vector_saves(&self) -> impl Iterator<Item = (Reg, i32)> + use<> {
        let top = -self.pushed_bytes() & -16;
        let bytes = self.vector_bytes;
        self.saved_vectors.iter().zip((1..).map(move |index| top - bytes * index))
    }

    /// The canonical frame address, where the arguments on the stack start.
    fn address(&self, is_framed: bool) -> (Reg, i32) {
        if !is_framed {
            (RSP, 8)
        } else if self.has_pointer {
            (RBP, self.pointer_depth)
        } else {
            (RSP, self.pushed_bytes() + self.size)
        }
    }

    #[inline]
    pub(super) fn slot_address(&self, offset: i32) -> (Reg, i32) {
        if !self.is_dynamic {
            (RSP, offset - self.below)
        } else if let Some(base) = self.base {
            (base, offset)
        } else {
            (RBP, offset + self.pointer_depth - self.pushed_bytes() - self.size)
        }
    }

    #[inline]
    pub fn slot(&self, offset: i32) -> ResolvedRm {
        let (base, offset) = self.slot_address(offset);
        ResolvedRm::at(base, offset)
    }

    pub fn incoming(&self, is_framed: bool, offset: i32) -> ResolvedRm {
        let (base, distance) = self.address(is_framed);
        ResolvedRm::at(base, distance + offset)
    }

    #[inline]
    pub(super) fn describe_address(&mut self, e: &mut Emission, address: (Reg, i32)) {
        if self.described_address.replace(address).unwrap_or((RSP, 8)) != address {
            let (base, offset) = address;
            e.asm.unwind(UnwindStep::FrameAddress { register: machine_register(base), offset });
        }
    }

    /// Brings the unwinding table up to date at the start of a block.
    #[inline]
    pub(super) fn describe(&mut self, e: &mut Emission) {
        self.describe_address(e, self.address(e.is_framed));
        self.describe_saves(e, e.is_framed);
    }

    #[inline]
    pub(super) fn describe_saves(&mut self, e: &mut Emission, are_saved: bool) {
        if std::mem::replace(&mut self.has_described_saves, are_saved) != are_saved {
            for (reg, offset) in self.pushes() {
                let register = machine_register(reg);
                e.asm.unwind(if are_saved {
                    UnwindStep::Saved { register, offset }
                } else {
                    UnwindStep::Restored { register }
                });
            }
        }
    }
}

fn change(e: &mut Emission, alu: Alu, reg: Reg, value: i32) {
    let (opcode, immediate) = alu.with_immediate(64, value);
    legacy(e.asm, opcode, RegField::Digit, ResolvedRm::Reg(reg), immediate);
}

fn lower_stack(e: &mut Emission, bytes: i32) {
    match bytes {
        0 => {}
        8 => e.asm.bytes.push(PUSH),
        _ => change(e, Alu::Sub, RSP, bytes),
    }
}

/// Touches the top of the stack, which holds nothing yet.
fn probe(e: &mut Emission) {
    let (opcode, immediate) = Alu::Or.with_immediate(32, 0);
    legacy(e.asm, opcode, RegField::Digit, ResolvedRm::at(RSP, 0), immediate);
}

impl X64Backend<'_> {
    /// Decides which registers the frame keeps for itself, and returns them.
    pub fn reserve_frame_registers(&mut self, body: &MachineBody) -> RegSet {
        let align = body.slots.values().map(|slot| slot.align).fold(body.outgoing_align, Align::max);
        let is_realigned = align > STACK_ALIGN || self.attrs.contains(FnAttrs::REALIGN_STACK);
        let bytes =
            || body.slots.values().fold(u64::from(body.outgoing_bytes), |sum, slot| sum.saturating_add(slot.size));
        let has_probe_loop =
            self.frame.probe_interval.is_some_and(|interval| bytes() > MAX_UNROLLED_PROBES * interval as u64);
        let is_asked_for = self.attrs.contains(FnAttrs::FRAME_POINTER) || self.survey.reads_frame_address;
        let frame = &mut self.frame;
        frame.is_dynamic = self.survey.has_dynamic_stack;
        frame.has_pointer = is_asked_for || is_realigned || frame.is_dynamic || has_probe_loop;
        frame.has_probe_loop = has_probe_loop;
        if is_realigned && frame.is_dynamic {
            // If all are needed, the first is refused when its use is found.
            frame.base = (BASE_REGISTERS - body.named_registers()).first().or(BASE_REGISTERS.first());
        }
        frame.reserved()
    }

    pub(super) fn finish_frame(&mut self, e: &Emission) -> Result<bool, Diagnostic> {
        self.frame.zeroed = registers_to_zero(e, self.attrs, self.convention, self.existing_registers(), GENERAL);
        self.frame.uses_x87 = self.attrs.contains(FnAttrs::ZERO_REGISTERS)
            && e.body.vregs.values().any(|data| data.class == Class::Memory);
        let is_for_windows = self.has_windows_frame();
        let frame = &mut self.frame;
        let reserved = frame.reserved();
        let has_calls = e.check_frame(reserved, self.loc)? || frame.has_hidden_calls || frame.is_dynamic;
        let is_wide = |data: &graver_codegen::VRegData| data.class == Class::Vector && data.width > 16;
        frame.uses_wide_vectors = self.features.contains(Features::AVX) && e.body.vregs.values().any(is_wide);
        frame.saved = e.allocation.saved & GENERAL | reserved & self.callee_saved;
        frame.saved_vectors = e.allocation.saved - GENERAL;
        frame.vector_bytes = 16;
        if self.convention.saves_whole_vectors && self.features.contains(Features::AVX) {
            frame.vector_bytes = 32;
            // A callee that keeps the low halves, and `vzeroupper`, lose the upper halves of all.
            if has_calls || frame.uses_wide_vectors {
                frame.saved_vectors = self.callee_saved - GENERAL;
            }
        }
        if frame.has_pointer {
            frame.saved = frame.saved - RBP;
        }
        frame.align = e.slots.align;
        let is_realigned = frame.align > STACK_ALIGN || self.attrs.contains(FnAttrs::REALIGN_STACK);
        if is_realigned && let Some(interval) = frame.probe_interval {
            // How far realignment goes is known only at run time. Rounding the size up adds less than 16 bytes.
            let vector_bytes = u64::from(frame.saved_vectors.len()) * (frame.vector_bytes as u64 + 16);
            let deepest = e.slots.size + vector_bytes + 16 + frame.align.max(STACK_ALIGN).bytes();
            frame.has_probe_loop |= deepest >= interval as u64;
        }
        if frame.has_probe_loop {
            let refusal = || Diagnostic::unsupported(self.loc, "probing the stack with an argument in every register");
            frame.saved |= self.callee_saved & frame.loop_register.ok_or_else(refusal)?.into();
        }
        let has_aligned_saves = is_for_windows && (frame.has_pointer || !frame.saved_vectors.is_empty());
        let granule = if has_calls || frame.align >= STACK_ALIGN || has_aligned_saves { 16 } else { 8 };
        let saved_bytes = frame.vector_saves().last().map_or(frame.pushed_bytes(), |(_, offset)| -offset);
        frame.pointer_depth = if is_for_windows { (saved_bytes + 15) & -16 } else { 16 };
        frame.size = (e.slots.size as u32 + saved_bytes as u32).next_multiple_of(granule) as i32 - frame.pushed_bytes();
        let red_zone = self.target.platform.red_zone_bytes as i32;
        let fits_red_zone = frame.size <= red_zone && frame.probe_interval.is_none_or(|interval| frame.size < interval);
        let has_red_zone = self.convention.has_red_zone && !self.attrs.contains(FnAttrs::NO_RED_ZONE);
        if !has_calls && !is_realigned && fits_red_zone && has_red_zone {
            frame.below = std::mem::take(&mut frame.size);
        }
        Ok(frame.size <= MAX_WRAPPED_BYTES
            && !is_for_windows
            && !frame.has_probe_loop
            && self.callee_saved == self.target.conventions.c.callee_saved)
    }

    pub(super) fn enter_frame(&mut self, e: &mut Emission) {
        let has_low_pointer = self.frame.has_pointer && self.has_windows_frame();
        let has_high_pointer = self.frame.has_pointer && !has_low_pointer;
        for (reg, offset) in self.frame.pushes() {
            with_register(e.asm, false, &[PUSH], reg);
            if reg == RBP && has_high_pointer {
                self.frame.describe_address(e, (RSP, 16));
                e.asm.unwind(UnwindStep::Saved { register: machine_register(RBP), offset });
                e.asm.bytes.extend_from_slice(MOV_RBP_RSP);
            }
            self.frame.describe_address(e, if has_high_pointer { (RBP, 16) } else { (RSP, -offset) });
        }
        let mut rest = self.frame.size;
        if has_low_pointer {
            rest -= self.set_low_pointer(e);
        }
        let is_realigned = self.frame.align > STACK_ALIGN || self.attrs.contains(FnAttrs::REALIGN_STACK);
        let alignment_mask = -(self.frame.align.max(STACK_ALIGN).bytes() as i32);
        if self.frame.has_probe_loop
            && let Some(limit) = self.frame.loop_register
            && let Some(interval) = self.frame.probe_interval
        {
            self.frame.describe_saves(e, true);
            self.put(e, LEA.sized(64), limit, ResolvedRm::at(RSP, -rest));
            if is_realigned {
                change(e, Alu::And, limit, alignment_mask);
            }
            self.probe_down_to(e, limit, interval);
        } else {
            self.make_room(e, rest);
            self.frame.describe_saves(e, true);
            if is_realigned {
                change(e, Alu::And, RSP, alignment_mask);
            }
        }
        if let Some(base) = self.frame.base {
            self.put(e, LOAD.sized(64), base, ResolvedRm::Reg(RSP));
        }
        if !has_low_pointer {
            self.save_vectors(e);
        }
    }

    /// Makes room for the vector registers, points `rbp` there and saves them. Returns the size of that room.
    fn set_low_pointer(&mut self, e: &mut Emission) -> i32 {
        let depth = self.frame.pointer_depth;
        let room = depth - self.frame.pushed_bytes();
        lower_stack(e, room);
        self.frame.describe_address(e, (RSP, depth));
        e.asm.bytes.extend_from_slice(MOV_RBP_RSP);
        self.frame.describe_address(e, (RBP, depth));
        self.save_vectors(e);
        room
    }

    fn save_vectors(&self, e: &mut Emission) {
        for (reg, offset) in self.frame.vector_saves() {
            let slot = self.frame.incoming(true, offset);
            self.move_vector(e, Class::Vector, self.frame.vector_bytes as usize, slot, ResolvedRm::Reg(reg));
            e.asm.unwind(UnwindStep::Saved { register: machine_register(reg), offset });
        }
    }

    pub(super) fn restore_vectors(&self, e: &mut Emission) {
        for (reg, offset) in self.frame.vector_saves() {
            let slot = self.frame.incoming(true, offset);
            self.move_vector(e, Class::Vector, self.frame.vector_bytes as usize, ResolvedRm::Reg(reg), slot);
        }
    }

    /// All that the function's processor has, and that the platform leaves to it.
    fn existing_registers(&self) -> RegSet {
        let mut all = (GENERAL - self.target.reserved) | self.vector_registers();
        if self.features.contains(Features::AVX512F) {
            all |= RegSet::span(xmm(16), mask(7));
        }
        all
    }

    /// Lowers the stack pointer by the rest of the frame, without a loop.
    fn make_room(&mut self, e: &mut Emission, mut rest: i32) {
        while let Some(interval) = self.frame.probe_interval.filter(|&interval| rest >= interval) {
            rest -= interval;
            change(e, Alu::Sub, RSP, interval);
            let (base, offset) = self.frame.address(true);
            self.frame.describe_address(e, (base, if base == RSP { offset - rest } else { offset }));
            probe(e);
        }
        lower_stack(e, rest);
        self.frame.describe_address(e, self.frame.address(true));
    }

    /// Lowers the stack pointer, whose word has been touched, to `limit`, and touches the stack on the way.
    fn probe_down_to(&self, e: &mut Emission, limit: Reg, interval: i32) {
        let again = e.asm.new_label();
        let done = e.asm.new_label();
        e.asm.bind(again);
        change(e, Alu::Sub, RSP, interval);
        self.put(e, Alu::Cmp.to_reg().sized(64), limit, ResolvedRm::Reg(RSP));
        e.asm.branch(CondCode::ABOVE.0.into(), done);
        probe(e);
        e.asm.branch(ALWAYS, again);
        e.asm.bind(done);
        self.put(e, LOAD.sized(64), RSP, ResolvedRm::Reg(limit));
    }

    pub(super) fn leave_frame(&mut self, e: &mut Emission) {
        if !e.is_framed {
            return;
        }
        self.restore_vectors(e);
        let frame = &self.frame;
        let has_moved = frame.is_dynamic || frame.align > STACK_ALIGN || self.attrs.contains(FnAttrs::REALIGN_STACK);
        if has_moved {
            self.put(e, LEA.sized(64), RSP, ResolvedRm::at(RBP, frame.pointer_depth - frame.pushed_bytes()));
        } else if frame.size > 0 {
            change(e, Alu::Add, RSP, frame.size);
        }
        let pushes: smallvec::SmallVec<[_; 16]> = frame.pushes().collect();
        for (reg, offset) in pushes.into_iter().rev() {
            if !self.frame.has_pointer {
                self.frame.describe_address(e, (RSP, -offset));
            }
            with_register(e.asm, false, &[POP], reg);
        }
        self.frame.describe_address(e, (RSP, 8));
    }

    /// The room for outgoing arguments stays at the bottom.
    pub(super) fn grow_stack(&self, e: &mut Emission, align: Align, dst: Reg, bytes: Reg) {
        let outgoing_align = e.body.outgoing_align.max(STACK_ALIGN);
        let outgoing = e.body.outgoing_bytes.next_multiple_of(outgoing_align.bytes() as u32) as i32;
        self.put(e, LEA.sized(64), dst, ResolvedRm::at(RSP, e.body.outgoing_bytes as i32));
        self.put(e, Alu::Sub.to_reg().sized(64), dst, ResolvedRm::Reg(bytes));
        change(e, Alu::And, dst, -(align.max(outgoing_align).bytes() as i32));
        if let Some(interval) = self.frame.probe_interval {
            // This word may be a variable that another thread writes to, so it is only read.
            self.put(e, TEST, dst, ResolvedRm::at(RSP, 0));
            self.put(e, LEA.sized(64), dst, ResolvedRm::at(dst, -outgoing));
            self.probe_down_to(e, dst, interval);
            self.put(e, LEA.sized(64), dst, ResolvedRm::at(dst, outgoing));
        } else {
            legacy(e.asm, LEA.sized(64), RegField::Reg(RSP), ResolvedRm::at(dst, -outgoing), Immediate::None);
        }
    }
}
