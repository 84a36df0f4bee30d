//! The flags that several commands share.

use std::ffi::OsString;
use std::num::NonZero;
use std::sync::OnceLock;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use graver_driver::{Failure, Parallelism, RemarkPrinter, Session, Settings, Source};
use graver_ir::{Function, Module, SizeGoal, Stopwatch, SymbolId};
use graver_opt::{Level, Observer, Outcome, RemarkLog, RewriteLimit, Topic};

use crate::profile::{ProfileFiles, ProfileRequest};
use crate::say;

#[derive(Args)]
pub struct Optimization {
    /// How hard to optimize: 0 compiles quickest, 3 also transforms loop nests; s and z make small code
    #[arg(
        short = 'O',
        value_name = "LEVEL",
        default_value = "2",
        overrides_with = "level",
        hide_possible_values = true
    )]
    level: OptLevel,
    /// Threads to use; the output is the same for any number [default: one for each core]
    #[arg(short = 'j', long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    processor: Processor,
    #[command(flatten)]
    pub profile: ProfileFiles,
}

#[derive(Args)]
pub struct Processor {
    /// A processor whose features every function may use, such as x86-64-v3 or native
    #[arg(long, alias = "mcpu", value_name = "NAME")]
    cpu: Option<String>,
    /// More such features, as in +avx2,+bmi
    #[arg(long, alias = "mattr", value_name = "LIST", allow_hyphen_values = true)]
    features: Vec<String>,
    /// All of `features` as one list.
    #[arg(skip)]
    joined_features: OnceLock<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum OptLevel {
    #[value(name = "0")]
    O0,
    #[value(name = "g")]
    Og,
    #[value(name = "1")]
    O1,
    #[value(name = "2")]
    O2,
    #[value(name = "3")]
    O3,
    #[value(name = "s")]
    Os,
    #[value(name = "z")]
    Oz,
}

impl Optimization {
    pub fn settings<'a>(&'a self, profile: &'a ProfileRequest) -> Settings<'a> {
        let (level, size_goal) = match self.level {
            OptLevel::O0 => (Level::O0, SizeGoal::Speed),
            OptLevel::Og => (Level::Og, SizeGoal::Speed),
            OptLevel::O1 => (Level::O1, SizeGoal::Speed),
            OptLevel::O2 => (Level::O2, SizeGoal::Speed),
            OptLevel::O3 => (Level::O3, SizeGoal::Speed),
            OptLevel::Os => (Level::O2, SizeGoal::Small),
            OptLevel::Oz => (Level::O2, SizeGoal::Smallest),
        };
        let threads = self.jobs.map_or_else(all_cores, NonZero::get);
        Settings { level, size_goal, threads, profiling: profile.profiling(), ..self.processor.settings() }
    }
}

pub fn all_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

impl Processor {
    pub fn settings(&self) -> Settings<'_> {
        let features = self.joined_features.get_or_init(|| self.features.join(",")).as_str();
        Settings { cpu: self.cpu.as_deref(), features, ..Settings::default() }
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Looking inside")]
pub struct Inspection {
    /// Say, at each line of the source, what these optimizations did or why they did not
    #[arg(long, value_name = "TOPIC", value_delimiter = ',', value_parser = remark_topics())]
    remarks: Vec<String>,
    /// Report the time that each pass took
    #[arg(long)]
    time_passes: bool,
    /// Print each function to standard error after these passes, or after `all`
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = observable_steps(), hide_possible_values = true)]
    print_after: Vec<String>,
    /// Print only this function
    #[arg(long, value_name = "NAME", requires = "print_after")]
    function: Option<String>,
    /// Verify the IR after each pass, and prove each register allocation
    #[arg(long)]
    verify_each: bool,
    /// Stop optimizing after N rewrites, and name the last: bisects a miscompilation
    #[arg(long, value_name = "N")]
    rewrite_limit: Option<u64>,
}

fn observable_steps() -> PossibleValuesParser {
    graver_opt::passes().map(|pass| pass.name).chain(["read", "legalize", "all"]).collect::<Vec<_>>().into()
}

fn remark_topics() -> PossibleValuesParser {
    Topic::ALL.map(Topic::name).into_iter().chain(["all"]).collect::<Vec<_>>().into()
}

impl Inspection {
    fn remark_log(&self) -> Option<RemarkLog> {
        let is_wanted = |topic: &Topic| self.remarks.iter().any(|name| name == topic.name() || name == "all");
        let topics = Topic::ALL.into_iter().filter(is_wanted);
        RemarkLog::new(topics.flat_map(|topic| [(topic, Outcome::Done), (topic, Outcome::Missed)]))
    }

    /// Calls `work` with a session, and reports on it afterwards. `work` gives back the module, for its names.
    pub fn run<T>(
        &self,
        settings: Settings,
        sources: &[Source],
        work: impl FnOnce(&mut Session) -> Result<(Module, T), Failure>,
    ) -> Result<T, Failure> {
        let print = |pass: &'static str, module: &Module, symbol: SymbolId, f: &Function| {
            if self.print_after.iter().any(|wanted| wanted == pass || wanted == "all")
                && self.function.as_ref().is_none_or(|name| *name.as_bytes() == *module.symbols[symbol].name)
            {
                say(format_args!("; after {pass}\n{}", graver_llvm::print_function(module, symbol, f)));
            }
        };
        let limit = self.rewrite_limit.map(RewriteLimit::new);
        let observer = (!self.print_after.is_empty()).then_some(&print as &Observer);
        let remarks = self.remark_log();
        let mut session = Session::new(Settings {
            threads: if observer.is_some() { 1 } else { settings.threads },
            verify_each: self.verify_each,
            time_passes: self.time_passes,
            rewrite_limit: limit.as_ref(),
            observer,
            remarks: remarks.as_ref(),
            ..settings
        });
        let (module, result) = work(&mut session)?;
        if let Some(log) = &remarks {
            let printer = RemarkPrinter::new(&module, sources);
            for remark in log.take() {
                say(format_args!("{} [{}]", printer.print(&remark), remark.topic.name()));
            }
        }
        for warning in &session.warnings {
            say(format_args!("warning: {warning}"));
        }
        if let Some(note) = session.profile_note(&module) {
            say(format_args!("note: {note}"));
        }
        if session.was_all_optnone && settings.level > Level::O0 {
            say(
                "note: every function is `optnone`, so nothing was optimized; give clang `-O2 -Xclang -disable-llvm-passes`",
            );
        }
        if let (Some(limit), Some(allowed)) = (&limit, self.rewrite_limit) {
            let last = limit.last().map(|(pass, symbol)| {
                format!(", the last by `{pass}` in `{}`", module.symbols[symbol].name.escape_ascii())
            });
            say(format_args!("note: {} rewrites{}", allowed - limit.remaining(), last.unwrap_or_default()));
        }
        if self.time_passes {
            report_times(&session.stopwatch, session.parallelism);
        }
        // The process is about to end.
        std::mem::forget(module);
        Ok(result)
    }
}

fn report_times(stopwatch: &Stopwatch, Parallelism { work, span }: Parallelism) {
    let total: Duration = stopwatch.totals().iter().map(|&(_, time)| time).sum();
    let sums = [("in parallel phases", work), ("on their critical path", span), ("total", total)];
    for &(step, time) in stopwatch.totals().iter().chain(&sums) {
        say(format_args!("{:10.2} ms {:5.1}%  {step}", 1e3 * time.as_secs_f64(), 100.0 * time.div_duration_f64(total)));
    }
}

/// `graver compile` takes the flags that scripts pass to `llc`, which spells long flags with one dash.
pub fn translate_llc_flags(args: &mut [OsString]) {
    const FLAGS: [&str; 8] = [
        "filetype",
        "mtriple",
        "mcpu",
        "mattr",
        "relocation-model",
        "function-sections",
        "data-sections",
        "frame-pointer",
    ];
    for arg in args.iter_mut().take_while(|arg| *arg != "--") {
        let flag = arg.to_str().and_then(|arg| arg.strip_prefix('-')?.split('=').next());
        if flag.is_some_and(|flag| FLAGS.contains(&flag)) {
            *arg = ["-".as_ref(), &**arg].into_iter().collect();
        }
    }
}
