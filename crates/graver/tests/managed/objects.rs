//! The same programs as ELF objects for each target, with the runtime of `runtime.c`.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use graver::{Compiler, Module, OptLevel};

use crate::heap::Heap;
use crate::machine::{self, REGISTERS, interpret};
use crate::translate;

fn shell(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    let [printed, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "`{script}` ended with {}\n{printed}{errors}", output.status);
    printed
}

/// There is then no thread register, and no value of a stack map is in a register.
fn with_llvm_statepoints(module: &Module) -> Module {
    let text = module.to_string().replace("gc \"graver\"", "gc \"statepoint-example\"");
    let text = text.replace("\"graver-sets-thread\"", "").replace("call ptr @graver.thread()", "freeze ptr @heap");
    Module::parse("statepoints.ll", text + "@heap = external global [3 x i64]").unwrap()
}

fn run_programs(arch: &str) {
    let folder = tempfile::tempdir().unwrap();
    let triple = format!("{arch}-linux-gnu");
    let mut declarations = String::new();
    let mut table = String::new();
    let mut expected = Vec::new();
    for seed in 0..48 * xtask::effort() {
        let (program, name) = (machine::generate(seed), format!("program{seed}"));
        expected.push(interpret(&program, &mut Heap::new(false), 0, 0, &mut [0; REGISTERS]));
        let mut module = translate::translate(&program, &name);
        if seed % 4 == 1 {
            module = with_llvm_statepoints(&module);
        }
        module.fail_guards(seed % 7 == 0);
        let level = if seed % 11 == 0 { OptLevel::O0 } else { OptLevel::O2 };
        let object = Compiler::new().target(&triple).opt_level(level).verify_each(true).object(module);
        let object = object.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        std::fs::write(folder.path().join(format!("{name}.o")), object).unwrap();

        writeln!(declarations, "uint32_t {name}(void *);").unwrap();
        write!(table, "{{{name}, {}, {{", u8::from(seed % 3 != 0)).unwrap();
        for code in &program {
            let ops = code.iter().map(|op| format!("{{{op:?}}}, ").replace('(', ", ").replace(')', ""));
            writeln!(table, "(const Op[]){{{}{{End}}}},", ops.collect::<String>()).unwrap();
        }
        table += "}},\n";
    }
    let header = format!("{declarations}static const Program PROGRAMS[] = {{\n{table}{{0}}}};\n");
    std::fs::write(folder.path().join("programs.h"), header).unwrap();
    std::fs::write(folder.path().join("runtime.c"), include_str!("runtime.c")).unwrap();
    let emulator = if arch == std::env::consts::ARCH { String::new() } else { format!("qemu-{arch}") };
    let printed =
        shell(folder.path(), &format!("clang-22 --target={triple} -static runtime.c *.o; {emulator} ./a.out"));

    let numbers: Vec<u64> = printed.lines().map(|line| line.parse().unwrap()).collect();
    let (results, seen) = numbers.split_at(expected.len());
    assert_eq!(results, expected);
    assert!(seen.iter().all(|&count| count > 0), "collections, exits, rebuilt objects and faults: {seen:?}");
    let maps = shell(folder.path(), "llvm-readobj-22 --stackmap program1.o");
    assert!(maps.contains("Indirect") && !maps.contains("Register"), "{maps}");
    assert!(shell(folder.path(), "llvm-objdump-22 --fault-map-section *.o").contains("Fault kind: FaultingLoad"));
}

#[test]
fn x86_64() {
    run_programs("x86_64");
}

#[test]
fn aarch64() {
    run_programs("aarch64");
}
