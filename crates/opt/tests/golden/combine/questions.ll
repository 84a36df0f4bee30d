; passes: combine-final
; not interpreted: the compiler decides what these intrinsics say
define i1 @constant() {
  %x = add i32 1, 2
  %r = call i1 @llvm.is.constant.i32(i32 %x)
  ret i1 %r
}

define i1 @variable(i32 %x) {
  %positive = icmp sgt i32 %x, 0
  call void @llvm.assume(i1 %positive)
  %r = call i1 @llvm.is.constant.i32(i32 %x)
  ret i1 %r
}

define i64 @known_size() {
  %buffer = alloca [40 x i8]
  %p = getelementptr i8, ptr %buffer, i64 8
  %r = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  ret i64 %r
}

define i64 @unknown_size(ptr %p) {
  %r = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  ret i64 %r
}

declare i1 @llvm.is.constant.i32(i32)
declare void @llvm.assume(i1)
declare i64 @llvm.objectsize.i64.p0(ptr, i1, i1, i1)
