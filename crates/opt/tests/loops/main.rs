//! Runs the memory and loop passes, one after another, over random functions, and has the interpreter judge the result.

mod generate;
mod guards;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;

use graver_interp::{Checker, Program};
use graver_ir::{Bodies, Module};
use graver_llvm::print_module;

use crate::support::Remat;

/// The passes that each must change some function, in the order in which they run.
const TESTED: &[&str] = &[
    "memcpy-opt",
    "gvn",
    "dead-stores",
    "rotate-loops",
    "licm",
    "unswitch",
    "if-convert",
    "unroll",
    "widen-ivs",
    "gvn",
    "loop-idioms",
    "vectorize",
    "runtime-unroll",
    "combine",
    "slp",
    "sink",
    "reduce-strength",
];

fn apply(passes: &str, (module, bodies): &(Module, Bodies)) -> (Module, Bodies) {
    Remat::parse(&format!("; passes: {passes}")).apply(module.clone(), bodies.clone())
}

#[test]
fn random_loops_keep_their_meaning() {
    let checker = Checker { trials: 24, step_limit: 4000 };
    let check = |old: &(Module, Bodies), new: &(Module, Bodies)| {
        checker.check_function(&Program::new(&old.0, &old.1), &Program::new(&new.0, &new.1), "f")
    };
    let text = |(module, bodies): &(Module, Bodies)| print_module(module, bodies);
    let mut effective = BTreeSet::new();
    let mut compared = 0;
    let seeds = 300 * xtask::effort();
    for seed in 0..seeds {
        let source = generate::module(seed);
        let original = graver_llvm::read(source.as_bytes()).unwrap_or_else(|error| panic!("{error:?}\n{source}"));
        let mut stages = vec![apply("sroa, simplify-cfg, dce", &original)];
        for &pass in TESTED {
            let previous = stages.last().unwrap();
            let changed = apply(pass, previous);
            if text(&changed) != text(previous) {
                effective.insert(pass);
            }
            stages.push(apply("simplify-cfg, dce", &changed));
        }
        match check(&stages[0], stages.last().unwrap()) {
            Ok(coverage) => compared += coverage.compared,
            Err(mismatch) => {
                let place = stages.windows(2).position(|pair| check(&stages[0], &pair[1]).is_err()).unwrap();
                let pass = TESTED[place];
                let before = text(&stages[place]);
                let after = text(&stages[place + 1]);
                panic!("seed {seed}, `{pass}`: {mismatch}\n{before}\n{after}");
            }
        }
    }
    assert_eq!(effective, TESTED.iter().copied().collect());
    assert!(compared >= 4 * seeds, "only {compared} runs were free of undefined behaviour");
}
