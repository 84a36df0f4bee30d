; passes: vectorize

; `%joined` is poison, and no iteration uses it. The two stores become one scatter, which must not take its addresses
; from the store that never runs.
@to = global [128 x i32] zeroinitializer
@kinds = global [16 x i32] [i32 1, i32 0, i32 1, i32 1, i32 0, i32 0, i32 1, i32 0, i32 1, i32 1, i32 1, i32 0, i32 0, i32 1, i32 0, i32 1]

define i32 @scatter() {
entry:
  %x = load i32, ptr @kinds
  %first = zext i32 %x to i64
  %added = add i64 %first, %first
  %joined = or disjoint i64 %first, %first
  %row = getelementptr i32, ptr @to, i64 %added
  %rare.row = getelementptr i32, ptr @to, i64 %joined
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %kind.at = getelementptr i32, ptr @kinds, i64 %i
  %kind = load i32, ptr %kind.at
  %is_usual = icmp eq i32 %kind, 1
  br i1 %is_usual, label %usual, label %test
usual:
  %at = getelementptr [3 x i32], ptr %row, i64 %i
  store i32 7, ptr %at
  br label %test
test:
  %is_rare = icmp eq i32 %kind, 2
  br i1 %is_rare, label %rare, label %latch
rare:
  %rare.at = getelementptr [3 x i32], ptr %rare.row, i64 %i
  store i32 9, ptr %rare.at
  br label %latch
latch:
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, 16
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  %stored = load i32, ptr %row
  ret i32 %stored
}

!0 = distinct !{!0, !1, !2}
!1 = !{!"llvm.loop.vectorize.width", i32 4}
!2 = !{!"llvm.loop.interleave.count", i32 1}
