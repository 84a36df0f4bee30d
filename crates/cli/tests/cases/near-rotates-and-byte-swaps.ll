; Each function differs in one detail from a rotation or a byte swap.
%Row = type { ptr, i64, i64, i64 }

define i64 @short(i64 %a, i64 %b) {
  %l = shl i64 %a, 13
  %h = lshr i64 %a, 50
  %r = or i64 %l, %h
  ret i64 %r
}

define i64 @signed(i64 %a, i64 %b) {
  %l = shl i64 %a, 13
  %h = ashr i64 %a, 51
  %r = or i64 %l, %h
  ret i64 %r
}

define i64 @added(i64 %a, i64 %b) {
  %n = and i64 %b, 63
  %minus = sub i64 0, %b
  %m = and i64 %minus, 63
  %l = shl i64 %a, %n
  %h = lshr i64 %a, %m
  %r = add i64 %l, %h
  ret i64 %r
}

define i64 @flipped(i64 %a, i64 %b) {
  %n = and i64 %b, 63
  %minus = sub i64 0, %b
  %m = and i64 %minus, 63
  %l = shl i64 %a, %n
  %h = lshr i64 %a, %m
  %r = xor i64 %l, %h
  ret i64 %r
}

define i64 @two_values(i64 %a, i64 %b) {
  %n = and i64 %b, 63
  %minus = sub i64 0, %b
  %m = and i64 %minus, 63
  %l = shl i64 %a, %n
  %h = lshr i64 81985529216486895, %m
  %r = or i64 %l, %h
  ret i64 %r
}

define i64 @narrow_mask(i64 %a, i64 %b) {
  %n = and i64 %b, 31
  %minus = sub i64 0, %b
  %m = and i64 %minus, 31
  %l = shl i64 %a, %n
  %h = lshr i64 %a, %m
  %r = or i64 %l, %h
  ret i64 %r
}

define i64 @dirty_byte(i64 %a, i64 %b) {
  %l = shl i64 %a, 3
  %h = lshr i64 %a, 5
  %v = or i64 %l, %h
  %r = and i64 %v, 255
  ret i64 %r
}

define i64 @lost_bit(i64 %a, i64 %b) {
  %x = trunc i64 %a to i32
  %y = trunc i64 %b to i32
  %b3 = shl i32 %x, 24
  %up = shl i32 %x, 8
  %b2 = and i32 %up, 16646144
  %down = lshr i32 %x, 8
  %b1 = and i32 %down, 65280
  %b0 = lshr i32 %x, 24
  %high = or i32 %b3, %b2
  %low = or i32 %b1, %b0
  %v = or i32 %high, %low
  %r = zext i32 %v to i64
  ret i64 %r
}

define i64 @extra_bit(i64 %a, i64 %b) {
  %x = trunc i64 %a to i32
  %y = trunc i64 %b to i32
  %b3 = shl i32 %x, 24
  %up = shl i32 %x, 8
  %b2 = and i32 %up, 16744448
  %down = lshr i32 %x, 8
  %b1 = and i32 %down, 65280
  %b0 = lshr i32 %x, 24
  %high = or i32 %b3, %b2
  %low = or i32 %b1, %b0
  %v = or i32 %high, %low
  %r = zext i32 %v to i64
  ret i64 %r
}

define i64 @signed_byte(i64 %a, i64 %b) {
  %x = trunc i64 %a to i32
  %y = trunc i64 %b to i32
  %b3 = shl i32 %x, 24
  %up = shl i32 %x, 8
  %b2 = and i32 %up, 16711680
  %down = lshr i32 %x, 8
  %b1 = and i32 %down, 65280
  %b0 = ashr i32 %x, 24
  %high = or i32 %b3, %b2
  %low = or i32 %b1, %b0
  %v = or i32 %high, %low
  %r = zext i32 %v to i64
  ret i64 %r
}

define i64 @other_byte(i64 %a, i64 %b) {
  %x = trunc i64 %a to i32
  %y = trunc i64 %b to i32
  %b3 = shl i32 %x, 24
  %up = shl i32 %x, 8
  %b2 = and i32 %up, 16711680
  %down = lshr i32 %x, 8
  %b1 = and i32 %down, 65280
  %b0 = lshr i32 %y, 24
  %high = or i32 %b3, %b2
  %low = or i32 %b1, %b0
  %v = or i32 %high, %low
  %r = zext i32 %v to i64
  ret i64 %r
}

@rows = global [16 x %Row] [
  %Row { ptr @short, i64 -1089357896855742841, i64 0, i64 4204240633177635896 },
  %Row { ptr @signed, i64 -1089357896855742841, i64 0, i64 -484 },
  %Row { ptr @added, i64 -1089357896855742841, i64 0, i64 -2178715793711485682 },
  %Row { ptr @added, i64 -1089357896855742841, i64 64, i64 -2178715793711485682 },
  %Row { ptr @added, i64 -1089357896855742841, i64 9, i64 -4348920978853785631 },
  %Row { ptr @flipped, i64 -1089357896855742841, i64 0, i64 0 },
  %Row { ptr @flipped, i64 -1089357896855742841, i64 9, i64 -4348920978853785631 },
  %Row { ptr @two_values, i64 -1089357896855742841, i64 0, i64 -1016731700535762961 },
  %Row { ptr @two_values, i64 -1089357896855742841, i64 9, i64 -4348920978853786110 },
  %Row { ptr @narrow_mask, i64 -1089357896855742841, i64 9, i64 -4348920426942066839 },
  %Row { ptr @narrow_mask, i64 -1089357896855742841, i64 41, i64 -4348920426942066839 },
  %Row { ptr @dirty_byte, i64 65296, i64 0, i64 248 },
  %Row { ptr @lost_bit, i64 -9141386507638288913, i64 0, i64 4023167881 },
  %Row { ptr @extra_bit, i64 287454084, i64 0, i64 2217976337 },
  %Row { ptr @signed_byte, i64 -9141386507638288913, i64 0, i64 4294967177 },
  %Row { ptr @other_byte, i64 -9141386507638288913, i64 -1089357896855742841, i64 4023233460 }
]

define i32 @main() {
entry:
  br label %check
check:
  %i = phi i32 [0, %entry], [%number, %next]
  %number = add i32 %i, 1
  %place = getelementptr %Row, ptr @rows, i32 %i
  %row = load volatile %Row, ptr %place
  %f = extractvalue %Row %row, 0
  %a = extractvalue %Row %row, 1
  %b = extractvalue %Row %row, 2
  %want = extractvalue %Row %row, 3
  %got = call i64 %f(i64 %a, i64 %b)
  %is.right = icmp eq i64 %got, %want
  br i1 %is.right, label %next, label %done
next:
  %more = icmp ult i32 %number, 16
  br i1 %more, label %check, label %done
done:
  %status = phi i32 [%number, %check], [0, %next]
  ret i32 %status
}
