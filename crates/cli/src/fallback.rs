//! What happens when graver refuses part of a build: an error or, if the user asked for it, a fallback to LLVM.

use graver_driver::{Error, ErrorKind, printable};

pub const VARIABLE: &str = "GRAVER_FALLBACK";

pub fn is_allowed() -> bool {
    std::env::var_os(VARIABLE).is_some_and(|value| value == "1")
}

/// Only a refusal is left to LLVM. Bad input and bugs in graver stay errors.
pub fn applies_to(error: &Error) -> bool {
    error.kind() == ErrorKind::Unsupported && is_allowed()
}

/// The warning that `unit`, such as "the crate `regex`", is left to LLVM.
pub fn warning(unit: &str, error: &Error) -> String {
    let function = error.function().map(|name| format!(", in function `{}`", demangled(name))).unwrap_or_default();
    printable(format!("warning: {unit} is left to LLVM: {}{function}", error.message()).as_bytes())
}

/// The error, with the function's name as the source has it.
pub fn explanation(unit: &str, error: &Error) -> String {
    let mut text = error.to_string();
    if let Some(name) = error.function() {
        text = text.replacen(&format!("`{name}`"), &format!("`{}`", printable(demangled(name).as_bytes())), 1);
    }
    let unit = printable(unit.as_bytes());
    if error.kind() == ErrorKind::Unsupported {
        format!("{text}\nnote: graver can't compile {unit}; with {VARIABLE}=1 it is left to LLVM")
    } else {
        format!("{text}\nnote: graver was compiling {unit}")
    }
}

fn demangled(name: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        // The alternate form has no hash.
        return format!("{rust:#}");
    }
    // Without the prefix, a short C name such as `f` would read as a type.
    let cpp = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()?.demangle().ok());
    cpp.flatten().unwrap_or_else(|| name.into())
}
