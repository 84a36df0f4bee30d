; The second loop tests what the first one ended on, so it runs once. The two must not be fused.
@a = global [64 x i32] zeroinitializer
@b = global [64 x i32] zeroinitializer

define void @f(ptr noalias %a, ptr noalias %b, i64 %n) noinline {
entry:
  br label %first
first:
  %i = phi i64 [ 0, %entry ], [ %i.next, %first ]
  %a.i = getelementptr i32, ptr %a, i64 %i
  store i32 5, ptr %a.i
  %i.next = add i64 %i, 1
  %more = icmp ne i64 %i.next, %n
  br i1 %more, label %first, label %between
between:
  br label %second
second:
  %j = phi i64 [ 0, %between ], [ %j.next, %second ]
  %a.j = getelementptr i32, ptr %a, i64 %j
  %value = load i32, ptr %a.j
  %raised = add i32 %value, 1
  %b.j = getelementptr i32, ptr %b, i64 %j
  store i32 %raised, ptr %b.j
  %j.next = add i64 %j, 1
  br i1 %more, label %second, label %done
done:
  ret void
}

define i32 @main() {
  call void @f(ptr @a, ptr @b, i64 64)
  %status = load i32, ptr getelementptr (i32, ptr @b, i64 1)
  ret i32 %status
}
