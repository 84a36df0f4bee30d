; Operands of assembly in the registers that are never allocated.
target triple = "aarch64-unknown-linux-gnu"

define i64 @inputs(i64 %a, i32 %b, i64 %c) noinline {
  %r = call i64 asm "sub $0, x16, ${2:w}, uxtw\0Aadd $0, $0, x30", "=&r,{x16},{w17},{lr}"(i64 %a, i32 %b, i64 %c)
  ret i64 %r
}

define i64 @outputs(i64 %a) noinline {
  %both = call { i64, i64 } asm "add x17, $2, 1\0Aadd $1, $2, 2", "=&{x17},=&{lr},r"(i64 %a)
  %first = extractvalue { i64, i64 } %both, 0
  %second = extractvalue { i64, i64 } %both, 1
  %r = mul i64 %first, %second
  ret i64 %r
}

; The copy for the second tie may overwrite the source of the first.
define i64 @tied(i64 %a, i64 %b) noinline {
  %both = call { i64, i64 } asm "add x16, x16, x16\0Aadd $0, $0, 1", "=r,={x16},0,1"(i64 %b, i64 %a)
  %first = extractvalue { i64, i64 } %both, 0
  %second = extractvalue { i64, i64 } %both, 1
  %r = sub i64 %first, %second
  ret i64 %r
}

define i32 @main() {
  %inputs = call i64 @inputs(i64 50, i32 8, i64 300)
  %outputs = call i64 @outputs(i64 5)
  %tied = call i64 @tied(i64 3, i64 70)
  %first = icmp ne i64 %inputs, 342
  %second = icmp ne i64 %outputs, 42
  %third = icmp ne i64 %tied, 65
  %either = or i1 %first, %second
  %is_wrong = or i1 %either, %third
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
