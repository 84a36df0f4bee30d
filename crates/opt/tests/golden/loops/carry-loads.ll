; passes: carry-loads

@values = global [3 x i32] [i32 1, i32 50, i32 2]

; `%element` comes to stand for `%held`, which promises no range.
define i32 @range_of_one_load() {
entry:
  br label %loop
loop:
  %i = phi i64 [ 1, %entry ], [ %i.next, %loop ]
  %best = phi ptr [ @values, %entry ], [ %best.next, %loop ]
  %p = getelementptr i32, ptr @values, i64 %i
  %element = load i32, ptr %p, !range !0
  %held = load i32, ptr %best
  %is_first = icmp eq i32 %held, 1
  %best.next = select i1 %is_first, ptr %p, ptr %best
  %i.next = add i64 %i, 1
  %is_done = icmp eq i64 %i.next, 3
  br i1 %is_done, label %exit, label %loop
exit:
  ret i32 %held
}

!0 = !{i32 0, i32 10}
