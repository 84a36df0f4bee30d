; passes: slp

define void @scale(ptr noalias %to, ptr %from, double %k) {
  %x = load double, ptr %from
  %kx = fmul double %x, %k
  store double %kx, ptr %to
  %next = getelementptr i8, ptr %from, i64 8
  %y = load double, ptr %next
  %ky = fmul double %k, %y
  %second = getelementptr i8, ptr %to, i64 8
  store double %ky, ptr %second
  ret void
}

; The first store may change what the second load reads.
define void @may_overlap(ptr %to, ptr %from, double %k) {
  %x = load double, ptr %from
  %kx = fmul double %x, %k
  store double %kx, ptr %to
  %next = getelementptr i8, ptr %from, i64 8
  %y = load double, ptr %next
  %ky = fmul double %k, %y
  %second = getelementptr i8, ptr %to, i64 8
  store double %ky, ptr %second
  ret void
}
