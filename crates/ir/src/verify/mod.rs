//! Checks that a function is well formed.
//!
//! [`Verifier::check_input`] looks for all that bad input can get wrong, and trusts the graph's own bookkeeping:
//! - each node fits its row of the opcode table;
//! - a block is its phis, a landing pad if unwinding enters it, ordinary nodes, and one terminator;
//! - in reachable code, a definition dominates its uses. An `Invoke` defines its results in successor 0.
//!
//! [`Verifier::check_all`] adds what only a faulty pass can break: the lists of nodes, uses and edges.

mod coroutines;
mod lists;
mod managed;
mod nodes;
mod shapes;

use cranelift_entity::{EntityRef, packed_option::PackedOption};

use crate::analysis::{BlockOrder, Dominators, refill};
use crate::{Block, Diagnostic, FnAttrs, Function, Module, Op, SymbolId, Type, Value};

/// Holds buffers that are reused from one function to the next.
#[derive(Default)]
pub struct Verifier {
    order: BlockOrder,
    dominators: Dominators,
    /// For each node that the walk has passed, its block.
    passed_in: Vec<PackedOption<Block>>,
    cases: Vec<Value>,
}

/// What is wrong with a node.
type NodeVerdict = Result<(), String>;

#[inline]
fn require(holds: bool, complaint: &str) -> NodeVerdict {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

#[cold]
fn blame(f: &Function, node: Value, complaint: String) -> Diagnostic {
    Diagnostic::new(f.loc(node), format!("`{}` {complaint}", f.op(node).name()))
}

impl Verifier {
    pub fn check_all(&mut self, module: &Module, f: &Function) -> Result<(), Diagnostic> {
        lists::check(module, f)?;
        let is_address = |&lane: &Value| matches!(f.op(lane), Op::Symbol | Op::Runtime);
        if let Some(vector) =
            f.values().find(|&it| f.op(it) == Op::ConstVector && f.operands(it).iter().any(is_address))
        {
            return Err(blame(f, vector, "can't hold an address".into()));
        }
        self.check_input(module, f)
    }

    pub fn check_input(&mut self, module: &Module, f: &Function) -> Result<(), Diagnostic> {
        self.order.compute(f);
        self.dominators.compute(f, &self.order);
        refill(&mut self.passed_in, f.value_count(), None.into());
        if let Some(pred) = f.preds(Function::ENTRY).first() {
            return Err(blame(f, f.terminator(pred.block), "can't go to the entry block".into()));
        }
        f.blocks().try_for_each(|block| self.check_block(module, f, block))
    }

    /// As [`Verifier::check_input`], with the rules that bind an author but not the optimizer.
    pub fn check_written(&mut self, module: &Module, symbol: SymbolId, f: &Function) -> Result<(), Diagnostic> {
        self.check_input(module, f)?;
        if f.attrs.contains(FnAttrs::COROUTINE) {
            self.check_coroutine(f)?;
        }
        if !f.is_managed() {
            return Ok(());
        }
        let first = f.signature.params.first().map(|param| param.ty);
        if f.attrs.contains(FnAttrs::SETS_THREAD) && (first != Some(Type::PTR) || !f.attrs.contains(FnAttrs::GC)) {
            let complaint =
                "a function that sets the thread register needs `gc \"graver\"`, and a first `ptr` parameter";
            return Err(Diagnostic::new(module.symbols[symbol].loc, complaint));
        }
        let own = module.symbols[symbol].as_function().and_then(|function| function.operation.as_deref());
        let mut nodes = f.blocks().flat_map(|block| f.nodes(block));
        nodes.try_for_each(|node| managed::check_written(own, f, node).map_err(|complaint| blame(f, node, complaint)))
    }

    fn check_block(&mut self, module: &Module, f: &Function, block: Block) -> Result<(), Diagnostic> {
        let is_reachable = self.order.is_reachable(block);
        let mut follows_only_phis = true;
        for node in f.nodes(block) {
            let op = f.op(node);
            let placement = match op {
                Op::Phi if follows_only_phis => self.check_phi(f, block, node),
                _ if follows_only_phis => check_landing_pad_edges(f, block, op),
                Op::Phi | Op::LandingPad => Err("must come at the start of its block".into()),
                _ => Ok(()),
            };
            follows_only_phis &= op == Op::Phi;
            placement
                .and_then(|()| nodes::check(module, f, node, &mut self.cases))
                .and_then(|()| if is_reachable && op != Op::Phi { self.check_uses(f, block, node) } else { Ok(()) })
                .map_err(|complaint| blame(f, node, complaint))?;
            // An `Invoke` defines its results further on.
            self.passed_in[node.index()] = (op != Op::Invoke).then_some(block).into();
        }
        Ok(())
    }

    #[inline]
    fn check_uses(&self, f: &Function, block: Block, node: Value) -> NodeVerdict {
        for &operand in f.operands(node) {
            let passed_in = self.passed_in[operand.index()];
            if passed_in == block.into() || passed_in == Function::ENTRY.into() || f.is_constant(operand) {
                continue;
            }
            let is_available = match f.defining_block(operand) {
                None => f.op(operand) == Op::Param,
                Some(home) if home == block => self.passed_in[f.definer(operand).index()].is_some(),
                Some(home) => self.reaches(f, operand, home, block),
            };
            require(is_available, NOT_DOMINATED)?;
        }
        Ok(())
    }

    /// Whether a value that `home` defines is available at the end of `block`.
    #[inline]
    fn reaches(&self, f: &Function, value: Value, home: Block, block: Block) -> bool {
        match f.succs(home).first() {
            Some(normal) if f.op(f.definer(value)) == Op::Invoke => self.dominators.dominates(normal.block, block),
            _ => self.dominators.dominates(home, block),
        }
    }

    fn check_phi(&self, f: &Function, block: Block, phi: Value) -> NodeVerdict {
        require(f.operands(phi).len() == f.preds(block).len(), "needs one value for each edge to its block")?;
        for (&operand, pred) in f.operands(phi).iter().zip(f.preds(block)) {
            require(f.ty(operand) == f.ty(phi), "has a value of another type")?;
            let is_available = match f.defining_block(operand) {
                _ if !self.order.is_reachable(pred.block) => true,
                None => f.is_constant(operand) || f.op(operand) == Op::Param,
                Some(home) if home == pred.block && pred.succ_index == 0 => true,
                Some(home) => self.reaches(f, operand, home, pred.block),
            };
            require(is_available, NOT_DOMINATED)?;
        }
        Ok(())
    }
}

const NOT_DOMINATED: &str = "uses a value whose definition does not dominate it";

/// `first` is the operation after the block's phis.
#[inline]
fn check_landing_pad_edges(f: &Function, block: Block, first: Op) -> NodeVerdict {
    if first != Op::LandingPad {
        return Ok(());
    }
    let is_unwound_to = block != Function::ENTRY && f.preds(block).iter().all(|&edge| f.is_unwind_edge(edge));
    require(is_unwound_to, "must be in a block that only unwinding enters")
}
