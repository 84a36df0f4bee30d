; level: O2
; not interpreted: the operations have no bodies

declare ptr addrspace(1) @new(i32) "graver-role"="allocate" "graver-header-bytes"="8"
declare { i1, ptr addrspace(1) } @try_cast(ptr addrspace(1)) "graver-role"="pure"

; The barrier stays: the second result may be the object.
define void @escapes_through_one_of_two_results(ptr %shared) gc "graver" {
  %object = call ptr addrspace(1) @new(i32 1)
  %both = call { i1, ptr addrspace(1) } @try_cast(ptr addrspace(1) %object)
  %cast = extractvalue { i1, ptr addrspace(1) } %both, 1
  store ptr addrspace(1) %cast, ptr %shared
  ret void
}
