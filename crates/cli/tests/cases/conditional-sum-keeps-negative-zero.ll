; The addition may ignore the sign of zero, but it is never chosen. So the sum stays -0.0.
@numbers = global [64 x float] zeroinitializer
@start = global float -0.0

define float @sum_of_positive(float %start, ptr %numbers) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ %start, %entry ], [ %kept, %loop ]
  %at = getelementptr float, ptr %numbers, i64 %i
  %number = load float, ptr %at
  %is.positive = fcmp ogt float %number, 0.0
  %added = fadd reassoc nsz float %sum, %number
  %kept = select i1 %is.positive, float %added, float %sum
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, 64
  br i1 %more, label %loop, label %done
done:
  ret float %kept
}

define i32 @main() {
  %start = load volatile float, ptr @start
  %sum = call float @sum_of_positive(float %start, ptr @numbers)
  %bits = bitcast float %sum to i32
  %is.wrong = icmp ne i32 %bits, -2147483648
  %status = zext i1 %is.wrong to i32
  ret i32 %status
}
