//! Each target feature that LLVM acts on is honoured, harmless or refused, by a decision that someone has made.

use std::process::{Command, Stdio};

fn features_of_llvm(arch: &str) -> Vec<String> {
    let mut llc = Command::new("llc-22");
    let output = llc.args(["-mtriple", arch, "-mattr=help"]).stdin(Stdio::null()).output().unwrap();
    let help = String::from_utf8(output.stderr).unwrap();
    let (_, list) = help.split_once("Available features for this target:").unwrap();
    let rows = list.lines().filter_map(|line| line.strip_prefix("  "));
    let names: Vec<String> = rows.map(|row| row.split(' ').next().unwrap().to_owned()).collect();
    assert!(names.len() > 100, "{help}");
    names
}

#[track_caller]
fn assert_all_classified(arch: &str, is_classified: fn(&str) -> bool) {
    let mut names = features_of_llvm(arch);
    names.retain(|name| !is_classified(name));
    assert!(names.is_empty(), "these features of {arch} are not classified: {names:?}");
    assert!(!is_classified("no-such-feature"));
}

#[test]
fn every_feature_of_x86_64_is_classified() {
    assert_all_classified("x86_64", graver_x64::Features::is_classified);
}

#[test]
fn every_feature_of_aarch64_is_classified() {
    assert_all_classified("aarch64", graver_a64::Features::is_classified);
}
