; A move that clears the upper half of a register must not ask for aligned memory.
@words = global [5 x i64] [i64 1, i64 2, i64 3, i64 4, i64 5], align 64
@wide = global <8 x i64> splat (i64 -1)
@wider = global <8 x i64> splat (i64 -1)

define void @widen(ptr %p) noinline {
  %two = load <2 x i64>, ptr %p, align 8
  %four = shufflevector <2 x i64> %two, <2 x i64> zeroinitializer, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  store <4 x i64> %four, ptr @wide
  %all = load <4 x i64>, ptr %p, align 8
  %eight = shufflevector <4 x i64> %all, <4 x i64> zeroinitializer, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store <8 x i64> %eight, ptr @wider
  ret void
}

define i32 @main() {
  call void @widen(ptr getelementptr (i64, ptr @words, i64 1))
  %a = load <4 x i64>, ptr @wide
  %b = load <8 x i64>, ptr @wider
  %first = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %a)
  %second = call i64 @llvm.vector.reduce.add.v8i64(<8 x i64> %b)
  %sum = add i64 %first, %second
  %differs = icmp ne i64 %sum, 19
  %status = zext i1 %differs to i32
  ret i32 %status
}
