//! When the accesses of a loop may run for several iterations at once.
//!
//! The vector form runs an access for all its lanes before it starts on the next access. That changes the outcome only
//! if the later access, in some iteration, touches what the earlier one touches a few iterations on.

use graver_ir::{Builder, Function, IntPred, Op, Type, Value};
use smallvec::SmallVec;

use super::plan::{Stream, VectorPlan};
use crate::analysis::scalar_evolution::{AddRec, Linear, NarrowIndex};
use crate::memory::alias::Aliases;

const MAX_CHECKS: usize = 8;

/// A condition under which the scalar loop must run.
#[derive(PartialEq)]
enum Hazard {
    /// Two accesses with one step, of this size, and the later leads the earlier by this many bytes.
    Lead(Linear, i64),
    /// Two accesses, each with its size, touch common bytes at any time.
    Overlap([(AddRec, i64); 2]),
    Wrap(NarrowIndex),
}

pub(super) struct Dependences {
    pub max_lanes: u64,
    hazards: SmallVec<[Hazard; 2]>,
}

pub(super) fn find(f: &Function, aliases: &mut Aliases, plan: &VectorPlan) -> Option<Dependences> {
    let mut found = Dependences { max_lanes: u64::MAX, hazards: SmallVec::new() };
    for index in plan.streams.iter().filter_map(|stream| stream.narrow_index.clone()) {
        found.add_hazard(Hazard::Wrap(index))?;
    }
    let accesses = plan.streams.iter().map(|stream| aliases.access(f, stream.node));
    let accesses: SmallVec<[_; 4]> = accesses.collect::<Option<_>>()?;
    for (index, later) in accesses.iter().enumerate() {
        for (earlier, stream) in accesses[..index].iter().zip(&plan.streams) {
            // The earlier access moves up past the later one of previous iterations. Alias tags let only a load do
            // that, since a store may give the memory a new type.
            let may_conflict = if earlier.writes {
                aliases.may_ever_overlap(&earlier.location.untyped(), &later.location)
            } else {
                later.writes && aliases.may_ever_overlap(&earlier.location, &later.location)
            };
            if may_conflict && !earlier.location.is_constant && !later.location.is_constant {
                found.add(stream, &plan.streams[index])?;
            }
        }
    }
    Some(found)
}

impl Dependences {
    fn add(&mut self, earlier: &Stream, later: &Stream) -> Option<()> {
        let step = earlier.address.step;
        let size = earlier.size();
        let hazard = if (step, size) == (later.address.step, later.size()) {
            let lead = Linear::default().plus(&later.address.start, step.signum());
            let lead = lead.plus(&earlier.address.start, -step.signum());
            match lead.as_constant() {
                Some(..=0) => return Some(()),
                Some(bytes) => {
                    self.max_lanes = self.max_lanes.min((bytes / size) as u64);
                    return Some(());
                }
                None => Hazard::Lead(lead, size),
            }
        } else {
            Hazard::Overlap([earlier, later].map(|stream| (stream.address.clone(), stream.size())))
        };
        self.add_hazard(hazard)
    }

    fn add_hazard(&mut self, hazard: Hazard) -> Option<()> {
        if !self.hazards.contains(&hazard) {
            self.hazards.push(hazard);
        }
        (self.hazards.len() <= MAX_CHECKS).then_some(())
    }

    /// In simple instructions.
    pub fn check_cost(&self) -> u32 {
        self.hazards.iter().map(|hazard| if let Hazard::Lead(..) = hazard { 3 } else { 8 }).sum()
    }

    /// Computes whether `lanes` iterations at once might go wrong; `None` if they can't.
    pub fn emit_check(&self, b: &mut Builder, lanes: u32, last_iteration: Value) -> Option<Value> {
        let mut any = None;
        for hazard in &self.hazards {
            let arises = match hazard {
                Hazard::Lead(lead, size) => {
                    let lead_less_one = lead.clone().offset(-1).emit(b, Type::I64);
                    b.icmp_imm(IntPred::Ult, lead_less_one, size * i64::from(lanes) - 1)
                }
                Hazard::Wrap(NarrowIndex { add_rec, bits, is_signed }) => {
                    let start = add_rec.start.clone().offset(i64::from(*is_signed) << (bits - 1));
                    let above_least = AddRec::new(start, add_rec.step);
                    let ends =
                        [above_least.start.emit(b, Type::I64), above_least.emit_at(b, last_iteration, Type::I64)];
                    // With the count in range too, computing the last index didn't wrap in its turn.
                    let all = ends.into_iter().fold(last_iteration, |all, end| b.binary(Op::Or, all, end));
                    b.icmp_imm(IntPred::Uge, all, 1 << bits)
                }
                Hazard::Overlap(pair) => {
                    let [first, second] =
                        pair.each_ref().map(|(address, size)| extent(b, address, *size, last_iteration));
                    let starts_below =
                        [b.icmp(IntPred::Ult, first[0], second[1]), b.icmp(IntPred::Ult, second[0], first[1])];
                    b.op(Op::And, &starts_below)
                }
            };
            any = Some(any.map_or(arises, |any| b.binary(Op::Or, any, arises)));
        }
        any
    }
}

/// The lowest address that an access touches, and the one after its highest.
fn extent(b: &mut Builder, address: &AddRec, size: i64, last_iteration: Value) -> [Value; 2] {
    let first = address.start.emit(b, Type::PTR);
    let last = address.emit_at(b, last_iteration, Type::PTR);
    let (lowest, highest) = if address.step < 0 { (last, first) } else { (first, last) };
    [lowest, b.offset(highest, size, Default::default())]
}
