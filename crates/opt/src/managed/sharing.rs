//! Thread escape analysis: where another thread may come to see each object.
//!
//! An object is *fresh* if an allocation or a `noalias` call here gave it; all others count as one, which may have any
//! alias. What a value may point to, and what an object may hold, are found without regard to order. Then a forward
//! walk finds which fresh objects may already be shared at each node. A store into one that isn't shares nothing yet.
//! Any use that is not known to be harmless shares all that can be reached from the value.

use graver_ir::analysis::{BlockOrder, refill};
use graver_ir::{EntityRef, Function, Module, Op, ParamFlags, Role, Value};

/// A bit for each fresh object, and one for all others.
pub(super) type Objects = u128;
pub(super) const OTHERS: Objects = 1;

/// After this many sweeps without a fixed point, every object is taken for one of the others.
const MAX_SWEEPS: usize = 16;
/// The width of a reference, and of a compressed one. No narrower value stands for an object.
const REFERENCE_BITS: u32 = 64;
const COMPRESSED_BITS: u32 = 32;

#[derive(Default)]
pub(super) struct Sharing {
    /// For each value.
    targets: Vec<Objects>,
    /// For the call that gives a fresh object, its bit.
    births: Vec<Objects>,
    /// For each object.
    contents: Vec<Objects>,
    /// For each block, what may be shared at its start.
    shared_on_entry: Vec<Objects>,
    /// For a `Publish`, the object that it is about. For any other node, those that it may share.
    subjects: Vec<Objects>,
}

fn members(mut set: Objects) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

/// Whether it grew.
fn grow(set: &mut Objects, added: Objects) -> bool {
    let before = *set;
    *set |= added;
    *set != before
}

impl Sharing {
    pub fn compute(&mut self, module: &Module, f: &Function, order: &BlockOrder) {
        for limit in [Objects::BITS, 1] {
            self.number_objects(module, f, limit);
            if (0..MAX_SWEEPS).any(|_| !self.trace_values(module, f, order))
                && (0..MAX_SWEEPS).any(|_| !self.trace_sharing(module, f, order))
            {
                return;
            }
        }
        self.subjects.fill(OTHERS);
    }

    /// See [`Sharing::subjects`].
    pub fn subject(&self, node: Value) -> Objects {
        self.subjects.get(node.index()).copied().unwrap_or(0)
    }

    fn number_objects(&mut self, module: &Module, f: &Function, limit: u32) {
        let is_fresh = |&node: &Value| {
            matches!(f.op(node), Op::Call | Op::Invoke)
                && f.ty(node).is_ptr()
                && (f.call_site(node).result_attrs.flags.contains(ParamFlags::NO_ALIAS)
                    || module.role(f, node) == Some(Role::Allocate))
        };
        refill(&mut self.births, f.value_count(), 0);
        f.values().filter(is_fresh).zip(1..limit).for_each(|(call, bit)| self.births[call.index()] = 1 << bit);
        self.targets.clone_from(&self.births);
        refill(&mut self.contents, Objects::BITS as usize, 0);
        refill(&mut self.shared_on_entry, f.block_count(), OTHERS);
        refill(&mut self.subjects, f.value_count(), 0);
    }

    fn contents_of(&self, holders: Objects) -> Objects {
        members(holders).fold(0, |all, holder| all | self.contents[holder])
    }

    /// The fresh objects that can be reached from a value.
    fn reach(&self, value: Value) -> Objects {
        let mut all = 0;
        let mut latest = self.targets[value.index()];
        while latest != 0 {
            all |= latest;
            latest = self.contents_of(latest) & !all;
        }
        all
    }

    /// One sweep. Returns whether anything changed.
    fn trace_values(&mut self, module: &Module, f: &Function, order: &BlockOrder) -> bool {
        let mut has_changed = false;
        for node in order.blocks().iter().flat_map(|&block| f.nodes(block)) {
            let of = |value: Value| self.targets[value.index()];
            let found = match f.op(node) {
                Op::Load if is_followed_through_fields(f, node) => self.contents_of(of(f.operand(node, 0))),
                Op::Store => {
                    let [holders, stored] = f.args(node).map(of);
                    members(holders).for_each(|holder| has_changed |= grow(&mut self.contents[holder], stored));
                    continue;
                }
                _ if is_alias(module, f, node) => f.operands(node).iter().fold(0, |all, &operand| all | of(operand)),
                _ => continue,
            };
            has_changed |= grow(&mut self.targets[node.index()], found);
        }
        has_changed
    }

    /// The fresh object that `pointer` is sure to point into, as made by the latest run of its call.
    fn own_object(&self, f: &Function, mut pointer: Value) -> Option<Objects> {
        const MAX_STEPS: usize = 16;
        for _ in 0..MAX_STEPS {
            if matches!(f.op(pointer), Op::PtrAdd | Op::Freeze | Op::AddrSpaceCast | Op::Bitcast) {
                pointer = f.operand(pointer, 0);
            }
        }
        Some(self.births[pointer.index()]).filter(|&bit| bit != 0)
    }

    /// One sweep. Returns whether anything changed.
    fn trace_sharing(&mut self, module: &Module, f: &Function, order: &BlockOrder) -> bool {
        let mut has_changed = false;
        for &block in order.blocks() {
            let mut shared = self.shared_on_entry[block.index()];
            for node in f.nodes(block) {
                let private = |pointer| self.own_object(f, pointer).filter(|&object| object & shared == 0);
                if f.op(node) == Op::Publish {
                    self.subjects[node.index()] = private(f.operand(node, 0)).unwrap_or(OTHERS);
                    continue;
                }
                let subject = match (f.op(node), f.operands(node)) {
                    (Op::Store, &[address, stored]) if private(address).is_some() => {
                        if is_followed_through_fields(f, stored) { 0 } else { self.reach(stored) }
                    }
                    _ => self.shared_by(module, f, node),
                };
                self.subjects[node.index()] = subject;
                shared = (shared | subject) & !self.births[node.index()];
            }
            for succ in f.succs(block) {
                let is_behind = order.position(succ.block) <= order.position(block);
                has_changed |= grow(&mut self.shared_on_entry[succ.block.index()], shared) && is_behind;
            }
        }
        has_changed
    }

    fn shared_by(&self, module: &Module, f: &Function, node: Value) -> Objects {
        let operands = f.operands(node);
        let (exposed, may_share_others) = match (f.op(node), module.role(f, node)) {
            (Op::Load | Op::ICmp | Op::Prefetch, _) => return 0,
            // An object is not followed through several results.
            (_, Some(Role::Pure)) if f.result_count(node) <= 1 => return 0,
            _ if is_alias(module, f, node) => return 0,
            (Op::Store, _) => (&operands[1..], !f.is_constant(operands[1]) && may_name_object(f, operands[1])),
            (_, Some(Role::Barrier | Role::OldBarrier | Role::Poll)) => (f.state_values(node), f.has_state(node)),
            (_, Some(Role::Allocate)) => {
                (operands, f.has_state(node) || f.call_args(node).iter().any(|&arg| f.ty(arg).is_managed()))
            }
            (Op::Return | Op::Resume, _) => (operands, true),
            (op, _) => (operands, op.is_call() || f.may_write(node)),
        };
        exposed.iter().fold(Objects::from(may_share_others), |all, &value| all | self.reach(value))
    }
}

fn may_name_object(f: &Function, value: Value) -> bool {
    f.ty(value).total_bits() >= COMPRESSED_BITS
}

/// A compressed reference is not, or every load of a number would count as one of all that its object holds.
fn is_followed_through_fields(f: &Function, value: Value) -> bool {
    f.ty(value).total_bits() >= REFERENCE_BITS
}

/// Whether the node does nothing with its operands but give one of them back in another form.
fn is_alias(module: &Module, f: &Function, node: Value) -> bool {
    match f.op(node) {
        Op::PtrAdd | Op::PtrMask | Op::Phi | Op::Select | Op::Freeze | Op::Bitcast | Op::AddrSpaceCast => true,
        Op::RefToInt | Op::IntToRef => true,
        _ => module.role(f, node) == Some(Role::Pure) && f.result_count(node) == 1 && may_name_object(f, node),
    }
}
