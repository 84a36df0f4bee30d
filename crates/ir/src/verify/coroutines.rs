//! The shape that a coroutine must have to be split.

use super::{Verifier, blame};
use crate::{Diagnostic, FnAttrs, Function, Op, Props, Value};

impl Verifier {
    /// The order and the dominators are those of `f`.
    pub(super) fn check_coroutine(&self, f: &Function) -> Result<(), Diagnostic> {
        let nodes = || self.order.blocks().iter().flat_map(|&block| f.nodes(block));
        let Some(first) = nodes().find(|&node| f.op(node).has(Props::COROUTINE) && f.op(node) != Op::CoroNoop) else {
            return Ok(());
        };
        let all = |op: Op| nodes().filter(|&node| f.op(node) == op).collect::<Vec<Value>>();
        let (&[id], &[begin]) = (&all(Op::CoroId)[..], &all(Op::CoroBegin)[..]) else {
            return Err(blame(f, first, "needs a function with one `coro.id` and one `coro.begin`".into()));
        };
        let [promise, align] = f.args(id);
        if f.op(promise) != Op::Alloca && !f.is_zero(promise) || f.op(align) != Op::Const {
            return Err(blame(f, id, "needs a constant alignment, and an `alloca` or null for its promise".into()));
        }
        if f.is_managed() {
            return Err(Diagnostic::unsupported(f.loc(id), "a coroutine in managed code"));
        }
        let mut has_begun = false;
        for node in nodes() {
            has_begun |= node == begin;
            let follows_begin = has_begun && self.dominators.dominates(f.block(begin), f.block(node));
            let refuse = |what: &str| Err(Diagnostic::unsupported(f.loc(node), format!("{what} in a coroutine")));
            let complain = |complaint: &str| Err(blame(f, node, complaint.into()));
            match f.op(node) {
                Op::CoroSave | Op::CoroSuspend if !follows_begin => return complain("must follow `coro.begin`"),
                Op::CoroSave if f.uses(node).nth(1).is_some() => return complain("must be for one suspension"),
                Op::CoroSuspend | Op::CoroEnd if f.operands(node).last().is_some_and(|&it| f.op(it) != Op::Const) => {
                    return complain("needs a constant in place of a variable");
                }
                Op::DynAlloca | Op::StackRestore => return refuse("`alloca` of a variable size"),
                Op::VaStart => return refuse("`va_start`"),
                Op::Call if f.call_site(node).attrs.contains(FnAttrs::MUST_TAIL) => return refuse("`musttail`"),
                _ if f.label(f.block(node)).is_some() => return refuse("a label whose address is taken"),
                _ => {}
            }
        }
        Ok(())
    }
}
