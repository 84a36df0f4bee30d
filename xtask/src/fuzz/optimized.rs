//! Compiles what LLVM -O3 has made of a program: its vectors, odd integers and intrinsics, which no front end writes.

use std::fs;

use anyhow::Result;

use super::case::{Case, OLD_C, Verdict};

/// How many random programs share a module. One that fails in LLVM's own builds makes the whole module unfit.
const RANDOM_PROGRAMS: u64 = 2;

impl Case<'_> {
    /// Cases take turns with the two generators, and then with the processors.
    pub fn judge_optimized(&self, number: u64) -> Result<Verdict> {
        let cpu = self.cpu(number / 2);
        let source = if number.is_multiple_of(2) {
            self.run_csmith(number)?;
            "case.c"
        } else {
            let first = number / 2 * RANDOM_PROGRAMS;
            let programs: Vec<String> = (first..first + RANDOM_PROGRAMS).map(graver_random::program).collect();
            let fit = programs.iter().map(String::as_str).filter(|text| self.target.suits(text));
            fs::write(self.path("random.ll"), graver_random::joined(fit))?;
            "random.ll"
        };
        let optimized =
            self.run(60, self.clang(cpu, &["-O3", "-S", "-emit-llvm", source, "-o", "case.ll"]).args(OLD_C));
        // LLVM has faults too, so it must run its own result alike at both ends.
        let by_llvm = |level| {
            self.run(60, &mut self.clang(cpu, &[level, "-Xclang", "-disable-llvm-passes", "-c", "case.ll"]))?;
            self.execute(2)
        };
        match optimized.and_then(|_| Ok([by_llvm("-O0")?, by_llvm("-O2")?])) {
            Ok([slow, fast]) if slow == fast => self.judge_output(&slow, &["--cpu", cpu]),
            _ => Ok(Verdict::Unfit),
        }
    }
}
