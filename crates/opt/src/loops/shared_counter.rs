//! Merges induction variables that move in step, as the pointers and lengths of zipped iterators do.
//!
//! One counter goes up from zero by their common stride. A pointer becomes its start plus the counter, which an addressing
//! mode adds for free. A test of a variable becomes a test of the counter against the distance to go. A variable with
//! any other use stays.

use graver_ir::analysis::LoopShape;
use graver_ir::values::known_bits;
use graver_ir::{Flags, Function, IntPred, Module, Op, TargetCosts, Type, Value};
use smallvec::SmallVec;

use crate::Rewrites;
use crate::analysis::address::constant_step;
use crate::analysis::scalar_evolution::{InductionVariable, ScalarEvolution};

/// The counter takes a register and a step of its own.
const MIN_VARIABLES: usize = 3;
/// How far back the low zeros of a start are looked for.
const MAX_DEPTH: u32 = 4;

/// A use of a variable that the counter can serve.
#[derive(Clone, Copy)]
enum CountedUse {
    /// The first operand of an access, or of a constant offset.
    Address,
    /// A comparison that says whether the variable equals `bound`, or with `Ne` whether it doesn't.
    Test { pred: IntPred, bound: Option<Value> },
}

struct Member {
    variable: InductionVariable,
    /// Each user, with which of the variable's two values it uses.
    uses: SmallVec<[(Value, Value, CountedUse); 4]>,
}

/// Returns whether anything changed.
pub(super) fn share_counter(
    f: &mut Function,
    module: &Module,
    target: &dyn TargetCosts,
    evolution: &ScalarEvolution,
    rewrites: &mut Rewrites,
) -> bool {
    let variables = &evolution.variables;
    if variables.len() < MIN_VARIABLES || variables.len() >= target.integer_registers() as usize * 2 / 3 {
        return false;
    }
    let may_join = |variable: &&InductionVariable| match f.ty(variable.phi) {
        Type::I64 => variable.step != i64::MIN,
        Type::PTR => variable.step > 0 && target.has_indexed_offsets(),
        _ => false,
    };
    let mut members: Vec<Member> =
        variables.iter().filter(may_join).filter_map(|&it| Member::of(f, module, &evolution.shape, it)).collect();
    let with_stride = |stride: i64| members.iter().filter(|member| member.variable.step.abs() == stride).count();
    let mut strides = members.iter().map(|member| member.variable.step.abs());
    let Some(stride) = strides.find(|&stride| with_stride(stride) >= MIN_VARIABLES) else { return false };
    if !rewrites.allow() {
        return false;
    }
    members.retain(|member| member.variable.step.abs() == stride);

    let shape = &evolution.shape;
    let phi = f.add_phi(shape.header, Type::I64, &[]);
    let first = f.nodes(shape.header).find(|&node| f.op(node) != Op::Phi).expect("a block has a terminator");
    let next = f.before(first).binary_imm(Op::Add, phi, stride);
    let zero = f.constant(Type::I64, 0);
    shape.set_phi(f, phi, zero, next);
    for member in &members {
        member.replace(f, evolution, InductionVariable { phi, next, step: stride });
    }
    true
}

impl Member {
    fn of(f: &Function, module: &Module, shape: &LoopShape, variable: InductionVariable) -> Option<Member> {
        let InductionVariable { phi, next, .. } = variable;
        if !matches!(f.op(next), Op::Add | Op::PtrAdd) || f.operand(next, 0) != phi {
            return None;
        }
        let mut uses = SmallVec::new();
        for value in [phi, next] {
            for user in f.users(value).filter(|&user| user != phi && user != next) {
                let (&first, others) = f.operands(user).split_first()?;
                if !shape.contains(f.block(user)) || first != value || others.contains(&value) {
                    return None;
                }
                let kind = match f.op(user) {
                    Op::Load | Op::Store => CountedUse::Address,
                    Op::PtrAdd if constant_step(f, user).is_some() => CountedUse::Address,
                    Op::ICmp => as_equality(f, module, shape, &variable, user)?,
                    _ => return None,
                };
                uses.push((user, value, kind));
            }
        }
        Some(Member { variable, uses })
    }

    fn replace(&self, f: &mut Function, evolution: &ScalarEvolution, counter: InductionVariable) {
        let InductionVariable { phi, next, step } = self.variable;
        let shape = &evolution.shape;
        let start = shape.start_of(f, phi);
        for &(user, value, kind) in &self.uses {
            let count = if value == phi { counter.phi } else { counter.next };
            match kind {
                CountedUse::Address => {
                    let address = f.before(user).ptr_add(start, count, 1, Flags::NONE);
                    f.set_operand(user, 0, address);
                }
                CountedUse::Test { pred, bound } => {
                    let bound = bound.unwrap_or_else(|| f.constant(Type::I64, 0));
                    let [from, to] = if step > 0 { [start, bound] } else { [bound, start] };
                    let distance = evolution.linear(f, to).plus(&evolution.linear(f, from), -1);
                    let distance = distance.emit(&mut shape.in_preheader(f), Type::I64);
                    let test = f.before(user).icmp(pred, count, distance);
                    f.replace(user, test);
                }
            }
        }
        f.remove(next);
        f.remove(phi);
    }
}

/// A multiple of 32 is at most 31 only if it is zero, for which the bound is `None`.
fn as_equality(
    f: &Function,
    module: &Module,
    shape: &LoopShape,
    variable: &InductionVariable,
    compare: Value,
) -> Option<CountedUse> {
    let pred = f.int_pred(compare);
    let bound = f.operand(compare, 1);
    if pred.is_equality() {
        return shape.is_invariant(f, bound).then_some(CountedUse::Test { pred, bound: Some(bound) });
    }
    if f.ty(bound) != Type::I64 {
        return None;
    }
    let (pred, greatest_low) = match pred {
        IntPred::Ugt => (IntPred::Ne, f.const_bits(bound)?),
        IntPred::Ult => (IntPred::Eq, f.const_bits(bound)?.checked_sub(1)?),
        _ => return None,
    };
    let start = known_bits(f, module, shape.start_of(f, variable.phi), MAX_DEPTH);
    let zeros = start.trailing_zeros().min(variable.step.trailing_zeros());
    (greatest_low >> zeros == 0).then_some(CountedUse::Test { pred, bound: None })
}
