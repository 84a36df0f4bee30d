; passes: linear-maps, combine, simplify-cfg
define i16 @reflected_with_a_branch(i16 %start) {
entry:
  br label %loop
loop:
  %crc = phi i16 [%start, %entry], [%merged, %join]
  %bit = phi i32 [0, %entry], [%next, %join]
  %more = icmp slt i32 %bit, 8
  br i1 %more, label %body, label %done
body:
  %low = and i16 %crc, 1
  %is_set = icmp ne i16 %low, 0
  %shifted = lshr i16 %crc, 1
  br i1 %is_set, label %feed, label %join
feed:
  %fed = xor i16 %shifted, -24575
  br label %join
join:
  %merged = phi i16 [%fed, %feed], [%shifted, %body]
  %next = add nsw i32 %bit, 1
  br label %loop
done:
  ret i16 %crc
}

; The state and the data index one table together.
define i8 @highest_bit_first_with_data(i8 %start, i8 %byte) {
entry:
  br label %loop
loop:
  %crc = phi i8 [%start, %entry], [%fed, %loop]
  %data = phi i8 [%byte, %entry], [%rest, %loop]
  %left = phi i8 [8, %entry], [%fewer, %loop]
  %mixed = xor i8 %crc, %data
  %mask = ashr i8 %mixed, 7
  %term = and i8 %mask, 7
  %shifted = shl i8 %crc, 1
  %fed = xor i8 %shifted, %term
  %rest = shl i8 %data, 1
  %fewer = add i8 %left, -1
  %more = icmp ne i8 %fewer, 0
  br i1 %more, label %loop, label %done
done:
  ret i8 %fed
}

define i8 @an_unknown_polynomial_is_not_linear(i8 %start, i8 %polynomial) {
entry:
  br label %loop
loop:
  %crc = phi i8 [%start, %entry], [%fed, %loop]
  %left = phi i8 [8, %entry], [%fewer, %loop]
  %mask = ashr i8 %crc, 7
  %term = and i8 %mask, %polynomial
  %shifted = shl i8 %crc, 1
  %fed = xor i8 %shifted, %term
  %fewer = add i8 %left, -1
  %more = icmp ne i8 %fewer, 0
  br i1 %more, label %loop, label %done
done:
  ret i8 %fed
}
