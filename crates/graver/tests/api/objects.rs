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
