//! Installs the Debian packages that tests and benchmarks need.

use std::process::Command;

use anyhow::{Context, Result};
use xtask::{command, output, run};

/// A package, and a program or an absolute path that shows that it is there.
pub type Package = (&'static str, &'static str);

pub const FOR_TESTS: &[Package] = &[
    ("autoconf", "autoconf"),
    ("binutils", "as"),
    ("bzip2", "bzip2"),
    ("clang-14", "clang-14"),
    ("clang-19", "clang-19"),
    ("ccache", "ccache"),
    ("chromium", "chromium"),
    ("clang-22", "clang-22"),
    ("clang-tidy-22", "clang-tidy-22"),
    ("cmake", "cmake"),
    ("csmith", "csmith"),
    ("libcsmith-dev", "/usr/include/csmith"),
    ("cvc5", "cvc5"),
    ("distcc", "distccd"),
    ("g++", "g++"),
    ("g++-aarch64-linux-gnu", "aarch64-linux-gnu-g++"),
    ("g++-mingw-w64-x86-64-posix", "x86_64-w64-mingw32-g++-posix"),
    ("gcc", "gcc"),
    ("gdb", "gdb"),
    ("gdb-multiarch", "gdb-multiarch"),
    ("lld-22", "ld.lld-22"),
    ("llvm-22", "opt-22"),
    ("llvm-22-dev", "/usr/include/llvm-22/llvm/IR/Attributes.td"),
    ("llvm-14", "llvm-as-14"),
    ("libclang-22-dev", "/usr/lib/llvm-22/include/clang/Options/Options.inc"),
    ("libunwind-14", "/usr/lib/llvm-14/lib/libunwind.so.1"),
    ("libatomic1-arm64-cross", "/usr/aarch64-linux-gnu/lib/libatomic.so.1"),
    ("libc6-dev-arm64-cross", "/usr/aarch64-linux-gnu/include/stdio.h"),
    ("make", "make"),
    ("pkgconf", "pkg-config"),
    ("python3-pip", "pip3"),
    ("valgrind", "valgrind"),
    ("wine", "wineserver"),
    ("wine64", "/usr/lib/wine/wine64"),
    ("z3", "z3"),
    ("qemu-user", "qemu-aarch64"),
    ("systemtap-sdt-dev", "dtrace"),
    ("openjdk-17-jdk-headless", "javac"),
];

pub fn install_missing(packages: &[Package]) -> Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_on_path = |program| std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    let missing: Vec<&str> = packages.iter().filter(|(_, program)| !is_on_path(program)).map(|p| p.0).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("installing the missing Debian packages: {}", missing.join(" "));
    let is_root = output(command!("id", "-u"))?.trim() == "0";
    let apt_get = |args: &[&str]| {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        run(command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]).args(args))
    };
    apt_get(&["update"])
        .and_then(|()| apt_get(&[&["install", "--yes", "--no-install-recommends"], &missing[..]].concat()))
        .with_context(|| format!("cannot install {}; install them by hand, then try again", missing.join(", ")))
}
