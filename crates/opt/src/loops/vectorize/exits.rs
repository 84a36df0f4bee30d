//! How many iterations the vector loop may do.
//!
//! It has no exit but its own, so it must stop short of the iteration in which the loop is left in any other way than
//! by its latch. Bounds checks are the usual such ways. Each must be invariant or compare an add recurrence.

use graver_ir::{Builder, Edge, Function, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::analysis::scalar_evolution::{ExitTest, ScalarEvolution};

const MAX_GUARDS: usize = 8;
const MAX_KNOWN_TRIPS: u64 = 64;
/// What it takes to count the iterations that pass one test, in simple instructions.
const TEST_COST: u32 = 4;

pub(super) enum LoopExits {
    /// Only the latch leaves, after a number of iterations that can be computed.
    Counted(ExitTest),
    /// The loop goes on while all of these hold. Its last iteration is always the scalar loop's.
    Guarded(Vec<StayCondition>),
}

pub(super) enum StayCondition {
    /// A condition, and what it must be.
    Invariant(Value, bool),
    Moving(ExitTest),
}

impl LoopExits {
    /// `None` unless each block of the loop leads to the next or out of it.
    pub fn of(f: &Function, evolution: &ScalarEvolution) -> Option<LoopExits> {
        let shape = &evolution.shape;
        let mut guards = Vec::new();
        if shape.header == shape.latch
            && let Some(exit_test) =
                ExitTest::of_latch(f, evolution).filter(|exit_test| exit_test.is_computable(f, evolution))
        {
            return Some(LoopExits::Counted(exit_test));
        }
        for &block in shape.own_blocks() {
            let terminator = f.terminator(block);
            match (f.op(terminator), f.succs(block)) {
                (Op::Jump, _) => {}
                (Op::Branch, [first, second]) if shape.contains(first.block) != shape.contains(second.block) => {
                    let exit = Edge::new(block, usize::from(shape.contains(first.block)));
                    add_guards(f, evolution, exit, f.operand(terminator, 0), &mut guards)?;
                }
                _ => return None,
            }
        }
        guards.iter().any(|guard| matches!(guard, StayCondition::Moving(_))).then_some(LoopExits::Guarded(guards))
    }

    /// The most iterations that the vector loop can be given, if that is known to be few.
    pub fn known_trips(&self) -> Option<u64> {
        let of_guard = |guard: &StayCondition| match guard {
            StayCondition::Moving(exit_test) => exit_test.constant_trip_count(MAX_KNOWN_TRIPS).map(|count| count - 1),
            StayCondition::Invariant(..) => None,
        };
        match self {
            LoopExits::Counted(exit_test) => exit_test.constant_trip_count(MAX_KNOWN_TRIPS),
            LoopExits::Guarded(guards) => guards.iter().filter_map(of_guard).min(),
        }
    }

    /// How many tests an iteration of the scalar loop makes.
    pub fn test_count(&self) -> u32 {
        if let LoopExits::Guarded(guards) = self { guards.len() as u32 } else { 1 }
    }

    pub fn counting_cost(&self) -> u32 {
        TEST_COST * self.test_count()
    }

    /// Computes, as an `i64`, how many iterations the vector loop may do.
    pub fn emit_count(&self, b: &mut Builder) -> Value {
        let guards = match self {
            LoopExits::Counted(exit_test) => {
                let last = exit_test.emit_backedge_count(b);
                return b.binary_imm(Op::Add, last, 1);
            }
            LoopExits::Guarded(guards) => guards,
        };
        let mut least = None;
        for guard in guards {
            let count = match *guard {
                StayCondition::Moving(ref exit_test) => exit_test.emit_backedge_count(b),
                StayCondition::Invariant(condition, wanted) => {
                    let mask = b.cast(Op::SExt, condition, Type::I64);
                    if wanted { mask } else { b.binary_imm(Op::Xor, mask, -1) }
                }
            };
            // A test that the loop never reaches may be poison.
            let count = b.op(Op::Freeze, &[count]);
            least = Some(least.map_or(count, |least| b.binary(Op::UMin, least, count)));
        }
        least.expect("a guard")
    }
}

fn add_guards(
    f: &Function,
    evolution: &ScalarEvolution,
    exit: Edge,
    root: Value,
    guards: &mut Vec<StayCondition>,
) -> Option<()> {
    let wanted = exit.succ_index == 1;
    let mut pending: SmallVec<[Value; 4]> = smallvec![root];
    while let Some(condition) = pending.pop() {
        match (f.op(condition), f.operands(condition), wanted) {
            _ if guards.len() + pending.len() == MAX_GUARDS => return None,
            _ if evolution.shape.is_invariant(f, condition) => guards.push(StayCondition::Invariant(condition, wanted)),
            (Op::And, both, true) | (Op::Or, both, false) => pending.extend_from_slice(both),
            (Op::Select, &[first, second, no], true) if f.is_zero(no) => pending.extend([first, second]),
            (Op::Select, &[first, yes, second], false) if f.const_bits(yes) == Some(1) => {
                pending.extend([first, second])
            }
            _ => guards.push(StayCondition::Moving(
                ExitTest::of(f, evolution, exit, condition).filter(ExitTest::approaches_bound)?,
            )),
        }
    }
    Some(())
}
