//! What becomes of costly constants in x86-64 code.

use crate::{Scratch, assert_contains};

fn assembly(function: &str) -> String {
    let text = format!("target triple = \"x86_64-pc-linux-gnu\"\n{function}");
    Scratch::new().with("a.ll", text).run("graver compile a.ll; objdump -d --no-show-raw-insn a.o")
}

#[test]
fn near_constants_in_several_blocks_share_one_movabs() {
    let code = assembly(
        "define void @f(ptr %p, i64 %x, i1 %c) {
           %a = xor i64 %x, 81985529216486895
           store volatile i64 %a, ptr %p
           br i1 %c, label %left, label %right
         left:
           %b = and i64 %x, 81985529216486903
           store volatile i64 %b, ptr %p
           br label %join
         right:
           store volatile i64 81985529216486887, ptr %p
           br label %join
         join:
           store volatile i64 81985529216486895, ptr %p
           ret void
         }",
    );
    assert_eq!(code.matches("movabs").count(), 1, "{code}");
}

#[test]
fn division_by_an_opaque_power_of_two_is_a_shift() {
    for (division, shift) in [("udiv", "shr"), ("sdiv", "sar")] {
        let code = assembly(&format!(
            "define i64 @f(i64 %x) {{ %c = bitcast i64 1099511627776 to i64  %r = {division} i64 %x, %c  ret i64 %r }}"
        ));
        assert_contains(&code, shift);
        assert!(!code.contains("div") && !code.contains("mul"), "{code}");
    }
}
