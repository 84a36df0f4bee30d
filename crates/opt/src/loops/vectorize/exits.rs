//! How many iterations the vector loop may do.
//!
//! It has no exit but its own, so it must stop short of the iteration in which the loop is left in any other way than
//! by its latch. Bounds checks are the usual such ways. Each must be invariant or compare a counter.

use graver_ir::{Builder, Edge, Function, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::loops::induction::{Induction, Trips};

const MAX_GUARDS: usize = 8;
const MAX_KNOWN_TRIPS: u64 = 64;
/// What it takes to count the iterations that pass one test, in simple instructions.
const TEST_COST: u32 = 4;

pub(super) enum Exits {
    /// Only the latch leaves, after a number of iterations that can be computed.
    Counted(Trips),
    /// The loop goes on while all of these hold. Its last iteration is always the scalar loop's.
    Guarded(Vec<Guard>),
}

pub(super) enum Guard {
    /// A condition, and what it must be.
    Invariant(Value, bool),
    Moving(Trips),
}

impl Exits {
    /// `None` unless each block of the loop leads to the next or out of it.
    pub fn of(f: &Function, induction: &Induction) -> Option<Exits> {
        let shape = &induction.shape;
        let mut guards = Vec::new();
        if shape.header == shape.latch
            && let Some(trips) = Trips::of(f, induction).filter(|trips| trips.is_computable(f, induction))
        {
            return Some(Exits::Counted(trips));
        }
        for &block in shape.own_blocks() {
            let terminator = f.terminator(block);
            match (f.op(terminator), f.succs(block)) {
                (Op::Jump, _) => {}
                (Op::Branch, [first, second]) if shape.contains(first.block) != shape.contains(second.block) => {
                    let exit = Edge::new(block, usize::from(shape.contains(first.block)));
                    add_guards(f, induction, exit, f.operand(terminator, 0), &mut guards)?;
                }
                _ => return None,
            }
        }
        guards.iter().any(|guard| matches!(guard, Guard::Moving(_))).then_some(Exits::Guarded(guards))
    }

    /// The most iterations that the vector loop can be given, if that is known to be few.
    pub fn known_trips(&self) -> Option<u64> {
        let of_guard = |guard: &Guard| match guard {
            Guard::Moving(trips) => trips.constant(MAX_KNOWN_TRIPS).map(|count| count - 1),
            Guard::Invariant(..) => None,
        };
        match self {
            Exits::Counted(trips) => trips.constant(MAX_KNOWN_TRIPS),
            Exits::Guarded(guards) => guards.iter().filter_map(of_guard).min(),
        }
    }

    /// How many tests an iteration of the scalar loop makes.
    pub fn test_count(&self) -> u32 {
        if let Exits::Guarded(guards) = self { guards.len() as u32 } else { 1 }
    }

    pub fn counting_cost(&self) -> u32 {
        TEST_COST * self.test_count()
    }

    /// Computes, as an `i64`, how many iterations the vector loop may do.
    pub fn emit_count(&self, b: &mut Builder) -> Value {
        let guards = match self {
            Exits::Counted(trips) => {
                let last = trips.emit_last_iteration(b);
                return b.binary_imm(Op::Add, last, 1);
            }
            Exits::Guarded(guards) => guards,
        };
        let mut least = None;
        for guard in guards {
            let count = match *guard {
                Guard::Moving(ref trips) => trips.emit_last_iteration(b),
                Guard::Invariant(condition, wanted) => {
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

fn add_guards(f: &Function, induction: &Induction, exit: Edge, root: Value, guards: &mut Vec<Guard>) -> Option<()> {
    let wanted = exit.succ_index == 1;
    let mut pending: SmallVec<[Value; 4]> = smallvec![root];
    while let Some(condition) = pending.pop() {
        match (f.op(condition), f.operands(condition), wanted) {
            _ if guards.len() + pending.len() == MAX_GUARDS => return None,
            _ if induction.shape.is_invariant(f, condition) => guards.push(Guard::Invariant(condition, wanted)),
            (Op::And, both, true) | (Op::Or, both, false) => pending.extend_from_slice(both),
            (Op::Select, &[first, second, no], true) if f.is_zero(no) => pending.extend([first, second]),
            (Op::Select, &[first, yes, second], false) if f.const_bits(yes) == Some(1) => {
                pending.extend([first, second])
            }
            _ => guards.push(Guard::Moving(Trips::of_test(f, induction, exit, condition).filter(Trips::approaches)?)),
        }
    }
    Some(())
}
