//! The table of computed expressions.
//!
//! It needs no scopes. Blocks come in the dominator tree's preorder, so a node that does not dominate the current
//! block will dominate no later one either, and the newer node takes its place.

use std::hash::Hasher;

use graver_ir::{Block, FnAttrs, Function, Op, Props, Value};
use hashbrown::{HashTable, hash_table::Entry};
use rustc_hash::FxHasher;

pub(super) const UNREPEATABLE: FnAttrs =
    FnAttrs::MUST_TAIL.union(FnAttrs::RETURNS_TWICE).union(FnAttrs::STRICT_FP).union(FnAttrs::NO_MERGE);

#[derive(Clone, Copy)]
struct Expression {
    node: Value,
    hash: u32,
    /// For a call that reads memory, the version that it read.
    memory: u32,
}

#[derive(Default)]
pub(super) struct Expressions {
    table: HashTable<Expression>,
}

impl Expressions {
    pub fn reset(&mut self, f: &Function) {
        // Clearing takes time in proportion to the capacity, which one huge function may have raised.
        if self.table.capacity() > 4096.max(8 * f.value_count()) {
            self.table = HashTable::new();
        }
        self.table.clear();
    }

    /// An equal node in a block that `is_available`; if there is none, `node` is entered.
    #[inline]
    pub fn find_or_add(
        &mut self,
        f: &Function,
        node: Value,
        memory: u32,
        is_available: impl Fn(Block) -> bool,
    ) -> Option<Value> {
        let hash = hash_of(f, node, memory);
        let is_equal = |other: &Expression| other.hash == hash && other.memory == memory && equal(f, other.node, node);
        match self.table.entry(spread(hash), is_equal, |other| spread(other.hash)) {
            Entry::Occupied(found) if is_available(f.block(found.get().node)) => return Some(found.get().node),
            Entry::Occupied(mut found) => found.get_mut().node = node,
            Entry::Vacant(place) => drop(place.insert(Expression { node, hash, memory })),
        }
        None
    }
}

/// The table reads both ends of a hash.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[inline]
fn hash_of(f: &Function, node: Value, memory: u32) -> u32 {
    let data = f.data(node);
    let mut operands = f.operands(node);
    let mut hasher = FxHasher::default();
    let detail = match data.op {
        Op::Phi => f.block(node).as_u32().into(),
        op if op.is_call() => memory.into(),
        _ => data.payload,
    };
    hasher.write_u64(detail.rotate_left(24) ^ u64::from(data.ty.total_bits()) << 8 ^ data.op as u64);
    if let (true, [first, second, rest @ ..]) = (data.op.has(Props::COMMUTES), operands) {
        hasher.write_u64(u64::from(first.min(second).as_u32()) << 32 | u64::from(first.max(second).as_u32()));
        operands = rest;
    }
    operands.iter().for_each(|operand| hasher.write_u32(operand.as_u32()));
    hasher.finish() as u32
}

fn equal(f: &Function, first: Value, second: Value) -> bool {
    let left = f.data(first);
    let right = f.data(second);
    let is_same_operation = left.op == right.op
        && f.results(first).map(|result| f.ty(result)).eq(f.results(second).map(|result| f.ty(result)))
        && match left.op {
            Op::Phi => f.block(first) == f.block(second),
            op if op.is_call() => {
                f.call_site(first) == f.call_site(second) && f.listed_arg_attrs(first) == f.listed_arg_attrs(second)
            }
            _ => left.payload == right.payload,
        };
    is_same_operation
        && match (f.operands(first), f.operands(second)) {
            ([a, b, left_rest @ ..], [c, d, right_rest @ ..]) if left.op.has(Props::COMMUTES) && (a, b) == (d, c) => {
                left_rest == right_rest
            }
            (left, right) => left == right,
        }
}
