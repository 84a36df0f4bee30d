//! Compiles what LLVM -O3 has made of a program: its vectors, odd integers and intrinsics, which no front end writes.

use std::fs;

use anyhow::Result;

use super::case::{Case, OLD_C, Verdict};

/// How many random programs share a module. One that fails in LLVM's own builds makes the whole module unfit.
const RANDOM_PROGRAMS: u64 = 2;

impl Case<'_> {
    /// Cases take turns with the two generators, and then with the processors.
    pub fn judge_optimized(&self, number: u64) -> Result<Verdict> {
        let variant = self.variant(number / 2);
        let source = if number.is_multiple_of(2) {
            self.run_csmith(number)?;
            "case.c"
        } else {
            let first = number / 2 * RANDOM_PROGRAMS;
            let programs: Vec<String> = (first..first + RANDOM_PROGRAMS).map(graver_random::program).collect();
            let fit = programs
                .iter()
                .map(String::as_str)
                .filter(|text| self.target.suits(text) && !graver_random::is_miscompiled_by_llvm(text));
            fs::write(self.path("random.ll"), graver_random::joined(fit))?;
            "random.ll"
        };
        let mut optimizer = self.clang(variant.cpu, &["-O3", "-S", "-emit-llvm", source, "-o", "case.ll"]);
        optimizer.args(OLD_C).args(variant.has_debug_info.then_some("-g"));
        if self.run(60, &mut optimizer).is_err() {
            return Ok(Verdict::Unfit);
        }
        // LLVM has faults too, so it must run its own result alike at both ends.
        let flags = ["-Xclang", "-disable-llvm-passes", &self.cpu_flag(variant.cpu)];
        match self.output_by_llvm(&flags) {
            Some(expected) => self.judge_output(&expected, variant),
            None => Ok(Verdict::Unfit),
        }
    }
}
