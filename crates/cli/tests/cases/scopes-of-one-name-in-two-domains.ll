; Scopes of different domains are different scopes, even if one string names both.
@cell = global i32 0
@address = global ptr @cell

define i32 @main() {
  %p = load volatile ptr, ptr @address
  %q = load volatile ptr, ptr @address
  store i32 1, ptr %p, !alias.scope !0
  store i32 0, ptr %q, !noalias !1
  %status = load i32, ptr %p, !alias.scope !0
  ret i32 %status
}

!0 = !{!2}
!1 = !{!3}
!2 = !{!"scope", !4}
!3 = !{!"scope", !5}
!4 = !{!"first domain"}
!5 = !{!"second domain"}
