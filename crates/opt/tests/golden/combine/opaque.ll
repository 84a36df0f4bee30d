; passes: combine
; Each function keeps its opaque constant, but for those at the end, where an identity applies.
define i64 @no_folding(i64 %x) {
  %c = bitcast i64 1099511627776 to i64
  %sum = add i64 %c, 5
  %difference = sub i64 %x, %c
  %product = mul i64 %difference, %c
  %quotient = sdiv i64 %product, %c
  %remainder = urem i64 %quotient, %c
  %flipped = xor i64 %remainder, %c
  %again = xor i64 %flipped, 1
  %r = udiv i64 %again, %sum
  ret i64 %r
}

define i32 @no_demanded_bits(i64 %x) {
  %c = bitcast i64 1099511627776 to i64
  %masked = and i64 %x, %c
  %r = trunc i64 %masked to i32
  ret i32 %r
}

define i64 @no_reassociation(i64 %x, i64 %y) {
  %c = bitcast i64 1099511627776 to i64
  %minus = bitcast i64 -1099511627776 to i64
  %from = sub i64 %c, %x
  %sum = add i64 %from, 7
  %product = mul i64 %sum, %minus
  %divisor = shl i64 %c, %y
  %quotient = udiv i64 %product, %divisor
  %set = or i64 %quotient, %c
  %r = shl i64 %set, 2
  ret i64 %r
}

define i64 @no_joined_masks(i32 %x, i32 %y) {
  %c = bitcast i64 -4294967296 to i64
  %low = zext i32 %x to i64
  %wide = zext i32 %y to i64
  %high = shl i64 %wide, 32
  %left = and i64 %high, %c
  %right = and i64 %low, 255
  %r = or i64 %left, %right
  ret i64 %r
}

define i64 @identities(i64 %x) {
  %one = bitcast i64 1 to i64
  %ones = bitcast i64 -1 to i64
  %same = sdiv i64 %x, %one
  %r = mul i64 %ones, %same
  ret i64 %r
}

define i64 @sign_is_seen(i32 %x) {
  %c = bitcast i64 1099511627777 to i64
  %wide = zext i32 %x to i64
  %big = shl i64 %wide, 20
  %r = srem i64 %big, %c
  ret i64 %r
}
