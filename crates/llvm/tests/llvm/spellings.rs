//! Rare input reads as its plain equivalent does, from text and from bitcode.

use crate::formats::assemble;
use crate::{differences, read};

fn check_same(rare: &str, plain: &str) {
    assert_eq!(differences(rare, plain), []);
    assert_eq!(differences(assemble(rare), assemble(plain)), []);
}

#[test]
fn an_initializer_may_cast_an_address_to_a_segment() {
    check_same(
        "@g = global i8 0 @p = global ptr addrspace(256) addrspacecast (ptr @g to ptr addrspace(256))",
        "@g = global i8 0 @p = global ptr @g",
    );
}

#[test]
fn embedded_bitcode_is_plain_data() {
    let text = r#"
        @llvm.embedded.module = private constant [2 x i8] c"BC", section ".llvmbc"
        @llvm.compiler.used = appending global [1 x ptr] [ptr @llvm.embedded.module], section "llvm.metadata"
    "#;
    for (module, bodies) in [read(text), read(assemble(text))] {
        let printed = graver_llvm::print_module(&module, &bodies);
        assert!(printed.contains(r#"section ".llvmbc""#), "{printed}");
        assert!(module.symbols.values().all(|symbol| symbol.is_retained));
    }
}
