; passes: heap-to-stack
; not interpreted: the interpreter takes the allocators that it doesn't know for calls with effects
declare noalias ptr @allocate(i64, i64) nounwind allockind("alloc,uninitialized,aligned") allocsize(0)
declare noalias ptr @allocate_zeros(i64, i64) nounwind allockind("alloc,zeroed,aligned") allocsize(0)
declare void @release(ptr, i64, i64) nounwind allockind("free")
declare noalias ptr @_Znwm(i64) nobuiltin
declare void @_ZdlPv(ptr) nounwind nobuiltin
declare i32 @personality(...)

define i32 @zeroed(i32 %x) {
  %p = call ptr @allocate_zeros(i64 32, i64 8)
  %v = load i32, ptr %p
  call void @release(ptr %p, i64 32, i64 8)
  ret i32 %v
}

define void @new_expression() personality ptr @personality {
  %p = invoke ptr @_Znwm(i64 4) builtin to label %made unwind label %pad
made:
  call void @_ZdlPv(ptr %p) builtin
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

; These stay.
define void @explicit_operator() {
  %p = call ptr @_Znwm(i64 4)
  call void @_ZdlPv(ptr %p)
  ret void
}

define void @page_aligned() {
  %p = call ptr @allocate(i64 32, i64 4096)
  call void @release(ptr %p, i64 32, i64 4096)
  ret void
}
