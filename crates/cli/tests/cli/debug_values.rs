//! Every value that gdb shows is one that the variable really had on that line.
//!
//! gdb stops at each row of the line table and prints the two innermost frames. clang's unoptimized build is the oracle.
//! It fills uninitialized variables with a pattern, which stands for any value.

use std::collections::{BTreeMap, BTreeSet};

use crate::Scratch;

/// How often each breakpoint stops. The oracle says nothing of a line that runs more often.
const ORACLE_STOPS: usize = 80;
const CHECKED_STOPS: usize = 4;
const CSMITH: &str = "csmith --max-funcs 5 --max-array-dim 2 --max-array-len-per-dim 3 --max-block-depth 3 \
    --max-expr-complexity 4 --no-argc --no-checksum --no-unions --no-volatiles";

#[derive(Clone, Copy, PartialEq)]
enum Machine {
    X86_64,
    AArch64,
}

/// One frame at one stop. A variable is a list of its scalars.
struct Frame {
    function: String,
    line: usize,
    variables: Vec<(String, Vec<String>)>,
}

struct Stop {
    /// That of its breakpoint.
    number: usize,
    frames: Vec<Frame>,
}

/// The scalars of a printed value. Of an address, only what is the same in every build is kept.
fn scalars(value: &str) -> Vec<String> {
    let scalar = |text: &str| {
        let text = text.trim();
        let is_member = text.starts_with(|first: char| first.is_ascii_alphabetic());
        let text = text.split_once(" =").filter(|_| is_member).map_or(text, |(_, value)| value.trim());
        // What a pointer to characters points to follows it.
        match text.split(' ').collect::<Vec<_>>()[..] {
            [address, ..] if !address.starts_with("0x") || address.contains("aaaa") => text.to_owned(),
            [_, symbol, ..] if symbol.starts_with('<') => symbol.to_owned(),
            [address, ..] if address != "0x0" => "address".to_owned(),
            _ => "null".to_owned(),
        }
    };
    split_outside_quotes(value, |byte, _| b",{}".contains(&byte)).map(scalar).filter(|it| !it.is_empty()).collect()
}

/// `is_separator` also gets the depth of braces.
fn split_outside_quotes(text: &str, is_separator: impl Fn(u8, i32) -> bool) -> impl Iterator<Item = &str> {
    let mut quote = None;
    let mut is_escaped = false;
    let mut depth = 0;
    let mut bounds = vec![0];
    for (index, byte) in text.bytes().enumerate() {
        match (quote, byte) {
            _ if is_escaped => is_escaped = false,
            (Some(_), b'\\') => is_escaped = true,
            (Some(open), _) if open == byte => quote = None,
            (Some(_), _) => {}
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, _) => {
                depth += i32::from(byte == b'{') - i32::from(byte == b'}');
                bounds.extend(is_separator(byte, depth).then_some(index + 1));
            }
        }
    }
    bounds.push(text.len() + 1);
    (1..bounds.len()).map(move |index| &text[bounds[index - 1]..bounds[index] - 1])
}

/// Such as `#1  0x401000 in f (x=1) at case.c:7`.
fn parse_frame(line: &str) -> Option<Frame> {
    let (call, number) = line.rsplit_once(") at case.c:")?;
    let (head, arguments) = call.split_once(" (")?;
    let arguments = split_outside_quotes(arguments, |byte, depth| byte == b',' && depth == 0);
    let variables = arguments.filter_map(|it| it.split_once('=')).map(|(name, it)| (name.trim().into(), scalars(it)));
    Some(Frame {
        function: head.rsplit(' ').next()?.into(),
        line: number.parse().ok()?,
        variables: variables.collect(),
    })
}

fn parse_stops(printed: &str) -> Vec<Stop> {
    let parse_stop = |text: &str| {
        let number = text.lines().next().unwrap().parse().unwrap();
        let frames = text.split("\n#").skip(1).filter_map(|text| {
            let mut frame = parse_frame(text.lines().next()?)?;
            let locals = text.lines().filter_map(|line| line.strip_prefix("        ")?.split_once(" = "));
            frame.variables.extend(locals.map(|(name, value)| (name.into(), scalars(value))));
            Some(frame)
        });
        Stop { number, frames: frames.collect() }
    };
    printed.split("@stop ").skip(1).map(parse_stop).collect()
}

/// The addresses of the rows of `case.c`.
fn row_addresses(scratch: &Scratch, program: &str) -> BTreeSet<String> {
    let table = scratch.run(&format!("objdump --dwarf=decodedline {program}"));
    let address = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        ["case.c", line, address, ..] if line != "-" && line != "0" => Some(address.to_owned()),
        _ => None,
    };
    table.lines().filter_map(address).collect()
}

fn trace(scratch: &Scratch, machine: Machine, program: &str, stops: usize) -> Vec<Stop> {
    let mut script = String::from("set width 0\nset breakpoint always-inserted on\nset displaced-stepping off\n");
    script += "set print frame-arguments all\nset print entry-values no\nset print repeats unlimited\n";
    let addresses = row_addresses(scratch, program);
    for (number, address) in (1..).zip(&addresses) {
        script += &format!("break *{address}\nenable count {stops} {number}\n");
        script += &format!("commands {number}\nsilent\necho @stop {number}\\n\nbacktrace full 2\ncontinue\nend\n");
    }
    let session = match machine {
        Machine::X86_64 => format!("gdb -nx -batch -x script -ex run {program}"),
        Machine::AArch64 => format!(
            "rm -f socket; timeout --signal KILL 100 qemu-aarch64 -g socket {program} &
            while [ ! -S socket ]; do sleep 0.05; done
            gdb-multiarch -nx -batch -ex 'target remote socket' -x script -ex continue {program}"
        ),
    };
    std::fs::write(scratch.path("script"), script).unwrap();
    let printed = scratch.run(&format!("{session} 2>&1"));
    assert!(printed.contains("exited normally"), "{}", printed.lines().last().unwrap_or_default());
    parse_stops(&printed)
}

/// The values of each scalar of each variable, on the lines for which all are known.
struct Oracle {
    values: BTreeMap<(usize, String, usize), BTreeSet<String>>,
    sizes: BTreeMap<(usize, String), usize>,
}

impl Oracle {
    fn new(stops: &[Stop]) -> Oracle {
        let mut oracle = Oracle { values: BTreeMap::new(), sizes: BTreeMap::new() };
        let mut counts = BTreeMap::new();
        let mut incomplete = BTreeSet::new();
        let mut latest_lines = BTreeMap::new();
        for stop in stops {
            let count = counts.entry(stop.number).or_insert(0);
            *count += 1;
            for frame in &stop.frames {
                // What a line leaves behind counts as its own, too.
                let previous = latest_lines.insert(&frame.function, frame.line);
                for line in previous.into_iter().chain([frame.line]) {
                    oracle.add(line, frame);
                    incomplete.extend((*count == ORACLE_STOPS).then_some(line));
                }
            }
        }
        oracle.sizes.retain(|(line, _), _| !incomplete.contains(line));
        oracle
    }

    fn add(&mut self, line: usize, frame: &Frame) {
        for (name, scalars) in &frame.variables {
            self.sizes.insert((line, name.clone()), scalars.len());
            for (index, scalar) in scalars.iter().enumerate() {
                self.values.entry((line, name.clone(), index)).or_default().insert(scalar.clone());
            }
        }
    }
}

/// How the bytes 0xaa print.
fn is_uninitialized(scalar: &str) -> bool {
    const INTEGERS: [&str; 6] =
        ["-21846", "43690", "-1431655766", "2863311530", "-6148914691236517206", "12297829382473034410"];
    INTEGERS.contains(&scalar) || ["\\252", "0xaaaa", "-nan"].iter().any(|piece| scalar.contains(piece))
}

/// A variable is in scope from the start of its block, but means nothing until it is declared.
fn is_declared(source: &[&str], line: usize, name: &str) -> bool {
    let is_header = |text: &&str| text.starts_with(|first: char| first.is_ascii_alphabetic()) && text.contains('(');
    let header = source[..line].iter().rposition(is_header).unwrap();
    let mentions = |text: &&str| text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == name);
    !source[line - 1].starts_with('{') && source[header..line - 1].iter().any(mentions)
}

#[derive(Default)]
struct Tally {
    right: usize,
    hidden: BTreeSet<String>,
    wrong: BTreeSet<String>,
}

impl Tally {
    fn compare(&mut self, oracle: &Oracle, source: &[&str], frame: &Frame) {
        let line = frame.line;
        for (name, scalars) in &frame.variables {
            if oracle.sizes.get(&(line, name.clone())) != Some(&scalars.len()) || !is_declared(source, line, name) {
                continue;
            }
            for (index, scalar) in scalars.iter().enumerate() {
                let real = &oracle.values[&(line, name.clone(), index)];
                if real.iter().any(|it| is_uninitialized(it)) {
                    continue;
                }
                if scalar.contains("<optimized out>") {
                    self.hidden.insert(format!("line {line}: {name}"));
                } else if real.contains(scalar) {
                    self.right += 1;
                } else {
                    self.wrong.insert(format!("line {line}: scalar {index} of {name} is {scalar}, not in {real:?}"));
                }
            }
        }
    }
}

/// Checks `case.c` at each level, and returns how many values were shown at the last.
fn check(scratch: &Scratch, machine: Machine, name: &str, levels: &[&str]) -> usize {
    let target = if machine == Machine::AArch64 { "--target=aarch64-linux-gnu -static" } else { "-no-pie" };
    let flags = format!("{target} -g -w -I/usr/include/csmith case.c");
    scratch.run(&format!("clang-22 {flags} -O0 -ftrivial-auto-var-init=pattern -o oracle"));
    let oracle = Oracle::new(&trace(scratch, machine, "oracle", ORACLE_STOPS));
    let source = String::from_utf8(scratch.read("case.c")).unwrap();
    let source: Vec<&str> = source.lines().collect();
    let mut shown = 0;
    for level in levels {
        scratch.run(&format!("graver cc {flags} {level} -o program; llvm-dwarfdump-22 --verify program"));
        let mut tally = Tally::default();
        for frame in trace(scratch, machine, "program", CHECKED_STOPS).iter().flat_map(|stop| &stop.frames) {
            tally.compare(&oracle, &source, frame);
        }
        assert!(tally.wrong.is_empty(), "{name} at {level} shows wrong values: {:#?}", tally.wrong);
        let shows_all = matches!(*level, "-O0" | "-Og");
        assert!(!shows_all || tally.hidden.is_empty(), "{name} at {level} hides {:?}", tally.hidden);
        shown = tally.right;
    }
    shown
}

fn check_csmith(machine: Machine, seeds: u64) {
    let mut shown = 0;
    for seed in 1..=seeds * xtask::effort() {
        let scratch = Scratch::new();
        scratch.run(&format!("{CSMITH} --seed {seed} -o case.c; clang-22 -w -I/usr/include/csmith case.c -o plain"));
        // Csmith doesn't promise that a program ends.
        if scratch.command("timeout 2 ./plain").output().unwrap().status.success() {
            shown += check(&scratch, machine, &format!("seed {seed}"), &["-O2"]);
        }
    }
    assert!(shown > 100, "only {shown} values were shown");
}

fn check_algorithms(machine: Machine, levels: &[&str]) {
    let scratch = Scratch::new().with("case.c", include_str!("../debug/algorithms.c"));
    let shown = check(&scratch, machine, "algorithms.c", levels);
    assert!(shown > 1000, "only {shown} values were shown");
}

#[test]
fn csmith_on_x86_64() {
    check_csmith(Machine::X86_64, 6);
}

#[test]
fn csmith_on_aarch64() {
    check_csmith(Machine::AArch64, 3);
}

#[test]
fn algorithms_on_x86_64() {
    check_algorithms(Machine::X86_64, &["-O0", "-Og", "-Os", "-O3", "-O2"]);
}

#[test]
fn algorithms_on_aarch64() {
    check_algorithms(Machine::AArch64, &["-O0", "-O2"]);
}
