//! `docs/llvm-ir.md` tells the truth.

use std::collections::BTreeSet;

use graver_ir::{Function, Type};
use graver_llvm::limits::*;

fn section(title: &str) -> String {
    let manual = std::fs::read_to_string(xtask::root().join("docs/llvm-ir.md")).unwrap();
    manual.split("\n## ").find_map(|section| section.strip_prefix(title)).unwrap().into()
}

#[test]
fn lists_every_intrinsic() {
    let section = section("Intrinsics");
    let blocks = section.split("```").filter_map(|block| block.strip_prefix("text"));
    let blocks = blocks.zip(["", "", "experimental.constrained."]);
    let listed = blocks.flat_map(|(block, prefix)| block.split_whitespace().map(move |name| [prefix, name].concat()));
    let (listed, supported): (BTreeSet<_>, BTreeSet<_>) =
        (listed.collect(), graver_llvm::supported_intrinsics().collect());
    assert_eq!(listed.symmetric_difference(&supported).collect::<Vec<_>>(), Vec::<&String>::new());
}

#[test]
fn states_the_limits() {
    let number =
        |text: &str| text.strip_prefix("2^").map_or(text.parse().ok(), |log| Some(1 << log.parse::<u32>().ok()?));
    let stated: Vec<u64> = section("Limits").split('|').filter_map(|cell| number(cell.trim())).collect();
    let limits = [
        MAX_INPUT_SIZE as u64,
        Type::MAX_INT_BITS.into(),
        Type::MAX_LANES.into(),
        MAX_NESTING.into(),
        MAX_LEAVES.into(),
        Function::MAX_RESULTS as u64,
        MAX_EXPRESSION_SIZE.into(),
        1 << MAX_ALIGN_LOG2,
        MAX_OBJECT_SIZE,
        MAX_INITIALIZED_BYTES,
    ];
    assert_eq!(stated, limits);
}
