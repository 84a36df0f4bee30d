//! Real programs, taken from the crates that bundle their sources. Each becomes one module of unoptimized IR, with a
//! driver from `xtask/programs` that prints a digest of its work.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cache, command, crate_source, matching, output, root};

/// The flags that make clang write what an optimizing back end should get.
pub const UNOPTIMIZED_IR: [&str; 4] = ["-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm"];

/// The programs that a benchmark takes the mean of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Set {
    /// Plain C, without intrinsics or inline assembly. These make the headline figures.
    C,
    /// C with those, C++ and Rust.
    Wide,
    /// Templates and AVX2. It needs Debian's `libeigen3-dev`.
    Eigen,
}

#[derive(Hash)]
pub struct Program {
    pub name: &'static str,
    pub set: Set,
    driver: &'static str,
    /// A crate, and the folder in it that paths are relative to.
    home: Option<(&'static str, &'static str)>,
    sources: &'static [&'static str],
    /// Endings of the names of sources to leave out.
    exclude: &'static [&'static str],
    flags: &'static [&'static str],
    /// A script beside the driver. Without one, the argument is a text to work on.
    script: Option<&'static str>,
}

const C: Program = Program {
    name: "",
    set: Set::C,
    driver: "",
    home: None,
    sources: &["*.c"],
    exclude: &[],
    flags: &[],
    script: None,
};
const WIDE: Program = Program { set: Set::Wide, ..C };
const SQLITE: (&str, &str) = ("libsqlite3-sys@0.41.0", "sqlite3");

pub const PROGRAMS: &[Program] = &[
    Program {
        name: "lua",
        driver: "lua.c",
        home: Some(("lua-src@551.1.1", "lua-5.4.9")),
        flags: &["-DLUA_USE_POSIX"],
        script: Some("workload.lua"),
        ..C
    },
    Program {
        name: "sqlite",
        driver: "sqlite.c",
        home: Some(SQLITE),
        sources: &["sqlite3.c"],
        script: Some("workload.sql"),
        ..C
    },
    Program {
        name: "quickjs",
        driver: "quickjs.c",
        home: Some(("rquickjs-sys@0.15.0", "quickjs")),
        sources: &["quickjs.c", "libregexp.c", "libunicode.c", "dtoa.c"],
        flags: &["-D_GNU_SOURCE"],
        script: Some("workload.js"),
        ..C
    },
    Program {
        name: "zlib",
        driver: "zlib.c",
        home: Some(("libz-sys@1.1.33", "src/zlib")),
        flags: &["-DHAVE_UNISTD_H"],
        ..C
    },
    Program {
        name: "bzip2",
        driver: "bzip2.c",
        home: Some(("bzip2-sys@0.1.13", "bzip2-1.0.8")),
        sources: &["blocksort.c", "bzlib.c", "compress.c", "crctable.c", "decompress.c", "huffman.c", "randtable.c"],
        ..C
    },
    Program {
        name: "opus",
        driver: "opus.c",
        home: Some(("opusic-sys@0.7.7", "opus")),
        sources: &["src/*.c", "celt/*.c", "silk/*.c", "silk/float/*.c"],
        exclude: &["_demo.c", "_compare.c", "mini_kfft.c"],
        flags: &[
            "-Iinclude",
            "-Icelt",
            "-Isilk",
            "-Isilk/float",
            "-DOPUS_BUILD",
            "-DVAR_ARRAYS",
            "-DHAVE_LRINTF",
            "-DHAVE_LRINT",
            "-ffp-contract=off",
        ],
        ..C
    },
    Program {
        name: "zstd",
        driver: "zstd.c",
        home: Some(("zstd-sys@2.2.1", "zstd/lib")),
        sources: &["common/*.c", "compress/*.c", "decompress/*.c"],
        flags: &["-DZSTD_NO_INTRINSICS", "-DZSTD_DISABLE_ASM", "-DDYNAMIC_BMI2=0"],
        ..WIDE
    },
    Program {
        name: "webp",
        driver: "webp.c",
        home: Some(("libwebp-sys@0.14.5", "vendor")),
        sources: &["src/dec/*.c", "src/dsp/*.c", "src/enc/*.c", "src/utils/*.c", "sharpyuv/*.c"],
        flags: &["-ffp-contract=off"],
        ..WIDE
    },
    Program { name: "collections", driver: "collections.rs", sources: &[], ..WIDE },
    Program { name: "stl", driver: "stl.cpp", sources: &[], ..WIDE },
    Program {
        name: "eigen",
        set: Set::Eigen,
        driver: "eigen.cpp",
        sources: &[],
        flags: &["-I/usr/include/eigen3", "-march=x86-64-v3", "-ffp-contract=off"],
        ..C
    },
];

pub fn named(name: &str) -> Result<&'static Program> {
    PROGRAMS.iter().find(|program| program.name == name).with_context(|| format!("there is no program `{name}`"))
}

/// 9 MB of text: SQLite's source.
pub fn long_text() -> Result<PathBuf> {
    let (name, folder) = SQLITE;
    Ok(crate_source(name)?.join(folder).join("sqlite3.c"))
}

fn drivers() -> PathBuf {
    root().join("xtask/programs")
}

impl Program {
    /// A program that is all in `source`, and is named after it.
    pub(crate) fn of_one_file(source: &'static str, flags: &'static [&'static str]) -> Program {
        let name = Path::new(source).file_stem().and_then(|stem| stem.to_str()).expect("a source has a name");
        Program { name, driver: source, sources: &[], flags, ..WIDE }
    }

    /// The folder of its sources.
    pub fn folder(&self) -> Result<PathBuf> {
        match self.home {
            Some((name, folder)) => Ok(crate_source(name)?.join(folder)),
            None => Ok(drivers()),
        }
    }

    /// The path of its IR, which is made on first use.
    pub fn module(&self) -> Result<PathBuf> {
        self.module_for(None)
    }

    /// The same for another target than the host, if the program is in C or C++.
    pub fn module_for(&self, target: Option<&str>) -> Result<PathBuf> {
        self.module_with(&target.map_or(String::new(), |target| format!("--target={target}")))
    }

    pub fn module_with_debug_info(&self) -> Result<PathBuf> {
        self.module_with("-g")
    }

    /// With more flags for the front end, which are separated by spaces.
    pub fn module_with(&self, flags: &str) -> Result<PathBuf> {
        let driver = drivers().join(self.driver);
        let mut recipe = DefaultHasher::new();
        (self, fs::read(&driver)?).hash(&mut recipe);
        flags.split_whitespace().for_each(|flag| flag.hash(&mut recipe));
        let module = cache().join(format!("{}-{:016x}.ll", self.name, recipe.finish()));
        if !module.exists() {
            fs::create_dir_all(cache())?;
            let scratch = tempfile::tempdir_in(cache())?;
            let draft = scratch.path().join("module.ll");
            if self.is_rust() {
                let usual = ["-Copt-level=2", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cprefer-dynamic"];
                output(
                    command!("rustc", "--edition=2021", "--emit=llvm-ir", driver, "-o", draft)
                        .args(usual)
                        .args(flags.split_whitespace()),
                )?;
            } else {
                let clang = || {
                    let mut clang = Command::new("clang-22");
                    clang.args(UNOPTIMIZED_IR).args(flags.split_whitespace());
                    clang
                };
                let units = self.compile_units(clang, scratch.path())?;
                output(command!("llvm-link-22", "-S", "-o", draft).args(units))?;
            }
            fs::rename(draft, &module)?;
        }
        Ok(module)
    }

    /// Compiles each file by a command of its own, and returns the outputs. The driver's is the last.
    pub fn compile_units(&self, compiler: impl Fn() -> Command, scratch: &Path) -> Result<Vec<PathBuf>> {
        let mut units = Vec::new();
        for (mut command, unit) in self.unit_commands(compiler, scratch)? {
            output(&mut command)?;
            units.push(unit);
        }
        Ok(units)
    }

    /// The commands that [`Program::compile_units`] runs, each with its output.
    pub fn unit_commands(&self, compiler: impl Fn() -> Command, scratch: &Path) -> Result<Vec<(Command, PathBuf)>> {
        let folder = self.folder()?;
        let sources = self.sources.iter().flat_map(|pattern| matching(&folder, pattern));
        let sources = sources.filter(|path| !self.exclude.iter().any(|end| path.to_string_lossy().ends_with(end)));
        let command = |(index, source): (usize, PathBuf)| {
            let unit = scratch.join(format!("{index}.o"));
            let mut compiler = compiler();
            let is_for_windows = compiler.get_args().any(|flag| flag.to_string_lossy().contains("-windows-"));
            let flags = self.flags.iter().filter(|flag| !(is_for_windows && flag.ends_with("_POSIX")));
            compiler.args(["-w", "-DNDEBUG", "-I.", "-I"]).arg(drivers()).args(flags);
            compiler.arg("-c").arg(source).arg("-o").arg(&unit).current_dir(&folder);
            (compiler, unit)
        };
        Ok(sources.chain([drivers().join(self.driver)]).enumerate().map(command).collect())
    }

    pub fn link(&self, object: &Path, executable: &Path) -> Result<()> {
        let mut linker = Command::new(if self.driver.ends_with(".cpp") { "g++" } else { "gcc" });
        linker.arg(object).arg("-o").arg(executable).args(["-lm", "-lpthread", "-ldl"]);
        if self.is_rust() {
            let folder = output(command!("rustc", "--print=target-libdir"))?;
            linker.args(matching(folder.trim().as_ref(), "libstd-*.so")).arg(format!("-Wl,-rpath,{}", folder.trim()));
        }
        output(&mut linker).map(drop)
    }

    /// The one argument of its workload.
    pub fn argument(&self, text: &Path) -> PathBuf {
        self.script.map_or(text.into(), |script| drivers().join(script))
    }

    /// Another argument, to take a profile with.
    pub fn training_argument(&self) -> Result<PathBuf> {
        match self.script {
            Some(script) => Ok(drivers().join(script.replace("workload", "training"))),
            None => Ok(named("quickjs")?.folder()?.join("quickjs.c")),
        }
    }

    pub fn is_rust(&self) -> bool {
        self.driver.ends_with(".rs")
    }
}
