; The maximum stays in memory, since the other store may change it. No step runs, so it is still NaN at the end.
@values = global [64 x float] zeroinitializer
@wanted = global [64 x i32] zeroinitializer
@best = global float 0x7FF8000000000000

define void @maximum(ptr %best.address, ptr %values, ptr %wanted, i64 %count) noinline {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %value.address = getelementptr inbounds float, ptr %values, i64 %i
  %value = load float, ptr %value.address
  %wanted.address = getelementptr inbounds i32, ptr %wanted, i64 %i
  %flag = load i32, ptr %wanted.address
  %is_wanted = icmp ne i32 %flag, 0
  %best = load float, ptr %best.address
  %greater = call nnan nsz float @llvm.maxnum.f32(float %best, float %value)
  %best.next = select i1 %is_wanted, float %greater, float %best
  store float %best.next, ptr %best.address
  store i32 0, ptr %wanted.address
  %i.next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i.next, %count
  br i1 %more, label %loop, label %done

done:
  ret void
}

define i32 @main() {
  call void @maximum(ptr @best, ptr @values, ptr @wanted, i64 64)
  %found = load float, ptr @best
  %is_wrong = fcmp ord float %found, 0.0
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
