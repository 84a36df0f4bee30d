; The last store promises that the load doesn't read its bytes. It never runs, so the load may read the first store.
@one = global i64 1

declare void @exit(i32)

define void @exit_unless_negative(i32 %value) noinline {
entry:
  %is_negative = icmp slt i32 %value, 0
  br i1 %is_negative, label %back, label %leave
leave:
  %is_wrong = icmp ne i32 %value, 42
  %status = zext i1 %is_wrong to i32
  call void @exit(i32 %status)
  unreachable
back:
  ret void
}

define i32 @f(i64 %i, i32 %value) noinline {
  %array = alloca [4 x i32]
  %p = getelementptr i32, ptr %array, i64 1
  %q = getelementptr i32, ptr %array, i64 %i
  store i32 %value, ptr %p
  %found = load i32, ptr %q, !noalias !0
  call void @exit_unless_negative(i32 %found)
  store i32 2, ptr %p, !alias.scope !0
  %result = load i32, ptr %q
  ret i32 %result
}

define i32 @main() {
  %i = load volatile i64, ptr @one
  call i32 @f(i64 %i, i32 42)
  ret i32 2
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
