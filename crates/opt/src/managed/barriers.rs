//! Merges publication barriers.
//!
//! The rule: every path from a barrier, as it was written, to a node that shares its object crosses a fence. A barrier
//! that stays is a fence for all objects.
//!
//! Barriers are taken in order. From each, a walk follows every path to the first fence, or to the first node that
//! shares an object of the barrier's. If it meets only fences, the barrier goes and they take over its objects. If the
//! nodes run less often than the barrier, as exits or the end of a loop do, it moves to them. Last, barriers that all
//! wait for one node become one.

use std::collections::BTreeMap;

use graver_ir::analysis::{Frequencies, refill};
use graver_ir::{EntityRef, Function, NodeData, Op, Ordering, Type, Value};
use rustc_hash::FxHashMap;

use super::sharing::{OTHERS, Objects, Sharing};
use crate::{Context, Pass};

/// All walks together may pass this many nodes for each value of the function.
const STEPS_PER_VALUE: usize = 64;
/// A barrier moves only if that saves at least a tenth of its runs.
const MAX_MOVED_SHARE: f32 = 0.9;
/// A node that runs less than this often for each run of the barrier doesn't count as a copy.
const RARE_SHARE: f32 = 0.01;

#[derive(Default)]
pub(super) struct MergeBarriers {
    sharing: Sharing,
    /// The objects that each barrier answers for.
    duties: FxHashMap<Value, Objects>,
    /// Where the latest walk ended.
    fences: Vec<Value>,
    escapes: Vec<Value>,
    /// For each block, the latest walk that entered it.
    entered_by: Vec<u32>,
    walks: u32,
    starts: Vec<Value>,
    steps_left: usize,
}

impl Pass for MergeBarriers {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.is_managed() || !f.values().any(|node| f.op(node) == Op::Publish) {
            return;
        }
        cx.analyses.need_frequencies(f);
        let order = cx.analyses.order(f);
        let frequencies = cx.analyses.frequencies(f);
        self.sharing.compute(cx.module, f, order);
        let barriers = |f: &Function| -> Vec<Value> {
            order.blocks().iter().flat_map(|&block| f.nodes(block)).filter(|&node| f.op(node) == Op::Publish).collect()
        };
        self.duties = barriers(f).into_iter().map(|barrier| (barrier, self.sharing.subject(barrier))).collect();
        refill(&mut self.entered_by, f.block_count(), 0);
        self.walks = 0;
        self.steps_left = STEPS_PER_VALUE * f.value_count();

        // Removal comes first, so that no barrier moves for want of one that could have served it.
        for may_move in [false, true] {
            for barrier in barriers(f) {
                if self.walk(f, barrier)
                    && (self.escapes.is_empty() || may_move && self.is_worth_moving(f, frequencies, barrier))
                    && cx.rewrites.allow()
                {
                    self.move_to_escapes(f, barrier);
                }
            }
        }
        let mut waiting: BTreeMap<Value, Vec<Value>> = BTreeMap::new();
        for barrier in barriers(f) {
            if self.walk(f, barrier)
                && let [escape] = self.escapes[..]
            {
                waiting.entry(escape).or_default().push(barrier);
            }
        }
        for (escape, group) in waiting {
            let runs: f32 = group.iter().map(|&barrier| frequencies.of(f.block(barrier))).sum();
            if group.len() == 1 || MAX_MOVED_SHARE * frequencies.of(f.block(escape)) > runs {
                continue;
            }
            for barrier in group {
                if self.walk(f, barrier) && self.escapes.iter().all(|&it| it == escape) && cx.rewrites.allow() {
                    self.move_to_escapes(f, barrier);
                }
            }
        }
        // A barrier that now serves other objects too loses its operand, so that no later run removes it for that one.
        for barrier in barriers(f) {
            if self.duties[&barrier] != self.sharing.subject(barrier) {
                let anything = f.constant(Type::REFERENCE, 0);
                f.set_operand(barrier, 0, anything);
            }
        }
    }
}

fn is_fence(f: &Function, node: Value) -> bool {
    f.op(node) == Op::Publish
        || f.op(node) == Op::Fence && !f.mem(node).is_single_thread() && f.mem(node).ordering() != Ordering::Acquire
}

impl MergeBarriers {
    /// Finds the fences and escapes that come first after a barrier. Returns whether it could.
    fn walk(&mut self, f: &Function, barrier: Value) -> bool {
        let duty = self.duties[&barrier];
        self.walks += 1;
        self.fences.clear();
        self.escapes.clear();
        self.starts.clear();
        self.starts.extend(f.next(barrier));
        while let Some(start) = self.starts.pop() {
            let mut cursor = Some(start);
            while let Some(node) = cursor.filter(|&node| node != barrier) {
                let Some(left) = self.steps_left.checked_sub(1) else { return false };
                self.steps_left = left;
                if is_fence(f, node) {
                    self.fences.push(node);
                    break;
                } else if self.sharing.subject(node) & duty != 0 {
                    self.escapes.push(node);
                    break;
                }
                cursor = f.next(node);
            }
            let has_ended = cursor.is_some();
            if has_ended {
                continue;
            }
            for succ in f.succs(f.block(start)) {
                if self.entered_by[succ.block.index()] != self.walks {
                    self.entered_by[succ.block.index()] = self.walks;
                    self.starts.push(f.first_ordinary_node(succ.block));
                }
            }
        }
        true
    }

    fn is_worth_moving(&self, f: &Function, frequencies: &Frequencies, barrier: Value) -> bool {
        let own = frequencies.of(f.block(barrier));
        let runs = self.escapes.iter().map(|&escape| frequencies.of(f.block(escape)));
        runs.clone().sum::<f32>() <= MAX_MOVED_SHARE * own && runs.filter(|&it| it > RARE_SHARE * own).count() <= 1
    }

    /// Removes the barrier that the latest walk started from.
    fn move_to_escapes(&mut self, f: &mut Function, barrier: Value) {
        let duty = self.duties.remove(&barrier).unwrap_or(OTHERS);
        for fence in &self.fences {
            self.duties.entry(*fence).and_modify(|own| *own |= duty);
        }
        let anything = f.constant(Type::REFERENCE, 0);
        for &escape in &self.escapes {
            // Nothing may come between a call that must be a jump, or an unlowered exit, and its return.
            let call = f.prev(escape).filter(|&node| f.op(escape) == Op::Return && is_bound_to_return(f, node));
            let moved = f.before(call.unwrap_or(escape)).node(NodeData::new(Op::Publish, Type::VOID), &[anything]);
            self.duties.insert(moved, duty);
        }
        f.remove(barrier);
    }
}

fn is_bound_to_return(f: &Function, node: Value) -> bool {
    f.op(node) == Op::Call && (f.has_state(node) || f.call_site(node).attrs.contains(graver_ir::FnAttrs::MUST_TAIL))
}
