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
    /// The latest accesses, in the order in which they will run.
    recent: Vec<RecentAccess>,
    pairs: Vec<Pair>,
}

struct RecentAccess {
    access: Access,
    /// It may yet be paired.
    is_free: bool,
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
        for pair in self.pairs.drain(..) {
            if cx.rewrites.allow() {
                join(f, pair);
            }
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
            let mut partner = None;
            if is_free {
                let candidates = recent.iter().enumerate().rev();
                let mut candidates =
                    candidates.filter(|(_, earlier)| earlier.is_free && earlier.access.kind == access.kind);
                partner = candidates.find_map(|(index, earlier)| Some((index, as_pair(&earlier.access)?)));
            }
            if partner.is_some_and(|(index, _)| !can_meet(f, &mut aliases, &recent[index..], &access)) {
                partner = None;
            }
            if let Some((index, pair)) = partner {
                recent[index].is_free = false;
                if access.writes {
                    recent[index..].rotate_left(1);
                }
                pairs.push(pair);
            }
            if recent.len() == WINDOW {
                recent.remove(0);
            }
            recent.push(RecentAccess { access, is_free: is_free && partner.is_none() });
        }
    }
}

/// Whether the first of `since` and `later` can be brought together, across the rest of `since`.
fn can_meet(f: &Function, aliases: &mut Aliases, since: &[RecentAccess], later: &Access) -> bool {
    let earlier = &since[0].access;
    let mut between = since[1..].iter().map(|recent| &recent.access);
    if later.writes {
        !between.any(|other| aliases.may_interfere(f, other, &earlier.location))
    } else {
        !between.any(|other| aliases.may_change(f, other, &later.location))
    }
}

fn join(f: &mut Function, Pair { halves, anchor }: Pair) {
    let types = halves.map(|half| f.accessed_type(half));
    let operand = f.joint_operand(halves, f.mem(halves[0]).align());
    let pointer = f.operand(anchor, 0);
    let back = if anchor == halves[0] { 0 } else { i64::from(types[0].store_size()) };
    let low_pointer = f.operand(halves[0], 0);
    let is_low_pointer_ready = f.op(anchor) == Op::Store || f.is_constant(pointer) && f.is_constant(low_pointer);
    let address = if is_low_pointer_ready { low_pointer } else { f.before(anchor).offset(pointer, -back, Flags::NONE) };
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
