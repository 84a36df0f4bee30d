; Whatever value an `undef` takes, its extension lies in the narrow type's range. The spare arguments fill registers.
define i32 @zero_extend(i1 %c, i8 %x, i32 %a, i32 %b, i32 %d, i32 %e) noinline {
  %byte = zext i8 %x to i32
  %chosen = select i1 %c, i32 undef, i32 %byte
  %narrow = trunc i32 %chosen to i17
  %r = zext i17 %narrow to i32
  ret i32 %r
}

define i128 @sign_extend(i64 %a) noinline {
  %r = sext i64 undef to i128
  ret i128 %r
}

define i64 @all_ones() noinline {
  ret i64 -1
}

define i32 @main() {
  %unsigned = call i32 @zero_extend(i1 true, i8 1, i32 -1, i32 -1, i32 -1, i32 -1)
  %first = icmp ugt i32 %unsigned, 131071
  %ones = call i64 @all_ones()
  %signed = call i128 @sign_extend(i64 %ones)
  %second = icmp sgt i128 %signed, 9223372036854775807
  %is_wrong = or i1 %first, %second
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
