; passes: combine, thread-jumps, simplify-cfg, combine
; A tag and a payload that meet in one integer are taken apart on each path, which lets the jump be threaded.
define i8 @packed_result(i1 %fails, i8 %value, i8 %error) {
  br i1 %fails, label %err, label %ok
ok:
  %wide = zext i8 %value to i16
  %good = shl i16 %wide, 8
  br label %join
err:
  %code = zext i8 %error to i16
  %raised = shl i16 %code, 8
  %bad = or i16 %raised, 1
  br label %join
join:
  %packed = phi i16 [%good, %ok], [%bad, %err]
  %failed = trunc i16 %packed to i1
  %upper = lshr i16 %packed, 8
  %payload = trunc i16 %upper to i8
  br i1 %failed, label %report, label %use
report:
  %flipped = xor i8 %payload, -1
  ret i8 %flipped
use:
  ret i8 %payload
}

define i64 @odd_width(i32 %x) {
  %wide = zext i32 %x to i56
  %raised = shl i56 %wide, 24
  %word = zext i56 %raised to i64
  %lowered = lshr i64 %word, 24
  ret i64 %lowered
}

; Splitting must not go round the loop for ever.
define i8 @rotating(i16 %start, i2 %trips) {
entry:
  br label %loop
loop:
  %x = phi i16 [%start, %entry], [%turned, %loop]
  %n = phi i2 [%trips, %entry], [%rest, %loop]
  %up = shl i16 %x, 8
  %down = lshr i16 %x, 8
  %turned = or i16 %up, %down
  %rest = add i2 %n, -1
  %more = icmp ne i2 %n, 0
  br i1 %more, label %loop, label %done
done:
  %low = trunc i16 %x to i8
  ret i8 %low
}
