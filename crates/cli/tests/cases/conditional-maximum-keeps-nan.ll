; `nnan` speaks only of the steps that run. Here none does, so the maximum stays the NaN that it started as.
@values = global [64 x float] zeroinitializer
@wanted = global [64 x i32] zeroinitializer

define float @maximum(float %start, i64 %count) noinline {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %best = phi float [ %start, %entry ], [ %best.next, %loop ]
  %value.address = getelementptr inbounds float, ptr @values, i64 %i
  %value = load float, ptr %value.address
  %wanted.address = getelementptr inbounds i32, ptr @wanted, i64 %i
  %wanted = load i32, ptr %wanted.address
  %is_wanted = icmp ne i32 %wanted, 0
  %greater = call nnan nsz float @llvm.maxnum.f32(float %best, float %value)
  %best.next = select i1 %is_wanted, float %greater, float %best
  %i.next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %i.next, %count
  br i1 %more, label %loop, label %done

done:
  ret float %best.next
}

define i32 @main() {
  %found = call float @maximum(float 0x7FF8000000000000, i64 64)
  %is_wrong = fcmp ord float %found, 0.0
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
