; passes: rotate-loops

@lengths = global [40 x i16] zeroinitializer

; The body's address comes from the header, and stays an invariant. The division must not run any sooner.
define i8 @header_computes_base(i3 %first, i5 %count, i8 %divisor, i1 %skips) {
entry:
  %n = zext i5 %count to i64
  br i1 %skips, label %second, label %test
second:
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ 1, %second ], [ %next, %body ]
  %start = zext i3 %first to i64
  %base = getelementptr i16, ptr @lengths, i64 %start
  %quotient = udiv i8 100, %divisor
  %more = icmp ult i64 %i, %n
  br i1 %more, label %body, label %done
body:
  %target = getelementptr i16, ptr %base, i64 %i
  store i16 -1, ptr %target
  %next = add nuw i64 %i, 1
  br label %test
done:
  ret i8 %quotient
}
