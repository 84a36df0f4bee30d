use graver_ir::Op;
use graver_ir::values::{KnownBits, known_bits};

const DEPTH: u32 = 6;

/// What is known of the `i32` that a function returns.
fn known_bits_of_result(body: &str) -> KnownBits {
    let source = format!("define i32 @f(i32 %x, i64 %wide, i1 %c, ptr %p) {{\n{body}\n}}\n!0 = !{{i32 0, i32 100}}");
    let (module, bodies) = graver_llvm::read(source.as_bytes()).unwrap();
    let f = bodies.values().flatten().next().unwrap();
    let exit = f.blocks().map(|block| f.terminator(block)).find(|&node| f.op(node) == Op::Return).unwrap();
    known_bits(f, &module, f.operand(exit, 0), DEPTH)
}

fn known_bits_of_recurrence(start: i32, next: &str) -> KnownBits {
    known_bits_of_result(&format!(
        "entry:
           br label %loop
         loop:
           %i = phi i32 [ {start}, %entry ], [ %next, %loop ]
           %next = {next}
           br i1 %c, label %loop, label %exit
         exit:
           ret i32 %i"
    ))
}

#[test]
fn a_recurrence_is_non_negative_only_if_it_starts_so_and_cannot_wrap() {
    assert!(known_bits_of_recurrence(0, "add nsw i32 %i, 1").is_non_negative());
    assert!(known_bits_of_recurrence(9, "sub nuw i32 %i, %x").is_non_negative());
    assert!(!known_bits_of_recurrence(-1, "add nsw i32 %i, 1").is_non_negative());
    for next in ["add i32 %i, 1", "add nuw i32 %i, 1", "add nsw i32 %i, -1", "add nsw i32 %i, %x", "sub nsw i32 %i, 1"]
    {
        assert!(!known_bits_of_recurrence(0, next).is_non_negative(), "{next}");
    }
}

#[test]
fn a_recurrence_keeps_the_low_zeros_that_its_start_and_step_share() {
    assert_eq!(known_bits_of_recurrence(8, "add i32 %i, 4").trailing_zeros(), 2);
    assert_eq!(known_bits_of_recurrence(2, "sub i32 %i, 16").trailing_zeros(), 1);
    assert_eq!(known_bits_of_recurrence(8, "sub i32 4, %i").ones, 0);
    assert_eq!(known_bits_of_recurrence(8, "add i32 %i, %x").trailing_zeros(), 0);
}

#[test]
fn metadata_and_flags_give_high_zeros() {
    assert_eq!(known_bits_of_result("%v = load i32, ptr %p, !range !0\nret i32 %v").leading_zeros(), 25);
    assert!(known_bits_of_result("%v = trunc nuw nsw i64 %wide to i32\nret i32 %v").is_non_negative());
    assert!(!known_bits_of_result("%v = trunc nuw i64 %wide to i32\nret i32 %v").is_non_negative());
}

#[test]
fn nothing_is_known_of_a_frozen_value() {
    let known = known_bits_of_result("%v = load i32, ptr %p, !range !0\n%w = freeze i32 %v\nret i32 %w");
    assert_eq!(known, KnownBits::unknown(32));
}
