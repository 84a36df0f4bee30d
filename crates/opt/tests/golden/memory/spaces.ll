; level: O2
; not interpreted: the interpreter has no segments and no collector

declare void @poll() "graver-role"="poll"

; The copies stay copies: an integer that held the reference would miss the collection.
define void @reference_as_bytes(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c) gc "graver" {
  call void @llvm.memmove.p1.p1.i64(ptr addrspace(1) %b, ptr addrspace(1) %a, i64 8, i1 false)
  call void @poll()
  call void @llvm.memmove.p1.p1.i64(ptr addrspace(1) %c, ptr addrspace(1) %b, i64 8, i1 false)
  ret void
}

define void @reference_through_a_variable(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c) gc "graver" {
  %temporary = alloca [16 x i8], align 8
  call void @llvm.memcpy.p0.p1.i64(ptr %temporary, ptr addrspace(1) %a, i64 16, i1 false)
  call void @llvm.memcpy.p1.p0.i64(ptr addrspace(1) %b, ptr %temporary, i64 16, i1 false)
  call void @poll()
  ret void
}

; No fill, and no vectors of plain pointers.
define void @clear_segment(ptr addrspace(256) %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i8, ptr addrspace(256) %p, i64 %i
  store i8 0, ptr addrspace(256) %at
  %next = add nuw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; Null is an address in a segment, and the segment may overlap any memory.
define i64 @segment_may_alias(ptr %p) {
  store i64 1, ptr %p
  store i64 2, ptr addrspace(257) null
  %x = load i64, ptr %p
  ret i64 %x
}

define void @no_move_between_spaces(ptr %to, ptr addrspace(256) %from) {
  %temporary = alloca [64 x i8]
  call void @llvm.memcpy.p0.p256.i64(ptr %temporary, ptr addrspace(256) %from, i64 64, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %temporary, i64 64, i1 false)
  ret void
}

; Its copy has become an integer, so it stays out of code with safepoints.
define void @copy_slot(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 8, i1 false)
  ret void
}

define void @reference_in_plain_slots(ptr %a, ptr %b, ptr %c) gc "graver" {
  call void @copy_slot(ptr %b, ptr %a)
  call void @poll()
  call void @copy_slot(ptr %c, ptr %b)
  ret void
}
