//! Global value numbering (GVN): removes each node that repeats a dominating one, and each redundant load.
//!
//! One walk over the dominator tree does both, so a load that goes makes the addresses computed from it equal in
//! turn. The only change to the control flow is a block on the edge into a loop, for a load moved there.

mod constants;
mod expressions;
mod forwarding;
mod history;
mod loads;

use graver_ir::analysis::refill;
use graver_ir::{Block, EntityRef, Function, Op, Value};

use self::expressions::Expressions;
use self::loads::Loads;
use super::alias::{AccessKind, AliasCache, Aliases};
use crate::edit::sole_phi_value;
use crate::{Context, Pass};

#[derive(Default)]
pub(crate) struct Gvn {
    aliases: AliasCache,
    expressions: Expressions,
    loads: Loads,
    /// For each block, a number that two points share only if nothing is written between them.
    memory_at_end: Vec<u32>,
}

impl Pass for Gvn {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        cx.analyses.need_dominators(f);
        let dominators = cx.analyses.dominators(f);
        let order = cx.analyses.order(f);
        let rewrites = &mut cx.rewrites;
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        self.expressions.reset(f);
        self.loads.reset(f);
        refill(&mut self.memory_at_end, f.block_count(), 0);
        let mut last_version = 0;
        for &block in dominators.preorder() {
            let mut memory = match f.single_pred(block) {
                Some(pred) => self.memory_at_end[pred.index()],
                None => {
                    last_version += 1;
                    last_version
                }
            };
            let is_available = |earlier: Block| dominators.dominates(earlier, block);
            self.loads.enter(f, order, block);
            let mut cursor = f.first_node(block);
            while let Some(node) = cursor {
                cursor = f.next(node);
                let op = f.op(node);
                if op == Op::Phi
                    && let Some(value) = sole_phi_value(f, node).filter(|&value| value != node)
                {
                    if rewrites.allow() {
                        f.replace(node, value);
                    }
                } else if op.is_pure() || op == Op::Phi || is_repeatable_call(f, node) {
                    let version = if f.may_read(node) { memory } else { 0 };
                    if let Some(earlier) = self.expressions.find_or_add(f, node, version, is_available)
                        && rewrites.allow()
                    {
                        f.merge_into(earlier, node);
                    }
                } else if let Some(access) = aliases.access(f, node) {
                    match access.kind {
                        AccessKind::Load => self.loads.load(f, &mut aliases, order, access, rewrites),
                        AccessKind::Store => self.loads.store(f, &mut aliases, access, rewrites),
                        _ => self.loads.record(access),
                    }
                    if access.writes {
                        last_version += 1;
                        memory = last_version;
                    }
                }
            }
            self.loads.leave(block);
            self.memory_at_end[block.index()] = memory;
        }
    }
}

/// A call that gives the same results again as long as memory stays the same.
#[inline]
fn is_repeatable_call(f: &Function, node: Value) -> bool {
    matches!(f.op(node), Op::Call | Op::Intrinsic)
        && !f.may_write(node)
        && f.call_site(node).attrs.intersection(expressions::UNREPEATABLE).is_empty()
        && !f.call_site(node).result_attrs.flags.contains(graver_ir::ParamFlags::NO_ALIAS)
}
