//! Settings, by name, so that new ones need no new functions.

use std::ffi::c_char;

use graver::{Compiler, OptLevel};

use crate::Error;
use crate::error::{Result, attempt};
use crate::handle::{self, Handle};

/// Settings for compiling, and the working memory that makes small compilations quick.
#[derive(Default)]
pub struct Options {
    pub(crate) compiler: Compiler,
    pub(crate) registers_with_gdb: bool,
    pub(crate) writes_perf_map: bool,
    pub(crate) jitdump_folder: Option<String>,
}

impl Handle for Options {
    const NAME: &'static str = "graver_options";
}

impl Options {
    fn set(&mut self, name: &str, value: &str) -> Result {
        let wrong = || Error::misuse(format!("`{value}` is not a value of the option `{name}`"));
        let switch = || value.parse::<bool>().map_err(|_| wrong());
        let compiler = self.compiler.clone();
        match name {
            "opt-level" => self.compiler = compiler.opt_level(level_named(value).ok_or_else(wrong)?),
            "target" => self.compiler = compiler.target(value),
            "cpu" => self.compiler = compiler.cpu(value),
            "features" => self.compiler = compiler.features(value),
            "threads" => self.compiler = compiler.threads(value.parse().map_err(|_| wrong())?),
            "gdb" => self.registers_with_gdb = switch()?,
            "perf-map" => self.writes_perf_map = switch()?,
            "jitdump" => self.jitdump_folder = Some(value.into()),
            _ => return Err(Error::misuse(format!("there is no option `{name}`"))),
        }
        Ok(())
    }
}

fn level_named(name: &str) -> Option<OptLevel> {
    use OptLevel::*;
    let levels = [("0", O0), ("1", O1), ("2", O2), ("3", O3), ("s", Os), ("z", Oz)];
    levels.into_iter().find(|&(known, _)| known == name).map(|(_, level)| level)
}

/// The defaults: -O2, on the calling thread, for the baseline processor of the module's triple or else the host's.
#[unsafe(no_mangle)]
pub extern "C" fn graver_options_new() -> *mut Options {
    handle::new(Options::default())
}

/// Sets one of these. A wrong target, processor or feature is an error only when compiling.
///
///   opt-level  "0", "1", "2", "3", "s" or "z"
///   target     a triple, such as "aarch64-unknown-linux-gnu"
///   cpu        such as "x86-64-v3" or "native"
///   features   such as "+avx2,+bmi"
///   threads    how many compile one module
///   gdb        "true" to tell gdb of code in memory
///   perf-map   "true" to list that code's functions in /tmp/perf-PID.map
///   jitdump    the folder in which to describe that code for `perf inject --jit`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_options_set(
    options: *mut Options,
    name: *const c_char,
    value: *const c_char,
) -> *mut Error {
    attempt(|| unsafe { handle::get_mut(options)?.set(handle::string(name)?, handle::string(value)?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_options_free(options: *mut Options) {
    unsafe { handle::free(options) }
}
