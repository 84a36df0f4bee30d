//! What `cargo xtask prove` runs.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use graver_prove::exhaustive::Tables;
use graver_prove::patterns::{self, Line, PatternTypes};
use graver_prove::suites::Suite;
use graver_prove::{Report, Solver, Verdict, division, domains};

const WIDTHS: [u32; 4] = [8, 16, 32, 64];
/// For each pattern and width.
const REWRITES: u32 = 8;
/// For each operation and width.
const DOMAIN_SAMPLES: u32 = 12;
const LARGEST_SMALL_DIVISOR: u64 = 25;

/// Prove the combiner's rewrites
#[derive(Parser)]
#[command(bin_name = "cargo xtask prove")]
struct Arguments {
    /// [default: all]
    parts: Vec<Part>,
    /// Only the patterns of this rule
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// A module for the part `programs` [default: Lua, zlib and a Rust program]
    #[arg(long = "module", value_name = "FILE")]
    modules: Vec<PathBuf>,
    /// How long a solver may take for one query
    #[arg(long, default_value_t = 5)]
    seconds: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// Each rule's patterns at 8, 16, 32 and 64 bits, and at `half`
    Patterns,
    /// The same with every constant and flag, at four bits
    FourBits,
    /// Each distinct rewrite in real programs
    Programs,
    /// Known bits and ranges
    Domains,
    /// The magic numbers of division by a constant
    Division,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(rule) = &arguments.rule {
        ensure!(arguments.lines().next().is_some(), "there is no pattern for a rule `{rule}`");
    }
    let parts = if arguments.parts.is_empty() { Part::value_variants() } else { &arguments.parts };
    let mut is_refuted = false;
    for part in parts {
        let reports = match part {
            Part::Patterns => arguments.patterns()?,
            Part::FourBits => arguments.four_bits()?,
            Part::Programs => arguments.programs()?,
            Part::Domains => arguments.domains()?,
            Part::Division => arguments.division()?,
        };
        for (title, report) in reports {
            println!("{title}: {report}");
            is_refuted |= !report.refuted.is_empty();
        }
    }
    ensure!(!is_refuted, "a rewrite or an analysis is wrong");
    Ok(())
}

type Reports = Vec<(String, Report)>;

impl Arguments {
    fn suite(&self) -> Result<Suite> {
        Suite::new(Duration::from_secs(self.seconds))
    }

    fn lines(&self) -> impl Iterator<Item = Line> {
        patterns::lines().filter(|line| self.rule.as_ref().is_none_or(|rule| rule == line.rule))
    }

    fn patterns(&self) -> Result<Reports> {
        let suite = self.suite()?;
        let mut idle = Vec::new();
        for line in self.lines() {
            let mut has_fired = false;
            for types in line.only.map_or(WIDTHS.map(PatternTypes::around).to_vec(), |only| vec![only]) {
                suite.prove_pattern(&line, types, REWRITES);
                has_fired |= suite.has_fired();
            }
            if !has_fired {
                idle.push(line);
            }
        }
        let mut report = suite.into_report()?;
        for line in idle {
            report.count(line.rule, Verdict::Unproved(format!("it never fires on {}", line.text)));
        }
        Ok(vec![("Patterns".into(), report)])
    }

    fn four_bits(&self) -> Result<Reports> {
        let suite = self.suite()?;
        let mut tables = Tables::default();
        let counts: Vec<u64> = self.lines().filter_map(|line| suite.enumerate_pattern(&line, &mut tables)).collect();
        let instances: u64 = counts.iter().sum();
        let title = format!("Four bits: {instances} instances of {} patterns; by the solver", counts.len());
        Ok(vec![(title, suite.into_report()?)])
    }

    fn programs(&self) -> Result<Reports> {
        let mut reports = Vec::new();
        for module in &self.modules {
            let suite = self.suite()?;
            suite.prove_program(&std::fs::read(module)?)?;
            reports.push((module.display().to_string(), suite.into_report()?));
        }
        Ok(reports)
    }

    fn domains(&self) -> Result<Reports> {
        let mut solver = Solver::new(Duration::from_secs(self.seconds))?;
        let mut report = Report::default();
        for bits in WIDTHS {
            domains::prove(&mut solver, bits, DOMAIN_SAMPLES, &mut report)?;
        }
        Ok(vec![("Known bits and ranges".into(), report)])
    }

    fn division(&self) -> Result<Reports> {
        let mut reports = Vec::new();
        for bits in WIDTHS {
            let suite = self.suite()?;
            for f in division::cases(bits, LARGEST_SMALL_DIVISOR) {
                suite.prove_function(f, "combine-final");
            }
            reports.push((format!("Division at {bits} bits"), suite.into_report()?));
        }
        Ok(reports)
    }
}
