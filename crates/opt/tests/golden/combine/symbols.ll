; passes: combine
@a = global [4 x i32] zeroinitializer
@b = global [4 x i32] zeroinitializer
@weak = extern_weak global i32

define i1 @distinct() {
  %p = getelementptr i32, ptr @a, i64 3
  %r = icmp eq ptr %p, @b
  ret i1 %r
}

; The end of one variable may be the start of the next.
define i1 @one_past_the_end() {
  %p = getelementptr i32, ptr @a, i64 4
  %r = icmp eq ptr %p, @b
  ret i1 %r
}

define i1 @never_null() {
  %r = icmp eq ptr @a, null
  ret i1 %r
}

define i1 @may_be_null() {
  %r = icmp eq ptr @weak, null
  ret i1 %r
}

; A relocation can't hold this offset.
define ptr @far() {
  %p = getelementptr i8, ptr @a, i64 4294967296
  ret ptr %p
}

define i32 @range_of_load(ptr %p) {
  %x = load i32, ptr %p, !range !0
  %r = and i32 %x, 15
  ret i32 %r
}

!0 = !{i32 0, i32 10}
