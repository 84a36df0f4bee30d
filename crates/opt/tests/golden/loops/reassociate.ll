; passes: reassociate

define i32 @product(i32 %p, i32 %q) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [zeroinitializer, %entry], [%r, %loop]
  %a = mul nsw i32 %i, %p
  %b = mul nsw i32 %a, 3
  %c = mul nsw i32 %q, %b
  %r = xor i32 %sum, %c
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 9
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %r
}

define i32 @differences(i32 %p, i32 %q) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [zeroinitializer, %entry], [%r, %loop]
  %a = sub i32 %p, %sum
  %b = sub i32 %q, %i
  %c = sub i32 %a, %b
  %r = add i32 %c, 7
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 9
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %r
}

define i32 @all_subtracted(i32 %p, i32 %q) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [zeroinitializer, %entry], [%r, %loop]
  %a = sub i32 %sum, %p
  %r = sub i32 %a, %q
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 9
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %r
}

define float @exact_floats(float %p, float %q) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi float [zeroinitializer, %entry], [%r, %loop]
  %a = fadd float %sum, %p
  %b = fadd float %a, %q
  %r = fdiv float %b, %q
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 9
  br i1 %more, label %loop, label %exit
exit:
  ret float %r
}
