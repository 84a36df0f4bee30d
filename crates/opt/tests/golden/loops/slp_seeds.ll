; passes: slp

define i32 @reduction(ptr %p, i32 %start) {
  %p1 = getelementptr i32, ptr %p, i64 1
  %p2 = getelementptr i32, ptr %p, i64 2
  %p3 = getelementptr i32, ptr %p, i64 3
  %x2 = load i32, ptr %p2
  %x0 = load i32, ptr %p
  %x3 = load i32, ptr %p3
  %x1 = load i32, ptr %p1
  %t0 = mul nsw i32 %x0, %x0
  %t1 = mul i32 %x1, %x1
  %t2 = mul nsw i32 %x2, %x2
  %t3 = mul nsw i32 %x3, %x3
  %a = add nsw i32 %t3, %start
  %b = add nsw i32 %t0, %t2
  %c = add nsw i32 %a, %b
  %d = add nsw i32 %c, %t1
  ret i32 %d
}

; The sums are needed as scalars only after the loop.
define double @phis(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %y = phi double [1.0, %entry], [%new_y, %loop]
  %x = phi double [0.0, %entry], [%new_x, %loop]
  %first = getelementptr [2 x double], ptr %p, i64 %i
  %second = getelementptr double, ptr %first, i64 1
  %a = load double, ptr %first
  %b = load double, ptr %second
  %new_x = fadd double %x, %a
  %new_y = fadd double %b, %y
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 3
  br i1 %more, label %loop, label %exit
exit:
  %r = fdiv double %new_x, %new_y
  ret double %r
}

; A choice, of a difference and a sum by turns, of lanes that are in a vector already.
define <2 x float> @insertions(<2 x float> %v, <2 x float> %w) {
  %a = extractelement <2 x float> %v, i32 1
  %b = extractelement <2 x float> %v, i32 0
  %c = extractelement <2 x float> %w, i32 0
  %d = extractelement <2 x float> %w, i32 1
  %difference = fsub float %a, %c
  %sum = fadd float %d, %b
  %is_less = fcmp olt float %a, %c
  %is_greater = fcmp ogt float %d, %b
  %x = select i1 %is_less, float %difference, float %c
  %y = select i1 %is_greater, float %sum, float %d
  %half = insertelement <2 x float> poison, float %x, i32 0
  %whole = insertelement <2 x float> %half, float %y, i32 1
  ret <2 x float> %whole
}
