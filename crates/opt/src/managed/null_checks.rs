//! Implicit null checks: finds the null checks that an access can stand in for.
//!
//! A branch keeps its `IMPLICIT` flag only if, where the pointer is not null, nothing but arithmetic comes before an
//! access within the guard size of it. A load then moves to the front. The code generator has the last word, since
//! only it knows whether the registers that the other side needs are still intact at the access.

use graver_ir::{Edge, Flags, Function, IntPred, Op, Ordering, Value};

use crate::analysis::address::strip_constant_offsets;
use crate::{Context, Pass};

/// How many nodes may lie between a check and its access.
const MAX_DISTANCE: usize = 16;
/// A fault costs far more than a branch, so null is taken to be this much rarer.
const NON_NULL_WEIGHT: u32 = 1 << 20;

#[derive(Default)]
pub(super) struct ImplicitNullChecks;

impl Pass for ImplicitNullChecks {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.is_managed() {
            return;
        }
        for block in f.all_blocks() {
            let is_marked = |&node: &Value| f.op(node) == Op::Branch && f.flags(node).contains(Flags::IMPLICIT);
            let Some(branch) = f.last_node(block).filter(is_marked) else { continue };
            let found = find_access(f, branch, cx.module.managed.guard_bytes);
            let Some((side, access)) = found else {
                f.set_flags(branch, Flags::NONE);
                continue;
            };
            if !cx.rewrites.allow() {
                f.set_flags(branch, Flags::NONE);
                continue;
            }
            f.set_weight(Edge::new(block, side), NON_NULL_WEIGHT);
            f.set_weight(Edge::new(block, 1 - side), 1);
            let non_null_block = f.block(access);
            let mut node = access;
            while f.op(access) == Op::Load && f.defining_block(node) == Some(non_null_block) && f.op(node) != Op::Phi {
                if node != f.first_ordinary_node(non_null_block) {
                    f.move_before(f.first_ordinary_node(non_null_block), node);
                }
                node = f.operand(node, 0);
            }
        }
    }
}

/// The successor where the pointer is not null, and the access there.
fn find_access(f: &Function, branch: Value, guard_bytes: u32) -> Option<(usize, Value)> {
    let test = f.operand(branch, 0);
    let (Op::ICmp, &[pointer, null]) = (f.op(test), f.operands(test)) else { return None };
    let side = [IntPred::Ne, IntPred::Eq].iter().position(|&pred| pred == f.int_pred(test))?;
    let next = f.succs(f.block(branch))[side].block;
    if f.single_pred(next).is_none() || !f.ty(pointer).is_ptr() || !f.is_zero(null) {
        return None;
    }
    let access = f.nodes(next).take(MAX_DISTANCE).find(|&node| !f.is_speculatable(node))?;
    let size = matches!(f.op(access), Op::Load | Op::Store).then(|| f.accessed_type(access).store_size())?;
    let (base, offset) = strip_constant_offsets(f, f.operand(access, 0));
    let is_plain =
        !f.mem(access).is_volatile() && matches!(f.mem(access).ordering(), Ordering::NotAtomic | Ordering::Unordered);
    (is_plain && base == pointer && (0..=i64::from(guard_bytes) - i64::from(size)).contains(&offset))
        .then_some((side, access))
}
