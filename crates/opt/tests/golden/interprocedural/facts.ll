; passes: constant-arguments, global-opt, infer-attributes, dce, dead-symbols
@never_written = internal global i32 4
@never_read = internal global i32 0
@exposed = internal global i32 0
@kept = global ptr null

define internal i32 @inner(i32 %same, i32 %differs) {
  %r = add i32 %same, %differs
  ret i32 %r
}

define internal i32 @outer(i32 %same, i32 %x) {
  %r = call i32 @inner(i32 %same, i32 %x)
  ret i32 %r
}

define i32 @arguments() {
  %a = call i32 @outer(i32 7, i32 1)
  %unused = call i32 @inner(i32 7, i32 2)
  ret i32 %a
}

define internal i32 @copies(ptr %from, ptr %to, ptr %keeps) {
  %v = load i32, ptr %from
  store i32 %v, ptr %to
  store ptr %keeps, ptr @kept
  ret i32 0
}

define i32 @pointers(ptr %p, ptr %q) {
  %a = call i32 @copies(ptr %p, ptr %q, ptr @exposed)
  ret i32 %a
}

; Another definition may do more, so the call stays.
define linkonce_odr i32 @inexact() {
  ret i32 1
}

define i32 @variables(i32 %x) {
  %unused = call i32 @inexact()
  store i32 %x, ptr @never_read
  %r = load i32, ptr @never_written
  ret i32 %r
}
