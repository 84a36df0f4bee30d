; passes: sroa
declare void @use(ptr)

define i32 @counts(i8 %n) {
  %i = alloca i8
  %sum = alloca i32
  store i8 0, ptr %i
  store i32 0, ptr %sum
  br label %test
test:
  %a = load i8, ptr %i
  %more = icmp ult i8 %a, %n
  br i1 %more, label %body, label %done
body:
  %s = load i32, ptr %sum
  %t = add i32 %s, 3
  store i32 %t, ptr %sum
  %b = add i8 %a, 1
  store i8 %b, ptr %i
  br label %test
done:
  %r = load i32, ptr %sum
  ret i32 %r
}

define i32 @through_a_pointer(i32 %x) {
  %v = alloca i32
  %p = alloca ptr
  store ptr %v, ptr %p
  %q = load ptr, ptr %p
  store i32 %x, ptr %q
  %r = load i32, ptr %v
  ret i32 %r
}

define i32 @through_a_select(i32 %x, i32 %y, i1 %c) {
  %a = alloca i32
  %b = alloca i32
  store i32 %x, ptr %a
  store i32 %y, ptr %b
  %p = select i1 %c, ptr %a, ptr %b
  %r = load i32, ptr %p
  ret i32 %r
}

; Both stay in memory.
define i32 @escaped_and_volatile(i32 %x) {
  %e = alloca i32
  %v = alloca i32
  store i32 %x, ptr %e
  store volatile i32 %x, ptr %v
  call void @use(ptr %e)
  %r = load i32, ptr %v
  ret i32 %r
}
