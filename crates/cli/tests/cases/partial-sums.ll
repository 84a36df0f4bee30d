; LLVM's vectorizer makes partial sums of a dot product. Only the total of their lanes is defined.
@start = global <4 x i32> <i32 100, i32 200, i32 300, i32 400>
@bytes = global <16 x i8> <i8 1, i8 2, i8 3, i8 4, i8 5, i8 6, i8 7, i8 8, i8 9, i8 10, i8 11, i8 12, i8 13, i8 14, i8 15, i8 -16>

define i32 @main() {
  %start = load volatile <4 x i32>, ptr @start
  %bytes = load volatile <16 x i8>, ptr @bytes
  %words = sext <16 x i8> %bytes to <16 x i32>
  %squares = mul <16 x i32> %words, %words
  %sums = call <4 x i32> @llvm.vector.partial.reduce.add.v4i32.v16i32(<4 x i32> %start, <16 x i32> %squares)
  %total = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %sums)
  %is_wrong = icmp ne i32 %total, 2496
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}

declare <4 x i32> @llvm.vector.partial.reduce.add.v4i32.v16i32(<4 x i32>, <16 x i32>)
declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)
