; passes: combine-final
; not interpreted: the flags allow other results

define double @whole_power(double %x) {
  %r = call fast double @llvm.pow.f64(double %x, double 11.0)
  ret double %r
}

define double @root_power(double %x) {
  %r = call fast double @llvm.pow.f64(double %x, double -2.75)
  ret double %r
}

define double @power_without_licence(double %x) {
  %r = call nnan double @llvm.pow.f64(double %x, double 0.5)
  ret double %r
}

define double @integer_power(double %x) {
  %r = call double @llvm.powi.f64.i32(double %x, i32 -3)
  ret double %r
}

define double @power_of_eight(double %x) {
  %r = call fast double @llvm.pow.f64(double 8.0, double %x)
  ret double %r
}

define double @power_by_count(double %x, i32 %n) {
  %y = sitofp i32 %n to double
  %r = call fast double @llvm.pow.f64(double %x, double %y)
  ret double %r
}

define double @power_of_exponential(double %x, double %y) {
  %e = call fast double @llvm.exp.f64(double %x)
  %r = call fast double @llvm.pow.f64(double %e, double %y)
  ret double %r
}

define double @logarithm_of_exponential(double %x) {
  %e = call fast double @llvm.exp2.f64(double %x)
  %r = call fast double @llvm.log2.f64(double %e)
  ret double %r
}

define double @logarithm_of_power(double %x, double %y) {
  %e = call fast double @llvm.pow.f64(double %x, double %y)
  %r = call fast double @llvm.log.f64(double %e)
  ret double %r
}

define double @root_of_square(double %x) {
  %s = fmul fast double %x, %x
  %r = call fast double @llvm.sqrt.f64(double %s)
  ret double %r
}

define double @product_of_exponentials(double %x, double %y) {
  %a = call fast double @llvm.exp.f64(double %x)
  %b = call fast double @llvm.exp.f64(double %y)
  %r = fmul fast double %a, %b
  ret double %r
}

define double @division_by_exponential(double %x, double %y) {
  %b = call fast double @llvm.exp.f64(double %y)
  %r = fdiv fast double %x, %b
  ret double %r
}

define double @two_divisions(double %x, double %y, double %z) {
  %q = fdiv fast double %x, %y
  %r = fdiv fast double %q, %z
  ret double %r
}

define double @common_factor(double %x, double %y, double %z) {
  %a = fmul fast double %z, %x
  %b = fmul fast double %y, %z
  %r = fsub fast double %a, %b
  ret double %r
}

define double @common_divisor(double %x, double %y, double %z, ptr %p) {
  %a = fdiv arcp double %x, %z
  store double %a, ptr %p
  %r = fdiv arcp double %y, %z
  ret double %r
}

define double @sine_and_cosine(double %x) {
  %n = fneg double %x
  %a = call fast double @llvm.cos.f64(double %n)
  %b = call fast double @llvm.sin.f64(double %x)
  %r = fsub double %a, %b
  ret double %r
}

define float @narrow(float %x) {
  %w = fpext float %x to double
  %s = call fast double @llvm.sin.f64(double %w)
  %r = fptrunc double %s to float
  ret float %r
}
