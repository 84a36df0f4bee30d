//! Compiles the class library, and lists its classes for the binary to include.

use std::path::{Path, PathBuf};
use std::process::Command;

fn files(folder: &Path, extension: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let pattern = format!("{}/**/*.{extension}", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).expect("the pattern is well formed").flatten()
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=library");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    let classes = out.join("classes");
    if classes.exists() {
        std::fs::remove_dir_all(&classes)?;
    }
    // Without the JDK's own classes in sight, the library can't come to depend on one.
    let mut javac = Command::new("javac");
    javac.args(["--system", "none", "-source", "17", "-target", "17", "-XDstringConcat=inline", "-nowarn", "-d"]);
    match javac.arg(&classes).args(files("library".as_ref(), "java")).status() {
        Ok(status) => assert!(status.success(), "javac 17 or later must compile the class library"),
        Err(error) => {
            // The rest of the workspace builds without a JDK. A missing file makes cargo try again next time.
            println!("cargo::warning=graver-jvm will refuse to run, since javac can't be started: {error}");
            println!("cargo::rerun-if-changed={}", classes.display());
        }
    }
    let entry = |path: PathBuf| {
        let name = path.strip_prefix(&classes).expect("it was found there").with_extension("");
        format!("({name:?}, include_bytes!({path:?})),\n")
    };
    std::fs::write(out.join("library.rs"), format!("&[{}]", files(&classes, "class").map(entry).collect::<String>()))
}
