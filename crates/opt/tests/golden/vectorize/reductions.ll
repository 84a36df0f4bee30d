; passes: vectorize, combine, dce, simplify-cfg

target triple = "x86_64-unknown-linux-gnu"

@numbers = global [64 x i32] [i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6, i32 14, i32 -7, i32 1, i32 9, i32 17, i32 -4, i32 4, i32 12, i32 -9, i32 -1, i32 7, i32 15, i32 -6, i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6, i32 14, i32 -7, i32 1, i32 9, i32 17, i32 -4, i32 4, i32 12, i32 -9, i32 -1, i32 7, i32 15, i32 -6, i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13]
@floats = global [64 x float] [float 2.0, float 10.0, float 18.0, float -3.0, float 5.0, float 13.0, float -8.0, float 0.0, float 8.0, float 16.0, float -5.0, float 3.0, float 11.0, float 19.0, float -2.0, float 6.0, float 14.0, float -7.0, float 1.0, float 9.0, float 17.0, float -4.0, float 4.0, float 12.0, float -9.0, float -1.0, float 7.0, float 15.0, float -6.0, float 2.0, float 10.0, float 18.0, float -3.0, float 5.0, float 13.0, float -8.0, float 0.0, float 8.0, float 16.0, float -5.0, float 3.0, float 11.0, float 19.0, float -2.0, float 6.0, float 14.0, float -7.0, float 1.0, float 9.0, float 17.0, float -4.0, float 4.0, float 12.0, float -9.0, float -1.0, float 7.0, float 15.0, float -6.0, float 2.0, float 10.0, float 18.0, float -3.0, float 5.0, float 13.0]

; Several accumulators, and the select is off their chain.
define float @conditional_sum(i6 %last) #0 {
entry:
  %n = zext i6 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %sum = phi float [ 0.0, %entry ], [ %kept, %body ]
  %x.at = getelementptr float, ptr @floats, i64 %i
  %x = load float, ptr %x.at
  %on = fcmp ogt float %x, 0.0
  %added = fadd reassoc nsz float %sum, %x
  %kept = select i1 %on, float %added, float %sum
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret float %kept
}

; The order of the additions matters.
define float @strict_sum(i6 %last) #0 {
entry:
  %n = zext i6 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %sum = phi float [ 0.0, %entry ], [ %kept, %body ]
  %x.at = getelementptr float, ptr @floats, i64 %i
  %x = load float, ptr %x.at
  %on = fcmp ogt float %x, 0.0
  %added = fadd float %sum, %x
  %kept = select i1 %on, float %added, float %sum
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret float %kept
}

; Of equal values, the first counts.
define i64 @first_maximum(i6 %last) #0 {
entry:
  %n = zext i6 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %best = phi i32 [ 0, %entry ], [ %new.best, %body ]
  %place = phi i64 [ -1, %entry ], [ %new.place, %body ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at
  %wins = icmp sgt i32 %x, %best
  %new.best = call i32 @llvm.smax.i32(i32 %best, i32 %x)
  %new.place = select i1 %wins, i64 %i, i64 %place
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret i64 %new.place
}

; The store leaves the loop, once a check shows that it is outside the array.
define void @sum_in_memory(ptr %total, i6 %last) #0 {
entry:
  %n = zext i6 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at
  %old = load i32, ptr %total
  %new = add i32 %old, %x
  store i32 %new, ptr %total
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

attributes #0 = { "target-cpu"="x86-64-v2" }
