//! Turns each `Expect` into weights on the branches that its value decides, and removes it.

use graver_ir::values::IntRange;
use graver_ir::{Edge, Function, Module, Op, Value};

use crate::ranges::{RangeFacts, is_tracked};
use crate::{Context, Pass};

const LIKELY: u32 = 2000;
const UNLIKELY: u32 = 1;
/// How many values that derive from one hint are followed.
const MAX_DERIVED: usize = 16;

#[derive(Default)]
pub(super) struct BranchHints {
    /// The values as they are expected to be.
    facts: RangeFacts,
    derived: Vec<Value>,
    likely_edges: Vec<Edge>,
}

impl Pass for BranchHints {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        self.facts.reset();
        for node in f.values() {
            if f.op(node) != Op::Expect || !cx.rewrites.allow() {
                continue;
            }
            let [value, expected] = f.args(node);
            if let Some(bits) = f.const_bits(expected)
                && is_tracked(f.ty(node))
            {
                self.find_likely_edges(f, cx.module, node, bits);
            }
            for likely in self.likely_edges.drain(..) {
                // What was measured counts for more than what was expected.
                if f.entry_count.is_some() && f.weighted_share(likely).is_some() {
                    continue;
                }
                for edge in (0..f.succs(likely.block).len()).map(|index| Edge::new(likely.block, index)) {
                    f.set_weight(edge, if edge == likely { LIKELY } else { UNLIKELY });
                }
            }
            f.replace(node, value);
        }
    }
}

impl BranchHints {
    fn find_likely_edges(&mut self, f: &Function, module: &Module, hint: Value, expected: u64) {
        let mark = self.facts.mark();
        self.facts.narrow(f, module, hint, IntRange::only(expected, f.ty(hint).bits()));
        self.derived.clear();
        self.derived.push(hint);
        for index in 0..MAX_DERIVED {
            let Some(&value) = self.derived.get(index) else { break };
            for user in f.users(value) {
                if f.op(user).is_terminator() {
                    let exit = self.facts.known_exit(f, module, f.block(user));
                    self.likely_edges.extend(exit.map(|exit| Edge::new(f.block(user), exit)));
                } else if f.op(user).is_pure() && is_tracked(f.ty(user)) {
                    let interval = self.facts.compute(f, module, user);
                    if interval.constant().is_some() {
                        self.facts.narrow(f, module, user, interval);
                        self.derived.push(user);
                    }
                }
            }
        }
        self.facts.roll_back(mark);
    }
}
