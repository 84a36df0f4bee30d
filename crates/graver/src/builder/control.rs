//! Blocks, phis, and the instructions that end a block.

use graver_ir::{self as ir, Diagnostic, EntityRef, Function, NodeData, Op, SymbolKind};

use super::{Block, Builder, Value};
use crate::Type;

/// A phi's value on entry from one block. The order of the fields is the order of sorting.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PhiInput {
    phi: ir::Value,
    predecessor: ir::Block,
    value: ir::Value,
}

/// # Control flow
impl Builder<'_> {
    /// A new, empty block.
    #[track_caller]
    pub fn block(&mut self) -> Block {
        self.block_locs.push(self.module.origins.here());
        Block { inner: self.f.add_block(), stamp: self.stamp }
    }

    /// Goes on building at the end of `block`.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        self.current = self.own_block(block);
    }

    /// The block that is being built.
    pub fn current_block(&self) -> Block {
        Block { inner: self.current, stamp: self.stamp }
    }

    /// Whether the current block has been ended, so that nothing more can be added to it.
    pub fn is_terminated(&self) -> bool {
        self.has_end(self.current)
    }

    /// A value that depends on which block led to this one. Give it one for each with [`incoming`](Self::incoming).
    #[track_caller]
    pub fn phi(&mut self, ty: Type) -> Value {
        if self.current == Function::ENTRY {
            return self.fail("the entry block can't have a phi");
        }
        let phi = self.f.create(NodeData::new(Op::Phi, ty.0), &[], self.module.origins.here());
        self.f.prepend(self.current, phi);
        self.wrap(phi)
    }

    /// Says that `phi` is `value` when its block is entered from `predecessor`.
    #[track_caller]
    pub fn incoming(&mut self, phi: Value, predecessor: Block, value: Value) {
        let phi = self.own(phi);
        let predecessor = self.own_block(predecessor);
        let value = self.own(value);
        if self.f.op(phi) == Op::Phi {
            self.incoming.push(PhiInput { phi, predecessor, value });
        } else {
            self.fail("only a phi has incoming values");
        }
    }

    /// Goes to a block.
    #[track_caller]
    pub fn jump(&mut self, to: Block) {
        self.terminate(Op::Jump, &[], [to]);
    }

    /// Goes to one of two blocks.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.terminate(Op::Branch, &[condition], [if_true, if_false]);
    }

    /// Goes to the block whose case equals an integer, or else to `default`.
    #[track_caller]
    pub fn switch(&mut self, subject: Value, cases: &[(i64, Block)], default: Block) {
        let ty = self.type_of(subject);
        let mut operands = vec![subject];
        for &(case, _) in cases {
            operands.push(self.int(ty, case));
        }
        self.terminate(Op::Switch, &operands, [default].into_iter().chain(cases.iter().map(|&(_, block)| block)));
    }

    /// The address of a block, for [`jump_indirect`](Self::jump_indirect).
    #[track_caller]
    pub fn block_address(&mut self, block: Block) -> Value {
        let block = self.own_block(block);
        let function = match self.symbol {
            Some(function) if block != Function::ENTRY => function,
            _ => return self.fail("the entry block has no address"),
        };
        let label = match self.f.label(block) {
            Some(label) => label,
            None => {
                // The label stays dead until the body is finished.
                let label = ir::Symbol {
                    is_dso_local: true,
                    is_dead: true,
                    linkage: ir::Linkage::Private,
                    ..ir::Symbol::new([], SymbolKind::Label { function })
                };
                self.module.unit.module.symbols.push(label)
            }
        };
        self.f.set_label(block, Some(label));
        let address = self.f.symbol(label, 0);
        self.wrap(address)
    }

    /// Goes to the block with this address, which must be one of `candidates`: a computed goto.
    #[track_caller]
    pub fn jump_indirect(&mut self, address: Value, candidates: &[Block]) {
        for &candidate in candidates {
            self.block_address(candidate);
        }
        self.terminate(Op::IndirectBranch, &[address], candidates.iter().copied());
    }

    /// Returns the function's results.
    #[track_caller]
    pub fn ret(&mut self, results: &[Value]) {
        match self.c_signature.clone() {
            Some(lowered) => {
                let sent = self.send_c_result(&lowered, results);
                self.terminate(Op::Return, &sent, []);
            }
            None => self.terminate(Op::Return, results, []),
        }
    }

    /// Promises that this point is never reached.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.terminate(Op::Unreachable, &[], []);
    }

    /// Ends the block with an illegal instruction.
    #[track_caller]
    pub fn trap(&mut self) {
        self.emit(NodeData::new(Op::Trap, ir::Type::VOID), &[]);
        self.unreachable();
    }

    /// Traps if `condition` holds, which it hardly ever does. Building goes on in a new block.
    #[track_caller]
    pub fn trap_if(&mut self, condition: Value) {
        let (trapping, next) = (self.block(), self.block());
        self.branch(condition, trapping, next);
        self.switch_to(trapping);
        self.trap();
        self.switch_to(next);
    }

    /// Stops in a debugger, and can then go on.
    #[track_caller]
    pub fn debug_trap(&mut self) {
        self.emit(NodeData::new(Op::DebugTrap, ir::Type::VOID), &[]);
    }

    #[track_caller]
    pub(super) fn terminate(&mut self, op: Op, operands: &[Value], successors: impl IntoIterator<Item = Block>) {
        self.emit(NodeData::new(op, ir::Type::VOID), operands);
        self.add_edges(successors);
    }

    #[track_caller]
    pub(super) fn add_edges(&mut self, successors: impl IntoIterator<Item = Block>) {
        for successor in successors {
            let successor = self.own_block(successor);
            self.f.add_edge(self.current, successor);
        }
    }

    #[track_caller]
    fn own_block(&mut self, block: Block) -> ir::Block {
        if block.stamp == self.stamp && block.inner.index() < self.f.block_count() {
            return block.inner;
        }
        self.fail("the block belongs to another function");
        self.current
    }

    fn has_end(&self, block: ir::Block) -> bool {
        self.f.last_node(block).is_some_and(|last| self.f.op(last).is_terminator())
    }

    /// A block that nothing leads to needs no end.
    pub(super) fn close_blocks(&mut self) -> Result<(), Diagnostic> {
        for block in self.f.all_blocks() {
            let loc = self.block_locs[block.index()];
            if self.has_end(block) {
                continue;
            }
            if block == Function::ENTRY || !self.f.preds(block).is_empty() {
                return Err(Diagnostic::new(loc, "the block that is made here doesn't end in a jump or a return"));
            }
            self.f.at_end(block, loc).terminate(Op::Unreachable, &[], &[]);
        }
        Ok(())
    }

    /// A phi that is left without operands is the verifier's to report.
    pub(super) fn fill_phis(&mut self) -> Result<(), Diagnostic> {
        self.incoming.sort_unstable();
        self.incoming.dedup();
        for entries in self.incoming.chunk_by(|first, second| first.phi == second.phi) {
            let phi = entries[0].phi;
            let block = self.f.block(phi);
            let mut is_used = vec![false; entries.len()];
            for index in 0..self.f.preds(block).len() {
                let predecessor = self.f.preds(block)[index].block;
                if let Ok(found) = entries.binary_search_by_key(&predecessor, |entry| entry.predecessor) {
                    self.f.push_operand(phi, entries[found].value);
                    is_used[found] = true;
                }
            }
            if is_used.contains(&false) {
                let complaint = "`phi` has two values from one block, or one from a block that doesn't lead to its own";
                return Err(Diagnostic::new(self.f.loc(phi), complaint));
            }
        }
        Ok(())
    }
}
