//! Rare input reads as its plain equivalent does, from text and from bitcode.

use crate::differences;
use crate::formats::assemble;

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
