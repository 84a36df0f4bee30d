//! The table of passes, and the order in which they run.

use graver_ir::Op;

use crate::aggregates::SplitAggregates;
use crate::constant_queries::ConstantQueries;
use crate::dce::DeadCode;
use crate::keep_addresses::KeepAddresses;
use crate::object_size::ObjectSizes;
use crate::ranges::Propagate;
use crate::slp::SlpVectorizer;
use crate::sroa::ScalarReplacement;
use crate::{PassInfo, cfg, combine, interprocedural, loops, managed, memory, profile};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
pub enum Level {
    O0,
    /// Every variable stays in memory, and no effect moves.
    Og,
    O1,
    #[default]
    O2,
    O3,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Stage {
    /// Each coroutine, which is shrunk only once it has been split.
    Coroutine,
    /// Each body as soon as it is read, so that little memory is held and sizes mean something.
    Shrink,
    /// The whole module at once.
    Plan,
    /// Each function after its callees.
    Inline,
    /// Straight after that, and what comes out is what callers inline. A function that is expected to move into its
    /// one caller is simplified there instead, or else just before it is finished.
    Simplify,
    /// Straight after that, in rounds: each step only takes up what others have uncovered. The rounds end when one
    /// changes nothing, or after a number that depends on the level.
    Revisit,
    /// Each function that is still needed: what is not worth doing twice, or would hinder the passes of a caller.
    Finish,
    /// Each function after legalization. Only legal nodes may be made.
    Prepare,
}

const PASSES: &[PassInfo] = &[
    PassInfo::new::<ScalarReplacement>("sroa", "Cut stack memory into pieces, and turn them into SSA values"),
    PassInfo::new::<SplitAggregates>("split-aggregates", "Keep only the needed leaves of struct phis and selects"),
    PassInfo::new::<Propagate>("sccp", "Propagate constants and ranges of integers along branches"),
    PassInfo::new::<ConstantQueries>("constant-queries", "Answer the calls of `llvm.is.constant` that are left"),
    PassInfo::new::<ObjectSizes>("object-sizes", "Answer `llvm.objectsize` with the best limit that is known"),
    PassInfo::new::<SlpVectorizer>("slp", "Make vectors of scalar instructions that do the same"),
    PassInfo::new::<KeepAddresses>(
        "keep-addresses",
        "Keep in the frame the addresses of variables that lie outside it",
    ),
    PassInfo::new::<DeadCode>("dce", "Remove instructions that no effect depends on"),
];

/// Every pass.
pub fn passes() -> impl Iterator<Item = &'static PassInfo> {
    let local = [PASSES, cfg::PASSES, combine::PASSES, memory::PASSES, loops::PASSES];
    local.into_iter().chain([interprocedural::PASSES, managed::PASSES, profile::PASSES]).flatten()
}

pub fn find_pass(name: &str) -> Option<&'static PassInfo> {
    passes().find(|pass| pass.name == name)
}

/// The passes that change an instruction in place only so that it computes what it did, and leave memory as the source
/// has it. A debugger loses the variables that any other pass touches: see [`graver_ir::Function::distrust_edits`].
#[rustfmt::skip]
pub(crate) const KEEP_VARIABLES: &[&str] = &[
    "sroa", "split-aggregates", "branch-hints", "combine", "combine-new", "combine-final", "combine-legal", "sccp", "gvn",
    "dce", "inline", "simplify-cfg", "if-convert", "thread-jumps", "constant-branches", "rotate-loops", "unswitch",
    "unroll", "widen-ivs", "reduce-strength", "sink", "hoist-constants", "pair-accesses", "library-calls",
    "memcpy-opt", "infer-attributes", "combine-final-new",
];

/// Each stage's steps, in order.
pub const PIPELINE: &[(Stage, &[Step])] = &[
    (Stage::Coroutine, COROUTINE),
    (Stage::Shrink, SHRINK),
    (Stage::Plan, PLAN),
    (Stage::Inline, INLINE),
    (Stage::Simplify, SIMPLIFY),
    (Stage::Revisit, REVISIT),
    (Stage::Finish, FINISH),
    (Stage::Prepare, PREPARE),
];

const WITH_SCOPES: Functions = Functions::With(&[Op::ScopeStart]);
const WITH_BULK_ACCESSES: Functions = Functions::With(&[Op::MemCopy, Op::MemMove, Op::MemSet]);

const COROUTINE: &[Step] = &[step("sroa")];

const SHRINK: &[Step] = &[
    step("lower-guards").from(Level::O0),
    step("sroa"),
    step("branch-hints")
        .only(Functions::With(&[Op::Expect]))
        .after("sroa", "a hint may reach its branch through a variable"),
    step("combine").after("sroa", "it sees nothing through memory"),
    step("library-calls"),
    step("retire-scopes").only(WITH_SCOPES),
    step("simplify-cfg"),
];

const PLAN: &[Step] = &[
    step("promote-calls"),
    step("dead-symbols").from(Level::O0),
    step("collect-operations").from(Level::O0).after("lower-guards", "an expansion gets no further passes"),
    step("merge-functions").from(Level::O2).after("dead-symbols", "dead code may take an address"),
    step("constant-arguments").after("dead-symbols", "a dead caller's arguments don't count"),
    step("global-opt").after("constant-arguments", "an address that was passed may now be accessed directly"),
    step("switch-tables").after("simplify-cfg", "a case must lead straight to the join"),
    step("linear-maps").from(Level::O2),
];

const INLINE: &[Step] = &[step("inline").from(Level::O0), step("infer-attributes").from(Level::Og)];

const SIMPLIFY: &[Step] = &[
    step("simplify-cfg").if_changed_by(&["inline"]),
    step("sroa").if_changed_by(&["inline"]),
    step("memcpy-opt").only(WITH_BULK_ACCESSES),
    step("gvn").from(Level::Og).after("infer-attributes", "loads are known across calls that write nothing"),
    step("fold-operations").after("gvn", "a box may reach its use through memory"),
    step("combine").if_changed_by(&["sroa", "fold-operations"]),
    step("combine").if_changed_by(&["inline", "gvn"]).only(Functions::Small),
    step("sccp").thorough(),
    step("sccp").if_changed_by(&["inline"]),
    step("thread-jumps"),
    step("dce").thorough(),
    step("simplify-cfg"),
];

/// The passes that take away a layer of abstraction, after which all others may find work.
const UNCOVERING: &[&str] = &["sroa", "library-calls", "heap-to-stack"];
/// The passes that may make an operand known, or remove a use.
const FOLDING: &[&str] = &["gvn", "combine", "sccp", "thread-jumps", "simplify-cfg", "dce"];

const REVISIT: &[Step] = &[
    step("library-calls").if_changed_by(FOLDING),
    step("inline").after("gvn", "a callee or an argument may have come out of memory"),
    step("simplify-cfg").if_changed_by(&["inline"]),
    step("heap-to-stack").if_changed_by(FOLDING),
    step("dead-stores").if_changed_by(&["memcpy-opt"]),
    step("sroa").if_changed_by(FOLDING),
    step("sroa").if_changed_by(&["inline", "memcpy-opt", "dead-stores", "library-calls", "heap-to-stack"]),
    step("combine").if_changed_by(UNCOVERING).or_reshaped_by(&["inline", "sccp", "thread-jumps"]),
    step("memcpy-opt").only(WITH_BULK_ACCESSES).if_changed_by(&["inline", "sroa"]).or_reshaped_by(FOLDING),
    step("gvn").if_changed_by(UNCOVERING).or_reshaped_by(&["inline", "memcpy-opt", "sccp", "thread-jumps"]),
    step("fold-operations").if_changed_by(&["gvn"]),
    step("combine").if_changed_by(&["fold-operations"]).or_reshaped_by(&["gvn"]),
    step("sccp").if_changed_by(UNCOVERING).or_reshaped_by(&["inline", "gvn", "thread-jumps"]),
    step("simplify-cfg").if_changed_by(&["sccp"]).or_reshaped_by(&["combine"]),
    step("thread-jumps").if_changed_by(UNCOVERING).or_reshaped_by(&["inline", "gvn", "simplify-cfg"]),
    step("dce").if_changed_by(&["sroa"]).or_reshaped_by(&["gvn", "thread-jumps"]),
    step("simplify-cfg").if_changed_by(&["thread-jumps", "dce"]),
];

const NEST_PASSES: &[&str] = &["transform-nests", "fuse-loops"];

const FINISH: &[Step] = &[
    step("fold-operations"),
    step("scalarize-objects").after("simplify-cfg", "a check that is left uses its object"),
    step("combine").if_changed_by(&["fold-operations", "scalarize-objects"]),
    step("simplify-cfg").if_changed_by(&["fold-operations", "scalarize-objects"]),
    step("tail-recursion").only(Functions::With(&[Op::Call])),
    step("dead-stores").from(Level::O2),
    step("rotate-loops").only(Functions::WithCycle),
    step("loop-predication").after("rotate-loops", "a guard is for a loop that is sure to be entered"),
    step("simplify-cfg").if_changed_by(&["loop-predication"]),
    step("licm").after("rotate-loops", "only what is sure to run may move out"),
    step("merge-barriers"),
    step("expand-operations").from(Level::O0),
    step("gvn").if_changed_by(&["expand-operations"]),
    step("combine").if_changed_by(&["expand-operations"]),
    step("simplify-cfg").if_changed_by(&["expand-operations"]),
    step("unswitch").from(Level::O2).after("licm", "a condition must be seen to be invariant"),
    step("if-convert").after("thread-jumps", "a select hides the branch that it was"),
    step("unroll").from(Level::O2),
    step("combine-new").thorough().if_changed_by(&["rotate-loops", "unswitch", "if-convert", "unroll"]),
    step("if-convert").if_changed_by(&["combine-new"]),
    step("widen-ivs"),
    step("sroa").if_changed_by(&["unroll"]),
    step("gvn").thorough().if_changed_by(&["rotate-loops", "loop-predication", "licm", "unroll", "widen-ivs"]),
    step("dead-stores").if_changed_by(&["unroll"]).only(Functions::WithSlots),
    step("sroa").if_changed_by(&["dead-stores"]).after("gvn", "a slot may have held an address"),
    step("sccp")
        .thorough()
        .if_changed_by(&["loop-predication", "licm"])
        .only(Functions::WithChecks)
        .after("gvn", "a length must be the one that was tested"),
    step("sccp").if_changed_by(&["unroll"]),
    step("simplify-cfg").if_changed_by(&["sccp"]),
    step("object-sizes")
        .from(Level::Og)
        .only(Functions::With(&[Op::ObjectSize]))
        .after("gvn", "a pointer may reach the question through memory"),
    step("combine").if_changed_by(&["object-sizes"]),
    step("simplify-cfg").if_changed_by(&["object-sizes"]),
    step("library-calls").if_changed_by(&["object-sizes"]),
    step("constant-queries")
        .from(Level::Og)
        .only(Functions::With(&[Op::IsConstant]))
        .after("object-sizes", "an operand may be computed from a size"),
    step("combine").if_changed_by(&["constant-queries"]),
    step("simplify-cfg").if_changed_by(&["constant-queries"]),
    step("sccp").from(Level::Og).if_changed_by(&["constant-queries"]),
    step("reassociate").from(Level::O2).after("widen-ivs", "it drops the flags that say an index doesn't wrap"),
    step("retire-scopes").from(Level::O2).only(WITH_SCOPES).after("unroll", "a loop may have become innermost"),
    step("loop-idioms").after("widen-ivs", "an extension hides that an address walks through memory"),
    step("transform-nests").from(Level::O3).after("widen-ivs", "an extension costs a check"),
    step("fuse-loops").from(Level::O3).after("loop-idioms", "a fill or a copy is better left alone"),
    step("combine").if_changed_by(NEST_PASSES),
    step("simplify-cfg").if_changed_by(NEST_PASSES),
    step("gvn").if_changed_by(NEST_PASSES),
    step("dead-stores").if_changed_by(NEST_PASSES),
    step("licm").if_changed_by(NEST_PASSES),
    step("dce").if_changed_by(NEST_PASSES),
    step("carry-loads").from(Level::O2).after("if-convert", "the pointer must be chosen by a select"),
    step("vectorize").from(Level::O2).after("if-convert", "a select is cheaper to analyse than a branch"),
    step("forward-stores").from(Level::O2).after("vectorize", "that forwards whole vectors"),
    step("combine-final").after("widen-ivs", "loop passes need divisions whole"),
    step("runtime-unroll").from(Level::O2).after("combine-final", "only then is a loop's size known"),
    step("combine-final-new").if_changed_by(&["runtime-unroll"]),
    step("constant-branches").after("combine-final", "that may decide a branch to a call that is an error"),
    step("simplify-cfg").if_changed_by(&["constant-branches"]),
    step("slp").from(Level::O2).after("vectorize", "it would spoil a loop for the vectorizer"),
    step("combine-final-new").if_changed_by(&["slp"]),
    step("sink").from(Level::O2),
    step("reduce-strength"),
    step("dce").only(Functions::WithCycle).after("combine-final", "it leaves only dead cycles"),
    step("tail-calls").only(Functions::With(&[Op::Call])).after("sroa", "stack memory may stand in the way"),
    step("keep-addresses").from(Level::O0).only(Functions::Unpromoted),
];

const PREPARE: &[Step] = &[
    step("combine-legal"),
    step("hoist-constants").after("combine-legal", "legalization and folding make new constants"),
    step("implicit-null-checks").from(Level::O0),
    step("pair-accesses").after("combine-legal", "no other pass looks into a pair"),
];

/// The functions that a step runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Functions {
    All,
    /// Small enough to be inlined.
    Small,
    WithCycle,
    WithSlots,
    /// Those that may have one of these operations.
    With(&'static [Op]),
    /// Those that may check bounds or overflow: they are managed, or have a path that doesn't return.
    WithChecks,
    /// Those whose variables stay in memory.
    Unpromoted,
}

/// One run of a pass.
pub struct Step {
    pub pass: &'static str,
    /// The least level at which it runs.
    pub level: Level,
    /// The same for managed code.
    pub managed_level: Level,
    /// Unless this is empty, it runs only if one of these passes has changed the function since this step's own pass
    /// last ran. What happened before the function was last put aside does not count.
    pub triggers: &'static [&'static str],
    /// Such a step also runs if one run of one of these passes has rewritten a good share of the function.
    pub large_triggers: &'static [&'static str],
    pub functions: Functions,
    /// A pass that must have run earlier, and why.
    pub after: Option<(&'static str, &'static str)>,
}

const fn step(pass: &'static str) -> Step {
    Step {
        pass,
        level: Level::O1,
        managed_level: Level::O1,
        triggers: &[],
        large_triggers: &[],
        functions: Functions::All,
        after: None,
    }
}

impl Step {
    const fn from(self, level: Level) -> Step {
        Step { level, managed_level: level, ..self }
    }

    /// `-O1` does without it, except in managed code, whose checks it helps to remove.
    const fn thorough(self) -> Step {
        Step { level: Level::O2, managed_level: Level::O1, ..self }
    }

    const fn if_changed_by(self, triggers: &'static [&'static str]) -> Step {
        Step { triggers, ..self }
    }

    const fn or_reshaped_by(self, large_triggers: &'static [&'static str]) -> Step {
        Step { large_triggers, ..self }
    }

    const fn only(self, functions: Functions) -> Step {
        Step { functions, ..self }
    }

    const fn after(self, pass: &'static str, reason: &'static str) -> Step {
        Step { after: Some((pass, reason)), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pass::Scope;

    #[test]
    fn names_are_unique() {
        for pass in passes() {
            assert_eq!(passes().filter(|other| other.name == pass.name).count(), 1, "{}", pass.name);
        }
    }

    #[test]
    fn the_passes_that_keep_variables_exist() {
        for name in KEEP_VARIABLES {
            assert!(find_pass(name).is_some(), "{name}");
        }
    }

    #[test]
    fn steps_are_in_a_valid_order() {
        let mut earlier: Vec<&Step> = Vec::new();
        for &(stage, steps) in PIPELINE {
            for step in steps {
                let pass = find_pass(step.pass).unwrap_or_else(|| panic!("there is no pass `{}`", step.pass));
                assert_eq!(matches!(pass.scope, Scope::Module(_)), stage == Stage::Plan, "{}", step.pass);
                if let Some((first, reason)) = step.after {
                    let has_run = earlier.iter().any(|other| other.pass == first && other.level <= step.level);
                    assert!(has_run, "`{}` must follow `{first}`: {reason}", step.pass);
                }
                for trigger in step.triggers.iter().chain(step.large_triggers) {
                    let is_repeated = stage == Stage::Revisit && steps.iter().any(|other| other.pass == *trigger);
                    let has_run = is_repeated || earlier.iter().any(|other| other.pass == *trigger);
                    assert!(has_run, "`{trigger}` has not run yet");
                }
                earlier.push(step);
            }
        }
    }
}
