; The store never runs, so its byte must keep the five bits that an `i3` doesn't hold.
@never = global [64 x i8] zeroinitializer

define i8 @untouched(i64 %index, i64 %count) noinline {
entry:
  %bytes = alloca [16 x i8]
  call void @llvm.memset.p0.i64(ptr %bytes, i8 66, i64 16, i1 false)
  %place = getelementptr inbounds i8, ptr %bytes, i64 3
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %flag.address = getelementptr inbounds i8, ptr @never, i64 %i
  %flag = load i8, ptr %flag.address
  %is_set = icmp ne i8 %flag, 0
  br i1 %is_set, label %set, label %latch
set:
  store i3 1, ptr %place
  br label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i.next, %count
  br i1 %more, label %loop, label %done
done:
  %address = getelementptr inbounds i8, ptr %bytes, i64 %index
  %byte = load i8, ptr %address
  ret i8 %byte
}

define i32 @main() {
  %byte = call i8 @untouched(i64 3, i64 64)
  %is_wrong = icmp ne i8 %byte, 66
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
