//! A small Java virtual machine that uses graver as its optimizing tier. It is an example, and not a complete JVM.
//!
//! All use of graver is in [`compiler`]. Start there.

mod arithmetic;
mod class;
mod code;
mod compiler;
mod dynamic;
mod heap;
mod interpreter;
mod kind;
mod loader;
mod natives;
mod object;
mod vm;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

/// Runs class files from javac 17, on one thread and with a small class library
#[derive(Parser)]
#[command(version)]
pub struct VmOptions {
    /// Folders of class files, separated by colons; also -cp
    #[arg(long, value_name = "PATH", default_value = ".")]
    class_path: OsString,
    /// Compile nothing
    #[arg(long)]
    interpret: bool,
    /// Compile a method after this many calls [default: 1000, or 20 under stress]
    #[arg(long, value_name = "CALLS")]
    threshold: Option<u32>,
    /// Collect at every allocation, and poison what is left behind
    #[arg(long)]
    stress_gc: bool,
    /// Deoptimize and invalidate compiled frames at random points
    #[arg(long)]
    stress_deopt: bool,
    /// At the end, print what the compiler and the collector did
    #[arg(long)]
    stats: bool,
    /// Print each compilation, with its optimized IR, and each deoptimization
    #[arg(long)]
    trace: bool,
    /// List compiled methods in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
    /// The main class, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CLASS")]
    command: Vec<String>,
}

fn main() {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    // `java` spells this option with one dash. After the class, all belongs to the program.
    let command = VmOptions::command();
    let mut index = 1;
    while let Some(arg) = args.get_mut(index).filter(|arg| arg.as_encoded_bytes().starts_with(b"-")) {
        if arg == "-cp" || arg == "-classpath" {
            *arg = "--class-path".into();
        }
        let named = command.get_arguments().find(|it| it.get_long().is_some_and(|long| *arg == *format!("--{long}")));
        index += 1 + usize::from(named.is_some_and(|option| option.get_action().takes_values()));
    }
    let options = VmOptions::parse_from(args);
    let thread = std::thread::Builder::new().stack_size(vm::STACK_BYTES).spawn(|| vm::run(options));
    // The thread ends the process, unless it panics.
    _ = thread.unwrap_or_else(|error| vm::fatal(format_args!("can't start a thread: {error}"))).join();
    std::process::exit(101);
}
