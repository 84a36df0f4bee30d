//! Answers the calls of `llvm.is.constant` that are left, while passes follow that remove what the answers rule out.
//!
//! Programs count on those calls to go: their callees may not exist, or may be marked as errors.

use graver_ir::{Function, Op};

use crate::{Context, Pass};

#[derive(Default)]
pub(crate) struct ConstantQueries;

impl Pass for ConstantQueries {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        for node in f.values() {
            if f.op(node) == Op::IsConstant && cx.rewrites.allow() {
                let answer = f.boolean(f.op(f.operand(node, 0)) == Op::Const);
                f.replace(node, answer);
            }
        }
    }
}
