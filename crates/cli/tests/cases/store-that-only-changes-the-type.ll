; A store of what was just loaded gives the memory a new type, by which a later load is told from earlier stores.
@place = global ptr null

define i64 @f(ptr %p, ptr %q, ptr %r) noinline {
  store i64 1, ptr %q, !tbaa !5
  store i64 0, ptr %r, !tbaa !4
  %same = load i64, ptr %p, !tbaa !4
  store i64 %same, ptr %p, !tbaa !5
  %result = load i64, ptr %q, !tbaa !5
  ret i64 %result
}

define i32 @main() {
  %memory = alloca i64
  store volatile ptr %memory, ptr @place
  %p = load volatile ptr, ptr @place
  %wide = call i64 @f(ptr %p, ptr %p, ptr %p)
  %result = trunc i64 %wide to i32
  ret i32 %result
}

!0 = !{!"types"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"long", !1, i64 0}
!3 = !{!"long long", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
