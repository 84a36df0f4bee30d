; passes: reassociate
; not interpreted: the flags allow other results

define float @scaled(float %p, float %q) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi float [zeroinitializer, %entry], [%r, %loop]
  %x = sitofp i32 %i to float
  %a = fmul fast float %x, %p
  %b = fdiv fast float %a, %q
  %r = fadd float %sum, %b
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 9
  br i1 %more, label %loop, label %exit
exit:
  ret float %r
}
