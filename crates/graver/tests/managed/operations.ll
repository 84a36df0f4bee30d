; The object model of `heap.rs`, as graver's operations.

declare ptr @graver.thread()
declare ptr addrspace(1) @allocate_slowly(i64) cold
declare preserve_mostcc void @collect() cold
declare void @collect_and_throw() noreturn
declare i32 @__gcc_personality_v0(...)

define internal void @throw_if(i1 %condition) "graver-role"="opaque" {
  br i1 %condition, label %throw, label %done
throw:
  call void @collect_and_throw()
  unreachable
done:
  call void @poll()
  ret void
}

define internal ptr addrspace(1) @new(i64 %words) "graver-role"="allocate" "graver-header-bytes"="8" {
  %thread = call ptr @graver.thread()
  %top = load i64, ptr %thread
  %limit.at = getelementptr i8, ptr %thread, i64 8
  %limit = load i64, ptr %limit.at
  %bytes = shl i64 %words, 3
  %end = add i64 %top, %bytes
  %fits = icmp ule i64 %end, %limit
  br i1 %fits, label %fast, label %slow
fast:
  store i64 %end, ptr %thread
  %object = inttoptr i64 %top to ptr addrspace(1)
  %header = shl i64 %words, 1
  store i64 %header, ptr addrspace(1) %object
  ret ptr addrspace(1) %object
slow:
  %made = call ptr addrspace(1) @allocate_slowly(i64 %words)
  ret ptr addrspace(1) %made
}

define internal i64 @size(ptr addrspace(1) %object) "graver-role"="pure" "graver-folds"="new=%0" {
  %header = load i64, ptr addrspace(1) %object, !invariant.load !{}
  %words = lshr i64 %header, 1
  ret i64 %words
}

define internal void @poll() "graver-role"="poll" {
  %thread = call ptr @graver.thread()
  %flag.at = getelementptr i8, ptr %thread, i64 16
  %flag = load volatile i64, ptr %flag.at
  %is.set = icmp ne i64 %flag, 0
  br i1 %is.set, label %slow, label %done
slow:
  call preserve_mostcc void @collect()
  br label %done
done:
  ret void
}

define internal ptr addrspace(2) @box_int(i32 %value) "graver-role"="pure" {
  %wide = zext i32 %value to i64
  %bits = or i64 %wide, -562949953421312
  %boxed = inttoptr i64 %bits to ptr addrspace(2)
  ret ptr addrspace(2) %boxed
}

define internal ptr addrspace(2) @box_float(double %value) "graver-role"="pure" {
  %raw = bitcast double %value to i64
  %bits = add i64 %raw, 562949953421312
  %boxed = inttoptr i64 %bits to ptr addrspace(2)
  ret ptr addrspace(2) %boxed
}

define internal ptr addrspace(2) @box_reference(ptr addrspace(1) %object) "graver-role"="pure" {
  %boxed = addrspacecast ptr addrspace(1) %object to ptr addrspace(2)
  ret ptr addrspace(2) %boxed
}

define internal i1 @is_int(ptr addrspace(2) %boxed) "graver-role"="pure"
    "graver-folds"="box_int=1,box_float=0,box_reference=0" {
  %bits = ptrtoint ptr addrspace(2) %boxed to i64
  %is = icmp uge i64 %bits, -562949953421312
  ret i1 %is
}

define internal i1 @is_reference(ptr addrspace(2) %boxed) "graver-role"="pure"
    "graver-folds"="box_int=0,box_float=0,box_reference=1" {
  %bits = ptrtoint ptr addrspace(2) %boxed to i64
  %is = icmp ult i64 %bits, 281474976710656
  ret i1 %is
}

define internal i32 @unbox_int(ptr addrspace(2) %boxed) "graver-role"="pure" "graver-folds"="box_int=%0" {
  %value = ptrtoint ptr addrspace(2) %boxed to i32
  ret i32 %value
}

define internal ptr addrspace(1) @unbox_reference(ptr addrspace(2) %boxed) "graver-role"="pure"
    "graver-folds"="box_reference=%0" {
  %object = addrspacecast ptr addrspace(2) %boxed to ptr addrspace(1)
  ret ptr addrspace(1) %object
}
