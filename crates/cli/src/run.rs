//! `graver run`.

use std::ffi::{CString, OsString};
use std::path::{Path, PathBuf};

use clap::Args;
use graver_driver::{Compiled, ErrorKind, Failure, Settings, Source};
use graver_ir::SymbolKind;
use graver_jit::{InitialState, Linker, Program};

use crate::Result;
use crate::files::InputFile;
use crate::flags::{Inspection, Optimization};
use crate::inputs::Inputs;

const EXAMPLES: &str = "\
Examples:
  graver run examples/primes.ll
  graver run program.ll --load libz.so.1 -- first-argument";

/// Compile LLVM IR in memory, run its `main`, and exit with its status
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    #[command(flatten)]
    inputs: Inputs,
    /// A shared library whose symbols the program needs
    #[arg(long, value_name = "LIB.so")]
    load: Vec<PathBuf>,
    /// List the functions in /tmp/perf-PID.map, where perf finds their names
    #[arg(long)]
    perf_map: bool,
    /// Tell GDB of the functions
    #[arg(long)]
    gdb: bool,
    /// Arguments for the program
    #[arg(last = true)]
    args: Vec<OsString>,
    #[command(flatten)]
    optimization: Optimization,
    #[command(flatten)]
    inspection: Inspection,
}

/// Runs before Rust's runtime changes the process.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
#[unsafe(link_section = ".init_array")]
#[used]
static RECORD_INITIAL_STATE: unsafe extern "C" fn(std::ffi::c_int, *mut *mut std::ffi::c_char) = InitialState::record;

impl Run {
    pub fn run(self) -> Result {
        let files = self.inputs.open()?;
        let sources: Vec<Source> = files.iter().map(InputFile::source).collect();
        let input = self.inputs.link(&sources, Some("main"))?;
        let profile = self.optimization.profile.open()?;
        let settings =
            Settings { is_for_memory: true, is_executable: Some(true), ..self.optimization.settings(&profile) };
        let program = self.inspection.run(settings, &sources, |session| {
            let compiled = session.compile(input)?;
            let program = self.load(&compiled)?;
            session.stopwatch.lap("link");
            Ok((compiled.module, program))
        });
        let program = program.map_err(|failure| failure.locate_among(&sources))?;
        drop(files);
        program.run()
    }

    /// Does what the kernel, the linker and the dynamic linker would do for an executable.
    #[expect(unsafe_code)]
    fn load(&self, compiled: &Compiled) -> Result<Program, Failure> {
        let name = CString::new(self.inputs.first().as_os_str().as_encoded_bytes()).expect("an argument has no zero");
        let state = InitialState::recorded().expect("a constructor has recorded it");
        // SAFETY: The compiler's threads have ended, and the command line is parsed. The program's arguments end it.
        let arguments = unsafe { state.restore(Box::leak(name.into_boxed_c_str()), self.args.len()) };

        let dependent = compiled.module.dependent_libraries.iter();
        let dependent = dependent.filter_map(|name| graver_jit::dependent_library_file(name));
        for path in self.load.iter().cloned().chain(dependent) {
            // The dynamic linker searches for a bare name everywhere but here.
            let path = if path.is_file() { Path::new(".").join(path) } else { path };
            // SAFETY: The user asked for this library's code to run.
            let loaded = unsafe { graver_jit::load_library(&path) };
            loaded.map_err(|cause| Failure::new(ErrorKind::System, format!("cannot load {cause}")))?;
        }

        let mut linker = Linker::default();
        linker.writes_perf_map = self.perf_map;
        linker.registers_with_gdb = self.gdb;
        linker.accepts_ifuncs = true;
        let image = compiled.link(&linker)?;
        let mut symbols = compiled.module.symbols.values();
        let is_variable = symbols.any(|it| *it.name == *b"main" && matches!(it.kind, SymbolKind::Variable(_)));
        let (Some(main), false) = (image.address(b"main"), is_variable) else {
            return Err(Failure::new(ErrorKind::Link, "the module defines no function `main`"));
        };
        // SAFETY: The user asked for this program to run. All that is left for graver is to print its reports.
        Ok(unsafe { Program::new(image, &compiled.module, main, arguments) }?)
    }
}
