; Inputs of assembly that must be in memory, but are given as values.
target triple = "aarch64-unknown-linux-gnu"

define i64 @sum(i64 %a, double %b) noinline {
  %r = call i64 asm "ldr $0, $1\0Aldr x9, $2\0Aadd $0, $0, x9", "=&r,m,m,~{x9}"(i64 %a, double %b)
  ret i64 %r
}

define i32 @main() {
  %sum = call i64 @sum(i64 7, double 2.0)
  %is_wrong = icmp ne i64 %sum, u0x4000000000000007
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
