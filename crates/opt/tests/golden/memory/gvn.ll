; passes: gvn

declare void @clobber()
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; The sum that stays may promise only what both did.
define i32 @repeated_sum(i32 %a, i32 %b) {
  %first = add nsw i32 %a, %b
  %second = add i32 %b, %a
  %r = xor i32 %first, %second
  ret i32 %r
}

define i8 @byte_of_a_store(ptr %p, i32 %x) {
  store i32 %x, ptr %p
  %third = getelementptr i8, ptr %p, i64 2
  %r = load i8, ptr %third
  ret i8 %r
}

define i32 @after_a_fill(ptr %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 16, i1 false)
  %field = getelementptr i8, ptr %p, i64 8
  %r = load i32, ptr %field
  ret i32 %r
}

; The call can't reach %own, but it can reach %p.
define i32 @across_a_call(ptr noalias %own, ptr %p) {
  store i32 1, ptr %own
  store i32 2, ptr %p
  call void @clobber()
  %known = load i32, ptr %own
  %unknown = load i32, ptr %p
  %r = add i32 %known, %unknown
  ret i32 %r
}

define i32 @known_on_one_path(ptr %p, i1 %c) {
entry:
  br i1 %c, label %stores, label %calls
stores:
  store i32 7, ptr %p
  br label %join
calls:
  call void @clobber()
  br label %join
join:
  %r = load i32, ptr %p
  ret i32 %r
}
