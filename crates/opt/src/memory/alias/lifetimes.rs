//! When memory may be written although the program doesn't, or may be left unwritten although it does.
//!
//! A pass that adds a store asks [`Aliases::can_store_at`]: outside its lifetime, a variable's slot is another's. A
//! pass that moves a store across a node that may not continue, or drops one before it, asks
//! [`Aliases::dies_on_leaving`].

use graver_ir::{Function, Op, ParamFlags, Value};
use rustc_hash::FxHashSet;

use super::objects::param_flags;
use super::{Aliases, Location, Object};

/// How many edges, and nodes of blocks with markers, the search for the start of a lifetime may pass.
const MAX_STEPS: usize = 2000;

impl Aliases<'_> {
    /// Whether the bytes may be written in front of `anchor` without a fault, a race, or harm to another object.
    pub fn can_store_at(&self, f: &Function, location: &Location, anchor: Value) -> bool {
        let Object::Private(root) = location.object else { return false };
        self.is_always_readable(f, location)
            && match f.op(root) {
                Op::Alloca => is_alive_at(f, root, anchor),
                Op::Param => param_flags(f, root).intersects(ParamFlags::WRITABLE | ParamFlags::BY_VALUE),
                _ => false,
            }
    }

    /// Whether nobody reads the object after a call unwinds out of the function, or leaves by `longjmp`.
    #[inline]
    pub fn dies_on_leaving(&mut self, f: &Function, object: Object) -> bool {
        let dies_with_frame = match object {
            Object::Private(root) if f.op(root) == Op::Param => {
                param_flags(f, root).contains(ParamFlags::DEAD_ON_UNWIND)
            }
            _ => object.is_on_stack(f),
        };
        dies_with_frame && !*self.cache.calls_setjmp.get_or_insert_with(|| f.may_call_setjmp())
    }
}

fn is_marker(f: &Function, node: Value) -> bool {
    matches!(f.op(node), Op::LifetimeStart | Op::LifetimeEnd)
}

/// Whether, on every path to `anchor`, the last marker of `variable` is a start. Without a start it is born alive.
fn is_alive_at(f: &Function, variable: Value, anchor: Value) -> bool {
    let markers = || f.users(variable).filter(|&user| is_marker(f, user));
    let marked: FxHashSet<_> = markers().map(|marker| f.block(marker)).collect();
    if marked.is_empty() {
        return true;
    }
    let is_born_alive = markers().all(|marker| f.op(marker) == Op::LifetimeEnd);
    let mut entered = FxHashSet::default();
    let mut pending = vec![anchor];
    let mut steps = 0;
    while let Some(end) = pending.pop() {
        let block = f.block(end);
        let mut last_marker = None;
        let mut cursor = if marked.contains(&block) { f.prev(end) } else { None };
        while let (Some(node), None) = (cursor, last_marker) {
            if is_marker(f, node) && f.operand(node, 0) == variable {
                last_marker = Some(f.op(node));
            }
            cursor = f.prev(node);
            steps += 1;
            if steps > MAX_STEPS {
                return false;
            }
        }
        match last_marker {
            Some(Op::LifetimeStart) => continue,
            Some(_) => return false,
            None if block == Function::ENTRY && !is_born_alive => return false,
            None => steps += f.preds(block).len(),
        }
        if steps > MAX_STEPS {
            return false;
        }
        for pred in f.preds(block) {
            if entered.insert(pred.block) {
                pending.push(f.terminator(pred.block));
            }
        }
    }
    true
}
