; passes: rotate-loops, unroll, combine, simplify-cfg
; The latch leaves the loop too, but the header has the count.
define i8 @three_probes(i8 %x, i8 %wanted) {
entry:
  br label %loop
loop:
  %i = phi i8 [0, %entry], [%next, %probe]
  %at = phi i8 [%x, %entry], [%moved, %probe]
  %more = icmp ult i8 %i, 3
  br i1 %more, label %probe, label %missed
probe:
  %moved = mul i8 %at, %at
  %next = add i8 %i, 1
  %found = icmp eq i8 %moved, %wanted
  br i1 %found, label %hit, label %loop
hit:
  ret i8 %i
missed:
  ret i8 -1
}
