//! Tail merging, or cross-jumping: of two pieces of code that go on to one place and end in the same instructions, one
//! jumps into the other where they start to agree. That takes no new jump, so it never makes the code larger.
//!
//! It works on bytes, so it needs nothing of a target. A tail holds no branch, no label and no unwinding step.

use std::ops::Range;

use super::{Assembler, FragmentKind, Label, LabelPosition};

/// How many tails with the same destination one is compared with.
const MAX_RIVALS: usize = 64;

struct Tail {
    /// Where it goes on to, and whether the prologue has run.
    destination: (u32, bool),
    /// The raw offsets of the instructions that may be shared.
    code: Range<u32>,
    /// The number of the fragment after them, which is the jump unless the tail falls through.
    fragment: usize,
    falls_through: bool,
}

/// The ends of a function's pieces, as they are written.
#[derive(Default)]
pub(crate) struct Tails {
    tails: Vec<Tail>,
    /// The raw offsets at which instructions start, in order.
    boundaries: Vec<u32>,
    /// Nothing before this raw offset may be shared.
    barrier: u32,
}

impl Tails {
    pub fn start_instruction(&mut self, asm: &Assembler) {
        self.boundaries.push(asm.here());
    }

    /// Keeps what has been written so far out of any tail, since a table or an indirect branch relies on it.
    pub fn pin(&mut self, asm: &Assembler) {
        self.barrier = asm.here();
    }

    /// Call this where a piece ends: in front of its jump, if it has one.
    pub fn end_piece(&mut self, asm: &Assembler, target: Label, is_framed: bool, falls_through: bool) {
        let after_fragment = asm.fragments.last().map_or(0, |fragment| fragment.raw + 1);
        let last_step = asm.unwind.last().map_or(0, |&(offset, _)| offset);
        let start = self.barrier.max(asm.last_bound).max(after_fragment).max(last_step);
        if start < asm.here() {
            let destination = (target.0, is_framed);
            self.tails.push(Tail {
                destination,
                code: start..asm.here(),
                fragment: asm.fragments.len(),
                falls_through,
            });
        }
    }

    /// Gives the raw offsets of the code that is gone, in order, each range with its jump. Tells `share` where the
    /// code starts that stands for each.
    pub fn merge(mut self, asm: &mut Assembler, mut share: impl FnMut(u32)) -> Vec<Range<u32>> {
        let mut tails = std::mem::take(&mut self.tails);
        tails.sort_by_key(|tail| (tail.destination, !tail.falls_through));
        let mut removed = Vec::new();
        for group in tails.chunk_by(|first, second| first.destination == second.destination) {
            // For each tail so far, how many of its last bytes are gone.
            let mut cuts: Vec<u32> = Vec::new();
            for (index, tail) in group.iter().enumerate() {
                let rivals = (0..index).rev().take(MAX_RIVALS).chain((index > MAX_RIVALS).then_some(0));
                let matches = rivals.map(|rival| (self.common_length(asm, tail, &group[rival]), rival));
                let best = matches.filter(|&(length, rival)| length > cuts[rival]).max();
                let Some((length, rival)) = best.filter(|_| !tail.falls_through) else {
                    cuts.push(0);
                    continue;
                };
                asm.jump_early(tail, &group[rival], length);
                removed.push(tail.code.end - length..tail.code.end + 1);
                share(group[rival].code.end - length);
                cuts.push(length);
            }
        }
        removed.sort_by_key(|range| range.start);
        asm.relocs.retain(|reloc| !is_removed(&removed, reloc.offset));
        removed
    }

    /// The bytes of the whole instructions that two tails end in alike.
    fn common_length(&self, asm: &Assembler, first: &Tail, second: &Tail) -> u32 {
        let bytes = |tail: &Tail| asm.bytes[tail.code.start as usize..tail.code.end as usize].iter().rev();
        let mut limit = bytes(first).zip(bytes(second)).take_while(|(left, right)| left == right).count() as u32;

        // Each relocation, last first, with its distance from the end.
        let relocs = |tail: &Tail| {
            let end = tail.code.end;
            let before = &asm.relocs[..asm.relocs.partition_point(|reloc| reloc.offset < end)];
            before.iter().rev().map(move |reloc| (end - reloc.offset, reloc.kind, reloc.target, reloc.addend))
        };
        let mut others = relocs(second);
        let mut own = relocs(first);
        loop {
            let pair = [own.next(), others.next()];
            let Some(nearest) = pair.iter().flatten().map(|reloc| reloc.0).min().filter(|&it| it <= limit) else {
                break;
            };
            if pair[0] != pair[1] {
                limit = nearest - 1;
                break;
            }
        }
        let starts_instruction = |tail: &Tail, length| self.boundaries.binary_search(&(tail.code.end - length)).is_ok();
        (1..=limit)
            .rfind(|&length| starts_instruction(first, length) && starts_instruction(second, length))
            .unwrap_or(0)
    }
}

/// `removed` is what [`Tails::merge`] gave.
pub(crate) fn is_removed(removed: &[Range<u32>], offset: u32) -> bool {
    removed.get(removed.partition_point(|range| range.end <= offset)).is_some_and(|range| range.contains(&offset))
}

impl Assembler {
    /// Lets the jump of `tail` take the place of its last `length` bytes, and lead to those of `other`.
    fn jump_early(&mut self, tail: &Tail, other: &Tail, length: u32) {
        let label = self.new_label();
        self.labels[label.0 as usize] =
            LabelPosition { raw: other.code.end - length, fragments_before: other.fragment as u32 };
        let jump = &mut self.fragments[tail.fragment];
        let FragmentKind::Branch { target, .. } = &mut jump.content else { unreachable!("a tail ends in a jump") };
        *target = label;
        jump.raw -= length;
        jump.raw_size += length;
    }
}
