//! The engine: one walk in reverse postorder, which rewrites each illegal node and then the nodes made for it.
//!
//! So a node's operands are always rewritten before it is, except a phi's: its parts are made at once and given their
//! operands after the walk. Switches go first, since they alone change the edges into existing blocks.

use graver_ir::analysis::Analyses;
use graver_ir::{Diagnostic, EntityRef, Function, Module, Op, Value};

use crate::rewriter::{RewriteState, Rewriter};
use crate::{Legality, integer_only};

/// Legalizes one function after another, keeping its buffers.
#[derive(Default)]
pub struct Legalizer {
    state: RewriteState,
    /// New nodes that are yet to be examined, the next one last.
    waiting: Vec<Value>,
}

impl Legalizer {
    /// Leaves in `f` only reachable blocks, legal types and nodes that the target can select. It may change the
    /// signature. After an error, which names what can't be compiled, `f` is of no further use.
    pub fn run(
        &mut self,
        module: &Module,
        f: &mut Function,
        legality: &dyn Legality,
        analyses: &mut Analyses,
        optimize: bool,
    ) -> Result<(), Diagnostic> {
        self.state.clear();
        self.waiting.clear();
        let first_new = f.value_count();
        let mut rewriter = Rewriter::new(module, f, legality, &mut self.state, optimize);
        rewriter.lower_switches(analyses);
        analyses.remove_unreachable_blocks(rewriter.f);
        if legality.is_integer_only() {
            integer_only::retype_floats(rewriter.f)?;
        }
        rewriter.recognize_vector_idioms();
        // The walk meets any nodes that these make, at the start of the entry block.
        rewriter.copy_parameters();
        rewriter.split_parameters()?;

        let mut worklist = LegalizationQueue { seen: rewriter.f.value_count(), rewriter, waiting: &mut self.waiting };
        for &block in analyses.order(worklist.rewriter.f).blocks() {
            let mut cursor = worklist.rewriter.f.first_node(block);
            while let Some(node) = cursor {
                // A rule may move the rest of the block, but never removes any of it. An `Alloca` would stay behind.
                let f = &*worklist.rewriter.f;
                cursor =
                    std::iter::successors(f.next(node), |&next| f.next(next)).find(|&next| f.op(next) != Op::Alloca);
                if !worklist.rewriter.is_legal_node(node) {
                    worklist.rewriter.rewrite(node)?;
                    worklist.examine_new_nodes()?;
                }
            }
        }
        let mut filled = 0;
        while filled < worklist.rewriter.state.split_phis.len() {
            worklist.rewriter.fill_phi(filled);
            worklist.examine_new_nodes()?;
            filled += 1;
        }
        self.sweep(f, first_new);
        Ok(())
    }

    /// Removes the bundles, and whatever only they or the rewritten nodes used.
    fn sweep(&mut self, f: &mut Function, first_new: usize) {
        let RewriteState { bundles, split_phis, orphans, .. } = &mut self.state;
        for node in split_phis.drain(..).map(|split| split.phi).chain(bundles.drain(..)) {
            orphans.extend_from_slice(f.operands(node));
            f.remove(node);
        }
        orphans.extend((first_new..f.value_count()).map(Value::new));
        while let Some(value) = orphans.pop() {
            let node = f.definer(value);
            if f.defining_block(node).is_some() && f.is_dead(node) {
                orphans.extend_from_slice(f.operands(node));
                f.remove(node);
            }
        }
    }
}

struct LegalizationQueue<'a, 'w> {
    rewriter: Rewriter<'a>,
    waiting: &'w mut Vec<Value>,
    /// Values from this index on are new.
    seen: usize,
}

impl LegalizationQueue<'_, '_> {
    /// Takes new nodes in the order of their making, and a node's replacements before the next node.
    fn examine_new_nodes(&mut self) -> Result<(), Diagnostic> {
        loop {
            let f = &*self.rewriter.f;
            let new = (self.seen..f.value_count()).rev().map(Value::new);
            self.waiting.extend(new.filter(|&node| f.op(node) != Op::Result && f.defining_block(node).is_some()));
            self.seen = f.value_count();
            let Some(node) = self.waiting.pop() else { return Ok(()) };
            if !self.rewriter.state.settled.contains(node) && !self.rewriter.is_legal_node(node) {
                self.rewriter.rewrite(node)?;
            }
        }
    }
}
