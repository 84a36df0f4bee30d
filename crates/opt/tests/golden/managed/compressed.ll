; level: O2
; not interpreted: the operations have no bodies

declare ptr addrspace(1) @new(i32) "graver-role"="allocate" "graver-header-bytes"="8"
declare i32 @compress(ptr addrspace(1)) "graver-role"="pure"

; A barrier stays in front of the store.
define void @escapes_compressed(ptr %shared) gc "graver" {
  %object = call ptr addrspace(1) @new(i32 1)
  %compressed = call i32 @compress(ptr addrspace(1) %object)
  store i32 %compressed, ptr %shared
  ret void
}

; The same, although the holder is never shared.
define void @escapes_through_a_field(ptr %shared, i64 %index) gc "graver" {
  %holder = call ptr addrspace(1) @new(i32 2)
  %object = call ptr addrspace(1) @new(i32 1)
  %compressed = call i32 @compress(ptr addrspace(1) %object)
  %field = getelementptr i8, ptr addrspace(1) %holder, i64 8
  store i32 %compressed, ptr addrspace(1) %field
  %element = getelementptr i32, ptr addrspace(1) %field, i64 %index
  %loaded = load i32, ptr addrspace(1) %element
  store i32 %loaded, ptr %shared
  ret void
}

; No barrier stays.
define i1 @only_compared(i32 %other) gc "graver" {
  %object = call ptr addrspace(1) @new(i32 1)
  %compressed = call i32 @compress(ptr addrspace(1) %object)
  %is_same = icmp eq i32 %compressed, %other
  ret i1 %is_same
}
