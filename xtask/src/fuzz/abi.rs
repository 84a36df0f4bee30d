//! Links graver's callers with clang's callees, and the other way round.

use std::fs;

use anyhow::Result;
use xtask::programs::UNOPTIMIZED_IR;
use xtask::signatures::{Dialect, LAST_LINE, SUPPORT, in_c, in_ir};

use super::case::{Case, LEVELS, Verdict};

/// How many signatures share a program: starting the tools takes longer than compiling one.
const SIGNATURES: usize = 40;

impl Case<'_> {
    /// Cases take turns with the two languages, and then with the processors.
    pub fn judge_abi(&self, seed: u64) -> Result<Verdict> {
        let cpu = self.variant(seed / 2).cpu;
        let sides = if seed.is_multiple_of(2) || cpu == "native" {
            in_c(seed, SIGNATURES, if self.target.is_linux() { Dialect::Clang } else { Dialect::Common })
        } else {
            in_ir(seed, SIGNATURES, self.target, cpu)
        };
        fs::write(self.path("support.c"), SUPPORT)?;
        self.run(60, &mut self.clang(cpu, &["-c", "support.c"]))?;
        for (side, text) in [("callees", &sides.callees), ("callers", &sides.callers)] {
            let source = format!("{side}.{}", sides.extension);
            let module = format!("{side}.ll");
            fs::write(self.path(&source), text)?;
            if source != module
                && let Err(error) = self.run(60, self.clang(cpu, &["-S", &source, "-o", &module]).args(UNOPTIMIZED_IR))
            {
                // A few signatures crash clang. Any other complaint is the generator's fault.
                return if error.to_string().contains("Stack dump") { Ok(Verdict::Unfit) } else { Err(error) };
            }
            // Optimizing the IR would move the checks of kept values in front of the call. A few types crash LLVM.
            if self.run(60, &mut self.clang(cpu, &["-O1", "-Xclang", "-disable-llvm-passes", "-c", &module])).is_err() {
                return Ok(Verdict::Unfit);
            }
        }
        // A signature on which clang disagrees with itself proves nothing.
        let Ok(excused) = self.link_and_run(&["callees.o", "callers.o", "support.o"], 30) else {
            return Ok(Verdict::Unfit);
        };
        for (ours, theirs) in [("callees", "callers.o"), ("callers", "callees.o")] {
            fs::copy(self.path(&format!("{ours}.ll")), self.input())?;
            for level in LEVELS {
                if let Some(verdict) = self.compile(&[level])? {
                    return Ok(verdict);
                }
                let complaint = match self.link_and_run(&["case.o", theirs, "support.o"], 30) {
                    Ok(printed) if printed.ends_with(LAST_LINE) => {
                        let is_new = |line: &&str| !excused.lines().any(|other| other == *line);
                        let mut wrong = printed.lines().filter(is_new).collect::<Vec<&str>>();
                        if !wrong.is_empty() {
                            let hidden = self.disagreements_when_optimized(cpu)?;
                            wrong.retain(|&line| !hidden.lines().any(|other| other == line));
                        }
                        if wrong.is_empty() {
                            continue;
                        }
                        format!("values are wrong in f{}", wrong.join(", f"))
                    }
                    Ok(_) => "it stops early".into(),
                    Err(error) => error.to_string(),
                };
                return Ok(Verdict::Failed(format!("with graver's {ours} at {level} for {cpu}, {complaint}")));
            }
        }
        Ok(Verdict::Passed)
    }

    /// Where clang's callee reads the wrong register, its unoptimized caller may happen to have left the value there.
    fn disagreements_when_optimized(&self, cpu: &str) -> Result<String> {
        self.run(60, &mut self.clang(cpu, &["-O2", "-c", "callers.ll", "-o", "optimized.o"]))?;
        self.link_and_run(&["callees.o", "optimized.o", "support.o"], 30)
    }
}
