//! Puts several programs into one module.

use std::collections::BTreeSet;
use std::fmt::Write;

/// One module that holds several programs. Its `@main` returns 0 if all of theirs do.
pub fn joined<'a>(programs: impl IntoIterator<Item = &'a str>) -> String {
    let mut declarations = BTreeSet::new();
    let mut text = String::new();
    let mut calls = String::new();
    let mut status = "0".to_owned();
    let mut first_node = 0;
    for (index, program) in programs.into_iter().enumerate() {
        let (declared, defined): (Vec<&str>, Vec<&str>) = program.lines().partition(|line| is_declaration(line));
        declarations.extend(declared.iter().copied());
        let external: Vec<&str> =
            declared.iter().filter_map(|line| line.split_once('@')).map(|(_, name)| word(name)).collect();
        for line in &defined {
            text += &renamed(line, index, first_node, &external);
            text.push('\n');
        }
        first_node += defined.iter().filter(|line| line.starts_with('!')).count();
        _ = writeln!(calls, "  %one{index} = call i32 @p{index}.main()\n  %all{index} = or i32 {status}, %one{index}");
        status = format!("%all{index}");
    }
    for declaration in declarations {
        _ = writeln!(text, "{declaration}");
    }
    format!("{text}\ndefine i32 @main() {{\n{calls}  ret i32 {status}\n}}\n")
}

fn is_declaration(line: &str) -> bool {
    line.starts_with("declare ") || line.starts_with('@') && line.contains(" = external ")
}

/// The name or the number that a text starts with.
fn word(text: &str) -> &str {
    let end = text.find(|letter: char| !letter.is_ascii_alphanumeric() && !"._".contains(letter));
    &text[..end.unwrap_or(text.len())]
}

/// A line of the program with this index, with names and metadata numbers that no other program has.
fn renamed(line: &str, index: usize, first_node: usize, external: &[&str]) -> String {
    let mut done = String::new();
    let mut rest = line;
    while let Some(position) = rest.find(['@', '%', '!']) {
        let (before, after) = rest.split_at(position + 1);
        let name = word(after);
        done += before;
        done += &match (before.as_bytes()[position], name.parse::<usize>()) {
            (b'@', _) if !name.starts_with("llvm.") && !external.contains(&name) => format!("p{index}.{name}"),
            (b'%', _) if name.starts_with("record") => format!("p{index}.{name}"),
            (b'!', Ok(number)) => (first_node + number).to_string(),
            _ => name.into(),
        };
        rest = &after[name.len()..];
    }
    done + rest
}
