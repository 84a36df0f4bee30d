; level: O2
; not interpreted: the operations have no bodies

declare ptr addrspace(2) @box(i32) "graver-role"="pure"
declare i32 @unbox(ptr addrspace(2)) "graver-role"="pure" "graver-folds"="box=%0"
declare ptr @resolve(i32) "graver-role"="once"
declare void @collect()

; The comparison stays: only one of the boxes is not null.
define i1 @one_box_of_two(i1 %c, i32 %x, ptr %out) gc "graver" {
entry:
  br i1 %c, label %known, label %unknown
known:
  call void @collect()
  %one = call nonnull ptr addrspace(2) @box(i32 1)
  br label %join
unknown:
  %any = call ptr addrspace(2) @box(i32 %x)
  br label %join
join:
  %boxed = phi ptr addrspace(2) [ %one, %known ], [ %any, %unknown ]
  %value = call i32 @unbox(ptr addrspace(2) %boxed)
  store i32 %value, ptr %out
  %is_null = icmp eq ptr addrspace(2) %boxed, null
  ret i1 %is_null
}

; The comparison stays: null only makes the unused result poison.
define i1 @first_call_of_two() gc "graver" {
  %unused = call nonnull ptr @resolve(i32 1)
  %target = call ptr @resolve(i32 1)
  %is_null = icmp eq ptr %target, null
  ret i1 %is_null
}
