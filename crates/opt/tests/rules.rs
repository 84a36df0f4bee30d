//! Checks every rule of the combiner against the interpreter.
//!
//! Each line of `graver-prove`'s `patterns.txt` is tried with random constants, flags and extra uses, and with small mistakes that
//! should stop its rule. At the narrowest width every input is run; at the others, edge values and random ones.
//! `GRAVER_RULE=NAME` picks the lines of one rule.

#[path = "support/target.rs"]
mod target;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use graver_interp::{Checker, Program};
use graver_ir::{Bodies, Flags, Module, Type, Verifier};
use graver_llvm::print_module;
use graver_opt::{COMBINER_RULES, Level, Optimizer, RewriteLimit, Settings, find_pass};
use graver_prove::patterns::{Line, Pattern, PatternTypes, RandomWay, Template, lines};
use graver_prove::suites::module_of;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

const INSTANCES: u64 = 12;
/// How many instances a rule gets to fire once.
const PATIENCE: u64 = 3000;

const fn shape(widths: [u32; 3], float: Type, lanes: u32) -> PatternTypes {
    PatternTypes { widths, float, lanes }
}

const SHAPES: [PatternTypes; 10] = [
    shape([2, 4, 6], Type::F32, 0),
    shape([8, 32, 64], Type::F64, 0),
    shape([2, 3, 8], Type::F64, 0),
    shape([32, 64, 128], Type::F32, 0),
    shape([4, 8, 16], Type::F32, 0),
    shape([16, 32, 64], Type::F64, 2),
    shape([1, 2, 3], Type::F32, 0),
    shape([64, 65, 128], Type::F64, 0),
    shape([8, 16, 32], Type::F64, 0),
    shape([64, 128, 256], Type::F32, 0),
];

type Unit = (Module, Bodies);

fn combine((module, bodies): &Unit, pass: &str, limit: &RewriteLimit) -> Unit {
    let level = Level::O2;
    let rewrite_limit = Some(limit);
    let settings =
        Settings { level, target: &target::Target, time_passes: false, rewrite_limit, observer: None, remarks: None };
    let mut module = module.clone();
    let mut bodies = bodies.clone();
    Optimizer::new(settings).run_passes(&mut module, &mut bodies, &[find_pass(pass).unwrap()]);
    (module, bodies)
}

/// The rules that fire, in order, found as one would bisect a miscompilation.
fn trace(unit: &Unit, pass: &str) -> Vec<&'static str> {
    let step = |count: u64| {
        let limit = RewriteLimit::new(count);
        combine(unit, pass, &limit);
        let (rule, _) = limit.last()?;
        (limit.remaining() == 0).then(|| rule.trim_start_matches("combine/"))
    };
    (1..).map_while(step).collect()
}

/// Describes the first rewrite after which the function is malformed or does something new.
fn check(unit: &Unit, pass: &str) -> Result<(), String> {
    let check_after = |count: u64| {
        let limit = RewriteLimit::new(count);
        let (module, bodies) = combine(unit, pass, &limit);
        let Some((rule, symbol)) = limit.last() else { return Ok(()) };
        let before = Program::new(&unit.0, &unit.1);
        let after = Program::new(&module, &bodies);
        let checker = Checker { trials: 48, ..Checker::default() };
        let fault = match Verifier::default().check_all(&module, bodies[symbol].as_ref().unwrap()) {
            Err(error) => format!("{error:?}"),
            Ok(()) => match checker.check_function(&before, &after, "f") {
                Ok(_) => return Ok(()),
                Err(mismatch) => mismatch.to_string(),
            },
        };
        Err(format!("{rule}: {fault}\n{}{}", print_module(&unit.0, &unit.1), print_module(&module, &bodies)))
    };
    check_after(u64::MAX).or_else(|_| (1..).try_for_each(check_after))
}

#[test]
fn each_rule_fires_and_only_refines() {
    let rounds = xtask::effort();
    let chosen = std::env::var("GRAVER_RULE").ok();
    let mut faults = Vec::new();
    for Line { rule, only, text } in lines().filter(|line| chosen.as_ref().is_none_or(|chosen| chosen == line.rule)) {
        let pattern = Pattern::parse(text);
        let mut random = SmallRng::seed_from_u64(rounds);
        let mut has_fired = false;
        for number in 0..PATIENCE.max(INSTANCES * rounds) {
            let is_extra = number >= INSTANCES * rounds;
            if is_extra && has_fired {
                break;
            }
            let mut pattern = pattern.clone();
            if random.random_ratio(1, 3) {
                pattern.mutate(&mut random);
            }
            let template = Template::new(&pattern, only.unwrap_or(SHAPES[number as usize % SHAPES.len()]));
            // The interpreter's pointers point into no object.
            let unit = module_of([template.instantiate(&mut RandomWay::new(&mut random), Flags::INBOUNDS)]);
            let pass =
                ["combine", "combine-final", "combine-final", "combine", "combine-legal"][random.random_range(0..5)];
            let verdict = catch_unwind(AssertUnwindSafe(|| {
                has_fired = has_fired || trace(&unit, pass).contains(&rule);
                if has_fired || !is_extra { check(&unit, pass) } else { Ok(()) }
            }));
            if let Err(fault) =
                verdict.unwrap_or_else(|_| Err(format!("{pass} panics on\n{}", print_module(&unit.0, &unit.1))))
            {
                faults.push(fault);
                break;
            }
        }
        if !has_fired {
            faults.push(format!("`{rule}` never fired on {text}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Rules about phis, branches and memory have golden files in place of patterns.
#[test]
fn no_rule_goes_untested() {
    let mut untested: BTreeSet<&str> = COMBINER_RULES.iter().map(|rule| rule.trim_start_matches("combine/")).collect();
    for line in lines() {
        untested.remove(line.rule);
    }
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/combine")).unwrap() {
        let source = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        if let Some(pass) = source.lines().next().and_then(|line| line.strip_prefix("; passes: ")) {
            let fired = trace(&graver_llvm::read(source.as_bytes()).unwrap(), pass);
            untested.retain(|rule| !fired.contains(rule));
        }
    }
    assert!(untested.is_empty(), "{untested:?}");
}
