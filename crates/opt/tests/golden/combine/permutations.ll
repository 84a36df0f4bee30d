; passes: combine

define i32 @reduction(<4 x i32> %x) {
  %reversed = shufflevector <4 x i32> %x, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %reversed)
  ret i32 %sum
}

define <4 x i16> @through_a_choice(<4 x i8> %x, <4 x i16> %y) {
  %a = shufflevector <4 x i8> %x, <4 x i8> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %b = shufflevector <4 x i16> %y, <4 x i16> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %wide = zext <4 x i8> %a to <4 x i16>
  %is_odd = trunc <4 x i16> %b to <4 x i1>
  %chosen = select <4 x i1> %is_odd, <4 x i16> %wide, <4 x i16> %b
  %r = shufflevector <4 x i16> %chosen, <4 x i16> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i16> %r
}
