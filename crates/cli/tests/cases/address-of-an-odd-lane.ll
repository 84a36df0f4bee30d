; Lanes of 24 bits lie three bytes apart, although elements of an array would lie four apart.
@bytes = global [16 x i8] c"0123456789abcdef"
@lane = global i64 2
@constant = global ptr getelementptr (<4 x i24>, ptr @bytes, i64 0, i64 2)

define i32 @main() {
  %lane = load volatile i64, ptr @lane
  %computed = getelementptr <4 x i24>, ptr @bytes, i64 0, i64 %lane
  %constant = load volatile ptr, ptr @constant
  %wanted = getelementptr i8, ptr @bytes, i64 6
  %bad_computed = icmp ne ptr %computed, %wanted
  %bad_constant = icmp ne ptr %constant, %wanted
  %first = select i1 %bad_computed, i32 1, i32 0
  %second = select i1 %bad_constant, i32 2, i32 0
  %status = or i32 %first, %second
  ret i32 %status
}
