; level: O2
; What one round of simplification uncovers, the next takes up.
@word = private constant [4 x i8] c"name"
declare i32 @memcmp(ptr, ptr, i64)
declare void @panic(ptr, i64, i64) cold noreturn

define internal i1 @equal(ptr %a, i64 %n, ptr %b, i64 %m) {
  %same = icmp eq i64 %n, %m
  br i1 %same, label %compare, label %done
compare:
  %order = call i32 @memcmp(ptr %a, ptr %b, i64 %n)
  %zero = icmp eq i32 %order, 0
  ret i1 %zero
done:
  ret i1 false
}

; The size is known only from the branch, and then the call becomes a load.
define i1 @is_name(ptr dereferenceable(4) %text, i64 %length) {
  %result = call i1 @equal(ptr %text, i64 %length, ptr @word, i64 4)
  ret i1 %result
}

define internal i32 @double(i32 %x) {
  %y = shl i32 %x, 1
  ret i32 %y
}

define internal i32 @apply(ptr %closure, i32 %x) alwaysinline {
  %function = load ptr, ptr %closure
  %y = call i32 %function(i32 %x)
  ret i32 %y
}

define internal i32 @apply_double(ptr %apply, i32 %x) alwaysinline {
  %closure = alloca ptr
  store ptr @double, ptr %closure
  %y = call i32 %apply(ptr %closure, i32 %x)
  ret i32 %y
}

; Each call becomes direct only once the one around it is gone.
define i32 @callbacks(ptr %unknown, i32 %x) {
  %a = call i32 @apply_double(ptr @apply, i32 %x)
  %b = call i32 @apply_double(ptr %unknown, i32 %a)
  ret i32 %b
}

; The counter's address is in another slot until a load is forwarded, and the test that reads that slot is decided.
define i64 @held_address(i64 %index) {
  %counter = alloca i64
  %holder = alloca [2 x ptr]
  store i64 5, ptr %counter
  store ptr %counter, ptr %holder
  %is_first = icmp eq i64 %index, 0
  br i1 %is_first, label %first, label %other
first:
  %place = getelementptr ptr, ptr %holder, i64 %index
  %address = load ptr, ptr %place
  %value = load i64, ptr %address
  ret i64 %value
other:
  ret i64 0
}

@methods = private constant [1 x ptr] [ptr @method]

; The method has no direct call, and comes later in the module.
define i32 @through_a_table(i32 %x) {
  %function = load ptr, ptr @methods
  %y = call i32 %function(i32 %x)
  ret i32 %y
}

define internal i32 @method(i32 %x) {
  %y = add i32 %x, 9
  ret i32 %y
}
