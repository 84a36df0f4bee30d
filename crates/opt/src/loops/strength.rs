//! Loop strength reduction: fits address arithmetic and induction variables to the target, just before selection.
//!
//! - An address that walks through memory becomes `base + variable * scale + offset`, if the target scales for free, or
//!   else a pointer of its own plus an offset. Addresses a constant apart share the base or the pointer.
//! - So does one that moves by an invariant, as down the column of a matrix.
//! - Variables that move in step [share a counter](super::shared_counter).
//! - A variable that only decides when the loop ends gives that job to another (linear function test replacement).
//! - Each increment moves after the last use of the old value, so that both can have one register.
//!
//! Keeps the CFG, but for preheaders.

use graver_ir::analysis::{Dominators, LoopShape};
use graver_ir::{Flags, Function, IntPred, NodeData, Op, TargetCosts, Type, Value};
use smallvec::SmallVec;

use super::prepare::prepare_loops;
use super::shared_counter::share_counter;
use crate::analysis::address::constant_step;
use crate::analysis::scalar_evolution::{AddRec, ExitTest, InductionVariable, Linear, LinearTerm, ScalarEvolution};
use crate::{Context, Pass, Rewrites};

/// A loop with more blocks of its own has too much else going on for any of this to matter.
const MAX_BLOCKS: usize = 32;
const MAX_VARIABLES: usize = 12;
/// Each takes two registers.
const MAX_PRODUCTS: usize = 3;
/// A call in this share of the iterations leaves the loop its registers.
const RARE_CALL_SHARE: f32 = 0.01;
/// A pointer that repeats only after two to this power of steps takes years to do so.
const ENDLESS_PERIOD_BITS: u32 = 56;

#[derive(Default)]
pub(crate) struct ReduceStrength {
    addresses: Vec<Value>,
}

impl Pass for ReduceStrength {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        cx.analyses.need_frequencies(f);
        let loops = cx.analyses.loops(f);
        let dominators = cx.analyses.dominators(f);
        let frequencies = cx.analyses.frequencies(f);
        for id in loops.iter().filter(|&id| loops.own_blocks(id).len() <= MAX_BLOCKS) {
            let Some(shape) = LoopShape::of(f, loops, id) else { continue };
            let mut evolution = ScalarEvolution::of(f, shape);
            if !(1..=MAX_VARIABLES).contains(&evolution.variables.len()) {
                continue;
            }
            let is_hot_call = |node: Value| {
                matches!(f.op(node), Op::Call | Op::Invoke)
                    && frequencies.of(f.block(node)) > RARE_CALL_SHARE * frequencies.of(shape.header)
            };
            if loops.is_innermost(id) && !shape.own_nodes(f).any(is_hot_call) {
                self.addresses.clear();
                self.addresses.extend(shape.own_nodes(f).filter(|&node| f.op(node) == Op::PtrAdd));
                let mut reducer =
                    AddressReducer { evolution, target: cx.target, dominators, groups: SmallVec::new(), products: 0 };
                // Last first, so that the parts of an address are gone before their turn.
                for &address in self.addresses.iter().rev() {
                    reducer.reduce(f, address, &mut cx.rewrites);
                }
                evolution = ScalarEvolution::of(f, shape);
                if share_counter(f, cx.module, cx.target, &evolution, &mut cx.rewrites) {
                    evolution = ScalarEvolution::of(f, shape);
                }
            }
            replace_exit_test(f, &mut evolution, &mut cx.rewrites);
            for variable in &evolution.variables {
                delay_increment(f, &shape, dominators, variable, &mut cx.rewrites);
            }
        }
    }
}

/// Addresses that are a constant apart.
struct AddressGroup {
    /// The address that `base + index * scale` is.
    add_rec: AddRec,
    base: Value,
    index: Option<(Value, u64)>,
}

struct AddressReducer<'a> {
    evolution: ScalarEvolution<'a>,
    target: &'a dyn TargetCosts,
    dominators: &'a Dominators,
    groups: SmallVec<[AddressGroup; 4]>,
    products: usize,
}

fn without_offset(f: &Function, pointer: Value) -> Value {
    if constant_step(f, pointer).is_some() { f.operand(pointer, 0) } else { pointer }
}

/// Whether a variable keeps counting where its flags make it poison. One that steps by a disjoint `Or` doesn't.
fn steps_by_sums(f: &Function, variable: &InductionVariable) -> bool {
    let stepped_from = |&value: &Value| {
        let is_sum = matches!(f.op(value), Op::Add | Op::Sub | Op::PtrAdd) && f.op(f.operand(value, 1)) == Op::Const;
        is_sum.then(|| f.operand(value, 0))
    };
    std::iter::successors(Some(variable.next), stepped_from).any(|value| value == variable.phi)
}

/// Keeps a variable that [steps by sums](steps_by_sums) from being poison, and gives its start.
fn prevent_poison(f: &mut Function, shape: &LoopShape, variable: &InductionVariable) -> Value {
    let mut start = shape.start_of(f, variable.phi);
    if !matches!(f.op(start), Op::Const | Op::Symbol | Op::Alloca | Op::Freeze) {
        start = shape.in_preheader(f).op(Op::Freeze, &[start]);
        shape.set_phi(f, variable.phi, start, variable.next);
    }
    let mut step = variable.next;
    while step != variable.phi {
        f.set_flags(step, Flags::NONE);
        step = f.operand(step, 0);
    }
    start
}

/// The type that is loaded or stored at an address, as far as its first user tells.
fn accessed_type(f: &Function, address: Value) -> Type {
    f.users(address).next().map_or(Type::I8, |user| f.accessed_type(user))
}

impl AddressReducer<'_> {
    fn reduce(&mut self, f: &mut Function, address: Value, rewrites: &mut Rewrites) {
        if f.op(address) != Op::PtrAdd || self.is_free(f, address) {
            return;
        }
        let Some(add_rec) = self.evolution.add_rec(f, address) else {
            self.reduce_product(f, address, rewrites);
            return;
        };
        if add_rec.step == 0 {
            return;
        }
        let distance = |group: &AddressGroup| add_rec.start.constant.wrapping_sub(group.add_rec.start.constant);
        let existing = self.groups.iter().position(|group| {
            group.add_rec.step == add_rec.step
                && group.add_rec.start.terms == add_rec.start.terms
                && self.target.is_cheap_offset(distance(group))
        });
        let index = match existing {
            Some(group) => self.groups[group].index,
            None => self.free_index(f, &add_rec, accessed_type(f, address)),
        };
        let has_room =
            self.groups.len() + self.evolution.variables.len() < self.target.integer_registers() as usize * 2 / 3;
        // A pointer of its own steps in every iteration, so it must be needed in each.
        let pays = index.is_some() || self.dominators.dominates(f.block(address), self.evolution.shape.latch);
        if !(existing.is_some() || has_room && pays) || !rewrites.allow() {
            return;
        }
        if let Some(variable) = index.and_then(|(phi, _)| self.evolution.variable(phi))
            && self.may_add_poison(f, variable, address)
        {
            prevent_poison(f, &self.evolution.shape, variable);
        }
        if existing.is_none() {
            let group = self.new_group(f, &add_rec, index);
            self.groups.push(group);
        }
        let group = &self.groups[existing.unwrap_or(self.groups.len() - 1)];
        let mut b = f.before(address);
        let pointer = match group.index {
            Some((index, scale)) => b.ptr_add(group.base, index, scale, Flags::NONE),
            None => group.base,
        };
        let pointer = b.offset(pointer, distance(group), Flags::NONE);
        f.replace_uses(address, pointer);
        f.remove_if_dead(address);
    }

    /// Gives a pointer of its own to an address in which an add recurrence is multiplied by an invariant.
    fn reduce_product(&mut self, f: &mut Function, address: Value, rewrites: &mut Rewrites) {
        let shape = self.evolution.shape;
        if f.ty(address) != Type::PTR {
            return;
        }
        let sum = self.evolution.linear(f, address);
        let mut moving = sum.terms.iter().filter(|term| !shape.is_invariant(f, term.value));
        let Some(&LinearTerm { value: product, factor: scale }) = moving.next() else { return };
        if f.op(product) != Op::Mul || moving.next().is_some() {
            return;
        }
        let [left, right] = f.args(product);
        let (varying, stride) = if shape.is_invariant(f, right) { (left, right) } else { (right, left) };
        let Some(add_rec) = self.evolution.add_rec(f, varying) else { return };
        let has_room = self.products < MAX_PRODUCTS && self.dominators.dominates(f.block(address), shape.latch);
        if !shape.is_invariant(f, stride) || !has_room || !rewrites.allow() {
            return;
        }
        self.products += 1;
        let mut b = shape.in_preheader(f);
        let first = add_rec.start.emit(&mut b, Type::I64);
        let first = b.binary(Op::Mul, first, stride);
        let step = b.binary_imm(Op::Mul, stride, add_rec.step.wrapping_mul(scale));
        let mut start = sum.clone();
        start.add_term(product, scale.wrapping_neg());
        start.add_term(first, scale);
        let start = start.emit(&mut b, Type::PTR);
        let phi = f.add_phi(shape.header, Type::PTR, &[]);
        let next = f.before(f.terminator(shape.latch)).ptr_add(phi, step, 1, Flags::NONE);
        shape.set_phi(f, phi, start, next);
        f.replace_uses(address, phi);
        f.remove_if_dead(address);
    }

    /// Whether an addressing mode computes the address from what the loop holds anyway.
    fn is_free(&self, f: &Function, address: Value) -> bool {
        let is_held = |value| self.evolution.shape.is_invariant(f, value) || self.evolution.is_variable(value);
        let sum = without_offset(f, address);
        is_held(address)
            || is_held(sum)
            || f.op(sum) == Op::PtrAdd
                && is_held(without_offset(f, f.operand(sum, 0)))
                && is_held(f.operand(sum, 1))
                && self.target.is_free_scale(f.scale(sum), accessed_type(f, address))
    }

    /// An induction variable that keeps pace with the address when it is scaled for free.
    fn free_index(&self, f: &Function, add_rec: &AddRec, accessed: Type) -> Option<(Value, u64)> {
        // The base takes the start away again, and each use of an undefined start may see another value.
        let is_usable = |variable: &&InductionVariable| {
            f.ty(variable.phi) == Type::I64
                && steps_by_sums(f, variable)
                && !f.is_undef_or_poison(self.evolution.shape.start_of(f, variable.phi))
        };
        self.evolution.variables.iter().filter(is_usable).find_map(|variable| {
            let scale = u64::try_from(add_rec.step.checked_div(variable.step)?).ok()?;
            let is_exact = add_rec.step % variable.step == 0;
            (is_exact && self.target.is_free_scale(scale, accessed)).then_some((variable.phi, scale))
        })
    }

    /// Whether a variable may be poison in an iteration in which the address is not.
    fn may_add_poison(&self, f: &Function, variable: &InductionVariable, address: Value) -> bool {
        let is_part = self.evolution.linear(f, address).terms.iter().any(|term| term.value == variable.phi);
        let is_tested = || {
            f.op(self.evolution.shape.start_of(f, variable.phi)) == Op::Const
                && ExitTest::of_latch(f, &self.evolution).is_some_and(|test| test.stays_if.left == variable.next)
        };
        !is_part && !is_tested()
    }

    fn new_group(&self, f: &mut Function, add_rec: &AddRec, index: Option<(Value, u64)>) -> AddressGroup {
        let shape = &self.evolution.shape;
        let mut add_rec = add_rec.clone();
        let mut start = add_rec.start.clone();
        if let Some((variable, scale)) = index {
            start = start.plus(&self.evolution.linear(f, shape.start_of(f, variable)), -(scale as i64));
            // Without its constant, the base is often a value that is there already.
            if self.target.is_cheap_offset(start.constant) {
                add_rec.start = add_rec.start.offset(start.constant.wrapping_neg());
                start = Linear { constant: 0, ..start };
            }
        }
        let mut base = start.emit(&mut shape.in_preheader(f), Type::PTR);
        if index.is_none() {
            let phi = f.add_phi(shape.header, Type::PTR, &[]);
            let next = f.before(f.terminator(shape.latch)).offset(phi, add_rec.step, Flags::NONE);
            shape.set_phi(f, phi, base, next);
            base = phi;
        }
        AddressGroup { add_rec, base, index }
    }
}

/// Removes an induction variable that only ends the loop, by testing another, its heir, against that one's final value.
fn replace_exit_test(f: &mut Function, evolution: &mut ScalarEvolution, rewrites: &mut Rewrites) {
    let Some(exit_test) = ExitTest::of_latch(f, evolution).filter(|exit_test| f.has_one_use(exit_test.compare)) else {
        return;
    };
    let shape = evolution.shape;
    let only_counts = |variable: &InductionVariable| {
        let values = [variable.phi, variable.next];
        let is_own_user = |user: Value| values.contains(&user) || user == exit_test.compare;
        values.contains(&exit_test.stays_if.left) && values.iter().all(|&value| f.users(value).all(is_own_user))
    };
    // The heir must not come round to its final value early. If other exits may end the loop, its count may be any
    // number. If not, it is one that a program can wait for.
    let can_inherit = |variable: &InductionVariable| {
        let ty = f.ty(variable.phi);
        let period_bits = ty.bits() - variable.step.trailing_zeros();
        let outlasts_any_run = ty.is_ptr() && period_bits >= ENDLESS_PERIOD_BITS && shape.runs_to_latch(f);
        !only_counts(variable)
            && f.operands(variable.next).first() == Some(&variable.phi)
            && steps_by_sums(f, variable)
            && (period_bits >= exit_test.ty.bits() || outlasts_any_run)
    };
    let Some(position) = evolution.variables.iter().position(only_counts) else { return };
    let Some(&heir) = evolution.variables.iter().find(|variable| can_inherit(variable)) else { return };
    if !exit_test.is_computable(f, evolution) || !rewrites.allow() {
        return;
    }
    // The branch now depends on the heir, which must therefore never be poison.
    let start = prevent_poison(f, &shape, &heir);
    let ty = f.ty(heir.phi);
    let add_rec = AddRec::new(evolution.linear(f, start).offset(heir.step), heir.step);
    let mut b = shape.in_preheader(f);
    let last = exit_test.emit_backedge_count(&mut b);
    let end = add_rec.emit_at(&mut b, last, ty);
    let pred = if exit_test.exit.succ_index == 0 { IntPred::Eq } else { IntPred::Ne };
    let test = f.before(f.terminator(shape.latch)).icmp(pred, heir.next, end);
    f.replace(exit_test.compare, test);
    let retired = evolution.variables.remove(position);
    f.remove(retired.next);
    f.remove(retired.phi);
}

/// Moves an increment down to its first use in the latch.
fn delay_increment(
    f: &mut Function,
    shape: &LoopShape,
    dominators: &Dominators,
    variable: &InductionVariable,
    rewrites: &mut Rewrites,
) {
    let InductionVariable { phi, next, step } = *variable;
    if !matches!(f.op(next), Op::Add | Op::PtrAdd) || f.operand(next, 0) != phi {
        return;
    }
    let terminator = f.terminator(shape.latch);
    let test = f.operands(terminator).first().copied().filter(|&test| f.op(test) == Op::ICmp && f.has_one_use(test));
    let can_move = f.uses(next).all(|slot| dominators.dominates(shape.latch, f.use_block(slot)));
    if !can_move || shape.loops.innermost(shape.latch) != Some(shape.id) || !rewrites.allow() {
        return;
    }
    if let Some(test) = test.filter(|&test| f.block(test) == shape.latch) {
        f.move_before(terminator, test);
        // `n-- != 0` is `--n != -1`.
        if f.operand(test, 0) == phi
            && let Some(bound) = f.const_signed(f.operand(test, 1))
            && f.int_pred(test).is_equality()
            && f.op(next) == Op::Add
        {
            let bound = f.signed_constant(f.ty(phi), bound.wrapping_add(step));
            f.set_data(test, NodeData::icmp(f.int_pred(test), f.ty(phi)));
            f.set_operands(test, &[next, bound]);
            f.set_flags(next, Flags::NONE);
        }
    }
    let first_user = f.nodes(shape.latch).find(|&node| f.op(node) != Op::Phi && f.operands(node).contains(&next));
    f.move_before(first_user.unwrap_or(terminator), next);
}
