; A shift by too much is poison, and differs between scalars and vectors. Once frozen, it is one value to all its users.
@values = global [4 x i32] [i32 1, i32 1, i32 1, i32 1]
@results = global [4 x i32] zeroinitializer
@count = global i32 33
@seen = global i32 0

define void @shift(ptr noalias %to, ptr noalias %from, i32 %count) noinline {
entry:
  %from0 = getelementptr i32, ptr %from, i64 0
  %value0 = load i32, ptr %from0
  %from1 = getelementptr i32, ptr %from, i64 1
  %value1 = load i32, ptr %from1
  %from2 = getelementptr i32, ptr %from, i64 2
  %value2 = load i32, ptr %from2
  %from3 = getelementptr i32, ptr %from, i64 3
  %value3 = load i32, ptr %from3
  %shifted0 = shl i32 %value0, %count
  %frozen0 = freeze i32 %shifted0
  store volatile i32 %frozen0, ptr @seen
  %shifted1 = shl i32 %value1, %count
  %frozen1 = freeze i32 %shifted1
  %shifted2 = shl i32 %value2, %count
  %frozen2 = freeze i32 %shifted2
  %shifted3 = shl i32 %value3, %count
  %frozen3 = freeze i32 %shifted3
  %sum0 = add i32 %frozen0, 7
  %result0 = xor i32 %sum0, 5
  %to0 = getelementptr i32, ptr %to, i64 0
  store i32 %result0, ptr %to0
  %sum1 = add i32 %frozen1, 7
  %result1 = xor i32 %sum1, 5
  %to1 = getelementptr i32, ptr %to, i64 1
  store i32 %result1, ptr %to1
  %sum2 = add i32 %frozen2, 7
  %result2 = xor i32 %sum2, 5
  %to2 = getelementptr i32, ptr %to, i64 2
  store i32 %result2, ptr %to2
  %sum3 = add i32 %frozen3, 7
  %result3 = xor i32 %sum3, 5
  %to3 = getelementptr i32, ptr %to, i64 3
  store i32 %result3, ptr %to3
  ret void
}

define i32 @main() {
  %count = load volatile i32, ptr @count
  call void @shift(ptr @results, ptr @values, i32 %count)
  %seen = load volatile i32, ptr @seen
  %sum = add i32 %seen, 7
  %expected = xor i32 %sum, 5
  %stored = load volatile i32, ptr @results
  %differs = icmp ne i32 %expected, %stored
  %status = zext i1 %differs to i32
  ret i32 %status
}
