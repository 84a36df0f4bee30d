; Two edges from one switch bring a phi the same value, also once a test of the phi has moved in front of it.
define i1 @is_clear(i1 %flag, i32 %case, ptr %p) noinline {
entry:
  %wide = zext i1 %flag to i32
  switch i32 %case, label %other [ i32 1, label %join
                                   i32 5, label %join ]
other:
  store volatile i32 0, ptr %p
  br label %join
join:
  %number = phi i32 [ %wide, %entry ], [ %wide, %entry ], [ 7, %other ]
  %r = icmp eq i32 %number, 0
  ret i1 %r
}

define i32 @main() {
  %slot = alloca i32
  %first = call i1 @is_clear(i1 false, i32 5, ptr %slot)
  %second = call i1 @is_clear(i1 true, i32 1, ptr %slot)
  %third = call i1 @is_clear(i1 false, i32 2, ptr %slot)
  %missed = xor i1 %first, true
  %invented = or i1 %second, %third
  %is_wrong = or i1 %missed, %invented
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
