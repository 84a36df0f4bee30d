//! Linking in memory.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::thread;

use graver::{Code, ErrorKind, Jit};

use crate::{call, new_jit, parse};

fn add_constant(jit: &Jit, name: &str, constant: i64) -> Code {
    jit.add(parse(&format!("define i64 @{name}(i64 %x) {{ %r = add i64 %x, {constant}\n ret i64 %r }}"))).unwrap()
}

const CALLS_G: &str = "declare i64 @g(i64)\ndefine i64 @f(i64 %x) { %r = call i64 @g(i64 %x)\n ret i64 %r }";

#[test]
fn symbols_are_found_in_order() {
    extern "C" fn by_resolver(_: i64) -> i64 {
        1
    }
    extern "C" fn by_definition(_: i64) -> i64 {
        2
    }
    let jit = new_jit().resolver(|name| (name == "g").then_some(by_resolver as *const u8));
    let g_now = || call(&jit.add(parse(CALLS_G)).unwrap(), "f", 0);
    assert_eq!(g_now(), 1);
    jit.define("g", by_definition as *const u8);
    assert_eq!(g_now(), 2);
    let older = add_constant(&jit, "g", 3);
    let newer = add_constant(&jit, "g", 4);
    assert_eq!(g_now(), 4);
    drop(newer);
    assert_eq!(g_now(), 3);
    drop(older);
    assert_eq!(g_now(), 2);
}

#[test]
fn a_missing_symbol_is_an_error_at_its_declaration() {
    let error = new_jit().add(parse(CALLS_G)).unwrap_err();
    assert_eq!((error.kind(), error.location().map(|at| at.1)), (ErrorKind::Link, Some(1)));
}

#[test]
fn code_keeps_alive_what_it_uses() {
    let jit = new_jit();
    let g = add_constant(&jit, "g", 5);
    let f = jit.add(parse(CALLS_G)).unwrap();
    drop((g, jit));
    assert_eq!(call(&f, "f", 1), 6);
}

#[test]
fn data_is_reached_at_any_distance() {
    let jit = new_jit();
    let on_stack = 42i64;
    jit.define("far", (&raw const on_stack).cast());
    jit.define("nowhere", 0x10 as *const u8);
    let text =
        "@far = external dso_local global i64\n@nowhere = external hidden global i8\n@absent = extern_weak global i8
        @aligned = global i8 1, align 65536
        define i64 @f(i64 %x) {
          %a = load i64, ptr @far
          %b = add i64 %a, ptrtoint (ptr @nowhere to i64)
          %c = add i64 %b, ptrtoint (ptr @absent to i64)
          ret i64 %c
        }";
    let code = jit.add(parse(text)).unwrap();
    assert_eq!(call(&code, "f", 0), 42 + 0x10);
    assert_eq!(code.address("aligned").unwrap().addr() % 65536, 0);
}

#[test]
fn no_page_is_writable_and_executable_or_shared() {
    let text = "@variable = global i8 1\n@constant = constant ptr @f\ndefine void @f() { ret void }";
    let code = new_jit().add(parse(text)).unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let protection = |name| {
        let address = code.address(name).unwrap().addr();
        let end = |line: &str| usize::from_str_radix(line.split(['-', ' ']).nth(1).unwrap(), 16).unwrap();
        maps.lines().find(|line| address < end(line)).unwrap().split(' ').nth(1).unwrap()
    };
    assert_eq!(["f", "variable"].map(protection), ["r-xp", "rw-p"]);
    // qemu lists read-only pages together with the code before them.
    assert!(protection("constant") == "r--p" || cfg!(target_arch = "aarch64") && protection("constant") == "r-xp");
}

#[test]
fn each_thread_has_its_own_variables() {
    let counter = |declaration: &str, name: &str| {
        format!(
            "@count = {declaration}
            define i64 @{name}(i64 %x) {{
              %p = call ptr @llvm.threadlocal.address(ptr @count)
              %old = load i64, ptr %p
              %new = add i64 %old, %x
              store i64 %new, ptr %p
              ret i64 %new
            }}"
        )
    };
    let jit = new_jit();
    for _ in 0..2 {
        let owner =
            jit.add(parse(&counter("dso_local thread_local(localexec) global i64 100, align 64", "f"))).unwrap();
        let user = jit.add(parse(&counter("external thread_local global i64", "g"))).unwrap();
        assert_eq!([call(&owner, "f", 1), call(&user, "g", 1)], [101, 102]);
        for _ in 0..3 {
            thread::scope(|scope| _ = scope.spawn(|| assert_eq!(call(&user, "g", 5), 105)));
        }
        assert_eq!(call(&owner, "f", 1), 103);
    }
}

#[test]
fn constructors_run_when_asked_and_destructors_on_drop() {
    static LOG: AtomicI64 = AtomicI64::new(0);
    extern "C" fn note(digit: i64) {
        LOG.store(10 * LOG.load(SeqCst) + digit, SeqCst);
    }
    let text = "declare void @note(i64)\ndeclare i32 @atexit(ptr)
        define internal void @early() { call void @note(i64 1)\n ret void }
        define internal void @late() { call void @note(i64 2)\n call i32 @atexit(ptr @handler)\n ret void }
        define internal void @handler() { call void @note(i64 3)\n ret void }
        define internal void @last() { call void @note(i64 4)\n ret void }
        %entry = type { i32, ptr, ptr }
        @llvm.global_ctors = appending global [2 x %entry] [%entry { i32 65535, ptr @late, ptr null }, %entry { i32 101, ptr @early, ptr null }]
        @llvm.global_dtors = appending global [1 x %entry] [%entry { i32 65535, ptr @last, ptr null }]";
    let jit = new_jit();
    jit.define("note", note as *const u8);
    drop(jit.add(parse(text)).unwrap());
    let code = jit.add(parse(text)).unwrap();
    assert_eq!(LOG.load(SeqCst), 0);
    // SAFETY: They only call `note`.
    unsafe { code.construct() };
    assert_eq!(LOG.load(SeqCst), 12);
    drop(code);
    assert_eq!(LOG.load(SeqCst), 1234);
}

#[test]
fn a_function_is_replaced_while_other_threads_call_it() {
    let jit = new_jit();
    let is_over = AtomicBool::new(false);
    let mut versions = vec![add_constant(&jit, "version", 0)];
    let entry = jit.add_entry("g", versions[0].address("version").unwrap()).unwrap();
    let caller = jit.add(parse(CALLS_G)).unwrap();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let mut last = 0;
                while !is_over.load(SeqCst) {
                    let seen = call(&caller, "f", 0);
                    assert!(seen >= last);
                    last = seen;
                }
            });
        }
        for number in 1..=50 {
            versions.push(add_constant(&jit, "version", number));
            // SAFETY: All versions have one type, and outlive the callers.
            unsafe { entry.redirect(versions[number as usize].address("version").unwrap()) };
        }
        is_over.store(true, SeqCst);
    });
    assert_eq!(call(&caller, "f", 0), 50);
}

#[test]
fn threads_compile_and_call_at_once() {
    let jit = &new_jit();
    thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                (0..200).for_each(|n| assert_eq!(call(&add_constant(jit, "f", n), "f", thread), n + thread))
            });
        }
    });
}

#[test]
fn the_perf_map_names_functions() {
    let code = add_constant(&new_jit().perf_map(true).register_with_gdb(true), "for_perf", 1);
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let start = format!("{:x} ", code.address("for_perf").unwrap().addr());
    assert!(map.lines().any(|line| line.starts_with(&start) && line.ends_with(" for_perf")), "{map}");
}

#[test]
fn code_lists_its_symbols() {
    let text = "@table = internal global [3 x i64] zeroinitializer\ndefine ptr @f() { ret ptr @table }";
    let jit = new_jit();
    let code = jit.add(parse(text)).unwrap();
    let [f, table] = &code.symbols()[..] else { panic!("{:?}", code.symbols()) };
    assert_eq!((&*f.name, f.address, f.is_function), ("f", code.address("f").unwrap().addr(), true));
    assert_eq!((&*table.name, table.size, table.is_function), ("table", 24, false));
    let names_at = |address: usize| jit.frames_at(address as *const u8).into_iter().map(|frame| frame.function);
    assert!(names_at(f.address + f.size - 1).eq(["f"]));
    assert_eq!(names_at(f.address + f.size).chain(names_at(table.address)).count(), 0);
}

#[test]
fn panics_cross_many_modules_while_others_come_and_go() {
    extern "C-unwind" fn fail(_: i64) -> i64 {
        std::panic::resume_unwind(Box::new(()))
    }
    let jit = new_jit();
    jit.define("g", fail as *const u8);
    let stored = jit.precompile(parse(CALLS_G)).unwrap();
    // SAFETY: The bytes were just made.
    let add = || unsafe { jit.load(&stored) }.unwrap();
    let (lasting, mut passing): (Vec<Code>, Vec<Code>) = (0..1000).map(|_| (add(), add())).unzip();
    let unwind_all = |codes: &[Code]| {
        for code in codes {
            assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call(code, "f", 0))).is_err());
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| (0..3).for_each(|_| unwind_all(&lasting)));
        for step in 0..3000 {
            passing.swap_remove(step * 7 % passing.len());
            passing.push(add());
        }
    });
    unwind_all(&passing);
}

#[test]
fn the_greatest_alignment_is_refused() {
    let error = new_jit().add(parse("define void @f() align 4294967296 { ret void }")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
}

#[test]
fn a_symbol_ends_with_its_section() {
    let text = r#"define void @f() {
          call void asm sideeffect ".globl big; .type big,%function; big: nop; .size big, 0x7ffffff0", ""()
          ret void
        }"#;
    let folder = tempfile::tempdir().unwrap();
    let code = new_jit().jitdump(folder.path()).add(parse(text)).unwrap();
    let ends: Vec<usize> = code.symbols().iter().map(|symbol| symbol.address + symbol.size).collect();
    assert_eq!(ends, [ends[0]; 2]);
}

#[test]
fn a_section_that_is_not_loaded_has_no_address() {
    let add = |rest: &str| new_jit().add(parse(&format!("@map = global i64 7, section \"__llvm_covmap\"\n{rest}")));
    let code = add("define void @f() { ret void }").unwrap();
    assert!(code.address("map").is_err());
    assert_eq!(code.symbols().len(), 1);

    let error = add("@user = global ptr @map").unwrap_err();
    assert!(error.message().contains("`__llvm_covmap`, which is not loaded"), "{error}");
    let error = add("@__start___llvm_covmap = external global i8\n@user = global ptr @__start___llvm_covmap");
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Link);
}
