//! Managed code as text: LLVM's conventions, the tables in objects, and mistakes.

use crate::{Scratch, assert_contains};

const TARGETS: [&str; 2] = ["x86_64-linux-gnu", "aarch64-linux-gnu"];

const DECLARATIONS: &str = r#"
declare void @llvm.experimental.guard(i1, ...)
declare i64 @llvm.experimental.deoptimize.i64(...)
declare void @graver.publish(ptr addrspace(1))
declare void @collect()
declare void @throw() noreturn
"#;

fn with_module(functions: &str) -> Scratch {
    Scratch::new().with("a.ll", format!("{DECLARATIONS}{functions}"))
}

#[test]
fn statepoints_are_laid_out_as_llvm_does() {
    let scratch = with_module(
        r#"define i64 @f(ptr addrspace(1) %object, i64 %x) gc "statepoint-example" {
          call void @collect() [ "deopt"(i32 7, i64 %x, i64 1099511627776) ]
          %field = load i64, ptr addrspace(1) %object
          ret i64 %field
        }"#,
    );
    // Where on the stack a value lies is each compiler's own business.
    let summary =
        "llvm-readobj-22 --stackmap a.o | sed -n 's/Indirect.*,/Indirect,/; s/, instruction.*//; /Record ID/,$p'";
    for target in TARGETS {
        let ours = scratch.run(&format!("graver compile --target {target} a.ll -o a.o; {summary}"));
        let llvm =
            format!("opt-22 -passes=rewrite-statepoints-for-gc a.ll | llc-22 -mtriple={target} -filetype=obj -o a.o");
        assert_contains(&ours, "Indirect");
        assert_eq!(ours, scratch.run(&format!("{llvm}; {summary}")));
    }
}

#[test]
fn a_null_check_is_implicit_only_before_a_near_access() {
    let cases = [
        ("", "i64 0", "%value = load i32, ptr addrspace(1) %at", Some("FaultingLoad")),
        ("", "i64 4092", "%value = load i32, ptr addrspace(1) %at", Some("FaultingLoad")),
        ("", "i64 8", "store i32 %x, ptr addrspace(1) %at\n%value = add i32 %x, 0", Some("FaultingStore")),
        (
            "%sum = mul i32 %x, %x",
            "i64 8",
            "%old = load i32, ptr addrspace(1) %at\n%value = xor i32 %old, %sum",
            Some("FaultingLoad"),
        ),
        ("", "i64 4096", "%value = load i32, ptr addrspace(1) %at", None),
        ("", "i64 -8", "%value = load i32, ptr addrspace(1) %at", None),
        ("", "i32 %x", "%value = load i32, ptr addrspace(1) %at", None),
        ("call void @collect()", "i64 8", "%value = load i32, ptr addrspace(1) %at", None),
        ("store i32 %x, ptr %other", "i64 8", "%value = load i32, ptr addrspace(1) %at", None),
    ];
    for (between, offset, access, fault) in cases {
        let scratch = with_module(&format!(
            r#"define i32 @f(ptr addrspace(1) %object, i32 %x, ptr %other) gc "graver" {{
              %is_null = icmp eq ptr addrspace(1) %object, null
              br i1 %is_null, label %null, label %go, !make.implicit !{{}}
            go:
              {between}
              %at = getelementptr i8, ptr addrspace(1) %object, {offset}
              {access}
              ret i32 %value
            null:
              call void @throw()
              unreachable
            }}"#
        ));
        for target in TARGETS {
            let script =
                format!("graver compile --target {target} a.ll -o a.o; llvm-objdump-22 -d --fault-map-section a.o");
            let listing = scratch.run(&script);
            let found = listing.split("Fault kind: ").nth(1).and_then(|rest| rest.split(',').next());
            assert_eq!(found, fault, "{listing}");
            assert_eq!(["test", "cbz", "cbnz"].iter().any(|it| listing.contains(it)), fault.is_none(), "{listing}");
        }
    }
}

#[test]
fn a_barrier_is_one_instruction_or_none() {
    let scratch = with_module(
        r#"define void @f(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr %shared) gc "graver" {
          store i32 1, ptr addrspace(1) %a
          call void @graver.publish(ptr addrspace(1) %a)
          store i32 2, ptr addrspace(1) %b
          call void @graver.publish(ptr addrspace(1) %b)
          store ptr addrspace(1) %a, ptr %shared
          ret void
        }"#,
    );
    let [x64, a64] = TARGETS.map(|target| {
        let listing =
            "llvm-objdump-22 -d --no-show-raw-insn a.o | grep '^ *[0-9a-f]*:' | cut -f2 | grep -v mov | xargs";
        scratch.run(&format!("graver compile --target {target} a.ll -o a.o; {listing}"))
    });
    assert_eq!([x64, a64], ["retq\n", "str str dmb str ret\n"]);
    assert_contains(&scratch.run("llvm-objdump-22 -d a.o"), "dmb\tishst");
}

const GUARDED: &str = r#"
declare ptr @graver.thread()
declare void @graver.guard(i1, ...)
declare i32 @length(ptr addrspace(1)) "graver-role"="pure" "graver-folds"="new=%0"
define i64 @f(ptr addrspace(1) %object, i64 %x, i64 %y) gc "graver" {
  %thread = call ptr @graver.thread()
  %length = call i32 @length(ptr addrspace(1) %object)
  store i32 %length, ptr %thread
  call void @graver.publish(ptr addrspace(1) %object)
  %holds = icmp ne i64 %x, 0
  call void (i1, ...) @graver.guard(i1 %holds, i32 3) [ "graver.frame"(i64 1, i64 2, i64 %x, i64 %y), "graver.frame"(i64 5, i64 6) ], !make.implicit !{}
  %result = call i64 (...) @llvm.experimental.deoptimize.i64(i32 4) [ "deopt"(i64 %x) ]
  ret i64 %result
}"#;

#[test]
fn diff_sees_every_part_of_an_operation() {
    let scratch = with_module(GUARDED);
    scratch.run("graver opt --passes dce a.ll -o b.ll; graver diff a.ll b.ll; opt-22 -passes=verify b.ll -o /dev/null");
    scratch.run("llvm-as-22 a.ll; graver diff a.ll a.bc");
    let changes = [
        ("i64 1, i64 2,", "i64 9, i64 2,"),
        ("i64 1, i64 2,", "i64 1, i64 9,"),
        ("i64 2, i64 %x, i64 %y", "i64 2, i64 %y, i64 %x"),
        ("%y), \"graver.frame\"(i64 5,", "%y, i64 5,"),
        ("i32 3", "i32 9"),
        (", !make.implicit !{}", ""),
        ("\"pure\"", "\"once\""),
        ("new=%0", "new=%1"),
        ("publish(ptr addrspace(1) %object)", "publish(ptr addrspace(1) null)"),
    ];
    for (old, new) in changes {
        with_module(GUARDED)
            .with("b.ll", format!("{DECLARATIONS}{}", GUARDED.replace(old, new)))
            .fail(1, "graver diff a.ll b.ll");
    }
}

#[test]
fn mistakes_are_located() {
    let cases = [
        ("%bits = ptrtoint ptr addrspace(1) %object to i64", "between a reference and an integer"),
        ("%made = inttoptr i64 %x to ptr addrspace(1)", "between a reference and an integer"),
        ("call void (i1, ...) @llvm.experimental.guard(i1 true)", "needs a state"),
        ("call void @collect() [ \"graver.frame\"(i64 %x, i64 0) ]", "a method and a position"),
        ("call void @collect() [ \"deopt\"(i128 1) ]", "type `i128`"),
        ("call void @collect() [ \"deopt\"(ptr addrspace(3) null) ]", "an object that its state lacks"),
        ("call void @collect() [ \"gc-live\"(ptr addrspace(1) %object) ]", "`gc-live`"),
    ];
    for (line, expected) in cases {
        let function =
            format!("define void @f(ptr addrspace(1) %object, i64 %x) gc \"graver\" {{\n{line}\nret void\n}}");
        let message = with_module(&function).fail(1, "graver compile a.ll -o a.o");
        assert_contains(&message, expected);
        assert_contains(&message, "a.ll:8:");
    }
}

#[test]
fn a_reference_stays_in_a_variable_only_if_the_runtime_has_its_address() {
    let cases = [
        ("", "%array", true),
        ("call void @llvm.memset.p0.i64(ptr %array, i8 0, i64 3200, i1 false)", "%array", true),
        ("%either = select i1 %c, ptr %array, ptr %other", "%either", true),
        ("call void @add_roots(ptr %array)", "%array", false),
        ("%either = select i1 %c, ptr %array, ptr %other\ncall void @add_roots(ptr %either)", "%array", false),
    ];
    for (line, source, is_refused) in cases {
        let scratch = with_module(&format!(
            r#"declare void @add_roots(ptr)
            define ptr addrspace(1) @f(ptr addrspace(1) %object, i64 %i, i64 %j, i1 %c, ptr %other) gc "graver" {{
              %array = alloca [400 x ptr addrspace(1)]
              {line}
              %to = getelementptr ptr addrspace(1), ptr %array, i64 %i
              store ptr addrspace(1) %object, ptr %to
              call void @collect()
              %from = getelementptr ptr addrspace(1), ptr {source}, i64 %j
              %found = load ptr addrspace(1), ptr %from
              ret ptr addrspace(1) %found
            }}"#
        ));
        if is_refused {
            assert_contains(&scratch.fail(1, "graver compile a.ll -o a.o"), "must stay in memory");
        } else {
            scratch.run("graver compile a.ll -o a.o");
        }
    }
}
