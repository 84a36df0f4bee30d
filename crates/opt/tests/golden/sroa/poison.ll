; passes: sroa, combine, combine-final
; Poison in some bytes of a variable leaves the others defined.

define i32 @field_over_poison(i32 %x) {
  %v = alloca double
  store double poison, ptr %v
  %high = getelementptr i8, ptr %v, i64 4
  store i32 %x, ptr %high
  %back = load i32, ptr %high
  ret i32 %back
}

define i32 @beside_a_poison_field(i64 %x) {
  %v = alloca i64
  store i64 %x, ptr %v
  %high = getelementptr i8, ptr %v, i64 4
  store i32 poison, ptr %high
  %low = load i32, ptr %v
  ret i32 %low
}

; The freezes don't hide that this is one load.
define float @copied_into_a_float(ptr %p) {
  %v = alloca float
  %p2 = getelementptr i8, ptr %p, i64 2
  %v2 = getelementptr i8, ptr %v, i64 2
  %low = load i16, ptr %p, align 1
  %high = load i16, ptr %p2, align 1
  store i16 %low, ptr %v
  store i16 %high, ptr %v2
  %whole = load float, ptr %v
  ret float %whole
}
