; An object is a header, a final field, and two links. The first objects of the arena are older than the function.

@arena = global [16384 x i8] zeroinitializer, align 32
@top = global i64 64
@shared = global [2 x ptr addrspace(1)] zeroinitializer, align 16

declare void @graver.publish(ptr addrspace(1))
declare void @llvm.experimental.guard(i1, ...)

define internal ptr addrspace(1) @new() "graver-role"="allocate" "graver-header-bytes"="8" {
  %offset = load i64, ptr @top
  %end = add i64 %offset, 32
  store i64 %end, ptr @top
  %address = getelementptr i8, ptr @arena, i64 %offset
  %object = addrspacecast ptr %address to ptr addrspace(1)
  store i64 1, ptr addrspace(1) %object
  ret ptr addrspace(1) %object
}

define internal ptr addrspace(1) @new_or_leave() "graver-role"="allocate" "graver-header-bytes"="8" {
  call void @opaque()
  %object = call ptr addrspace(1) @new()
  ret ptr addrspace(1) %object
}

define internal ptr addrspace(2) @box(ptr addrspace(1) %object) "graver-role"="pure" {
  %boxed = addrspacecast ptr addrspace(1) %object to ptr addrspace(2)
  ret ptr addrspace(2) %boxed
}

define internal ptr addrspace(1) @unbox(ptr addrspace(2) %boxed) "graver-role"="pure" {
  %object = addrspacecast ptr addrspace(2) %boxed to ptr addrspace(1)
  ret ptr addrspace(1) %object
}

; These are weak, so the optimizer knows nothing of them.
define weak void @opaque() {
  ret void
}

define weak void @use(ptr addrspace(1) %first, ptr addrspace(1) %second) {
  ret void
}

define weak ptr addrspace(1) @launch(ptr addrspace(1) %task) "graver-role"="allocate" "graver-header-bytes"="32" {
  store ptr addrspace(1) %task, ptr @shared
  %promise = call ptr addrspace(1) @new()
  ret ptr addrspace(1) %promise
}
