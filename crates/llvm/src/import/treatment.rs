//! What becomes of something in the input that LLVM acts on.
//!
//! The tables of attributes, module flags and metadata name all that LLVM 22 acts on for graver's targets. A keyword
//! that no table has is an error. A string that no table has means nothing to LLVM either, and is ignored.

pub use graver_ir::{Treatment, hint};

/// The text of one of LLVM's installed headers.
#[cfg(test)]
pub fn llvm_header(name: &str) -> String {
    let output = std::process::Command::new("llvm-config-22").arg("--includedir").output().expect("LLVM is installed");
    let folder = String::from_utf8(output.stdout).unwrap();
    std::fs::read_to_string(format!("{}/llvm/{name}", folder.trim())).expect("LLVM's headers are installed")
}
