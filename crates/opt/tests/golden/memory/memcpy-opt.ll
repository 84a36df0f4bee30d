; passes: memcpy-opt, dead-stores, dce

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define void @one_word(ptr noalias %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 8, i1 false)
  ret void
}

; The two ends may overlap, so the copy becomes a move.
define void @through_a_temporary(ptr %to, ptr %from) {
  %temporary = alloca [48 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr %from, i64 48, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %temporary, i64 48, i1 false)
  ret void
}

define void @origin_changes(ptr %to, ptr %from) {
  %temporary = alloca [48 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr %from, i64 48, i1 false)
  store i8 0, ptr %from
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %temporary, i64 48, i1 false)
  ret void
}
