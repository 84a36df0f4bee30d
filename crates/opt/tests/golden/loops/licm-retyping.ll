; passes: licm, gvn

; The memory has another type until the loop stores, so the load in front of it must see the store through `%q`.
define i64 @retyped_by_the_loop(ptr %p, ptr %q, i64 %n) {
entry:
  %old = load i64, ptr %p, !tbaa !4
  store i64 0, ptr %q, !tbaa !5
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %is_first = icmp eq i64 %i, 0
  br i1 %is_first, label %first, label %later
first:
  %byte = load i8, ptr %p
  %wide = zext i8 %byte to i64
  br label %latch
later:
  %whole = load i64, ptr %p, !tbaa !4
  br label %latch
latch:
  %seen = phi i64 [ %wide, %first ], [ %whole, %later ]
  store i64 %i, ptr %p, !tbaa !4
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %change = sub i64 %old, 5
  %failures = or i64 %seen, %change
  ret i64 %failures
}

!0 = !{!"types"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"long", !1, i64 0}
!3 = !{!"long long", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
