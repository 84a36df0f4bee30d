; passes: gvn, memcpy-opt, gvn
; A load gets no value that is poison more often than the load itself.

define i32 @range_behind_a_phi(ptr %p, i1 %c) {
  br i1 %c, label %left, label %right
left:
  %x = load i32, ptr %p, !range !0
  br label %join
right:
  %y = load i32, ptr %p, !range !0
  br label %join
join:
  %ranged = load i32, ptr %p, !range !0
  %plain = load i32, ptr %p
  ret i32 %plain
}

define i8 @narrow_after_wide(ptr %p) {
  %wide = load i32, ptr %p, !range !0
  %narrow = load i8, ptr %p
  ret i8 %narrow
}

define i8 @narrow_after_forwarded_wide(ptr %p, i16 %x) {
  %half = insertelement <2 x i16> poison, i16 %x, i32 0
  store <2 x i16> %half, ptr %p
  %wide = load i32, ptr %p
  %narrow = load i8, ptr %p
  ret i8 %narrow
}

define i16 @across_lanes(ptr %p, i16 %x) {
  %most = insertelement <4 x i16> <i16 1, i16 2, i16 3, i16 poison>, i16 %x, i32 0
  store <4 x i16> %most, ptr %p
  %odd = getelementptr i8, ptr %p, i64 1
  %part = load i16, ptr %odd, align 1
  ret i16 %part
}

@first = global i8 0
@table = constant [2 x ptr] [ptr @first, ptr null]

define ptr @vector_of_addresses() {
  %both = load <2 x ptr>, ptr @table, align 8
  %one = extractelement <2 x ptr> %both, i32 0
  ret ptr %one
}

!0 = !{i32 0, i32 2}

define i16 @shorter_vector(ptr %p, i16 %x) {
  %most = insertelement <4 x i16> <i16 1, i16 poison, i16 3, i16 4>, i16 %x, i32 0
  store <4 x i16> %most, ptr %p
  %half = load <2 x i16>, ptr %p
  %lane = extractelement <2 x i16> %half, i32 0
  ret i16 %lane
}
