//! Objects and assembly, for modules with unusual symbols.

use graver::Compiler;
use xtask::{command, output};

use crate::parse;

#[test]
fn private_names_keep_clear_of_the_labels_in_assembly() {
    let mut text = String::from("define dso_local void @f() { ret void }\n");
    let names = (20..40).map(|number| format!("tmp{number}")).chain(["0_0".into(), "f.local".into()]);
    let mut entries = Vec::new();
    for name in names {
        text += &format!("@\"{name}\" = private global i8 1\n");
        entries.push(format!("ptr @\"{name}\""));
    }
    text += &format!("@table = global [{} x ptr] [{}]", entries.len(), entries.join(", "));
    let assembly = Compiler::new().target("x86_64-linux-gnu").assembly(parse(&text)).unwrap();

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), assembly).unwrap();
    output(command!("as", "a.s").current_dir(&folder)).unwrap();
}

#[test]
fn an_alias_may_lie_before_its_section() {
    let text = "@data = global i32 1
        @before = alias i8, getelementptr (i8, ptr @data, i64 -1)
        define void @f() { ret void }";
    let object = Compiler::new().target("arm64-apple-macos").object(parse(text)).unwrap();

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.o"), object).unwrap();
    let symbols = output(command!("llvm-nm-22", "a.o").current_dir(&folder)).unwrap();
    let address = |name: &str| {
        let line = symbols.lines().find(|line| line.ends_with(name)).unwrap();
        u64::from_str_radix(&line[..16], 16).unwrap()
    };
    assert_eq!(address("_before") + 1, address("_data"));
}
