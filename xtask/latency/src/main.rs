//! Times the way from the first builder call to a callable pointer, in graver and in Cranelift.
//!
//! The contenders take turns on the same functions, so they meet the same drift, and their code must agree.

mod program;
mod with_cranelift;
mod with_graver;

use std::time::{Duration, Instant};

use graver::OptLevel;

use program::{Program, WORDS};
use with_cranelift::Cranelift;
use with_graver::Graver;

type Function = unsafe extern "C" fn(&mut [u64; WORDS]) -> u64;

trait Contender {
    /// The function may be called for as long as `self` lives.
    fn compile(&mut self, program: &Program) -> Function;
}

/// How many instructions a function has, and how many such functions are timed.
const SIZES: [(usize, u64); 3] = [(10, 4000), (100, 2000), (1000, 400)];
const FUNCTIONS_PER_TURN: usize = 20;

fn main() {
    println!("\nMedian time from the first builder call to a callable pointer:\n");
    println!("| Instructions | graver -O0 | graver -O2 | Cranelift, `none` | Cranelift, `speed` |\n|--:|--:|--:|--:|--:|");
    for (size, count) in SIZES {
        let programs: Vec<Program> = (0..count).map(|seed| Program::new(size, seed)).collect();
        let mut contenders: [Box<dyn Contender>; 4] = [
            Box::new(Graver::new(OptLevel::O0)),
            Box::new(Graver::new(OptLevel::O2)),
            Box::new(Cranelift::new("none")),
            Box::new(Cranelift::new("speed")),
        ];
        let mut records = contenders.each_ref().map(|_| Record::default());
        for turn in programs.chunks(FUNCTIONS_PER_TURN) {
            for (contender, record) in contenders.iter_mut().zip(&mut records) {
                turn.iter().for_each(|program| record.add(&mut **contender, program));
            }
        }
        assert!(records.iter().all(|record| record.outcomes == records[0].outcomes), "the compilers' code disagrees");
        let cells = records.map(|record| format!("{:.0} µs", 1e6 * record.median().as_secs_f64()));
        println!("| {size} | {} |", cells.join(" | "));
    }
}

#[derive(Default)]
struct Record {
    times: Vec<Duration>,
    outcomes: Vec<(u64, [u64; WORDS])>,
}

impl Record {
    fn add(&mut self, contender: &mut dyn Contender, program: &Program) {
        let start = Instant::now();
        let function = contender.compile(program);
        self.times.push(start.elapsed());
        let mut words = std::array::from_fn(|index| (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        // SAFETY: A program touches only these words, and `contender` is alive.
        self.outcomes.push((unsafe { function(&mut words) }, words));
    }

    fn median(mut self) -> Duration {
        self.times.sort_unstable();
        self.times[self.times.len() / 2]
    }
}
