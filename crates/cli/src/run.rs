//! `graver run`.

use std::ffi::{CString, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::Args;
use graver_driver::{ErrorKind, Failure, Input, Settings};
use graver_jit::{Image, Library, Linker, Loaded};

use crate::files::InputFile;
use crate::flags::{Inspection, Optimization};
use crate::{Result, error};

const EXAMPLES: &str = "\
Examples:
  graver run examples/primes.ll
  graver run program.ll --load libz.so.1 -- first-argument";

/// Compile LLVM IR in memory, run its `main`, and exit with its status
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// LLVM IR, or - for standard input
    input: PathBuf,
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

type Main = unsafe extern "C-unwind" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

#[expect(unsafe_code)]
unsafe extern "C" {
    static environ: *const *const c_char;
}

impl Run {
    #[expect(unsafe_code)]
    pub fn run(self) -> Result {
        for path in &self.load {
            // The dynamic linker searches for a bare name everywhere but here.
            let path = if path.is_file() { PathBuf::from(".").join(path) } else { path.clone() };
            // SAFETY: The user asked for this library's code to run.
            unsafe { Library::load(&path) }
                .map_err(|cause| error(ErrorKind::System, format!("cannot load {cause}")))?;
        }
        let (program, main) = self.link()?;
        let image: &'static Image = &Box::leak(Box::new(program)).inner;
        let args = [self.input.as_os_str()].into_iter().chain(self.args.iter().map(|arg| &**arg));
        let args =
            args.map(|arg| CString::new(arg.as_bytes()).expect("an argument has no zero").into_raw().cast_const());
        let args: &[_] = args.chain([std::ptr::null()]).collect::<Vec<_>>().leak();
        let count = args.len() as c_int - 1;
        // SAFETY: The user asked for this program to run. It gets what a C program's start-up code would give it, and
        // all of that lives until the process ends.
        let status = unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            image.destroy_at_exit();
            image.construct(count, args.as_ptr(), environ);
            std::mem::transmute::<usize, Main>(main)(count, args.as_ptr(), environ)
        };
        std::process::exit(status)
    }

    fn link(&self) -> Result<(Loaded<Image>, usize)> {
        let input = InputFile::open(&self.input)?;
        let mut linker = Linker::default();
        (linker.writes_perf_map, linker.registers_with_gdb) = (self.perf_map, self.gdb);
        let linked = self.inspection.run(Settings { is_for_memory: true, ..self.optimization.settings() }, |session| {
            let compiled = session.compile(Input::Source(input.bytes()))?;
            let program = compiled.link(&linker)?;
            if program.inner.managed_counts().implicit_null_checks > 0 {
                graver_jit::managed::install_fault_handler().map_err(graver_jit::LinkError::from)?;
            }
            session.stopwatch.lap("link");
            let has_main = compiled.module.symbols.values().any(|s| *s.name == *b"main" && s.as_function().is_some());
            let main = program.address(b"main").filter(|_| has_main);
            let main = main.ok_or_else(|| Failure::new(ErrorKind::Link, "the module defines no function `main`"))?;
            Ok((compiled.module, (program, main)))
        });
        linked.map_err(input.blame())
    }
}
