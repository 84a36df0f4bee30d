; passes: memcpy-opt, dead-stores
; Values that move through temporaries, as Rust's do.
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define internal void @make(ptr sret([48 x i8]) captures(none) %out) {
  call void @llvm.memset.p0.i64(ptr %out, i8 7, i64 48, i1 false)
  ret void
}

define internal i8 @first(ptr %p) {
  %v = load i8, ptr %p
  ret i8 %v
}

define internal i8 @clear_then_first(ptr %cleared, ptr %p) {
  store i8 0, ptr %cleared
  %v = load i8, ptr %p
  ret i8 %v
}

define void @past_the_end_of_the_origin(ptr %out, i8 %x) {
  %a = alloca [48 x i8]
  %b = alloca [48 x i8]
  call void @llvm.lifetime.start(ptr %a)
  call void @make(ptr sret([48 x i8]) captures(none) %a)
  store i8 %x, ptr %a
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 48, i1 false)
  call void @llvm.lifetime.end(ptr %a)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %b, i64 48, i1 false)
  ret void
}

define i8 @result_into_a_field() {
  %temporary = alloca [48 x i8]
  %whole = alloca [56 x i8]
  call void @make(ptr sret([48 x i8]) captures(address) %temporary)
  call void @llvm.lifetime.start(ptr %whole)
  %field = getelementptr i8, ptr %whole, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr %field, ptr %temporary, i64 48, i1 false)
  %v = load i8, ptr %field
  call void @llvm.lifetime.end(ptr %whole)
  ret i8 %v
}

define i8 @argument(ptr noalias dereferenceable(48) %from) {
  %temporary = alloca [48 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr %from, i64 48, i1 false)
  %v = call i8 @first(ptr captures(none) readonly %temporary)
  ret i8 %v
}

; The callee changes the origin, so the copy stays.
define i8 @argument_changed(ptr noalias dereferenceable(48) %from) {
  %temporary = alloca [48 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr %from, i64 48, i1 false)
  %v = call i8 @clear_then_first(ptr captures(none) %from, ptr captures(none) readonly %temporary)
  ret i8 %v
}
