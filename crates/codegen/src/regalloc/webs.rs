//! Coalescing. Copy-related values that don't interfere become one *web*, hottest copy first.
//!
//! A web is named by one of its values, whose [`LiveRange`] then describes all of it. The copies that remain become
//! register hints.

use graver_ir::EntityRef;
use graver_ir::analysis::{budget, refill};

use super::liveness::{Affinity, FOLDED_COST, LiveRange, Liveness, NONE, Ranges, append};
use super::weighted::WeightedIndex;
use crate::{Constraint, MachineBody, Reg, RegSet, Span, VReg};

/// Merging may move this many ranges for each instruction.
const RANGES_PER_INST: usize = 400;
/// Shifting this many ranges along takes as long as merging one.
const RANGES_SHIFTED_PER_STEP: usize = 16;
/// A web with more hints than this follows its first ones.
const HINTS_CONSIDERED: usize = 32;

#[derive(Clone, Copy)]
enum HintTarget {
    Reg(Reg),
    Web(VReg),
}

#[derive(Clone, Copy)]
struct RegisterHint {
    target: HintTarget,
    weight: f32,
    next: u32,
}

#[derive(Default)]
pub(super) struct Webs {
    /// A union-find forest. After `build`, each value's parent is its web.
    parents: Vec<VReg>,
    /// The values of a web form a ring.
    next_members: Vec<VReg>,
    pub widths: Vec<u8>,
    /// As in [`MachineBody`].
    pub is_restricted: Vec<bool>,
    /// The register that each web has or, if it is split, last had for a part.
    pub regs: Vec<Option<Reg>>,
    first_hints: Vec<u32>,
    hints: Vec<RegisterHint>,
    order: Vec<WeightedIndex>,
    merged: Ranges,
}

impl Webs {
    pub fn build(&mut self, body: &MachineBody, liveness: &mut Liveness, may_merge: bool) {
        self.parents.clear();
        self.parents.extend(body.vregs.keys());
        self.next_members.clone_from(&self.parents);
        self.widths.clear();
        self.widths.extend(body.vregs.values().map(|data| data.width));
        self.is_restricted.clone_from(&body.is_restricted);
        refill(&mut self.regs, body.vregs.len(), None);
        if may_merge {
            self.coalesce(body, liveness);
            for vreg in body.vregs.keys() {
                self.parents[vreg.index()] = self.find(vreg);
            }
        }
        self.gather_hints(body, liveness);
        for operand in &mut liveness.preserved_operands {
            operand.vreg = self.of(operand.vreg);
        }
        liveness.preserved_operands.sort_unstable_by_key(|operand| (operand.vreg, operand.span.start));
    }

    #[inline]
    pub fn of(&self, vreg: VReg) -> VReg {
        self.parents[vreg.index()]
    }

    pub fn members(&self, web: VReg) -> impl Iterator<Item = VReg> + '_ {
        std::iter::successors(Some(web), move |member| {
            let next = self.next_members[member.index()];
            (next != web).then_some(next)
        })
    }

    #[inline]
    pub fn has_hints(&self, web: VReg) -> bool {
        self.first_hints[web.index()] != NONE
    }

    /// The register among `free` that would save the most copies.
    #[inline]
    pub fn hinted(&self, web: VReg, free: RegSet) -> Option<Reg> {
        let mut votes = Votes::default();
        let mut next = self.first_hints[web.index()];
        for _ in 0..HINTS_CONSIDERED {
            let Some(hint) = self.hints.get(next as usize) else { break };
            next = hint.next;
            let reg = match hint.target {
                HintTarget::Reg(reg) => Some(reg),
                HintTarget::Web(other) => self.regs[other.index()],
            };
            if let Some(reg) = reg
                && free.contains(reg)
            {
                votes.add(reg, hint.weight);
            }
        }
        votes.winner()
    }

    fn find(&mut self, mut vreg: VReg) -> VReg {
        while self.of(vreg) != vreg {
            self.parents[vreg.index()] = self.of(self.of(vreg));
            vreg = self.of(vreg);
        }
        vreg
    }

    fn coalesce(&mut self, body: &MachineBody, liveness: &mut Liveness) {
        let Liveness { affinities, live_ranges, .. } = liveness;
        let may_coalesce = |vreg: VReg| body.vregs[vreg].remat.is_none() && !live_ranges[vreg.index()].is_unknown;
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        for (index, affinity) in (0..).zip(affinities.iter()) {
            if affinity.may_merge && affinity.values.into_iter().all(may_coalesce) {
                order.push(WeightedIndex::lightest_first(affinity.weight, index));
            }
        }
        // Among equals the last goes first, so that a chain of instructions grows back from the phi that it feeds.
        order.sort_unstable();
        let mut budget = budget(RANGES_PER_INST, body.insts.len());
        for &key in order.iter().rev() {
            let [a, b] = affinities[key.index() as usize].values.map(|vreg| self.find(vreg));
            let is_a_larger = live_ranges[a.index()].ranges.len() >= live_ranges[b.index()].ranges.len();
            let (large, small) = if is_a_larger { (a, b) } else { (b, a) };
            let Ok([into, from]) = live_ranges.get_disjoint_mut([large.index(), small.index()]) else { continue };
            if into.ranges.len() > budget || body.vregs[a].class != body.vregs[b].class {
                continue;
            }
            budget -= from.ranges.len();
            if !interfere(&into.ranges, &from.ranges) {
                budget = budget.saturating_sub(self.merge_live_ranges(into, from));
                into.visits_memory |= from.visits_memory;
                self.parents[small.index()] = large;
                self.next_members.swap(large.index(), small.index());
                self.widths[large.index()] = self.widths[large.index()].max(self.widths[small.index()]);
                if self.is_restricted.get(small.index()) == Some(&true) {
                    self.is_restricted[large.index()] = true;
                }
            }
        }
        self.order = order;
    }

    /// Returns the work done.
    fn merge_live_ranges(&mut self, into: &mut LiveRange, from: &mut LiveRange) -> usize {
        into.cost += from.cost;
        into.leaves_block |= from.leaves_block || from.def_block != into.def_block;
        let ranges = &mut into.ranges;
        if let [span] = from.ranges[..] {
            let at = ranges.partition_point(|other| other.start < span.start);
            let joins_previous = at > 0 && ranges[at - 1].end == span.start;
            let joins_next = ranges.get(at).is_some_and(|next| next.start == span.end);
            match (joins_previous, joins_next) {
                (true, true) => ranges[at - 1].end = ranges.remove(at).end,
                (true, false) => ranges[at - 1].end = span.end,
                (false, true) => ranges[at].start = span.start,
                (false, false) => ranges.insert(at, span),
            }
            from.ranges.clear();
            return ranges.len() / RANGES_SHIFTED_PER_STEP;
        }
        self.merged.clear();
        let mut rest = ranges.iter().copied().peekable();
        for span in from.ranges.drain(..) {
            while let Some(earlier) = rest.next_if(|other| other.start < span.start) {
                append(&mut self.merged, earlier);
            }
            append(&mut self.merged, span);
        }
        for span in rest {
            append(&mut self.merged, span);
        }
        std::mem::swap(ranges, &mut self.merged);
        ranges.len()
    }

    fn gather_hints(&mut self, body: &MachineBody, liveness: &mut Liveness) {
        refill(&mut self.first_hints, body.vregs.len(), NONE);
        self.hints.clear();
        for &Affinity { values, weight, .. } in &liveness.affinities {
            let [a, b] = values.map(|vreg| self.of(vreg));
            if a != b {
                self.add_hint(a, HintTarget::Web(b), weight);
                self.add_hint(b, HintTarget::Web(a), weight);
            }
        }
        for &(inst, index) in &liveness.fixed_operands {
            let operand = body.operands[index as usize];
            let Constraint::Fixed(reg) = operand.constraint else { unreachable!("only fixed operands are listed") };
            let frequency = body.block(liveness.inst_blocks[inst as usize]).frequency;
            self.add_hint(self.of(operand.vreg), HintTarget::Reg(reg), frequency);
        }
        for edge in &body.edges {
            for (arg, param) in edge.args.range().zip(body.block(edge.to).params.range()) {
                let ends = [arg, param].map(|index| self.of(body.operands[index].vreg));
                if ends[0] != ends[1] {
                    for web in ends.iter() {
                        liveness.live_ranges[web.index()].cost += FOLDED_COST * edge.frequency;
                    }
                }
            }
        }
    }

    #[inline]
    fn add_hint(&mut self, web: VReg, target: HintTarget, weight: f32) {
        let next = std::mem::replace(&mut self.first_hints[web.index()], self.hints.len() as u32);
        self.hints.push(RegisterHint { target, weight, next });
    }
}

fn interfere(mut large: &[Span], small: &[Span]) -> bool {
    small.iter().any(|span| {
        large = &large[large.partition_point(|other| other.end <= span.start)..];
        large.first().is_some_and(|other| other.start < span.end)
    })
}

/// A weighted vote among a few registers.
#[derive(Default)]
pub(super) struct Votes {
    tally: smallvec::SmallVec<[(Reg, f32); 4]>,
}

impl Votes {
    #[inline]
    pub fn add(&mut self, reg: Reg, weight: f32) {
        match self.tally.iter_mut().find(|(candidate, _)| *candidate == reg) {
            Some((_, total)) => *total += weight,
            None => self.tally.push((reg, weight)),
        }
    }

    #[inline]
    pub fn winner(&self) -> Option<Reg> {
        self.tally.iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|&(reg, _)| reg)
    }
}
