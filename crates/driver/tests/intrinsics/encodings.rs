//! Compiles each of a module's target intrinsics alone, and looks for LLVM's instructions in graver's code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use graver_driver::Input;
use graver_opt::Level;
use xtask::{command, output};

/// What moves operands and results about, which each compiler does in its own way.
const PLUMBING: &str = "ret nop int3 push pop mov vmov kmov set xor vxor vpxor pxor and or shl shr sar add lea xchg neg bt cmp \
                        test vzeroupper kxnor kxor kshift vpcmpeqd data16 fmov umov smov dup cset ldr str ldp stp sub b";
/// Pairs of spellings for the same work: other forms of one instruction, and its twins for integers and for floats.
const TWINS: [(&str, &str); 18] = [
    ("xzr", "x0"),
    ("vround", "vrndscale"),
    ("132", "231"),
    ("213", "231"),
    ("vpermi2", "vpermt2"),
    ("vpermt2ps", "vpermt2d"),
    ("vpermt2pd", "vpermt2q"),
    ("vpermps", "vpermd"),
    ("vpermpd", "vpermq"),
    ("vpternlogq", "vpternlogd"),
    ("vpmaskmovd", "vmaskmovps"),
    ("vpmaskmovq", "vmaskmovpd"),
    ("compressps", "pcompressd"),
    ("compresspd", "pcompressq"),
    ("expandps", "pexpandd"),
    ("expandpd", "pexpandq"),
    ("{vex}", ""),
    ("{evex}", ""),
];

/// Splits at the commas that no bracket holds.
fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |letter| {
        depth += i32::from(matches!(letter, '<' | '(' | '{')) - i32::from(matches!(letter, '>' | ')' | '}'));
        letter == ',' && depth == 0
    };
    list.split(separates).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// From a line that calls a target's intrinsic: its name, and a function that does only that. Constants stay.
fn wrapper(line: &str) -> Option<(String, String)> {
    let (head, rest) = line.split_once(" @llvm.")?;
    let (name, rest) =
        rest.split_once('(').filter(|(name, _)| name.starts_with("x86.") || name.starts_with("aarch64."))?;
    let result = head.split_once("call ")?.1;
    let mut params = Vec::new();
    let mut args = Vec::new();
    let mut body = String::new();
    for (position, arg) in items(rest.rsplit_once(')')?.0).into_iter().enumerate() {
        let is_vector = arg.starts_with('<') && !name.contains("sqshlu");
        let end = if is_vector { arg.find('>').map(|end| end + 1) } else { arg.find(" %") };
        let Some(typed) = end.map(|end| &arg[..end]) else {
            args.push(arg.to_owned());
            continue;
        };
        if typed.ends_with(" x i1>") {
            let word = format!("i{}", typed[1..].split(' ').next()?);
            params.push(format!("{word} %w{position}"));
            body += &format!("%a{position} = bitcast {word} %w{position} to {typed}\n");
        } else {
            params.push(format!("{} %a{position}", typed.split(" elementtype").next()?));
        }
        args.push(format!("{typed} %a{position}"));
    }
    let call = format!("call {result} @llvm.{name}({})", args.join(", "));
    let is_stored = result.starts_with('{') || result.contains("i1>");
    body += &match result {
        "void" => format!("{call}\nret void"),
        _ if is_stored => format!("%r = {call}\nstore {result} %r, ptr %out\nret void"),
        _ => format!("%r = {call}\nret {result} %r"),
    };
    params.push("ptr %out".into());
    let returned = if is_stored { "void" } else { result };
    Some((name.into(), format!("define {returned} @{name}({}) #0 {{\n{body}\n}}\n", params.join(", "))))
}

/// Rust still uses older names for AVX-512's gathers and scatters, whose masks are integers.
fn older_twin(line: &str) -> Option<String> {
    let (head, tail) =
        line.split_once(" x i1>").filter(|_| line.contains("mask.gather") || line.contains("mask.scatter"))?;
    let (head, lanes) = head.rsplit_once('<')?;
    let mask = if lanes == "16" { "i16" } else { "i8" };
    Some(format!("{} {mask} %mask{}", head.replace("mask.", ""), &tail[tail.find(',')?..]))
}

/// Each function's instructions, without their addresses and the numbers of their registers.
fn instructions(object: &Path, is_x86: bool) -> BTreeMap<String, BTreeSet<String>> {
    let flag = if is_x86 { "--x86-asm-syntax=att" } else { "--mattr=+all" };
    let listing = output(command!("llvm-objdump-22", "-d", "--no-show-raw-insn", "--no-leading-addr", flag, object));
    let listing = listing.unwrap();
    let functions = listing.split("\n\n").filter_map(|function| function.trim().strip_prefix('<')?.split_once(">:"));
    let all = |code: &str| code.lines().filter_map(|line| shape(line, is_x86)).collect();
    functions.map(|(name, code)| (name.to_owned(), all(code))).collect()
}

fn shape(line: &str, is_x86: bool) -> Option<String> {
    let line = line.split(if is_x86 { "#" } else { "//" }).next()?;
    let line = TWINS.iter().fold(line.to_owned(), |line, (other, usual)| line.replace(other, usual));
    let mut words = line.split_whitespace();
    let mnemonic = words.next()?;
    let is_plumbing = |prefix: &str| match mnemonic.strip_prefix(prefix) {
        Some(_) if is_x86 && (prefix.contains("mov") || prefix == "set" || prefix.starts_with('k')) => true,
        Some(suffix) => suffix.is_empty() || is_x86 && matches!(suffix, "b" | "w" | "l" | "q" | "d"),
        None => false,
    };
    if PLUMBING.split_whitespace().any(is_plumbing) || mnemonic.contains("xorp") {
        return None;
    }
    let operand = |word: &str| -> String {
        match word.split_once('.') {
            _ if word.starts_with(['$', '#']) => word.into(),
            _ if word.contains(['(', ')']) => "memory".into(),
            _ if word.starts_with(['%', '-', '0']) && !word.contains("mm") && !word.contains("%k") => "general".into(),
            Some((_, arrangement)) => arrangement.into(),
            None => word.chars().filter(|letter| !letter.is_ascii_digit()).collect(),
        }
    };
    Some([mnemonic.to_owned()].into_iter().chain(words.map(operand)).collect::<Vec<_>>().join(" "))
}

/// The assembly must give the bytes of `ours.o`, and spell out all that has an EVEX prefix.
fn check_assembly(folder: &Path, assembly: &[u8], is_x86: bool) {
    std::fs::write(folder.join("again.s"), assembly).unwrap();
    let assembler = if is_x86 { "as" } else { "aarch64-linux-gnu-as" };
    output(command!(assembler, "again.s", "-o", "again.o").current_dir(folder)).unwrap();
    let [ours, again] = ["ours.o", "again.o"].map(|object| {
        output(command!("llvm-objdump-22", "-d", "--no-show-raw-insn", object).current_dir(folder)).unwrap()
    });
    let changed: Vec<_> = ours.lines().zip(again.lines()).skip(2).filter(|(ours, again)| ours != again).collect();
    assert!(changed.is_empty(), "{changed:?}");
    let text = String::from_utf8_lossy(assembly);
    assert_eq!(
        text.lines().find(|line| is_x86 && line.contains(".byte") && line.contains("mm") && line.contains("0x62")),
        None
    );
}

/// Gives how many names there are, and a line for each whose code lacks an instruction of LLVM's.
pub fn compare(folder: &Path, module: &str) -> (usize, BTreeMap<String, String>) {
    let is_x86 = module.contains("triple = \"x86_64");
    let calls = module.lines().filter(|line| line.contains("@llvm."));
    let wrappers: BTreeMap<_, _> =
        calls.flat_map(|line| [wrapper(line), older_twin(line).and_then(|twin| wrapper(&twin))]).flatten().collect();
    let target: String =
        module.lines().filter(|line| line.starts_with("target ")).flat_map(|line| [line, "\n"]).collect();
    let features = module.split("\"target-features\"=").skip(1).filter_map(|rest| rest.split('"').nth(1));
    let features = features.max_by_key(|list| list.matches('+').count()).unwrap();
    let functions: String = wrappers.values().map(String::as_str).collect();
    let source = format!("{target}{functions}attributes #0 = {{ nounwind \"target-features\"=\"{features}\" }}\n");
    std::fs::write(folder.join("alone.ll"), &source).unwrap();
    output(command!("llc-22", "-O1", "-filetype=obj", "alone.ll").current_dir(folder)).unwrap();
    let compiled = crate::compile(Input::Source(source.as_bytes()), Level::O1);
    std::fs::write(folder.join("ours.o"), compiled.to_object().unwrap()).unwrap();
    check_assembly(folder, &compiled.to_assembly().unwrap(), is_x86);

    let [ours, theirs] = ["ours.o", "alone.o"].map(|object| instructions(&folder.join(object), is_x86));
    assert_eq!(theirs.len(), wrappers.len());
    let differing = theirs.iter().filter(|(name, code)| !code.is_subset(&ours[*name]));
    (wrappers.len(), differing.map(|(name, code)| (name.clone(), format!("{:?} for {code:?}", ours[name]))).collect())
}
