//! A job that would generate code: clang writes unoptimized bitcode instead, and graver does the rest.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use graver_driver::{
    Compiled, ErrorKind, Failure, Input, RemarkPrinter, Session, Settings, Source, Warning, WarningKind,
};

use super::flags::Request;
use super::own_flags::OwnFlags;
use super::plan::Job;
use super::remarks;
use crate::{Result, error, files, lto, say};

const LINE_TABLES: &[&str] = &["-debug-info-kind=line-tables-only", "-dwarf-version=5"];

/// Returns whether it succeeded. Of a failure that is no `Err`, the user has been told. `bitcode` is the front end's
/// output, if that has run already.
pub fn run(job: &Job, own_flags: &OwnFlags, bitcode: Option<Vec<u8>>) -> Result<bool> {
    let request = Request::of(job)?;
    let profile = own_flags.profile.open()?;
    let log = remarks::log_for(job)?;
    let has_debug_info = job.args.iter().any(|word| word.as_encoded_bytes().starts_with(b"-debug-info-kind="));
    let borrows_lines = log.is_some() && !has_debug_info;
    let bitcode = match bitcode {
        Some(bitcode) if !borrows_lines => bitcode,
        _ => {
            let ir = front_end(job, if borrows_lines { LINE_TABLES } else { &[] }).run(Stdio::piped)?;
            if !ir.status.success() {
                return Ok(false);
            }
            ir.stdout
        }
    };

    crate::heap::prepare_for(bitcode.len());
    let file = job.input_name();
    let source = Source { name: &format!("<IR of {file}>"), bytes: &bitcode };
    // Builds run several compilers at once, so each keeps to one thread.
    let mut session = Session::new(Settings {
        level: request.level,
        layout: request.layout,
        uses_tls_descriptors: request.uses_tls_descriptors,
        profiling: profile.profiling(),
        remarks: log.as_ref(),
        ..Settings::default()
    });
    let compiled = session.compile(Input::Source(source.bytes));
    let mut compiled = compiled.map_err(|failure| with_source_line(job, &mut session, failure).locate(source))?;
    // Under this flag, clang 22 reads such text as Intel's and clang 14 as AT&T's. The IR doesn't say which.
    if job.has("-x86-asm-syntax=intel") && relies_on_default_syntax(&compiled.module.assembly) {
        let message = "with `-masm=intel`, assembly outside a function is not supported unless it starts with \
                       `.intel_syntax noprefix` or `.att_syntax`";
        return Err(error(ErrorKind::Unsupported, message));
    }
    if let Some(log) = &log {
        remarks::report(log, &RemarkPrinter::new(&compiled.module, &[source]));
    }
    if let Some(note) = session.profile_note(&compiled.module).filter(|_| !job.has("-w")) {
        say(format_args!("{file}: note: {note}"));
    }
    if borrows_lines {
        compiled.module.debug = None;
    }
    if !report_warnings(job, &file, &session.warnings) {
        return Ok(false);
    }
    let writes_assembly = job.writes_assembly();
    if own_flags.has_lto && !writes_assembly && !borrows_lines {
        let Request { level, layout, uses_tls_descriptors, .. } = request;
        let recipe = lto::Recipe { level, layout, uses_tls_descriptors, profile: own_flags.profile.clone() };
        lto::embed(&mut compiled, &recipe, source.bytes).map_err(|failure| failure.locate(source))?;
    }
    let output =
        if writes_assembly { compiled.to_assembly().map(|text| (text, None)) } else { compiled.to_split_object() };
    let (bytes, split_dwarf) = output.map_err(|failure| failure.locate(source))?;
    if let (Some(path), Some(bytes)) = (request.split_dwarf_file, split_dwarf) {
        files::write(path.as_ref(), &bytes)?;
    }
    files::write(job.value_of("-o").map_or("-".as_ref(), Path::new), &bytes)?;
    if let Some(path) = request.stack_usage_file {
        files::write(path.as_ref(), &stack_usage(&compiled))?;
    }
    Ok(true)
}

fn front_end(job: &Job, flags: &[&str]) -> Job {
    let kept = job.args.iter().filter(|word| *word != "-emit-obj" && *word != "-S").cloned();
    let added = ["-emit-llvm-bc", "-disable-llvm-passes", "-o", "-"].iter().chain(flags).map(OsString::from);
    Job { program: job.program.clone(), args: kept.chain(added).collect() }
}

/// Whether an instruction comes before any directive that chooses the syntax.
fn relies_on_default_syntax(assembly: &[u8]) -> bool {
    let text = String::from_utf8_lossy(assembly);
    // What follows a quote is a directive's string, and may hold any character.
    let lines = text.lines().filter_map(|line| line.split(['#', '"']).next());
    let statements = lines.flat_map(|line| line.split(';'));
    for unlabelled in statements.filter_map(|statement| statement.rsplit(':').next()) {
        match unlabelled.split_whitespace().next() {
            Some(".intel_syntax" | ".att_syntax") => return false,
            Some(word) if !word.starts_with('.') => return true,
            _ => {}
        }
    }
    false
}

/// Only debug information says which line is to blame. If the job asked for none, it fails once more, with line tables.
fn with_source_line(job: &Job, session: &mut Session, failure: Failure) -> Failure {
    if failure.diagnostic.origin().is_some() || failure.diagnostic.function().is_none() || !job.can_read_again() {
        return failure;
    }
    let flags = [LINE_TABLES, &["-w"]].concat();
    let Ok(ir) = front_end(job, &flags).run(Stdio::piped) else { return failure };
    match session.compile(Input::Source(&ir.stdout)) {
        Err(located) if located.diagnostic.message() == failure.diagnostic.message() => located,
        _ => failure,
    }
}

/// Obeys clang's flags for warnings. Returns whether none was an error.
fn report_warnings(job: &Job, file: &str, warnings: &[Warning]) -> bool {
    let mut is_clean = true;
    for warning in warnings {
        let group = match warning.kind {
            WarningKind::Attribute => "attribute-warning",
            WarningKind::FrameSize => "frame-larger-than",
        };
        let Some(is_error) = severity(job, group) else { continue };
        let label = if is_error { "error" } else { "warning" };
        say(format_args!("{file}: {label}: {warning} [-W{group}]"));
        is_clean &= !is_error;
    }
    is_clean
}

/// Whether the warnings of a group are errors; `None` if they are off.
fn severity(job: &Job, group: &str) -> Option<bool> {
    let mut is_on = true;
    let mut are_all_errors = false;
    let mut is_error = None;
    for flag in job.args.iter().filter_map(|word| word.to_str()?.strip_prefix("-W")) {
        // `-Wframe-larger-than=` is another name for its group.
        let names_group = |prefix: &str| flag.strip_prefix(prefix).is_some_and(|it| it.trim_end_matches('=') == group);
        match flag {
            "error" => are_all_errors = true,
            "no-error" => are_all_errors = false,
            "no-everything" => is_on = false,
            _ if names_group("") => is_on = true,
            _ if names_group("no-") => is_on = false,
            _ if names_group("no-error=") => is_error = Some(false),
            _ if names_group("error=") => {
                is_on = true;
                is_error = Some(true);
            }
            _ => {}
        }
    }
    (is_on && !job.has("-w")).then(|| is_error.unwrap_or(are_all_errors))
}

/// A line for each function, as `-fstack-usage` has it.
fn stack_usage(compiled: &Compiled) -> Vec<u8> {
    let module = &compiled.module;
    let mut text = Vec::new();
    for (id, symbol) in &module.symbols {
        let Some(code) = &compiled.code[id] else { continue };
        let kind = if code.has_dynamic_frame { "dynamic" } else { "static" };
        text.extend([&*module.source_name, &*symbol.name].join(&b':'));
        writeln!(text, "\t{}\t{kind}", code.frame_bytes).expect("a vector takes any bytes");
    }
    text
}
