; passes: if-convert
declare void @effect()

define i32 @diamond(i32 %x, i1 %c) {
  br i1 %c, label %a, label %b
a:
  %p = add i32 %x, 1
  br label %join
b:
  %q = shl i32 %x, 2
  br label %join
join:
  %r = phi i32 [ %p, %a ], [ %q, %b ]
  ret i32 %r
}

; The branch stays.
define i8 @division_may_trap(i8 %x, i8 %y) {
entry:
  %c = icmp ne i8 %y, 0
  br i1 %c, label %a, label %join
a:
  %q = udiv i8 %x, %y
  br label %join
join:
  %r = phi i8 [ %q, %a ], [ 0, %entry ]
  ret i8 %r
}

define void @stores_to_one_place(ptr %p, i1 %c) {
  br i1 %c, label %a, label %b
a:
  store i32 1, ptr %p
  br label %join
b:
  store i32 2, ptr %p
  br label %join
join:
  ret void
}

define void @range(i8 %x) {
  %low = icmp sge i8 %x, 48
  br i1 %low, label %next, label %no
next:
  %high = icmp sle i8 %x, 57
  br i1 %high, label %yes, label %no
yes:
  call void @effect()
  br label %no
no:
  ret void
}

define void @chain(i8 %x) {
  %a = icmp eq i8 %x, 9
  br i1 %a, label %yes, label %second
second:
  %b = icmp eq i8 %x, 32
  br i1 %b, label %yes, label %third
third:
  %c = icmp ne i8 %x, 13
  br i1 %c, label %no, label %yes
yes:
  call void @effect()
  br label %no
no:
  ret void
}

define void @consecutive_cases(i8 %x) {
  switch i8 %x, label %no [ i8 -1, label %yes i8 0, label %yes i8 1, label %yes i8 7, label %never ]
never:
  unreachable
yes:
  call void @effect()
  br label %no
no:
  ret void
}
