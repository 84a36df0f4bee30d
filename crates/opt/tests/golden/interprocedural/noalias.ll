; level: O1
; What `noalias` promises outlives inlining: the sum stays in a register. In the second caller, the two pointers change
; places from one call to the next, so nothing may stay in a register around the outer loop.

define internal void @accumulate(ptr noalias %sum, ptr %x, i64 %n) alwaysinline {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %at = getelementptr i32, ptr %x, i64 %i
  %term = load i32, ptr %at
  %old = load i32, ptr %sum
  %new = add i32 %old, %term
  store i32 %new, ptr %sum
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

@cells = global [8 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8]

define void @once(i2 %place) {
  %index = zext i2 %place to i64
  %sum = getelementptr i32, ptr @cells, i64 %index
  call void @accumulate(ptr %sum, ptr getelementptr (i32, ptr @cells, i64 4), i64 4)
  ret void
}

define void @repeatedly(i2 %place) {
entry:
  %index = zext i2 %place to i64
  %low = getelementptr i32, ptr @cells, i64 %index
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %sum = phi ptr [%low, %entry], [%x, %loop]
  %x = phi ptr [getelementptr (i32, ptr @cells, i64 5), %entry], [%sum, %loop]
  call void @accumulate(ptr %sum, ptr %x, i64 2)
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 5
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
