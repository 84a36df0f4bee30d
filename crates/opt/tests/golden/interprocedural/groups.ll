; passes: dead-symbols
; The aliases of a live group's member stay with it, but for a local one that nothing uses.
$f = comdat any

@near = internal alias void (), ptr @f
@far = linkonce_odr alias void (), ptr @near
@unused = internal alias void (), ptr @f

define linkonce_odr void @f() comdat {
  ret void
}

define void @user() {
  call void @f()
  ret void
}
