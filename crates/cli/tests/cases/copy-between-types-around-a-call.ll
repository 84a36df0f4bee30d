; A copy may change the type of its bytes. That still holds if a call is given the copy's other side, and is inlined
; only afterwards, once a constant argument has made it short.
@place = global ptr null
@zero = global i64 0

define i64 @step(i64 %x) noinline {
  %square = mul i64 %x, %x
  ret i64 %square
}

define i64 @get(ptr %p, i1 %is_long) {
entry:
  %first = load i64, ptr %p, !tbaa !5
  br i1 %is_long, label %long, label %done
long:
  %x1 = call i64 @step(i64 %first)
  %x2 = call i64 @step(i64 %x1)
  %x3 = call i64 @step(i64 %x2)
  %x4 = call i64 @step(i64 %x3)
  %x5 = call i64 @step(i64 %x4)
  %x6 = call i64 @step(i64 %x5)
  %x7 = call i64 @step(i64 %x6)
  %x8 = call i64 @step(i64 %x7)
  %x9 = call i64 @step(i64 %x8)
  %x10 = call i64 @step(i64 %x9)
  %x11 = call i64 @step(i64 %x10)
  %x12 = call i64 @step(i64 %x11)
  %x13 = call i64 @step(i64 %x12)
  %x14 = call i64 @step(i64 %x13)
  %x15 = call i64 @step(i64 %x14)
  %x16 = call i64 @step(i64 %x15)
  %x17 = call i64 @step(i64 %x16)
  %x18 = call i64 @step(i64 %x17)
  %x19 = call i64 @step(i64 %x18)
  %x20 = call i64 @step(i64 %x19)
  %x21 = call i64 @step(i64 %x20)
  %x22 = call i64 @step(i64 %x21)
  %x23 = call i64 @step(i64 %x22)
  %x24 = call i64 @step(i64 %x23)
  %x25 = call i64 @step(i64 %x24)
  %x26 = call i64 @step(i64 %x25)
  %x27 = call i64 @step(i64 %x26)
  %x28 = call i64 @step(i64 %x27)
  %x29 = call i64 @step(i64 %x28)
  %x30 = call i64 @step(i64 %x29)
  %x31 = call i64 @step(i64 %x30)
  %x32 = call i64 @step(i64 %x31)
  %x33 = call i64 @step(i64 %x32)
  %x34 = call i64 @step(i64 %x33)
  %x35 = call i64 @step(i64 %x34)
  %x36 = call i64 @step(i64 %x35)
  %x37 = call i64 @step(i64 %x36)
  %x38 = call i64 @step(i64 %x37)
  %x39 = call i64 @step(i64 %x38)
  %x40 = call i64 @step(i64 %x39)
  br label %done
done:
  %value = phi i64 [ %first, %entry ], [ %x40, %long ]
  ret i64 %value
}

define i64 @get_from_copy(ptr %p, i1 %is_long) {
  %copy = alloca [4 x i64], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %copy, ptr align 8 %p, i64 32, i1 false)
  %value = call i64 @get(ptr %copy, i1 %is_long)
  ret i64 %value
}

define i64 @reads(ptr %p, ptr %q) noinline {
  store i64 1, ptr %p, !tbaa !5
  store i64 0, ptr %q, !tbaa !4
  %value = call i64 @get_from_copy(ptr %p, i1 false)
  ret i64 %value
}

define void @make(ptr sret([4 x i64]) %result, i1 %is_long) {
entry:
  br i1 %is_long, label %long, label %done
long:
  %x1 = call i64 @step(i64 0)
  %x2 = call i64 @step(i64 %x1)
  %x3 = call i64 @step(i64 %x2)
  %x4 = call i64 @step(i64 %x3)
  %x5 = call i64 @step(i64 %x4)
  %x6 = call i64 @step(i64 %x5)
  %x7 = call i64 @step(i64 %x6)
  %x8 = call i64 @step(i64 %x7)
  %x9 = call i64 @step(i64 %x8)
  %x10 = call i64 @step(i64 %x9)
  %x11 = call i64 @step(i64 %x10)
  %x12 = call i64 @step(i64 %x11)
  %x13 = call i64 @step(i64 %x12)
  %x14 = call i64 @step(i64 %x13)
  %x15 = call i64 @step(i64 %x14)
  %x16 = call i64 @step(i64 %x15)
  %x17 = call i64 @step(i64 %x16)
  %x18 = call i64 @step(i64 %x17)
  %x19 = call i64 @step(i64 %x18)
  %x20 = call i64 @step(i64 %x19)
  %x21 = call i64 @step(i64 %x20)
  %x22 = call i64 @step(i64 %x21)
  %x23 = call i64 @step(i64 %x22)
  %x24 = call i64 @step(i64 %x23)
  %x25 = call i64 @step(i64 %x24)
  %x26 = call i64 @step(i64 %x25)
  %x27 = call i64 @step(i64 %x26)
  %x28 = call i64 @step(i64 %x27)
  %x29 = call i64 @step(i64 %x28)
  %x30 = call i64 @step(i64 %x29)
  %x31 = call i64 @step(i64 %x30)
  %x32 = call i64 @step(i64 %x31)
  %x33 = call i64 @step(i64 %x32)
  %x34 = call i64 @step(i64 %x33)
  %x35 = call i64 @step(i64 %x34)
  %x36 = call i64 @step(i64 %x35)
  %x37 = call i64 @step(i64 %x36)
  %x38 = call i64 @step(i64 %x37)
  %x39 = call i64 @step(i64 %x38)
  %x40 = call i64 @step(i64 %x39)
  br label %done
done:
  %value = phi i64 [ 0, %entry ], [ %x40, %long ]
  store i64 %value, ptr %result, !tbaa !5
  ret void
}

define i64 @make_and_copy(i64 %i, i1 %is_long) {
  %made = alloca [4 x i64], align 8
  %copy = alloca [4 x i64], align 8
  %element = getelementptr i64, ptr %copy, i64 %i
  store i64 2, ptr %element, !tbaa !4
  call void @make(ptr sret([4 x i64]) %made, i1 %is_long)
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %copy, ptr align 8 %made, i64 32, i1 false)
  %value = load i64, ptr %element, !tbaa !4
  ret i64 %value
}

define i64 @writes(i64 %i) noinline {
  %value = call i64 @make_and_copy(i64 %i, i1 false)
  ret i64 %value
}

define i32 @main() {
  %memory = alloca [4 x i64], align 8
  store volatile ptr %memory, ptr @place
  %p = load volatile ptr, ptr @place
  %i = load volatile i64, ptr @zero
  %read = call i64 @reads(ptr %p, ptr %p)
  %written = call i64 @writes(i64 %i)
  %failures = or i64 %read, %written
  %status = trunc i64 %failures to i32
  ret i32 %status
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

!0 = !{!"types"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"long", !1, i64 0}
!3 = !{!"long long", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
