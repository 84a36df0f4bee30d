//! Puts a main loop, which does several iterations at a time, in front of a loop that then does the remainder.
//!
//! ```text
//! preheader ─► entry ─► body ─► middle ─► exit
//!     └─────────────────────────► └─► remainder loop ─┘
//! ```
//!
//! This builds the control flow and the main loop's index. The vectorizer or the runtime unroller fills in the body.

use graver_ir::analysis::LoopShape;
use graver_ir::{Block, Builder, Edge, Flags, Function, IntPred, Op, Type, Value};

/// The weights of the preheader's edges.
const BYPASS_WEIGHT: u32 = 1;
const ENTRY_WEIGHT: u32 = 3;
/// The weights of the edges from the remainder loop's latch, which expect few iterations.
const REMAINDER_STAY_WEIGHT: u32 = 2;
const REMAINDER_EXIT_WEIGHT: u32 = 1;
/// A main loop that may run more often gets no weights of its own.
const FEW_ITERATIONS: u64 = 16;

/// How the iterations are shared between the two loops. The values must be available in the preheader.
pub(super) struct IterationSplit {
    /// An `i64`, like the next: how many iterations are done already. A multiple of `factor`.
    pub first: Value,
    /// How many may be done when the main loop ends.
    pub count: Value,
    /// How many it does at a time.
    pub factor: u32,
    /// Whether to leave all iterations to the remainder loop. It must be true if fewer than `factor` are to do.
    pub must_bypass: Value,
    /// The loop's only exit, and its whole trip count. Without them, an iteration must always be left over.
    pub exit: Option<(Edge, Value)>,
}

pub(super) struct MainLoop<'a> {
    /// The main loop's preheader, its header, and the block that follows it.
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
        let exit = split.exit.map(|(edge, _)| f.split_edge(edge));
        let entry = f.add_block();
        let body = f.add_block();
        let middle = f.add_block();

        f.at_end(shape.preheader, loc).branch(split.must_bypass, resume, entry);
        f.set_weight(Edge::new(shape.preheader, 0), BYPASS_WEIGHT);
        f.set_weight(Edge::new(shape.preheader, 1), ENTRY_WEIGHT);

        let mut b = f.at_end(entry, loc);
        let done = if split.factor.is_power_of_two() {
            b.binary_imm(Op::And, split.count, -factor)
        } else {
            let left = b.binary_imm(Op::URem, split.count, factor);
            b.binary(Op::Sub, split.count, left)
        };
        b.jump(body);

        let index = f.add_phi(body, Type::I64, &[split.first]);
        let mut b = f.at_end(body, loc);
        let next_index = b.binary_imm(Op::Add, index, factor);
        b.f.set_flags(next_index, Flags::NUW);
        let goes_on = b.icmp(IntPred::Ne, next_index, done);
        b.branch(goes_on, body, middle);
        f.push_operand(index, next_index);

        let mut b = f.at_end(middle, loc);
        if let Some((exit, (_, trip_count))) = exit.zip(split.exit) {
            let is_finished = b.icmp(IntPred::Eq, done, trip_count);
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

    /// Says that the body runs at most this often.
    pub fn expect_at_most(&self, f: &mut Function, iterations: u64) {
        if iterations <= 1 {
            let no = f.boolean(false);
            f.set_operand(f.terminator(self.body), 0, no);
        } else if iterations <= FEW_ITERATIONS {
            f.set_weight(Edge::new(self.body, 0), iterations as u32 - 1);
            f.set_weight(Edge::new(self.body, 1), 1);
        }
    }

    /// Ends the main loop when `next` reaches `end`, which makes its index needless.
    pub fn end_at(&self, f: &mut Function, next: Value, end: Value) {
        let branch = f.terminator(self.body);
        let goes_on = f.before(branch).icmp(IntPred::Ne, next, end);
        f.replace(f.operand(branch, 0), goes_on);
    }

    /// Ends the main loop, with this iteration undone, if `condition` holds. It must have no `exit`, and this can be
    /// called only once.
    pub fn leave_if(&mut self, f: &mut Function, condition: Value) {
        let loc = f.loc(self.next_index);
        let rest = f.split_block(self.next_index);
        f.at_end(self.body, loc).branch(condition, self.middle, rest);
        self.done = self.on_exit(f, self.index, self.done);
    }

    /// What a phi of the main loop would be in the first iteration that it didn't finish.
    pub fn on_exit(&self, f: &mut Function, phi: Value, next: Value) -> Value {
        if f.preds(self.middle).len() == 1 { next } else { f.add_phi(self.middle, f.ty(phi), &[next, phi]) }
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
