//! Partitioning: decides where to cut an alloca, and the type of each piece.
//!
//! Loads and stores that overlap share one piece, since taking part of a value is cheap. The exception is an integer
//! that only carries several fields at once, as calling conventions make it: it is cut where two stored fields meet.
//! Bytes that are only copied and filled become integers if they are few and no references, and otherwise stay in memory.

use graver_ir::Type;

use super::slices::{Slice, Slices};

/// The longest run of bytes without loads or stores that is kept in integers.
const MAX_UNTYPED_BYTES: u64 = 32;
const MAX_INTEGER_BYTES: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub start: u64,
    pub end: u64,
    /// `None` if it stays in memory.
    pub ty: Option<Type>,
}

#[derive(Default)]
pub(super) struct Partitioning {
    /// By rising start. Bytes outside them are never read, or never written.
    pub pieces: Vec<Piece>,
    typed: Vec<Piece>,
    store_ends: Vec<u64>,
    cuts: Vec<u64>,
    /// Where the ranges of copies and fills start (+1) and end (-1), and whether they write.
    borders: Vec<(u64, i32, bool)>,
}

impl Partitioning {
    /// Returns false if some piece has no suitable type.
    pub fn compute(&mut self, slices: &Slices) -> bool {
        let accesses = &slices.accesses[..];
        self.typed.clear();
        let mut rest = accesses;
        while let Some(first) = rest.iter().position(|access| access.ty.is_some()) {
            let mut end = rest[first].end;
            let mut count = first;
            while let Some(next) = rest.get(count).filter(|next| next.start < end) {
                end = if next.ty.is_some() { end.max(next.end) } else { end };
                count += 1;
            }
            if self.add_overlapping(&rest[first..count], end).is_none() {
                return false;
            }
            rest = &rest[count..];
        }
        self.fill_gaps(accesses, if slices.may_hide_references { 0 } else { MAX_UNTYPED_BYTES });
        true
    }

    /// Makes the pieces for a run of loads and stores that overlap one another.
    fn add_overlapping(&mut self, group: &[Slice], end: u64) -> Option<()> {
        let typed = || group.iter().filter_map(|access| Some((access, access.ty?)));
        let mut start = group[0].start;
        let first_ty = group[0].ty;
        if typed().all(|(access, ty)| access.start == start && Some(ty) == first_ty) {
            self.typed.push(Piece { start, end, ty: first_ty });
            return Some(());
        }
        if end - start > u64::from(Type::MAX_INT_BITS / 8) {
            return None;
        }
        self.store_ends.clear();
        self.store_ends.extend(typed().filter(|(access, _)| access.is_write).map(|(access, _)| access.end));
        self.store_ends.sort_unstable();
        self.cuts.clear();
        self.cuts.extend(typed().filter(|(access, _)| access.is_write).map(|(access, _)| access.start));
        self.cuts.dedup();
        self.cuts.retain(|&cut| {
            let is_forbidden = |(access, ty): (&Slice, Type)| access.start < cut && cut < access.end && !can_cut(ty);
            self.store_ends.binary_search(&cut).is_ok() && !typed().any(is_forbidden)
        });
        for &end in self.cuts.iter().chain([&end]) {
            self.typed.push(Piece { start, end, ty: Some(choose_type(group, start, end)?) });
            start = end;
        }
        Some(())
    }

    /// Merges `typed` with pieces for the other bytes that are both written and read.
    fn fill_gaps(&mut self, accesses: &[Slice], max_in_integers: u64) {
        self.borders.clear();
        for access in accesses.iter().filter(|access| access.ty.is_none() && access.start < access.end) {
            self.borders.extend([(access.start, 1, access.is_write), (access.end, -1, access.is_write)]);
        }
        self.borders.sort_unstable_by_key(|&(place, step, _)| (place, -step));
        self.pieces.clear();
        let mut typed = self.typed.iter().peekable();
        let mut covering = [0; 2];
        let mut done = 0;
        for &(place, step, is_write) in &self.borders {
            let was_needed = covering[0] > 0 && covering[1] > 0;
            covering[usize::from(is_write)] += step;
            if was_needed == (covering[0] > 0 && covering[1] > 0) {
                continue;
            }
            while let Some(&piece) = typed.next_if(|piece| piece.start < place) {
                if was_needed {
                    add_untyped(&mut self.pieces, done, piece.start, max_in_integers);
                }
                self.pieces.push(piece);
                done = piece.end;
            }
            if was_needed {
                add_untyped(&mut self.pieces, done, place, max_in_integers);
            }
            done = done.max(place);
        }
        self.pieces.extend(typed);
    }
}

fn can_cut(ty: Type) -> bool {
    ty.is_scalar_int() || ty.is_vector() && ty.total_bits() <= 64
}

fn choose_type(group: &[Slice], start: u64, end: u64) -> Option<Type> {
    let whole = || group.iter().filter(|access| (access.start, access.end) == (start, end));
    // The narrowest lanes hold the poison of any wider ones exactly.
    let vectors = whole().filter_map(|access| access.ty).filter(|ty| ty.is_vector() && ty.bits() % 8 == 0);
    if let Some(vector) = vectors.min_by_key(|ty| ty.bits()) {
        return Some(vector);
    }
    // Values mostly flow in the type in which they were stored.
    let mut stores = whole().filter(|access| access.is_write).filter_map(|access| access.ty);
    let common = match stores.next() {
        Some(first) => stores.all(|ty| ty == first).then_some(first),
        None => whole().find_map(|access| access.ty),
    };
    let integer = (end - start <= MAX_INTEGER_BYTES).then(|| Type::int(8 * (end - start) as u32));
    common.filter(|ty| ty.total_bits() % 8 == 0).or(integer)
}

fn add_untyped(pieces: &mut Vec<Piece>, mut start: u64, end: u64, max_in_integers: u64) {
    if end > start + max_in_integers {
        return pieces.push(Piece { start, end, ty: None });
    }
    while start < end {
        let bytes = 1 << (end - start).ilog2().min(start.trailing_zeros()).min(3);
        pieces.push(Piece { start, end: start + bytes, ty: Some(Type::int(8 * bytes as u32)) });
        start += bytes;
    }
}
