; An argument that gives an object's size is still needed by the caller, even if the callee never reads it.
@pool = global [64 x i8] zeroinitializer
@next = global ptr @pool

define ptr @allocate(i64 %bytes) noinline allocsize(0) {
  %memory = load volatile ptr, ptr @next
  ret ptr %memory
}

define internal i64 @size_of(ptr %object) {
  %size = call i64 @llvm.objectsize.i64.p0(ptr %object, i1 false, i1 true, i1 true)
  ret i64 %size
}

define i32 @main() {
  %object = call ptr @allocate(i64 40)
  %size = call i64 @size_of(ptr %object)
  %is_too_small = icmp ult i64 %size, 40
  %status = zext i1 %is_too_small to i32
  ret i32 %status
}
