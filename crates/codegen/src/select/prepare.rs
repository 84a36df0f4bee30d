//! Preparation for selection (LLVM's CodeGenPrepare): the last changes to the graph, which only make sense just before it.

use graver_ir::{Block, CallConv, Edge, EntityRef, Flags, FnAttrs, Function, IntPred, NodeData, Op, Succ, Type, Value};
use smallvec::SmallVec;

use super::folding::as_logical;
use super::plan::needs_frame;
use super::{Survey, asm_goto, carries};

/// The early exits of a function are looked for in this many blocks.
const MAX_EARLY_BLOCKS: usize = 16;
/// Two addresses this many nodes apart share their scaled index.
const MAX_SHARING_DISTANCE: usize = 12;
/// A load with more users is left as it is.
const MAX_LOAD_USERS: usize = 4;

pub(crate) fn run(f: &mut Function, optimize: bool, largest_free_scale: u64) -> Survey {
    let mut survey = Survey::of(f);
    for node in f.values() {
        match f.op(node) {
            Op::PtrAdd if !f.ty(node).is_vector() => reduce_scale(f, node, largest_free_scale),
            _ if !optimize => {}
            Op::ICmp => carries::join_comparison(f, node),
            Op::SExt => compare_after_extension(f, node),
            Op::Freeze => thaw_load(f, node),
            _ => {}
        }
    }
    if optimize && f.may_have_any(&[Op::UAddOverflow, Op::USubOverflow]) {
        form_carry_chains(f);
    }

    let mut claimed_labels = Vec::new();
    for block in f.all_blocks() {
        let Some(terminator) = f.last_node(block) else { continue };
        match f.op(terminator) {
            Op::Switch => check_bounds(f, block),
            Op::IndirectBranch => claim_labels(f, block, &mut claimed_labels),
            // Programs count on this to drop calls of functions that don't exist, under `llvm.is.constant`.
            Op::Branch if let Some(bit) = f.const_bits(f.operand(terminator, 0)) => {
                f.keep_only_edge(Edge::new(block, usize::from(bit == 0)))
            }
            Op::Branch if optimize => split_conditions(f, block),
            Op::Jump if optimize && ends_in_tail_call(f, block) => copy_return(f, Edge::new(block, 0)),
            _ => {}
        }
    }
    if f.may_have_call_by(CallConv::Tail) && f.values().any(|node| may_unwind_displaced(f, node)) {
        survey.has_dynamic_stack = true;
        restore_stack_at_landing_pads(f);
    }
    if survey.has_assembly {
        for node in f.values() {
            if f.op(node) == Op::Asm {
                asm_goto::add_edges(f, node);
            }
        }
    }
    if optimize && survey.may_shrink_wrap(f) {
        separate_early_exits(f);
    }
    survey
}

/// Whether the unwinder may come back from a node with the wrong stack pointer. It takes that to be where the callee's
/// arguments start, and a `tailcc` callee moves that place when it jumps on with more or fewer of them.
fn may_unwind_displaced(f: &Function, node: Value) -> bool {
    if !matches!(f.op(node), Op::Call | Op::Invoke) {
        return false;
    }
    let site = f.call_site(node);
    let is_jump = || f.signature.conv == CallConv::Tail && !needs_frame(f, node);
    site.conv == CallConv::Tail && !site.attrs.contains(FnAttrs::NO_UNWIND) && !is_jump()
}

/// Gives each landing pad of such a call the stack pointer that the call was made with.
fn restore_stack_at_landing_pads(f: &mut Function) {
    for pad in f.values() {
        if f.op(pad) != Op::LandingPad {
            continue;
        }
        let block = f.block(pad);
        let invokes: Vec<Value> = f.preds(block).iter().map(|pred| f.terminator(pred.block)).collect();
        if !invokes.iter().any(|&invoke| may_unwind_displaced(f, invoke)) {
            continue;
        }
        let mut saves = Vec::new();
        for invoke in invokes {
            saves.push(f.before(invoke).node(NodeData::new(Op::StackSave, Type::PTR), &[]));
        }
        let saved = f.add_phi(block, Type::PTR, &saves);
        let next = f.next(pad).expect("a terminator follows");
        f.before(next).node(NodeData::new(Op::StackRestore, Type::VOID), &[saved]);
    }
}

fn form_carry_chains(f: &mut Function) {
    let carries = f.values().filter(|&node| matches!(f.op(node), Op::UAddOverflow | Op::USubOverflow));
    let mut blocks: SmallVec<[Block; 4]> = carries.filter_map(|node| f.defining_block(node)).collect();
    blocks.sort_unstable();
    blocks.dedup();
    for block in blocks {
        carries::form_chains(f, block);
    }
}

/// Lets the comparisons of a narrow load with constants read its sign extension, so that the load can do the extending.
fn compare_after_extension(f: &mut Function, extension: Value) {
    let load = f.operand(extension, 0);
    let ty = f.ty(extension);
    if f.op(load) != Op::Load || f.has_one_use(load) || !matches!(ty, Type::I32 | Type::I64) {
        return;
    }
    let others = f.users(load).filter(|&user| user != extension).take(MAX_LOAD_USERS + 1);
    let compares: SmallVec<[Value; MAX_LOAD_USERS]> = others.collect();
    let is_with_constant = |&user: &Value| f.op(user) == Op::ICmp && f.op(f.operand(user, 1)) == Op::Const;
    if compares.len() > MAX_LOAD_USERS || !compares.iter().all(is_with_constant) {
        return;
    }
    if let Some(anchor) = f.next(load).filter(|&next| next != extension) {
        f.move_before(anchor, extension);
    }
    for compare in compares {
        // Sign extension keeps both orders.
        let bound = f.const_signed(f.operand(compare, 1)).expect("a narrow constant");
        let bound = f.signed_constant(ty, bound);
        f.set_operands(compare, &[extension, bound]);
    }
}

/// A machine's load gives definite bits, so a freeze of one that promises nothing would only keep it from folding.
fn thaw_load(f: &mut Function, freeze: Value) {
    let load = f.operand(freeze, 0);
    let ty = f.ty(load);
    if f.op(load) == Op::Load && ty.is_scalar_int() && ty != Type::I1 && f.mem(load).range().is_none() {
        f.replace(freeze, load);
    }
}

/// Leaves a `PtrAdd` with a scale that an address can hold, and multiplies the index by the rest.
fn reduce_scale(f: &mut Function, node: Value, largest_free: u64) {
    let scale = f.scale(node);
    if scale.is_power_of_two() && scale <= largest_free || f.defining_block(node).is_none() {
        return;
    }
    let index = f.operand(node, 1);
    let ty = f.ty(node);
    let mut kept = if scale.is_power_of_two() { 1 } else { largest_free.min(1 << scale.trailing_zeros().min(3)) };
    // Keeping part of the scale pays only if the rest is one shift and add.
    if !matches!(scale / kept, 3 | 5 | 9) {
        kept = 1;
    }
    let (op, amount) = if scale.is_power_of_two() { (Op::Shl, scale.ilog2().into()) } else { (Op::Mul, scale / kept) };
    let operands = [index, f.constant(f.ty(index), amount)];
    let is_same = |&other: &Value| f.op(other) == op && f.operands(other) == operands && f.flags(other).is_empty();
    let earlier = std::iter::successors(f.prev(node), |&node| f.prev(node)).take(MAX_SHARING_DISTANCE).find(is_same);
    let scaled = earlier.unwrap_or_else(|| f.before(node).op(op, &operands));
    f.set_operand(node, 1, scaled);
    f.set_data(node, NodeData::ptr_add(ty, kept).with_flags(Flags::NONE));
}

/// Gives the newest edge into a block the phi operands and the weight of an older one.
fn imitate_edge(f: &mut Function, new: Edge, old: Succ) {
    let phis: SmallVec<[Value; 8]> = f.phis(old.block).collect();
    for phi in phis {
        f.push_operand(phi, f.operand(phi, old.pred_index as usize));
    }
    f.set_weight(new, old.weight);
}

/// Puts a branch before a jump table. The table's own default is then never taken.
fn check_bounds(f: &mut Function, mut block: Block) {
    let switch = f.terminator(block);
    let default = f.succs(block)[0];
    let index = f.operand(switch, 0);
    let count = f.operands(switch).len() as u64 - 1;
    let covers_all = f.ty(index).bits() < 64 && count >> f.ty(index).bits() != 0;
    if !covers_all && f.first_node(default.block).is_some_and(|node| f.op(node) != Op::Unreachable) {
        let cases = &f.succs(block)[1..];
        let weight = cases.iter().fold(0u32, |sum, succ| sum.saturating_add(succ.weight));
        let table = f.split_block(switch);
        let loc = f.loc(switch);
        let mut builder = f.at_end(block, loc);
        let is_inside = builder.icmp_imm(IntPred::Ult, index, count as i64);
        builder.branch(is_inside, table, default.block);
        imitate_edge(f, Edge::new(block, 1), Succ { weight: default.weight.max(1), ..default });
        let is_unweighted = default.weight == 0;
        let table_weight = if is_unweighted { (count as u32).max(8) } else { weight.max(1) };
        f.set_weight(Edge::new(block, 0), table_weight);
        block = table;
    }
    f.redirect_edge(Edge::new(block, 0), f.succs(block)[1].block);
    f.set_weight(Edge::new(block, 0), default.weight.min(1));
}

/// A label can stand for only one edge, since the edge may get code. A second computed goto to it compares instead.
fn claim_labels(f: &mut Function, mut block: Block, claimed: &mut Vec<bool>) {
    claimed.resize(f.block_count(), false);
    let mut succs = f.succs(block).to_vec();
    if !succs.iter().any(|succ| claimed[succ.block.index()]) {
        for succ in succs {
            claimed[succ.block.index()] = true;
        }
        return;
    }
    let goto = f.terminator(block);
    let address = f.operand(goto, 0);
    let loc = f.loc(goto);
    let old = f.split_block(goto);
    succs.retain(|succ| f.label(succ.block).is_some());
    for succ in succs {
        let label = f.symbol(f.label(succ.block).expect("a label"), 0);
        let next = f.add_block();
        let mut builder = f.at_end(block, loc);
        let is_this = builder.icmp(IntPred::Eq, address, label);
        builder.branch(is_this, succ.block, next);
        imitate_edge(f, Edge::new(block, 0), Succ { weight: 0, ..succ });
        block = next;
    }
    f.at_end(block, loc).terminate(Op::Unreachable, &[], &[]);
    f.remove_block(old);
}

/// Turns a branch on `a && b` into two branches, each of which can fuse with its comparison.
fn split_conditions(f: &mut Function, block: Block) {
    let original = block;
    let mut pending = SmallVec::<[Block; 8]>::from_elem(block, 1);
    while let Some(block) = pending.pop() {
        let branch = f.terminator(block);
        let condition = f.operand(branch, 0);
        let Some(([first, second], decided)) = as_logical(f, condition) else { continue };
        let is_test = |half| matches!(f.op(half), Op::ICmp | Op::FCmp) || as_logical(f, half).is_some();
        if !f.has_one_use(condition) || f.block(condition) != original || !(is_test(first) || is_test(second)) {
            continue;
        }
        let early = f.succs(block)[decided];
        let other = f.succs(block)[1 - decided];
        let loc = f.loc(branch);
        let rest = f.split_block(branch);
        f.set_operand(branch, 0, second);
        let [if_true, if_false] = if decided == 0 { [early.block, rest] } else { [rest, early.block] };
        f.at_end(block, loc).branch(first, if_true, if_false);
        f.remove(condition);
        let half = early.weight.div_ceil(2);
        imitate_edge(f, Edge::new(block, decided), Succ { weight: half, ..early });
        f.set_weight(Edge::new(block, 1 - decided), other.weight.saturating_add(half));
        f.set_weight(Edge::new(rest, decided), half);
        pending.extend([block, rest]);
    }
}

/// The `Return` of a block that does nothing else.
fn lone_return(f: &Function, block: Block) -> Option<Value> {
    let first = f.nodes(block).find(|&node| !matches!(f.op(node), Op::Phi | Op::LifetimeEnd))?;
    (f.op(first) == Op::Return).then_some(first)
}

fn ends_in_tail_call(f: &Function, block: Block) -> bool {
    let Some(call) = f.nodes_reversed(block).skip(1).find(|&node| f.op(node) != Op::LifetimeEnd) else { return false };
    let succ = f.succs(block)[0];
    let returns_it = |ret| f.operands(ret).is_empty() || returned_over(f, ret, succ).into_iter().eq(f.results(call));
    f.op(call) == Op::Call
        && f.call_site(call).attrs.contains(FnAttrs::TAIL)
        && lone_return(f, succ.block).is_some_and(returns_it)
}

fn returned_over(f: &Function, ret: Value, succ: Succ) -> SmallVec<[Value; 2]> {
    let is_own_phi = |value| f.op(value) == Op::Phi && f.block(value) == succ.block;
    f.operands(ret)
        .iter()
        .map(|&value| if is_own_phi(value) { f.operand(value, succ.pred_index as usize) } else { value })
        .collect()
}

/// Gives an edge its own copy of the lone return that it leads to.
fn copy_return(f: &mut Function, edge: Edge) {
    let succ = f.succ(edge);
    let ret = f.terminator(succ.block);
    let values = returned_over(f, ret, succ);
    let loc = f.loc(ret);
    let block = if f.op(f.terminator(edge.block)) == Op::Jump { edge.block } else { f.split_edge(edge) };
    f.remove_succs(block);
    f.remove(f.terminator(block));
    f.at_end(block, loc).terminate(Op::Return, &values, &[]);
}

/// Lets the paths that need no frame return by themselves.
fn separate_early_exits(f: &mut Function) {
    let mut early = SmallVec::<[Block; MAX_EARLY_BLOCKS]>::new();
    let mut pending = SmallVec::<[Block; MAX_EARLY_BLOCKS]>::from_elem(Function::ENTRY, 1);
    let mut exits = SmallVec::<[Edge; 4]>::new();
    while early.len() < MAX_EARLY_BLOCKS
        && let Some(block) = pending.pop()
    {
        let is_ready = !early.contains(&block) && f.preds(block).iter().all(|pred| early.contains(&pred.block));
        if is_ready && f.succs(block).len() <= 2 && !f.nodes(block).any(|node| needs_frame(f, node)) {
            early.push(block);
            for (index, succ) in f.succs(block).iter().enumerate() {
                if f.op(f.terminator(block)) != Op::Switch && lone_return(f, succ.block).is_some() {
                    exits.push(Edge::new(block, index))
                } else {
                    pending.push(succ.block)
                }
            }
        }
    }
    for edge in exits {
        if f.preds(f.succ(edge).block).iter().any(|pred| !early.contains(&pred.block)) {
            copy_return(f, edge);
        }
    }
}
