; passes: slp, pair-accesses
; A store may give memory a new type, so types let only a load rise past a store.

; The stores stay apart: the first may not pass the store of a float.
define void @store_past_store(ptr %p, ptr %q) {
  %next = getelementptr i8, ptr %p, i64 4
  store i32 0, ptr %p, !tbaa !3
  store float 2.0, ptr %q, !tbaa !4
  store i32 0, ptr %next, !tbaa !3
  ret void
}

; These become one.
define float @store_past_load(ptr %p, ptr %q) {
  %next = getelementptr i8, ptr %p, i64 4
  store i32 0, ptr %p, !tbaa !3
  %x = load float, ptr %q, !tbaa !4
  store i32 0, ptr %next, !tbaa !3
  ret float %x
}

; No vector load takes the place of the second load, but that may rise to form a pair.
define void @load_past_store(ptr %p, ptr %q, ptr noalias %out) {
  %next = getelementptr i8, ptr %p, i64 8
  %out.next = getelementptr i8, ptr %out, i64 8
  %a = load double, ptr %p, !tbaa !6
  store i32 1, ptr %q, !tbaa !3
  %b = load double, ptr %next, !tbaa !6
  %x = fdiv double %a, 3.0
  %y = fdiv double %b, 3.0
  store double %x, ptr %out
  store double %y, ptr %out.next
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!"double", !0, i64 0}
!6 = !{!5, !5, i64 0}
