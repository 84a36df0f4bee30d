//! The SLP (superword-level parallelism) vectorizer: stores to neighbouring places become one, along with what
//! computes their values.
//!
//! A [`SchedulingRegion`] is a part of a block that nothing interrupts. Each chain of neighbouring stores in it seeds a
//! [`Tree`]. The vector store takes the place of the last scalar one, and a vector load that of the last load that it
//! covers. No lane is ever extracted: a scalar that has other users stays, and saves nothing.
//!
//! Keeps the CFG.

mod region;
mod tree;

use graver_ir::{FnAttrs, Function, Op, Type, Value};

use self::region::SchedulingRegion;
use self::tree::Tree;
use crate::analysis::cost::CostModel;
use crate::edit::remove_if_dead;
use crate::lanes::is_lane_type;
use crate::memory::alias::{AliasCache, Aliases};
use crate::{Context, Pass, Rewrites};

/// A longer region is cut, which bounds every search.
const MAX_ACCESSES: usize = 128;
const MIN_VECTOR_BITS: u32 = 64;

#[derive(Default)]
pub(crate) struct SlpVectorizer {
    aliases: AliasCache,
    /// The nodes of the current region that touch memory.
    nodes: Vec<Value>,
    region: SchedulingRegion,
    /// Values that lost a use.
    released: Vec<Value>,
}

impl Pass for SlpVectorizer {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let costs = cx.costs();
        if costs.vector_bits() == 0 || f.attrs.contains(FnAttrs::STRICT_FP) {
            return;
        }
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        for block in f.all_blocks() {
            let mut cursor = f.first_node(block);
            let mut stores = 0;
            while let Some(node) = cursor {
                cursor = f.next(node);
                if f.op(node).is_pure() {
                    continue;
                }
                let is_plain = matches!(f.op(node), Op::Load | Op::Store) && f.mem(node).is_simple();
                if is_plain {
                    self.nodes.push(node);
                    stores += usize::from(stored_lane(f, node).is_some());
                }
                if !is_plain || self.nodes.len() == MAX_ACCESSES {
                    if stores > 1 {
                        self.region.list(f, &mut aliases, &self.nodes);
                        vectorize_region(
                            f,
                            &mut aliases,
                            &mut self.region,
                            costs,
                            &mut self.released,
                            &mut cx.rewrites,
                        );
                    }
                    self.nodes.clear();
                    stores = 0;
                }
            }
        }
        self.released.drain(..).for_each(|value| remove_if_dead(f, value));
    }
}

/// The type that a node stores, if it is a store of what a vector can hold.
fn stored_lane(f: &Function, node: Value) -> Option<Type> {
    let ty = f.accessed_type(node);
    (f.op(node) == Op::Store && is_lane_type(ty)).then_some(ty)
}

fn vectorize_region(
    f: &mut Function,
    aliases: &mut Aliases,
    region: &mut SchedulingRegion,
    costs: CostModel,
    released: &mut Vec<Value>,
    rewrites: &mut Rewrites,
) {
    for chain in region.store_chains(f) {
        let mut rest = &chain[..];
        while rest.len() > 1 {
            let mut done = 1;
            if let Some(tree) = widest_tree(f, aliases, region, costs, rest)
                && rewrites.allow()
            {
                done = tree.emit(f, aliases, region, released);
            }
            rest = &rest[done..];
        }
    }
}

/// The tree for as many of the first of `stores` as can be vectorized with a gain.
fn widest_tree(
    f: &Function,
    aliases: &mut Aliases,
    region: &SchedulingRegion,
    costs: CostModel,
    stores: &[Value],
) -> Option<Tree> {
    let bits = f.accessed_type(stores[0]).bits();
    let mut lanes = (1 << stores.len().ilog2()).min(costs.vector_bits() / bits);
    while lanes > 1 && lanes * bits >= MIN_VECTOR_BITS {
        let seeds = &stores[..lanes as usize];
        if let Some(tree) = Tree::build(f, aliases, region, costs, seeds)
            && region.can_schedule(f, aliases, seeds, &[])
        {
            return Some(tree);
        }
        lanes /= 2;
    }
    None
}
