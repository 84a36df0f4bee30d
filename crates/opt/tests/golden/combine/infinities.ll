; passes: combine
; not interpreted: it has no `pow`

; The square may be infinite where the power is zero, so it has no `ninf`.
define double @negative_power(double %x) {
  %r = call ninf afn double @llvm.pow.f64(double %x, double -2.0)
  ret double %r
}

; Here the square is the power.
define double @positive_power(double %x) {
  %r = call ninf afn double @llvm.pow.f64(double %x, double 2.0)
  ret double %r
}

define double @power_of_sixteen(double %x) {
  %r = call ninf afn double @llvm.pow.f64(double 16.0, double %x)
  ret double %r
}
