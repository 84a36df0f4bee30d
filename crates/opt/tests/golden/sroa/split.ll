; passes: sroa, dce
define i64 @fields_leave_as_one_integer(i32 %x, float %y) {
  %s = alloca { i32, float }, align 8
  %second = getelementptr i8, ptr %s, i64 4
  store i32 %x, ptr %s
  store float %y, ptr %second
  %r = load i64, ptr %s
  ret i64 %r
}

define i8 @byte_of_a_union(double %x) {
  %u = alloca double
  store double %x, ptr %u
  %p = getelementptr i8, ptr %u, i64 6
  %r = load i8, ptr %p
  ret i8 %r
}

define void @filled_changed_and_copied(ptr %out, i16 %x) {
  %s = alloca [12 x i8], align 4
  call void @llvm.memset.p0.i64(ptr %s, i8 1, i64 12, i1 false)
  %p = getelementptr i8, ptr %s, i64 8
  store i16 %x, ptr %p
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %s, i64 12, i1 false)
  ret void
}

define <4 x i32> @lane(<4 x i32> %v, i32 %x) {
  %s = alloca <4 x i32>
  store <4 x i32> %v, ptr %s
  %p = getelementptr i8, ptr %s, i64 8
  store i32 %x, ptr %p
  %r = load <4 x i32>, ptr %s
  ret <4 x i32> %r
}

; Stays in memory.
define i8 @variable_index(i16 %x, i1 %c) {
  %s = alloca i16
  store i16 %x, ptr %s
  %i = zext i1 %c to i64
  %p = getelementptr i8, ptr %s, i64 %i
  %r = load i8, ptr %p
  ret i8 %r
}

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
