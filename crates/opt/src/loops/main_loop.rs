//! Puts a main loop, which does several iterations at a time, in front of a loop that then does the remainder.
//!
//! ```text
//! preheader ─► entry ─► body ─► middle ─► exit
//!     └─────────────────────────► └─► remainder loop ─┘
//! ```
//!
//! This builds the control flow and the main loop's index. The vectorizer or the runtime unroller fills in the body.

use graver_ir::analysis::LoopShape;
use graver_ir::{Block, Builder, Edge, Function, IntPred, Op, Type, Value};

/// The weights of the preheader's edges.
const BYPASS_WEIGHT: u32 = 1;
const ENTRY_WEIGHT: u32 = 3;
/// The weights of the edges from the remainder loop's latch, which expect few iterations.
const REMAINDER_STAY_WEIGHT: u32 = 2;
const REMAINDER_EXIT_WEIGHT: u32 = 1;

/// How the iterations are shared between the two loops. The values must be available in the preheader.
pub(super) struct IterationSplit {
    /// An `i64`: how many iterations the main loop may do.
    pub count: Value,
    /// How many it does at a time. A power of two.
    pub factor: u32,
    /// Whether to leave all iterations to the remainder loop. It must be true if `count` is less than `factor`.
    pub must_bypass: Value,
    /// The loop's only exit, if `count` is its whole trip count. Without it, an iteration must always be left over.
    pub exit: Option<Edge>,
}

pub(super) struct MainLoop<'a> {
    /// The main loop's preheader, its one block, and the block that follows it.
    pub entry: Block,
    pub body: Block,
    pub middle: Block,
    /// A new block on the original exit, if there was one. Its predecessors are the remainder loop and `middle`.
    pub exit: Option<Block>,
    /// How many of the original iterations are done at the top of the body, and at its bottom.
    pub index: Value,
    pub next_index: Value,
    /// How many are done when the main loop ends.
    pub done: Value,
    /// The original loop, with its new preheader.
    pub remainder: LoopShape<'a>,
}

impl<'a> MainLoop<'a> {
    /// The caller must then call [`MainLoop::resume_with`] for each phi of the original header.
    pub fn build(f: &mut Function, shape: &LoopShape<'a>, split: IterationSplit) -> MainLoop<'a> {
        let loc = f.loc(f.terminator(shape.header));
        let factor = i64::from(split.factor);
        let resume = f.split_block(f.terminator(shape.preheader));
        let exit = split.exit.map(|edge| f.split_edge(edge));
        let entry = f.add_block();
        let body = f.add_block();
        let middle = f.add_block();

        f.at_end(shape.preheader, loc).branch(split.must_bypass, resume, entry);
        f.set_weight(Edge::new(shape.preheader, 0), BYPASS_WEIGHT);
        f.set_weight(Edge::new(shape.preheader, 1), ENTRY_WEIGHT);

        let mut b = f.at_end(entry, loc);
        let done = b.binary_imm(Op::And, split.count, -factor);
        b.jump(body);

        let zero = f.constant(Type::I64, 0);
        let index = f.add_phi(body, Type::I64, &[zero]);
        let mut b = f.at_end(body, loc);
        let next_index = b.binary_imm(Op::Add, index, factor);
        let goes_on = b.icmp(IntPred::Ne, next_index, done);
        b.branch(goes_on, body, middle);
        f.push_operand(index, next_index);

        let mut b = f.at_end(middle, loc);
        if let Some(exit) = exit {
            let is_finished = b.icmp(IntPred::Eq, done, split.count);
            b.branch(is_finished, exit, resume);
        } else {
            b.jump(resume);
        }

        for index in 0..f.succs(shape.latch).len() {
            let stays = f.succs(shape.latch)[index].block == shape.header;
            let weight = if stays { REMAINDER_STAY_WEIGHT } else { REMAINDER_EXIT_WEIGHT };
            f.set_weight(Edge::new(shape.latch, index), weight);
        }
        let remainder = LoopShape { preheader: resume, ..*shape };
        MainLoop { entry, body, middle, exit, index, next_index, done, remainder }
    }

    /// Where the work of the body goes.
    pub fn in_body<'f>(&self, f: &'f mut Function) -> Builder<'f> {
        f.before(self.next_index)
    }

    /// Makes a phi of the remainder loop start from `value` if the main loop has run.
    pub fn resume_with(&self, f: &mut Function, phi: Value, value: Value) {
        let shape = &self.remainder;
        let start = f.add_phi(shape.preheader, f.ty(phi), &[shape.start_of(f, phi), value]);
        shape.set_phi(f, phi, start, shape.next_of(f, phi));
    }
}
