; `%unset` keeps pace with the address but starts undefined, so the address must not be computed from it.
@array = global [200 x i32] zeroinitializer
@count = global i32 100

define i64 @fill(ptr %p, i32 %count, i64 %first, i1 %is_set) noinline {
entry:
  br label %loop
loop:
  %unset = phi i64 [ undef, %entry ], [ %unset.next, %loop ]
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %index = add i64 %i, %first
  %at = getelementptr i32, ptr %p, i64 %index
  store volatile i32 1, ptr %at
  %unset.next = add i64 %unset, 1
  %i.next = add i64 %i, 1
  %narrow = trunc i64 %i.next to i32
  %is_done = icmp eq i32 %narrow, %count
  br i1 %is_done, label %exit, label %loop
exit:
  %square = mul i64 %unset, %unset
  %result = select i1 %is_set, i64 %square, i64 0
  ret i64 %result
}

define i32 @main() {
  %count = load volatile i32, ptr @count
  %first = zext i32 %count to i64
  %is_set = icmp eq i32 %count, 0
  call i64 @fill(ptr @array, i32 %count, i64 %first, i1 %is_set)
  %last.at = getelementptr i32, ptr @array, i64 199
  %last = load volatile i32, ptr %last.at
  %status = xor i32 %last, 1
  ret i32 %status
}
