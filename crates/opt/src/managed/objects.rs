//! Escape analysis and scalar replacement of objects.
//!
//! An object that is only read, written at constant offsets and named in states is never allocated. Each field becomes
//! an SSA variable, and each state says how to build the object from the fields' values there. Once an object is gone,
//! those that only it held may follow.

use std::ops::ControlFlow;

use graver_ir::analysis::budget;
use graver_ir::{Bundle, BundleKind, Function, Module, Op, Role, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{after_return, remove_call};
use crate::analysis::pointer::{PointerUse, PointerWalker, UseKind, UseLimits};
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
    fields: Vec<Field>,
    /// What each user of the object in hand does.
    uses: FxHashMap<Value, ObjectUse>,
    /// Those users, block by block and in order.
    ordered: Vec<(Value, ObjectUse)>,
    /// The pointers into the object, each after the one that it is derived from.
    pointers: Vec<Value>,
    walker: PointerWalker,
    ssa: SsaUpdater,
    scanned: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Field {
    offset: i64,
    ty: Type,
}

impl Field {
    fn end(self) -> i64 {
        self.offset.saturating_add(self.ty.store_size().into())
    }

    fn overlaps(self, other: Field) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ObjectUse {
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
        while let Some(object) = self.candidates.pop()
            && self.ssa.work() + self.scanned <= limit
        {
            if cx.module.role(f, object) == Some(Role::Allocate)
                && self.survey(cx.module, f, object).is_some()
                && cx.rewrites.allow()
            {
                let drops_edges = self.uses.keys().chain([&object]).any(|&node| f.op(node) == Op::Invoke);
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
        self.uses.clear();
        self.pointers.clear();
        self.pointers.push(object);
        let mut walker = std::mem::take(&mut self.walker);
        let walk = walker.for_each_use(f, object, UseLimits::WITHOUT_MERGES, |used| {
            match self.add_use(module, f, object, header_bytes.into(), used) {
                Some(()) => ControlFlow::Continue(()),
                None => ControlFlow::Break(()),
            }
        });
        self.walker = walker;
        if walk.is_break() {
            return None;
        }
        let is_described = f.call_args(object).iter().all(|&arg| fits_state(f.ty(arg)));
        (is_described || !self.uses.values().any(|&object_use| object_use == ObjectUse::State)).then_some(())
    }

    /// `None` if the use needs the object to exist.
    fn add_use(
        &mut self,
        module: &Module,
        f: &Function,
        object: Value,
        header_bytes: i64,
        used: PointerUse,
    ) -> Option<()> {
        self.scanned += 1;
        let user = used.user;
        let offset = used.offset?;
        let is_field = || f.mem(user).is_simple() && offset >= header_bytes;
        let object_use = match (f.op(user), used.kind) {
            (_, UseKind::Offset) => {
                self.pointers.push(user);
                return Some(());
            }
            (Op::Load, UseKind::Read) if is_field() => ObjectUse::Load(self.field(offset, f.ty(user))?),
            (Op::Store, UseKind::Write) if is_field() => ObjectUse::Store(self.field(offset, f.accessed_type(user))?),
            (Op::Publish, _) => ObjectUse::Barrier,
            (Op::Call | Op::Invoke, _) => {
                let is_barrier = matches!(module.role(f, user), Some(Role::Barrier | Role::OldBarrier));
                let is_in_state = f.operand(user, used.position) == object && used.position > f.call_args(user).len();
                if is_barrier && f.operand(user, 1) == object {
                    ObjectUse::Barrier
                } else if is_in_state && has_room(f.call_site(user).bundles()) {
                    ObjectUse::State
                } else {
                    return None;
                }
            }
            _ => return None,
        };
        self.uses.insert(user, object_use);
        Some(())
    }

    /// The number of the field. `None` if it overlaps another, or if a state could not describe it.
    fn field(&mut self, offset: i64, ty: Type) -> Option<usize> {
        let field = Field { offset, ty };
        if let Some(index) = self.fields.iter().position(|known| known.overlaps(field)) {
            return (self.fields[index] == field).then_some(index);
        }
        if !fits_state(ty) || self.fields.len() == MAX_FIELDS {
            return None;
        }
        self.fields.push(field);
        Some(self.fields.len() - 1)
    }

    fn replace(&mut self, f: &mut Function, object: Value) {
        let mut blocks: Vec<_> = self.uses.keys().map(|&user| f.block(user)).collect();
        blocks.sort_unstable();
        blocks.dedup();
        self.ordered.clear();
        for node in blocks.into_iter().flat_map(|block| f.nodes(block)) {
            self.scanned += 1;
            self.ordered.extend(self.uses.get(&node).map(|&object_use| (node, object_use)));
        }
        for &(call, _) in self.ordered.iter().filter(|&&(_, kind)| kind == ObjectUse::State) {
            describe(f, call, object);
        }
        (0..self.fields.len()).for_each(|field| self.promote(f, object, field));
        // A load may be what another field was given, so only now do the loads go.
        for &(node, object_use) in &self.ordered {
            match object_use {
                ObjectUse::Load(_) => f.replace(node, f.operand(node, 0)),
                ObjectUse::Store(_) => self.candidates.push(f.operand(node, 1)),
                ObjectUse::State | ObjectUse::Barrier => {}
            }
        }
        for &(node, _) in
            self.ordered.iter().filter(|(_, kind)| matches!(kind, ObjectUse::Store(_) | ObjectUse::Barrier))
        {
            remove_call(f, node);
        }
        self.pointers.drain(1..).rev().for_each(|pointer| f.remove(pointer));
        remove_call(f, object);
    }

    /// Gives each state the field's value, and each load that value in place of its address.
    fn promote(&mut self, f: &mut Function, object: Value, field: usize) {
        let Field { offset, ty } = self.fields[field];
        let zero = f.constant(ty, 0);
        let allocated_in = f.block(after_return(f, object));
        self.ssa.reset(ty);
        self.ssa.define(allocated_in, zero);
        for &(store, _) in self.ordered.iter().filter(|&&(_, kind)| kind == ObjectUse::Store(field)) {
            self.ssa.define(f.block(store), f.operand(store, 1));
        }
        let mut current = None;
        for &(node, object_use) in &self.ordered {
            let block = f.block(node);
            if object_use == ObjectUse::Store(field) {
                current = Some((block, f.operand(node, 1)));
            } else if object_use == ObjectUse::Load(field) || object_use == ObjectUse::State {
                let value = match current {
                    Some((stored_in, value)) if stored_in == block => value,
                    _ if block == allocated_in => zero,
                    _ => self.ssa.value_at_start(f, block),
                };
                match object_use {
                    ObjectUse::State if value != zero => add_field(f, node, offset, value),
                    ObjectUse::State => {}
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
