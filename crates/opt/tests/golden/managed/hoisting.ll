; level: O1
; not interpreted: a hoisted guard deoptimizes earlier, and with another state

declare void @graver.guard(i1, ...)
declare void @graver.checkpoint(...)
declare void @effect()

; The null check, the length and the bounds checks all leave the loop.
define void @shift(ptr addrspace(1) %array, i32 %first, i32 %end) gc "graver" {
entry:
  call void (...) @graver.checkpoint(i32 7) [ "graver.frame"(i64 1, i64 0, ptr addrspace(1) %array, i32 %first, i32 %end) ]
  br label %test
test:
  %i = phi i32 [ %first, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %end
  br i1 %more, label %body, label %done
body:
  %is_object = icmp ne ptr addrspace(1) %array, null
  call void (i1, ...) @graver.guard(i1 %is_object) [ "graver.frame"(i64 1, i64 1, i32 %i) ]
  %length = load i32, ptr addrspace(1) %array, !invariant.load !{}, !range !0
  %next = add i32 %i, 1
  %next_inside = icmp ult i32 %next, %length
  call void (i1, ...) @graver.guard(i1 %next_inside) [ "graver.frame"(i64 1, i64 2, i32 %i) ]
  %data = getelementptr i8, ptr addrspace(1) %array, i64 8
  %from = getelementptr i32, ptr addrspace(1) %data, i32 %next
  %element = load i32, ptr addrspace(1) %from
  %inside = icmp ult i32 %i, %length
  call void (i1, ...) @graver.guard(i1 %inside) [ "graver.frame"(i64 1, i64 3, i32 %i) ]
  %to = getelementptr i32, ptr addrspace(1) %data, i32 %i
  %changed = mul i32 %element, 3
  store i32 %changed, ptr addrspace(1) %to
  br label %test
done:
  ret void
}

; The runtime would repeat the call, so the checkpoint is of no use.
define void @effect_in_between(i32 %end, i32 %length) gc "graver" {
entry:
  call void (...) @graver.checkpoint() [ "graver.frame"(i64 2, i64 0) ]
  call void @effect()
  br label %body
body:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %inside = icmp ult i32 %i, %length
  call void (i1, ...) @graver.guard(i1 %inside) [ "graver.frame"(i64 2, i64 1, i32 %i) ]
  call void @effect()
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %end
  br i1 %more, label %body, label %done
done:
  ret void
}

; The guard leaves both loops, and the load stays behind it.
define i32 @nested(ptr addrspace(1) %object, i32 %count) gc "graver" {
entry:
  call void (...) @graver.checkpoint() [ "graver.frame"(i64 3, i64 0) ]
  br label %outer
outer:
  %i = phi i32 [ %count, %entry ], [ %next_i, %latch ]
  call void (...) @graver.checkpoint() [ "graver.frame"(i64 3, i64 1, i32 %i) ]
  br label %inner
inner:
  %j = phi i32 [ %i, %outer ], [ %next_j, %inner ]
  %is_object = icmp ne ptr addrspace(1) %object, null
  call void (i1, ...) @graver.guard(i1 %is_object) [ "graver.frame"(i64 3, i64 2, i32 %j) ]
  %shift = load i32, ptr addrspace(1) %object
  %next_j = lshr i32 %j, %shift
  %more_j = icmp ugt i32 %next_j, 9
  br i1 %more_j, label %inner, label %latch
latch:
  %next_i = sub i32 %i, %next_j
  %more_i = icmp sgt i32 %next_i, 0
  br i1 %more_i, label %outer, label %done
done:
  ret i32 %next_i
}

!0 = !{i32 0, i32 -2147483648}
