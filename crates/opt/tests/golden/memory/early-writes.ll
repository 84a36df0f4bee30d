; passes: memcpy-opt, loop-idioms
; not interpreted: the callees are only declared
; Memory is written earlier than in the source only if no exception can show that.

declare void @make(ptr sret([32 x i8]) captures(none))
declare i32 @check(i64) memory(none)

define void @seen_after_unwinding(ptr noalias writable sret([32 x i8]) %out) {
  %temporary = alloca [32 x i8], align 1
  call void @make(ptr sret([32 x i8]) captures(none) %temporary)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %temporary, i64 32, i1 false)
  ret void
}

define void @dead_on_unwind(ptr noalias writable dead_on_unwind sret([32 x i8]) %out) {
  %temporary = alloca [32 x i8], align 1
  call void @make(ptr sret([32 x i8]) captures(none) %temporary)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %temporary, i64 32, i1 false)
  ret void
}

define void @sure_to_return(ptr noalias sret([32 x i8]) %out) {
  %temporary = alloca [32 x i8], align 1
  call void @make(ptr sret([32 x i8]) captures(none) %temporary) nounwind willreturn
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %temporary, i64 32, i1 false)
  ret void
}

define void @fill_cut_short(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  call i32 @check(i64 %i)
  %at = getelementptr inbounds i8, ptr %p, i64 %i
  store i8 0, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
