; passes: rotate-loops, licm, simplify-cfg

; The scale is loaded once, and the total stays in a register.
define void @promoted(ptr noalias %total, ptr %values, ptr %scale, i5 %small) {
entry:
  %n = zext i5 %small to i64
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i64 %i, %n
  br i1 %more, label %body, label %done
body:
  %element = getelementptr i32, ptr %values, i64 %i
  %value = load i32, ptr %element
  %factor = load i32, ptr %scale
  %term = mul i32 %value, %factor
  %old = load i32, ptr %total
  %new = add i32 %old, %term
  store i32 %new, ptr %total
  %next = add i64 %i, 1
  br label %test
done:
  ret void
}

; The store may change the scale, and the division might not have run.
define void @nothing_moves(ptr %values, ptr %scale, i32 %divisor) {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %factor = load i32, ptr %scale
  %is_odd = trunc i32 %factor to i1
  br i1 %is_odd, label %divides, label %latch
divides:
  %quotient = udiv i32 100, %divisor
  %element = getelementptr i32, ptr %values, i64 %i
  store i32 %quotient, ptr %element
  br label %latch
latch:
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 9
  br i1 %more, label %body, label %done
done:
  ret void
}

; A load that may not have run keeps no promise about its address.
define i32 @speculated_load(i32 %n, ptr dereferenceable(64) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %s = phi i32 [ 0, %entry ], [ %t, %latch ]
  %c = icmp sgt i32 %i, %n
  br i1 %c, label %then, label %latch
then:
  %v = load i32, ptr %p, align 16
  %u = add i32 %s, %v
  br label %latch
latch:
  %t = phi i32 [ %s, %loop ], [ %u, %then ]
  %next = add i32 %i, 1
  %go = icmp slt i32 %next, 9
  br i1 %go, label %loop, label %exit
exit:
  ret i32 %t
}

; A store may change the type of memory. The last two stores sink, in order; the first may be overwritten, and stays.
define void @retyped(ptr %first, ptr %moving, ptr %second, ptr %third, i5 %small) {
entry:
  %n = zext i5 %small to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  store i64 %i, ptr %first, !tbaa !101
  %place = getelementptr i8, ptr %moving, i64 %i
  store i8 1, ptr %place, !tbaa !102
  store i16 2, ptr %second, !tbaa !103
  store i32 3, ptr %third, !tbaa !104
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

!100 = !{!"root"}
!101 = !{!111, !111, i64 0}
!102 = !{!112, !112, i64 0}
!103 = !{!113, !113, i64 0}
!104 = !{!114, !114, i64 0}
!111 = !{!"long", !100, i64 0}
!112 = !{!"byte", !100, i64 0}
!113 = !{!"short", !100, i64 0}
!114 = !{!"int", !100, i64 0}

; The memory may be read-only if no element is greater, so a flag guards the store after the loop.
define void @store_under_a_flag(ptr noalias %most, ptr noalias %items, i4 %count) {
entry:
  br label %loop
loop:
  %i = phi i4 [ 0, %entry ], [ %next, %latch ]
  %index = zext i4 %i to i64
  %place = getelementptr i8, ptr %items, i64 %index
  %item = load i8, ptr %place
  %old = load i8, ptr %most
  %is_greater = icmp sgt i8 %item, %old
  br i1 %is_greater, label %update, label %latch
update:
  store i8 %item, ptr %most
  br label %latch
latch:
  %next = add i4 %i, 1
  %goes_on = icmp ult i4 %next, %count
  br i1 %goes_on, label %loop, label %done
done:
  ret void
}
