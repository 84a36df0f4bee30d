; Most of these lie next to a tie, which only a bit below a `double`'s last place breaks.
define i32 @signed64(i64 %x, i16 %expected) noinline {
  %r = sitofp i64 %x to bfloat
  %bits = bitcast bfloat %r to i16
  %is_wrong = icmp ne i16 %bits, %expected
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}

define i32 @signed128(i128 %x, i16 %expected) noinline {
  %r = sitofp i128 %x to bfloat
  %bits = bitcast bfloat %r to i16
  %is_wrong = icmp ne i16 %bits, %expected
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}

define i32 @unsigned128(i128 %x, i16 %expected) noinline {
  %r = uitofp i128 %x to bfloat
  %bits = bitcast bfloat %r to i16
  %is_wrong = icmp ne i16 %bits, %expected
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}

define i32 @signed200(i200 %x, i16 %expected) noinline {
  %r = sitofp i200 %x to bfloat
  %bits = bitcast bfloat %r to i16
  %is_wrong = icmp ne i16 %bits, %expected
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}

define i32 @main() {
  %wrong0 = call i32 @signed64(i64 4629700416936869889, i16 u0x5E81)
  %wrong1 = call i32 @signed64(i64 -4665729213955833855, i16 u0xDE81)
  %count1 = add i32 %wrong0, %wrong1
  %wrong2 = call i32 @signed64(i64 -9223372036854775808, i16 u0xDF00)
  %count2 = add i32 %count1, %wrong2
  %wrong3 = call i32 @signed128(i128 0, i16 u0x0000)
  %count3 = add i32 %count2, %wrong3
  %wrong4 = call i32 @signed128(i128 -257, i16 u0xC380)
  %count4 = add i32 %count3, %wrong4
  %wrong5 = call i32 @signed128(i128 325786204258654956184652723781632, i16 u0x7580)
  %count5 = add i32 %count4, %wrong5
  %wrong6 = call i32 @signed128(i128 325786204258654956184652723781633, i16 u0x7581)
  %count6 = add i32 %count5, %wrong6
  %wrong7 = call i32 @signed128(i128 -325786204258654956184652723781633, i16 u0xF581)
  %count7 = add i32 %count6, %wrong7
  %wrong8 = call i32 @signed128(i128 -328321505459111414987646130192383, i16 u0xF581)
  %count8 = add i32 %count7, %wrong8
  %wrong9 = call i32 @signed128(i128 -170141183460469231731687303715884105728, i16 u0xFF00)
  %count9 = add i32 %count8, %wrong9
  %wrong10 = call i32 @unsigned128(i128 339617752923046005526922703901628039167, i16 u0x7F7F)
  %count10 = add i32 %count9, %wrong10
  %wrong11 = call i32 @unsigned128(i128 340282366920938463463374607431768211455, i16 u0x7F80)
  %count11 = add i32 %count10, %wrong11
  %wrong12 = call i32 @signed200(i200 -325786204258654956184652723781633, i16 u0xF581)
  %count12 = add i32 %count11, %wrong12
  %wrong13 = call i32 @signed200(i200 1569275433846670190958947355801916604025588861116008628224, i16 u0x7F80)
  %count13 = add i32 %count12, %wrong13
  ret i32 %count13
}
