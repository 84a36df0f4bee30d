; `allocsize` numbers the arguments as they are written, and a struct or an array before the size counts as one.
@pool = global [64 x i8] zeroinitializer
@next = global ptr @pool
@taken = global i64 0

define ptr @stated_by_callee([2 x i64] %arena, i64 %bytes) noinline allocsize(1) {
  store volatile i64 %bytes, ptr @taken
  %memory = load volatile ptr, ptr @next
  ret ptr %memory
}

define ptr @stated_by_call({ i64, i64 } %arena, i64 %bytes, i64 %count) noinline {
  %total = mul i64 %bytes, %count
  store volatile i64 %total, ptr @taken
  %memory = load volatile ptr, ptr @next
  ret ptr %memory
}

; The size is either right or unknown.
define i1 @is_wrong(i64 %found, i64 %bytes) {
  %differs = icmp ne i64 %found, %bytes
  %is_known = icmp ne i64 %found, -1
  %is_wrong = and i1 %differs, %is_known
  ret i1 %is_wrong
}

define i32 @main() {
  %first = call ptr @stated_by_callee([2 x i64] [i64 1, i64 2], i64 40)
  %first_size = call i64 @llvm.objectsize.i64.p0(ptr %first, i1 false, i1 true, i1 false)
  %first_is_wrong = call i1 @is_wrong(i64 %first_size, i64 40)
  %second = call ptr @stated_by_call({ i64, i64 } { i64 1, i64 2 }, i64 8, i64 5) allocsize(1, 2)
  %second_size = call i64 @llvm.objectsize.i64.p0(ptr %second, i1 false, i1 true, i1 false)
  %second_is_wrong = call i1 @is_wrong(i64 %second_size, i64 40)
  %later = select i1 %second_is_wrong, i32 2, i32 0
  %status = select i1 %first_is_wrong, i32 1, i32 %later
  ret i32 %status
}

declare i64 @llvm.objectsize.i64.p0(ptr, i1, i1, i1)
