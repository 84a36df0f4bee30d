//! Holds the targets' intrinsics to clang's headers: a call of each function and macro must compile, have LLVM's
//! instructions and, where this machine can run it, give LLVM's result.

mod encodings;
mod headers;
mod programs;
#[path = "../x64/runner.rs"]
mod runner;

use std::io::Write;
use std::sync::LazyLock;

use graver_driver::{Compiled, Input, Session, Settings};
use graver_opt::Level;
use graver_platform::Arch;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use xtask::{command, effort, output};

use self::headers::Intrinsic;
use self::runner::Runner;

const X86_INCLUDES: &str = "#include <x86intrin.h>\n";
const ARM_INCLUDES: &str = "#include <arm_neon.h>\n#include <arm_fp16.h>\n#include <arm_acle.h>\n";
const ARM_FLAGS: [&str; 2] = [
    "--target=aarch64-linux-gnu",
    "-march=armv8.6-a+crypto+sha3+sm4+fp16fml+memtag+rng+ls64+mops+rcpc3+lut+faminmax+gcs",
];

// x86's headers, by the processor that they are tried for. The last processor takes all that no other does.
const SSE: &str = "mm xmm emm pmm tmm smm crc32 popcnt __wmm_aes __wmm_pclmul sha adc";
const AVX2: &str = "avx avx2 fma f16c bmi bmi2 lzcnt adx";
const AVX512: &str = "avx512f avx512vl avx512bw avx512vlbw avx512dq avx512vldq avx512cd avx512vlcd avx512ifma avx512ifmavl \
                      avx512vbmi avx512vbmivl avx512vbmi2 avx512vlvbmi2 avx512vnni avx512vlvnni avx512bitalg avx512vlbitalg \
                      avx512vpopcntdq avx512vpopcntdqvl avx512bf16 avx512vlbf16 avx512vp2intersect avx512vlvp2intersect \
                      gfni vaes vpclmulqdq amm";
const AVX_VNNI: &str = "avxvnni";
/// Parts of the names of headers that graver refuses, and of those that hold no intrinsics.
const OTHER_HEADERS: [&str; 8] = ["amx", "avx10_2", "sm4evex", "xop", "fma4", "lwp", "mm_malloc", "std"];

/// Parts of the names whose results are unspecified, or that change the processor's state or wait.
const NOT_RUN: [&str; 6] = ["undefined", "_cast", "csr", "monitor", "mwait", "_pause"];

/// Parts of the names in `arm_acle.h` that can be run.
const PURE_ACLE: [&str; 9] = ["crc", "cls", "clz", "rev", "ror", "rbit", "rint", "jcvt", "swp"];

static X86: LazyLock<Vec<Intrinsic>> = LazyLock::new(|| headers::intrinsics(X86_INCLUDES, &[]));

fn compile(input: Input, level: Level) -> Compiled {
    let verify_each = matches!(input, Input::Source(text) if text.len() < 1 << 20);
    let compiled = Session::new(Settings { level, verify_each, ..Settings::default() }).compile(input);
    compiled.unwrap_or_else(|failure| panic!("{failure:?}"))
}

/// Straight to the terminal, past the capturing of a passing test's output.
fn say(line: &str) {
    writeln!(std::io::stderr().lock(), "{line}").unwrap();
}

struct Suite<'a> {
    title: &'a str,
    arch: Arch,
    includes: &'a str,
    flags: &'a [&'a str],
    intrinsics: Vec<&'a Intrinsic>,
    runs: fn(&Intrinsic) -> bool,
    /// Parts of the names for which LLVM picks other instructions.
    other_code: &'a [&'a str],
}

impl Suite<'_> {
    fn check(&self) {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let uncalled = headers::write_callers(folder, self.includes, self.flags, &self.intrinsics);
        let module = std::fs::read_to_string(folder.join("callers.ll")).unwrap();
        let (names, mut other_code) = encodings::compare(folder, &module);
        other_code.retain(|name, _| !self.other_code.iter().any(|part| name.contains(part)));
        let ours = compile(Input::Source(module.as_bytes()), Level::O2).to_object().unwrap();

        let called = self.intrinsics.iter().filter(|intrinsic| !uncalled.contains(&intrinsic.name));
        let runnable: Vec<_> = called.filter(|intrinsic| (self.runs)(intrinsic)).collect();
        let mut agreeing = 0;
        let mut wrong = Vec::new();
        if !runnable.is_empty() {
            output(command!("clang-22", "-O0", "-c", "-fPIC", "callers.ll", self.flags[0]).current_dir(folder))
                .unwrap();
            let theirs = std::fs::read(folder.join("callers.o")).unwrap();
            let [mut ours, mut theirs] = [ours, theirs].map(|object| Runner::new(self.arch, &object));
            let inputs: Vec<_> =
                (0..3 * effort()).map(|seed| headers::buffer(&mut SmallRng::seed_from_u64(seed))).collect();
            'intrinsics: for Intrinsic { name, .. } in runnable {
                let caller = format!("call_{name}");
                for input in &inputs {
                    match theirs.call(&caller, input) {
                        Err(status) if status.contains("SIGILL") => continue 'intrinsics,
                        expected if expected == ours.call(&caller, input) => {}
                        _ => {
                            wrong.push(name);
                            continue 'intrinsics;
                        }
                    }
                }
                agreeing += 1;
            }
        }
        let total = self.intrinsics.len();
        let compiled = total - uncalled.len();
        say(&format!("{}: {compiled} of {total} compile, through {names} names; {agreeing} ran here", self.title));
        let is_right = wrong.is_empty() && other_code.is_empty() && uncalled.is_empty() && names > 0;
        assert!(is_right, "other results: {wrong:?}\nother code: {other_code:#?}\nnot called: {uncalled:?}");
    }
}

fn is_in(headers: &str, intrinsic: &Intrinsic) -> bool {
    headers.split_whitespace().any(|header| header == intrinsic.header)
}

fn x86<'a>(title: &'a str, headers: &str, flags: &'a [&'a str]) -> Suite<'a> {
    Suite {
        title,
        arch: Arch::X86_64,
        includes: X86_INCLUDES,
        flags,
        intrinsics: X86.iter().filter(|intrinsic| is_in(headers, intrinsic)).collect(),
        runs: |intrinsic| !NOT_RUN.iter().any(|part| intrinsic.name.contains(part)),
        other_code: &[],
    }
}

#[test]
fn sse() {
    x86("SSE", SSE, &["-march=x86-64-v2", "-maes", "-mpclmul", "-msha"]).check();
}

#[test]
fn avx2() {
    x86("AVX2", AVX2, &["-march=x86-64-v3", "-madx"]).check();
}

#[test]
fn avx512() {
    // Some processors have only one of the two encodings of VNNI, so each is tried alone.
    x86("AVX-512", AVX512, &["-march=znver5", "-mno-avxvnni"]).check();
}

#[test]
fn avx_vnni() {
    x86("AVX-VNNI", AVX_VNNI, &["-march=alderlake"]).check();
}

/// Half-precision arithmetic, the newest extensions and the system's instructions. None of them is run.
#[test]
fn the_rest_of_x86() {
    let extras = "-march=graniterapids -mavxifma -mavxneconvert -mavxvnniint8 -mavxvnniint16 -msha512 -msm3 -msm4 -mkl -mwidekl \
                  -mtbm -mrtm -mraoint -mcmpccxadd -mhreset -musermsr -mmovrs -mmwaitx -mclzero -mrdpru";
    let flags: Vec<_> = extras.split_whitespace().collect();
    let is_left = |intrinsic: &&Intrinsic| {
        let is_taken = [SSE, AVX2, AVX512, AVX_VNNI].iter().any(|headers| is_in(headers, intrinsic));
        !is_taken && !OTHER_HEADERS.iter().any(|part| intrinsic.header.contains(part))
    };
    Suite {
        intrinsics: X86.iter().filter(is_left).collect(),
        runs: |_| false,
        other_code: &["rdrand", "rdseed", "xbegin"],
        ..x86("rest", "", &flags)
    }
    .check();
}

#[test]
fn aarch64() {
    let all = headers::intrinsics(ARM_INCLUDES, &ARM_FLAGS);
    let is_wanted = |Intrinsic { name, header, .. }: &&Intrinsic| {
        let is_fp8 = name.contains("mf8") || name.contains("fpm") || name.starts_with("vscale");
        // These take the name of a system register, and need no intrinsic of the target.
        let is_named = name.starts_with("__arm_rsr") || name.starts_with("__arm_wsr");
        header.starts_with("arm_") && !is_fp8 && !name.starts_with("splat") && !is_named
    };
    let suite = Suite {
        title: "AArch64",
        arch: Arch::Aarch64,
        includes: ARM_INCLUDES,
        flags: &ARM_FLAGS,
        intrinsics: all.iter().filter(is_wanted).collect(),
        runs: |Intrinsic { name, header, .. }| match &**header {
            "arm_acle" => PURE_ACLE.iter().any(|part| name.contains(part)),
            // LLVM's code drops the sign of these results.
            _ => !matches!(&**name, "vcvth_n_s32_f16" | "vcvth_n_s64_f16"),
        },
        // LLVM keeps a vector of one lane out of the general registers, and folds a lane or a constant.
        other_code: &[".v1i64.v1f64", "dmulh.lane", "rshl.i64"],
    };
    suite.check();
}
