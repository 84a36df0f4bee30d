//! Java programs print what they print on the JDK, in every mode; and what the machine lacks, it names.

mod random;

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;
use xtask::{command, matching, output};

fn compile(sources: &[impl AsRef<std::ffi::OsStr>]) -> TempDir {
    let classes = tempfile::tempdir().unwrap();
    let quickly = "-J-XX:TieredStopAtLevel=1";
    output(command!("javac", quickly, "--release", "17", "-encoding", "UTF-8", "-d", classes.path()).args(sources))
        .unwrap();
    classes
}

fn run(classes: &Path, args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_graver-jvm")).arg("-cp").arg(classes).args(args).output().unwrap()
}

/// Also checks that, in the mode that each of `counted` starts with, its statistic is not zero.
fn agrees_with_java(name: &str, counted: &[(&str, &str)]) {
    const MODES: [&str; 5] = ["--interpret", "", "--threshold=5", "--stress-gc", "--stress-deopt --stress-gc"];
    let classes = compile(&[format!("tests/programs/{name}.java")]);
    let program = [name, "-cp", "é"];
    let mut java = Command::new("java");
    java.args(["-Xint", "-Dfile.encoding=UTF-8", "-Duser.language=en", "-cp"]).arg(classes.path());
    let expected = output(java.args(program).env("LC_ALL", "C.UTF-8")).unwrap();
    assert!(counted.iter().all(|(mode, _)| MODES.contains(mode)));
    for mode in MODES {
        let done = run(classes.path(), &mode.split_whitespace().chain(["--stats"]).chain(program).collect::<Vec<_>>());
        let [printed, report] = [&done.stdout, &done.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(done.status.success(), "with `{mode}`: {}\n{report}", done.status);
        printed.lines().zip(expected.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "with `{mode}`"));
        assert_eq!(printed.len(), expected.len(), "with `{mode}`");

        let counts: HashMap<_, _> = report.lines().map(|line| line.split_once(": ").unwrap()).collect();
        assert_eq!(counts["compilations"] == "0", mode == "--interpret", "with `{mode}`:\n{report}");
        let stressed = ["deoptimizations", "frames invalidated", "minor collections", "major collections"];
        let own = counted.iter().filter(|entry| entry.0 == mode).map(|entry| entry.1);
        let mut expected_counts: Vec<&str> = own.collect();
        if mode.contains("--stress-deopt") {
            expected_counts.extend(stressed);
        }
        for count in expected_counts {
            assert_ne!(counts[count], "0", "{count}, with `{mode}`");
        }
    }
}

#[test]
fn checks() {
    agrees_with_java("Checks", &[("", "inlined frames rebuilt"), ("", "checks removed"), ("", "checks made implicit")]);
}

#[test]
fn language() {
    agrees_with_java("Language", &[("--threshold=5", "barriers merged")]);
}

#[test]
fn late_class() {
    agrees_with_java("LateClass", &[("", "frames invalidated"), ("", "objects rebuilt")]);
}

#[test]
fn library() {
    agrees_with_java("Library", &[]);
}

#[test]
fn loops() {
    agrees_with_java("Loops", &[("", "deoptimizations")]);
}

#[test]
fn memory() {
    agrees_with_java("Memory", &[("--threshold=5", "objects rebuilt")]);
}

#[test]
fn numbers() {
    agrees_with_java("Numbers", &[]);
}

#[test]
fn random_programs() {
    let seeds = 4 * xtask::effort();
    let sources = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let write = |seed| {
        let path = sources.join(format!("Random{seed}.java"));
        std::fs::write(&path, random::generate(&format!("Random{seed}"), seed)).map(|()| path).unwrap()
    };
    let classes = compile(&(0..seeds).map(write).collect::<Vec<_>>());
    for name in (0..seeds).map(|seed| format!("Random{seed}")) {
        let expected = output(command!("java", "-Xint", "-cp", classes.path(), name)).unwrap();
        for mode in [["--threshold=15", "--stress-gc"], ["--threshold=40", "--stress-deopt"]] {
            let done = run(classes.path(), &[mode[0], mode[1], &name]);
            let report = String::from_utf8_lossy(&done.stderr);
            let is_same = done.stdout == expected.as_bytes();
            assert!(is_same, "{}/{name}.java with {mode:?}: {}\n{report}", sources.display(), done.status);
        }
    }
}

#[test]
fn workloads_give_the_right_checksums() {
    let sources = matching("workloads".as_ref(), "*.java");
    let classes = compile(&sources);
    for name in sources.iter().map(|path| path.file_stem().unwrap().to_str().unwrap()).filter(|&it| it != "Workload") {
        let expected = output(command!("java", "-cp", classes.path(), name, "2")).unwrap();
        let printed = String::from_utf8(run(classes.path(), &[name, "2"]).stdout).unwrap();
        assert_eq!(printed.split(' ').next(), expected.split(' ').next(), "{name}");
    }
}

#[test]
fn failures_say_what_is_wrong() {
    let classes = compile(&["tests/programs/Failures.java"]);
    let fails = |args: &[&str], status, printed: &str, complaint: &str| {
        let done = run(classes.path(), args);
        let report = String::from_utf8_lossy(&done.stderr);
        assert!(report.starts_with(complaint), "{args:?}: {report}");
        assert_eq!((done.status.code(), &done.stdout[..]), (Some(status), printed.as_bytes()), "{args:?}");
    };
    fails(&["Failures", "class"], 1, "begun", "error: the class java.lang.Thread is missing\n");
    fails(&["Failures", "method"], 1, "begun", "error: the method java.lang.Object.notify()V is missing\n");
    fails(&["Failures", "field"], 1, "begun", "error: the field java.lang.System.in is missing\n");
    fails(&["Failures", "native"], 1, "begun", "error: Failures.elsewhere()V has no implementation\n");
    fails(&["Failures", "memory"], 1, "begun", "error: out of memory");
    fails(&["Failures", "throw"], 1, "begun", "Exception in thread \"main\" java.lang.Error: why\n");
    fails(&["Failures", "exit"], 7, "begun", "");
    fails(&["no.Such"], 1, "", "error: the class no.Such is missing\n");
    fails(&["java.lang.String"], 1, "", "error: the method java.lang.String.main(String[]) is missing\n");

    let bytes = std::fs::read(classes.path().join("Failures.class")).unwrap();
    std::fs::write(classes.path().join("Renamed.class"), &bytes).unwrap();
    fails(&["Renamed"], 1, "", "error: Renamed.class holds another class, Failures\n");
    for length in (0..bytes.len()).step_by(37) {
        std::fs::write(classes.path().join("Failures.class"), &bytes[..length]).unwrap();
        fails(&["Failures"], 1, "", "error: Failures.class is malformed");
    }
}
