; level: O2
; not interpreted: the operations have no bodies

declare void @graver.guard(i1, ...)
declare ptr addrspace(1) @new(i32) "graver-role"="allocate" "graver-header-bytes"="8"
declare i32 @length(ptr addrspace(1)) "graver-role"="pure" "graver-folds"="new=%0"
declare ptr addrspace(2) @box(i32) "graver-role"="pure"
declare i32 @unbox(ptr addrspace(2)) "graver-role"="pure" "graver-folds"="box=%0"
declare i1 @is_int(ptr addrspace(2)) "graver-role"="pure" "graver-folds"="box=1"
declare void @initialize(i32) "graver-role"="once"
declare void @remember(ptr addrspace(1), ptr addrspace(1)) "graver-role"="old-barrier"
declare void @poll() "graver-role"="poll"

define i32 @boxes_cancel(i32 %x) gc "graver" {
  %boxed = call ptr addrspace(2) @box(i32 %x)
  %is_int = call i1 @is_int(ptr addrspace(2) %boxed)
  call void (i1, ...) @graver.guard(i1 %is_int) [ "graver.frame"(i64 1, i64 0, ptr addrspace(2) %boxed) ]
  %value = call i32 @unbox(ptr addrspace(2) %boxed)
  ret i32 %value
}

; The sum stays an integer all the way round.
define ptr addrspace(2) @boxes_cancel_around_a_loop(i32 %count) gc "graver" {
entry:
  %zero = call ptr addrspace(2) @box(i32 0)
  br label %body
body:
  %i = phi i32 [ %count, %entry ], [ %next, %body ]
  %sum = phi ptr addrspace(2) [ %zero, %entry ], [ %boxed, %body ]
  %is_int = call i1 @is_int(ptr addrspace(2) %sum)
  call void (i1, ...) @graver.guard(i1 %is_int) [ "graver.frame"(i64 1, i64 0, ptr addrspace(2) %sum) ]
  %old = call i32 @unbox(ptr addrspace(2) %sum)
  %new = xor i32 %old, %i
  %boxed = call ptr addrspace(2) @box(i32 %new)
  %next = lshr i32 %i, 1
  %more = icmp ne i32 %next, 0
  br i1 %more, label %body, label %done
done:
  ret ptr addrspace(2) %boxed
}

define void @initializes_once() gc "graver" {
  call void @initialize(i32 1)
  call void @initialize(i32 2)
  call void @initialize(i32 1)
  ret void
}

; Only the store after the poll needs its barrier.
define ptr addrspace(1) @young(ptr addrspace(1) %value) gc "graver" {
  %object = call ptr addrspace(1) @new(i32 2)
  %first = getelementptr i8, ptr addrspace(1) %object, i64 8
  store ptr addrspace(1) %value, ptr addrspace(1) %first
  call void @remember(ptr addrspace(1) %object, ptr addrspace(1) %value)
  call void @poll()
  %second = getelementptr i8, ptr addrspace(1) %object, i64 16
  store ptr addrspace(1) %value, ptr addrspace(1) %second
  call void @remember(ptr addrspace(1) %object, ptr addrspace(1) %value)
  ret ptr addrspace(1) %object
}

; Neither object is made, and the exit says how to make both.
define i32 @rebuilt(i32 %x, i1 %holds) gc "graver" {
  %inner = call ptr addrspace(1) @new(i32 1)
  %number = getelementptr i8, ptr addrspace(1) %inner, i64 8
  store i32 %x, ptr addrspace(1) %number
  %outer = call ptr addrspace(1) @new(i32 2)
  %link = getelementptr i8, ptr addrspace(1) %outer, i64 16
  store ptr addrspace(1) %inner, ptr addrspace(1) %link
  call void @remember(ptr addrspace(1) %outer, ptr addrspace(1) %inner)
  call void (i1, ...) @graver.guard(i1 %holds) [ "graver.frame"(i64 1, i64 0, ptr addrspace(1) %outer) ]
  %found = load ptr addrspace(1), ptr addrspace(1) %link
  %at = getelementptr i8, ptr addrspace(1) %found, i64 8
  %value = load i32, ptr addrspace(1) %at
  %length = call i32 @length(ptr addrspace(1) %outer)
  %sum = add i32 %value, %length
  ret i32 %sum
}

; A new object in each iteration, which only the next one reads.
define i32 @carried(i32 %count) gc "graver" {
entry:
  %first = call ptr addrspace(1) @new(i32 1)
  br label %body
body:
  %i = phi i32 [ %count, %entry ], [ %next, %body ]
  %object = phi ptr addrspace(1) [ %first, %entry ], [ %made, %body ]
  %from = getelementptr i8, ptr addrspace(1) %object, i64 8
  %old = load i32, ptr addrspace(1) %from
  %new = xor i32 %old, %i
  %made = call ptr addrspace(1) @new(i32 1)
  %to = getelementptr i8, ptr addrspace(1) %made, i64 8
  store i32 %new, ptr addrspace(1) %to
  %next = lshr i32 %i, 1
  %more = icmp ne i32 %next, 0
  br i1 %more, label %body, label %done
done:
  ret i32 %new
}

; References are copied one at a time, as references.
define void @copies(ptr addrspace(1) noalias %to, ptr addrspace(1) noalias %from, i64 %count) gc "graver" {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %source = getelementptr inbounds ptr addrspace(1), ptr addrspace(1) %from, i64 %i
  %element = load ptr addrspace(1), ptr addrspace(1) %source
  %target = getelementptr inbounds ptr addrspace(1), ptr addrspace(1) %to, i64 %i
  store ptr addrspace(1) %element, ptr addrspace(1) %target
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %body, label %done
done:
  ret void
}
