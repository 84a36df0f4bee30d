; passes: split-aggregates
; Only the accumulator is left: the second field never changes, and the third is never read.
define i32 @accumulates(i8 %n, i32 %step) {
entry:
  %start = insertvalue { i32, { i32, i64 } } zeroinitializer, i32 %step, 1, 0
  br label %loop
loop:
  %s = phi { i32, { i32, i64 } } [ %start, %entry ], [ %t, %loop ]
  %i = phi i8 [ %n, %entry ], [ %j, %loop ]
  %sum = extractvalue { i32, { i32, i64 } } %s, 0
  %by = extractvalue { i32, { i32, i64 } } %s, 1, 0
  %new = add i32 %sum, %by
  %u = insertvalue { i32, { i32, i64 } } %s, i32 %new, 0
  %t = insertvalue { i32, { i32, i64 } } %u, i64 1, 1, 1
  %j = add i8 %i, -1
  %more = icmp ne i8 %j, 0
  br i1 %more, label %loop, label %done
done:
  ret i32 %new
}
