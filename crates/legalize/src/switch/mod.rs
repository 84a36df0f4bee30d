//! Lowers a switch to a search tree, balanced by the likelihood of its cases, whose leaves are comparisons, bit tests
//! and jump tables.
//!
//! A table is a `Switch` on `i32` or `i64` that lists every index from zero. Its default is unreachable if the index
//! needs no check. No successor of a lowered switch has phis, so edges to it can be added freely.

mod clusters;
mod tree;

use graver_ir::analysis::Analyses;
use graver_ir::{Block, Edge, FnAttrs, Op, Position, Type, Value, low_mask, sign_extend};
use rustc_hash::FxHashMap;

use crate::layout::WORD_BITS;
use crate::rewriter::Rewriter;
use clusters::Case;
use tree::{Bounds, Tree};

/// What the weights of a switch's edges add up to.
const TOTAL_WEIGHT: f32 = (1 << 24) as f32;

/// A constant, where it leads, and how often.
type Arm = (Value, Block, u64);

impl Rewriter<'_> {
    pub fn lower_switches(&mut self, analyses: &mut Analyses) {
        let f = &mut *self.f;
        let mut switches: Vec<Block> = f.blocks().filter(|&block| f.op(f.terminator(block)) == Op::Switch).collect();
        if switches.is_empty() {
            return;
        }
        // The estimate knows of cold calls and loop exits, and holds only until the first edge changes.
        analyses.need_frequencies(f);
        switches.retain(|&block| analyses.order.is_reachable(block));
        for &block in &switches {
            for edge in (0..f.succs(block).len()).map(|index| Edge::new(block, index)) {
                f.set_weight(edge, (analyses.frequencies.probability(edge) * TOTAL_WEIGHT) as u32 + 1);
            }
        }
        while let Some(block) = switches.pop() {
            let switch = self.f.terminator(block);
            let (value, constants) = (self.f.operand(switch, 0), self.f.operands(switch).to_vec());
            let mut arms = self.detach_arms(block, &constants);
            let (_, default, default_weight) = arms.swap_remove(0);
            (self.position, self.loc) = (Position::End(block), self.f.loc(switch));
            self.f.remove(switch);
            if self.ty(value).bits() > WORD_BITS {
                self.switch_by_words(value, arms, (default, default_weight), &mut switches);
            } else {
                self.lower_switch(value, &arms, default, default_weight);
            }
        }
    }

    /// Removes the edges of a switch. A target with phis is stood in for by a new block that jumps to it.
    fn detach_arms(&mut self, block: Block, constants: &[Value]) -> Vec<Arm> {
        let mut stand_ins = FxHashMap::default();
        let mut arms = Vec::with_capacity(constants.len());
        for (index, &constant) in constants.iter().enumerate() {
            let edge = Edge::new(block, index);
            let succ = self.f.succ(edge);
            let target = match self.f.has_phis(succ.block) {
                true => *stand_ins.entry(succ.block).or_insert_with(|| self.f.split_edge(edge)),
                false => succ.block,
            };
            arms.push((constant, target, succ.weight.into()));
        }
        self.f.remove_succs(block);
        arms
    }

    /// Switches on the low word, and then on the rest. The new switches join `waiting`.
    fn switch_by_words(&mut self, value: Value, mut arms: Vec<Arm>, default: (Block, u64), waiting: &mut Vec<Block>) {
        let rest_type = Type::int(self.ty(value).bits() - WORD_BITS);
        let (low, rest) = (self.cast(Op::Trunc, value, Type::I64), self.lshr(value, WORD_BITS));
        let (rest, start) = (self.cast(Op::Trunc, rest, rest_type), self.position);
        let words = |rewriter: &Self, arm: &Arm| rewriter.f.const_words(arm.0).expect("a case is a number").to_vec();
        arms.sort_by_cached_key(|arm| words(self, arm));
        let mut outer: Vec<(u64, Vec<Arm>)> = Vec::new();
        for arm in &arms {
            let words = words(self, arm);
            let inner = (self.f.wide_constant(rest_type, &words[1..]), arm.1, arm.2);
            match outer.last_mut().filter(|(word, _)| *word == words[0]) {
                Some((_, group)) => group.push(inner),
                None => outer.push((words[0], vec![inner])),
            }
        }
        let mut arms = Vec::new();
        for (word, group) in outer {
            let block = self.f.add_block();
            self.position = Position::End(block);
            self.build_switch(rest, (default.0, 1), &group);
            waiting.push(block);
            arms.push((self.constant(Type::I64, word), block, group.iter().map(|arm| arm.2).sum()));
        }
        self.position = start;
        self.lower_switch(low, &arms, default.0, default.1);
    }

    fn build_switch(&mut self, value: Value, (default, default_weight): (Block, u64), arms: &[Arm]) {
        let block = self.plain().block();
        let operands: Vec<Value> = std::iter::once(value).chain(arms.iter().map(|arm| arm.0)).collect();
        self.plain().terminate(Op::Switch, &operands, &[]);
        self.add_weighted_edge(block, default, default_weight);
        for &(_, target, weight) in arms {
            self.add_weighted_edge(block, target, weight);
        }
    }

    fn add_weighted_edge(&mut self, from: Block, to: Block, weight: u64) {
        let edge = self.f.add_edge(from, to);
        self.f.set_weight(edge, weight.clamp(1, u32::MAX.into()) as u32);
    }

    fn lower_switch(&mut self, value: Value, arms: &[Arm], default: Block, mut default_weight: u64) {
        let (bits, possible) = (self.ty(value).bits(), self.possible_bits(value));
        let mut cases = Vec::with_capacity(arms.len());
        for &(constant, target, weight) in arms {
            match self.known(constant).filter(|number| target != default && number & !possible == 0) {
                Some(number) => cases.push(Case { low: number.into(), high: number.into(), target, weight }),
                None => default_weight += weight,
            }
        }
        // Cases are ordered as signed numbers if that brings them closer together.
        let signed = |case: &Case| i128::from(sign_extend(case.low as u64, bits));
        let span = |key: &dyn Fn(&Case) -> i128| Some(cases.iter().map(key).max()? - cases.iter().map(key).min()?);
        let mut bounds = Bounds { low: 0, high: possible.into() };
        let is_signed = span(&signed) < span(&|case| case.low);
        if is_signed {
            let greatest = i128::from(low_mask(bits - 1));
            bounds = Bounds { low: -greatest - 1, high: greatest };
            cases.iter_mut().for_each(|case| (case.low, case.high) = (signed(case), signed(case)));
        }
        clusters::merge(&mut cases);
        let sparsity = if self.f.attrs.contains(FnAttrs::OPT_SIZE) { 3 } else { 10 };
        let allows_tables = !self.f.attrs.contains(FnAttrs::NO_JUMP_TABLES);
        let has_default = self.f.first_node(default).is_none_or(|first| self.f.op(first) != Op::Unreachable);
        let tree = Tree { rewriter: self, value, is_signed, cases: &cases, default, has_default };
        tree.build(clusters::cluster(&cases, sparsity, allows_tables), bounds, default_weight);
    }
}
