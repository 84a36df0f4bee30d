//! Writes a caller for each function and macro of one of clang's headers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rand::Rng;
use rand::rngs::SmallRng;
use xtask::{command, output};

/// The buffer has an area of 512 bytes for each kind of argument, and one for the result.
const AREAS: [&str; 7] = ["bits", "floats", "doubles", "indices", "halves", "memory", "result"];
const AREA_SIZE: usize = 512;

/// Stands for a constant argument, which is the first of these that clang takes.
const IMMEDIATE: &str = "IMMEDIATE";
const IMMEDIATES: [&str; 3] = ["1", "0", "8"];

/// Parts of the names of the builtins that macros pass pointers to without a cast, and how many.
const TAKE_POINTERS: [(&str, usize); 9] = [
    ("neon_vst", 1),
    ("cmpccx", 1),
    ("arm_irg", 1),
    ("arm_addg", 1),
    ("arm_gmi", 1),
    ("arm_ldg", 1),
    ("arm_stg", 1),
    ("arm_subp", 2),
    ("range_prefetch", 1),
];

pub struct Intrinsic {
    pub name: String,
    /// The file that first mentions it, without `intrin` and `.h`.
    pub header: String,
    arguments: String,
}

fn offset(area: &str) -> usize {
    AREAS.iter().position(|&known| known == area).unwrap() * AREA_SIZE
}

/// The expression for one argument.
fn argument(ty: &str, is_index: bool, position: usize) -> String {
    let area = match ty.trim_start_matches("const ") {
        _ if ty.contains('*') => return format!("(void *)(buffer + {})", offset("memory") + 64),
        _ if is_index => "indices",
        "float" | "__m128" | "__m256" | "__m512" => "floats",
        "double" | "__m128d" | "__m256d" | "__m512d" => "doubles",
        "__m128bh" | "__m256bh" | "__m512bh" | "__m128h" | "__m256h" | "__m512h" | "_Float16" | "__bf16" => "halves",
        ty if ty.starts_with("float32") || ty.ends_with("sf") => "floats",
        ty if ty.starts_with("float64") || ty.ends_with("df") => "doubles",
        ty if ty.contains("float16") || ty.ends_with("hf") => "halves",
        _ => "bits",
    };
    format!("*({ty} *)(buffer + {})", offset(area) + position % 8 * 64)
}

enum Definition<'a> {
    Function { types: Vec<&'a str> },
    Macro { params: Vec<&'a str>, body: &'a str },
}

/// From a line of clang's syntax tree.
fn function(line: &str) -> Option<(&str, Definition<'_>)> {
    let (head, signature) = line.strip_suffix("' static inline")?.rsplit_once(" '")?;
    let types = signature.strip_suffix(')')?.split_once('(')?.1.split(", ").filter(|&ty| !matches!(ty, "void" | ""));
    Some((head.rsplit(' ').next()?, Definition::Function { types: types.collect() }))
}

fn function_like_macro(line: &str) -> Option<(&str, Definition<'_>)> {
    let (name, rest) = line.strip_prefix("#define ")?.split_once('(').filter(|(name, _)| !name.contains(' '))?;
    let (params, body) = rest.split_once(')')?;
    Some((name, Definition::Macro { params: params.split_terminator(',').collect(), body }))
}

fn is_name_letter(letter: char) -> bool {
    letter == '_' || letter.is_alphanumeric()
}

/// The function whose arguments `text` ends among, and how many come before.
fn open_call(text: &str) -> Option<(&str, usize)> {
    let mut depth = 0;
    let mut position = 0;
    for (index, letter) in text.char_indices().rev() {
        match letter {
            ')' => depth += 1,
            ',' if depth == 0 => position += 1,
            '(' if depth > 0 => depth -= 1,
            '(' if text[..index].ends_with(is_name_letter) => {
                return Some((text[..index].rsplit(|letter| !is_name_letter(letter)).next()?, position));
            }
            _ => {}
        }
    }
    None
}

/// A macro's parameter has the type that it is cast to, copied to or passed as. `None` for an integer, which may be
/// an immediate.
fn param_type<'a>(all: &BTreeMap<&str, Definition<'a>>, name: &str, position: usize) -> Option<&'a str> {
    let (param, body) = match all.get(name) {
        Some(Definition::Function { types }) => return types.get(position).copied(),
        Some(Definition::Macro { params, body }) => (*params.get(position)?, *body),
        None if TAKE_POINTERS.iter().any(|&(part, count)| name.contains(part) && position < count) => return Some("*"),
        None => return (position < 2 && name.contains("insertps")).then_some("__m128"),
    };
    body.match_indices(param).find_map(|(start, _)| {
        let before = &body[..start];
        if before.ends_with(is_name_letter) || body[start + param.len()..].starts_with(is_name_letter) {
            return None;
        }
        if let Some(declaration) = before.strip_suffix(" = ") {
            return declaration.rsplit(' ').nth(1);
        }
        if let Some(cast) = before.trim_end_matches('(').strip_suffix(')') {
            return cast
                .rsplit('(')
                .next()
                .filter(|ty| ty.starts_with("__m") || ty.starts_with("__v") || ty.contains('*'));
        }
        let (callee, position) = open_call(before)?;
        param_type(all, callee, position)
    })
}

fn arguments(all: &BTreeMap<&str, Definition>, name: &str) -> String {
    let params = match &all[name] {
        Definition::Function { types } => types,
        Definition::Macro { params, .. } => params,
    };
    let is_indexed = name.contains("gather") || name.contains("scatter");
    let arguments = params.iter().enumerate().map(|(position, &param)| match param_type(all, name, position) {
        Some(ty) => argument(ty, is_indexed && matches!(param, "i" | "index" | "vindex"), position),
        None if name.starts_with("vld") && position == 0 => argument("*", false, 0),
        None if param == "R" => "8".into(),
        None => IMMEDIATE.into(),
    });
    arguments.collect::<Vec<_>>().join(", ")
}

fn headers_by_name(preprocessed: &str) -> BTreeMap<&str, &str> {
    let mut header = "";
    let mut headers = BTreeMap::new();
    for line in preprocessed.lines() {
        match line.strip_prefix("# ").and_then(|marker| marker.split('"').nth(1)) {
            Some(path) => header = path,
            None => {
                line.split(|letter| !is_name_letter(letter)).for_each(|name| _ = headers.entry(name).or_insert(header))
            }
        }
    }
    headers
}

/// All that `includes` defines in clang's own headers.
pub fn intrinsics(includes: &str, flags: &[&str]) -> Vec<Intrinsic> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("header.c"), includes).unwrap();
    let clang =
        |args: &[&str]| output(command!("clang-22", "header.c").args(flags).args(args).current_dir(&folder)).unwrap();
    let tree = clang(&["-fsyntax-only", "-Xclang", "-ast-dump", "-Xclang", "-skip-function-bodies"]);
    let preprocessed = clang(&["-dD", "-E"]);
    let headers = headers_by_name(&preprocessed);
    let withdrawn: BTreeSet<&str> = preprocessed.lines().filter_map(|line| line.strip_prefix("#undef ")).collect();
    let all: BTreeMap<_, _> =
        tree.lines().filter_map(function).chain(preprocessed.lines().filter_map(function_like_macro)).collect();
    let intrinsic = |&name: &&str| {
        let file = headers[name].split_once("/clang/")?.1.rsplit('/').next()?;
        let header = file.replace("intrin", "").trim_end_matches(".h").into();
        let is_internal =
            withdrawn.contains(name) || name.starts_with("__noswap") || name.starts_with("_MM") || name == "__SSC_MARK";
        (!is_internal).then(|| Intrinsic { name: name.into(), header, arguments: arguments(&all, name) })
    };
    all.keys().filter_map(intrinsic).collect()
}

/// Leaves `callers.ll`, with a function `call_NAME` for each intrinsic. Gives the names that clang rejects every call of.
pub fn write_callers(folder: &Path, includes: &str, flags: &[&str], intrinsics: &[&Intrinsic]) -> Vec<String> {
    // A call that gives nothing gives a zero instead.
    let keep = format!(
        "#define IS_VOID(call) __builtin_types_compatible_p(__typeof__(call), void)\n\
         #define KEEP(call) __auto_type r = __builtin_choose_expr(IS_VOID(call), (call, 0), call); \
         __builtin_memcpy(buffer + {}, &r, sizeof r)\n",
        offset("result")
    );
    // The index of each intrinsic's immediate. Past the last, it is left out.
    let mut choices = vec![0; intrinsics.len()];
    let rejected = |subset: &[usize], choices: &[usize], action: &[&str]| -> Vec<usize> {
        let callers = subset.iter().map(|&index| {
            let Intrinsic { name, arguments, .. } = intrinsics[index];
            let arguments = arguments.replace(IMMEDIATE, IMMEDIATES[choices[index]]);
            format!("void call_{name}(char *buffer) {{ KEEP({name}({arguments})); }}\n")
        });
        let text = format!("{includes}{keep}#line 1\n{}", callers.collect::<String>());
        std::fs::write(folder.join("callers.c"), text).unwrap();
        let quiet = ["-w", "-ferror-limit=0", "-fno-caret-diagnostics"];
        let done = command!("clang-22", "callers.c")
            .args(quiet)
            .args(flags)
            .args(action)
            .current_dir(folder)
            .output()
            .unwrap();
        let complaints = String::from_utf8_lossy(&done.stderr);
        let line_of = |complaint: &str| complaint.strip_prefix("callers.c:")?.split(':').next()?.parse().ok();
        let lines: BTreeSet<usize> = complaints.lines().filter_map(line_of).collect();
        assert_eq!(done.status.success(), lines.is_empty(), "{complaints}");
        lines.into_iter().map(|line| subset[line - 1]).collect()
    };
    let mut doubtful: Vec<_> =
        (0..intrinsics.len()).filter(|&it| intrinsics[it].arguments.contains(IMMEDIATE)).collect();
    let unoptimized = ["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-fno-strict-aliasing"];
    loop {
        while !doubtful.is_empty() {
            doubtful = rejected(&doubtful, &choices, &["-fsyntax-only"]);
            doubtful.iter().for_each(|&index| choices[index] += 1);
            doubtful.retain(|&index| choices[index] < IMMEDIATES.len());
        }
        let (accepted, left_out): (Vec<_>, _) = (0..intrinsics.len()).partition(|&it| choices[it] < IMMEDIATES.len());
        let failures = rejected(&accepted, &choices, &unoptimized);
        if failures.is_empty() {
            return left_out.into_iter().map(|index| intrinsics[index].name.clone()).collect();
        }
        failures.into_iter().for_each(|index| choices[index] = IMMEDIATES.len());
    }
}

/// Its floats are finite, since the bits of a NaN that arithmetic gives are unspecified.
pub fn buffer(random: &mut SmallRng) -> Vec<u8> {
    let mut word = |area: &str| match area {
        "floats" => [(); 2].map(|()| (random.random_range(-900..900) as f32 / 8.0).to_le_bytes()).concat(),
        "doubles" => (f64::from(random.random_range(-900..900)) / 8.0).to_le_bytes().into(),
        "indices" => random.random_range(0..40u64).to_le_bytes().into(),
        "halves" => (random.random::<u64>() & 0x8fff_8fff_8fff_8fff | 0x4000_4000_4000_4000).to_le_bytes().into(),
        _ => (random.random::<u64>() >> [0, 0, 0, 30, 59][random.random_range(0..5)]).to_le_bytes().into(),
    };
    AREAS.iter().flat_map(|area| [area; AREA_SIZE / 8]).flat_map(|area| word(area)).collect()
}
