//! What the loop passes do first and last: loop simplification, and clearing up.

use graver_ir::analysis::Loops;
use graver_ir::{Block, Edge, Function};
use smallvec::SmallVec;

use crate::edit::gather_edges;
use crate::{Context, Rewrites};

/// Gives a preheader to each loop that can have one, and leaves the loop analysis fresh. Returns whether there are
/// loops at all.
pub(super) fn prepare_loops(f: &mut Function, cx: &mut Context) -> bool {
    cx.analyses.need_order(f);
    if !cx.analyses.order(f).has_cycle() {
        return false;
    }
    cx.analyses.need_loops(f);
    let loops = cx.analyses.loops(f);
    for id in loops.iter() {
        if loops.preheader(f, id).is_none() {
            let entries: SmallVec<[Edge; 4]> = loops.entry_edges(f, id).collect();
            if entries.iter().all(|&edge| f.can_redirect(edge)) && cx.rewrites.allow() {
                gather_edges(f, loops.header(id), &entries);
            }
        }
    }
    cx.analyses.need_loops(f);
    if f.bindings().is_some() {
        forget_assignments(f, cx.analyses.loops(f));
    }
    !cx.analyses.loops(f).is_empty()
}

/// A pass may put other code in a loop's place, which must not show the values that variables had before the loop.
fn forget_assignments(f: &mut Function, loops: &Loops) {
    /// No pass rewrites a larger loop without its bindings.
    const MAX_BLOCKS: usize = 64;
    for id in loops.iter().filter(|&id| loops.blocks(id).len() <= MAX_BLOCKS) {
        if let Some(preheader) = loops.preheader(f, id) {
            f.forget_assignments(loops.blocks(id), preheader);
        }
    }
}

/// Clears away what a rewrite left unused, so that the next pass sees the loop's true size and uses.
pub(super) fn remove_dead_nodes(f: &mut Function, block: Block, rewrites: &mut Rewrites) {
    let mut cursor = f.last_node(block);
    while let Some(node) = cursor {
        cursor = f.prev(node);
        if f.is_dead(node) && rewrites.allow() {
            f.remove(node);
        }
    }
}
