//! Joins two loads, or two stores, of neighbouring memory into one node, for a target that has such instructions.
//!
//! The later load rises to the earlier one, and the earlier store sinks to the later one, so every operand is ready.
//! Neither passes an access that may interfere with it, a volatile or atomic one, or a call. Keeps the CFG.

use graver_ir::{Flags, Function, NodeData, Op, Props, Type, Value};

use super::alias::{Access, AccessKind, AliasCache, Aliases};
use crate::{Context, Pass};

/// How many accesses an access may pass.
const WINDOW: usize = 12;

#[derive(Default)]
pub(crate) struct PairAccesses {
    cache: AliasCache,
    /// The latest accesses, in the order in which they will run, and whether each is free to be paired.
    recent: Vec<(Access, bool)>,
    pairs: Vec<Pair>,
}

#[derive(Clone, Copy)]
struct Pair {
    /// By rising address.
    halves: [Value; 2],
    /// The half that stays where it is.
    anchor: Value,
}

impl Pass for PairAccesses {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !cx.target.can_pair(Type::I64, Type::I64) {
            return;
        }
        self.find_pairs(f, cx);
        for pair in self.pairs.drain(..).take_while(|_| cx.rewrites.allow()) {
            join(f, pair);
        }
    }
}

impl PairAccesses {
    fn find_pairs(&mut self, f: &Function, cx: &Context) {
        let PairAccesses { cache, recent, pairs } = self;
        let mut aliases = Aliases::new(cx.module, cache);
        let matters = |&node: &Value| f.op(node).has(Props::READS | Props::WRITES | Props::EFFECT | Props::TERMINATOR);
        for node in f.all_blocks().flat_map(|block| f.nodes(block)).filter(matters) {
            let access = aliases
                .access(f, node)
                .filter(|it| matches!(it.kind, AccessKind::Load | AccessKind::Store | AccessKind::Discard));
            let Some(access) = access else {
                recent.clear();
                continue;
            };
            // A load that extends its sign is as good as half of a pair.
            let is_extended =
                f.op(node) == Op::Load && f.has_one_use(node) && f.users(node).all(|it| f.op(it) == Op::SExt);
            let is_free = access.kind != AccessKind::Discard && !is_extended;
            let as_pair = |earlier: &Access| {
                let distance = access.location.address.distance_from(&earlier.location.address)?;
                let halves = if distance > 0 { [earlier.node, node] } else { [node, earlier.node] };
                let [low, high] = halves.map(|half| f.accessed_type(half));
                let anchor = if access.writes { node } else { earlier.node };
                (distance.unsigned_abs() == access.location.size && cx.target.can_pair(low, high))
                    .then_some(Pair { halves, anchor })
            };
            let partner = recent.iter().enumerate().rev().filter(|(_, it)| is_free && it.1 && it.0.kind == access.kind);
            let partner =
                partner.filter_map(|(index, it)| Some((index, as_pair(&it.0)?))).next().filter(|&(index, _)| {
                    recent[index + 1..].iter().all(|(between, _)| match access.writes {
                        true => !aliases.may_interfere(f, between, &recent[index].0.location),
                        false => !aliases.may_change(f, between, &access.location),
                    })
                });
            if let Some((index, pair)) = partner {
                recent[index].1 = false;
                if access.writes {
                    recent[index..].rotate_left(1);
                }
                pairs.push(pair);
            }
            if recent.len() == WINDOW {
                recent.remove(0);
            }
            recent.push((access, is_free && partner.is_none()));
        }
    }
}

fn join(f: &mut Function, Pair { halves, anchor }: Pair) {
    let types = halves.map(|half| f.accessed_type(half));
    let operand = f.joint_operand(halves, f.mem(halves[0]).align());
    let pointer = f.operand(anchor, 0);
    let back = if anchor == halves[0] { 0 } else { i64::from(types[0].store_size()) };
    let address = match f.op(anchor) == Op::Store || f.is_constant(pointer) && f.is_constant(f.operand(halves[0], 0)) {
        true => f.operand(halves[0], 0),
        false => f.before(anchor).offset(pointer, -back, Flags::NONE),
    };
    if f.op(anchor) == Op::Load {
        let pair =
            f.before(anchor).node_with_results(NodeData::memory(Op::LoadPair, Type::VOID, operand), &[address], &types);
        halves.into_iter().enumerate().for_each(|(index, half)| f.replace(half, f.result(pair, index)));
    } else {
        let [low, high] = halves.map(|half| f.operand(half, 1));
        f.before(anchor).node(NodeData::memory(Op::StorePair, Type::VOID, operand), &[address, low, high]);
        halves.into_iter().for_each(|half| f.remove(half));
    }
}
