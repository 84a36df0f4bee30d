//! The quick part of the proofs, and tests of the prover itself.

mod planted;
mod semantics;

use std::time::Duration;

use graver_prove::exhaustive::Tables;
use graver_prove::patterns::{self, PatternTypes};
use graver_prove::suites::Suite;
use graver_prove::{Report, Solver, division, domains};

/// Far more than any of these queries needs.
const TIME_LIMIT: Duration = Duration::from_secs(120);

#[test]
fn each_integer_pattern_is_proved_at_eight_bits() {
    let suite = Suite::new(TIME_LIMIT).unwrap();
    let mut fired = 0;
    for line in patterns::lines().filter(|line| line.is_narrow()) {
        suite.prove_pattern(&line, PatternTypes::around(8), 1);
        fired += u32::from(suite.has_fired());
    }
    let report = suite.into_report().unwrap();
    assert!(report.is_complete() && fired > 200, "{fired} patterns: {report}");
}

#[test]
fn the_rules_for_shifts_hold_with_every_constant_and_flag_at_four_bits() {
    let suite = Suite::new(TIME_LIMIT).unwrap();
    let mut tables = Tables::default();
    let lines = patterns::lines().filter(|line| line.rule.contains("shift"));
    let instances: u64 = lines.filter_map(|line| suite.enumerate_pattern(&line, &mut tables)).sum();
    let report = suite.into_report().unwrap();
    assert!(report.refuted.is_empty() && report.unproved.is_empty() && instances > 10_000, "{instances}: {report}");
}

#[test]
fn known_bits_and_ranges_are_proved_at_sixteen_bits() {
    let mut report = Report::default();
    domains::prove(&mut Solver::new(TIME_LIMIT).unwrap(), 16, 1, &mut report).unwrap();
    assert!(report.is_complete(), "{report}");
}

#[test]
fn division_by_seven_is_proved_at_each_width() {
    let suite = Suite::new(TIME_LIMIT).unwrap();
    for bits in [8, 16, 32, 64] {
        for f in division::quotients(bits, 7) {
            suite.prove_function(f, "combine-final");
        }
    }
    let report = suite.into_report().unwrap();
    assert!(report.is_complete(), "{report}");
}
