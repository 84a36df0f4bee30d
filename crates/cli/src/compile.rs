//! `graver compile`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use graver_driver::{ErrorKind, Failure, Input, Session, Settings, Source};
use graver_ir::Module;

use crate::files::{self, InputFile};
use crate::flags::{Inspection, Optimization};
use crate::inputs::Inputs;
use crate::{Result, error};

const EXAMPLES: &str = "\
Examples:
  graver compile program.ll -o program.o
  graver compile a.ll b.bc --export main -o program.o
  graver compile -O0 --emit asm program.ll -o -
  graver compile -filetype=obj -mcpu=x86-64-v3 program.ll     (llc's spelling)";

/// Compile LLVM IR to an object file, to assembly, or to optimized IR
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Compile {
    #[command(flatten)]
    inputs: Inputs,
    /// Where to write, or - for standard output [default: the first input's name with .o, .s or .opt.ll]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, alias = "filetype", value_name = "FORM", default_value = "obj")]
    emit: Form,
    #[command(flatten)]
    optimization: Optimization,
    /// Compile for this triple instead of the module's
    #[arg(long, alias = "mtriple", value_name = "TRIPLE")]
    target: Option<String>,
    /// Code is always position-independent; `static` only adds that it is not for a shared library
    #[arg(long, value_name = "MODEL")]
    relocation_model: Option<RelocationModel>,
    /// Which functions keep a frame pointer, besides those that ask for one
    #[arg(long, value_name = "WHICH")]
    frame_pointer: Option<FramePointer>,
    /// Give each function a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Give each variable a section of its own
    #[arg(long)]
    data_sections: bool,
    #[command(flatten)]
    inspection: Inspection,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Form {
    Obj,
    Asm,
    Ir,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RelocationModel {
    Pic,
    #[value(alias = "dynamic-no-pic")]
    Static,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FramePointer {
    #[value(alias = "non-leaf")]
    All,
    None,
}

impl Compile {
    pub fn run(self) -> Result {
        let output = self.output.clone().unwrap_or_else(|| match self.emit {
            _ if *self.inputs.first() == *"-" => "-".into(),
            Form::Obj => self.inputs.first().with_extension("o"),
            Form::Asm => self.inputs.first().with_extension("s"),
            Form::Ir => self.inputs.first().with_extension("opt.ll"),
        });
        // Compilers give bitcode the names of objects too.
        if self.output.is_none() && self.inputs.has_file(&output) {
            let message = format!("the output would replace the input `{}`: give `-o FILE`", output.display());
            return Err(error(ErrorKind::Invalid, message));
        }
        if output == *"-" && self.emit == Form::Obj && std::io::stdout().is_terminal() {
            return Err(error(ErrorKind::Invalid, "an object is not for a terminal: give `-o FILE` or `--emit asm`"));
        }
        let profile = self.optimization.profile.open()?;
        let files = self.inputs.open()?;
        let release_files = || files.iter().for_each(InputFile::release);
        let settings = Settings {
            after_reading: Some(&release_files),
            triple: self.target.as_deref(),
            is_executable: (self.relocation_model == Some(RelocationModel::Static)).then_some(true),
            keep_frame_pointers: self.frame_pointer == Some(FramePointer::All),
            layout: graver_object::Options {
                function_sections: self.function_sections,
                data_sections: self.data_sections,
                ..Default::default()
            },
            ..self.optimization.settings(&profile)
        };
        let sources: Vec<Source> = files.iter().map(InputFile::source).collect();
        crate::heap::prepare_for(sources.iter().map(|source| source.bytes.len()).sum());
        let input = self.inputs.link(&sources, None)?;
        let bytes = self.inspection.run(settings, &sources, |session| translate(session, input, self.emit));
        files::write(&output, &bytes.map_err(|failure| failure.locate_among(&sources))?)
    }
}

fn translate(session: &mut Session, input: Input, form: Form) -> Result<(Module, Vec<u8>), Failure> {
    if form == Form::Ir {
        let unit = session.optimize(input)?;
        let text = graver_llvm::print_module(&unit.module, &unit.bodies);
        session.stopwatch.lap("print");
        return Ok((unit.module, text.into_bytes()));
    }
    let compiled = session.compile(input)?;
    let bytes = if form == Form::Obj { compiled.to_object()? } else { compiled.to_assembly()? };
    session.stopwatch.lap("write");
    // The process is about to end.
    std::mem::forget(compiled.code);
    Ok((compiled.module, bytes))
}
