//! Scalar replacement of objects.
//!
//! An object that is only read, written at constant offsets and named in states is never allocated. Each field becomes
//! an SSA variable, and each state says how to build the object from the fields' values there. Once an object is gone,
//! those that only it held may follow.

use graver_ir::analysis::budget;
use graver_ir::{Bundle, BundleKind, Function, Module, Op, Role, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{after_return, remove_call, split_offset};
use crate::ssa::SsaUpdater;
use crate::{Context, Pass};

const MAX_FIELDS: usize = 32;
/// A state with this many frames and objects takes no more. Each state of a long list would otherwise describe all of it.
const MAX_BUNDLES: usize = 24;
/// The work of all replacements together, for each value of the function.
const WORK_PER_VALUE: usize = 64;

#[derive(Default)]
pub(super) struct ScalarizeObjects {
    candidates: Vec<Value>,
    fields: Vec<(i64, Type)>,
    /// What each user of the object in hand does.
    touches: FxHashMap<Value, Touch>,
    /// Those users, block by block and in order.
    ordered: Vec<(Value, Touch)>,
    /// The pointers into the object, each after the one that it is derived from.
    pointers: Vec<Value>,
    ssa: SsaUpdater,
    scanned: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Touch {
    /// Of this field.
    Load(usize),
    Store(usize),
    State,
    /// A barrier, which goes with the object.
    Barrier,
}

impl Pass for ScalarizeObjects {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.is_managed() {
            return;
        }
        let limit = self.ssa.work() + self.scanned + budget(WORK_PER_VALUE, f.value_count());
        self.candidates.clear();
        self.candidates.extend(f.values().filter(|&node| cx.module.role(f, node) == Some(Role::Allocate)));
        while let Some(object) = self.candidates.pop().filter(|_| self.ssa.work() + self.scanned <= limit) {
            if cx.module.role(f, object) == Some(Role::Allocate)
                && self.survey(cx.module, f, object).is_some()
                && cx.rewrites.allow()
            {
                let drops_edges = self.touches.keys().chain([&object]).any(|&node| f.op(node) == Op::Invoke);
                self.replace(f, object);
                if drops_edges {
                    self.scanned += f.block_count();
                    cx.analyses.remove_unreachable_blocks(f);
                }
            }
        }
    }
}

impl ScalarizeObjects {
    /// `None` if the object must exist.
    fn survey(&mut self, module: &Module, f: &Function, object: Value) -> Option<()> {
        let header_bytes = module.operation(f, object)?.header_bytes;
        self.fields.clear();
        self.touches.clear();
        self.pointers.clear();
        self.pointers.push(object);
        let mut next = 0;
        while let Some(&pointer) = self.pointers.get(next) {
            next += 1;
            let (_, offset) = Some(split_offset(f, pointer)).filter(|split| split.0 == object)?;
            for slot in f.uses(pointer) {
                self.scanned += 1;
                let user = f.user(slot);
                let position = f.operand_index(slot);
                let is_plain = || position == 0 && f.mem(user).is_simple() && offset >= header_bytes.into();
                let touch = match f.op(user) {
                    Op::PtrAdd if position == 0 => {
                        self.pointers.push(user);
                        continue;
                    }
                    Op::Load if is_plain() => Touch::Load(self.field(offset, f.ty(user))?),
                    Op::Store if is_plain() => Touch::Store(self.field(offset, f.ty(f.operand(user, 1)))?),
                    Op::Publish => Touch::Barrier,
                    Op::Call | Op::Invoke => match module.role(f, user) {
                        Some(Role::Barrier | Role::OldBarrier) if f.operand(user, 1) == object => Touch::Barrier,
                        _ if pointer != object || position <= f.call_args(user).len() => return None,
                        _ => has_room(f.call_site(user).bundles()).then_some(Touch::State)?,
                    },
                    _ => return None,
                };
                self.touches.insert(user, touch);
            }
        }
        let is_described = f.call_args(object).iter().all(|&arg| fits_state(f.ty(arg)));
        (is_described || !self.touches.values().any(|&touch| touch == Touch::State)).then_some(())
    }

    fn field(&mut self, offset: i64, ty: Type) -> Option<usize> {
        let end = |(offset, ty): (i64, Type)| offset.saturating_add(ty.store_size().into());
        match self.fields.iter().position(|&known| known.0 < end((offset, ty)) && offset < end(known)) {
            Some(index) => (self.fields[index] == (offset, ty)).then_some(index),
            None => {
                self.fields.push((offset, ty));
                (fits_state(ty) && self.fields.len() <= MAX_FIELDS).then_some(self.fields.len() - 1)
            }
        }
    }

    fn replace(&mut self, f: &mut Function, object: Value) {
        let mut blocks: Vec<_> = self.touches.keys().map(|&user| f.block(user)).collect();
        blocks.sort_unstable();
        blocks.dedup();
        self.ordered.clear();
        for node in blocks.into_iter().flat_map(|block| f.nodes(block)) {
            self.scanned += 1;
            self.ordered.extend(self.touches.get(&node).map(|&touch| (node, touch)));
        }
        for &(call, _) in self.ordered.iter().filter(|touch| touch.1 == Touch::State) {
            describe(f, call, object);
        }
        (0..self.fields.len()).for_each(|field| self.promote(f, object, field));
        // A load may be what another field was given, so only now do the loads go.
        for &(node, touch) in &self.ordered {
            match touch {
                Touch::Load(_) => f.replace(node, f.operand(node, 0)),
                Touch::Store(_) => self.candidates.push(f.operand(node, 1)),
                Touch::State | Touch::Barrier => {}
            }
        }
        for &(node, _) in self.ordered.iter().filter(|touch| matches!(touch.1, Touch::Store(_) | Touch::Barrier)) {
            remove_call(f, node);
        }
        self.pointers.drain(1..).rev().for_each(|pointer| f.remove(pointer));
        remove_call(f, object);
    }

    /// Gives each state the field's value, and each load that value in place of its address.
    fn promote(&mut self, f: &mut Function, object: Value, field: usize) {
        let (offset, ty) = self.fields[field];
        let zero = f.constant(ty, 0);
        let birthplace = f.block(after_return(f, object));
        self.ssa.reset(ty);
        self.ssa.define(birthplace, zero);
        for &(store, _) in self.ordered.iter().filter(|touch| touch.1 == Touch::Store(field)) {
            self.ssa.define(f.block(store), f.operand(store, 1));
        }
        let mut current = None;
        for &(node, touch) in &self.ordered {
            let block = f.block(node);
            if touch == Touch::Store(field) {
                current = Some((block, f.operand(node, 1)));
            } else if touch == Touch::Load(field) || touch == Touch::State {
                let value = match current.filter(|known| known.0 == block) {
                    Some((_, value)) => value,
                    None if block == birthplace => zero,
                    None => self.ssa.value_at_start(f, block),
                };
                match touch {
                    Touch::State if value != zero => add_field(f, node, offset, value),
                    Touch::State => {}
                    _ => f.set_operand(node, 0, value),
                }
            }
        }
    }
}

fn has_room(state: &[Bundle]) -> bool {
    state[0].kind == BundleKind::Frame && state.len() < MAX_BUNDLES
}

fn fits_state(ty: Type) -> bool {
    !ty.is_vector()
        && (ty.is_ptr()
            || matches!(ty, Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64))
}

/// Adds a description of `object`, as yet without fields, to the state of `call`, and names that in its place.
fn describe(f: &mut Function, call: Value, object: Value) {
    let mut bundles = SmallVec::<[Bundle; 4]>::from(f.call_site(call).bundles());
    let number = bundles.iter().filter(|bundle| bundle.kind == BundleKind::Object).count();
    let name = f.constant(Type::VIRTUAL_OBJECT, number as u64);
    let mut values: Vec<Value> = f.state_values(call).iter().map(|&it| if it == object { name } else { it }).collect();
    let count = f.call_args(object).len();
    values.push(f.constant(Type::I32, count as u64));
    values.extend_from_slice(f.call_args(object));
    bundles.push(Bundle { kind: BundleKind::Object, len: 1 + count as u32 });
    f.set_state(call, &bundles, &values);
}

/// To the last object of the state.
fn add_field(f: &mut Function, call: Value, offset: i64, value: Value) {
    let mut bundles = SmallVec::<[Bundle; 4]>::from(f.call_site(call).bundles());
    bundles.last_mut().expect("an object").len += 2;
    for operand in [f.signed_constant(Type::I64, offset), value] {
        f.push_operand(call, operand);
    }
    f.call_site_mut(call).set_state(&bundles);
}
