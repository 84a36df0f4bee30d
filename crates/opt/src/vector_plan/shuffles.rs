//! The steps that move lanes, and how they cancel.

use graver_ir::{ShuffleKind, Type};
use smallvec::SmallVec;

use super::{LaneIndices, Plan, StepId, StepKind};

/// How many steps are looked at to cancel one interleaving.
const MAX_ZIPPED: u32 = 64;

type Members = SmallVec<[StepId; 4]>;

impl Plan {
    /// `sources` are one vector, or two of one type.
    pub fn shuffle(&mut self, sources: &[StepId], indices: impl IntoIterator<Item = u32>) -> StepId {
        let indices: LaneIndices = indices.into_iter().collect();
        let lanes = indices.len() as u32;
        let source_ty = self.ty(sources[0]);
        if let [source] = *sources {
            if indices.iter().copied().eq(0..source_ty.lanes()) {
                return source;
            }
            if self.is_uniform(source) {
                let scalar = self.extract(source, 0);
                return self.splat(scalar, lanes);
            }
            if let StepKind::Shuffle(inner) = &self[source].kind {
                let composed: LaneIndices = indices.iter().map(|&index| inner[index as usize]).collect();
                let inner_sources = self[source].inputs.clone();
                return self.shuffle(&inner_sources, composed);
            }
        }
        self.pure(StepKind::Shuffle(indices), source_ty.element().vector(lanes), sources)
    }

    /// Lays vectors of one type end to end. Their number is a power of two.
    pub fn concatenate(&mut self, parts: &[StepId]) -> StepId {
        if let [whole] = *parts {
            return whole;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let halves = [self.concatenate(low), self.concatenate(high)];
        self.shuffle(&halves, 0..2 * self.ty(halves[0]).lanes())
    }

    pub fn reverse(&mut self, vector: StepId) -> StepId {
        self.shuffle(&[vector], (0..self.ty(vector).lanes()).rev())
    }

    /// One vector's worth of lanes from two that are laid end to end, from lane `start` on.
    pub fn splice(&mut self, low: StepId, high: StepId, start: u32) -> StepId {
        let lanes = self.ty(low).lanes();
        match start {
            0 => low,
            _ if start == lanes => high,
            _ => self.shuffle(&[low, high], start..start + lanes),
        }
    }

    /// Every `factor`th lane, from lane `member` on.
    pub fn deinterleave(&mut self, group: StepId, factor: u32, member: u32) -> StepId {
        if factor == 1 {
            return group;
        }
        let ty = self.ty(group);
        self.pure(StepKind::Deinterleave { member }, ty.element().vector(ty.lanes() / factor), &[group])
    }

    pub fn interleave(&mut self, members: &[StepId]) -> StepId {
        if let [only] = *members {
            return only;
        }
        let mut budget = MAX_ZIPPED;
        self.zip(members, &mut budget)
            .unwrap_or_else(|| self.pure(StepKind::Interleave, self.group_type(members), members))
    }

    fn group_type(&self, members: &[StepId]) -> Type {
        let ty = self.ty(members[0]);
        ty.element().vector(ty.lanes() * members.len() as u32)
    }

    /// If the members are computed alike from the members of groups, does that to the whole groups instead.
    fn zip(&mut self, members: &[StepId], budget: &mut u32) -> Option<StepId> {
        *budget = budget.checked_sub(1)?;
        let first = self[members[0]].clone();
        let ty = self.group_type(members);
        if members.iter().any(|&member| self.ty(member) != first.ty) {
            return None;
        }
        if members.iter().all(|&member| self.is_uniform(member)) {
            let scalars: Members = members.iter().map(|&member| self.extract(member, 0)).collect();
            return Some(self.build(&scalars.repeat(first.ty.lanes() as usize)));
        }
        let place = |&id: &StepId| match self[id].kind {
            StepKind::Deinterleave { member } if self[id].inputs == first.inputs => Some(member),
            _ => None,
        };
        if let Some(places) = members.iter().map(place).collect::<Option<LaneIndices>>() {
            let group = Some(first.inputs[0]).filter(|&group| self.ty(group) == ty)?;
            let factor = places.len() as u32;
            let source = |lane: u32| lane - lane % factor + places[(lane % factor) as usize];
            return Some(self.shuffle(&[group], (0..ty.lanes()).map(source)));
        }
        let is_lanewise = matches!(first.kind, StepKind::Widen(_) | StepKind::Blend);
        if !is_lanewise || members.iter().any(|&member| self[member].kind != first.kind) {
            return None;
        }
        let mut operands = Members::new();
        for position in 0..first.inputs.len() {
            let column: Members = members.iter().map(|&member| self[member].inputs[position]).collect();
            operands.push(self.zip(&column, budget)?);
        }
        Some(match first.kind {
            StepKind::Widen(data) => self.widen(data, &operands),
            _ => self.blend(operands[0], operands[1], operands[2]),
        })
    }
}

/// How one register of a shuffle's result is made from source registers of `lanes` lanes, and how many such
/// instructions that takes.
pub(super) fn classify(indices: &[u32], lanes: u32) -> (ShuffleKind, u32) {
    let mut registers: SmallVec<[u32; 8]> = indices.iter().map(|index| index / lanes).collect();
    registers.sort_unstable();
    registers.dedup();
    let moves_by = |step: i64| indices.windows(2).all(|pair| i64::from(pair[1]) - i64::from(pair[0]) == step);
    let is_in_place = (0..).zip(indices).all(|(lane, index)| index % lanes == lane);
    let joins = registers.len() as u32 - 1;
    match joins {
        _ if is_in_place => (ShuffleKind::Blend, joins),
        _ if moves_by(1) => (ShuffleKind::Splice, 1),
        0 if moves_by(0) => (ShuffleKind::Broadcast, 1),
        0 if moves_by(-1) => (ShuffleKind::Reverse, 1),
        0 => (ShuffleKind::Permute, 1),
        _ => (ShuffleKind::PermuteTwo, joins),
    }
}

/// Whether all registers of a shuffle's result, which have `lanes` lanes, are the same.
pub(super) fn repeats(indices: &[u32], lanes: u32) -> bool {
    indices.chunks(lanes as usize).all(|part| indices.starts_with(part))
}
