; level: O1

declare void @graver.guard(i1, ...)
declare void @graver.checkpoint(...)
declare void @throw() noreturn

; The second null check repeats the first, and the second index is masked.
define i32 @dominated(ptr addrspace(1) %object, i32 %index) gc "graver" {
  %is_object = icmp ne ptr addrspace(1) %object, null
  call void (i1, ...) @graver.guard(i1 %is_object, i32 1) [ "graver.frame"(i64 1, i64 0, i32 %index) ]
  %inside = icmp ult i32 %index, 10
  call void (i1, ...) @graver.guard(i1 %inside, i32 2) [ "graver.frame"(i64 1, i64 1, i32 %index) ]
  %again = icmp ne ptr addrspace(1) %object, null
  call void (i1, ...) @graver.guard(i1 %again, i32 1) [ "graver.frame"(i64 1, i64 2) ]
  %weaker = icmp ult i32 %index, 20
  call void (i1, ...) @graver.guard(i1 %weaker, i32 2) [ "graver.frame"(i64 1, i64 3) ]
  %odd = or i32 %index, 1
  %divides = icmp ne i32 %odd, 0
  call void (i1, ...) @graver.guard(i1 %divides, i32 3) [ "graver.frame"(i64 1, i64 4) ]
  %quotient = udiv i32 100, %odd
  ret i32 %quotient
}

; `for (i = 0; i < length; i++)` needs no check, and no checkpoint.
define i32 @up_to_length(ptr addrspace(1) %array, i32 %length) gc "graver" {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %sum = phi i32 [ 0, %entry ], [ %new, %body ]
  %more = icmp slt i32 %i, %length
  br i1 %more, label %check, label %done
check:
  %inside = icmp ult i32 %i, %length
  br i1 %inside, label %body, label %fail
body:
  %at = getelementptr i32, ptr addrspace(1) %array, i32 %i
  %element = load i32, ptr addrspace(1) %at
  %new = add i32 %sum, %element
  %next = add i32 %i, 1
  br label %test
fail:
  call void @throw()
  unreachable
done:
  ret i32 %sum
}

; `for (i = length - 1; i >= 0; i--)` likewise.
define i32 @down_from_length(ptr addrspace(1) %array) gc "graver" {
entry:
  %length = load i32, ptr addrspace(1) %array, !range !0
  %last = add i32 %length, -1
  br label %test
test:
  %i = phi i32 [ %last, %entry ], [ %next, %body ]
  %sum = phi i32 [ 0, %entry ], [ %new, %body ]
  %more = icmp sge i32 %i, 0
  br i1 %more, label %check, label %done
check:
  %inside = icmp ult i32 %i, %length
  br i1 %inside, label %body, label %fail
body:
  %at = getelementptr i32, ptr addrspace(1) %array, i32 %i
  %element = load i32, ptr addrspace(1) %at
  %new = add i32 %sum, %element
  %next = add i32 %i, -1
  br label %test
fail:
  call void @throw()
  unreachable
done:
  ret i32 %sum
}

; The check stays: the index may be negative.
define i32 @from_anywhere(ptr addrspace(1) %array, i32 %first, i32 %length) gc "graver" {
entry:
  br label %test
test:
  %i = phi i32 [ %first, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %length
  br i1 %more, label %check, label %done
check:
  %inside = icmp ult i32 %i, %length
  br i1 %inside, label %body, label %fail
body:
  %at = getelementptr i32, ptr addrspace(1) %array, i32 %i
  store i32 %i, ptr addrspace(1) %at
  %next = add i32 %i, 1
  br label %test
fail:
  call void @throw()
  unreachable
done:
  ret i32 %i
}

; The callee's guard gets the caller's frame.
define internal i32 @half(i32 %x) gc "graver" {
  %is_odd = trunc i32 %x to i1
  %is_even = xor i1 %is_odd, true
  call void (i1, ...) @graver.guard(i1 %is_even) [ "graver.frame"(i64 2, i64 5, i32 %x) ]
  %half = lshr i32 %x, 1
  ret i32 %half
}

define i32 @inlines(i32 %x, i32 %y) gc "graver" {
  %half = call i32 @half(i32 %x) [ "graver.frame"(i64 3, i64 9, i32 %y, i32 poison) ]
  %sum = add i32 %half, %y
  ret i32 %sum
}

!0 = !{i32 0, i32 -2147483648}
