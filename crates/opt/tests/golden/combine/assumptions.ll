; passes: combine
define i32 @after_only(i32 %x, ptr dereferenceable(1) %p) {
  %before = icmp ult i32 %x, 100
  store i1 %before, ptr %p
  %small = icmp ult i32 %x, 16
  call void @llvm.assume(i1 %small)
  %after = icmp ult i32 %x, 200
  %low = and i32 %x, 15
  %r = select i1 %after, i32 %low, i32 -1
  ret i32 %r
}

define i32 @on_one_path(i32 %x, i1 %c) {
  br i1 %c, label %aligned, label %join
aligned:
  %low = and i32 %x, 7
  %zero = icmp eq i32 %low, 0
  call void @llvm.assume(i1 %zero)
  %here = and i32 %x, 3
  br label %join
join:
  %p = phi i32 [ %here, %aligned ], [ 1, %0 ]
  %there = and i32 %x, 1
  %r = add i32 %p, %there
  ret i32 %r
}
