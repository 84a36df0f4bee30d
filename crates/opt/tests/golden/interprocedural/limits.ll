; passes: inline, dead-symbols
; Only the callers' calls matter here. A switch counts one instruction for each case.
declare void @panic(i64) cold noreturn
declare void @report(i64)

define internal i64 @cold_path(i64 %x) inlinehint {
  %is_bad = icmp ugt i64 %x, 1000
  br i1 %is_bad, label %bad, label %good
good:
  ret i64 %x
bad:
  switch i64 %x, label %panic [
    i64 3, label %panic i64 6, label %panic i64 9, label %panic i64 12, label %panic i64 15, label %panic
    i64 18, label %panic i64 21, label %panic i64 24, label %panic i64 27, label %panic i64 30, label %panic
    i64 33, label %panic i64 36, label %panic i64 39, label %panic i64 42, label %panic i64 45, label %panic
    i64 48, label %panic i64 51, label %panic i64 54, label %panic i64 57, label %panic i64 60, label %panic
    i64 63, label %panic i64 66, label %panic i64 69, label %panic i64 72, label %panic i64 75, label %panic
    i64 78, label %panic i64 81, label %panic i64 84, label %panic i64 87, label %panic i64 90, label %panic
    i64 93, label %panic i64 96, label %panic i64 99, label %panic i64 102, label %panic i64 105, label %panic
    i64 108, label %panic i64 111, label %panic i64 114, label %panic i64 117, label %panic i64 120, label %panic
    i64 123, label %panic i64 126, label %panic i64 129, label %panic i64 132, label %panic i64 135, label %panic
    i64 138, label %panic i64 141, label %panic i64 144, label %panic i64 147, label %panic i64 150, label %panic
    i64 153, label %panic i64 156, label %panic i64 159, label %panic i64 162, label %panic i64 165, label %panic
    i64 168, label %panic i64 171, label %panic i64 174, label %panic i64 177, label %panic i64 180, label %panic
    i64 183, label %panic i64 186, label %panic i64 189, label %panic i64 192, label %panic i64 195, label %panic
  ]
panic:
  call void @panic(i64 %x)
  unreachable
}

define internal i64 @warm_path(i64 %x) inlinehint {
  %is_bad = icmp ugt i64 %x, 1000
  br i1 %is_bad, label %bad, label %good
good:
  ret i64 %x
bad:
  switch i64 %x, label %good [
    i64 3, label %panic i64 6, label %panic i64 9, label %panic i64 12, label %panic i64 15, label %panic
    i64 18, label %panic i64 21, label %panic i64 24, label %panic i64 27, label %panic i64 30, label %panic
    i64 33, label %panic i64 36, label %panic i64 39, label %panic i64 42, label %panic i64 45, label %panic
    i64 48, label %panic i64 51, label %panic i64 54, label %panic i64 57, label %panic i64 60, label %panic
    i64 63, label %panic i64 66, label %panic i64 69, label %panic i64 72, label %panic i64 75, label %panic
    i64 78, label %panic i64 81, label %panic i64 84, label %panic i64 87, label %panic i64 90, label %panic
    i64 93, label %panic i64 96, label %panic i64 99, label %panic i64 102, label %panic i64 105, label %panic
    i64 108, label %panic i64 111, label %panic i64 114, label %panic i64 117, label %panic i64 120, label %panic
    i64 123, label %panic i64 126, label %panic i64 129, label %panic i64 132, label %panic i64 135, label %panic
    i64 138, label %panic i64 141, label %panic i64 144, label %panic i64 147, label %panic i64 150, label %panic
    i64 153, label %panic i64 156, label %panic i64 159, label %panic i64 162, label %panic i64 165, label %panic
    i64 168, label %panic i64 171, label %panic i64 174, label %panic i64 177, label %panic i64 180, label %panic
    i64 183, label %panic i64 186, label %panic i64 189, label %panic i64 192, label %panic i64 195, label %panic
  ]
panic:
  call void @report(i64 %x)
  ret i64 0
}

define internal void @each(i64 %count, ptr %callback) {
entry:
  br label %loop
loop:
  %x = phi i64 [ 0, %entry ], [ %next, %latch ]
  switch i64 %x, label %latch [
    i64 3, label %panic i64 6, label %panic i64 9, label %panic i64 12, label %panic i64 15, label %panic
    i64 18, label %panic i64 21, label %panic i64 24, label %panic i64 27, label %panic i64 30, label %panic
    i64 33, label %panic i64 36, label %panic i64 39, label %panic i64 42, label %panic i64 45, label %panic
    i64 48, label %panic i64 51, label %panic i64 54, label %panic i64 57, label %panic i64 60, label %panic
    i64 63, label %panic i64 66, label %panic i64 69, label %panic i64 72, label %panic i64 75, label %panic
    i64 78, label %panic i64 81, label %panic i64 84, label %panic i64 87, label %panic i64 90, label %panic
    i64 93, label %panic i64 96, label %panic i64 99, label %panic i64 102, label %panic i64 105, label %panic
    i64 108, label %panic i64 111, label %panic i64 114, label %panic i64 117, label %panic i64 120, label %panic
    i64 123, label %panic i64 126, label %panic i64 129, label %panic i64 132, label %panic i64 135, label %panic
    i64 138, label %panic i64 141, label %panic i64 144, label %panic i64 147, label %panic i64 150, label %panic
    i64 153, label %panic i64 156, label %panic i64 159, label %panic i64 162, label %panic i64 165, label %panic
    i64 168, label %panic i64 171, label %panic i64 174, label %panic i64 177, label %panic i64 180, label %panic
    i64 183, label %panic i64 186, label %panic i64 189, label %panic i64 192, label %panic i64 195, label %panic
  ]
panic:
  call void %callback(i64 %x)
  br label %latch
latch:
  %next = add i64 %x, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}

@addresses = global [3 x ptr] [ptr @cold_path, ptr @warm_path, ptr @each]

define i64 @cold_code_does_not_count(i64 %x) {
  %y = call i64 @cold_path(i64 %x)
  %stays = call i64 @warm_path(i64 %y)
  ret i64 %stays
}

define i64 @unless_size_matters(i64 %x) optsize {
  %stays = call i64 @cold_path(i64 %x)
  ret i64 %stays
}

define void @known_callback(i8 %small, ptr %unknown) {
  %count = zext i8 %small to i64
  call void @each(i64 %count, ptr @report)
  call void @each(i64 %count, ptr %unknown)
  ret void
}
