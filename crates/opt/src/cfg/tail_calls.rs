//! Calls after which a function only returns. Such a call can reuse the frame if nothing in the frame is still needed,
//! which is taken to be so only when the function has no stack memory at all, or when the input says so.

use graver_ir::{Block, Edge, FnAttrs, Function, Op, ParamFlags, Value};
use smallvec::SmallVec;

use crate::edit::value_on_entry;
use crate::{Context, Pass};

/// A call, and the block with the return that it leads to.
type TailCall = (Value, Block);

/// Lists the calls that are followed by a return of their results, directly or after a jump.
fn find_tail_calls(f: &Function, calls: &mut Vec<TailCall>) {
    calls.clear();
    for exit in f.blocks().filter(|&block| f.op(f.terminator(block)) == Op::Return) {
        let returned = f.operands(f.terminator(exit));
        let mut consider = |last: Value, on_entry: &dyn Fn(Value) -> Value| {
            let Some(call) = f.prev(last).filter(|&call| f.op(call) == Op::Call) else { return };
            let is_returned = returned.is_empty() || returned.iter().map(|&value| on_entry(value)).eq(f.results(call));
            if is_returned && !f.call_site(call).attrs.intersects(FnAttrs::NO_TAIL | FnAttrs::NO_RETURN) {
                calls.push((call, exit));
            }
        };
        consider(f.terminator(exit), &|value| value);
        if f.prev(f.terminator(exit)).is_none_or(|node| f.op(node) == Op::Phi) {
            for (index, pred) in f.preds(exit).iter().enumerate() {
                if f.op(f.terminator(pred.block)) == Op::Jump {
                    consider(f.terminator(pred.block), &|value| value_on_entry(f, value, exit, index));
                }
            }
        }
    }
}

/// Whether a callee could depend on this function's frame.
fn exposes_frame(f: &Function) -> bool {
    f.signature.params.iter().any(|param| param.attrs.flags.contains(ParamFlags::BY_VALUE))
        || f.values().any(|node| match f.op(node) {
            Op::Alloca | Op::DynAlloca | Op::VaStart | Op::FrameAddress | Op::StackSave => true,
            Op::Call | Op::Invoke | Op::Asm => f.call_site(node).attrs.contains(FnAttrs::RETURNS_TWICE),
            _ => false,
        })
}

fn passes_by_value(f: &Function, call: Value) -> bool {
    f.listed_arg_attrs(call).iter().any(|attrs| attrs.flags.contains(ParamFlags::BY_VALUE))
}

/// Marks tail calls, and gives each its own return, so that the back end finds the two side by side.
#[derive(Default)]
pub(super) struct TailCalls {
    calls: Vec<TailCall>,
}

impl Pass for TailCalls {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        find_tail_calls(f, &mut self.calls);
        if self.calls.is_empty() || f.attrs.contains(FnAttrs::NO_TAIL_CALLS) {
            return;
        }
        let is_frame_exposed = exposes_frame(f);
        for &(call, exit) in &self.calls {
            let (site, block) = (f.call_site(call), f.block(call));
            let extension = |flags: ParamFlags| flags & (ParamFlags::ZERO_EXT | ParamFlags::SIGN_EXT);
            let is_possible = (!is_frame_exposed || site.attrs.contains(FnAttrs::TAIL))
                && !site.attrs.contains(FnAttrs::MUST_TAIL)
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

/// Turns tail calls of the function itself into jumps to its start.
#[derive(Default)]
pub(super) struct TailRecursion {
    calls: Vec<TailCall>,
}

impl Pass for TailRecursion {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        find_tail_calls(f, &mut self.calls);
        self.calls
            .retain(|&(call, _)| f.callee(call) == Some(cx.symbol) && crate::edit::call_fits(f, call, &f.signature));
        // The promise that a parameter has no alias covers one activation, not all the trips of a loop.
        let has_unique_pointer =
            f.signature.params.iter().any(|param| param.attrs.flags.contains(ParamFlags::NO_ALIAS));
        if self.calls.is_empty()
            || has_unique_pointer
            || f.attrs.contains(FnAttrs::NO_TAIL_CALLS)
            || cx.module.symbols[cx.symbol].linkage.is_interposable()
            || exposes_frame(f)
            || !cx.rewrites.allow()
        {
            return;
        }
        let first = f.first_node(Function::ENTRY).expect("a terminator");
        let start = f.split_block(first);
        f.at_end(Function::ENTRY, f.loc(first)).jump(start);
        let phis: SmallVec<[Value; 8]> = (0..f.params().len())
            .map(|index| {
                let param = f.params()[index];
                let phi = f.add_phi(start, f.ty(param), &[]);
                f.replace_uses(param, phi);
                f.push_operand(phi, param);
                phi
            })
            .collect();
        for &(call, _) in &self.calls {
            let (block, loc) = (f.block(call), f.loc(call));
            f.remove_succs(block);
            f.remove(f.terminator(block));
            for (index, &phi) in phis.iter().enumerate() {
                f.push_operand(phi, f.call_args(call)[index]);
            }
            f.remove_with_poison(call);
            f.at_end(block, loc).jump(start);
        }
    }
}
