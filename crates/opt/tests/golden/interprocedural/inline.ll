; passes: inline, simplify-cfg
declare void @use(ptr)

define internal i32 @straight(i32 %x) {
  %y = add i32 %x, 1
  ret i32 %y
}

define internal i32 @two_returns(i32 %x) {
  %c = icmp slt i32 %x, 0
  br i1 %c, label %a, label %b
a:
  ret i32 0
b:
  ret i32 %x
}

define weak i32 @replaceable(i32 %x) {
  ret i32 %x
}

define internal i32 @forbidden(i32 %x) noinline {
  ret i32 %x
}

; The last two calls stay.
define i32 @values(i32 %x) {
  %a = call i32 @straight(i32 %x)
  %b = call i32 @two_returns(i32 %a)
  %c = call i32 @straight(i32 %b)
  %d = call i32 @replaceable(i32 %c)
  %e = call i32 @forbidden(i32 %d)
  ret i32 %e
}

define internal void @changes_its_copy(ptr byval(i64) align 8 %p) {
  %slot = alloca i32
  store i32 0, ptr %slot
  store i64 7, ptr %p
  tail call void @use(ptr null)
  ret void
}

; The argument is copied, both slots get lifetimes, and the inner call is no tail call any more.
define i64 @frames(i64 %x) {
  %s = alloca i64
  store i64 %x, ptr %s
  call void @changes_its_copy(ptr byval(i64) align 8 %s)
  %r = load i64, ptr %s
  ret i64 %r
}

define internal i8 @grows(i8 %n) alwaysinline {
  %wide = zext i8 %n to i64
  %count = add i64 %wide, 1
  %p = alloca i8, i64 %count
  store i8 %n, ptr %p
  %r = load i8, ptr %p
  ret i8 %r
}

; The stack is restored.
define i8 @dynamic(i8 %n) {
  %r = call i8 @grows(i8 %n)
  ret i8 %r
}
