//! Calls the functions and macros of clang's `<immintrin.h>`, as graver and as LLVM compile them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use graver_codegen::{CodegenOptions, TargetMachine};
use graver_driver::{Input, Session};
use graver_ir::{Function, Loc, Op};
use graver_legalize::Legalizer;
use graver_opt::Level;
use graver_platform::{Arch, Platform};
use graver_x64::{Features, X64};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use xtask::effort;
use xtask::{command, output};

use crate::native::{Runner, can_run, compile};

/// The buffer has an area of 512 bytes for each kind of argument, and one for the result.
const AREAS: [&str; 6] = ["bits", "floats", "doubles", "indices", "memory", "result"];
const AREA_SIZE: usize = 512;

/// Their results are unspecified, or they change the processor's state, or they use MMX registers.
const LEFT_OUT: [&str; 8] = ["undefined", "_cast", "csr", "monitor", "mwait", "malloc", "free", "_empty"];

struct Intrinsic {
    name: String,
    arguments: Vec<String>,
    has_result: bool,
}

/// The expression for one argument.
fn argument(ty: &str, name: &str, position: usize) -> String {
    let area = match ty.trim_start_matches("const ") {
        _ if ty.contains('*') => return format!("(void *)(buffer + {})", 4 * AREA_SIZE + 64),
        _ if matches!(name, "i" | "index" | "vindex") => 3,
        "float" | "__m128" | "__m256" | "__m512" => 1,
        "double" | "__m128d" | "__m256d" | "__m512d" => 2,
        _ => 0,
    };
    format!("*({ty} *)(buffer + {})", area * AREA_SIZE + position % 8 * 64)
}

fn function(line: &str) -> Option<Intrinsic> {
    let (head, signature) = line.strip_suffix("' static inline")?.rsplit_once(" '")?;
    let (result, params) = signature.strip_suffix(')')?.split_once('(')?;
    let params = params.split(", ").filter(|&ty| ty != "void");
    let arguments = params.enumerate().map(|(position, ty)| argument(ty, "", position)).collect();
    Some(Intrinsic { name: head.rsplit(' ').next()?.into(), arguments, has_result: result != "void " })
}

/// A parameter has the type that the macro casts it to. Any integer is taken to be an immediate.
fn definition(line: &str, number: usize) -> Option<Intrinsic> {
    let (name, rest) = line.strip_prefix("#define ")?.split_once('(').filter(|(name, _)| !name.contains(' '))?;
    let (params, body) = rest.split_once(')')?;
    let arguments = params.split(',').enumerate().map(|(position, param)| {
        let cast = body.split_once(&format!(")({param})")).and_then(|(before, _)| before.rsplit('(').next());
        match cast.filter(|ty| ty.starts_with("__m") || ty.contains('*')) {
            Some(ty) => {
                argument(ty, if name.contains("gather") || name.contains("scatter") { param } else { "" }, position)
            }
            None if param == "R" => "8".into(),
            None => (1 + number % 2).to_string(),
        }
    });
    Some(Intrinsic { name: name.into(), arguments: arguments.collect(), has_result: !name.contains("scatter") })
}

/// The names that are first mentioned in one of these headers, which are named without `intrin.h`.
fn names_from<'a>(preprocessed: &'a str, headers: &[&str]) -> BTreeSet<&'a str> {
    let mut is_wanted = false;
    let mut names = BTreeMap::new();
    for line in preprocessed.lines() {
        match line.strip_prefix("# ").and_then(|marker| marker.split('"').nth(1)?.rsplit('/').next()) {
            Some(file) => is_wanted = headers.contains(&file.replace("intrin", "").trim_end_matches(".h")),
            None => line
                .split(|letter: char| letter != '_' && !letter.is_alphanumeric())
                .for_each(|name| _ = names.entry(name).or_insert(is_wanted)),
        }
    }
    names.into_iter().filter(|&(_, is_wanted)| is_wanted).map(|(name, _)| name).collect()
}

fn all_intrinsics(folder: &Path, headers: &[&str]) -> Vec<Intrinsic> {
    std::fs::write(folder.join("header.c"), "#include <immintrin.h>\n").unwrap();
    let clang = |args: &[&str]| output(command!("clang-22", "header.c").args(args).current_dir(folder)).unwrap();
    let tree = clang(&["-fsyntax-only", "-Xclang", "-ast-dump", "-Xclang", "-skip-function-bodies"]);
    let preprocessed = clang(&["-dD", "-E"]);
    let names = names_from(&preprocessed, headers);
    let macros = preprocessed.lines().enumerate().filter_map(|(number, line)| definition(line, number));
    let is_wanted = |Intrinsic { name, .. }: &Intrinsic| {
        names.contains(&**name) && !name.starts_with("_MM") && !LEFT_OUT.iter().any(|part| name.contains(part))
    };
    tree.lines().filter_map(function).chain(macros).filter(is_wanted).collect()
}

/// Writes a caller for each intrinsic, and drops those that clang rejects for this processor. Leaves `callers.ll`.
fn make_callers(folder: &Path, flags: &[&str], mut intrinsics: Vec<Intrinsic>) -> Vec<Intrinsic> {
    for round in 0.. {
        let callers = intrinsics.iter().map(|Intrinsic { name, arguments, has_result }| {
            let call = format!("{name}({})", arguments.join(", "));
            let keep = format!("__auto_type r = {call}; __builtin_memcpy(buffer + {}, &r, sizeof r)", 5 * AREA_SIZE);
            format!("void call{name}(char *buffer) {{ {}; }}\n", if *has_result { keep } else { call })
        });
        std::fs::write(folder.join("callers.c"), format!("#include <immintrin.h>\n{}", callers.collect::<String>()))
            .unwrap();
        let unoptimized = ["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-fno-strict-aliasing", "-w"];
        let quiet = ["-ferror-limit=0", "-fno-caret-diagnostics"];
        let done = command!("clang-22", "callers.c")
            .args(flags)
            .args(unoptimized)
            .args(quiet)
            .current_dir(folder)
            .output()
            .unwrap();
        if done.status.success() {
            break;
        }
        let complaints = String::from_utf8_lossy(&done.stderr);
        let line_of = |complaint: &str| complaint.strip_prefix("callers.c:")?.split(':').next()?.parse().ok();
        let rejected: BTreeSet<usize> = complaints.lines().filter_map(line_of).collect();
        assert!(!rejected.is_empty() && round < 8, "{complaints}");
        intrinsics = (2..)
            .zip(intrinsics)
            .filter(|(line, _)| !rejected.contains(line))
            .map(|(_, intrinsic)| intrinsic)
            .collect();
    }
    intrinsics
}

fn buffer(random: &mut SmallRng) -> Vec<u8> {
    let mut word = |area: &str| match area {
        "floats" => [(); 2].map(|()| (random.random_range(-900..900) as f32 / 8.0).to_le_bytes()).concat(),
        "doubles" => (f64::from(random.random_range(-900..900)) / 8.0).to_le_bytes().into(),
        "indices" => random.random_range(0..40u64).to_le_bytes().into(),
        _ => (random.random::<u64>() >> [0, 0, 0, 30, 59][random.random_range(0..5)]).to_le_bytes().into(),
    };
    AREAS.iter().flat_map(|area| [area; AREA_SIZE / 8]).flat_map(|area| word(area)).collect()
}

/// Gives the number of intrinsics that agree, and the names of those that graver refuses.
fn check(cpu: &str, extras: &[&'static str], headers: &[&str], stride: usize) -> (usize, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let march = format!("-march={cpu}");
    let all = all_intrinsics(folder.path(), headers).into_iter().step_by(stride);
    let mut intrinsics = make_callers(folder.path(), &[&[&*march], extras].concat(), all.collect());
    let source = std::fs::read(folder.path().join("callers.ll")).unwrap();
    let settings = graver_driver::Settings { level: Level::O2, ..Default::default() };
    let mut unit = Session::new(settings).optimize(Input::Source(&source)).unwrap();

    let target = X64::new(&unit.module, Platform::linux(Arch::X86_64), &CodegenOptions::default()).unwrap();
    let mut refused = Vec::new();
    for (symbol, f) in
        unit.bodies.iter_mut().filter_map(|(symbol, body)| Some((&unit.module.symbols[symbol], body.as_mut()?)))
    {
        let legality = target.legality(symbol.as_function().unwrap().cpu);
        if Legalizer::default().run(&unit.module, &mut f.clone(), legality, &mut Default::default()).is_err() {
            refused.push(String::from_utf8_lossy(&symbol.name).trim_start_matches("call").to_owned());
            f.reset(&f.signature.clone(), f.attrs);
            f.at_end(Function::ENTRY, Loc::UNKNOWN).terminate(Op::Return, &[], &[]);
        }
    }
    intrinsics.retain(|intrinsic| !refused.contains(&intrinsic.name));
    let ours = compile(Input::Unit(Box::new(unit)), Level::O2, "").unwrap();
    let needed = Features::of_cpu(cpu).unwrap().names().chain(extras.iter().map(|flag| &flag[2..]));
    if can_run(&needed.map(|name| format!("+{name},")).collect::<String>()) {
        output(command!("clang-22", "-O1", "-c", "-fPIC", "callers.ll").current_dir(&folder)).unwrap();
        let mut runners =
            [ours, std::fs::read(folder.path().join("callers.o")).unwrap()].map(|object| Runner::new(&object));
        let inputs: Vec<_> = (0..3 * effort()).map(|seed| buffer(&mut SmallRng::seed_from_u64(seed))).collect();
        let mut differs = |name: &str| {
            inputs.iter().any(|input| {
                let [ours, theirs] = runners.each_mut().map(|runner| runner.call(&format!("call{name}"), input));
                ours != theirs
            })
        };
        let wrong: Vec<_> = intrinsics.iter().map(|intrinsic| &intrinsic.name).filter(|name| differs(name)).collect();
        assert!(wrong.is_empty(), "for {cpu}, these differ: {wrong:?}");
    }
    println!("{cpu}: {} agree, {} are refused: {refused:?}", intrinsics.len(), refused.len());
    (intrinsics.len(), refused)
}

#[test]
fn all_of_sse() {
    let headers = ["xmm", "emm", "pmm", "tmm", "smm", "crc32", "popcnt", "__wmm_aes", "__wmm_pclmul", "sha", "adc"];
    let (agreeing, refused) = check("x86-64-v2", &["-maes", "-mpclmul", "-msha"], &headers, 1);
    assert!(agreeing > 450 && refused.is_empty(), "{agreeing} agree, and these are refused: {refused:?}");
}

#[test]
fn all_of_avx2() {
    let (agreeing, refused) = check("x86-64-v3", &[], &["avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt"], 1);
    assert!(agreeing > 400 && refused.is_empty(), "{agreeing} agree, and these are refused: {refused:?}");
}
