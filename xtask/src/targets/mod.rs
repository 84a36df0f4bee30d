//! How programs for each of graver's targets are compiled, linked and run on x86-64 Linux.
//!
//! Programs for Windows are linked by MinGW and run under Wine. Those for macOS are compiled with glibc's headers, linked
//! by `ld64.lld` and run by `loader.c`, which binds them to glibc.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;
use clap::ValueEnum;

use crate::{QEMU, cache, output, root};

/// How long Wine's server waits for the next program. Starting it takes longer than most programs run.
const WINE_LINGERS: &str = "--persistent=30";

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default, ValueEnum)]
pub enum Target {
    #[default]
    #[value(name = "x86-64")]
    X86_64,
    Aarch64,
    Windows,
    #[value(name = "macos-x86-64")]
    MacosX86_64,
    MacosAarch64,
}

impl Target {
    pub const MACOS: [Target; 2] = [Target::MacosX86_64, Target::MacosAarch64];

    pub fn triple(self) -> &'static str {
        match self {
            Target::X86_64 => "x86_64-linux-gnu",
            Target::Aarch64 => "aarch64-linux-gnu",
            Target::Windows => "x86_64-pc-windows-gnu",
            Target::MacosX86_64 => "x86_64-apple-macosx13.0.0",
            Target::MacosAarch64 => "arm64-apple-macosx13.0.0",
        }
    }

    pub fn is_aarch64(self) -> bool {
        matches!(self, Target::Aarch64 | Target::MacosAarch64)
    }

    pub fn is_linux(self) -> bool {
        matches!(self, Target::X86_64 | Target::Aarch64)
    }

    /// For graver, and for clang on IR.
    pub fn flag(self) -> String {
        format!("--target={}", self.triple())
    }

    /// For clang on C, and for `graver cc`. Here and below, words are separated by spaces.
    pub fn c_flags(self) -> String {
        let headers = match self {
            Target::MacosX86_64 => "-isystem /usr/include/x86_64-linux-gnu -isystem /usr/include",
            Target::MacosAarch64 => "-isystem /usr/aarch64-linux-gnu/include",
            _ => return self.flag(),
        };
        format!("{} -nostdlibinc {headers} -U__nonnull -U__APPLE__ -U__MACH__ -fno-blocks", self.flag())
    }

    /// The command that links objects into `program`.
    pub fn linker(self, objects: &str, program: &str) -> Result<String> {
        let libraries = "-lm -latomic -lstdc++";
        Ok(match self {
            Target::X86_64 | Target::Aarch64 => format!("{}-gcc {objects} {libraries} -o {program}", self.triple()),
            Target::Windows => {
                let adapter = self.built("windows.c", "x86_64-w64-mingw32-gcc-posix -O1 -c", "")?;
                format!(
                    "x86_64-w64-mingw32-g++-posix -static {objects} {} {libraries} -lssp -o {program}",
                    adapter.display()
                )
            }
            Target::MacosX86_64 | Target::MacosAarch64 => {
                let arch = if self.is_aarch64() { "arm64" } else { "x86_64" };
                let flags = "-platform_version macos 13.0 13.0 -undefined dynamic_lookup -fixup_chains -dead_strip";
                let adapter = self.built("macos.c", &format!("clang-22 {} -O1 -fno-builtin -c", self.c_flags()), "")?;
                format!("ld64.lld-22 -fatal_warnings -arch {arch} {flags} {objects} {} -o {program}", adapter.display())
            }
        })
    }

    /// What stands before a program's path to run it.
    pub fn runner(self) -> Result<String> {
        let loader = |compiler| {
            let libraries = "-rdynamic -Wl,--no-as-needed -lm -latomic -lstdc++ -lgcc_s";
            self.built("loader.c", &format!("{compiler} -O1 -funwind-tables"), libraries)
        };
        Ok(match self {
            Target::X86_64 => String::new(),
            Target::Aarch64 => QEMU.into(),
            Target::Windows => wine()?,
            Target::MacosX86_64 => loader("gcc")?.display().to_string(),
            Target::MacosAarch64 => format!("{QEMU} {}", loader("aarch64-linux-gnu-gcc")?.display()),
        })
    }

    /// The path of what `compiler` makes of a file beside this one. It is made on first use.
    fn built(self, name: &str, compiler: &str, libraries: &str) -> Result<PathBuf> {
        let folder = root().join("xtask/src/targets");
        let mut recipe = DefaultHasher::new();
        (compiler, libraries).hash(&mut recipe);
        for source in crate::matching(&folder, "*.[ch]") {
            fs::read(source)?.hash(&mut recipe);
        }
        let product = cache().join(format!("{name}-{:016x}", recipe.finish()));
        if !product.exists() {
            fs::create_dir_all(cache())?;
            let scratch = tempfile::tempdir_in(cache())?;
            let draft = scratch.path().join("draft");
            output(words(compiler).arg(folder.join(name)).args(libraries.split_whitespace()).arg("-o").arg(&draft))?;
            fs::rename(draft, &product)?;
        }
        Ok(product)
    }

    /// Whether the target has the types that a module uses, and libraries that compute exactly what it expects.
    pub fn suits(self, module: &str) -> bool {
        let lacks = [
            ("x86_fp80", self.is_aarch64()),
            ("fp128", !self.is_linux()),
            // MinGW's `fma` rounds twice.
            ("@llvm.fma.", self == Target::Windows),
        ];
        // dyld can't relocate an unaligned address.
        let packs_address = |line: &str| line.starts_with('@') && line.contains("<{") && line[1..].contains('@');
        let cannot_load = Target::MACOS.contains(&self) && module.lines().any(packs_address);
        !cannot_load && !lacks.into_iter().any(|(word, is_lacking)| is_lacking && module.contains(word))
    }

    /// A module that was written for Linux, with the names that its personality and `setjmp` have here.
    pub fn adapt(self, module: &str) -> String {
        if self != Target::Windows {
            return module.into();
        }
        let adapt_line = |line: &str| match line.split_once("@_setjmp(") {
            // Without a frame, `longjmp` only restores registers, as on Linux.
            Some((head, rest)) => {
                let frame = if line.starts_with("declare") { ", ptr)" } else { ", ptr null)" };
                format!("{head}@_setjmp({}\n", rest.replacen(')', frame, 1))
            }
            None => line.replace("_personality_v0", "_personality_seh0").replace("@_longjmp", "@longjmp") + "\n",
        };
        module.lines().map(adapt_line).collect()
    }
}

/// A command whose words are separated by spaces.
pub fn words(line: &str) -> Command {
    let mut command = Command::new("env");
    command.args(line.split_whitespace());
    command
}

/// Starts Wine's server and services unless they run, since they would keep the pipes of the program that started them.
fn wine() -> Result<String> {
    let prefix = cache().join("wine");
    fs::create_dir_all(&prefix)?;
    let lock = File::create(cache().join("wine.lock"))?;
    lock.lock()?;
    let settings =
        format!("WINEPREFIX={} WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml,winedbg.exe=", prefix.display());
    let succeeds = |program: &str, argument: &str| {
        let mut command = words(&settings);
        command.args([program, argument]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().map(|it| it.success())
    };
    if succeeds("wineserver", WINE_LINGERS)? {
        anyhow::ensure!(succeeds("/usr/lib/wine/wine64", "wineboot")?, "Wine doesn't start");
    }
    Ok(format!("env {settings} /usr/lib/wine/wine64"))
}
