; Each product lies halfway between two numbers, and an addend far below a `double`'s last place breaks the tie.
define i16 @fused(i16 %x, i16 %y, i16 %z) noinline {
  %a = bitcast i16 %x to bfloat
  %b = bitcast i16 %y to bfloat
  %c = bitcast i16 %z to bfloat
  %r = call bfloat @llvm.fma.bf16(bfloat %a, bfloat %b, bfloat %c)
  %bits = bitcast bfloat %r to i16
  ret i16 %bits
}

declare bfloat @llvm.fma.bf16(bfloat, bfloat, bfloat)

define i32 @main() {
  %up = call i16 @fused(i16 u0x3F88, i16 u0x3F88, i16 u0x0080)
  %down = call i16 @fused(i16 u0x3F88, i16 u0x3F98, i16 u0x8080)
  %tie = call i16 @fused(i16 u0x3F88, i16 u0x3F88, i16 0)
  %first = icmp ne i16 %up, u0x3F91
  %second = icmp ne i16 %down, u0x3FA1
  %third = icmp ne i16 %tie, u0x3F90
  %either = or i1 %first, %second
  %is_wrong = or i1 %either, %third
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
