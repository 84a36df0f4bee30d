; Constrained operations on `half`, and conversions to `i128`. The status has a bit for each check that fails.
@three = global half 3.0
@large = global double 0xC630000000000000

define i32 @main() strictfp {
  %three = load volatile half, ptr @three
  %one = call half @llvm.experimental.constrained.sitofp.f16.i32(i32 1, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %third = call half @llvm.experimental.constrained.fdiv.f16(half %one, half %three, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %bits = bitcast half %third to i16
  %bad_quotient = icmp ne i16 %bits, u0x3555
  %bad_order = call i1 @llvm.experimental.constrained.fcmps.f16(half %third, half %one, metadata !"oge", metadata !"fpexcept.strict") strictfp
  %whole = call i32 @llvm.experimental.constrained.fptosi.i32.f16(half %three, metadata !"fpexcept.strict") strictfp
  %bad_whole = icmp ne i32 %whole, 3
  %large = load volatile double, ptr @large
  %wide = call i128 @llvm.experimental.constrained.fptosi.i128.f64(double %large, metadata !"fpexcept.strict") strictfp
  %bad_wide = icmp ne i128 %wide, -1267650600228229401496703205376
  %first = select i1 %bad_quotient, i32 1, i32 0
  %second = select i1 %bad_order, i32 2, i32 0
  %third_bit = select i1 %bad_whole, i32 4, i32 0
  %fourth = select i1 %bad_wide, i32 8, i32 0
  %low = or i32 %first, %second
  %high = or i32 %third_bit, %fourth
  %status = or i32 %low, %high
  ret i32 %status
}
