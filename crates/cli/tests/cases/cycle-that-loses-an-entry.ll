; The cycle has two entries, until `%join` is found never to take the one to `%again`. What `%count` decided in one
; iteration still says nothing about the next.
@low = global i32 1
@high = global i32 2
@seen = global i32 0

define i32 @f(i32 %a, i32 %b, i1 %which) noinline {
entry:
  br i1 %which, label %left, label %right
left:
  store volatile i32 1, ptr @seen
  %is_less = icmp slt i32 %a, %b
  br i1 %is_less, label %join, label %other
right:
  %ignored = load volatile i32, ptr @seen
  %is_still_less = icmp slt i32 %a, %b
  br i1 %is_still_less, label %join, label %other
join:
  %is_at_most = icmp sle i32 %a, %b
  br i1 %is_at_most, label %count, label %again
again:
  %done = phi i32 [ %b, %join ], [ %next, %count ]
  store volatile i32 %done, ptr @seen
  %is_too_many = icmp eq i32 %done, 100
  br i1 %is_too_many, label %other, label %count
count:
  %i = phi i32 [ %a, %join ], [ %done, %again ]
  %next = add i32 %i, 1
  %goes_on = icmp ne i32 %next, 10
  br i1 %goes_on, label %again, label %exit
exit:
  ret i32 0
other:
  ret i32 1
}

define i32 @main() {
  %a = load volatile i32, ptr @low
  %b = load volatile i32, ptr @high
  %which = icmp eq i32 %a, 1
  %status = call i32 @f(i32 %a, i32 %b, i1 %which)
  ret i32 %status
}
