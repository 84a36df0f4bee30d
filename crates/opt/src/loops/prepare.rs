//! What the loop passes do first and last: loop simplification, and clearing up.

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
    !cx.analyses.loops(f).is_empty()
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
