; A copy may change the type of its bytes. That still holds if a function gives the copy's other side to a last call of
; itself, which as a loop would put the accesses of both types side by side.
@place = global ptr null
@one = global i64 1

; %count is at most 1, so the inner call writes nothing.
define i64 @last_of(ptr readonly captures(none) %read, ptr %written, ptr %again, i64 %count) noinline {
entry:
  %copy = alloca [4 x i64], align 8
  %value = load i64, ptr %read, !tbaa !5
  %is_last = icmp eq i64 %count, 0
  br i1 %is_last, label %done, label %more
more:
  %next = add i64 %value, 1
  store i64 %next, ptr %written, !tbaa !4
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %copy, ptr align 8 %again, i64 32, i1 false)
  %fewer = sub i64 %count, 1
  %result = call i64 @last_of(ptr readonly captures(none) %copy, ptr %written, ptr %again, i64 %fewer) memory(read)
  ret i64 %result
done:
  ret i64 %value
}

define i32 @main() {
  %memory = alloca [4 x i64], align 8
  store [4 x i64] [i64 7, i64 0, i64 0, i64 0], ptr %memory
  store volatile ptr %memory, ptr @place
  %read = load volatile ptr, ptr @place
  %written = load volatile ptr, ptr @place
  %again = load volatile ptr, ptr @place
  %count = load volatile i64, ptr @one
  %value = call i64 @last_of(ptr %read, ptr %written, ptr %again, i64 %count)
  %is_wrong = icmp ne i64 %value, 8
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

!0 = !{!"types"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"long", !1, i64 0}
!3 = !{!"long long", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
