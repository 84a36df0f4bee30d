//! Runs the combiner on patterns, divisions and programs, and proves what it does.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use graver_codegen::CodegenOptions;
use graver_driver::{Input, Session};
use graver_ir::{Bodies, Flags, Function, FunctionDecl, Module, Symbol, SymbolKind, Type};
use graver_opt::{Level, Optimizer, Rewrite, RewriteLimit, Settings, find_pass};
use graver_platform::{Arch, Platform};
use graver_x64::X64;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::exhaustive::Tables;
use crate::patterns::{EveryWay, FOUR_BITS, Line, Pattern, PatternTypes, RandomWay, Template};
use crate::prover::expression;
use crate::{Prover, Report, Solver, Verdict};

const PHASES: [&str; 3] = ["combine", "combine-final", "combine-legal"];
/// How many instances a pattern gets for its rule to fire.
const PATIENCE: u32 = 3000;
/// How many functions share a module, where the combiner takes less time than starting it.
const BATCH: usize = 512;

/// What the watcher shares with the suite.
struct Findings {
    prover: Prover,
    report: Report,
    /// What follows a rule's name in the report.
    qualifier: String,
    /// If there is one, only its rewrites are proved.
    wanted_rule: Option<&'static str>,
    /// How many rewrites have been looked at, and of how many time ran out.
    seen: u32,
    timed_out: u32,
    error: Option<anyhow::Error>,
}

impl Findings {
    fn see(&mut self, rewrite: &Rewrite) {
        let rule = rewrite.rule.trim_start_matches("combine/");
        if self.error.is_some() || self.wanted_rule.is_some_and(|wanted| wanted != rule) {
            return;
        }
        self.seen += 1;
        match self.prover.prove(rewrite) {
            Ok((verdict, digest)) => {
                self.timed_out += u32::from(verdict == Verdict::timed_out());
                self.report.record(&format!("{rule}{}", self.qualifier), digest, verdict);
            }
            Err(error) => self.error = Some(error),
        }
    }
}

pub struct Suite {
    findings: Arc<Mutex<Findings>>,
    watched: RewriteLimit,
    target: X64,
}

impl Suite {
    pub fn new(time_limit: Duration) -> Result<Suite> {
        let prover = Prover { solver: Solver::new(time_limit)?, trusts_analyses: false };
        let findings = Arc::new(Mutex::new(Findings {
            prover,
            report: Report::default(),
            qualifier: String::new(),
            wanted_rule: None,
            seen: 0,
            timed_out: 0,
            error: None,
        }));
        let target = X64::new(&Module::default(), Platform::linux(Arch::X86_64), &CodegenOptions::default());
        let target = target.map_err(|error| anyhow!("{error}"))?;
        let shared = findings.clone();
        let watcher = move |rewrite: &Rewrite| shared.lock().expect("no holder panics").see(rewrite);
        Ok(Suite { findings, watched: RewriteLimit::watched_by(Box::new(watcher)), target })
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().expect("no holder panics")
    }

    pub fn into_report(self) -> Result<Report> {
        let mut findings = self.findings();
        findings.error.take().map_or(Ok(std::mem::take(&mut findings.report)), Err)
    }

    /// Proves each rewrite that a pass makes in a function.
    pub fn prove_function(&self, f: Function, pass: &str) {
        let (mut module, mut bodies) = module_of([f]);
        let settings = settings(&self.target, Some(&self.watched));
        Optimizer::new(settings).run_passes(&mut module, &mut bodies, &[find_pass(pass).expect("it exists")]);
    }

    /// Proves so many rewrites by the line's rule, with random constants and flags, and now and then a near miss.
    pub fn prove_pattern(&self, line: &Line, types: PatternTypes, rewrites: u32) {
        self.prove_instances(line, PatternTypes { float: Type::F16, ..types }, rewrites);
        // The rules on a constant's value leave `half` alone.
        if !self.has_fired() {
            self.prove_instances(line, types, rewrites);
        }
    }

    fn prove_instances(&self, line: &Line, types: PatternTypes, rewrites: u32) {
        {
            let mut findings = self.findings();
            findings.qualifier = format!(" at {} bits", types.widths[1]);
            findings.wanted_rule = Some(line.rule);
            findings.seen = 0;
            findings.timed_out = 0;
        }
        let written = Pattern::parse(line.text);
        let mut random = SmallRng::seed_from_u64(types.widths[1].into());
        for _ in 0..PATIENCE {
            let mut pattern = written.clone();
            if random.random_ratio(1, 3) {
                pattern.mutate(&mut random);
            }
            let f = Template::new(&pattern, types).instantiate(&mut RandomWay::new(&mut random), Flags::NONE);
            self.prove_function(f, PHASES[random.random_range(0..PHASES.len())]);
            let findings = self.findings();
            // One time-out leaves the pattern unproved, and more would only take long.
            if findings.seen >= rewrites || findings.timed_out > 0 {
                break;
            }
        }
    }

    /// Whether the last pattern's rule fired.
    pub fn has_fired(&self) -> bool {
        self.findings().seen > 0
    }

    /// Checks every instance of a pattern at four bits, after the canonical rules and after the final ones. Returns how
    /// many there are, or `None` if the pattern names a wider type.
    pub fn enumerate_pattern(&self, line: &Line, tables: &mut Tables) -> Option<u64> {
        if !line.is_narrow() {
            return None;
        }
        let template = Template::new(&Pattern::parse(line.text), FOUR_BITS);
        let mut ways = EveryWay::default();
        let mut count = 0;
        let mut has_more = true;
        while has_more {
            let mut batch = Vec::with_capacity(BATCH);
            while has_more && batch.len() < BATCH {
                batch.push(template.instantiate(&mut ways, Flags::NONE));
                has_more = ways.advance();
            }
            count += batch.len() as u64;
            self.check_batch(line.rule, &batch, tables);
        }
        Some(count)
    }

    fn check_batch(&self, subject: &str, originals: &[Function], tables: &mut Tables) {
        let (mut module, mut bodies) = module_of(originals.iter().cloned());
        let before: Vec<_> = originals.iter().map(|f| tables.behaviour(f)).collect();
        let mut optimizer = Optimizer::new(settings(&self.target, None));
        for pass in &PHASES[..2] {
            optimizer.run_passes(&mut module, &mut bodies, &[find_pass(pass).expect("it exists")]);
            for ((original, old), f) in originals.iter().zip(&before).zip(bodies.values().flatten()) {
                let Some((old, new)) = old.as_ref().zip(tables.behaviour(f)) else {
                    // The solver takes what has no table.
                    self.prove_function(original.clone(), pass);
                    continue;
                };
                if !old.is_refined_by(&new) {
                    let case = format!("{} => {}", returned(original), returned(f));
                    self.findings().report.count(subject, Verdict::Refuted(case));
                }
            }
        }
    }

    /// Proves each rewrite that is made while a module is optimized at -O2.
    pub fn prove_program(&self, source: &[u8]) -> Result<()> {
        self.findings().prover.trusts_analyses = true;
        let settings = graver_driver::Settings { rewrite_limit: Some(&self.watched), ..Default::default() };
        Session::new(settings).compile(Input::Source(source)).map_err(|failure| anyhow!("{}", failure.diagnostic))?;
        ensure!(self.has_fired(), "the combiner has rewritten nothing");
        Ok(())
    }
}

fn returned(f: &Function) -> String {
    expression(f, f.operand(f.terminator(Function::ENTRY), 0), u32::MAX)
}

fn settings<'a>(target: &'a X64, rewrite_limit: Option<&'a RewriteLimit>) -> Settings<'a> {
    Settings { level: Level::O2, target, time_passes: false, rewrite_limit, observer: None, remarks: None }
}

/// Each function is named `f`.
pub fn module_of(functions: impl IntoIterator<Item = Function>) -> (Module, Bodies) {
    let mut module = Module::default();
    let mut bodies = Bodies::default();
    for f in functions {
        let declaration = FunctionDecl { signature: f.signature.clone(), is_defined: true, ..FunctionDecl::default() };
        let symbol = module.symbols.push(Symbol::new(*b"f", SymbolKind::Function(declaration)));
        bodies[symbol] = Some(Box::new(f));
    }
    (module, bodies)
}
