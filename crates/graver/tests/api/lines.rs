//! Source lines from the builder.

use graver::{Compiler, Module, Signature, Type};
use xtask::{command, output};

use crate::{call, new_jit};

/// `outer` calls `inner` on line 21, which calls `probe` on line 11.
fn sample(has_lines: bool) -> Module {
    let mut module = Module::new();
    let signature = Signature::new(&[Type::I64], &[Type::I64]);
    let [probe, inner, outer] =
        ["probe", "inner", "outer"].map(|name| module.declare_function(name, &signature).unwrap());
    for (function, callee, line) in [(inner, probe, 10), (outer, inner, 20)] {
        let mut b = module.define(function);
        let mut value = b.param(0);
        for step in 0..3 {
            if has_lines {
                b.set_line("/queries/q.sql", line + step, 5);
            }
            value = if step == 1 { b.call(callee, &[value])[0] } else { b.mul(value, b.param(0)) };
        }
        b.ret(&[value]);
        b.finish().unwrap();
    }
    module
}

extern "C" fn probe(value: i64) -> i64 {
    value
}

#[test]
fn each_address_has_its_line_and_its_inlined_calls() {
    let folder = tempfile::tempdir().unwrap();
    let jit = new_jit().jitdump(folder.path());
    jit.define("probe", probe as *const u8);
    let code = jit.add(sample(true)).unwrap();
    assert_eq!(call(&code, "outer", 2), 128);
    let outer = code.symbols().into_iter().find(|symbol| symbol.name == "outer").unwrap();
    let stack_at = |address| {
        let frames = jit.frames_at(address as *const u8).into_iter();
        frames.map(|frame| format!("{}:{}", frame.function, frame.line)).collect::<Vec<_>>().join(" ")
    };
    let stacks: Vec<String> = (outer.address..outer.address + outer.size).map(stack_at).collect();
    assert!(
        stacks.iter().any(|it| it == "inner:11 outer:21") && stacks.iter().any(|it| it == "outer:22"),
        "{stacks:?}"
    );

    let dump = std::fs::read(folder.path().join(format!("jit-{}.dump", std::process::id()))).unwrap();
    let entry = [&22u32.to_ne_bytes()[..], &[0; 4], b"/queries/q.sql\0"].concat();
    assert!(dump.windows(entry.len()).any(|window| window == entry));
}

#[test]
fn an_object_has_the_same_code_and_valid_dwarf() {
    let folder = tempfile::tempdir().unwrap();
    let listings = [false, true].map(|has_lines| {
        std::fs::write(folder.path().join("a.o"), Compiler::new().object(sample(has_lines)).unwrap()).unwrap();
        output(command!("llvm-objdump-22", "-d", "a.o").current_dir(&folder)).unwrap()
    });
    assert_eq!(listings[0], listings[1]);
    output(command!("llvm-dwarfdump-22", "--verify", "a.o").current_dir(&folder)).unwrap();
    let lines = output(command!("llvm-objdump-22", "-dl", "a.o").current_dir(&folder)).unwrap();
    assert!(lines.contains("/queries/q.sql:22"), "{lines}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn gdb_shows_the_lines() {
    const VARIABLE: &str = "GRAVER_TEST_IS_DEBUGGED";
    if std::env::var_os(VARIABLE).is_some() {
        let jit = new_jit().register_with_gdb(true);
        jit.define("probe", probe as *const u8);
        return assert_eq!(call(&jit.add(sample(true)).unwrap(), "outer", 2), 128);
    }
    let mut gdb = std::process::Command::new("gdb");
    gdb.args(["-nx", "-batch", "-ex", "set breakpoint pending on", "-ex", "break q.sql:11", "-ex", "run", "-ex", "bt"]);
    gdb.arg("--args").arg(std::env::current_exe().unwrap()).arg("gdb_shows_the_lines").env(VARIABLE, "1");
    let printed = output(&mut gdb).unwrap();
    assert!(
        printed.contains("inner () at /queries/q.sql:11") && printed.contains("outer () at /queries/q.sql:21"),
        "{printed}"
    );
}
