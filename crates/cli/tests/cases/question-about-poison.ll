; Asking whether a value is a constant gives true or false, even if that value is poison.
define internal i32 @is_constant_power(i32 %n) {
  %power = shl i32 1, %n
  %answer = call i1 @llvm.is.constant.i32(i32 %power)
  %r = zext i1 %answer to i32
  ret i32 %r
}

define i32 @ask(i32 %spare) noinline {
  %r = call i32 @is_constant_power(i32 40)
  %either = or i32 %r, 7
  ret i32 %either
}

define i32 @main() {
  %r = call i32 @ask(i32 0)
  %is_wrong = icmp ne i32 %r, 7
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}

declare i1 @llvm.is.constant.i32(i32)
