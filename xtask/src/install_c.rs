//! Installs the C API: its header, a static and a shared library, and the files by which build systems find them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::{command, output, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// It changes only if a program that was linked with an earlier library would break.
const SONAME: &str = "libgraver.so.0";
/// What Rust's standard library needs.
const SYSTEM_LIBRARIES: [&str; 4] = ["gcc_s", "pthread", "m", "dl"];

/// `archive` is the static library that cargo has built.
pub fn install(archive: &Path, prefix: &Path) -> Result<()> {
    let lib = prefix.join("lib");
    let header = fs::read_to_string(root().join("crates/c/include/graver.h"))?;
    write(&prefix.join("include/graver.h"), &header)?;
    write(&lib.join("pkgconfig/graver.pc"), &pkg_config_file())?;
    write(&lib.join("cmake/graver/graver-config.cmake"), &cmake_file())?;
    write(&lib.join("cmake/graver/graver-config-version.cmake"), &cmake_version_file())?;

    // In one object, all symbols but ours can be local. They then clash with no other Rust library's, and not with LLVM's.
    let scratch = tempfile::tempdir_in(&lib)?;
    let object = scratch.path().join("graver.o");
    let symbols = output(command!("nm", "--defined-only", "--extern-only", "--format=just-symbols", archive))?;
    let roots = symbols.lines().filter(|name| name.starts_with("graver_")).map(|name| format!("--undefined={name}"));
    output(command!("ld", "-r", "--gc-sections", "--force-group-allocation", "-o", object).args(roots).arg(archive))?;
    let removals = ["--strip-debug", "--remove-section=.llvmbc", "--remove-section=.llvmcmd"];
    output(command!("objcopy", "--wildcard", "--keep-global-symbol=graver_*", object).args(removals))?;

    let [archive, shared, link] = ["libgraver.a", SONAME, "libgraver.so"].map(|name| scratch.path().join(name));
    output(command!("ar", "crs", archive, object))?;
    let soname = format!("-Wl,-soname,{SONAME}");
    output(command!("cc", "-shared", "-Wl,-z,defs", soname, "-o", shared, object).args(library_flags()))?;
    std::os::unix::fs::symlink(SONAME, &link)?;
    // Renaming spares the programs that are running with the old ones.
    for file in [archive, shared, link] {
        fs::rename(&file, lib.join(file.file_name().expect("it has a name")))?;
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    let written = fs::create_dir_all(path.parent().expect("it is in a folder")).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn library_flags() -> [String; 4] {
    SYSTEM_LIBRARIES.map(|name| format!("-l{name}"))
}

fn pkg_config_file() -> String {
    let private = library_flags().join(" ");
    format!(
        "prefix=${{pcfiledir}}/../..
includedir=${{prefix}}/include
libdir=${{prefix}}/lib

Name: graver
Description: An optimizing compiler back end
Version: {VERSION}
Cflags: -I${{includedir}}
Libs: -L${{libdir}} -lgraver
Libs.private: {private}
"
    )
}

fn cmake_file() -> String {
    let libraries = SYSTEM_LIBRARIES.join(";");
    format!(
        r#"if(NOT TARGET graver::graver)
  get_filename_component(_graver_prefix "${{CMAKE_CURRENT_LIST_DIR}}/../../.." ABSOLUTE)
  add_library(graver::graver SHARED IMPORTED)
  set_target_properties(graver::graver PROPERTIES
    IMPORTED_LOCATION "${{_graver_prefix}}/lib/{SONAME}"
    IMPORTED_SONAME "{SONAME}"
    INTERFACE_INCLUDE_DIRECTORIES "${{_graver_prefix}}/include")
  add_library(graver::static STATIC IMPORTED)
  set_target_properties(graver::static PROPERTIES
    IMPORTED_LOCATION "${{_graver_prefix}}/lib/libgraver.a"
    INTERFACE_INCLUDE_DIRECTORIES "${{_graver_prefix}}/include"
    INTERFACE_LINK_LIBRARIES "{libraries}")
  unset(_graver_prefix)
endif()
"#
    )
}

fn cmake_version_file() -> String {
    format!(
        r#"set(PACKAGE_VERSION "{VERSION}")
if(PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
"#
    )
}
