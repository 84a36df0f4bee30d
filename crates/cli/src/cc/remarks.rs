//! clang's `-Rpass`, `-Rpass-missed` and `-Rpass-analysis`, which choose remarks by the names of LLVM's passes.

use graver_driver::{ErrorKind, RemarkPrinter};
use graver_opt::{Outcome, RemarkLog, Topic};
use regex_lite::Regex;

use super::plan::Job;
use crate::{Result, error, say};

/// A missed optimization comes with its reason, which LLVM calls an analysis.
const GROUPS: [(&str, Outcome); 3] =
    [("pass", Outcome::Done), ("pass-missed", Outcome::Missed), ("pass-analysis", Outcome::Missed)];

/// The passes of LLVM that do a topic's work.
fn pass_names(topic: Topic) -> &'static [&'static str] {
    match topic {
        Topic::Inline => &["inline"],
        Topic::Vectorize => &["loop-vectorize"],
        Topic::Slp => &["slp-vectorizer"],
        Topic::Nests => &["loop-interchange", "loop-unroll-and-jam", "loop-fusion"],
    }
}

/// `None` if the job asks for no remarks.
pub fn log_for(job: &Job) -> Result<Option<RemarkLog>> {
    let mut wanted = Vec::new();
    for (group, outcome) in GROUPS {
        let Some(pattern) = pattern_of(job, group) else { continue };
        let invalid = |cause| error(ErrorKind::Invalid, format!("in `-R{group}={pattern}`: {cause}"));
        let regex = Regex::new(pattern).map_err(invalid)?;
        let is_chosen = |&topic: &Topic| pass_names(topic).iter().any(|name| regex.is_match(name));
        wanted.extend(Topic::ALL.into_iter().filter(is_chosen).map(|topic| (topic, outcome)));
    }
    Ok(RemarkLog::new(wanted))
}

/// The last flag for a group counts.
fn pattern_of<'j>(job: &'j Job, group: &str) -> Option<&'j str> {
    let mut pattern = None;
    for flag in job.args.iter().filter_map(|word| word.to_str()?.strip_prefix("-R")) {
        match flag.split_once('=') {
            Some((name, value)) if name == group => pattern = Some(value),
            None if flag == group || flag == "everything" => pattern = Some(""),
            None if flag.strip_prefix("no-").is_some_and(|name| name == group || name == "everything") => {
                pattern = None
            }
            _ => {}
        }
    }
    pattern
}

pub fn report(log: &RemarkLog, printer: &RemarkPrinter) {
    for remark in log.take() {
        let group = if remark.outcome == Outcome::Done { "pass" } else { "pass-missed" };
        say(format_args!("{} [-R{group}={}]", printer.print(&remark), pass_names(remark.topic)[0]));
    }
}
