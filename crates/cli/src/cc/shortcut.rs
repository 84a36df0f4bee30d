//! The commonest command, `-c` on one source, with a single start of clang. A start takes longer than a small file does.
//!
//! The driver runs the front end in its own process, is made to write unoptimized bitcode to a draft, and logs the job.
//! That is the job that `-###` would show, unless the output's name bears on it. So only flags that are known to be
//! harmless take this way, and the log is checked afterwards.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::contains;
use super::plan::{self, Job};
use crate::{Result, cannot_run, files};

/// `*` stands for any ending.
#[rustfmt::skip]
const HARMLESS: &str = "
    -D* -U* -I* -O* -W* -w -std=* -stdlib=* -pedantic* -pipe -pthread -MP --target=* --sysroot=* -nostdinc*
    -g -g0 -g1 -g2 -g3 -ggdb* -gdwarf* -gline-tables-only
    -m64 -march=* -mcpu=* -mtune=* -mno-* -msse* -mssse3 -mavx* -mfma -mbmi* -mpopcnt -mbranch-protection=*
    -fPIC -fpic -fPIE -fpie -fno-* -fvisibility* -fstack-protector* -fstack-clash-protection -fcf-protection*
    -ffunction-sections -fdata-sections -fomit-frame-pointer -fasynchronous-unwind-tables -funwind-tables -fexceptions
    -frtti -fwrapv -fstrict-* -fcommon -fsigned-char -funsigned-char -ffast-math -ffp-* -fexcess-precision=* -funroll-loops
    -ftls-model=* -fcolor-diagnostics -fdiagnostics-color* -fmessage-length=*
    -ffile-prefix-map=* -fdebug-prefix-map=* -fmacro-prefix-map=*";
/// The exceptions among those.
const HARMFUL: &str = "-Wp,-M* -fno-integrated-as";
const HARMLESS_WITH_VALUE: [&str; 8] = ["-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-target"];
const SOURCE_EXTENSIONS: [&str; 4] = ["c", "cc", "cpp", "cxx"];
const FOR_BITCODE: [&str; 2] = ["-emit-llvm-bc", "-disable-llvm-passes"];
const DRAFT_STEM: &str = "graver-draft";

pub struct PlainCommand {
    /// All but the output. They spell out what the driver would derive from it.
    args: Vec<OsString>,
    output: PathBuf,
}

pub enum Outcome {
    /// The job as the user asked for it, and the bitcode of its source.
    Parsed(Job, Vec<u8>),
    /// clang has said why.
    Failed,
    /// The job was not as expected, so the command must be planned after all.
    Unexpected,
}

impl PlainCommand {
    pub fn of(words: &[OsString]) -> Option<PlainCommand> {
        let mut args = Vec::new();
        let mut sources = Vec::new();
        let mut output = None;
        let mut flags = Vec::new();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let text = word.to_str()?;
            if text == "-o" {
                output = Some(PathBuf::from(words.next()?));
                continue;
            }
            args.push(word.clone());
            flags.push(text);
            match text {
                "-c" | "-MD" | "-MMD" => {}
                "-MF" | "-MT" | "-MQ" => args.push(words.next()?.clone()),
                _ if HARMLESS_WITH_VALUE.contains(&text) => args.push(words.next()?.clone()),
                _ if super::flags::is_among(HARMLESS, text) && !super::flags::is_among(HARMFUL, text) => {}
                _ if is_source(text) => sources.push(Path::new(text)),
                _ => return None,
            }
        }
        let has = |flag: &str| flags.contains(&flag);
        let [source] = sources[..] else { return None };
        let output = output.unwrap_or(Path::new(source.file_name()?).with_extension("o"));
        if !has("-c") || output.extension().is_none() {
            return None;
        }
        let lists_dependencies = has("-MD") || has("-MMD");
        if lists_dependencies && !has("-MF") {
            args.extend(["-MF".into(), output.with_extension("d").into()]);
        }
        if lists_dependencies && !has("-MT") && !has("-MQ") {
            args.extend(["-MQ".into(), output.clone().into()]);
        }
        Some(PlainCommand { args, output })
    }

    /// `driver` is clang without arguments, and `folder` is empty.
    pub fn run_front_end(&self, mut driver: Command, folder: &Path) -> Result<Outcome> {
        let draft = folder.join(DRAFT_STEM).with_extension("o");
        let log = folder.join("jobs");
        driver.args(&self.args).args(FOR_BITCODE.iter().flat_map(|flag| ["-Xclang", flag])).arg("-o").arg(&draft);
        driver.env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", &log);
        let status = driver.status().map_err(cannot_run(driver.get_program()))?;
        if !status.success() {
            return Ok(Outcome::Failed);
        }
        // A cache that stands in for clang writes no log.
        let Ok(logged) = fs::read(&log) else { return Ok(Outcome::Unexpected) };
        let Some(job) = self.as_asked_for(plan::parse(&logged).0, draft.as_os_str()) else {
            return Ok(Outcome::Unexpected);
        };
        Ok(Outcome::Parsed(job, fs::read(&draft).map_err(files::no_room)?))
    }

    fn as_asked_for(&self, jobs: Vec<Job>, draft: &OsStr) -> Option<Job> {
        let [mut job] = <[Job; 1]>::try_from(jobs).ok()?;
        job.args.retain(|word| !FOR_BITCODE.iter().any(|flag| word == flag));
        let output = job.args.iter_mut().find(|word| *word == draft)?;
        *output = self.output.clone().into();
        let depends_on_name = job.args.iter().any(|word| contains(word.as_encoded_bytes(), DRAFT_STEM.as_bytes()));
        (job.needs_back_end() && !depends_on_name).then_some(job)
    }
}

fn is_source(word: &str) -> bool {
    let extension = Path::new(word).extension().and_then(OsStr::to_str);
    !word.starts_with(['-', '@']) && extension.is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(line: &str) -> Option<String> {
        let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        let command = PlainCommand::of(&words)?;
        Some(format!("{} > {}", command.args.join(OsStr::new(" ")).display(), command.output.display()))
    }

    #[test]
    fn what_the_output_implies_is_spelled_out() {
        assert_eq!(plain("-c -O2 src/a.c").unwrap(), "-c -O2 src/a.c > a.o");
        assert_eq!(plain("-MD -c a.c -o out/b.o").unwrap(), "-MD -c a.c -MF out/b.d -MQ out/b.o > out/b.o");
        assert_eq!(plain("-MMD -MT x -MF y -c a.c").unwrap(), "-MMD -MT x -MF y -c a.c > a.o");
    }

    #[test]
    fn other_commands_are_planned() {
        for line in
            ["a.c", "-c a.c b.c", "-c a.s", "-c a.c -o -", "-c a.c -gsplit-dwarf", "-c a.c -Wp,-MD,a.d", "-c @a.c"]
        {
            assert_eq!(plain(line), None, "{line}");
        }
    }
}
