//! The control flow of the three functions.
//!
//! In a resume or destroy function, a value has crossed a suspension exactly where its definition no longer dominates
//! a use. So no analysis of liveness is needed.

use graver_ir::analysis::Analyses;
use graver_ir::{Block, Edge, FnAttrs, Function, Loc, Op, Type, Use, Value};
use rustc_hash::FxHashMap;

use super::outline::Outline;
use super::{ONLY_OF_RAMP, nodes_with, part_signature};
use crate::edit::{cut_block_at, switch_exit};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Ramp,
    Resume,
    Destroy,
}

pub(super) struct Part {
    pub f: Function,
    pub role: Role,
    pub frame: Value,
    /// Nothing changes the control flow once the part is made, until it is finished.
    analyses: Analyses,
    /// The uses of values that an earlier part may have computed.
    pub reloads: Vec<(Value, Use)>,
}

impl Part {
    pub fn new(mut f: Function, role: Role, outline: &Outline) -> Part {
        for suspension in &outline.suspensions {
            if f.op(suspension.node) == Op::CoroSuspend {
                f.keep_only_edge(Edge::new(f.block(suspension.node), 0));
            }
        }
        for node in nodes_with(&f, Op::CoroInRamp) {
            decide(&mut f, node, role == Role::Ramp);
            f.remove(node);
        }
        for node in nodes_with(&f, Op::CoroEnd) {
            decide(&mut f, node, role != Role::Ramp);
        }
        let frame = if role == Role::Ramp { outline.begin } else { enter_at_suspensions(&mut f, role, outline) };
        let mut analyses = Analyses::default();
        analyses.need_dominators(&f);
        let mut part = Part { f, role, frame, analyses, reloads: Vec::new() };
        if role != Role::Ramp {
            part.find_reloads();
        }
        part
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.analyses.order(&self.f).is_reachable(block)
    }

    /// Whether an instruction of the coroutine is among this part's.
    pub fn holds(&self, node: Value) -> bool {
        self.f.op(node) != Op::Removed && self.is_reachable(self.f.block(node))
    }

    /// Whether the frame exists throughout a reachable block.
    pub fn has_frame_in(&self, block: Block) -> bool {
        self.role != Role::Ramp || self.dominates(self.f.succs(self.f.block(self.frame))[0].block, block)
    }

    fn dominates(&self, above: Block, below: Block) -> bool {
        self.is_reachable(above) && self.analyses.dominators(&self.f).dominates(above, below)
    }

    fn find_reloads(&mut self) {
        let f = &self.f;
        let mut reloads = Vec::new();
        for value in f.values().filter(|&value| value != self.frame && !f.is_constant(value)) {
            let home = f.defining_block(value);
            for slot in f.uses(value) {
                let block = f.use_block(slot);
                if self.is_reachable(block) && !home.is_some_and(|home| self.dominates(home, block)) {
                    reloads.push((value, slot));
                }
            }
        }
        self.reloads = reloads;
    }

    /// Removes what is left of the coroutine's operations. Unreachable blocks stay.
    pub fn finish(self) -> Function {
        let Part { mut f, role, .. } = self;
        for node in f.values() {
            if matches!(f.op(node), Op::CoroSuspend | Op::CoroSave | Op::CoroEnd | Op::CoroLocal) {
                f.remove_with_poison(node);
            }
        }
        if role != Role::Ramp {
            for call in nodes_with(&f, Op::Call) {
                if f.op(call) == Op::Call && resumes_coroutine(&f, call) && only_returns_after(&f, call) {
                    f.call_site_mut(call).attrs |= FnAttrs::TAIL | FnAttrs::MUST_TAIL;
                    return_after(&mut f, call);
                }
            }
        }
        f
    }
}

/// As [`Function::set_use`], but keeps a phi's values for parallel edges equal.
pub(super) fn set_use(f: &mut Function, slot: Use, value: Value) {
    let user = f.user(slot);
    if f.op(user) != Op::Phi {
        return f.set_use(slot, value);
    }
    let pred = f.use_block(slot);
    for index in 0..f.succs(pred).len() {
        let succ = f.succs(pred)[index];
        if succ.block == f.block(user) {
            f.set_operand(user, succ.pred_index as usize, value);
        }
    }
}

/// Gives a condition's users its value, and drops the edges that are then never taken.
fn decide(f: &mut Function, condition: Value, holds: bool) {
    let branches: Vec<Value> = f.users(condition).filter(|&user| f.op(user) == Op::Branch).collect();
    for branch in branches {
        f.keep_only_edge(Edge::new(f.block(branch), usize::from(!holds)));
    }
    let value = f.boolean(holds);
    f.replace_uses(condition, value);
}

/// Makes a resume or destroy function of the body, and returns its parameter. The switch at its entry still lacks
/// the index.
fn enter_at_suspensions(f: &mut Function, role: Role, outline: &Outline) -> Value {
    f.attrs -= ONLY_OF_RAMP;
    f.replace_signature(&part_signature());
    let frame = f.params()[0];
    f.replace(outline.begin, frame);
    for node in nodes_with(f, Op::Return) {
        cut_block_at(f, node);
    }
    for end in nodes_with(f, Op::CoroEnd) {
        if f.op(end) == Op::CoroEnd && f.is_zero(f.operand(end, 0)) {
            return_after(f, end);
        }
    }

    let nowhere = f.add_block();
    f.at_end(nowhere, Loc::UNKNOWN).terminate(Op::Unreachable, &[], &[]);
    let mut operands = vec![f.poison(Type::I32)];
    let mut targets = vec![nowhere];
    for (index, suspension) in (0..).zip(&outline.suspensions) {
        let target = if role == Role::Resume { suspension.resumed } else { suspension.destroyed };
        let may_be_taken = role == Role::Destroy || !suspension.is_final;
        if may_be_taken && !f.is_block_removed(target) {
            operands.push(f.constant(Type::I32, index));
            targets.push(target);
        }
    }
    let jump = f.terminator(Function::ENTRY);
    let loc = f.loc(jump);
    f.remove(jump);
    f.remove_succs(Function::ENTRY);
    f.at_end(Function::ENTRY, loc).terminate(Op::Switch, &operands, &targets);
    frame
}

fn return_after(f: &mut Function, node: Value) {
    cut_block_at(f, f.next(node).expect("a terminator"));
    let block = f.block(node);
    f.remove(f.terminator(block));
    f.at_end(block, f.loc(node)).terminate(Op::Return, &[], &[]);
}

/// Whether a call is what `llvm.coro.resume` becomes. At the end of a part, that is a symmetric transfer, of which any
/// number must be able to follow each other.
fn resumes_coroutine(f: &Function, call: Value) -> bool {
    let &[callee, handle] = f.operands(call) else { return false };
    let site = f.call_site(call);
    f.op(callee) == Op::Load
        && f.operand(callee, 0) == handle
        && f.result_count(call) == 0
        && site.conv == f.signature.conv
        && site.fixed_args.is_none()
        && f.listed_arg_attrs(call).is_empty()
}

/// The way out may lead through branches on phis of constants: it does if the ramp converts its result at its end.
fn only_returns_after(f: &Function, call: Value) -> bool {
    let mut phis = FxHashMap::default();
    let mut node = call;
    // No path that matters has a cycle.
    for _ in 0..f.value_count() {
        let known = |value: Value| phis.get(&value).copied().unwrap_or(value);
        let taken = match f.op(node) {
            Op::Return => return true,
            Op::Jump => 0,
            Op::Branch if let Some(bit) = f.const_bits(known(f.operand(node, 0))) => usize::from(bit == 0),
            Op::Switch if f.op(known(f.operand(node, 0))) == Op::Const => {
                switch_exit(f, node, known(f.operand(node, 0)))
            }
            op if node != call && op != Op::LifetimeEnd && f.has_effect(node) => return false,
            _ => {
                node = f.next(node).expect("a terminator");
                continue;
            }
        };
        let succ = f.succs(f.block(node))[taken];
        let arriving = f.phis(succ.block).map(|phi| (phi, known(f.operand(phi, succ.pred_index as usize))));
        phis.extend(arriving.collect::<Vec<_>>());
        node = f.first_ordinary_node(succ.block);
    }
    false
}
