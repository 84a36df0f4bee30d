//! `callbr`, which is `asm goto`: a statement with a result for each label, and a chain of branches on those.

use graver_ir::{Block, Edge, InlineAsm, Op, SymbolKind, Value};

use super::{BodyImporter, Call, InputCallee, InputValue, Result};

impl BodyImporter<'_> {
    /// `succs` are where the statement goes on, and then its labels.
    pub fn finish_asm_goto(&mut self, callee: InputCallee, call: Call, succs: &[Block]) -> Result<InputValue> {
        if !matches!(callee, InputCallee::Asm { .. }) {
            return Err(self.unsupported("`callbr` of anything but assembly"));
        }
        let outputs = self.finish_call(callee, &Call { label_count: succs.len() - 1, ..call })?;
        let statement = self.f.last_node(self.block).expect("the statement has just been added");
        self.buffers.asm_gotos.push(statement);
        // Phis name this block for all edges, so one terminator has them all until the phis are filled.
        self.terminate(Op::Switch, &[], succs);
        self.subject = None;
        Ok(outputs)
    }

    /// The assembly of a `callbr`, with a constraint for each label. LLVM 14 passes their addresses instead, as the
    /// last arguments.
    pub(super) fn with_labels(&mut self, asm: &InlineAsm, count: usize) -> Result<InlineAsm> {
        let mut asm = InlineAsm { has_side_effects: true, ..asm.clone() };
        if asm.label_count() == count {
            return Ok(asm);
        }
        let is_label = |value: &&Value| {
            let symbol = self.f.as_symbol(**value);
            symbol.is_some_and(|(symbol, _)| matches!(self.module.symbols[symbol].kind, SymbolKind::Label { .. }))
        };
        let args = &self.buffers.call_operands[1..];
        if asm.label_count() > 0 || args.iter().rev().take_while(is_label).count() < count {
            return Err(self.error("a `callbr` needs a constraint for each of its labels"));
        }
        let kept = args.len() - count;
        self.buffers.call_operands.truncate(1 + kept);
        self.buffers.arg_attrs.truncate(kept);
        let mut entries: Vec<&str> = asm.constraints.split(',').collect();
        for entry in entries.iter_mut().rev().filter(|entry| !entry.starts_with('~')).take(count) {
            *entry = "!i";
        }
        asm.constraints = entries.join(",").into();
        Ok(asm)
    }

    /// Replaces the terminator after a statement by the branches.
    pub(super) fn branch_on_labels(&mut self, statement: Value) {
        let f = &mut *self.f;
        let mut block = f.block(statement);
        let loc = f.loc(statement);
        let succs: Vec<Block> = (0..f.succs(block).len()).map(|index| f.split_edge(Edge::new(block, index))).collect();
        f.remove_succs(block);
        f.remove(f.terminator(block));
        for (flag, &target) in f.label_flags(statement).zip(&succs[1..]) {
            let next = f.add_block();
            f.at_end(block, loc).branch(flag, target, next);
            block = next;
        }
        f.at_end(block, loc).jump(succs[0]);
    }
}
