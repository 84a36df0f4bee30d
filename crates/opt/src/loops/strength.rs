//! Fits a loop's address arithmetic and counters to the target, just before selection.
//!
//! - An address that walks through memory becomes `base + counter * scale + offset`, if the target scales for free, or
//!   else a pointer of its own plus an offset. Addresses a constant apart share the base or the pointer.
//! - So does one that moves by an invariant, as down the column of a matrix.
//! - A counter that only decides when the loop ends gives that job to another.
//! - Each increment moves after the last use of the old value, so that both can have one register.
//!
//! Keeps the CFG, but for preheaders.

use graver_ir::analysis::{Analyses, Dominators};
use graver_ir::{Flags, Function, IntPred, NodeData, Op, TargetCosts, Type, Value};
use smallvec::SmallVec;

use super::induction::{Counter, Evolution, Induction, Linear, Trips};
use super::shape::{Shape, prepare_loops};
use crate::edit::remove_if_dead;
use crate::{Context, Pass, Rewrites};

/// A loop with more blocks of its own has too much else going on for any of this to matter.
const MAX_BLOCKS: usize = 32;
const MAX_COUNTERS: usize = 12;
/// Each takes two registers.
const MAX_PRODUCTS: usize = 3;
/// A call in this share of the iterations leaves the loop its registers.
const RARE: f32 = 0.01;

#[derive(Default)]
pub(crate) struct Strength {
    addresses: Vec<Value>,
}

impl Pass for Strength {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        cx.analyses.need_frequencies(f);
        let Analyses { loops, dominators, frequencies, .. } = &*cx.analyses;
        for id in loops.iter().filter(|&id| loops.own_blocks(id).len() <= MAX_BLOCKS) {
            let Some(shape) = Shape::of(f, loops, id) else { continue };
            let mut induction = Induction::of(f, shape);
            if !(1..=MAX_COUNTERS).contains(&induction.counters.len()) {
                continue;
            }
            let is_hot_call = |node: Value| {
                matches!(f.op(node), Op::Call | Op::Invoke)
                    && frequencies.of(f.block(node)) > RARE * frequencies.of(shape.header)
            };
            if loops.is_innermost(id) && !shape.own_nodes(f).any(is_hot_call) {
                self.addresses.clear();
                self.addresses.extend(shape.own_nodes(f).filter(|&node| f.op(node) == Op::PtrAdd));
                let mut reducer =
                    Reducer { induction, target: cx.target, dominators, groups: SmallVec::new(), products: 0 };
                // Last first, so that the parts of an address are gone before their turn.
                for &address in self.addresses.iter().rev() {
                    reducer.reduce(f, address, &mut cx.rewrites);
                }
                induction = Induction::of(f, shape);
            }
            replace_exit_test(f, &mut induction, &mut cx.rewrites);
            for counter in &induction.counters {
                delay_increment(f, &shape, dominators, counter, &mut cx.rewrites);
            }
        }
    }
}

/// Addresses that are a constant apart.
struct Group {
    /// The address that `base + index * scale` is.
    evolution: Evolution,
    base: Value,
    index: Option<(Value, u64)>,
}

struct Reducer<'a> {
    induction: Induction<'a>,
    target: &'a dyn TargetCosts,
    dominators: &'a Dominators,
    groups: SmallVec<[Group; 4]>,
    products: usize,
}

fn without_offset(f: &Function, pointer: Value) -> Value {
    if f.op(pointer) == Op::PtrAdd && f.is_constant(f.operand(pointer, 1)) { f.operand(pointer, 0) } else { pointer }
}

/// The type that is loaded or stored at an address, as far as its first user tells.
fn accessed_type(f: &Function, address: Value) -> Type {
    f.users(address).next().map_or(Type::I8, |user| f.accessed_type(user))
}

impl Reducer<'_> {
    fn reduce(&mut self, f: &mut Function, address: Value, rewrites: &mut Rewrites) {
        if f.op(address) != Op::PtrAdd || self.is_free(f, address) {
            return;
        }
        let Some(evolution) = self.induction.evolution(f, address) else {
            self.reduce_product(f, address, rewrites);
            return;
        };
        if evolution.step == 0 {
            return;
        }
        let distance = |group: &Group| evolution.start.constant.wrapping_sub(group.evolution.start.constant);
        let place = self.groups.iter().position(|group| {
            (group.evolution.step, &group.evolution.start.terms) == (evolution.step, &evolution.start.terms)
                && self.target.is_cheap_offset(distance(group))
        });
        let index = self.free_index(f, &evolution, accessed_type(f, address));
        let has_room =
            self.groups.len() + self.induction.counters.len() < self.target.integer_registers() as usize * 2 / 3;
        // A pointer of its own steps in every iteration, so it must be needed in each.
        let pays = index.is_some() || self.dominators.dominates(f.block(address), self.induction.shape.latch);
        if !(place.is_some() || has_room && pays) || !rewrites.allow() {
            return;
        }
        if place.is_none() {
            let group = self.new_group(f, &evolution, index);
            self.groups.push(group);
        }
        let group = &self.groups[place.unwrap_or(self.groups.len() - 1)];
        let mut b = f.before(address);
        let pointer = group.index.map_or(group.base, |(index, scale)| b.ptr_add(group.base, index, scale, Flags::NONE));
        let pointer = b.offset(pointer, distance(group), Flags::NONE);
        f.replace_uses(address, pointer);
        remove_if_dead(f, address);
    }

    /// Gives a pointer of its own to an address in which a counter is multiplied by an invariant.
    fn reduce_product(&mut self, f: &mut Function, address: Value, rewrites: &mut Rewrites) -> Option<()> {
        let shape = self.induction.shape;
        let sum = (f.ty(address) == Type::PTR).then(|| self.induction.linear(f, address))?;
        let mut moving = sum.terms.iter().copied().filter(|&(term, _)| !shape.is_invariant(f, term));
        let (product, scale) = moving.next().filter(|&(term, _)| f.op(term) == Op::Mul && moving.next().is_none())?;
        let [left, right] = f.args(product);
        let (varying, stride) = if shape.is_invariant(f, right) { (left, right) } else { (right, left) };
        let evolution = self.induction.evolution(f, varying).filter(|_| shape.is_invariant(f, stride))?;
        let has_room = self.products < MAX_PRODUCTS && self.dominators.dominates(f.block(address), shape.latch);
        (has_room && rewrites.allow()).then(|| {
            self.products += 1;
            let mut b = shape.in_preheader(f);
            let first = evolution.start.emit(&mut b, Type::I64);
            let first = b.binary(Op::Mul, first, stride);
            let step = b.binary_imm(Op::Mul, stride, evolution.step.wrapping_mul(scale));
            let mut start = sum.clone();
            start.add_term(product, scale.wrapping_neg());
            start.add_term(first, scale);
            let start = start.emit(&mut b, Type::PTR);
            let phi = f.add_phi(shape.header, Type::PTR, &[]);
            let next = f.before(f.terminator(shape.latch)).ptr_add(phi, step, 1, Flags::NONE);
            shape.set_phi(f, phi, start, next);
            f.replace_uses(address, phi);
            remove_if_dead(f, address);
        })
    }

    /// Whether an addressing mode computes the address from what the loop holds anyway.
    fn is_free(&self, f: &Function, address: Value) -> bool {
        let is_held = |value| {
            self.induction.shape.is_invariant(f, value)
                || self.induction.counters.iter().any(|counter| value == counter.phi || value == counter.next)
        };
        let sum = without_offset(f, address);
        is_held(address)
            || is_held(sum)
            || f.op(sum) == Op::PtrAdd
                && is_held(without_offset(f, f.operand(sum, 0)))
                && is_held(f.operand(sum, 1))
                && self.target.is_free_scale(f.scale(sum), accessed_type(f, address))
    }

    /// A counter that keeps pace with the address when it is scaled for free.
    fn free_index(&self, f: &Function, evolution: &Evolution, accessed: Type) -> Option<(Value, u64)> {
        self.induction.counters.iter().filter(|counter| f.ty(counter.phi) == Type::I64).find_map(|counter| {
            let scale = u64::try_from(evolution.step.checked_div(counter.step)?).ok()?;
            let is_exact = evolution.step % counter.step == 0;
            (is_exact && self.target.is_free_scale(scale, accessed)).then_some((counter.phi, scale))
        })
    }

    fn new_group(&self, f: &mut Function, evolution: &Evolution, index: Option<(Value, u64)>) -> Group {
        let shape = &self.induction.shape;
        let mut evolution = evolution.clone();
        let mut start = evolution.start.clone();
        if let Some((counter, scale)) = index {
            start = start.plus(&self.induction.linear(f, shape.start_of(f, counter)), -(scale as i64));
            // Without its constant, the base is often a value that is there already.
            if self.target.is_cheap_offset(start.constant) {
                evolution.start = evolution.start.offset(start.constant.wrapping_neg());
                start = Linear { constant: 0, ..start };
            }
        }
        let mut base = start.emit(&mut shape.in_preheader(f), Type::PTR);
        if index.is_none() {
            let phi = f.add_phi(shape.header, Type::PTR, &[]);
            let next = f.before(f.terminator(shape.latch)).offset(phi, evolution.step, Flags::NONE);
            shape.set_phi(f, phi, std::mem::replace(&mut base, phi), next);
        }
        Group { evolution, base, index }
    }
}

fn replace_exit_test(f: &mut Function, induction: &mut Induction, rewrites: &mut Rewrites) {
    let Some(trips) = Trips::of(f, induction).filter(|trips| f.has_one_use(trips.compare)) else { return };
    let shape = induction.shape;
    let only_counts = |counter: &Counter| {
        let own = [counter.phi, counter.next, trips.compare];
        own[..2].contains(&trips.tested) && own[..2].iter().all(|&value| f.users(value).all(|user| own.contains(&user)))
    };
    // The heir must not come round to its final value early. A pointer would run out of addresses first.
    let can_inherit = |counter: &Counter| {
        let period_bits = f.ty(counter.phi).bits() - counter.step.trailing_zeros();
        !only_counts(counter)
            && f.operands(counter.next).first() == Some(&counter.phi)
            && (period_bits >= trips.ty.bits() || f.ty(counter.phi).is_ptr() && shape.runs_to_latch(f))
    };
    let Some(place) = induction.counters.iter().position(only_counts) else { return };
    let Some(&heir) = induction.counters.iter().find(|counter| can_inherit(counter)) else { return };
    if !trips.is_computable(f, induction) || !rewrites.allow() {
        return;
    }
    // The branch now depends on the heir, which must therefore never be poison.
    let mut start = shape.start_of(f, heir.phi);
    let ty = f.ty(heir.phi);
    if !matches!(f.op(start), Op::Const | Op::Symbol | Op::Alloca) {
        start = shape.in_preheader(f).op(Op::Freeze, &[start]);
        shape.set_phi(f, heir.phi, start, heir.next);
    }
    f.set_flags(heir.next, Flags::NONE);
    let evolution = Evolution { start: induction.linear(f, start).offset(heir.step), step: heir.step };
    let mut b = shape.in_preheader(f);
    let last = trips.emit_last_iteration(&mut b);
    let end = evolution.emit_at(&mut b, last, ty);
    let pred = if trips.exit.succ_index == 0 { IntPred::Eq } else { IntPred::Ne };
    let test = f.before(f.terminator(shape.latch)).icmp(pred, heir.next, end);
    f.replace(trips.compare, test);
    let retired = induction.counters.remove(place);
    f.remove(retired.next);
    f.remove(retired.phi);
}

fn delay_increment(
    f: &mut Function,
    shape: &Shape,
    dominators: &Dominators,
    counter: &Counter,
    rewrites: &mut Rewrites,
) {
    let Counter { phi, next, step } = *counter;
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
        if let (true, Some(bound)) = (f.operand(test, 0) == phi, f.const_signed(f.operand(test, 1)))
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
