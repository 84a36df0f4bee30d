//! The instructions chosen for small functions. In each file, a line `//= mov ret` gives those of the next function.

use crate::Scratch;

fn check(source: &str, target: &str, syntax: &str) {
    let scratch = Scratch::new().with("a.c", source);
    let listing = scratch.run(&format!(
        "graver cc --target={target} -O2 -ffunction-sections -c a.c; llvm-objdump-22 -d {syntax} --no-show-raw-insn a.o"
    ));
    let expected: Vec<&str> = source.lines().filter_map(|line| line.strip_prefix("//= ")).collect();
    let functions: Vec<&str> = listing.split("Disassembly of section").skip(1).collect();
    assert_eq!(functions.len(), expected.len());
    for (function, expected) in functions.into_iter().zip(expected) {
        let mnemonics =
            function.lines().filter_map(|line| line.split('\t').nth(1)).filter(|name| !name.starts_with("nop"));
        assert_eq!(mnemonics.collect::<Vec<_>>().join(" "), expected, "{function}");
    }
}

#[test]
fn x86_64() {
    check(include_str!("selection-x86-64.c"), "x86_64-linux-gnu", "-M intel");
}
