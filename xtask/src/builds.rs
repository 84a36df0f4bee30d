//! `cargo xtask builds`: builds Debian's source packages with `graver cc` and a distribution's flags, and runs their
//! own tests.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use xtask::{command, output};

use crate::setup;

const FLAGS: &str = "-O2 -g -fcf-protection -fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=3";

const TOOLS: &[setup::Package] = &[
    ("automake", "automake"),
    ("bison", "bison"),
    ("dpkg-dev", "dpkg-source"),
    ("flex", "flex"),
    ("googletest", "/usr/src/googletest"),
    ("libffi-dev", "/usr/share/doc/libffi-dev"),
    ("libreadline-dev", "/usr/include/readline/readline.h"),
    ("libtool", "libtoolize"),
    ("pkgconf", "pkg-config"),
    ("zlib1g-dev", "/usr/include/zlib.h"),
];

/// Each step is a shell script, which runs in a build folder beside `../source`.
struct Recipe {
    name: &'static str,
    /// The source package, in Debian 12.
    package: &'static str,
    configure: &'static str,
    /// Prints what was found out about the compiler.
    findings: &'static str,
    build: &'static str,
    test: &'static str,
}

const RECIPES: &[Recipe] = &[
    Recipe {
        name: "libsodium",
        package: "libsodium",
        configure: "test -x ../source/configure || autoreconf -i ../source; ../source/configure",
        findings: r"grep '^DEFS\|^CFLAGS_' Makefile | tr ' ' '\n'",
        build: "make",
        test: "make check",
    },
    Recipe {
        name: "fmt",
        package: "fmtlib",
        // Debian has removed the bundled GoogleTest, and has a patch for its own.
        configure: "test -d ../source/.pc || (cd ../source; cat debian/patches/*googletest* | patch -p1; mkdir .pc)
            cmake ../source -DCMAKE_BUILD_TYPE=None -DFMT_DOC=OFF",
        findings: "grep -E '^[a-zA-Z_]*(HAVE|HAS|has|SUPPORT)[a-zA-Z_]*:INTERNAL' CMakeCache.txt",
        build: "make",
        test: "ctest --output-on-failure",
    },
    Recipe {
        name: "openssl",
        package: "openssl",
        configure: "../source/Configure",
        findings: "grep define include/openssl/configuration.h; grep '^LIB_CPPFLAGS' Makefile",
        build: "make",
        test: "make test",
    },
    Recipe {
        name: "postgresql",
        package: "postgresql-15",
        configure: "../source/configure",
        findings: "grep -v CONFIGURE_ARGS src/include/pg_config.h",
        build: "make MAKELEVEL=0",
        test: "make check MAKELEVEL=0",
    },
    Recipe {
        name: "cpython",
        package: "python3.11",
        configure: "../source/configure",
        findings: "cat pyconfig.h",
        build: "make",
        test: "./python -m test -j0 test_array test_bytes test_cmath test_codecs test_collections test_ctypes \
            test_decimal test_dict test_exceptions test_float test_gc test_generators test_grammar test_hashlib \
            test_itertools test_json test_list test_long test_math test_pickle test_re test_set test_struct \
            test_threading test_unicode test_zlib",
    },
];

/// Build large programs from Debian's source packages with `graver cc`, and run their tests
#[derive(Args)]
pub struct Builds {
    /// [default: all]
    #[arg(value_parser = PossibleValuesParser::new(RECIPES.iter().map(|recipe| recipe.name)))]
    programs: Vec<String>,
    /// The binary to test [default: a release build of this tree]
    #[arg(long)]
    graver: Option<PathBuf>,
}

impl Builds {
    pub fn run(self) -> Result<()> {
        setup::install_missing(TOOLS)?;
        let graver = self.graver.map_or_else(crate::build_graver, Ok)?;
        let folder = tempfile::Builder::new().prefix("graver-builds-").tempdir()?;
        let workshop = Workshop::new(folder.path(), &graver)?;
        let mut failed = Vec::new();
        for recipe in RECIPES.iter().filter(|it| self.programs.is_empty() || self.programs.contains(&it.name.into())) {
            let start = Instant::now();
            match workshop.check(recipe) {
                Ok(()) => println!("{}: passed in {} s", recipe.name, start.elapsed().as_secs()),
                Err(error) => {
                    println!("{}: {error:#}", recipe.name);
                    failed.push(recipe.name);
                }
            }
        }
        ensure!(failed.is_empty(), "{} failed; the builds are kept in {}", failed.join(", "), folder.keep().display());
        Ok(())
    }
}

/// A folder with a copy of graver, apt's lists of source packages, and a folder for each program.
struct Workshop<'a> {
    folder: &'a Path,
    /// Then the builds run as `nobody`, since PostgreSQL's tests refuse to run as root.
    is_root: bool,
}

impl<'a> Workshop<'a> {
    fn new(folder: &'a Path, graver: &Path) -> Result<Workshop<'a>> {
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
        fs::create_dir_all(folder.join("bin"))?;
        fs::copy(graver, folder.join("bin/graver")).with_context(|| format!("cannot copy {}", graver.display()))?;

        // The system's lists seldom have sources, and are left as they are.
        let mirrors = output(
            command!("apt-get", "indextargets", "--format=deb-src $(REPO_URI) $(RELEASE) main")
                .args(["Origin: Debian", "Created-By: Packages"]),
        )?;
        let mirrors: BTreeSet<&str> = mirrors.lines().collect();
        ensure!(!mirrors.is_empty(), "apt knows no mirror of Debian; run `apt-get update`");
        fs::write(folder.join("sources.list"), Vec::from_iter(mirrors).join("\n"))?;
        fs::create_dir_all(folder.join("lists/partial"))?;
        let workshop = Workshop { folder, is_root: output(command!("id", "-u"))?.trim() == "0" };
        output(workshop.apt_get().arg("update"))?;
        Ok(workshop)
    }

    fn apt_get(&self) -> Command {
        let folder = self.folder.display();
        let mut command = Command::new("apt-get");
        command.arg(format!("-oDir::Etc::SourceList={folder}/sources.list"));
        command.arg(format!("-oDir::State::Lists={folder}/lists"));
        command.args(["-oDir::Etc::SourceParts=-", "-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]);
        command
    }

    fn check(&self, recipe: &Recipe) -> Result<()> {
        let home = self.folder.join(recipe.name);
        let with_clang = home.join("clang");
        let with_graver = home.join("graver");
        fs::create_dir_all(&with_clang)?;
        fs::create_dir_all(&with_graver)?;
        output(
            self.apt_get()
                .args(["source", "--download-only", &format!("{}/bookworm", recipe.package)])
                .current_dir(&home),
        )?;
        // Debian's patches count on its own way of building.
        output(command!("sh", "-ec", "dpkg-source --skip-patches -x *.dsc source").current_dir(&home))?;
        if self.is_root {
            output(command!("chown", "-R", "nobody:", home))?;
        }

        let clang = Toolchain { c: "clang-22", cpp: "clang++-22", flags: FLAGS };
        let graver = Toolchain { c: "graver cc", cpp: "graver c++", flags: &format!("{FLAGS} -flto=auto") };
        self.step(&with_clang, &clang, "configure", recipe.configure)?;
        self.step(&with_graver, &graver, "configure", recipe.configure)?;
        self.step(&with_clang, &clang, "findings", recipe.findings)?;
        self.step(&with_graver, &graver, "findings", recipe.findings)?;
        self.step(&with_graver, &graver, "compare", "diff ../clang/findings.log findings.log")?;
        self.step(&with_graver, &graver, "build", recipe.build)?;
        self.step(&with_graver, &graver, "test", recipe.test)
    }

    /// Runs a script, with its output in `NAME.log`.
    fn step(&self, folder: &Path, toolchain: &Toolchain, name: &str, script: &str) -> Result<()> {
        let path = folder.join(format!("{name}.log"));
        let log = File::create(&path)?;
        let jobs = std::thread::available_parallelism()?.to_string();
        let search_path = format!("{}/bin:{}", self.folder.display(), std::env::var("PATH")?);
        let mut shell = Command::new("setpriv");
        if self.is_root {
            shell.args(["--reuid=nobody", "--regid=nogroup", "--clear-groups"]);
        }
        // A background job ignores SIGINT, which CPython's tests send to themselves.
        shell.args(["env", "--default-signal"]);
        shell.args(["sh", "-ec", script]).current_dir(folder).env("PATH", search_path).env("HOME", folder);
        shell.env("CC", toolchain.c).env("CXX", toolchain.cpp);
        shell.env("CFLAGS", toolchain.flags).env("CXXFLAGS", toolchain.flags);
        shell.env("GRAVER_CLANG", "clang-22").env_remove("GRAVER_FALLBACK");
        shell.env("MAKEFLAGS", format!("-j{jobs}")).env("HARNESS_JOBS", jobs);
        let status = shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?;
        ensure!(status.success(), "the step `{name}` ended with {status}: see {}", path.display());
        Ok(())
    }
}

struct Toolchain<'a> {
    c: &'a str,
    cpp: &'a str,
    flags: &'a str,
}
