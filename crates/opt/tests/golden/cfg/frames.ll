; passes: tail-calls
; not interpreted: the callees are only declared
; A call of @next becomes a tail call in the functions whose names start with `tail`.

declare void @keep(ptr)
declare void @borrow(ptr captures(none))
declare void @next(ptr captures(none))

define void @tail_after_loan() {
  %a = alloca i64
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @borrow(ptr %a)
  call void @next(ptr null)
  call void @llvm.lifetime.end.p0(ptr %a)
  ret void
}

define void @tail_after_end_of_life() {
  %a = alloca i64
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @keep(ptr %a)
  call void @llvm.lifetime.end.p0(ptr %a)
  call void @next(ptr null)
  ret void
}

define void @tail_on_another_path(i1 %c) {
  %a = alloca i64
  br i1 %c, label %rare, label %usual
rare:
  call void @keep(ptr %a)
  ret void
usual:
  call void @next(ptr null)
  ret void
}

define void @lent_to_the_call(i1 %c) {
  %a = alloca i64
  %either = select i1 %c, ptr %a, ptr null
  call void @next(ptr %either)
  ret void
}

define void @escaped_in_an_earlier_life() {
  %a = alloca i64
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @keep(ptr %a)
  call void @llvm.lifetime.end.p0(ptr %a)
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @next(ptr null)
  call void @llvm.lifetime.end.p0(ptr %a)
  ret void
}
