; passes: gvn

@counter = global i32 0
@table = constant { i32, i32, ptr, [4 x i16] } { i32 7, i32 -2, ptr @counter, [4 x i16] [i16 1, i16 2, i16 0, i16 0] }
@replaceable = weak constant i32 3

define i32 @number() {
  %r = load i32, ptr getelementptr (i8, ptr @table, i64 4)
  ret i32 %r
}

define ptr @address() {
  %r = load ptr, ptr getelementptr (i8, ptr @table, i64 8)
  ret ptr %r
}

define <4 x i16> @lanes() {
  %r = load <4 x i16>, ptr getelementptr (i8, ptr @table, i64 16)
  ret <4 x i16> %r
}

define i32 @half_an_address() {
  %r = load i32, ptr getelementptr (i8, ptr @table, i64 12)
  ret i32 %r
}

define i32 @up_to_the_linker() {
  %r = load i32, ptr @replaceable
  ret i32 %r
}
