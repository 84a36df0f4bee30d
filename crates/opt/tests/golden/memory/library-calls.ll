; passes: library-calls

@word = private constant [6 x i8] c"hello\00"

declare i64 @strlen(ptr)
declare i32 @memcmp(ptr, ptr, i64)

define i64 @length() {
  %r = call i64 @strlen(ptr getelementptr (i8, ptr @word, i64 1))
  ret i64 %r
}

define i64 @length_unless_forbidden() {
  %r = call i64 @strlen(ptr @word) nobuiltin
  ret i64 %r
}

define i1 @equal_bytes(ptr %a, ptr %b) {
  %order = call i32 @memcmp(ptr %a, ptr %b, i64 6)
  %r = icmp eq i32 %order, 0
  ret i1 %r
}
