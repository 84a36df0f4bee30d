; `%once` is poison from its second step on, where nothing uses it. It can neither end a loop nor index memory.
@two = global i32 2
@seen = global i64 0
@array = global [8 x i32] zeroinitializer

define void @count(i32 %trips) noinline {
entry:
  br label %loop
loop:
  %once = phi i64 [ 0, %entry ], [ %once.next, %loop ]
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  store volatile i64 %once, ptr @seen
  %once.next = or disjoint i64 %once, 1
  %i.next = add i32 %i, 1
  %is_done = icmp eq i32 %i.next, %trips
  br i1 %is_done, label %exit, label %loop
exit:
  ret void
}

define i64 @fill(ptr %p, i64 %trips, i64 %first) noinline {
entry:
  br label %loop
loop:
  %once = phi i64 [ 0, %entry ], [ %once.next, %loop ]
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %index = add i64 %i, %first
  %at = getelementptr i32, ptr %p, i64 %index
  store volatile i32 1, ptr %at
  %once.next = or disjoint i64 %once, 1
  %i.next = add i64 %i, 1
  %is_done = icmp eq i64 %i.next, %trips
  br i1 %is_done, label %exit, label %loop
exit:
  %square = mul i64 %once, %once
  %is_short = icmp ult i64 %trips, 3
  %result = select i1 %is_short, i64 %square, i64 0
  ret i64 %result
}

define i32 @main() {
  %two = load volatile i32, ptr @two
  call void @count(i32 %two)
  %first = zext i32 %two to i64
  %trips = add i64 %first, 2
  call i64 @fill(ptr @array, i64 %trips, i64 %first)
  %last.at = getelementptr i32, ptr @array, i64 5
  %last = load volatile i32, ptr %last.at
  %status = xor i32 %last, 1
  ret i32 %status
}
