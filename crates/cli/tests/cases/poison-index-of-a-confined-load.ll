; `%row` is poison if `%x` is above 100, and then no iteration loads from it. A vector loop that loads regardless must
; still stay inside the table.
@large = global i32 1000000064
@flags = global [64 x i8] zeroinitializer
@to = global [64 x i8] zeroinitializer
@table = global [200 x i8] zeroinitializer

define void @f(ptr noalias %to, ptr noalias %flags, i32 %x, i64 %n) noinline {
entry:
  %narrow = sub nuw i32 100, %x
  %row = zext i32 %narrow to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %join ]
  %flag.at = getelementptr i8, ptr %flags, i64 %i
  %flag = load i8, ptr %flag.at
  %is.set = icmp ne i8 %flag, 0
  br i1 %is.set, label %then, label %join
then:
  %index = add i64 %row, %i
  %at = getelementptr i8, ptr @table, i64 %index
  %entry.value = load i8, ptr %at
  br label %join
join:
  %value = phi i8 [ %entry.value, %then ], [ 0, %loop ]
  %to.at = getelementptr i8, ptr %to, i64 %i
  store i8 %value, ptr %to.at
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

define i32 @main() {
  %x = load volatile i32, ptr @large
  %n.narrow = and i32 %x, 64
  %n = zext i32 %n.narrow to i64
  call void @f(ptr @to, ptr @flags, i32 %x, i64 %n)
  %first = load volatile i8, ptr @to
  %status = zext i8 %first to i32
  ret i32 %status
}
