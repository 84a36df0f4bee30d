; passes: reduce-strength

; `%lucky` is poison from the second iteration on, and only an access that never runs uses it. The other address moves
; in step with that one, and may share its index only once the step has lost its flag.
define i32 @shared(ptr %p, i1 %skips) {
entry:
  %first = zext i1 %skips to i64
  br label %loop
loop:
  %lucky = phi i64 [ -1, %entry ], [ %lucky.next, %latch ]
  %cursor = phi ptr [ %p, %entry ], [ %cursor.next, %latch ]
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %offset = add i64 %first, 1
  %at = getelementptr i32, ptr %cursor, i64 %offset
  store volatile i32 1, ptr %at
  %is_far = icmp ugt i32 %i, 100
  br i1 %is_far, label %far, label %latch
far:
  %index = add i64 %lucky, %first
  %skipped = getelementptr i32, ptr %p, i64 %index
  store volatile i32 2, ptr %skipped
  br label %latch
latch:
  %lucky.next = add nuw i64 %lucky, 1
  %cursor.next = getelementptr i8, ptr %cursor, i64 4
  %i.next = add i32 %i, 1
  %is_done = icmp eq i32 %i.next, 4
  br i1 %is_done, label %exit, label %loop
exit:
  ret i32 0
}
