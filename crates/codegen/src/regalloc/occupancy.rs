//! The live register matrix: which registers are taken at each position. One query answers for all registers at once.

use graver_ir::analysis::refill;

use crate::{Reg, RegSet, Span};

const CHUNK: usize = 32;

#[derive(Default)]
pub(super) struct Occupancy {
    positions: Vec<u64>,
    /// The union over each `CHUNK` positions.
    chunks: Vec<u64>,
}

#[inline]
fn union(sets: &[u64]) -> u64 {
    sets.iter().fold(0, |all, set| all | set)
}

impl Occupancy {
    pub fn reset(&mut self, positions: usize) {
        refill(&mut self.positions, positions.next_multiple_of(CHUNK), 0);
        refill(&mut self.chunks, positions.div_ceil(CHUNK), 0);
    }

    pub fn copy_from(&mut self, other: &Occupancy) {
        self.positions.clone_from(&other.positions);
        self.chunks.clone_from(&other.chunks);
    }

    #[inline]
    pub fn at(&self, position: u32) -> RegSet {
        RegSet(self.positions[position as usize])
    }

    /// The registers that are taken anywhere in `span`.
    #[inline]
    pub fn over(&self, span: Span) -> RegSet {
        let start = span.start as usize;
        let end = span.end as usize;
        let first_chunk = start.div_ceil(CHUNK);
        let end_chunk = end / CHUNK;
        if first_chunk >= end_chunk {
            return RegSet(union(&self.positions[start..end]));
        }
        let edges = union(&self.positions[start..first_chunk * CHUNK]) | union(&self.positions[end_chunk * CHUNK..end]);
        RegSet(edges | union(&self.chunks[first_chunk..end_chunk]))
    }

    /// The first position in `span` at which `reg` is taken.
    #[inline]
    pub fn find(&self, reg: Reg, span: Span) -> Option<u32> {
        let mut position = span.start as usize;
        let bit = 1 << reg.0;
        while position < span.end as usize {
            if self.chunks[position / CHUNK] & bit == 0 {
                position = (position + 1).next_multiple_of(CHUNK);
            } else if self.positions[position] & bit == 0 {
                position += 1;
            } else {
                return Some(position as u32);
            }
        }
        None
    }

    #[inline]
    pub fn take(&mut self, regs: RegSet, span: Span) {
        for set in &mut self.positions[span.range()] {
            *set |= regs.0;
        }
        let chunks = span.start as usize / CHUNK..(span.end as usize).div_ceil(CHUNK);
        for set in &mut self.chunks[chunks] {
            *set |= regs.0;
        }
    }

    pub fn release(&mut self, reg: Reg, span: Span) {
        let others = !(1 << reg.0);
        for set in &mut self.positions[span.range()] {
            *set &= others;
        }
        let first = span.start as usize / CHUNK;
        let last = (span.end as usize - 1) / CHUNK;
        for set in &mut self.chunks[first..=last] {
            *set &= others;
        }
        for chunk in [first, last] {
            self.chunks[chunk] = union(&self.positions[chunk * CHUNK..][..CHUNK]);
        }
    }
}
