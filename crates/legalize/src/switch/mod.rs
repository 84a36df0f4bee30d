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
use clusters::CaseRange;
use tree::{SearchTree, ValueBounds};

/// What the weights of a switch's edges add up to.
const TOTAL_WEIGHT: f32 = (1 << 24) as f32;

/// A block, and the weight of an edge to it.
#[derive(Clone, Copy)]
struct WeightedBlock {
    block: Block,
    weight: u64,
}

/// One case of a switch.
#[derive(Clone, Copy)]
struct SwitchArm {
    constant: Value,
    target: WeightedBlock,
}

impl Rewriter<'_> {
    pub fn lower_switches(&mut self, analyses: &mut Analyses) {
        let f = &mut *self.f;
        if !f.may_have(Op::Switch) {
            return;
        }
        let mut switches: Vec<Block> = f.blocks().filter(|&block| f.op(f.terminator(block)) == Op::Switch).collect();
        if switches.is_empty() {
            return;
        }
        // The estimate knows of cold calls and loop exits, and holds only until the first edge changes.
        if self.optimize {
            analyses.need_frequencies(f);
        } else {
            analyses.need_order(f);
        }
        switches.retain(|&block| analyses.order(f).is_reachable(block));
        let frequencies = self.optimize.then(|| analyses.frequencies(f));
        for &block in &switches {
            let count = f.succs(block).len();
            for edge in (0..count).map(|index| Edge::new(block, index)) {
                let probability = frequencies.map_or(1.0 / count as f32, |estimate| estimate.probability(edge));
                f.set_weight(edge, (probability * TOTAL_WEIGHT) as u32 + 1);
            }
        }
        while let Some(block) = switches.pop() {
            let switch = self.f.terminator(block);
            let value = self.f.operand(switch, 0);
            let constants = self.f.operands(switch).to_vec();
            let mut arms = self.detach_arms(block, &constants);
            let default = arms.swap_remove(0).target;
            self.position = Position::End(block);
            self.loc = self.f.loc(switch);
            self.f.remove(switch);
            if self.ty(value).bits() > WORD_BITS {
                self.switch_by_words(value, arms, default, &mut switches);
            } else {
                self.lower_switch(value, &arms, default);
            }
        }
    }

    /// Removes the edges of a switch. A target with phis is stood in for by a new block that jumps to it.
    fn detach_arms(&mut self, block: Block, constants: &[Value]) -> Vec<SwitchArm> {
        let mut stand_ins = FxHashMap::default();
        let mut arms = Vec::with_capacity(constants.len());
        for (index, &constant) in constants.iter().enumerate() {
            let edge = Edge::new(block, index);
            let succ = self.f.succ(edge);
            let target = if self.f.has_phis(succ.block) {
                *stand_ins.entry(succ.block).or_insert_with(|| self.f.split_edge(edge))
            } else {
                succ.block
            };
            arms.push(SwitchArm { constant, target: WeightedBlock { block: target, weight: succ.weight.into() } });
        }
        self.f.remove_succs(block);
        arms
    }

    /// Switches on the low word, and then on the rest. The new switches join `waiting`.
    fn switch_by_words(
        &mut self,
        value: Value,
        mut arms: Vec<SwitchArm>,
        default: WeightedBlock,
        waiting: &mut Vec<Block>,
    ) {
        let rest_type = Type::int(self.ty(value).bits() - WORD_BITS);
        let low = self.cast(Op::Trunc, value, Type::I64);
        let rest = self.lshr(value, WORD_BITS);
        let rest = self.cast(Op::Trunc, rest, rest_type);
        let start = self.position;
        let words = |rewriter: &Self, arm: &SwitchArm| {
            rewriter.f.const_words(arm.constant).expect("a case is a number").to_vec()
        };
        arms.sort_by_cached_key(|arm| words(self, arm));
        let mut outer: Vec<(u64, Vec<SwitchArm>)> = Vec::new();
        for arm in &arms {
            let words = words(self, arm);
            let inner = SwitchArm { constant: self.f.wide_constant(rest_type, &words[1..]), ..*arm };
            match outer.last_mut().filter(|(word, _)| *word == words[0]) {
                Some((_, group)) => group.push(inner),
                None => outer.push((words[0], vec![inner])),
            }
        }
        let mut arms = Vec::new();
        for (word, group) in outer {
            let block = self.f.add_block();
            self.position = Position::End(block);
            self.build_switch(rest, WeightedBlock { weight: 1, ..default }, &group);
            waiting.push(block);
            let weight = group.iter().map(|arm| arm.target.weight).sum();
            arms.push(SwitchArm { constant: self.constant(Type::I64, word), target: WeightedBlock { block, weight } });
        }
        self.position = start;
        self.lower_switch(low, &arms, default);
    }

    fn build_switch(&mut self, value: Value, default: WeightedBlock, arms: &[SwitchArm]) {
        let block = self.plain().block();
        let operands: Vec<Value> = std::iter::once(value).chain(arms.iter().map(|arm| arm.constant)).collect();
        self.plain().terminate(Op::Switch, &operands, &[]);
        self.add_weighted_edge(block, default);
        for arm in arms {
            self.add_weighted_edge(block, arm.target);
        }
    }

    fn add_weighted_edge(&mut self, from: Block, to: WeightedBlock) {
        let edge = self.f.add_edge(from, to.block);
        self.f.set_weight(edge, to.weight.clamp(1, u32::MAX.into()) as u32);
    }

    fn lower_switch(&mut self, value: Value, arms: &[SwitchArm], default: WeightedBlock) {
        let WeightedBlock { block: default, weight: mut default_weight } = default;
        let bits = self.ty(value).bits();
        let possible = self.possible_bits(value);
        let mut cases = Vec::with_capacity(arms.len());
        for &SwitchArm { constant, target: WeightedBlock { block: target, weight } } in arms {
            match self.const_word(constant).filter(|number| target != default && number & !possible == 0) {
                Some(number) => cases.push(CaseRange { low: number.into(), high: number.into(), target, weight }),
                None => default_weight += weight,
            }
        }
        // Cases are ordered as signed numbers if that brings them closer together.
        let signed = |case: &CaseRange| i128::from(sign_extend(case.low as u64, bits));
        let span = |key: &dyn Fn(&CaseRange) -> i128| Some(cases.iter().map(key).max()? - cases.iter().map(key).min()?);
        let mut bounds = ValueBounds { low: 0, high: possible.into() };
        let is_signed = span(&signed) < span(&|case| case.low);
        if is_signed {
            let greatest = i128::from(low_mask(bits - 1));
            bounds = ValueBounds { low: -greatest - 1, high: greatest };
            for case in &mut cases {
                case.low = signed(case);
                case.high = case.low;
            }
        }
        clusters::merge(&mut cases);
        let sparsity = if self.f.optimizes_for_size() { 3 } else { 10 };
        let allows_tables = !self.f.attrs.contains(FnAttrs::NO_JUMP_TABLES);
        let has_default = self.f.first_node(default).is_none_or(|first| self.f.op(first) != Op::Unreachable);
        let tree = SearchTree { rewriter: self, value, is_signed, cases: &cases, default, has_default };
        tree.build(clusters::cluster(&cases, sparsity, allows_tables), bounds, default_weight);
    }
}
