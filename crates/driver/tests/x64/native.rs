//! Compiles functions for one processor.

use std::io::Write;

use graver_driver::{Input, Session, Settings};
use graver_opt::Level;
use graver_x64::Features;

/// Whether code with these features runs here. If not, it can only be compiled, and the test says so.
pub fn can_run(features: &str) -> bool {
    let wanted = Features::BASELINE.with_list(features).unwrap();
    let is_there = Features::of_cpu("native").unwrap().contains(wanted);
    if !is_there {
        // Straight to the terminal, past the capturing of a passing test's output.
        let notice = format!("this processor lacks `{features}`: that code is compiled but not run\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    is_there
}

pub fn compile(input: Input, level: Level, features: &str) -> Result<Vec<u8>, String> {
    let settings =
        Settings { level, features, triple: Some("x86_64-linux-gnu"), verify_each: true, ..Settings::default() };
    Session::new(settings)
        .compile(input)
        .and_then(|compiled| compiled.to_object())
        .map_err(|failure| format!("{failure:?}"))
}
