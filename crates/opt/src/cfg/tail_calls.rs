//! Tail call marking, and tail recursion elimination.
//!
//! A call after which a function only returns can reuse the frame if nothing in the frame is still needed, which the
//! input may say, or else [`Exposure`] finds.

use graver_ir::{Block, Edge, Flags, FnAttrs, Function, Op, ParamFlags, Value};
use smallvec::SmallVec;

use super::exposure::Exposure;
use crate::edit::{call_fits, value_on_entry};
use crate::{Context, Pass};

/// A call, and the block with the return that it leads to.
type TailCall = (Value, Block);

/// Lists the calls that are followed by a return of their results, directly or after a jump.
fn find_tail_calls(f: &Function, calls: &mut Vec<TailCall>) {
    find_last_nodes(f, calls, |node| {
        f.op(node) == Op::Call && !f.call_site(node).attrs.intersects(FnAttrs::NO_TAIL | FnAttrs::NO_RETURN)
    });
}

/// As [`find_tail_calls`], for any nodes that are `wanted`.
fn find_last_nodes(f: &Function, calls: &mut Vec<TailCall>, wanted: impl Fn(Value) -> bool) {
    calls.clear();
    for exit in f.blocks().filter(|&block| f.op(f.terminator(block)) == Op::Return) {
        let returned = f.operands(f.terminator(exit));
        let mut consider = |last: Value, on_entry: &dyn Fn(Value) -> Value| {
            let Some(call) = before_ends(f, last).filter(|&call| wanted(call)) else { return };
            let is_returned = returned.is_empty() || returned.iter().map(|&value| on_entry(value)).eq(f.results(call));
            if is_returned {
                calls.push((call, exit));
            }
        };
        consider(f.terminator(exit), &|value| value);
        if before_ends(f, f.terminator(exit)).is_none_or(|node| f.op(node) == Op::Phi) {
            for (index, pred) in f.preds(exit).iter().enumerate() {
                if f.op(f.terminator(pred.block)) == Op::Jump {
                    consider(f.terminator(pred.block), &|value| value_on_entry(f, value, exit, index));
                }
            }
        }
    }
}

/// The node in front of a terminator and of the ends of lifetimes that lead up to it.
fn before_ends(f: &Function, terminator: Value) -> Option<Value> {
    std::iter::successors(f.prev(terminator), |&node| f.prev(node)).find(|&node| f.op(node) != Op::LifetimeEnd)
}

/// What in a function's frame a callee could depend on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FrameContents {
    Nothing,
    Variables,
    Anything,
}

fn survey_frame(f: &Function) -> FrameContents {
    if f.signature.has_param_with(ParamFlags::BY_VALUE) || f.may_call_setjmp() {
        return FrameContents::Anything;
    }
    let mut frame = FrameContents::Nothing;
    for node in f.values() {
        match f.op(node) {
            Op::Alloca => frame = FrameContents::Variables,
            Op::DynAlloca | Op::VaStart | Op::FrameAddress | Op::CallFrameAddress | Op::StackSave => {
                return FrameContents::Anything;
            }
            _ => {}
        }
    }
    frame
}

fn passes_by_value(f: &Function, call: Value) -> bool {
    f.listed_arg_attrs(call).iter().any(|attrs| attrs.flags.contains(ParamFlags::BY_VALUE))
}

/// Marks tail calls, and gives each its own return, so that the back end finds the two side by side.
#[derive(Default)]
pub(super) struct TailCalls {
    exposure: Exposure,
    calls: Vec<TailCall>,
}

impl Pass for TailCalls {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        find_tail_calls(f, &mut self.calls);
        if self.calls.is_empty() || f.attrs.contains(FnAttrs::NO_TAIL_CALLS) {
            return;
        }
        let is_marked = |call: Value| f.call_site(call).attrs.contains(FnAttrs::TAIL);
        match survey_frame(f) {
            FrameContents::Nothing => {}
            FrameContents::Variables => {
                cx.analyses.need_order(f);
                let is_known = self.exposure.compute(f, cx.analyses.order(f));
                self.calls.retain(|&(call, _)| is_marked(call) || is_known && !self.exposure.may_reach_frame(f, call));
            }
            FrameContents::Anything => self.calls.retain(|&(call, _)| is_marked(call)),
        }
        for &(call, exit) in &self.calls {
            let site = f.call_site(call);
            let block = f.block(call);
            let extension = |flags: ParamFlags| flags & (ParamFlags::ZERO_EXT | ParamFlags::SIGN_EXT);
            let is_possible = !site.attrs.contains(FnAttrs::MUST_TAIL)
                && extension(site.result_attrs.flags).contains(extension(f.signature.result_attrs.flags))
                && !passes_by_value(f, call);
            if !is_possible || !cx.rewrites.allow() {
                continue;
            }
            f.call_site_mut(call).attrs |= FnAttrs::TAIL;
            if block != exit {
                let results: SmallVec<[Value; 2]> = f.results(call).take(f.signature.results.len()).collect();
                f.remove_edge(Edge::new(block, 0));
                f.remove(f.terminator(block));
                f.at_end(block, f.loc(call)).terminate(Op::Return, &results, &[]);
            }
        }
    }
}

/// Turns tail calls of the function itself into jumps to its start. In `return x + f(y)`, `x` joins an
/// accumulator that the other returns add to their values.
#[derive(Default)]
pub(super) struct TailRecursion {
    calls: Vec<TailCall>,
}

impl Pass for TailRecursion {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.symbols().any(|(_, symbol)| symbol == cx.symbol) {
            return;
        }
        // A loop inlines the call, which `noinline` on it may forbid to keep the types of two accesses apart.
        let must_stay = FnAttrs::NO_TAIL | FnAttrs::NO_INLINE;
        let is_recursion = |call: Value| {
            f.op(call) == Op::Call
                && f.callee(call) == Some(cx.symbol)
                && !f.call_site(call).attrs.intersects(must_stay)
                && !f.has_state(call)
                && call_fits(f, call, &f.signature)
        };
        let accumulates = |node: Value| {
            matches!(f.op(node), Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor)
                && f.has_one_use(node)
                && f.signature.results.len() == 1
                && f.prev(node)
                    .is_some_and(|call| is_recursion(call) && f.has_one_use(call) && f.operands(node).contains(&call))
        };
        find_last_nodes(f, &mut self.calls, |node| is_recursion(node) || accumulates(node));
        let operation = self.calls.iter().map(|&(node, _)| f.op(node)).find(|&op| op != Op::Call);
        self.calls.retain(|&(node, _)| f.op(node) == Op::Call || Some(f.op(node)) == operation);
        // The promise that a parameter has no alias covers one activation, not all the trips of a loop.
        let has_unique_pointer = f.signature.has_param_with(ParamFlags::NO_ALIAS);
        if self.calls.is_empty()
            || has_unique_pointer
            || f.attrs.contains(FnAttrs::NO_TAIL_CALLS)
            || cx.module.symbols[cx.symbol].linkage.is_interposable()
            || survey_frame(f) != FrameContents::Nothing
            || operation.is_some() && has_bound_returns(f)
            || !cx.rewrites.allow()
        {
            return;
        }
        // The same holds of scopes, which begin anew with each activation.
        f.forget_all_scopes();
        let first = f.first_node(Function::ENTRY).expect("a terminator");
        let start = f.split_block(first);
        f.at_end(Function::ENTRY, f.loc(first)).jump(start);
        let mut phis: SmallVec<[Value; 8]> = SmallVec::new();
        for index in 0..f.params().len() {
            let param = f.params()[index];
            let phi = f.add_phi(start, f.ty(param), &[]);
            f.replace_uses(param, phi);
            f.push_operand(phi, param);
            phis.push(phi);
        }
        let total = operation.map(|op| (op, add_accumulator(f, start, op)));
        for &(last, _) in &self.calls {
            let block = f.block(last);
            let loc = f.loc(last);
            let call = if f.op(last) == Op::Call { last } else { f.prev(last).expect("the call") };
            f.remove_succs(block);
            f.remove(f.terminator(block));
            for (index, &phi) in phis.iter().enumerate() {
                f.push_operand(phi, f.call_args(call)[index]);
            }
            if let Some((_, total)) = total {
                f.replace_uses(call, total);
                f.set_flags(last, Flags::NONE);
                f.push_operand(total, if last == call { total } else { last });
            }
            f.remove_with_poison(call);
            f.at_end(block, loc).jump(start);
        }
        let Some((op, total)) = total else { return };
        for exit in f.all_blocks() {
            if let Some(node) = f.last_node(exit).filter(|&node| f.op(node) == Op::Return) {
                let value = f.operand(node, 0);
                let result = f.before(node).binary(op, total, value);
                f.set_operand(node, 0, result);
            }
        }
    }
}

/// A phi that starts as the value that `op` ignores.
fn add_accumulator(f: &mut Function, start: Block, op: Op) -> Value {
    let ty = f.signature.results[0];
    let identity = match op {
        Op::Mul => 1,
        Op::And => -1,
        _ => 0,
    };
    let neutral = f.signed_constant(ty, identity);
    f.add_phi(start, ty, &[neutral])
}

/// Whether some return must give just what the call before it does.
fn has_bound_returns(f: &Function) -> bool {
    f.is_managed() || f.may_have_call_with(FnAttrs::MUST_TAIL)
}
