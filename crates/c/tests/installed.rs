//! The C API, used outside the checkout, from the installed files alone.

use std::path::Path;
use std::sync::LazyLock;

use tempfile::TempDir;
use xtask::{cache, command, matching, output, root};

const STRICT: &str = "-std=c11 -pedantic -Wall -Wextra -Werror";
const PYTHON_PACKAGES: [&str; 3] = ["llvmlite==0.44.0", "mypy==1.15.0", "ruff==0.11.2"];

/// Runs a script in a new folder that has copies of the sources in C and Python.
fn run(script: &str) -> String {
    static PREFIX: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
        let executable = std::env::current_exe().unwrap();
        let archives = matching(executable.parent().unwrap(), "libgraver_c*.a");
        let newest = archives.into_iter().max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed");
        xtask::install_c::install(&newest, &prefix).unwrap();
        prefix
    });
    let folder = TempDir::new().unwrap();
    let copy = r#"cp "$ROOT"/examples/c/* "$ROOT"/examples/python/*.py "$ROOT"/crates/c/tests/*.c .
        echo 'define i32 @main(i32 %count) { %r = add i32 %count, 40  ret i32 %r }' > answer.ll"#;
    let mut shell = std::process::Command::new("sh");
    shell.arg("-ec").arg(format!("{copy}\n{script}")).current_dir(&folder).env("ROOT", root()).env("PREFIX", &*PREFIX);
    shell.env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig")).env("LD_LIBRARY_PATH", PREFIX.join("lib"));
    output(&mut shell).unwrap()
}

#[test]
fn the_header_is_in_step_with_the_code() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs")).generate().unwrap();
    let has_changed = bindings.write_to_file(folder.join("include/graver.h"));
    assert!(!has_changed, "graver.h was out of date, and has been written anew");
}

#[test]
fn both_libraries_export_only_what_the_header_declares() {
    let declared = run(r#"grep -o 'graver_[a-z_]*(' "$PREFIX/include/graver.h" | tr -d '(' | sort -u"#);
    assert!(declared.contains("graver_jit_add\n"));
    for list in [r#"nm --dynamic "$PREFIX/lib/libgraver.so""#, r#"nm --extern-only "$PREFIX/lib/libgraver.a""#] {
        assert_eq!(run(&format!("{list} --defined-only --format=just-symbols | sort")), declared);
    }
}

#[test]
fn the_example_builds_through_pkg_config_and_cmake() {
    let statuses = run(&format!(
        r#"cc {STRICT} jit.c $(pkg-config --cflags --libs graver) -o jit
        c++ -fsyntax-only -x c++ "$PREFIX/include/graver.h"
        ./jit answer.ll one || echo $?
        ./jit jit.c 2>&1 | grep -c 'jit.c:[0-9]*:'
        unset LD_LIBRARY_PATH
        cmake -S . -B build -DCMAKE_PREFIX_PATH="$PREFIX" >&2; cmake --build build >&2
        build/jit answer.ll || echo $?
        build/jit-static answer.ll one two || echo $?"#
    ));
    assert_eq!(statuses, "42\n1\n41\n43\n");
}

#[test]
fn every_function_works_under_valgrind() {
    let status = run(&format!(
        "cc {STRICT} -pthread api.c $(pkg-config --cflags --libs graver) -o api
        valgrind --quiet --error-exitcode=1 --leak-check=full --errors-for-leak-kinds=definite,indirect ./api
        echo 'int f(void); int main(void) {{ return f(); }}' > user.c; cc user.c answer.o; ./a.out || echo $?"
    ));
    assert_eq!(status, "42\n");
}

#[test]
fn it_loads_beside_llvm() {
    let printed = run(r#"for graver in -lgraver -l:libgraver.a; do
            cc beside_llvm.c -I"$PREFIX/include" -L"$PREFIX/lib" $graver -lm $(llvm-config-22 --cflags --ldflags --libs)
            ./a.out; echo ran
        done"#);
    assert_eq!(printed, "ran\nran\n");
}

#[test]
fn the_sources_in_c_are_clean() {
    let checks = "--checks='clang-analyzer-*,-clang-analyzer-security.insecureAPI.*' --warnings-as-errors='*'";
    let includes = r#"-I"$PREFIX/include" -I"$(llvm-config-22 --includedir)""#;
    assert_eq!(run(&format!("clang-tidy-22 --quiet {checks} *.c -- {STRICT} {includes}")), "");
}

#[test]
fn the_python_example_is_clean_and_runs() {
    let packages = cache().join(PYTHON_PACKAGES.join(","));
    if !packages.exists() {
        std::fs::create_dir_all(cache()).unwrap();
        let draft = TempDir::new_in(cache()).unwrap();
        output(command!("python3", "-m", "pip", "install", "--target", draft.path()).args(PYTHON_PACKAGES)).unwrap();
        std::fs::rename(draft.keep(), &packages).unwrap();
    }
    let printed = run(&format!(
        r#"export PYTHONPATH='{}'; ruff="$PYTHONPATH/bin/ruff"
        {{ "$ruff" check *.py; "$ruff" format --diff *.py; python3 -m mypy --strict *.py; }} >&2
        python3 sum_of_squares.py 1000"#,
        packages.display()
    ));
    assert_eq!(printed, "333833500\n");
}
