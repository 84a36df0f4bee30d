; passes: combine
; not interpreted: it can't tell which results the fast-math flags allow, and has no `pow`
define double @reassociates(double %x) {
  %a = fadd reassoc nsz double %x, 1.0
  %b = fadd reassoc nsz double %a, 2.0
  %strict = fadd double %b, 4.0
  ret double %strict
}

define double @reciprocal(double %x) {
  %a = fdiv arcp double %x, 3.0
  %strict = fdiv double %a, 3.0
  ret double %strict
}

define double @square(double %x) {
  %r = call double @llvm.pow.f64(double %x, double 2.0)
  ret double %r
}

define double @rounding_mode_unknown(double %x) strictfp {
  %third = fdiv double 1.0, 3.0
  %r = fmul double %third, 1.0
  ret double %r
}

define double @tangent(double %x) {
  %a = call fast double @llvm.sin.f64(double %x)
  %b = call fast double @llvm.cos.f64(double %x)
  %r = fdiv fast double %a, %b
  ret double %r
}
