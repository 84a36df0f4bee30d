//! Functions that are moved into another module mean the same there, and keep their locations.

use std::process::Command;

use graver_driver::{Input, Session, Settings, Source, Unit};
use graver_interp::{Datum, Machine, Program};
use graver_ir::{Diagnostic, Locations, Mover, Type, Verifier, compare, defined};
use graver_opt::Level;

const LIBRARY: &str = include_str!("moving/library.ll");
/// Has tables of its own, in another order, and a local symbol with the name of one of the library's.
const PROGRAM: &str = include_str!("moving/program.ll");

fn read(text: &str) -> Unit {
    Session::read(text.as_bytes()).unwrap()
}

fn session() -> Session<'static> {
    Session::new(Settings { level: Level::O2, verify_each: true, ..Settings::default() })
}

fn optimized(unit: Unit) -> Unit {
    session().optimize(Input::Unit(Box::new(unit))).unwrap()
}

fn try_move(source: &Unit, names: &[&str], target: &mut Unit) -> Result<(), Diagnostic> {
    let mut mover = Mover::new(&source.module, &source.bodies, &mut target.module, &mut target.bodies)?;
    for name in names {
        let (symbol, _) = source.module.symbols.iter().find(|(_, symbol)| *symbol.name == *name.as_bytes()).unwrap();
        mover.move_definition(symbol)?;
    }
    Ok(())
}

fn moved(source: &Unit, names: &[&str], mut target: Unit) -> Unit {
    try_move(source, names, &mut target).unwrap();
    for (_, f) in defined(&target.bodies) {
        Verifier::default().check_all(&target.module, f).unwrap();
    }
    target
}

fn interpret_main(unit: &Unit) -> u64 {
    let program = Program::new(&unit.module, &unit.bodies);
    let results = Machine::new(&program).call("main", &[]).unwrap();
    assert_eq!(results[0].ty, Type::I32);
    Datum::to_u64(&results[0]).unwrap()
}

fn library_and_program() -> [Unit; 2] {
    let library = read(LIBRARY);
    [optimized(library.clone()), library].map(|library| moved(&library, &["pick", "update"], read(PROGRAM)))
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_moved_function_equals_its_original() {
    for library in [read(LIBRARY), optimized(read(LIBRARY))] {
        let program = moved(&library, &["pick", "update"], read(PROGRAM));
        let back = moved(&program, &["pick", "update"], read(""));
        for copy in [&program, &back] {
            for name in ["pick", "update"] {
                let original = (&library.module, &library.bodies);
                assert_eq!(compare::modules(original, (&copy.module, &copy.bodies), Some(name.as_bytes())), []);
            }
        }
        assert!(program.module.symbols.values().all(|symbol| *symbol.name != *b"unneeded"));
    }
}

/// `main` reads what `update` wrote, so it goes wrong if the two modules' `int` stay different alias types.
#[test]
fn moved_functions_run() {
    for program in library_and_program() {
        assert_eq!(interpret_main(&program), 42);
        assert_eq!(interpret_main(&optimized(program.clone())), 42);

        let folder = tempfile::tempdir().unwrap();
        let object = session().compile(Input::Unit(Box::new(program))).unwrap().to_object().unwrap();
        std::fs::write(folder.path().join("a.o"), object).unwrap();
        output_of(Command::new("cc").current_dir(&folder).args(["a.o", "-o", "a"]));
        assert_eq!(Command::new(folder.path().join("a")).status().unwrap().code(), Some(42));
    }
}

/// `leaf` came inlined into `bump`, which graver inlines into `update` before or after the move, and that into `main`.
#[test]
fn inlined_frames_survive_a_move() {
    for program in library_and_program() {
        let folder = tempfile::tempdir().unwrap();
        let object = session().compile(Input::Unit(Box::new(program))).unwrap().to_object().unwrap();
        std::fs::write(folder.path().join("a.o"), object).unwrap();
        let dwarfdump =
            |option| output_of(Command::new("llvm-dwarfdump-22").current_dir(&folder).args([option, "a.o"]));
        dwarfdump("--verify");
        assert!(dwarfdump("--name=calls").contains("DW_AT_location"));

        let mut symbolizer = Command::new("llvm-symbolizer-22");
        symbolizer.current_dir(&folder).args(["--obj=a.o", "--basenames"]).args((0..256).map(|at| at.to_string()));
        let stacks = output_of(&mut symbolizer);
        let expected = "leaf\nlibrary.c:2:3\nbump\nlibrary.c:5:3\nupdate\nlibrary.c:8:3\nmain\nprogram.c:21:3\n";
        assert!(stacks.contains(expected), "{stacks}");
    }
}

#[test]
fn variables_survive_a_move_and_inlining() {
    let program = moved(&read(LIBRARY), &["pick", "update"], read(PROGRAM));
    let mut unoptimized = Session::new(Settings { level: Level::O0, ..Settings::default() });
    let object = unoptimized.compile(Input::Unit(Box::new(program))).unwrap().to_object().unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.o"), object).unwrap();
    let dump = output_of(Command::new("llvm-dwarfdump-22").current_dir(&folder).arg("a.o"));
    let is_located = |entry: &&str| entry.contains("\"amount\"") && entry.contains("DW_AT_location");
    // In `update`, and in its copy in `main`.
    assert_eq!(dump.split("\n\n").filter(is_located).count(), 2, "{dump}");
}

#[test]
fn an_error_in_moved_code_names_its_input_and_line() {
    let declaration = "declare void @forbidden() \"dontcall-error\"=\"no\"\n";
    let text = LIBRARY.replace("; A test puts a call here.", "call void @forbidden(), !dbg !32") + declaration;
    let line = 1 + text.lines().position(|line| line.contains("call void @forbidden")).unwrap();
    let inputs = [("program.ll", PROGRAM), ("other.ll", "; Nothing."), ("library.ll", &text)];
    let inputs = inputs.map(|(name, text)| Source { name, bytes: text.as_bytes() });
    for library in [read(&text), optimized(read(&text))] {
        let other = moved(&library, &["pick", "update"], read("; Nothing."));
        let program = moved(&other, &["pick", "update"], read(PROGRAM));
        let failure = session().compile(Input::Unit(Box::new(program))).err().unwrap();
        let error = failure.locate_among(&inputs);
        assert_eq!(error.location(), Some(("library.ll", line, 3)), "{error}");
    }
}

#[test]
fn a_long_chain_of_inlined_calls_is_cut_short() {
    let links = 3 * usize::from(Locations::MAX_INLINED_DEPTH);
    let mut text = LIBRARY.to_string();
    for link in 0..links {
        let callee = if link == 0 { "update".into() } else { format!("link{}", link - 1) };
        let body = format!("call void @{callee}(ptr %p, i32 1), !dbg !32\nret void");
        text += &format!("define void @link{link}(ptr %p, i32 %n) alwaysinline {{\n{body}\n}}\n");
    }
    let unit = optimized(read(&text));
    let (_, f) = defined(&unit.bodies).last().unwrap();
    let chain = |node| std::iter::successors(f.locations.inlined_at(f.loc(node)), |&at| f.locations.inlined_at(at));
    let deepest = f.values().map(|node| chain(node).count()).max();
    assert_eq!(deepest, Some(Locations::MAX_INLINED_DEPTH.into()));
}

#[test]
fn a_comdat_moves_whole_and_with_its_constructor() {
    let text = "$v = comdat any
        @v = linkonce_odr global i32 0, comdat
        @guard = linkonce_odr global i8 0, comdat($v)
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @init, ptr @v }]
        @alias = alias ptr (), ptr @get
        declare i32 @personality(...)
        define internal void @init() comdat($v) { ret void }
        define ptr @get() \"target-cpu\"=\"generic\" personality ptr @personality { ret ptr @v }";
    let source = read(text);
    let copy = moved(&source, &["alias"], read(""));
    assert_eq!(compare::modules((&source.module, &source.bodies), (&copy.module, &copy.bodies), None), []);
}

#[test]
fn what_cannot_be_joined_is_refused() {
    let source = read("@v = external global i32\ndefine ptr @f() { ret ptr @v }");
    for (target, message) in [
        ("define void @f() { ret void }", "`f` is defined in both modules"),
        ("@v = thread_local global i32 0", "`v` is thread-local in only one of the modules"),
        ("target triple = \"aarch64-linux-gnu\"", "joining modules whose target triples differ is not supported"),
    ] {
        assert_eq!(try_move(&source, &["f"], &mut read(target)).unwrap_err().message(), message);
    }
}
