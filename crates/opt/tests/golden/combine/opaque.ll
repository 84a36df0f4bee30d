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
