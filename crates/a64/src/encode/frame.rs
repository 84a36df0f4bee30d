//! The frame. One store moves the stack pointer and saves the first registers; `x29` and `x30` lie lowest among them.
//!
//! The slots of a small frame lie above the saved registers, so that this store makes room for them too. Otherwise
//! they lie below, and are reached from `sp`; from `x29` if the stack pointer moves; from a base register if it was
//! realigned too.
//!
//! On macOS the frame record lies highest instead, with whole pairs of registers in a fixed order below it, and the slots
//! below those. Compact unwind describes no other frame.
//!
//! Vector registers that are saved whole lie just below the other saved ones. A variadic `win64cc` function has its
//! argument registers at the very top.
//!
//! A return address is signed against the stack pointer of the entry: it is signed before that moves, and authenticated
//! once it is back.

use graver_codegen::{Assembler, Class, Convention, Emission, MachineBody, Reg, RegSet, UnwindStep};
use graver_ir::{Align, Diagnostic, FnAttrs};
use smallvec::SmallVec;

use super::words::WordWriter;
use crate::backend::Current;
use crate::immediates;
use crate::opcodes::*;
use crate::registers::{
    BASE_REGISTERS, FP, HALF_SAVED, LR, SCRATCH, SP, SPARE, VECTOR, ZR, machine_register, number, x,
};

const STACK_ALIGN: Align = Align::new(16);
const PAGE: i32 = 4096;
/// A callee may assume that the stack was touched this close to the stack pointer.
const MAX_UNPROBED: i32 = 1024;

#[derive(Default)]
pub struct FrameLayout {
    /// Some instruction overwrites the link register, though it isn't marked as a call.
    pub has_hidden_calls: bool,
    /// The room at the top for the argument registers.
    pub home_bytes: i32,
    /// What a return zeroes, if it holds no result.
    pub(super) zeroed: RegSet,
    reserved: RegSet,
    has_pointer: bool,
    has_record_on_top: bool,
    /// From the lowest saved register to the frame record.
    record_offset: i32,
    base: Option<Reg>,
    is_dynamic: bool,
    saves: SmallVec<[Save; 10]>,
    whole_vectors: RegSet,
    /// How far the first save moves the stack pointer.
    upper: i32,
    /// How far it moves after that.
    lower: i32,
    /// From the stack pointer to the slots.
    slots_start: i32,
    align: Align,
    probe_interval: Option<i32>,
    signing: Signing,
    /// Zero or [`KEY_B`].
    key: u32,
    /// What the unwinding table says at this point of the code.
    described_address: Option<(Reg, i32)>,
    has_described_saves: bool,
    has_described_signing: bool,
}

/// Where the return address is signed.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Signing {
    #[default]
    Nowhere,
    WhileFramed,
    Throughout,
}

/// One or two registers of a class, at an offset from the lowest saved one.
#[derive(Clone, Copy)]
struct Save {
    regs: RegSet,
    offset: i32,
    /// The register with the higher number lies lower.
    is_reversed: bool,
}

impl Save {
    /// Each register, with its place in memory: zero or one.
    fn members(self) -> impl Iterator<Item = (Reg, i32)> {
        self.regs.iter().zip(if self.is_reversed && self.regs.len() == 2 { [1, 0] } else { [0, 1] })
    }

    /// With a `step`, the stack pointer moves before a store or after a load.
    fn transfer(self, asm: &mut Assembler, is_load: bool, step: Option<i32>) {
        let class = if (self.regs & VECTOR).is_empty() { Class::General } else { Class::Vector };
        let access = LoadStore::new(class, 8, is_load);
        let word = match (self.regs.len(), step) {
            (1, None) => access.at(self.offset),
            (1, Some(step)) => access.stepping(step, !is_load),
            (_, None) => access.pair_at(self.offset),
            (_, Some(step)) => access.pair_stepping(step, !is_load),
        };
        let values: u32 = self.members().map(|(reg, place)| number(reg) << (10 * place)).sum();
        asm.word(word.expect("saved registers are within reach") | values | number(SP) << 5);
    }
}

impl FrameLayout {
    pub fn new(probe_interval: Option<i32>, has_record_on_top: bool) -> FrameLayout {
        FrameLayout { probe_interval, has_record_on_top, ..FrameLayout::default() }
    }

    /// Whether the stack pointer can move down so far only with probes.
    fn needs_probes(&self, bytes: i32) -> bool {
        self.probe_interval.is_some_and(|interval| bytes > interval.min(MAX_UNPROBED))
    }

    /// The bit for the key, if the return address is signed while there is a frame.
    pub(super) fn signing_key(&self) -> Option<u32> {
        self.is_signed(true).then_some(self.key)
    }

    #[inline]
    fn is_signed(&self, is_framed: bool) -> bool {
        self.signing == Signing::Throughout || self.signing == Signing::WhileFramed && is_framed
    }

    /// Signs the return address, if that is done first of all. Returns whether it is.
    pub(super) fn sign_at_entry(&mut self, e: &mut Emission) -> bool {
        if self.signing == Signing::WhileFramed && !e.is_shrink_wrapped {
            self.signing = Signing::Throughout;
        }
        if self.signing == Signing::Throughout {
            self.sign(e.asm);
        }
        self.signing == Signing::Throughout
    }

    fn sign(&mut self, asm: &mut Assembler) {
        asm.word(PACIASP | self.key);
        self.describe_signing(asm, true);
    }

    #[inline]
    pub(super) fn describe_signing(&mut self, asm: &mut Assembler, is_signed: bool) {
        if std::mem::replace(&mut self.has_described_signing, is_signed) != is_signed {
            asm.unwind(UnwindStep::ToggleSignedReturn);
        }
    }

    /// The canonical frame address, where the arguments on the stack start.
    pub(super) fn address(&self, is_framed: bool) -> (Reg, i32) {
        if !is_framed {
            (SP, 0)
        } else if self.has_pointer {
            (FP, self.upper - self.record_offset)
        } else {
            (SP, self.upper + self.lower)
        }
    }

    /// With the most that realignment can add.
    pub(super) fn bytes(&self) -> u32 {
        let slack = self.align.bytes().saturating_sub(STACK_ALIGN.bytes());
        (self.upper + self.lower) as u32 + slack as u32
    }

    /// Whether the stack pointer neither moves nor is realigned.
    pub(super) fn is_fixed(&self) -> bool {
        !self.is_dynamic && self.align <= STACK_ALIGN
    }

    #[inline]
    pub(super) fn slots(&self) -> (Reg, i32) {
        if !self.is_dynamic {
            (SP, self.slots_start)
        } else if let Some(base) = self.base {
            (base, 0)
        } else {
            (FP, -self.lower - self.record_offset)
        }
    }

    #[inline]
    pub(super) fn describe_address(&mut self, asm: &mut Assembler, address: (Reg, i32)) {
        if self.described_address.replace(address).unwrap_or((SP, 0)) != address {
            let (base, offset) = address;
            asm.unwind(UnwindStep::FrameAddress { register: machine_register(base), offset });
        }
    }

    /// Brings the unwinding table up to date with a whole frame, or with none.
    #[inline]
    pub(super) fn describe(&mut self, asm: &mut Assembler, is_framed: bool) {
        self.describe_address(asm, self.address(is_framed));
        self.describe_saves(asm, is_framed);
        self.describe_signing(asm, self.is_signed(is_framed));
    }

    #[inline]
    pub(super) fn describe_saves(&mut self, asm: &mut Assembler, are_saved: bool) {
        if std::mem::replace(&mut self.has_described_saves, are_saved) != are_saved {
            for (reg, offset) in self.saved() {
                let register = machine_register(reg);
                asm.unwind(if are_saved {
                    UnwindStep::Saved { register, offset }
                } else {
                    UnwindStep::Restored { register }
                });
            }
        }
    }

    /// Each saved register, with its offset from the canonical frame address.
    pub(super) fn saved(&self) -> impl Iterator<Item = (Reg, i32)> {
        let places = |save: &Save| {
            let start = save.offset - self.upper;
            save.members().map(move |(reg, place)| (reg, start + 8 * place))
        };
        self.saves.iter().flat_map(places)
    }

    /// Each vector register that is saved whole, with its offset from the canonical frame address.
    fn whole_saves(&self) -> impl Iterator<Item = (Reg, i32)> + use<> {
        let top = -self.upper;
        self.whole_vectors.iter().zip((1..).map(move |index| top - 16 * index))
    }

    fn transfer_whole_vectors(&self, asm: &mut Assembler, is_load: bool) {
        let (base, distance) = self.address(true);
        for (reg, offset) in self.whole_saves() {
            asm.access(LoadStore::new(Class::Vector, 16, is_load), number(reg), base, distance + offset);
            let register = machine_register(reg);
            // The unwinder knows only of those that C saves, and takes their low halves.
            if !is_load && HALF_SAVED.contains(reg) {
                asm.unwind(UnwindStep::Saved { register, offset });
            }
        }
    }

    /// Returns their size.
    fn arrange_saves(&mut self, saved: RegSet) -> i32 {
        let frame_record = RegSet::of(&[FP, LR]);
        let record = if saved & frame_record == frame_record { frame_record } else { RegSet::EMPTY };
        let mut offset = 0;
        for mut group in [record, saved - record - VECTOR, saved & VECTOR] {
            while !group.is_empty() {
                let regs = group.iter().take(2).collect::<RegSet>();
                self.saves.push(Save { regs, offset, is_reversed: false });
                group = group - regs;
                offset += 8 * regs.len() as i32;
            }
        }
        (offset + 15) & !15
    }

    /// The same for macOS. A register whose partner is in `spare` is saved with it.
    fn arrange_saves_below_record(&mut self, saved: RegSet, spare: RegSet) -> i32 {
        let record = RegSet::of(&[FP, LR]);
        let mut padded = saved - record;
        for reg in (saved & (RegSet::span(x(19), x(28)) | HALF_SAVED)).iter() {
            // The pairs start at `x19` and at `d8`.
            let partner = if VECTOR.contains(reg) { Reg(reg.0 ^ 1) } else { Reg(((reg.0 + 1) ^ 1) - 1) };
            padded |= spare & partner.into();
        }
        let mut pairs = SmallVec::<[RegSet; 10]>::new();
        for mut group in [padded - VECTOR, padded & VECTOR] {
            while !group.is_empty() {
                let regs = group.iter().take(2).collect::<RegSet>();
                pairs.push(regs);
                group = group - regs;
            }
        }
        for (&regs, offset) in pairs.iter().rev().zip((0..).step_by(16)) {
            self.saves.push(Save { regs, offset, is_reversed: true });
        }
        self.record_offset = 16 * pairs.len() as i32;
        self.saves.push(Save { regs: record, offset: self.record_offset, is_reversed: false });
        self.record_offset + 16
    }

    /// Moves the stack pointer between two depths below the canonical frame address.
    fn move_stack(&mut self, asm: &mut Assembler, mut depth: i32, goal: i32) {
        while depth != goal {
            let distance = (goal - depth).abs();
            let step = if distance >> 24 == 0 && distance >= PAGE { distance & -PAGE } else { distance };
            let step = step * (goal - depth).signum();
            asm.add(SP, SP, -step);
            depth += step;
            if !self.has_pointer {
                self.describe_address(asm, (SP, depth));
            }
        }
    }

    /// Puts the stack pointer, the saved registers and the return address back as they were on entry.
    pub(super) fn leave(&mut self, e: &mut Emission) {
        if e.is_framed {
            self.restore(e.asm);
        }
        if self.is_signed(e.is_framed) {
            e.asm.word(AUTIASP | self.key);
            self.describe_signing(e.asm, false);
        }
    }

    fn restore(&mut self, asm: &mut Assembler) {
        self.transfer_whole_vectors(asm, true);
        if self.is_dynamic || self.align > STACK_ALIGN {
            asm.add(SP, FP, -self.record_offset)
        } else {
            self.move_stack(asm, self.upper + self.lower, self.upper)
        }
        for (index, save) in self.saves.iter().enumerate().rev() {
            save.transfer(asm, true, (index == 0).then_some(self.upper));
        }
        self.describe_address(asm, (SP, 0));
        self.describe_saves(asm, false);
    }
}

fn probe(asm: &mut Assembler) {
    asm.access(LoadStore::new(Class::General, 8, true), number(ZR), SP, 0);
}

/// Lowers the stack pointer, whose word has been touched, to `limit`, and touches the stack on the way and there.
fn probe_down_to(asm: &mut Assembler, limit: Reg, interval: i32) {
    let again = asm.new_label();
    let done = asm.new_label();
    asm.bind(again);
    asm.add(SP, SP, -interval);
    asm.put(ADD_EXTENDED | WIDE | SUBTRACTS | SETS_FLAGS | extend(64, false), [ZR, SP, limit]);
    asm.branch_if(Cond::LS, done);
    probe(asm);
    asm.branch(B, again);
    asm.bind(done);
    asm.add(SP, limit, 0);
    probe(asm);
}

fn align_down(asm: &mut Assembler, dst: Reg, source: Reg, align: Align) {
    let mask = immediates::logical(align.bytes().wrapping_neg(), 64).expect("a run of ones");
    asm.put(with_pattern(AND) | WIDE | mask, [dst, source]);
}

impl Current {
    /// Decides which registers the frame keeps for itself, and returns them.
    pub fn reserve_frame_registers(&mut self, body: &MachineBody) -> RegSet {
        let is_realigned =
            body.slots.values().map(|slot| slot.align).fold(body.outgoing_align, Align::max) > STACK_ALIGN;
        let frame = &mut self.frame;
        frame.is_dynamic = self.survey.has_dynamic_stack;
        frame.has_pointer = self.survey.reads_frame_address || is_realigned || frame.is_dynamic || frame.home_bytes > 0;
        if frame.has_pointer || self.attrs.intersects(FnAttrs::FRAME_POINTER | FnAttrs::PROBE_STACK) {
            frame.reserved |= FP;
        }
        if is_realigned && frame.is_dynamic {
            // If all are needed, the first is refused when its use is found.
            let free = BASE_REGISTERS - body.named_registers() - self.features.reserved;
            frame.base = free.first().or(BASE_REGISTERS.first());
            frame.reserved |= frame.base.into_iter().collect::<RegSet>();
        }
        frame.reserved
    }

    pub(super) fn finish_frame(&mut self, e: &Emission, convention: &Convention) -> Result<bool, Diagnostic> {
        let vectors = self.vector_registers();
        let frame = &mut self.frame;
        let has_calls = e.check_frame(frame.reserved, self.loc)? || frame.has_hidden_calls;
        if convention.saves_whole_vectors {
            // A callee keeps at most the low halves.
            frame.whole_vectors = vectors & if has_calls { self.callee_saved } else { e.allocation.saved };
        }
        let size = e.slots.size.next_multiple_of(16) as i32 + 16 * frame.whole_vectors.len() as i32;
        frame.align = e.slots.align;
        frame.has_pointer |= frame.needs_probes(size)
            || self.attrs.contains(FnAttrs::FRAME_POINTER)
                && (has_calls || !self.attrs.contains(FnAttrs::FRAMELESS_LEAF));
        let mut saved = (e.allocation.saved - frame.whole_vectors) | (frame.reserved - FP) & self.callee_saved;
        if frame.has_pointer {
            saved |= RegSet::of(&[FP, LR]);
        } else if has_calls {
            saved |= LR;
        }
        if self.attrs.contains(FnAttrs::SIGN_RETURN) {
            if self.attrs.contains(FnAttrs::GC) {
                // The runtime finds a frame's stack map by its return address.
                return Err(Diagnostic::unsupported(self.loc, "signing the return address in managed code"));
            }
            frame.key = if self.attrs.contains(FnAttrs::SIGN_WITH_KEY_B) { KEY_B } else { 0 };
            if self.attrs.contains(FnAttrs::SIGN_LEAF_RETURN) {
                frame.signing = Signing::Throughout;
            } else if saved.contains(LR) {
                frame.signing = Signing::WhileFramed;
            }
        }
        let has_high_record = frame.has_record_on_top && frame.has_pointer;
        let saved_bytes = if has_high_record {
            let spare = self.callee_saved - self.features.reserved - frame.whole_vectors - (VECTOR - vectors);
            frame.arrange_saves_below_record(saved, spare)
        } else {
            frame.arrange_saves(saved)
        };
        frame.upper = saved_bytes + frame.home_bytes;
        let reach = frame.saves.first().map_or(0, |save| if save.regs.len() == 2 { 496 } else { 240 });
        let needs_bottom = e.body.outgoing_bytes > 0
            || has_high_record
            || !frame.whole_vectors.is_empty()
            || frame.is_dynamic
            || frame.align > STACK_ALIGN
            || frame.needs_probes(frame.upper + size);
        // The canary guards the return address only from below.
        if frame.upper + size <= reach && !needs_bottom && e.body.canary.is_none() {
            frame.slots_start = saved_bytes;
            frame.upper += size;
        } else {
            frame.lower = size;
        }
        Ok(size <= MAX_UNPROBED && self.saves_like_c)
    }

    pub(super) fn enter_frame(&mut self, asm: &mut Assembler) {
        let frame = &mut self.frame;
        if frame.signing == Signing::WhileFramed {
            frame.sign(asm);
        }
        for index in 0..frame.saves.len() {
            frame.saves[index].transfer(asm, false, (index == 0).then_some(-frame.upper));
            frame.describe_address(asm, (SP, frame.upper));
        }
        frame.describe_saves(asm, true);
        if frame.has_pointer {
            asm.add(FP, SP, frame.record_offset);
            frame.describe_address(asm, frame.address(true));
        }
        let slack = frame.align.bytes() as i32 - 16;
        let is_probed = frame.needs_probes(frame.lower + slack.max(0));
        if is_probed || slack > 0 {
            asm.add(SPARE, SP, -frame.lower);
            if slack > 0 {
                align_down(asm, if is_probed { SPARE } else { SP }, SPARE, frame.align);
            }
            if is_probed && let Some(interval) = frame.probe_interval {
                probe_down_to(asm, SPARE, interval);
            }
        } else {
            frame.move_stack(asm, frame.upper, frame.upper + frame.lower);
        }
        if let Some(base) = frame.base {
            asm.add(base, SP, 0);
        }
        frame.transfer_whole_vectors(asm, false);
    }

    /// The room for outgoing arguments stays at the bottom.
    pub(super) fn grow_stack(&self, e: &mut Emission, align: Align, dst: Reg, bytes: Reg) {
        let outgoing_align = e.body.outgoing_align.max(STACK_ALIGN);
        let outgoing = e.body.outgoing_bytes.next_multiple_of(outgoing_align.bytes() as u32) as i32;
        e.asm.add(SCRATCH, SP, e.body.outgoing_bytes as i32);
        e.asm.put(SUB | WIDE, [dst, SCRATCH, bytes]);
        align_down(e.asm, dst, dst, align.max(outgoing_align));
        if let Some(interval) = self.frame.probe_interval {
            // The prologue may have left the last of the frame untouched.
            probe(e.asm);
            e.asm.add(SPARE, dst, -outgoing);
            probe_down_to(e.asm, SPARE, interval);
        } else {
            e.asm.add(SP, dst, -outgoing);
        }
    }
}
