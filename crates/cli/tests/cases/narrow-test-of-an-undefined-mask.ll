; No mask finds a bit in a byte that is zero, whatever lies above that byte or in the mask's register.
define i1 @is_clear(i64 %word, i64 %a, i64 %b, i64 %c) noinline {
  %byte = trunc i64 %word to i8
  %masked = and i8 %byte, undef
  %is.clear = icmp eq i8 %masked, 0
  ret i1 %is.clear
}

define i32 @main() {
  %is.clear = call i1 @is_clear(i64 -256, i64 -1, i64 -1, i64 -1)
  %status = select i1 %is.clear, i32 0, i32 1
  ret i32 %status
}
