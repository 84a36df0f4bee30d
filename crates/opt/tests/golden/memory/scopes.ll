; passes: gvn, dead-stores
; not interpreted: the interpreter's arguments may overlap, which the scopes forbid

define i32 @forwarded(ptr %p, ptr %q) {
  store i32 0, ptr %p, !alias.scope !3
  %old = load i32, ptr %q, !noalias !3
  store i32 1, ptr %p, !alias.scope !3
  store i32 %old, ptr %q, !noalias !3
  call void @unknown(), !noalias !3
  %x = load i32, ptr %p, !alias.scope !3
  ret i32 %x
}

; The store to %q belongs to an earlier instance than the load.
define i32 @restarted(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q, !noalias !3
  call void @llvm.experimental.noalias.scope.decl(metadata !3)
  %x = load i32, ptr %p, !alias.scope !3
  ret i32 %x
}

define i32 @known_before_the_start(ptr %p) {
  store i32 1, ptr %p
  call void @llvm.experimental.noalias.scope.decl(metadata !3)
  %x = load i32, ptr %p, !alias.scope !3
  ret i32 %x
}

; The load is in two scopes of one domain, and the store is apart from only one.
define i32 @half_apart(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q, !noalias !3
  %x = load i32, ptr %p, !alias.scope !4
  ret i32 %x
}

declare void @unknown()

!0 = distinct !{!0, !"domain"}
!1 = distinct !{!1, !0, !"first"}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!1, !2}
