; `%joined` is poison if `%x` and `%y` share a bit, and then no iteration uses it. So the address of `%rare` must not
; stand for that of `%always` in a vector loop.
@one = global i64 1
@from = global [128 x i32] zeroinitializer
@flags = global [64 x i32] zeroinitializer
@to = global [64 x i32] zeroinitializer

define void @f(ptr noalias %to, ptr noalias %from, ptr noalias %flags, i64 %x, i64 %y, i64 %n) noinline {
entry:
  %joined = or disjoint i64 %x, %y
  %rare.row = getelementptr i32, ptr %from, i64 %joined
  %added = add i64 %x, %y
  %row = getelementptr i32, ptr %from, i64 %added
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %join ]
  %flag.at = getelementptr i32, ptr %flags, i64 %i
  %flag = load i32, ptr %flag.at
  %is.set = icmp ne i32 %flag, 0
  br i1 %is.set, label %then, label %join
then:
  %rare.at = getelementptr i32, ptr %rare.row, i64 %i
  %rare = load i32, ptr %rare.at
  br label %join
join:
  %extra = phi i32 [ %rare, %then ], [ 0, %loop ]
  %at = getelementptr i32, ptr %row, i64 %i
  %always = load i32, ptr %at
  %sum = add i32 %always, %extra
  %to.at = getelementptr i32, ptr %to, i64 %i
  store i32 %sum, ptr %to.at
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

define i32 @main() {
  store i32 7, ptr getelementptr (i32, ptr @from, i64 2)
  %x = load volatile i64, ptr @one
  %y = load volatile i64, ptr @one
  %n = shl i64 %x, 6
  call void @f(ptr @to, ptr @from, ptr @flags, i64 %x, i64 %y, i64 %n)
  %first = load i32, ptr @to
  %is.wrong = icmp ne i32 %first, 7
  %status = zext i1 %is.wrong to i32
  ret i32 %status
}
