; A pointer that equals a constant address is still the only way to its `noalias` object. A load through the constant
; would not keep the first store alive.
@zero = global i64 0

declare ptr @mmap(ptr, i64, i32, i32, i32, i64)

define i32 @read_if_fixed(ptr noalias %p, i64 %i) noinline {
entry:
  store i32 7, ptr %p
  %is_fixed = icmp eq ptr %p, inttoptr (i64 805306368 to ptr)
  br i1 %is_fixed, label %read, label %done
read:
  %at = getelementptr i32, ptr %p, i64 %i
  %found = load i32, ptr %at
  br label %done
done:
  %result = phi i32 [ %found, %read ], [ 7, %entry ]
  store i32 0, ptr %p
  ret i32 %result
}

define i32 @main() {
  %p = call ptr @mmap(ptr inttoptr (i64 805306368 to ptr), i64 4096, i32 3, i32 34, i32 -1, i64 0)
  %i = load volatile i64, ptr @zero
  %found = call i32 @read_if_fixed(ptr %p, i64 %i)
  %status = xor i32 %found, 7
  ret i32 %status
}
