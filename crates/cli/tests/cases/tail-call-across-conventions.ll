; Four words come back in registers by `swiftcc`, and in memory by the C convention of x86-64.
define i256 @in_memory(i256 %x) noinline {
  %r = shl i256 %x, 200
  ret i256 %r
}

define swiftcc i256 @in_registers(i256 %x) noinline {
  %r = tail call i256 @in_memory(i256 %x)
  ret i256 %r
}

define i256 @in_memory_again(i256 %x) noinline {
  %r = tail call swiftcc i256 @in_registers(i256 %x)
  ret i256 %r
}

define i32 @main() {
  %r = call i256 @in_memory_again(i256 5)
  %top = lshr i256 %r, 200
  %is_wrong = icmp ne i256 %top, 5
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
