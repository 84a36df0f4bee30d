//! Reading and printing make no promise that the input didn't.

use crate::formats::assemble;
use crate::{differences, read};

/// LLVM verifies the result.
fn reprint(text: &str) -> String {
    let (module, bodies) = read(text);
    let printed = graver_llvm::print_module(&module, &bodies);
    assemble(&printed);
    printed
}

#[test]
fn two_spellings_of_a_name_share_restrictions_but_no_promises() {
    let twins = r#"
        declare i32 @pure(ptr nonnull) memory(none) declare i32 @"\01pure"(ptr)
        declare void @jumps() declare void @"\01jumps"() returns_twice
        declare void @weak() declare extern_weak void @"\01weak"()
        @fixed = external constant i8 @"\01fixed" = external global i8
        define void @f() { call i32 @"\01pure"(ptr null) call void @"\01jumps"() ret void }"#;
    let merged = "
        declare i32 @pure(ptr)
        declare void @jumps() returns_twice
        declare extern_weak void @weak()
        @fixed = external global i8
        define void @f() { call i32 @pure(ptr null) call void @jumps() ret void }";
    let for_linux = |text: &str| format!("target triple = \"x86_64-unknown-linux-gnu\" {text}");
    assert_eq!(differences(for_linux(twins), for_linux(merged)), []);
}

#[test]
fn a_call_that_only_reads_may_still_read_inaccessible_memory() {
    let text = "declare i8 @get() memory(inaccessiblemem: readwrite)
        define i8 @f() { %a = call i8 @get() memory(read) ret i8 %a }";
    let printed = reprint(text);
    assert!(printed.contains("call i8 @get() memory(argmem: read, inaccessiblemem: read)"), "{printed}");
    assert_eq!(differences(text, printed), []);
}

#[test]
fn an_argument_that_is_not_written_to_is_not_printed_as_writable() {
    let text = "declare void @g(ptr writable)
        define void @f(ptr %p) { call void @g(ptr readonly %p) call void @g(ptr %p) memory(read) ret void }";
    assert_eq!(differences(text, reprint(text)), []);
}
