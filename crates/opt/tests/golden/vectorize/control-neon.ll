; passes: vectorize, combine, dce, simplify-cfg

target triple = "aarch64-unknown-linux-gnu"

@floats = global [64 x float] [float 2.0, float 10.0, float 18.0, float -3.0, float 5.0, float 13.0, float -8.0, float 0.0, float 8.0, float 16.0, float -5.0, float 3.0, float 11.0, float 19.0, float -2.0, float 6.0, float 14.0, float -7.0, float 1.0, float 9.0, float 17.0, float -4.0, float 4.0, float 12.0, float -9.0, float -1.0, float 7.0, float 15.0, float -6.0, float 2.0, float 10.0, float 18.0, float -3.0, float 5.0, float 13.0, float -8.0, float 0.0, float 8.0, float 16.0, float -5.0, float 3.0, float 11.0, float 19.0, float -2.0, float 6.0, float 14.0, float -7.0, float 1.0, float 9.0, float 17.0, float -4.0, float 4.0, float 12.0, float -9.0, float -1.0, float 7.0, float 15.0, float -6.0, float 2.0, float 10.0, float 18.0, float -3.0, float 5.0, float 13.0]

; NEON has no masked stores.
define void @conditional_store(ptr noalias %to, ptr %from, i4 %last) #0 {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %x.at = getelementptr i32, ptr %from, i64 %i
  %x = load i32, ptr %x.at
  %on = icmp sgt i32 %x, 0
  br i1 %on, label %then, label %latch
then:
  %y = mul i32 %x, %x
  %to.at = getelementptr i32, ptr %to, i64 %i
  store i32 %y, ptr %to.at
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

; One store of a blend needs no mask.
define void @both_arms_store(ptr noalias %to, i4 %last) #0 {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %x.at = getelementptr float, ptr @floats, i64 %i
  %x = load float, ptr %x.at
  %on = fcmp ogt float %x, 0.0
  br i1 %on, label %then, label %else
then:
  %y = fmul float %x, %x
  %to.at = getelementptr float, ptr %to, i64 %i
  store float %y, ptr %to.at
  br label %latch
else:
  %z = fdiv float 1.0, %x
  %other.at = getelementptr float, ptr %to, i64 %i
  store float %z, ptr %other.at
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

attributes #0 = { "target-cpu"="generic" }
