; Each address fits in 32 bits as an offset from its symbol, but not as a distance from the code, or not in Mach-O's
; addend of 24 bits.
@anchor = internal global i64 0
@place = internal global ptr null

define i1 @lies_at(ptr %p, i64 %want) noinline {
  store volatile ptr %p, ptr @place
  %address = load volatile i64, ptr @place
  %start = ptrtoint ptr @anchor to i64
  %got = sub i64 %address, %start
  %is.right = icmp eq i64 %got, %want
  ret i1 %is.right
}

define i32 @main() {
  %a = call i1 @lies_at(ptr getelementptr (i8, ptr @anchor, i64 2147483647), i64 2147483647)
  %b = call i1 @lies_at(ptr getelementptr (i8, ptr @anchor, i64 -2147483648), i64 -2147483648)
  %c = call i1 @lies_at(ptr getelementptr (i8, ptr @anchor, i64 10000000), i64 10000000)
  %third = select i1 %c, i32 0, i32 3
  %second = select i1 %b, i32 %third, i32 2
  %status = select i1 %a, i32 %second, i32 1
  ret i32 %status
}
