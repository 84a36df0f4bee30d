//! Recounts the graph's bookkeeping, which passes maintain and input can't touch.

use cranelift_entity::EntityRef;

use super::{NodeVerdict, blame, require};
use crate::{Block, Diagnostic, Edge, Function, Loc, Module, Op, Type, Value};

pub(super) fn check(module: &Module, f: &Function) -> Result<(), Diagnostic> {
    let params = f.params().iter().map(|&param| (f.op(param), f.ty(param)));
    if !params.eq(f.signature.params.iter().map(|param| (Op::Param, param.ty))) {
        return Err(Diagnostic::new(Loc::UNKNOWN, "the parameters don't match the signature"));
    }
    for block in f.all_blocks() {
        check_block(f, block).map_err(|complaint| {
            Diagnostic::new(f.last_node(block).map_or(Loc::UNKNOWN, |node| f.loc(node)), format!("{block} {complaint}"))
        })?;
    }
    let mut use_counts = vec![0; f.value_count()];
    let mut value_from = vec![None; f.block_count()];
    for node in f.blocks().flat_map(|block| f.nodes(block)) {
        for &operand in f.operands(node) {
            use_counts[operand.index()] += 1;
            check_operand(module, f, operand).map_err(|complaint| blame(f, node, complaint))?;
        }
        check_lanes(f, node).map_err(|complaint| blame(f, node, complaint))?;
        if f.op(node) == Op::Phi {
            check_parallel_edges(f, node, &mut value_from).map_err(|complaint| blame(f, node, complaint))?;
        }
    }
    for value in f.values().filter(|&value| !f.is_constant(value)) {
        check_uses(f, value, use_counts[value.index()]).map_err(|complaint| blame(f, value, complaint))?;
        check_census(f, value).map_err(|complaint| blame(f, value, complaint))?;
    }
    Ok(())
}

fn check_census(f: &Function, value: Value) -> NodeVerdict {
    let is_counted = f.may_have(f.op(value)) && (f.may_have_vectors() || !f.ty(value).is_vector());
    require(is_counted || f.op(value) == Op::Removed, "is missing from its function's census")
}

/// A type has room for more lanes than a reader accepts.
fn check_lanes(f: &Function, node: Value) -> NodeVerdict {
    let mut values = f.results(node).chain(f.operands(node).iter().copied());
    require(values.all(|value| f.ty(value).lanes() <= Type::MAX_LANES), "has a vector with too many lanes")
}

fn check_block(f: &Function, block: Block) -> NodeVerdict {
    if f.is_block_removed(block) {
        let is_empty = f.first_node(block).is_none() && f.preds(block).is_empty() && f.succs(block).is_empty();
        return require(is_empty, "was removed, yet has nodes or edges");
    }
    let mut previous = None;
    for node in f.nodes(block) {
        require(f.prev(node) == previous && f.defining_block(node) == Some(block), "has a broken list of nodes")?;
        require(previous.is_none_or(|previous| !f.op(previous).is_terminator()), "goes on after a terminator")?;
        previous = Some(node);
    }
    require(previous == f.last_node(block), "has a broken list of nodes")?;
    require(previous.is_some_and(|last| f.op(last).is_terminator()), "has no terminator")?;
    for (index, succ) in f.succs(block).iter().enumerate() {
        let seen = f.preds(succ.block).get(succ.pred_index as usize);
        require(seen == Some(&Edge::new(block, index)), "has a successor that doesn't know the edge")?;
    }
    for (index, pred) in f.preds(block).iter().enumerate() {
        let seen = f.succs(pred.block).get(pred.succ_index as usize).map(|succ| (succ.block, succ.pred_index as usize));
        require(seen == Some((block, index)), "has a predecessor that doesn't know the edge")?;
    }
    Ok(())
}

fn check_operand(module: &Module, f: &Function, operand: Value) -> NodeVerdict {
    require(f.ty(operand) != Type::VOID, "uses a node that has no result")?;
    match f.op(operand) {
        Op::Removed => Err(format!("uses {operand}, which was removed")),
        Op::Param => require(f.params().get(f.number(operand)) == Some(&operand), "uses a former parameter"),
        Op::Symbol => {
            let symbol = f.as_symbol(operand).and_then(|(symbol, _)| module.symbols.get(symbol));
            require(symbol.is_some_and(|symbol| !symbol.is_dead), "uses a symbol that the module doesn't have")
        }
        op => require(op.is_constant() || f.defining_block(operand).is_some(), "uses a node that is in no block"),
    }
}

/// `value_from` holds, for each block, the last phi that had it as a predecessor and that phi's operand.
fn check_parallel_edges(f: &Function, phi: Value, value_from: &mut [Option<(Value, Value)>]) -> NodeVerdict {
    for (&operand, pred) in f.operands(phi).iter().zip(f.preds(f.block(phi))) {
        let earlier = value_from[pred.block.index()].replace((phi, operand));
        let agrees = earlier.is_none_or(|(earlier_phi, value)| earlier_phi != phi || value == operand);
        require(agrees, "has different values for one predecessor")?;
    }
    Ok(())
}

fn check_uses(f: &Function, value: Value, expected: usize) -> NodeVerdict {
    let mut count = 0;
    for slot in f.uses(value).take(expected + 1) {
        let user = f.user(slot);
        require(f.defining_block(user).is_some(), "has a user that is in no block")?;
        require(f.operands(user).get(f.operand_index(slot)) == Some(&value), "lists a use that is another value's")?;
        count += 1;
    }
    require(count == expected, "has a broken list of uses")
}
