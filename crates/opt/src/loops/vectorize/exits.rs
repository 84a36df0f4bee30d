//! How many iterations the vector loop may do.
//!
//! It must stop short of the iteration in which the loop is left in any other way than by its latch. Where that can be
//! counted in advance, as for a bounds check, it is. Any other test is an *early exit*, which the vector loop makes for
//! all its lanes before it stores anything. If one would leave, the scalar loop takes over and finds which.

use graver_ir::{Builder, Edge, Function, IntPred, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::obstacle::Obstacle;
use crate::analysis::scalar_evolution::{AddRec, Comparison, ExitTest, Linear, ScalarEvolution, conjuncts};

const MAX_TESTS: usize = 12;
/// What it takes to count the iterations that pass one test, in simple instructions.
const TEST_COST: u32 = 4;
/// With an early exit, the count may be any number. This keeps the bytes that an access might cover from wrapping.
const MAX_SPECULATIVE_COUNT: i64 = 1 << 32;

/// Iterations run in the vector loop only while all of these hold.
enum StayCondition {
    /// A condition, and what it must be.
    Invariant(Value, bool),
    /// A comparison of invariants of some type, which `licm` leaves by its branch.
    Steady(IntPred, [Linear; 2], Type),
    Moving(ExitTest),
}

impl StayCondition {
    fn of_comparison(f: &Function, evolution: &ScalarEvolution, exit: Edge, compare: Value) -> Option<StayCondition> {
        if let Some(test) = ExitTest::of(f, evolution, exit, compare) {
            return test.has_least_count().then_some(StayCondition::Moving(test));
        }
        let Comparison { pred, left, right } = Comparison::of(f, compare, exit.succ_index != 0)?;
        let invariant = |value: Value| Some(evolution.add_rec(f, value).filter(|it| it.step == 0)?.start);
        Some(StayCondition::Steady(pred, [invariant(left)?, invariant(right)?], Type::int(f.ty(left).bits())))
    }
}

/// The loop is left by `edge` unless `condition` is `stays_if`.
pub(super) struct EarlyExit {
    pub edge: Edge,
    pub condition: Value,
    pub stays_if: bool,
}

/// An offset that must be from zero to `room`, so that a load that runs needlessly stays in its object.
#[derive(PartialEq)]
pub(super) struct Confinement {
    pub offset: AddRec,
    pub room: u64,
}

#[derive(Default)]
pub(super) struct LoopExits {
    conditions: Vec<StayCondition>,
    /// The latch's exit, if that is the only one and its count is exact. Without it, the scalar loop always runs last.
    pub counted: Option<Edge>,
    pub early: SmallVec<[EarlyExit; 1]>,
    confinements: SmallVec<[Confinement; 1]>,
}

/// Each invariant that decides where a confined load starts, with its frozen copy.
///
/// The start of a load that the scalar loop never does may be poison. Its address must agree with the count that keeps
/// it in bounds, so both are computed from these copies.
pub(super) struct FrozenTerms(SmallVec<[(Value, Value); 2]>);

impl FrozenTerms {
    /// The same sum of the frozen copies.
    pub fn substitute(&self, sum: &Linear) -> Linear {
        let mut substituted = Linear::default().offset(sum.constant);
        for term in &sum.terms {
            substituted.add_term(self.copy_of(term.value).unwrap_or(term.value), term.factor);
        }
        substituted
    }

    fn copy_of(&self, term: Value) -> Option<Value> {
        self.0.iter().find(|&&(original, _)| original == term).map(|&(_, copy)| copy)
    }
}

impl Confinement {
    /// How many iterations it holds for, if that is a constant.
    fn constant_count(&self) -> Option<u64> {
        let first = self.offset.start.as_constant()? as u64;
        let Some(above) = self.room.checked_sub(first) else { return Some(0) };
        Some(if self.offset.step > 0 { above } else { first } / self.offset.step.unsigned_abs() + 1)
    }

    fn emit_count(&self, b: &mut Builder, frozen: &FrozenTerms) -> Value {
        let first = frozen.substitute(&self.offset.start).emit(b, Type::I64);
        let room = b.f.constant(Type::I64, self.room);
        let distance = if self.offset.step > 0 { b.binary(Op::Sub, room, first) } else { first };
        let steps = b.binary_imm(Op::UDiv, distance, self.offset.step.abs());
        let count = b.binary_imm(Op::Add, steps, 1);
        let starts_inside = b.icmp(IntPred::Ule, first, room);
        let zero = b.f.constant(Type::I64, 0);
        b.select(starts_inside, count, zero)
    }
}

impl LoopExits {
    pub fn of(f: &Function, evolution: &ScalarEvolution) -> Result<LoopExits, Obstacle> {
        let shape = &evolution.shape;
        let mut exits = LoopExits::default();
        if shape.loops.exit_edges(f, shape.id).count() == 1
            && let Some(test) = ExitTest::of_latch(f, evolution).filter(|test| test.is_computable(f, evolution))
        {
            exits.counted = Some(test.exit);
            exits.conditions.push(StayCondition::Moving(test));
            return Ok(exits);
        }
        for edge in shape.loops.exit_edges(f, shape.id) {
            if f.op(f.terminator(edge.block)) != Op::Branch {
                return Err(Obstacle::ControlFlow);
            }
            exits.add_tests(f, evolution, edge)?;
        }
        Ok(exits)
    }

    /// Takes the condition of an exit apart into tests, each of which is enough to leave.
    fn add_tests(&mut self, f: &Function, evolution: &ScalarEvolution, edge: Edge) -> Result<(), Obstacle> {
        let stays_if = edge.succ_index == 1;
        let mut pending: SmallVec<[Value; 4]> = smallvec![f.operand(f.terminator(edge.block), 0)];
        while let Some(condition) = pending.pop() {
            match conjuncts(f, condition, stays_if) {
                _ if self.test_count() + pending.len() >= MAX_TESTS => return Err(Obstacle::TooLarge),
                _ if evolution.shape.is_invariant(f, condition) => {
                    self.conditions.push(StayCondition::Invariant(condition, stays_if))
                }
                Some(both) => pending.extend(both),
                None => match StayCondition::of_comparison(f, evolution, edge, condition) {
                    Some(stay_condition) => self.conditions.push(stay_condition),
                    None => self.early.push(EarlyExit { edge, condition, stays_if }),
                },
            }
        }
        Ok(())
    }

    /// Keeps the vector loop to the iterations in which the confinement holds. False if there are none.
    pub fn confine(&mut self, confinement: Confinement) -> bool {
        match (confinement.constant_count(), self.known_count()) {
            (Some(inside), Some(count)) if count <= inside => return true,
            (Some(0), _) => return false,
            _ => {}
        }
        if !self.confinements.contains(&confinement) {
            self.confinements.push(confinement);
        }
        true
    }

    pub fn freeze_confined_terms(&self, b: &mut Builder) -> FrozenTerms {
        let mut frozen = FrozenTerms(SmallVec::new());
        for term in self.confinements.iter().flat_map(|confinement| &confinement.offset.start.terms) {
            if frozen.copy_of(term.value).is_none() {
                frozen.0.push((term.value, b.op(Op::Freeze, &[term.value])));
            }
        }
        frozen
    }

    /// Whether anything limits the count.
    pub fn is_bounded(&self) -> bool {
        !self.confinements.is_empty() || self.conditions.iter().any(|it| matches!(it, StayCondition::Moving(_)))
    }

    /// A constant that the count can't exceed.
    pub fn known_count(&self) -> Option<u64> {
        let of_condition = |condition: &StayCondition| match condition {
            StayCondition::Moving(test) => test.constant_backedge_count(),
            StayCondition::Invariant(..) | StayCondition::Steady(..) => None,
        };
        let least = self.conditions.iter().filter_map(of_condition).min();
        let least = least.and_then(|least| least.checked_add(self.counted.is_some().into()));
        least.into_iter().chain(self.confinements.iter().filter_map(Confinement::constant_count)).min()
    }

    /// How many tests an iteration of the scalar loop makes.
    pub fn test_count(&self) -> usize {
        self.conditions.len() + self.early.len()
    }

    pub fn counting_cost(&self) -> u32 {
        TEST_COST * (self.conditions.len() + self.confinements.len()) as u32
    }

    /// Computes, as an `i64`, how many iterations the vector loop may do, and those of a counted loop in all.
    pub fn emit_count(&self, b: &mut Builder, frozen: &FrozenTerms) -> (Value, Option<Value>) {
        let mut limits: SmallVec<[Value; 4]> = self.confinements.iter().map(|it| it.emit_count(b, frozen)).collect();
        if let (Some(_), [StayCondition::Moving(test)]) = (self.counted, &self.conditions[..]) {
            let last = test.emit_backedge_count(b);
            let count = b.binary_imm(Op::Add, last, 1);
            return (emit_least(b, &limits).map_or(count, |limit| b.binary(Op::UMin, count, limit)), Some(count));
        }
        for condition in &self.conditions {
            limits.push(match *condition {
                StayCondition::Moving(ref test) => test.emit_backedge_count(b),
                StayCondition::Steady(pred, ref sides, ty) => {
                    let [left, right] = sides.each_ref().map(|side| side.emit(b, ty));
                    let holds = b.icmp(pred, left, right);
                    b.cast(Op::SExt, holds, Type::I64)
                }
                StayCondition::Invariant(condition, wanted) => {
                    let mask = b.cast(Op::SExt, condition, Type::I64);
                    if wanted { mask } else { b.binary_imm(Op::Xor, mask, -1) }
                }
            });
        }
        if !self.early.is_empty() && self.confinements.is_empty() {
            limits.push(b.f.signed_constant(Type::I64, MAX_SPECULATIVE_COUNT));
        }
        (emit_least(b, &limits).expect("the loop is bounded"), None)
    }
}

fn emit_least(b: &mut Builder, limits: &[Value]) -> Option<Value> {
    let mut least = None;
    for &limit in limits {
        // A test that the loop never reaches may be poison.
        let limit = b.op(Op::Freeze, &[limit]);
        least = Some(least.map_or(limit, |least| b.binary(Op::UMin, least, limit)));
    }
    least
}
