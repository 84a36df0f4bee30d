; passes: pair-accesses
define i64 @loads_in_either_order(ptr %p) {
  %at8 = getelementptr i8, ptr %p, i64 8
  %at16 = getelementptr i8, ptr %p, i64 16
  %at24 = getelementptr i8, ptr %p, i64 24
  %a = load i64, ptr %p
  %d = load i64, ptr %at24
  %b = load i64, ptr %at8
  %c = load i64, ptr %at16
  %x = sub i64 %a, %b
  %y = sub i64 %c, %d
  %r = mul i64 %x, %y
  ret i64 %r
}

define void @stores_pass_what_is_apart(ptr %p, ptr %q) {
  %at8 = getelementptr i8, ptr %p, i64 8
  %at32 = getelementptr i8, ptr %p, i64 32
  store ptr %q, ptr %at8
  %v = load i64, ptr %at32
  store i64 %v, ptr %p
  ret void
}

define i32 @a_store_may_change_the_second(ptr %p, ptr %q) {
  %at4 = getelementptr i8, ptr %p, i64 4
  %a = load i32, ptr %p
  store i32 7, ptr %q
  %b = load i32, ptr %at4
  %r = sub i32 %a, %b
  ret i32 %r
}

define void @a_load_may_read_the_first(ptr %p, ptr %q) {
  %at4 = getelementptr i8, ptr %p, i64 4
  store i32 1, ptr %p
  %v = load i32, ptr %q
  store i32 %v, ptr %at4
  ret void
}

define void @volatile_and_atomic_stay(ptr %p) {
  %at8 = getelementptr i8, ptr %p, i64 8
  %at16 = getelementptr i8, ptr %p, i64 16
  %at24 = getelementptr i8, ptr %p, i64 24
  store volatile i64 1, ptr %p
  store i64 2, ptr %at8
  fence release
  store i64 3, ptr %at16
  store atomic i64 4, ptr %at24 unordered, align 8
  ret void
}
