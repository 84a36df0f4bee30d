; passes: reduce-strength

; `%lucky` is poison if it starts so or overflows. To index memory, it needs a frozen start and a step without flags.
define i64 @fill(ptr %p, i32 %count, i64 %first, i64 %start) {
entry:
  br label %loop
loop:
  %lucky = phi i64 [ %start, %entry ], [ %lucky.next, %loop ]
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %index = add i64 %i, %first
  %at = getelementptr i32, ptr %p, i64 %index
  store volatile i32 1, ptr %at
  %lucky.next = add nsw i64 %lucky, 1
  %i.next = add i64 %i, 1
  %narrow = trunc i64 %i.next to i32
  %is_done = icmp eq i32 %narrow, %count
  br i1 %is_done, label %exit, label %loop
exit:
  ret i64 %lucky
}
