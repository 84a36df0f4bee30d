//! The loop around a kernel's statements: its counter, its test and its hints.

use graver_ir::Type;

use super::Kernel;
use crate::body::{Body, Val};

const HINTS: [&str; 12] = [
    "vectorize.enable\", i1 true",
    "vectorize.enable\", i1 false",
    "vectorize.width\", i32 1",
    "vectorize.width\", i32 2",
    "vectorize.width\", i32 8",
    "vectorize.width\", i32 64",
    "vectorize.predicate.enable\", i1 true",
    "interleave.count\", i32 1",
    "interleave.count\", i32 4",
    "unroll.count\", i32 3",
    "unroll.disable\"",
    "unroll.full\"",
];

/// The index goes from `first` to just below `end`, which is not below `first`.
#[derive(Clone)]
pub(super) struct Counting {
    pub first: Val,
    pub end: Val,
    pub counts_down: bool,
    /// More than one only if it counts up.
    pub step: u32,
    /// The counter's last value goes into the checksum.
    pub is_observed: bool,
    /// The operands of each node of the loop's metadata.
    pub hints: Vec<String>,
}

impl Body<'_> {
    /// The index is at most `most_trips`, which is a mask.
    pub(super) fn counting(&mut self, most_trips: u32) -> Counting {
        let ty = self.pick(&[Type::I32, Type::I32, Type::I64]);
        let end = match self.below(4) {
            0 => Val::splat(ty, most_trips + 1 - self.pick(&[0, 0, 1, 5])),
            1 => self.masked(ty, most_trips, 0),
            _ => {
                let fewer = self.masked(ty, 7, 0);
                self.binary("sub", &Val::splat(ty, most_trips), &fewer)
            }
        };
        let counts_down = self.one_in(6);
        let step = if !counts_down && self.one_in(8) { self.pick(&[2, 3, 4]) } else { 1 };
        Counting { first: Val::splat(ty, 0), end, counts_down, step, is_observed: true, hints: Vec::new() }
    }

    pub(super) fn loop_hints(&mut self) -> Vec<String> {
        (0..=self.below(2)).map(|_| format!("!\"llvm.loop.{}", self.pick(&HINTS))).collect()
    }

    /// `inside` is given the label that leaves the loop.
    pub(super) fn for_each_index(
        &mut self,
        kernel: &mut Kernel,
        counting: &Counting,
        inside: impl FnOnce(&mut Self, &mut Kernel, &str),
    ) {
        let &Counting { ref first, ref end, counts_down, step, .. } = counting;
        let ty = end.leaf();
        let counter = self.variable(if counts_down { end } else { first });
        let [header, body, exit] = ["for", "body", "end"].map(|name| self.fresh(name));
        self.effect(format_args!("br label %{header}"));
        self.start_block(&header);
        let current = self.get(&counter, ty);
        let test = self.pick(&["icmp slt", "icmp slt", "icmp ult", if step == 1 { "icmp ne" } else { "icmp slt" }]);
        let goes_on = if counts_down { self.compare(test, first, &current) } else { self.compare(test, &current, end) };
        self.branch_on(&goes_on, &body, &exit);

        self.aside(&body, |body| {
            let ops: &[&str] = if counts_down { &["sub nsw", "sub"] } else { &["add nsw", "add nsw", "add"] };
            let op = body.pick(ops);
            let next = body.binary(op, &current, &Val::splat(ty, step));
            let extension = body.pick(&["sext", "zext"]);
            kernel.indices.push(body.cast(extension, if counts_down { &next } else { &current }, Type::I64));
            inside(body, kernel, &exit);
            kernel.indices.pop();
            body.set(&counter, &next);
            let metadata = body.loop_metadata(&counting.hints);
            body.effect(format_args!("br label %{header}{metadata}"));
        });
        self.start_block(&exit);
        if counting.is_observed {
            let last = self.get(&counter, ty);
            self.observe(&last);
        }
    }

    fn loop_metadata(&mut self, hints: &[String]) -> String {
        if hints.is_empty() {
            return String::new();
        }
        let mut operands = String::new();
        for hint in hints {
            operands += &format!(", {}", self.shared.node(hint));
        }
        format!(", !llvm.loop {}", self.shared.distinct_node(&operands))
    }
}
