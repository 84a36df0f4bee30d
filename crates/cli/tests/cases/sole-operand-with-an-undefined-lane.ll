; An operation whose one operand is a constant with an undefined lane leaves the instruction after it alone.
define <2 x double> @negate(ptr %p) noinline strictfp {
  %negated = fneg <2 x double> <double 1.0, double undef>
  store i32 7, ptr %p
  ret <2 x double> %negated
}

define i32 @main() {
  %slot = alloca i32
  store i32 0, ptr %slot
  %negated = call <2 x double> @negate(ptr %slot)
  %stored = load i32, ptr %slot
  %status = xor i32 %stored, 7
  ret i32 %status
}
