//! A random program still passes its own check after the optimizer, and when printed and read again.

use std::collections::HashMap;
use std::sync::Mutex;

use graver_driver::{Input, Session, Settings};
use graver_ir::{Function, Module, Op, SymbolId, Value};
use graver_opt::{Level, Outcome, RemarkLog, Topic};

#[test]
fn optimized_programs_keep_their_checksums() {
    for seed in 0..100 {
        let text = graver_random::program(seed);
        let mut session = Session::new(Settings { level: Level::O3, verify_each: true, ..Settings::default() });
        let Ok(unit) = session.optimize(Input::Source(text.as_bytes())) else { panic!("program {seed} is refused") };
        let (module, bodies) =
            graver_llvm::read(graver_llvm::print_module(&unit.module, &unit.bodies).as_bytes()).unwrap();
        assert_eq!(graver_random::interpret(&module, &bodies, "main"), Ok(0), "program {seed}");
    }
}

#[test]
fn each_transformation_of_nests_is_made_and_keeps_the_checksum() {
    let log = RemarkLog::new([(Topic::Nests, Outcome::Done)]).unwrap();
    let mut messages = String::new();
    for seed in 0..60 {
        let text = graver_random::loop_program(seed);
        let settings = Settings { level: Level::O3, verify_each: true, remarks: Some(&log), ..Settings::default() };
        let mut session = Session::new(Settings { triple: Some("x86_64-linux-gnu"), ..settings });
        let Ok(unit) = session.optimize(Input::Source(text.as_bytes())) else { panic!("program {seed} is refused") };
        assert_eq!(graver_random::interpret(&unit.module, &unit.bodies, "main"), Ok(0), "program {seed}");
        messages.extend(log.take().into_iter().map(|remark| remark.message + "\n"));
    }
    for word in ["interchanged", "vectorized", "jammed", "fused"] {
        assert!(messages.contains(word), "nothing was {word}:\n{messages}");
    }
}

type Trace = fn(&Function, Value) -> bool;

/// Each pass, with the nodes whose number changes when it does its main work.
const TRACES: [(&str, Trace); 4] = [
    ("vectorize", |f, node| f.op(node) == Op::Load && f.ty(node).is_vector()),
    ("loop-idioms", |f, node| matches!(f.op(node), Op::MemCopy | Op::MemMove | Op::MemSet)),
    ("licm", |f, node| matches!(f.op(node), Op::Load | Op::Store)),
    ("memcpy-opt", |f, node| f.op(node) == Op::MemCopy),
];

/// Programs that no pass can do anything with would pass every other test.
#[test]
fn loop_and_memory_passes_find_work() {
    let counts = Mutex::new(HashMap::new());
    let changes = Mutex::new([0; TRACES.len()]);
    let observer = |pass: &'static str, _: &Module, symbol: SymbolId, f: &Function| {
        let nodes = || f.blocks().flat_map(|block| f.nodes(block));
        let after = TRACES.map(|(_, is_trace)| nodes().filter(|&node| is_trace(f, node)).count());
        let before = counts.lock().unwrap().insert(symbol, after);
        if let Some(index) = TRACES.iter().position(|&(name, _)| name == pass)
            && before.is_some_and(|before| before[index] != after[index])
        {
            changes.lock().unwrap()[index] += 1;
        }
    };
    let programs = (0..200).map(|seed| (seed, graver_random::program(seed)));
    let with_arrays = programs.filter(|(_, text)| text.contains("@mmap(") && text.contains("@left = "));
    for (seed, text) in with_arrays.take(30) {
        let mut session = Session::new(Settings { observer: Some(&observer), ..Settings::default() });
        assert!(session.optimize(Input::Source(text.as_bytes())).is_ok(), "program {seed} is refused");
    }
    for ((pass, _), changed) in TRACES.into_iter().zip(changes.into_inner().unwrap()) {
        println!("{pass} changed {changed} functions");
        assert!(changed >= 3, "{pass} changed only {changed} functions");
    }
}

#[test]
fn joined_programs_fail_if_any_one_does() {
    let status = |programs: &[String]| {
        let text = graver_random::joined(programs.iter().map(String::as_str));
        let (module, bodies) = graver_llvm::read(text.as_bytes()).unwrap();
        graver_random::interpret(&module, &bodies, "main")
    };
    let mut programs: Vec<String> = (0..8).map(graver_random::program).collect();
    assert_eq!(status(&programs), Ok(0));
    programs[3] = programs[3].replace("%differs = icmp ne", "%differs = icmp eq");
    assert_eq!(status(&programs), Ok(1));
}
