//! The solvers: z3, which works bit by bit, and cvc5, which is asked to work on integers.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

use crate::terms::Query;

/// Most queries take z3 far less. Those that don't, and that suit cvc5, go there next.
const FIRST_TRY: Duration = Duration::from_millis(60);
/// What z3 is made to print after each reply.
const END_OF_REPLY: &str = "end-of-reply";

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Answer {
    NoCounterexample,
    Counterexample,
    /// Time ran out, or the solver gave up.
    Unknown,
}

pub struct Solver {
    z3: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    time_limit: Duration,
    answers: FxHashMap<String, Answer>,
}

impl Solver {
    /// The limit is for each solver and query.
    pub fn new(time_limit: Duration) -> Result<Solver> {
        let started = Command::new("z3").arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut z3 = started.context("cannot start z3; try `cargo xtask setup`")?;
        let input = z3.stdin.take().expect("it is piped");
        let output = BufReader::new(z3.stdout.take().expect("it is piped"));
        Ok(Solver { z3, input, output, time_limit, answers: FxHashMap::default() })
    }

    pub fn solve(&mut self, query: &Query) -> Result<Answer> {
        if let Some(&answer) = self.answers.get(&query.text) {
            return Ok(answer);
        }
        let mut answer = Answer::Unknown;
        if query.is_arithmetic {
            answer = self.ask_z3(&query.text, FIRST_TRY.min(self.time_limit))?;
            if answer == Answer::Unknown {
                answer = self.ask_cvc5(&query.text)?;
            }
        }
        if answer == Answer::Unknown {
            answer = self.ask_z3(&query.text, self.time_limit)?;
        }
        self.answers.insert(query.text.clone(), answer);
        Ok(answer)
    }

    fn ask_z3(&mut self, text: &str, limit: Duration) -> Result<Answer> {
        let timeout = limit.as_millis().max(1);
        let script =
            format!("(reset)\n{text}(set-option :timeout {timeout})\n(check-sat)\n(echo \"{END_OF_REPLY}\")\n");
        self.input.write_all(script.as_bytes())?;
        let mut reply = String::new();
        while !reply.trim_end().ends_with(END_OF_REPLY) {
            if self.output.read_line(&mut reply)? == 0 {
                bail!("z3 has ended on\n{text}");
            }
        }
        parse_reply(reply.trim_end().trim_end_matches(END_OF_REPLY), text)
    }

    fn ask_cvc5(&self, text: &str) -> Result<Answer> {
        let mut cvc5 = Command::new("cvc5");
        cvc5.args([
            "--lang=smt2",
            "--solve-bv-as-int=sum",
            &format!("--tlimit={}", self.time_limit.as_millis().max(1)),
        ]);
        let started = cvc5.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut cvc5 = started.context("cannot start cvc5; try `cargo xtask setup`")?;
        let written = writeln!(cvc5.stdin.take().expect("it is piped"), "{text}(check-sat)");
        let done = cvc5.wait_with_output()?;
        if String::from_utf8_lossy(&done.stderr).contains("interrupted by timeout") {
            return Ok(Answer::Unknown);
        }
        written?;
        parse_reply(&String::from_utf8_lossy(&done.stdout), text)
    }
}

/// A solver goes on after an error, so any other output voids its answer.
fn parse_reply(reply: &str, text: &str) -> Result<Answer> {
    match reply.trim() {
        "unsat" => Ok(Answer::NoCounterexample),
        "sat" => Ok(Answer::Counterexample),
        "unknown" => Ok(Answer::Unknown),
        other => bail!("the solver says `{other}` of\n{text}"),
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        _ = self.z3.kill();
        _ = self.z3.wait();
    }
}
