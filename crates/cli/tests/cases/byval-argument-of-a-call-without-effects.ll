; A call copies its `byval` argument, and so reads it, even if the callee touches no memory that its caller can see.
define linkonce_odr i64 @third(ptr byval([5 x i64]) align 8 %numbers) noinline nounwind willreturn memory(none) {
  %place = getelementptr i64, ptr %numbers, i64 2
  %number = load i64, ptr %place
  ret i64 %number
}

define i32 @main() {
  %numbers = alloca [5 x i64], align 8
  %place = getelementptr i64, ptr %numbers, i64 2
  store i64 77, ptr %place
  %first = call i64 @third(ptr byval([5 x i64]) align 8 %numbers)
  store i64 5, ptr %place
  %second = call i64 @third(ptr byval([5 x i64]) align 8 %numbers)
  %difference = sub i64 %first, %second
  %is_wrong = icmp ne i64 %difference, 72
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
