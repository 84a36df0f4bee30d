//! Makes the registers of a long shuffle's result, by shuffles of two registers each.
//!
//! Interleaved data has the structure to do better than lane by lane:
//!
//! - An even stride is halved by taking the even or the odd lanes of each pair of registers, which all members share.
//! - With an odd stride no two lanes of a member lie at the same place in their registers. So a load blends its
//!   registers and permutes once, and a store permutes each member once and blends.
//! - Where bytes move cheaply only within a row of 128 bits, whole rows are first put beside those that they will fill.

use graver_ir::{Op, Position, Type, Value};

use super::idioms::REGISTER_BITS;
use crate::rewriter::{Rewriter, Values};

/// How far back an equal shuffle is looked for.
const MAX_DISTANCE: usize = 256;

/// A register and one of its lanes, or `None` where any value will do.
pub(super) type LaneSource = Option<(Value, u32)>;

fn registers_of(sources: &[LaneSource]) -> Values {
    let mut registers = Values::new();
    for &(register, _) in sources.iter().flatten() {
        if !registers.contains(&register) {
            registers.push(register);
        }
    }
    registers
}

/// Puts `source` at a place, unless another is there.
fn claim(place: &mut LaneSource, source: (Value, u32)) -> Option<()> {
    (*place.get_or_insert(source) == source).then_some(())
}

impl Rewriter<'_> {
    /// Registers of type `ty` with these lanes. The sources are all of one type.
    pub(super) fn route(&mut self, ty: Type, sources: &mut [LaneSource]) -> Values {
        let lanes = ty.lanes() as usize;
        if sources.len() > lanes && registers_of(&sources[..lanes]).len() > 2 && self.prefers_blends(ty) {
            self.permute_for_blends(ty, sources);
        }
        let mut parts = Values::new();
        let mut previous: &[LaneSource] = &[];
        for own in sources.chunks(lanes) {
            // The registers of a splat are all the same.
            let part = if own == previous { parts[parts.len() - 1] } else { self.collect_lanes(ty, own) };
            parts.push(part);
            previous = own;
        }
        parts
    }

    fn prefers_blends(&self, ty: Type) -> bool {
        let traits = self.legality.shuffle_traits(ty);
        !traits.picks_freely && (traits.blends || ty.bits() < 32)
    }

    /// Moves each register's lanes to the places that they will have, if no two want the same.
    fn permute_for_blends(&mut self, ty: Type, sources: &mut [LaneSource]) -> Option<()> {
        let lanes = ty.lanes() as usize;
        let registers = registers_of(sources);
        let mut permuted = vec![None; registers.len() * lanes];
        let number = |register: Value| registers.iter().position(|&known| known == register).expect("it is listed");
        for (index, source) in sources.iter().enumerate() {
            if let Some(source @ (register, _)) = *source {
                claim(&mut permuted[number(register) * lanes + index % lanes], source)?;
            }
        }
        let permuted: Values = permuted.chunks(lanes).map(|own| self.collect_lanes(ty, own)).collect();
        for (index, source) in sources.iter_mut().enumerate() {
            *source = source.map(|(register, _)| (permuted[number(register)], (index % lanes) as u32));
        }
        Some(())
    }

    /// Fills one register from others, which are all of one type.
    pub(super) fn collect_lanes(&mut self, ty: Type, sources: &[LaneSource]) -> Value {
        let registers = registers_of(sources);
        let is_in_place = (0..).zip(sources).all(|(lane, source)| source.is_none_or(|(_, own)| own == lane));
        let (first, second) = match registers[..] {
            [] => return self.f.poison(ty),
            [only] if is_in_place && self.ty(only) == ty => return only,
            [only] => (only, self.f.poison(self.ty(only))),
            [first, second] => match self.zip_by_rows(ty, sources, [first, second]) {
                Some(zipped) => return zipped,
                None => (first, second),
            },
            _ if is_in_place => return self.collect_by_halves(ty, sources, &registers),
            _ => {
                let structured = self
                    .unzip_first(ty, sources, &registers)
                    .or_else(|| self.pair_rows_first(ty, sources, &registers))
                    .or_else(|| self.blend_first(ty, sources));
                return structured.unwrap_or_else(|| self.collect_by_halves(ty, sources, &registers));
            }
        };
        let length = self.ty(first).lanes();
        let index = |(register, lane)| if register == first { lane } else { length + lane };
        self.shuffle(
            first,
            second,
            (0..ty.lanes() as usize).map(|lane| sources.get(lane).copied().flatten().map(index)),
        )
    }

    fn collect_by_halves(&mut self, ty: Type, sources: &[LaneSource], registers: &[Value]) -> Value {
        let takes_any_two = self.legality.shuffle_traits(ty).picks_freely
            || !self.prefers_blends(ty) && ty.total_bits() <= REGISTER_BITS;
        let (lower, upper) = registers.split_at(registers.len() / 2);
        let mut joined = sources.to_vec();
        for half in [lower, upper] {
            if half.len() == 1 && takes_any_two && self.ty(half[0]) == ty {
                continue;
            }
            let is_own = |source: &LaneSource| source.is_some_and(|(register, _)| half.contains(&register));
            let own: Vec<LaneSource> = sources.iter().map(|source| source.filter(|_| is_own(source))).collect();
            let collected = self.collect_lanes(ty, &own);
            for (lane, _) in (0..).zip(sources).filter(|(_, source)| is_own(source)) {
                joined[lane as usize] = Some((collected, lane));
            }
        }
        self.collect_lanes(ty, &joined)
    }

    /// If all lanes are even ones, or all odd, takes those of each pair of registers.
    fn unzip_first(&mut self, ty: Type, sources: &[LaneSource], registers: &[Value]) -> Option<Value> {
        let parity = sources.iter().flatten().next()?.1 % 2;
        let length = self.ty(registers[0]).lanes();
        if !sources.iter().flatten().all(|&(_, lane)| lane % 2 == parity) {
            return None;
        }
        let unzip = |pair: &[Value]| {
            self.shared_shuffle([pair[0], pair[pair.len() - 1]], (0..length).map(|lane| 2 * lane + parity))
        };
        let unzipped: Values = registers.chunks(2).map(unzip).collect();
        let follow = |(register, lane): (Value, u32)| {
            let number = registers.iter().position(|&known| known == register).expect("it is listed");
            (unzipped[number / 2], (number as u32 % 2 * length + lane) / 2)
        };
        let sources: Vec<LaneSource> = sources.iter().map(|source| source.map(follow)).collect();
        Some(self.collect_lanes(ty, &sources))
    }

    /// Regroups the rows of registers that have two, so that no lane need leave its row. All members share that.
    fn pair_rows_first(&mut self, ty: Type, sources: &[LaneSource], registers: &[Value]) -> Option<Value> {
        let lanes = ty.lanes();
        let row = lanes / 2;
        let has_rows = ty.total_bits() == 2 * REGISTER_BITS && ty.bits() < 32 && self.prefers_blends(ty);
        if !has_rows || self.ty(registers[0]) != ty || sources.len() != lanes as usize {
            return None;
        }
        let row_of = |(register, lane): (Value, u32)| (register, lane / row);
        let (lower, upper) = sources.split_at(row as usize);
        let [low_rows, high_rows] = [lower, upper].map(|half| {
            let mut rows: Vec<(Value, u32)> = half.iter().flatten().copied().map(row_of).collect();
            rows.dedup();
            rows
        });
        let is_paired = low_rows.iter().all(|&(_, row)| row == 0) && high_rows.iter().all(|&(_, row)| row == 1);
        if is_paired || low_rows.len() != registers.len() || high_rows.len() != registers.len() {
            return None;
        }
        let mut paired = Values::new();
        for (&(low, low_row), &(high, high_row)) in low_rows.iter().zip(&high_rows) {
            let run = |start: u32| start..start + row;
            paired.push(self.shared_shuffle([low, high], run(low_row * row).chain(run(lanes + high_row * row))));
        }
        let mut moved = sources.to_vec();
        for (place, source) in (0..).zip(&mut moved) {
            let Some(old @ (_, lane)) = *source else { continue };
            let rows = if place < row { &low_rows } else { &high_rows };
            let number = rows.iter().position(|&known| known == row_of(old)).expect("it is listed");
            *source = Some((paired[number], place / row * row + lane % row));
        }
        Some(self.collect_lanes(ty, &moved))
    }

    /// If no two lanes have the same place in their registers, blends those and permutes the result.
    fn blend_first(&mut self, ty: Type, sources: &[LaneSource]) -> Option<Value> {
        let source_ty = self.ty(sources.iter().flatten().next()?.0);
        if !self.prefers_blends(source_ty) {
            return None;
        }
        let mut in_place = vec![None; source_ty.lanes() as usize];
        for &source @ (_, lane) in sources.iter().flatten() {
            claim(&mut in_place[lane as usize], source)?;
        }
        let blended = self.collect_lanes(source_ty, &in_place);
        let sources: Vec<LaneSource> = sources.iter().map(|source| source.map(|(_, lane)| (blended, lane))).collect();
        Some(self.collect_lanes(ty, &sources))
    }

    /// Interleaves half of two registers that have two rows each: both halves of each row are interleaved, which the
    /// other half of the result shares, and then a row is taken of each.
    fn zip_by_rows(&mut self, ty: Type, sources: &[LaneSource], pair: [Value; 2]) -> Option<Value> {
        let lanes = ty.lanes();
        let row = lanes / 2;
        let (_, start) = (*sources.first()?)?;
        let is_zip = sources.len() == lanes as usize
            && start % row == 0
            && (0..).zip(sources).all(|(lane, &source)| source == Some((pair[lane as usize % 2], start + lane / 2)));
        if !is_zip
            || ty.total_bits() != 2 * REGISTER_BITS
            || self.ty(pair[0]) != ty
            || self.legality.shuffle_traits(ty).picks_freely
        {
            return None;
        }
        let [low, high] = [0, row / 2].map(|offset| {
            self.shared_shuffle(
                pair,
                (0..lanes).map(|lane| lane % 2 * lanes + lane / row * row + offset + lane % row / 2),
            )
        });
        Some(self.shuffle(low, high, (0..lanes).map(|lane| Some(lane / row * lanes + start + lane % row))))
    }

    /// A shuffle that may have been made for another member already.
    fn shared_shuffle(&mut self, [first, second]: [Value; 2], indices: impl Iterator<Item = u32> + Clone) -> Value {
        let mask = self.shuffle_mask(indices.clone().map(Some));
        let f = &*self.f;
        let latest = match self.position {
            Position::Before(anchor) => f.prev(anchor),
            Position::End(block) => f.last_node(block),
        };
        let mut earlier = std::iter::successors(latest, |&node| f.prev(node)).take(MAX_DISTANCE);
        let known = earlier.find(|&node| f.op(node) == Op::Shuffle && f.operands(node) == [first, second, mask]);
        known.unwrap_or_else(|| self.shuffle(first, second, indices.map(Some)))
    }
}
