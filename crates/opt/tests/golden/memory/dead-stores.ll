; passes: dead-stores

declare void @look()

define void @overwritten(ptr %p, i1 %c) {
entry:
  store i32 1, ptr %p
  br i1 %c, label %left, label %right
left:
  store i32 2, ptr %p
  ret void
right:
  store i64 3, ptr %p
  ret void
}

define void @seen_first(ptr %p) {
  store i32 1, ptr %p
  call void @look()
  store i32 2, ptr %p
  ret void
}

define void @overwritten_in_part(ptr %p) {
  store i32 1, ptr %p
  store i16 2, ptr %p
  ret void
}

define void @ends_with_the_frame(i2 %i) {
  %array = alloca [4 x i32]
  %index = zext i2 %i to i64
  %element = getelementptr i32, ptr %array, i64 %index
  store i32 1, ptr %element
  ret void
}

define i8 @only_a_later_field_is_read(i8 %x) {
  %slot = alloca [4 x i8], align 2
  %later = getelementptr i8, ptr %slot, i64 2
  store i8 %x, ptr %later
  store i16 1, ptr %slot
  %read = load i8, ptr %later
  ret i8 %read
}
