; passes: heap-to-stack
declare noalias ptr @malloc(i64) nounwind
declare noalias ptr @calloc(i64, i64) nounwind
declare void @free(ptr captures(none)) nounwind

define i32 @local(i32 %x) {
  %p = call ptr @calloc(i64 2, i64 4)
  %failed = icmp eq ptr %p, null
  br i1 %failed, label %fail, label %work
work:
  store i32 %x, ptr %p
  %second = getelementptr i32, ptr %p, i64 1
  %v = load i32, ptr %second
  call void @free(ptr %p)
  ret i32 %v
fail:
  ret i32 -1
}

; Two allocations of one call are alive at once, so it stays.
define i32 @carried() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %old = phi ptr [ null, %entry ], [ %new, %loop ]
  %new = call ptr @malloc(i64 4)
  store i32 %i, ptr %new
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 2
  br i1 %more, label %loop, label %done
done:
  %v = load i32, ptr %old
  ret i32 %v
}

define internal void @dispose(ptr %p) {
  call void @free(ptr %p)
  ret void
}

; A callee that may write may also free.
define void @freed_by_another() {
  %p = call ptr @malloc(i64 4)
  call void @dispose(ptr captures(none) %p)
  ret void
}
