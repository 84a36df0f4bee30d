//! Flow-sensitive escape analysis: which calls may reach the variables in the caller's frame.
//!
//! A call reaches a variable that it is lent, or one whose address has escaped on some path to it and that may still be
//! alive. Both sets flow forwards through the blocks, one bit for each variable.

use std::ops::ControlFlow;

use graver_ir::analysis::{BlockOrder, refill};
use graver_ir::{Block, EntityRef, Function, Op, Value};

use crate::analysis::pointer::{PointerWalker, UseKind};
use crate::memory::alias::ESCAPE_LIMITS;

/// The last bit stands for all further variables, which count as always alive.
const LAST_BIT: usize = u64::BITS as usize - 1;
const MAX_SWEEPS: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct VariableSets {
    escaped: u64,
    alive: u64,
}

#[derive(Default)]
pub(super) struct Exposure {
    /// For an `Alloca` its own bit, and for any other node those of the variables that it lets escape.
    bits: Vec<u64>,
    borrowers: Vec<bool>,
    on_entry: Vec<VariableSets>,
    walker: PointerWalker,
}

impl Exposure {
    /// Returns false if it gave up.
    pub fn compute(&mut self, f: &Function, order: &BlockOrder) -> bool {
        refill(&mut self.bits, f.value_count(), 0);
        refill(&mut self.borrowers, f.value_count(), false);
        refill(&mut self.on_entry, f.block_count(), VariableSets::default());
        for (number, variable) in f.nodes(Function::ENTRY).filter(|&node| f.op(node) == Op::Alloca).enumerate() {
            let bit = 1 << number.min(LAST_BIT);
            let walk = self.walker.for_each_use(f, variable, ESCAPE_LIMITS, |used| {
                match used.kind {
                    UseKind::Borrow { .. } => self.borrowers[used.user.index()] = true,
                    UseKind::Escape | UseKind::UnfollowedMerge => self.bits[used.user.index()] |= bit,
                    _ => {}
                }
                ControlFlow::Continue(())
            });
            if walk.is_break() {
                return false;
            }
            if number < LAST_BIT {
                self.bits[variable.index()] = bit;
            }
            if number >= LAST_BIT || !f.users(variable).any(|user| f.op(user) == Op::LifetimeStart) {
                self.on_entry[Function::ENTRY.index()].alive |= bit;
            }
        }
        (0..MAX_SWEEPS).any(|_| !self.sweep(f, order))
    }

    pub fn may_reach_frame(&self, f: &Function, call: Value) -> bool {
        let state = self.state_after(f, f.block(call), call);
        self.borrowers[call.index()] || state.escaped & state.alive != 0
    }

    /// Returns whether another is needed.
    fn sweep(&mut self, f: &Function, order: &BlockOrder) -> bool {
        let mut has_changed = false;
        for &block in order.blocks() {
            let state = self.state_after(f, block, f.terminator(block));
            for succ in f.succs(block) {
                let known = &mut self.on_entry[succ.block.index()];
                let merged = VariableSets { escaped: known.escaped | state.escaped, alive: known.alive | state.alive };
                has_changed |= merged != *known && order.position(succ.block) <= order.position(block);
                *known = merged;
            }
        }
        has_changed
    }

    fn state_after(&self, f: &Function, block: Block, last: Value) -> VariableSets {
        let mut state = self.on_entry[block.index()];
        let marked = |marker: Value| {
            let variable = f.operand(marker, 0);
            (f.op(variable) == Op::Alloca).then(|| self.bits[variable.index()])
        };
        for node in f.nodes(block) {
            match f.op(node) {
                Op::Alloca => {}
                // A marker that names no variable directly may start any, and is sure to end none.
                Op::LifetimeStart => state.alive |= marked(node).unwrap_or(u64::MAX),
                Op::LifetimeEnd => state.alive &= !marked(node).unwrap_or(0),
                _ => state.escaped |= self.bits[node.index()],
            }
            if node == last {
                break;
            }
        }
        state
    }
}
