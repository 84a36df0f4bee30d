; passes: gvn

; a[i].x is never a[j].y, but it may be a[j].x.
define i32 @fields(ptr %a, i2 %i, i2 %j) {
  %x = getelementptr { i32, i32 }, ptr %a, i2 %i, i32 0
  %other.y = getelementptr { i32, i32 }, ptr %a, i2 %j, i32 1
  %other.x = getelementptr { i32, i32 }, ptr %a, i2 %j, i32 0
  store i32 1, ptr %x
  store i32 2, ptr %other.y
  %known = load i32, ptr %x
  store i32 3, ptr %other.x
  %unknown = load i32, ptr %x
  %r = add i32 %known, %unknown
  ret i32 %r
}

; A float is never an int, but a char may be part of one.
define i32 @types(ptr %int, ptr %float, ptr %char) {
  store i32 1, ptr %int, !tbaa !5
  store float 2.0, ptr %float, !tbaa !6
  %known = load i32, ptr %int, !tbaa !5
  store i8 3, ptr %char, !tbaa !4
  %unknown = load i32, ptr %int, !tbaa !5
  %r = add i32 %known, %unknown
  ret i32 %r
}

!0 = !{!"C"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!1, !1, i64 0}
!5 = !{!2, !2, i64 0}
!6 = !{!3, !3, i64 0}
