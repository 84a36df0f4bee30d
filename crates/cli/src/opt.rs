//! `graver opt`.

use std::path::PathBuf;

use clap::Args;
use graver_driver::Session;
use graver_opt::PassInfo;

use crate::Result;
use crate::files::{self, InputFile};
use crate::flags::{Inspection, Processor};

const EXAMPLES: &str = "\
Examples:
  graver opt --list-passes
  graver opt --passes dce,dead-symbols program.ll
  graver opt program.ll                               (as graver read it)";

/// Print the IR after just the passes named
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Opt {
    /// LLVM IR, or - for standard input
    #[arg(required_unless_present = "list_passes")]
    input: Option<PathBuf>,
    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// The passes to run, in order
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = pass_named)]
    passes: Vec<&'static PassInfo>,
    /// Name and describe every pass
    #[arg(long, exclusive = true)]
    list_passes: bool,
    #[command(flatten)]
    processor: Processor,
    #[command(flatten)]
    inspection: Inspection,
}

fn pass_named(name: &str) -> Result<&'static PassInfo, &'static str> {
    graver_opt::find_pass(name).ok_or("there is no such pass; see `graver opt --list-passes`")
}

impl Opt {
    pub fn run(self) -> Result {
        let Some(input) = &self.input else {
            let width = graver_opt::passes().map(|pass| pass.name.len()).max().unwrap_or(0);
            let lines = graver_opt::passes().map(|pass| format!("{:width$}  {}\n", pass.name, pass.description));
            return files::write(&self.output, lines.collect::<String>().as_bytes());
        };
        let input = InputFile::open(input)?;
        let text = self.inspection.run(self.processor.settings(), &[input.source()], |session| {
            let mut unit = Session::read(input.bytes())?;
            session.stopwatch.lap("read");
            session.run_passes(&mut unit, &self.passes)?;
            let text = graver_llvm::print_module(&unit.module, &unit.bodies);
            Ok((unit.module, text))
        });
        files::write(&self.output, text.map_err(input.blame())?.as_bytes())
    }
}
