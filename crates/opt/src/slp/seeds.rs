//! Finds the groups of values that a graph may start from.

use std::hash::BuildHasher;

use graver_ir::analysis::BlockOrder;
use graver_ir::{Block, Flags, Function, Op, Props, Type, Value};
use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::schedule::{chains, ends_region};
use super::{Lanes, is_plain_access};
use crate::analysis::address::Address;
use crate::analysis::terms::{is_associative, is_inner_term};
use crate::lanes::is_lane_type;

const MAX_STORES: usize = 256;
pub(super) const MIN_TERMS: usize = 4;
const MAX_TERMS: usize = 256;
const MAX_PHIS: usize = 32;
/// How far into their operands terms are compared.
const PROFILE_DEPTH: u32 = 5;

pub(super) struct StoreChain {
    /// Chains with the same number have no call between them.
    pub run: usize,
    /// By rising address.
    pub stores: Lanes,
}

#[derive(Default)]
pub(super) struct Seeds {
    pub store_chains: Vec<StoreChain>,
    /// The last insertion into each vector that is built of scalars.
    pub insertions: Vec<Value>,
    pub reductions: Vec<Value>,
    /// The phis of each loop's header.
    pub phis: Vec<Lanes>,
    stores: Vec<Value>,
    addresses: Vec<(Address, Type, Value)>,
}

impl Seeds {
    pub fn is_empty(&self) -> bool {
        self.store_chains.is_empty() && self.insertions.is_empty() && self.reductions.is_empty() && self.phis.is_empty()
    }

    pub fn find(&mut self, f: &Function, order: &BlockOrder) {
        self.store_chains.clear();
        self.insertions.clear();
        self.reductions.clear();
        self.phis.clear();
        for &block in order.blocks() {
            for node in f.nodes(block) {
                match f.op(node) {
                    Op::Store if is_plain_access(f, node) && self.stores.len() < MAX_STORES => self.stores.push(node),
                    Op::InsertElement if !f.users(node).any(|user| f.op(user) == Op::InsertElement) => {
                        self.insertions.push(node);
                    }
                    op if op.has(Props::COMMUTES) && is_reduction_root(f, node) => self.reductions.push(node),
                    op if self.stores.is_empty() || op.is_pure() => {}
                    op if op == Op::Store && self.stores.len() == MAX_STORES || ends_region(f, node) => self.end_run(f),
                    _ => {}
                }
            }
        }
        for edge in order.back_edges() {
            let header = f.succ(*edge).block;
            if f.preds(header).len() == 2 {
                self.add_phis(f, header);
            }
        }
    }

    fn end_run(&mut self, f: &Function) {
        if self.stores.len() > 1 {
            let describe = |&store: &Value| (Address::of(f, f.operand(store, 0)), f.accessed_type(store), store);
            self.addresses.clear();
            self.addresses.extend(self.stores.iter().map(describe));
            let run = self.store_chains.len();
            for chain in chains(&mut self.addresses) {
                self.store_chains.push(StoreChain { run, stores: chain.iter().map(|&(_, _, store)| store).collect() });
            }
        }
        self.stores.clear();
    }

    fn add_phis(&mut self, f: &Function, header: Block) {
        let is_counter = |phi: Value| {
            let steps = |&next: &Value| f.op(next) == Op::Add && f.is_constant(f.operand(next, 1));
            f.operands(phi).iter().any(steps)
        };
        let phis: Lanes =
            f.phis(header).take(MAX_PHIS).filter(|&phi| is_lane_type(f.ty(phi)) && !is_counter(phi)).collect();
        if phis.len() > 1 {
            self.phis.push(phis);
        }
    }
}

/// A quick test that most groups of unrelated stores fail.
pub(super) fn may_pack_stores(f: &Function, stores: &[Value]) -> bool {
    let [first, second] = [stores[0], stores[stores.len() - 1]].map(|store| f.operand(store, 1));
    let is_operation = |value: Value| f.op(value).has(Props::INTEGER | Props::FLOAT | Props::CAST);
    f.op(first) == f.op(second) && (f.op(first) != Op::Param || first == second)
        || is_operation(first)
        || is_operation(second)
}

/// Whether what the stores' values are computed from has other users, which other stores may account for.
pub(super) fn stores_shared_work(f: &Function, stores: &[Value]) -> bool {
    fn is_shared(f: &Function, value: Value, depth: u32) -> bool {
        let op = f.op(value);
        (op == Op::Load || op.is_pure()) && !f.has_one_use(value)
            || op.is_pure() && depth > 0 && f.operands(value).iter().any(|&operand| is_shared(f, operand, depth - 1))
    }
    may_pack_stores(f, stores) && stores.iter().all(|&store| is_shared(f, f.operand(store, 1), PROFILE_DEPTH))
}

/// The insertions that give a vector all its lanes, the last first, and the scalars by lane.
pub(super) fn inserted_lanes(f: &Function, last: Value) -> Option<(Lanes, Lanes)> {
    let ty = f.ty(last);
    if !is_lane_type(ty.element()) || !(2..=64).contains(&ty.lanes()) || !ty.lanes().is_power_of_two() {
        return None;
    }
    let mut insertions = Lanes::new();
    let mut scalars: SmallVec<[Option<Value>; 8]> = smallvec![None; ty.lanes() as usize];
    let mut vector = last;
    for _ in 0..ty.lanes() {
        if f.op(vector) != Op::InsertElement || vector != last && !f.has_one_use(vector) {
            return None;
        }
        let [rest, scalar, index] = f.args(vector);
        *scalars.get_mut(usize::try_from(f.const_bits(index)?).ok()?)? = Some(scalar);
        insertions.push(vector);
        vector = rest;
    }
    Some((insertions, scalars.into_iter().collect::<Option<_>>()?))
}

/// Whether a node is the last of at least three that combine terms by one associative operation.
fn is_reduction_root(f: &Function, node: Value) -> bool {
    let inner = |node: Value| f.operands(node).iter().copied().filter(move |&operand| is_part_of(f, operand, node));
    let has_enough = inner(node).count() == 2 || inner(node).any(|operand| inner(operand).next().is_some());
    has_enough
        && is_associative(f, node)
        && (is_lane_type(f.ty(node)) || f.ty(node) == Type::I1)
        && !f.users(node).take(1).any(|user| is_associative(f, user) && is_part_of(f, node, user))
}

fn is_part_of(f: &Function, value: Value, user: Value) -> bool {
    f.op(value) == f.op(user) && is_inner_term(f, value, user)
}

pub(super) struct Reduction {
    /// The nodes that combine the terms, the root first.
    pub nodes: Vec<Value>,
    /// Those that all of them have.
    pub flags: Flags,
    /// The terms that are computed alike, each group in the order of what it loads.
    pub groups: Vec<Lanes>,
    /// Of the lanes that the largest group computes with.
    pub narrowest_bits: u32,
}

impl Reduction {
    pub fn of(f: &Function, root: Value) -> Option<Reduction> {
        let mut nodes = vec![root];
        let mut terms = Vec::new();
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            next += 1;
            for &operand in f.operands(node) {
                if nodes.len() < MAX_TERMS && is_part_of(f, operand, node) {
                    nodes.push(operand)
                } else {
                    terms.push(operand)
                }
            }
        }
        terms.sort_unstable_by_key(|&term| (f.op(term) as u8, term));
        terms.windows(MIN_TERMS).find(|window| f.op(window[0]) == f.op(window[MIN_TERMS - 1]))?;
        let profiles = sorted_profiles(terms.iter().map(|&term| Profile::of(f, term, term)));
        let groups = || profiles.chunk_by(|first, second| first.shape == second.shape);
        Some(Reduction {
            flags: nodes.iter().fold(Flags::FAST, |flags, &node| flags & f.flags(node)),
            nodes,
            groups: groups().map(|group| group.iter().map(|profile| profile.subject).collect()).collect(),
            narrowest_bits: groups().max_by_key(|group| group.len())?[0].narrowest_bits,
        })
    }
}

/// The groups of phis whose next values are computed alike.
pub(super) fn alike_phis(f: &Function, phis: impl Iterator<Item = Value>) -> Vec<Lanes> {
    let profile = |phi: Value| {
        let next = f.operands(phi).iter().copied().filter(|&operand| f.op(operand).is_pure()).max()?;
        Some(Profile::of(f, phi, next))
    };
    let profiles = sorted_profiles(phis.filter_map(profile));
    let groups = profiles.chunk_by(|first, second| first.shape == second.shape).filter(|group| group.len() > 1);
    groups.map(|group| group.iter().map(|profile| profile.subject).collect()).collect()
}

/// A digest of how a value is computed. In this order, like values come together, and then by the memory that they read.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Profile {
    shape: (u32, bool, u64),
    bases: u64,
    offsets: i64,
    subject: Value,
    narrowest_bits: u32,
}

impl Profile {
    fn of(f: &Function, subject: Value, value: Value) -> Profile {
        let ty = f.ty(subject);
        let mut profile =
            Profile { shape: (ty.bits(), ty.is_float(), 0), bases: 0, offsets: 0, subject, narrowest_bits: 64 };
        profile.add(f, value, 0);
        profile
    }

    /// Sums make the order of operands irrelevant.
    fn add(&mut self, f: &Function, value: Value, depth: u32) {
        let op = f.op(value);
        let (.., shape) = &mut self.shape;
        *shape = shape.wrapping_add(FxBuildHasher.hash_one((op, depth)).rotate_left(depth));
        if is_lane_type(f.ty(value)) {
            self.narrowest_bits = self.narrowest_bits.min(f.ty(value).bits());
        }
        if op == Op::Load {
            let address = Address::of(f, f.operand(value, 0));
            self.bases =
                self.bases.wrapping_add(FxBuildHasher.hash_one((address.base, address.terms.map(|term| term.index))));
            self.offsets = self.offsets.wrapping_add(address.offset);
        } else if op == Op::ExtractElement {
            self.bases = self.bases.wrapping_add(FxBuildHasher.hash_one(f.operand(value, 0)));
            self.offsets = self.offsets.wrapping_add(f.const_signed(f.operand(value, 1)).unwrap_or(0));
        } else if op.is_pure() && depth < PROFILE_DEPTH {
            f.operands(value).iter().for_each(|&operand| self.add(f, operand, depth + 1));
        }
    }
}

fn sorted_profiles(profiles: impl Iterator<Item = Profile>) -> Vec<Profile> {
    let mut profiles: Vec<Profile> = profiles.collect();
    profiles.sort_unstable();
    profiles
}
